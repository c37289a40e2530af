"""What memclaw needs to know of a language. A part is loaded when it is first used."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from memclaw.language.analyzer import Word
    from memclaw.language.english.dates import DatePhrase


class Language(Protocol):
    """Its words, which the analyzer needs, and its parts. `folded` is a word after `fold`."""

    name: str

    def stem(self, folded: str) -> str: ...
    def is_stop_word(self, folded: str, written: str = "") -> bool:
        """Written in a certain way, a stop word is a name: "Will", "US"."""

    def without_clitic(self, written: str, folded: str) -> str:
        """Such as "Noor" for "Noor's"."""

    def is_common(self, term: str) -> bool:
        """Whether a term is that of an everyday word, and so says little."""

    def is_everyday(self, folded: str, term: str) -> bool:
        """Like is_common, but by the spelling: "container" only shares a stem with "contain"."""

    def is_abbreviation(self, word: str, following: str) -> bool:
        """Whether the sentence goes on after `word` and a full stop."""

    def find_date_phrase(self, text: str, today: date, future: bool = False) -> DatePhrase | None:
        """The narrowest. "On Friday" is the latest such day, or with `future` the next."""

    def find_date_phrases(
        self, text: str, today: date, future: bool = False
    ) -> list[DatePhrase]: ...
    def date_spellings(self, day: date) -> list[str]:
        """The ways to write a day without its year."""

    @property
    def smalltalk(self) -> frozenset[str]: ...
    @property
    def fillers(self) -> frozenset[str]:
        """Words that make no difference between two prompts."""

    @property
    def questions(self) -> Questions: ...
    @property
    def cues(self) -> Cues: ...


class Questions(Protocol):
    """What the wording of a query says about it."""

    def is_smalltalk(self, words: Sequence[Word]) -> bool: ...
    def is_remark(self, words: Sequence[Word]) -> bool:
        """A sentence with no word that asks for something known."""

    def is_task(self, text: str, words: Sequence[Word]) -> bool:
        """Whether a remark, which has more than two words, tells the agent to do something."""

    def is_plain_question(self, text: str) -> bool:
        """A question such as "when is the meeting?", unlike "what is the problem?"."""

    def is_first_person(self, text: str) -> bool: ...
    def asks_for_history(self, text: str) -> bool: ...
    def only_asks(self, text: str) -> bool:
        """A question that states nothing."""

    def property_asked(self, text: str) -> str:
        """In "what is Tomas's salary?", the salary."""

    def admits_ignorance(self, reply: str) -> bool: ...


class Cues(Protocol):
    """The words that signal a change, a doubt or a denial, or only lead into a sentence."""

    def without_lead_in(self, sentence: str) -> str: ...
    def is_negated(self, text: str) -> bool: ...
    def is_doubtful(self, sentence: str) -> bool:
        """Too unsure to learn from."""

    def is_plain(self, sentence: str) -> bool:
        """Not a question, a doubt or the denial of a change."""

    def states_change(self, sentence: str) -> bool: ...
    def confirms_change(self, sentence: str) -> bool:
        """Weaker than states_change: enough where a model has already read a change in it."""

    def after_change(self, sentence: str) -> str:
        """What follows its first cue of change."""

    def states_end(self, clause: str) -> bool: ...
    def is_denial(self, clause: str) -> bool: ...
    def is_correction(self, sentence: str) -> bool: ...
    def is_return(self, sentence: str) -> bool:
        """Whether it goes back to an earlier value."""

    def given_up(self, sentence: str) -> list[str]:
        """What it puts an end to, as in "we replaced Jenkins"."""

    def may_reschedule(self, sentence: str) -> bool:
        """A quick test, before the two below."""

    def appointment_moved(self, sentence: str) -> str:
        """The words that name it, or none."""

    def appointment_cancelled(self, sentence: str) -> str: ...

"""What memclaw needs to know of a language. A part is loaded when it is first used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal, Protocol

from memclaw.core.records import NamedTuple

if TYPE_CHECKING:
    from memclaw.language import DatePhrase
    from memclaw.language.analyzer import Word

# The field of a decision, and whose it is when it names no subject.
DECIDED, TEAM = "decided", "team"


class Assertion(NamedTuple):
    """A tentative one has another possible meaning, which only the known facts can rule out."""

    entity: str
    field: str
    value: str
    changed: bool = False
    ends: bool = False
    is_tentative: bool = False


class Preference(NamedTuple):
    """A request says how to work; any other is about the user. The sets hold terms."""

    sentence: str
    subject: frozenset[str]
    rejected: frozenset[str]
    is_request: bool
    is_against: bool


class RuleSubject(NamedTuple):
    """A rule as terms: all of them, what each clause asks for or bans, and when it applies."""

    terms: frozenset[str]
    wanted: tuple[frozenset[str], ...]
    unwanted: tuple[frozenset[str], ...]
    conditions: frozenset[str]
    # Other terms for what it asks of an answer, and each thing that it counts with its number.
    aspects: frozenset[str]
    counts: frozenset[tuple[str, str]]


class Choice(NamedTuple):
    """A sentence as terms: those that it holds to, gives up, and puts in their place."""

    sentence: str
    terms: frozenset[str]
    is_negated: bool
    dropped: frozenset[str] = frozenset()
    replacement: frozenset[str] = frozenset()
    # With "instead of", one of `terms` is the replacement, but which is not known.
    hides_replacement: bool = False


Mood = Literal["statement", "request", "question", "plan", "doubt"]
ValueKind = Literal["time", "day", "date", "money", "percent", "duration", "number", "name"]


class Phrase(NamedTuple):
    """A clause of a sentence."""

    text: str
    mood: Mood


class Value(NamedTuple):
    kind: ValueKind
    text: str
    # The word after a plain number.
    unit: str = ""


class Terms(Protocol):
    """The terms among which a word is looked for, each with how often it is there."""

    def counts(self, terms: Iterable[str]) -> dict[str, int]: ...

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]: ...


class Language(Protocol):
    """Its words, which the analyzer needs, and its parts. `folded` is a word after `fold`."""

    name: str
    # By ISO 639-1.
    code: str
    # If so, a capital does not tell a name.
    capitalises_nouns: bool
    # If so, a keyword is a syllable or two, and a word is several keywords side by side.
    is_syllabic: bool

    def stem(self, folded: str) -> str: ...
    def is_stop_word(self, folded: str, written: str = "") -> bool:
        """Written in a certain way, a stop word is a name: "Will", "US"."""

    def without_clitic(self, written: str, folded: str) -> str:
        """Such as "Noor" for "Noor's"."""

    def is_common(self, term: str) -> bool:
        """Whether a term is that of an everyday word, and so says little."""

    def is_everyday(self, folded: str, term: str) -> bool:
        """Like is_common, but by the spelling: "container" only shares a stem with "contain"."""

    def is_frequent(self, written: str) -> bool:
        """Where no list tells the everyday words, the commonest ones count less."""

    def is_abbreviation(self, word: str, following: str) -> bool:
        """Whether the sentence goes on after `word` and a full stop."""

    def find_date_phrase(self, text: str, today: date, future: bool = False) -> DatePhrase | None:
        """The narrowest. "On Friday" is the latest such day, or with `future` the next."""

    def find_date_phrases(
        self, text: str, today: date, future: bool = False
    ) -> list[DatePhrase]: ...
    def pattern_of(self, word_file: str, section: str) -> str:
        """Matches any phrase of a section of briefing_cues or skill_cues."""

    def may_instruct(self, text: str) -> bool:
        """A quick test, so that most turns load no rules for instructions."""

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
    def work(self) -> Work: ...
    @property
    def statements(self) -> Statements: ...
    @property
    def cues(self) -> Cues: ...
    @property
    def instructions(self) -> Instructions: ...
    @property
    def facts(self) -> FactRules: ...
    @property
    def choices(self) -> Choices: ...
    @property
    def discourse(self) -> Discourse: ...
    @property
    def voices(self) -> Voices: ...


class Questions(Protocol):
    """What the wording of a query says about it."""

    def is_smalltalk(self, words: Sequence[Word], text: str) -> bool: ...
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

    def keys_asked_by(self, term: str) -> str:
        """The keys of a note's properties that a verb asks for without sharing their root."""

    def admits_ignorance(self, reply: str) -> bool: ...


class Work(Protocol):
    """How people and their agents talk about work."""

    def is_chore(self, prompt: str) -> bool:
        """An approval or a routine step, with no subject of its own: "yes, do 1", "commit it"."""

    def points_back(self, text: str) -> bool:
        """Whether it says that its subject has come up before."""

    def asks_for_latest(self, prompt: str) -> bool:
        """Such as "where did we leave off?", with no subject."""

    def enquires(self, sentence: str) -> bool:
        """Whether it asks for something known. "Can you add a flag?" asks for work."""

    def asks(self, sentence: str) -> bool:
        """Whether it asks for anything: an answer or work."""

    def is_about_the_present(self, question: str) -> bool:
        """Such as "do we have tests for this?"."""

    def announces(self, sentence: str) -> bool:
        """Such as "Let me look at the code first."."""

    def is_courtesy(self, sentence: str) -> bool:
        """Praise, an offer or a routine report, such as "All tests pass."."""

    def concludes(self, sentence: str) -> bool:
        """Whether it names a cause, a decision or a fix."""

    def leaves_open(self, sentence: str) -> bool: ...


class Statements(Protocol):
    """How a value is stated, changed, or only talked about."""

    def phrases_of(self, sentence: str) -> list[Phrase]: ...
    def values_in(self, clause: str) -> Iterator[Value]:
        """Numbers and times. A name is known by its capital."""

    def tells_of_change(self, clause: str) -> bool: ...
    def hints_at_change(self, clause: str) -> bool:
        """With a word such as "now", which has other uses too."""

    def tells_of_trait(self, clause: str) -> bool:
        """Whether it says what someone is, can or likes."""

    def tells_of_return(self, clause: str) -> bool: ...
    def stands_for_person(self, clause: str) -> bool:
        """Whether it opens with "he" or "she"."""

    def asks_what_holds(self, text: str) -> bool: ...
    def asks_about_events(self, text: str) -> bool:
        """Such as "have I ever ...?": it is about what happened, and not about a value."""

    def asks_for_state(self, text: str) -> bool: ...
    def speaks_of_self(self, text: str) -> bool: ...
    def verb_of(self, question: str) -> str: ...
    def refuses_change(self, text: str) -> bool: ...
    def leans_back(self, clause: str) -> bool:
        """Whether a pronoun ties it to the clause before."""

    def equates(self, clause: str, word: str) -> bool: ...
    def other_people(self, text: str) -> list[str]: ...
    def is_owned_by_another(self, text: str, word: str) -> bool: ...
    def is_family(self, folded: str) -> bool: ...
    def is_inflected(self, folded: str) -> bool: ...
    def has_article(self, text: str, word: str) -> bool: ...
    def is_person_in(self, clause: str, word: str) -> bool: ...
    def is_verb(self, word: str) -> bool: ...
    def tells_of_event(self, clause: str) -> bool: ...
    def doubt_opens(self, clause: str, word: str) -> bool: ...
    def possessors(self, text: str) -> list[str]: ...
    def is_question(self, text: str) -> bool: ...
    def kinds_asked(self, question: str) -> frozenset[ValueKind]:
        """The kinds of value that would answer it, if its wording tells."""

    def frame_words(self, question: str) -> list[str]: ...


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

    def states_end(self, clause: str) -> bool: ...
    def is_denial(self, clause: str) -> bool: ...
    def is_correction(self, sentence: str) -> bool: ...
    def is_return(self, sentence: str) -> bool:
        """Whether it goes back to an earlier value."""

    def given_up(self, sentence: str) -> list[str]:
        """What it puts an end to, as in "we replaced Jenkins"."""

    def mentions_cancellation(self, text: str) -> bool: ...
    def may_reschedule(self, sentence: str) -> bool:
        """A quick test, before the two below."""

    def appointment_moved(self, sentence: str) -> str:
        """The words that name it, or none."""

    def appointment_cancelled(self, sentence: str) -> str: ...


class Instructions(Protocol):
    """Standing instructions, such as "always use tabs"."""

    def before_draft(self, text: str) -> str:
        """Without the orders that follow a line such as "Write a prompt with these rules:"."""

    def topics_of(self, sentence: str) -> list[str]:
        """Its parts, where it turns to something else, as with "oh and"."""

    def without_lead_in(self, sentence: str) -> str: ...
    def asks_to_remember(self, sentence: str) -> bool:
        """Such as "remember that I am left-handed"."""

    def extends_rule(self, sentence: str) -> bool:
        """Whether it only says how far the sentence before it reaches."""

    def signals_in(self, sentence: str) -> set[str]:
        """By the names that docs/reference/facts.md explains."""

    def signals_in_reply(self, reply: str) -> set[str]: ...
    def orders_anew(self, sentence: str) -> bool:
        """Whether a revocation also says what to do instead."""

    def subject_of(self, sentence: str) -> RuleSubject: ...
    def are_alternatives(self, term: str, other: str) -> bool:
        """Such as tabs and spaces."""


class FactRules(Protocol):
    """Facts in plain sentences. The rules would rather miss one than guess."""

    def assertions_in(self, sentence: str, speaker: str) -> Iterator[Assertion]: ...
    def with_subject(self, sentence: str, person: str) -> str:
        """With the person in place of an opening "she" or "his"."""

    def clauses_of(self, sentence: str) -> list[str]: ...
    def names_person(self, field: str) -> bool: ...
    def names_speaker(self, entity: str) -> bool: ...
    def belongs_in_profile(self, entity: str, field: str, value: str) -> bool:
        """Whether a fact is about the user, and lasts."""


class Choices(Protocol):
    """Decisions, preferences and their reversals."""

    def tells_of_decision(self, sentence: str) -> bool: ...
    def option_chosen(self, decision: str) -> str | None:
        """Without what it was preferred to. None for a decision against something."""

    def preference_cues(self) -> list[str]:
        """Terms by which the index finds the logs that may state a preference."""

    def preference_in(self, sentence: str) -> Preference | None: ...
    def reversal_cues(self) -> list[str]: ...
    def choice_in(self, sentence: str) -> Choice | None:
        """None if the sentence is in doubt or holds only for now."""

    def subject_terms(self, text: str) -> frozenset[str]:
        """Without the terms that any two decisions may share."""


class Voices(Protocol):
    """How someone else's words, or made-up ones, are brought into a message."""

    def speaks(self, quotation: str) -> bool:
        """Whether a few quoted words are someone speaking, rather than a name."""

    def speaks_of_self(self, text: str) -> bool: ...
    def hands_over_own_text(self, introduction: str) -> bool:
        """Such as "tidy up my bio"."""

    def relays(self, before_colon: str) -> bool:
        """Such as "my landlord wrote"."""

    def is_treatment(self, before_dash: str) -> bool:
        """Such as "translate into French"."""

    def quotes_agent(self, before_colon: str) -> bool:
        """The user answers right after the sentence that follows."""

    def points_at_text_below(self, line: str) -> bool: ...
    def points_at_text_above(self, line: str) -> bool: ...
    def returns_to_agent(self, line: str) -> bool:
        """Whether the user speaks again, after a paste."""

    def opens_mail(self, line: str) -> bool: ...
    def is_mail_field(self, name: str) -> bool: ...
    def addressee(self, line: str) -> str | None:
        """Whom a greeting names. Empty for nobody or the agent, and None if it is no greeting."""

    def signature(self, line: str) -> str | None:
        """The name after a letter's farewell, which may be empty. None if there is no farewell."""

    def casts_agent(self, text: str) -> bool:
        """Whether it opens like "You are a translator"."""

    def start_of_hypothesis(self, text: str) -> int | None: ...
    def start_of_letter(self, line: str) -> int | None: ...
    def start_of_game(self, text: str) -> int | None: ...
    def end_of_game(self, text: str) -> int | None: ...
    def steps_out_of_game(self, text: str) -> bool:
        """For this one turn."""


class Discourse(Protocol):
    """How sentences and turns hang together, and which of them say something of their own."""

    # Steps that finish any piece of work, words in which duplicates may differ, and the names of
    # months and weekdays.
    fillers: frozenset[str]
    calendar_words: frozenset[str]

    def takes_back_as_joke(self, sentence: str) -> bool: ...
    def announces_topic(self, text: str) -> bool: ...
    def carries_on(self, text: str) -> bool: ...
    def is_heartbeat(self, text: str) -> bool: ...
    def announces_work(self, sentence: str) -> bool: ...
    def concludes(self, sentence: str) -> bool: ...
    def takes_a_stand(self, sentence: str) -> bool: ...
    def opens_dependently(self, sentence: str) -> bool:
        """As with "It" or "Then"."""

    def refers_back(self, sentence: str) -> bool:
        """Whether it may need the sentence before it, or take that back."""

    def cites_memory(self, sentence: str) -> bool: ...
    def clauses_as_the_user(self, sentence: str) -> list[str]:
        """What an assistant says to the user, as the user would have said it."""

    def is_unlike_a_noun(self, folded: str, following: str) -> bool: ...
    def may_name_topic(self, folded: str, *, is_tag: bool = False) -> bool: ...
    def spelled_out(self, text: str) -> str:
        """In lower case and without contractions."""

    def has_relative_time(self, words: Sequence[str]) -> bool: ...
    def tells_of_event(self, words: Sequence[str]) -> bool: ...

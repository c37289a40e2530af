"""English: its words here, and its sentence forms in modules that load on first use."""

from __future__ import annotations

from _thread import allocate_lock
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

import Stemmer

from memclaw.language.english.wordlists import irregular_bases, one_of, phrases, word_list

if TYPE_CHECKING:
    from datetime import date

    from memclaw.language import DatePhrase


_PARTS = (
    "choices",
    "cues",
    "discourse",
    "facts",
    "instructions",
    "questions",
    "statements",
    "voices",
    "work",
)


class English:
    name, code = "English", "en"
    capitalises_nouns = is_syllabic = False

    if TYPE_CHECKING:
        from memclaw.language.english import (
            choices,
            cues,
            discourse,
            facts,
            instructions,
            questions,
            statements,
            voices,
            work,
        )
    else:

        def __getattr__(self, part):
            """Each part is the module of its name."""
            if part not in _PARTS:
                raise AttributeError(part)
            setattr(self, part, module := import_module(f"memclaw.language.english.{part}"))
            return module

    def __init__(self) -> None:
        self._stemmer, self._lock = Stemmer.Stemmer("english", 0), allocate_lock()

    def stem(self, folded: str) -> str:
        with self._lock:
            return str(self._stemmer.stemWord(irregular_bases().get(folded, folded)))

    def is_stop_word(self, folded: str, written: str = "") -> bool:
        return folded in word_list("stop") and written not in phrases("grammar", "names")

    def without_clitic(self, written: str, folded: str) -> str:
        has_clitic = "'" in folded and folded[folded.rindex("'") :] in phrases("grammar", "clitics")
        return written[: written.rindex("'")] if has_clitic else written

    def is_common(self, term: str) -> bool:
        return term in self._common_terms

    def is_everyday(self, folded: str, term: str) -> bool:
        if term and not self.is_common(term):
            return False
        if folded.endswith(("ed", "ing")) and term in self._verb_terms:
            return True
        singulars = (folded.removesuffix("s"), folded.removesuffix("es"), f"{folded[:-3]}y")
        bases = {irregular_bases().get(folded, folded), folded.removesuffix("ly")}
        return not self._common_words.isdisjoint(
            (*bases, *(singulars if folded[-1] == "s" else ()))
        )

    def is_frequent(self, written: str) -> bool:
        return False

    def is_abbreviation(self, word: str, following: str) -> bool:
        if len(word) == 1 and "A" <= word <= "Z":
            # An initial stands before a name, and not in "Take plan B. It is cheaper."
            opens_sentence = following.istitle() and (len(following) > 1 or following == "I")
            folded = following.lower()
            is_opener = self.is_stop_word(folded, following) or folded in phrases(
                "grammar", "openers"
            )
            return not (opens_sentence and is_opener)
        if word in phrases("grammar", "final abbreviations"):
            return not following[:1].isupper()
        return word in phrases("grammar", "abbreviations")

    def find_date_phrase(self, text: str, today: date, future: bool = False) -> DatePhrase | None:
        from memclaw.language.english.dates import find_date_phrase

        return find_date_phrase(text, today, future)

    def find_date_phrases(self, text: str, today: date, future: bool = False) -> list[DatePhrase]:
        from memclaw.language.english.dates import find_date_phrases

        return find_date_phrases(text, today, future)

    def pattern_of(self, word_file: str, section: str) -> str:
        return one_of(word_file, section)

    def may_instruct(self, text: str) -> bool:
        lowered = text.lower()
        return any(hint in lowered for hint in phrases("grammar", "instruction hints"))

    def date_spellings(self, day: date) -> list[str]:
        from memclaw.language.english.months import MONTH_NAMES

        month = MONTH_NAMES[day.month - 1].capitalize()
        return [
            t for name in (month, month[:3]) for t in (f"{name} {day.day}", f"{day.day} {name}")
        ]

    @property
    def smalltalk(self) -> frozenset[str]:
        return word_list("smalltalk")

    @property
    def fillers(self) -> frozenset[str]:
        return phrases("grammar", "fillers")

    @cached_property
    def _common_words(self) -> frozenset[str]:
        return word_list("common") | word_list("common_verbs") | phrases("grammar", "common names")

    @cached_property
    def _common_terms(self) -> frozenset[str]:
        return self._stems(self._common_words)

    @cached_property
    def _verb_terms(self) -> frozenset[str]:
        return self._stems(word_list("common_verbs"))

    def _stems(self, words: frozenset[str]) -> frozenset[str]:
        with self._lock:
            return frozenset(self._stemmer.stemWords(list(words)))

"""The languages besides English. They have words and stems, but no rules for sentences."""

from __future__ import annotations

from _thread import allocate_lock
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import Stemmer

from memclaw.language import NAMES
from memclaw.language.analyzer import fold
from memclaw.language.english import English
from memclaw.language.other.wordlists import sections, small_talk


class OtherLanguage(English):
    """Its texts hold English terms and identifiers too, so English's word lists still apply."""

    if not TYPE_CHECKING:

        def __getattr__(self, part):
            from memclaw.language.other.wording import Part

            setattr(self, part, own := Part(self, part, super().__getattr__(part)))
            return own

    def __init__(self, code: str) -> None:
        super().__init__()
        self.code, self.name = code, NAMES[code]
        self.capitalises_nouns = code == "de"
        self.is_syllabic = code in ("ja", "th", "vi", "zh")
        algorithm = self.name.lower()
        has_stemmer = algorithm in Stemmer.algorithms()
        self._own_stemmer = Stemmer.Stemmer(algorithm, 0) if has_stemmer else None
        self._own_lock = allocate_lock()

    def own_stem(self, word: str) -> str:
        """By this language's stemmer, where Snowball has one."""
        if not self._own_stemmer:
            return word
        with self._own_lock:
            return str(self._own_stemmer.stemWord(word)) or word

    def is_abbreviation(self, word: str, following: str) -> bool:
        is_ordinal = self.code in ("de", "tr") and word.isdigit() and len(word) <= 2
        is_initials = all(len(letter) == 1 and letter.isalpha() for letter in word.split("."))
        goes_on = following[:1].islower() or (following[:1].isdigit() and len(word) <= 4)
        has_case = word.lower() != word.upper()
        return (
            is_ordinal
            or (has_case and (is_initials or goes_on))
            or super().is_abbreviation(word, following)
        )

    def date_spellings(self, day: date) -> list[str]:
        from memclaw.language.calendars import date_spellings

        return [*date_spellings(day, self.code), *super().date_spellings(day)]

    def listed_as(self, written: str, has_accents: bool = True) -> str:
        """A function word is "stop" or "minor". Without accents, "bán" could be "bạn"."""
        exact, bare = self._function_words
        spelt = written.replace("İ", "i").lower()
        if found := exact.get(spelt):
            return found
        tells_by_accents = self.code == "vi" and has_accents
        return "" if tells_by_accents else bare.get(fold(written), "")

    def is_frequent(self, written: str) -> bool:
        """An inflection of a function word, or of one of the language's commonest words."""
        return fold(self.own_stem(written.lower())) in self._frequent_stems

    @cached_property
    def _frequent_stems(self) -> frozenset[str]:
        words = [*sections(self.code)["frequent"], *self._function_words[0]]
        return frozenset(fold(" ".join(map(self.own_stem, words))).split())

    @cached_property
    def smalltalk(self) -> frozenset[str]:
        return super().smalltalk.union(map(fold, small_talk(self.code)))

    @cached_property
    def common_terms(self) -> frozenset[str]:
        """Those of its function words, for a language with a script of its own."""
        return frozenset(map(self.own_stem, self._function_words[1]))

    @cached_property
    def _function_words(self) -> tuple[dict[str, str], dict[str, str]]:
        lists = sections(self.code)
        exact = dict.fromkeys((*lists["minor"], *small_talk(self.code)), "minor")
        exact |= dict.fromkeys(lists["stop"], "stop")
        bare = dict(zip(fold("\n".join(exact)).split("\n"), exact.values(), strict=True))
        if self.code == "vi":
            # Without its tone, a syllable is as likely a content word.
            bare = dict.fromkeys(bare, "minor")
        return exact, bare

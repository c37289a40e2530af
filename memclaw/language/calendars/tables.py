"""A language's date words, read on first use: CLDR's in cldr/, and those of grammar.ini."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import Stemmer

from memclaw.core.records import NamedTuple
from memclaw.language.calendars.tokens import Token, tokens_in

_FOLDER = os.path.dirname(__file__)
# A script that is not Latin names the languages to try. Han is also Japanese.
_SCRIPTS = (
    ("\u0370", "\u03ff", "el"), ("\u0400", "\u04ff", "ru"), ("\u0590", "\u05ff", "he"),
    ("\u0600", "\u06ff", "ar"), ("\u0900", "\u097f", "hi"), ("\u0e00", "\u0e7f", "th"),
    ("\u1100", "\u11ff", "ko"), ("\uac00", "\ud7af", "ko"), ("\u3040", "\u30ff", "ja"),
    ("\u3400", "\u9fff", "zh ja"),
)  # fmt: skip
LATIN_CODES = ("de", "es", "fr", "pt", "ro", "tr", "vi")
CODES = frozenset((*LATIN_CODES, *(code for *_, codes in _SCRIPTS for code in codes.split())))
# CLDR has a phrase in one case only. These languages put it into others.
_STEMMERS = {"de": "german", "el": "greek", "hi": "hindi", "ru": "russian", "tr": "turkish"}
_INFLECTED_MONTHS = ("el", "ru", "tr")
_GRAMMAR = ("before", "after", "since", "onwards", "joiners", "happened", "fillers", "unsure")


class Wording(NamedTuple):
    text: str
    tokens: tuple[Token, ...]
    meaning: Any


class Found(NamedTuple):
    end: int
    wording: Wording
    prefix: str = ""


class Calendar:
    """Looks wordings up by section, with or without accents, and in any case of a noun."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.table, self._grammar = _read_table(code), _read_grammar(code)
        self._indexes: dict[str, dict[str, list[Wording]]] = {}

    def find(self, section: str, tokens: Sequence[Token], at: int) -> Found | None:
        """The longest wording of a section that starts at a position."""
        if not 0 <= at < len(tokens):
            return None
        index, first = self._index(section), tokens[at]
        for bare in self._without_prefixes(first.bare):
            opening = first if bare == first.bare else first._replace(lowered=bare, bare=bare)
            for wording in index.get(bare[:2], ()):
                typed = (opening, *tokens[at + 1 : at + len(wording.tokens)])
                if self._matches(typed, wording.tokens, section):
                    return Found(at + len(typed), wording, first.bare.removesuffix(bare))
        return None

    def start_of(self, section: str, tokens: Sequence[Token], end: int) -> int | None:
        """Where the longest wording starts that ends at a position."""
        for start in range(max(0, end - 12), end):
            if (found := self.find(section, tokens[:end], start)) and found.end == end:
                return start
        return None

    def is_preposition(self, prefix: str) -> bool:
        return prefix in self._grammar["before"]

    def _without_prefixes(self, bare: str) -> Iterator[str]:
        yield bare
        for prefix in self._grammar.get("prefixes", ()):
            if bare.startswith(prefix) and len(bare) > len(prefix) + 2:
                yield bare.removeprefix(prefix)

    def _matches(self, typed: Sequence[Token], known: Sequence[Token], section: str) -> bool:
        if len(typed) != len(known):
            return False
        inflects = self.code in _INFLECTED_MONTHS if section == "months" else len(known) > 1
        inflects = inflects and section in ("months", "relative") and self.code in _STEMMERS
        return all(
            self._is_same(one, other) or (inflects and self._is_inflection(one, other))
            for one, other in zip(typed, known, strict=True)
        )

    def _is_same(self, typed: Token, known: Token) -> bool:
        if self.code == "vi" and not typed.lowered.isascii():  # tones tell words apart
            return typed.lowered == known.lowered
        return typed.bare == known.bare

    def _is_inflection(self, typed: Token, known: Token) -> bool:
        # "In den letzten Wochen" is not last week.
        plurals = (*self.table["units"], *(word for p in self.table["ago"] for word in p.split()))
        if len(typed.bare) > len(known.bare) and typed.lowered in map(str.lower, plurals):
            return False
        # A stemmer must not be shared between threads, and costs little to make.
        stem = Stemmer.Stemmer(_STEMMERS[self.code], 0).stemWord
        return bool(stem(typed.lowered) == stem(known.lowered))

    def _index(self, section: str) -> dict[str, list[Wording]]:
        if section not in self._indexes:
            wordings = [Wording(t, tuple(tokens_in(t)), m) for t, m in self._section(section)]
            index: dict[str, list[Wording]] = {}
            for wording in sorted(wordings, key=lambda each: -len(each.tokens)):
                index.setdefault(wording.tokens[0].bare[:2], []).append(wording)
            self._indexes[section] = index
        return self._indexes[section]

    def _section(self, section: str) -> Iterator[tuple[str, Any]]:
        yield from self.table.get(section, {}).items()
        if section in _GRAMMAR:
            yield from ((text, None) for text in self._grammar.get(section, ()))
        # "{0} days ago" is looked up as the words before its number, and those after it.
        for pattern, unit in self.table["ago"].items():
            opening, _, closing = pattern.partition("{0}")
            if section == "before a count" and opening:
                yield opening, None
            elif section == "after a count":
                yield closing, unit


@cache
def calendar_of(code: str) -> Calendar:
    return Calendar(code)


def codes_of_scripts(text: str) -> list[str]:
    """The languages whose own letters a text has."""
    letters = () if text.isascii() else set(text)
    present = (codes for low, high, codes in _SCRIPTS if any(low <= c <= high for c in letters))
    return list(dict.fromkeys(code for codes in present for code in codes.split()))


def codes_with_date_words(text: str) -> list[str]:
    """The languages in Latin letters that a text has a date word of."""
    words, clues = {token.bare for token in tokens_in(text)}, _read_table("latin")
    return [code for code in LATIN_CODES if not words.isdisjoint(clues[code].split())]


@cache
def _read_table(name: str) -> Mapping[str, Any]:
    with open(os.path.join(_FOLDER, "cldr", f"{name}.json"), encoding="utf-8") as file:
        return dict(json.load(file))


def _read_grammar(code: str) -> dict[str, list[str]]:
    """configparser takes longer to import than a query takes."""
    with open(os.path.join(_FOLDER, "grammar.ini"), encoding="utf-8") as file:
        section = file.read().partition(f"[{code}]\n")[2].partition("\n\n")[0]
    return {key: entries.split(", ") for key, entries in re.findall(r"(\w+) = (.+)", section)}

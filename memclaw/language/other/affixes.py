"""Finds the terms of a store that are other inflections of a word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import TYPE_CHECKING

from memclaw.language.analyzer import Word, fold, language_of_script, stem
from memclaw.language.other import OtherLanguage
from memclaw.language.other.wordlists import sections
from memclaw.language.scripts import LATIN_LANGUAGES

if TYPE_CHECKING:
    from memclaw.language.base import Terms

MAX_INFLECTIONS = 12
_MIN_STEM_LETTERS, _MAX_ENDING_LETTERS = 3, 12
# Turkish words that agree in this many letters of their stem are nearly always of one family.
_SURE_TURKISH_STEM = 5
# Terms have lost their accents, and a stemmer knows some endings only with them.
_ACCENTS = {
    "es": ({"o": "ó"}, {"i": "í"}),
    "fr": ({"e": "é"},),
    "it": ({"a": "à"},),
    "pt": ({"a": "ã", "c": "ç"}, {"o": "õ", "c": "ç"}),
    "ro": ({"a": "ă"}, {"t": "ț", "s": "ș"}),
    "tr": ({"i": "ı", "g": "ğ", "s": "ş"}, {"u": "ü", "g": "ğ", "s": "ş"}),
}
# Articles, conjunctions and prepositions that are written as part of the next word.
_PREFIXES = {
    "he": tuple(
        first + second for first in ("", "ו", "ש", "כש") for second in ("", *"הבלמכ", "מה")
    ),
    "ar": tuple(
        first + second for first in ("", "و") for second in ("", "ال", "ب", "بال", "ل", "لل")
    ),
}
# Of number and gender, as they are folded. Snowball has no stemmer for Hebrew.
_HEBREW_ENDINGS = ("", "ה", "ת", "ות", "ימ", "י")
# An Arabic word is three consonants with letters before, between and after them.
_ARABIC_PATTERN = (
    ("", "م", "ت", "ي", "ا", "است", "مست"),
    ("", "ا", "ت", "وا"),
    ("", "ا", "و", "ي", "اي"),
    ("", "ي", "ت"),
)


@cache
def korean_endings() -> frozenset[str]:
    lists = sections("ko")
    polite = (word for word in lists["minor"] if word.startswith("습니"))
    return frozenset((*lists["endings"], *polite))


def inflections(word: Word, language: OtherLanguage | None, vocabulary: Terms) -> list[str]:
    """The commonest first, and without the word's own term."""
    language = language_of_script(word.term) or language
    if not (language and word.term.isalpha()):
        return []
    if language.code in _PREFIXES:
        found = vocabulary.counts(set(_affixed(fold(word.text), language)))
    elif language.code == "ko" and len(word.term) == 1:
        found = vocabulary.counts(word.term + one for one in korean_endings() if len(one) == 1)
    elif language.code in LATIN_LANGUAGES and language.code != "vi" and word.term.isascii():
        found = _sharing_a_stem(word, language, vocabulary)
    else:
        return []
    found.pop(word.term, None)
    return sorted(found, key=lambda term: (-found[term], term))[:MAX_INFLECTIONS]


def of_one_root(term: str, vocabulary: Terms) -> list[str]:
    """Arabic terms that share its consonants, as a broken plural or a verb's noun does."""
    before, first, second, after = (f"(?:{'|'.join(letters)})" for letters in _ARABIC_PATTERN)
    if not (root := re.fullmatch(f"{before}([^اوي]){first}([^ا]){second}([^ا]){after}", term)):
        return []
    found = vocabulary.counts(
        f"{a}{root[1]}{b}{root[2]}{c}{root[3]}{d}" for a, b, c, d in product(*_ARABIC_PATTERN)
    )
    found.pop(term, None)
    return sorted(found, key=lambda one: (-found[one], one))[: MAX_INFLECTIONS // 2]


def without_prefixes(folded: str, language: OtherLanguage) -> list[str]:
    """Each way to read it, since a prefix's letter can also begin a word."""
    prefixes = (one for one in _PREFIXES.get(language.code, ()) if folded.startswith(one))
    rests = (folded[len(prefix) :] for prefix in prefixes)
    return [rest for rest in rests if len(rest) >= _MIN_STEM_LETTERS or rest == folded]


def _affixed(folded: str, language: OtherLanguage) -> Iterator[str]:
    for rest in without_prefixes(folded, language):
        forms = {rest}
        if language.code == "he":
            bases = {rest.removesuffix(ending) for ending in _HEBREW_ENDINGS}
            long = (base for base in bases if len(base) >= _MIN_STEM_LETTERS)
            forms.update(base + ending for base in long for ending in _HEBREW_ENDINGS)
        yield from (stem(prefix + form) for prefix in _PREFIXES[language.code] for form in forms)


def _sharing_a_stem(word: Word, language: OtherLanguage, vocabulary: Terms) -> dict[str, int]:
    """The store's terms are English stems, which keep enough of a word for its own stemmer."""
    written = word.text.replace("İ", "i").lower()
    own = fold(language.own_stem(written))
    if len(own) < _MIN_STEM_LETTERS:
        own = fold(written)
    stems = {own, stem(own), language.own_stem(fold(written)), language.own_stem(word.term)}
    stems = {one for one in stems if len(one) >= max(_MIN_STEM_LETTERS, len(own) - 1)}
    if not stems:
        return {}
    tables = [str.maketrans(accents) for accents in _ACCENTS.get(language.code, ())]

    def shares(term: str) -> bool:
        if term in stems or language.own_stem(term) in stems:
            return True
        if not term.startswith(own):
            return False
        if language.code == "tr" and len(own) >= _SURE_TURKISH_STEM:
            return True
        # The English stemmer takes off a last e or s.
        endings = (term[len(own) :] + last for last in ("", "e", "s"))
        spellings = (
            written[: len(own)] + ending.translate(table)
            for ending in endings
            for table in ({}, *tables)
        )
        return any(fold(language.own_stem(spelling)) == own for spelling in spellings)

    opening = own[: max(_MIN_STEM_LETTERS, len(own) - 1)]
    near = vocabulary.starting_with(opening, len(opening), len(own) + _MAX_ENDING_LETTERS)
    return {term: count for term, count in near.items() if term.isalpha() and shares(term)}

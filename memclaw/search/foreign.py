"""The words of a query that is not all English, and the forms in which the store holds them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import eq
from typing import TYPE_CHECKING

from memclaw.index.protocol import Vocabulary
from memclaw.language.analyzer import Word, fold, stem, words_in
from memclaw.language.other import OtherLanguage, reading
from memclaw.language.other.affixes import inflections, of_one_root
from memclaw.language.scripts import LATIN_LANGUAGES
from memclaw.search.expansion import MAX_EXTRA_LETTERS, MAX_RELATIVES, MIN_SHARED_LETTERS, Form

if TYPE_CHECKING:
    from memclaw.language.base import Language

# Those that write a compound as one word.
_COMPOUNDING = ("de", "nl")
_FAMILY_SHARE = 0.6
_MIN_PART_LETTERS, _MIN_REST_LETTERS = 4, 3
_MAX_COMPOUNDS, _MAX_WORDS_SPLIT, _MAX_COMPOUND_LETTERS = 8, 6, 40


def query_words(text: str, language: Language, vocabulary: Vocabulary) -> list[Word]:
    other = language if isinstance(language, OtherLanguage) else None
    words = reading.query_words(text, other, vocabulary)
    if other and other.code in _COMPOUNDING:
        return list(_with_compounds_split(words, other, vocabulary))
    return words


def forms_of(
    words: Sequence[Word], language: Language, vocabulary: Vocabulary
) -> Iterator[tuple[Word, Form]]:
    other = language if isinstance(language, OtherLanguage) else None
    for word in words:
        yield from ((word, Form((term,), term)) for term in inflections(word, other, vocabulary))
    if other and other.code in LATIN_LANGUAGES and not other.is_syllabic:
        yield from ((word, form) for word in words for form in _family(word.term, vocabulary))
    if language.code == "ar":
        for word in words:
            akin = of_one_root(word.term, vocabulary)
            yield from ((word, Form((term,), term, "related")) for term in akin)
    if language.code == "vi":
        bare = ((word, fold(word.text)) for word in words if ":" in word.term)
        yield from ((word, Form((stem(text),), text, "related")) for word, text in bare)
    if other and other.code in _COMPOUNDING:
        yield from _compounds(words, other, vocabulary)


def _family(term: str, vocabulary: Vocabulary) -> Iterator[Form]:
    """Words that begin alike, which these stemmers keep apart more often than the English one."""
    shared = max(MIN_SHARED_LETTERS, round(_FAMILY_SHARE * len(term)))
    if len(term) > shared and term.isalpha():
        near = vocabulary.starting_with(term[:shared], shared, len(term) + MAX_EXTRA_LETTERS)
        nearest = sorted(near, key=lambda one: (-sum(map(eq, one, term)), one))
        yield from (Form((one,), one, "related") for one in nearest[: 2 * MAX_RELATIVES])


def _compounds(
    words: Sequence[Word], language: OtherLanguage, vocabulary: Vocabulary
) -> Iterator[tuple[Word, Form]]:
    """Those that begin or end with a word: "Stromrechnung" for "Strom" and for "Rechnung"."""
    stems = {word: fold(language.own_stem(word.text.lower())) for word in words}
    stems = {w: one if len(one) >= _MIN_PART_LETTERS else w.term for w, one in stems.items()}
    stems = {w: one for w, one in stems.items() if len(one) >= _MIN_PART_LETTERS and one.isalpha()}
    holders = vocabulary.containing(set(stems.values()))
    terms = sorted(filter(str.isalpha, holders), key=lambda term: (-holders[term], term))
    for word, own in stems.items():
        found = [
            term
            for term in terms
            if (term.startswith(word.term) and len(term) - len(word.term) >= _MIN_PART_LETTERS)
            or (
                (at := term.rfind(own)) >= _MIN_REST_LETTERS
                and (term[at:] == word.term or language.own_stem(term[at:]) == own)
            )
        ]
        yield from ((word, Form((term,), term, "compound")) for term in found[:_MAX_COMPOUNDS])


def _with_compounds_split(
    words: Sequence[Word], language: OtherLanguage, vocabulary: Vocabulary
) -> Iterator[Word]:
    """A compound that the store lacks is read as its two parts, if it holds both."""
    long = [
        word
        for word in words
        if word.term.isalpha() and word.text.isalpha() and not word.is_minor
        if 2 * _MIN_PART_LETTERS <= len(word.text) <= _MAX_COMPOUND_LETTERS
    ]
    known = vocabulary.counts(word.term for word in long)
    unknown = [word for word in long if word.term not in known][:_MAX_WORDS_SPLIT]
    parts = {
        word: _parts(word.text.lower(), language, vocabulary)
        for word in unknown
        if not inflections(word, language, vocabulary)
    }
    for word in words:
        yield from parts.get(word) or (word,)


def _parts(text: str, language: OtherLanguage, vocabulary: Vocabulary) -> list[Word]:
    cuts = [
        (first, text[at:])
        for at in range(_MIN_PART_LETTERS, len(text) - _MIN_PART_LETTERS + 1)
        # An s or an n may link the two.
        for first in dict.fromkeys((text[:at], text[:at].removesuffix("s").removesuffix("n")))
        if len(first) >= _MIN_PART_LETTERS
        and not (language.listed_as(first) or language.listed_as(text[at:]))
    ]
    known = vocabulary.counts({stem(fold(part)) for cut in cuts for part in cut})
    held = [cut for cut in cuts if all(stem(fold(part)) in known for part in cut)]
    best = max(held, key=lambda cut: min(map(len, cut)), default=())
    return list(words_in(" ".join(best)))

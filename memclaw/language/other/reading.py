"""Reads a query in another language: which words it has, and which are function words.

The index keeps every word but English's stop words, so what is decided here can depend on the
query's language and on the store.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from memclaw.language import other_language
from memclaw.language.analyzer import Word, fold, language_of_script, runs_in, words_in
from memclaw.language.other import OtherLanguage
from memclaw.language.other.affixes import without_prefixes
from memclaw.language.other.unspaced import consists_of, words_of_run
from memclaw.language.scripts import script_of

if TYPE_CHECKING:
    from memclaw.language.base import Terms

_MAX_SMALL_TALK_CHARS = 200
# Longer runs are cut, since each piece asks the store.
_MAX_RUNS = 60


def query_words(text: str, language: OtherLanguage | None, vocabulary: Terms) -> list[Word]:
    """A stop word has no term. Without a language, only words in other scripts are looked at."""
    words: list[Word] = []
    pieces, has_accents = text.split(), not text.isascii()
    runs = [[(False, piece)] if piece.isascii() else list(_runs(piece)) for piece in pieces]
    left = sum(unspaced for piece in runs for unspaced, _ in piece)
    is_japanese, read = bool(language and language.code == "ja"), 0
    for unspaced, run in (run for piece in runs for run in piece):
        own = language_of_script(run) if unspaced else None
        read, left = read + unspaced, left - unspaced
        if own and min(read, left) < _MAX_RUNS // 2:
            own = other_language("ja") if is_japanese and own.code == "zh" else own
            words += words_of_run(run, own, vocabulary)
        else:
            words += (one for word in words_in(run) for one in _read(word, language, has_accents))
    if language and language.code == "vi":
        return _with_tones(_with_listed_pairs(words, language), vocabulary)
    return words


def _with_listed_pairs(words: list[Word], language: OtherLanguage) -> list[Word]:
    """Vietnamese has function words of two syllables, such as "bao nhiêu"."""
    pairs = enumerate(f"{first.text}_{second.text}" for first, second in pairwise(words))
    listed = {at + step for at, pair in pairs if language.listed_as(pair) for step in (0, 1)}
    return [word._replace(is_minor=True) if at in listed else word for at, word in enumerate(words)]


def _runs(piece: str) -> Iterator[tuple[bool, str]]:
    """Japanese mixes Han and kana within a word. Other scripts part words."""
    for unspaced, run in runs_in(piece):
        for _, chars in groupby(run, _is_han_or_kana):
            yield unspaced, "".join(chars)


def _is_han_or_kana(char: str) -> bool:
    return script_of(char) in ("Han", "Hiragana", "Katakana")


def _with_tones(words: list[Word], vocabulary: Terms) -> list[Word]:
    """Tones count, unless the store is written without them."""
    toned = [word for word in words if word.toned][:_MAX_RUNS]
    known = vocabulary.counts({term for word in toned for term in word.terms})
    if sum(word.term in known for word in toned) > 2 * sum(word.toned in known for word in toned):
        return words
    return [word._replace(term=word.toned or word.term, toned="") for word in words]


def _read(word: Word, language: OtherLanguage | None, has_accents: bool) -> Iterator[Word]:
    if not (language := language_of_script(word.text) or language) or not word.terms:
        yield word
    elif word.parts and (parts := _elided(word, language)):
        yield from (one for part in parts for one in _read(part, language, has_accents))
    elif (listed := _listed_as(word.text, language, has_accents)) == "stop":
        yield Word(word.text, "")
    else:
        yield word._replace(is_minor=bool(listed))


def _elided(word: Word, language: OtherLanguage) -> list[Word]:
    """The words of "l'hôpital" or "est-ce", and the name in "Ankara'da"."""
    parts = re.split("['-]", word.text)
    if len(parts) == 1 or not all(map(str.isalnum, parts)):
        return []
    if language.code == "tr" and "'" in word.text:
        return list(words_in(word.text.partition("'")[0]))
    is_elided = "'" in word.text or language.code in ("fr", "pt", "ro", "he")
    if is_elided and any(language.listed_as(part) for part in parts):
        return [one for part in parts for one in words_in(part)]
    return []


def _listed_as(written: str, language: OtherLanguage, has_accents: bool) -> str:
    if written.isupper() and len(written) > 1 and written.isascii():
        return ""
    if listed := language.listed_as(written, has_accents):
        return listed
    # Such as "and that": only a long rest is surely the function word.
    rests = (rest for rest in without_prefixes(fold(written), language) if len(rest) > 2)
    return "minor" if written[0] in "ושوف" and any(map(language.listed_as, rests)) else ""


def unlisted_words(text: str, language: OtherLanguage) -> Iterator[str]:
    """Folded. A run without spaces is one word, unless it is all small talk and function words."""
    for piece in text.split():
        for unspaced, run in runs_in(piece):
            if unspaced:
                yield from () if consists_of(run, language) else (run,)
                continue
            words = (one for word in words_in(run) for one in _read(word, language, False))
            yield from (fold(word.text) for word in words if word.terms and not word.is_minor)


def is_small_talk(text: str, language: OtherLanguage) -> bool:
    if len(text) > _MAX_SMALL_TALK_CHARS:
        return False
    runs = [(unspaced, run) for piece in text.split() for unspaced, run in runs_in(piece)]
    spoken = [fold(word.text) for unspaced, run in runs if not unspaced for word in words_in(run)]
    has_some = not language.smalltalk.isdisjoint(spoken) or any(
        unspaced and any(map(run.__contains__, language.smalltalk)) for unspaced, run in runs
    )
    return has_some and language.smalltalk.issuperset(unlisted_words(text, language))

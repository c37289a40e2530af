"""Finds the words of a text that stand for given terms."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from memclaw.analysis.terms import Word, terms_line, words_in


def locate_terms(text: str, terms: Collection[str]) -> Iterator[tuple[int, int, str]]:
    """Start, end and term of each such word, in order."""
    wanted = set(terms)
    for piece in re.finditer(r"\S+", text):
        if wanted.isdisjoint(terms_line(piece[0]).split()):
            continue
        at = piece.start()
        for word in words_in(piece[0]):
            at = max(at, text.find(word.text, at, piece.end()))
            yield from _locate_in(word, text, at, piece.end(), wanted)


def _locate_in(
    word: Word, text: str, at: int, end: int, wanted: set[str]
) -> Iterator[tuple[int, int, str]]:
    start = text.find(word.text, at, end)
    if word.term in wanted:
        # Normalisation may have changed the word's letters; then its whole piece stands for it.
        yield (start, start + len(word.text), word.term) if start >= 0 else (at, end, word.term)
    for part in word.parts:
        yield from _locate_in(part, text, max(at, start), end, wanted)

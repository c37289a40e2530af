"""Finds the words of a text that stand for given terms."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from memclaw.analysis.terms import Word, pieces_in, words_in


def locate_terms(text: str, terms: Collection[str]) -> Iterator[tuple[int, int, str]]:
    """Start, end and term of each such word, in order."""
    wanted, end = set(terms), 0
    for piece, terms_line in pieces_in(text):
        at = text.find(piece, end)
        end = at + len(piece)
        if terms_line and not wanted.isdisjoint(terms_line.split()):
            for word in words_in(piece):
                at = max(at, text.find(word.text, at, end))
                yield from _locate_in(word, text, at, end, wanted)


def _locate_in(
    word: Word, text: str, at: int, end: int, wanted: set[str]
) -> Iterator[tuple[int, int, str]]:
    start = text.find(word.text, at, end)
    if word.term in wanted:
        # Normalisation may have changed the word's letters; then its whole piece stands for it.
        yield (start, start + len(word.text), word.term) if start >= 0 else (at, end, word.term)
    for part in word.parts:
        yield from _locate_in(part, text, max(at, start), end, wanted)

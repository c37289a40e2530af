"""Recognises a series: memories that differ only in their numbers, as a scheduled job's do."""

from __future__ import annotations

from collections.abc import Iterable

from memclaw.core.model import Chunk

# Two memories that differ in a number are more likely a value and its correction.
MIN_SERIES = 4

Wording = frozenset[str]


def series_in(chunks: Iterable[Chunk]) -> dict[Wording, list[Chunk]]:
    """The chunks of each series in the order given, by the terms that they share."""
    # Counting terms is cheap, and spares most chunks a closer look.
    by_length: dict[int, list[Chunk]] = {}
    for chunk in chunks:
        by_length.setdefault(chunk.body.count(" "), []).append(chunk)
    alike: dict[Wording, list[Chunk]] = {}
    for group in by_length.values():
        for chunk in group if len(group) >= MIN_SERIES else ():
            terms = f"{chunk.tags} {chunk.body}".split()
            alike.setdefault(frozenset(t for t in terms if not t[0].isdigit()), []).append(chunk)
    return {words: group for words, group in alike.items() if words and len(group) >= MIN_SERIES}

"""Which clues a memory belongs to. `a/b` is a child of `a`, and its members are members of both."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from memclaw.core.chunks import Chunk

MAX_DEPTH = 8


def normal_clue(name: str) -> str:
    """Clues ignore case, a leading # and the spaces around a slash."""
    levels = (" ".join(level.split()) for level in name.casefold().lstrip("# ").split("/"))
    return "/".join([level for level in levels if level][:MAX_DEPTH])


def clues_of(chunk: Chunk) -> Collection[str]:
    """Only for a memory's first chunk, so that a long memory counts once."""
    header = chunk.header
    names = header.clues or header.tags
    if not names or chunk.number or chunk.facts or header.is_log:
        return ()
    return {clue for name in names for clue in _with_parents(name)}


@lru_cache(maxsize=4096)
def _with_parents(name: str) -> tuple[str, ...]:
    levels = normal_clue(name.replace("\0", " ")).split("/")
    return tuple("/".join(levels[: depth + 1]) for depth, level in enumerate(levels) if level)

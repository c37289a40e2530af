"""Browsing by topic. A memory's clues are its `clues`, or its tags when it has none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple

from memclaw.core.errors import InvalidValueError, NotFoundError, did_you_mean
from memclaw.core.scopes import View
from memclaw.core.settings import MAX_RESULTS
from memclaw.index.chunks import normal_clue
from memclaw.index.protocol import ClueReader
from memclaw.index.reader import SqliteReader
from memclaw.library.browse import Entry
from memclaw.library.library import Library
from memclaw.text.encoding import well_formed
from memclaw.text.tokens import count_tokens

MAX_RELATED = 10


class Clue(NamedTuple):
    """`memories` includes those of its children."""

    name: str
    memories: int

    @property
    def parent(self) -> str | None:
        return self.name.rpartition("/")[0] or None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.memories})"

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"parent": self.parent}


class ClueDetail(NamedTuple):
    clue: Clue
    members: tuple[Entry, ...]
    children: tuple[Clue, ...]
    # Each counts only the memories that it shares with this clue.
    related: tuple[Clue, ...]
    # The members that a newer memory replaces.
    superseded: frozenset[str]

    def to_dict(self) -> dict[str, Any]:
        return self.clue.to_dict() | {
            "members": [
                member.to_dict() | {"superseded": member.id in self.superseded}
                for member in self.members
            ],
            "children": [child.to_dict() for child in self.children],
            "related": [{"name": name, "shared": shared} for name, shared in self.related],
        }


def list_clues(library: Library, view: View) -> list[Clue]:
    return largest_first(library.read(view, SqliteReader.clue_sizes))


def largest_clues(reader: SqliteReader, limit: int) -> list[Clue]:
    """Costs the same however many clues there are."""
    return largest_first(reader.clue_sizes(limit))[:limit]


def open_clue(library: Library, view: View, name: str, limit: int) -> ClueDetail:
    if limit < 1:
        raise InvalidValueError(f"The limit is {limit}; use 1 to {MAX_RESULTS}.")
    return library.read(view, lambda reader: clue_detail(reader, name, limit, library.zone))


def clue_detail(reader: ClueReader, name: str, limit: int, zone: tzinfo | None) -> ClueDetail:
    name = normal_clue(well_formed(name))
    shared = reader.clues_beside(name)
    if name not in shared:
        raise NotFoundError(
            f"No clue in view is called {name[:100]!r}. "
            f"{did_you_mean(name, reader.clue_sizes())}`memclaw clues` lists them."
        )
    headers = [chunk.header for chunk in reader.clue_members(name, min(limit, MAX_RESULTS))]
    others = largest_first(shared)
    related = [other for other in others if not _are_in_line(name, other.name)]
    return ClueDetail(
        Clue(name, shared[name]),
        tuple(Entry.of(header, zone) for header in headers),
        tuple(other for other in others if other.parent == name),
        tuple(related[:MAX_RELATED]),
        frozenset(reader.superseded([header.id for header in headers])),
    )


def overview(clues: Sequence[Clue], budget: int) -> str:
    """A line for each family of clues, within `budget` tokens. The first clues are kept."""
    families: dict[str, list[str]] = {}
    room, shown = budget - count_tokens(f"… and {len(clues)} more"), 0
    for clue in clues:
        if (cost := count_tokens(f"- {clue.label}\n")) > room:
            break
        families.setdefault(clue.name.partition("/")[0], []).append(clue.label)
        room, shown = room - cost, shown + 1
    lines = [f"- {', '.join(labels)}" for labels in families.values()]
    if 0 < shown < len(clues):
        lines.append(f"… and {len(clues) - shown} more")
    return "\n".join(lines)


def largest_first(sizes: Mapping[str, int]) -> list[Clue]:
    return sorted((Clue(*size) for size in sizes.items()), key=lambda c: (-c.memories, c.name))


def _are_in_line(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")

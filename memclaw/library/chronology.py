"""Memories by date, a page at a time: all of them, or those of a clue, a tag or a month."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from typing import Literal

from memclaw.core.model import Header
from memclaw.core.records import NamedTuple
from memclaw.index.chunks import is_tagged, normal_clue
from memclaw.index.protocol import ClueReader, Dated
from memclaw.library.browse import Entry
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES

_CHUNKS_AT_ONCE = 500

Kind = Literal["", "memories", "logs"]


class Selection(NamedTuple):
    """What is left empty selects everything. `when` is a year or a month, such as 2026-10."""

    clue: str = ""
    tag: str = ""
    when: str = ""
    kind: Kind = ""


class Page(NamedTuple):
    entries: list[Entry]
    # Of all pages together.
    total: int
    # How many memories each month has, whatever `when` is; newest first.
    months: dict[str, int]
    # The entries that a newer memory replaces.
    superseded: frozenset[str]


def page_of(
    reader: ClueReader,
    selection: Selection,
    count: int,
    skip: int,
    zone: tzinfo | None,
    admits: Callable[[str], bool] = bool,
) -> Page:
    """Newest first. Only a tag needs more than the page's own memories to be read."""
    dated = [one for one in reader.dates(normal_clue(selection.clue)) if admits(one.id)]
    if selection.kind:
        dated = [one for one in dated if _kind_of(one.id) == selection.kind]
    if tag := normal_clue(selection.tag):
        tagged = {one.id for one in _headers(reader, dated) if is_tagged(one.tags, tag)}
        dated = [one for one in dated if one.id in tagged]
    dated.sort(key=lambda one: (-one.moment.seconds, one.id))
    months = [one.moment.in_zone(zone).isoformat()[:7] for one in dated]
    dated = [one for one, at in zip(dated, months, strict=True) if at.startswith(selection.when)]
    shown = dated[skip : skip + count]
    headers = {header.id: header for header in _headers(reader, shown)}
    return Page(
        [Entry.of(headers[one.id], zone) for one in shown if one.id in headers],
        len(dated),
        dict(sorted(Counter(months).items(), reverse=True)),
        frozenset(reader.superseded(list(headers))),
    )


def _kind_of(id: str) -> Kind:
    """USER.md and MEMORY.md have no date but that of their last change."""
    return "logs" if id.startswith("logs/") else "" if id in SEARCHED_SNAPSHOT_FILES else "memories"


def _headers(reader: ClueReader, dated: Sequence[Dated]) -> Iterator[Header]:
    for start in range(0, len(dated), _CHUNKS_AT_ONCE):
        keys = [one.key for one in dated[start : start + _CHUNKS_AT_ONCE]]
        yield from (chunk.header for chunk in reader.chunks(keys))

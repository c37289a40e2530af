"""What one scope holds. Each scope is read through a view of its own, so that none leaks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from memclaw.briefing.items import Citation, Period
from memclaw.core.errors import FileError
from memclaw.core.model import Chunk, Fact, Header
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.reader import SqliteReader
from memclaw.library.library import Library
from memclaw.store.frontmatter import Frontmatter, line_of_key, read_frontmatter
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES
from memclaw.text.encoding import read_text

_BATCH = 500


class Entry(NamedTuple):
    """A memory or a log."""

    header: Header
    when: datetime
    first_line: int


class Material(NamedTuple):
    library: Library
    scope: str
    period: Period
    # The newest come first, and those dated after the briefing are left out.
    memories: list[Entry]
    logs: list[Entry]
    # USER.md and MEMORY.md, whose dates say nothing about their lines.
    standing_notes: list[Entry]
    facts: list[Fact]
    # The values that no longer hold.
    former_facts: list[Fact]
    superseded: set[str]

    @property
    def current(self) -> list[Entry]:
        return [entry for entry in self.memories if entry.header.id not in self.superseded]

    def text(self, entry: Entry) -> str:
        try:
            return read_text(self.library.scanner.path(entry.header.id)).text
        except FileError:  # moved or deleted since it was indexed
            return ""

    def summary_citation(self, entry: Entry) -> Citation:
        text = self.text(entry)
        head = text[: frontmatter_of(text).body_start]
        lines = (line_of_key(head, key) for key in ("summary", "title", "description"))
        return Citation(entry.header.id, next(filter(None, lines), entry.first_line))


def gather(library: Library, scope: str, period: Period) -> Material:
    def entries(reader: SqliteReader, kind: str) -> list[Entry]:
        found = (
            Entry(c.header, c.header.moment.in_zone(library.zone), c.spans[0][2] if c.spans else 1)
            for c in _chunks(reader, reader.ids(kind))
            if c.number == 0
        )
        return sorted(found, key=lambda entry: (-entry.when.timestamp(), entry.header.id))

    def read(reader: SqliteReader) -> tuple[list[Entry], list[Entry], list[Fact]]:
        facts = [fact for chunk in _chunks(reader, reader.ids("facts")) for fact in chunk.facts]
        return entries(reader, "memory"), entries(reader, "log"), facts

    notes, logs, facts = library.index.read(View(frozenset((scope,))), read)
    standing = [entry for entry in notes if entry.header.id in SEARCHED_SNAPSHOT_FILES]
    memories = [entry for entry in notes if entry.when <= period.now and entry not in standing]
    logs = [entry for entry in logs if entry.when <= period.now]
    ids = [entry.header.id for entry in memories]
    superseded = library.index.read(
        View(frozenset((GLOBAL, scope))), lambda reader: reader.superseded(ids)
    )
    facts = [fact._replace(value=_without_comments(fact.value)) for fact in facts]
    holding = [fact for fact in facts if not fact.until]
    former = [fact for fact in facts if fact.until]
    return Material(library, scope, period, memories, logs, standing, holding, former, superseded)


def indexed_scopes(library: Library) -> set[str]:
    return library.index.read(
        View(), lambda reader: {chunk.header.scope for chunk in _chunks(reader, reader.ids())}
    )


def frontmatter_of(text: str) -> Frontmatter:
    try:
        return read_frontmatter(text, "")
    except FileError:
        return Frontmatter({})


def _chunks(reader: SqliteReader, ids: Sequence[str]) -> Iterator[Chunk]:
    for start in range(0, len(ids), _BATCH):
        yield from reader.chunks_of(ids[start : start + _BATCH])


def _without_comments(value: str) -> str:
    return re.sub(r"<!--.*?(?:-->|$)", "", value).strip()

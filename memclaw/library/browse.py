"""Looking at memories without a query: one in full, the latest ones, the store's state."""

from __future__ import annotations

from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError
from memclaw.core.model import Chunk, Header, iso_utc
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.protocol import IndexReader
from memclaw.index.reader import SqliteReader
from memclaw.library.library import Library
from memclaw.store.layout import PENDING_FILE, find_log, is_markdown
from memclaw.store.team_login import LOGIN_FILE
from memclaw.text.encoding import read_text


class Excerpt(NamedTuple):
    """Lines of a memory or of its raw log, counted from 1."""

    id: str
    path: str
    lines: tuple[int, int]
    text: str
    source: str | None
    timestamp: datetime

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"lines": list(self.lines), "timestamp": iso_utc(self.timestamp)}


class Entry(NamedTuple):
    id: str
    timestamp: datetime
    summary: str
    tags: tuple[str, ...]
    type: str
    scope: str
    confidence: float
    author: str | None = None

    @classmethod
    def of(cls, header: Header, zone: tzinfo | None) -> Entry:
        when, tags = header.moment.in_zone(zone), tuple(header.tags)
        return cls(
            header.id,
            when,
            header.summary,
            tags,
            header.type,
            header.scope,
            header.confidence,
            header.author,
        )

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"timestamp": iso_utc(self.timestamp), "tags": list(self.tags)}


def chunks_with_source(library: Library, reader: SqliteReader, id: str) -> list[Chunk]:
    chunks = reader.chunks_of([id])
    source = chunks[0].header.source if chunks else None
    log = find_log(library.root, source.log_name) if source else None
    return chunks + reader.chunks_of([log] if log else [])


def show(
    library: Library, view: View, name: str, *, line: int | None, context: int, log: bool
) -> Excerpt:
    if name.startswith("team/") and view.sees(GLOBAL) and (library.root / LOGIN_FILE).exists():
        from memclaw.library.team import team_note

        note = team_note(library.root, name)
        return _excerpt(note.header, name, note.text, (1, None), line, context, None, library.zone)
    id = library.resolve(name, view)
    chunks = library.index.read(view, lambda reader: chunks_with_source(library, reader, id))
    source_log = chunks[-1].header.id if chunks and chunks[-1].header.id != id else None
    path, first, last = id, 1, None
    if log and not id.startswith("logs/"):
        if source_log is None or (source := chunks[0].header.source) is None:
            raise NotFoundError(f"{id} has no raw log: its `source` names none that is in logs/.")
        path, first, last = source_log, source.first_line, source.last_line
    text = library.scanner.read(path).text
    return _excerpt(
        chunks[0].header, path, text, (first, last), line, context, source_log, library.zone
    )


def _excerpt(
    header: Header,
    path: str,
    text: str,
    whole: tuple[int, int | None],
    line: int | None,
    context: int,
    source_log: str | None,
    zone: tzinfo | None,
) -> Excerpt:
    (first, last), lines = whole, text.removesuffix("\n").split("\n")
    if line is not None:
        if not 1 <= line <= len(lines) or context < 0:
            raise InvalidValueError(
                f"{path} has lines 1 to {len(lines)}; line {line} was asked for."
            )
        first, last = max(1, line - context), line + context
    when = header.moment.in_zone(zone)
    last = min(last or len(lines), len(lines))
    return Excerpt(
        header.id, path, (first, last), "\n".join(lines[first - 1 : last]), source_log, when
    )


def latest(library: Library, view: View, count: int) -> list[Entry]:
    if count < 1:
        raise InvalidValueError(f"The count is {count}; use 1 or more.")

    return [
        Entry.of(header, library.zone)
        for header in library.read(view, lambda reader: newest_headers(reader, count))
    ]


def newest_headers(reader: IndexReader, count: int) -> list[Header]:
    wanted = count
    while True:
        keys = reader.dated(None, limit=wanted)
        headers = {chunk.header.id: chunk.header for chunk in reader.chunks(keys)}
        if len(headers) >= count or len(keys) < wanted:
            return sorted(headers.values(), key=lambda h: (-h.moment.seconds, h.id))[:count]
        wanted *= 4  # long files are several chunks each


def pending_lines(library: Library) -> list[str]:
    try:
        text = read_text(library.root / PENDING_FILE).text
    except FileError:
        return []
    return [line[2:] for line in text.split("\n") if line.startswith("- ")]


def status(library: Library) -> dict[str, Any]:
    """Catches up first, because only reading a file tells whether it is readable."""
    library.require_store()
    refreshed = library.index.refresh(sweep=True)

    def count(reader: SqliteReader) -> dict[str, int]:
        logs = reader.ids("log")
        return {
            "memories": len(reader.ids("memory")),
            "logs": len(logs),
            "unprocessed_logs": sum(not id.startswith("logs/processed/") for id in logs),
            "facts": sum(
                not fact.until
                for chunk in reader.chunks_of(reader.ids("facts"))
                for fact in chunk.facts
            ),
        }

    root, config = library.root, library.configuration
    counts = library.index.read(View(), count)
    counts["pending_facts"] = len(pending_lines(library))
    counts["archived"] = sum(is_markdown(path.name) for path in (root / "archive").rglob("*"))
    return {
        "store": str(root),
        "config": str(config.file) if config.file.exists() else None,
        "sources": list(library.scanner.sources),
        "counts": counts,
        "index": {
            "bytes": sum(path.stat().st_size for path in (root / "index").glob("*.db")),
            "caught_up": refreshed.indexed + refreshed.removed,
            "behind": refreshed.behind,
        },
        "problems": [
            {"path": id, "problem": text}
            for id, text in (*library.index.problems(View()), *library.index.legacy_files())
        ],
        "warnings": [*config.warnings, *library.aliases.load()[1], *library.index.take_notices()],
    }

"""Looking at memories without a query: one in full, the latest, by clue, or the store's state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError, did_you_mean
from memclaw.core.model import Chunk, Header, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.core.settings import MAX_RESULTS
from memclaw.index.chunks import normal_clue
from memclaw.index.protocol import ClueReader, IndexReader
from memclaw.index.reader import SqliteReader
from memclaw.library.library import Library
from memclaw.store.conflict_copies import COPY_GLOBS, original_among
from memclaw.store.layout import LOGIN_FILE, PENDING_FILE, UNFINISHED_PURGE, find_log, is_markdown
from memclaw.store.public import read_public
from memclaw.store.switches import off_file_warnings
from memclaw.text.encoding import well_formed
from memclaw.text.tokens import count_tokens

MAX_RELATED = 10

_UNFINISHED = (
    "A purge is unfinished, so its words may remain in index/ and journal/. Run it again, or run "
    "`memclaw consolidate`."
)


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
    first, last, source_log = 1, None, None
    if name.startswith("team/") and view.sees(GLOBAL) and (library.root / LOGIN_FILE).exists():
        from memclaw.library.team import team_note

        note = team_note(library.root, name)
        header, path, text = note.header, name, note.text
    else:
        path = id = library.resolve(name, view)
        chunks = library.index.read(view, lambda reader: chunks_with_source(library, reader, id))
        header = chunks[0].header
        source_log = chunks[-1].header.id if chunks[-1].header.id != id else None
        if log and not id.startswith("logs/"):
            if source_log is None or header.source is None:
                cause = "its `source` names none that is in logs/"
                raise NotFoundError(f"{id} has no raw log: {cause}.")
            path, first, last = source_log, header.source.first_line, header.source.last_line
        text = library.scanner.read(path)
    lines = text.removesuffix("\n").split("\n")
    if line is not None:
        if not 1 <= line <= len(lines) or context < 0:
            raise InvalidValueError(
                f"{path} has lines 1 to {len(lines)}; line {line} was asked for."
            )
        first, last = max(1, line - context), line + context
    last = min(last or len(lines), len(lines))
    shown, when = "\n".join(lines[first - 1 : last]), header.moment.in_zone(library.zone)
    return Excerpt(header.id, path, (first, last), shown, source_log, when)


def latest(library: Library, view: View, count: int) -> list[Entry]:
    if count < 1:
        raise InvalidValueError(f"The count is {count}; use 1 or more.")
    headers = library.read(view, lambda reader: newest_headers(reader, count))
    return [Entry.of(header, library.zone) for header in headers]


def newest_headers(reader: IndexReader, count: int) -> list[Header]:
    wanted = count
    while True:
        keys = reader.dated(None, limit=wanted)
        # Of a journal's chunks, the newest dates it.
        chunks = sorted(reader.chunks(keys), key=lambda chunk: chunk.header.moment.seconds)
        headers = {chunk.header.id: chunk.header for chunk in chunks}
        if len(headers) >= count or len(keys) < wanted:
            return sorted(headers.values(), key=lambda h: (-h.moment.seconds, h.id))[:count]
        wanted *= 4  # long files are several chunks each


def pending_lines(library: Library) -> list[str]:
    try:
        text = read_public(library.root / PENDING_FILE)
    except FileError:
        return []
    return [line[2:] for line in text.split("\n") if line.startswith("- ")]


def status(library: Library) -> dict[str, Any]:
    """Catches up first, because only reading a file tells whether it is readable."""
    library.require_store()
    refreshed = library.index.refresh(sweep=True)

    root, config = library.root, library.configuration
    counts = library.index.read(View(), SqliteReader.file_counts)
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
        "warnings": [
            *config.warnings,
            *library.aliases.load()[1],
            *library.index.take_notices(),
            *[_UNFINISHED] * (root / UNFINISHED_PURGE).exists(),
            *off_file_warnings(library.caller.cwd),
        ],
    }


def conflict_copies(library: Library) -> list[dict[str, str]]:
    """Each `copy` that a sync tool has left, with the `path` of its original."""

    def find(reader: SqliteReader) -> dict[str, str | None]:
        def text_of(id: str) -> str | None:
            return reader.text(id) if reader.chunks_of([id]) else None

        return {id: original_among(id, text_of) for id in reader.ids_like(COPY_GLOBS)}

    originals = sorted(library.index.read(View(), find).items())
    return [{"path": path, "copy": copy} for copy, path in originals if path]


class Clue(NamedTuple):
    """One of a memory's `clues`, or else of its tags. `memories` includes those of its children."""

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

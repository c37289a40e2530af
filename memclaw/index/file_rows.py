"""Turns a file into the rows that the index keeps of it. Only this part needs the parsers."""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Generator, Sequence

from memclaw.core.errors import FileError
from memclaw.core.model import Chunk, Note
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import is_valid_scope
from memclaw.core.steps import Steps, finished, side_by_side
from memclaw.index.chunks import chunk_facts, chunk_note, clues_of, postings_of, short_name
from memclaw.index.database import token_prefix
from memclaw.index.refresh import problems_column
from memclaw.store.changes import ABSENT, signature
from memclaw.store.facts import parse_facts
from memclaw.store.layout import PENDING_FILE, is_skill_file
from memclaw.store.names import lookup_name
from memclaw.store.notes import parsing_note, scope_of_skipped
from memclaw.store.public import public_text
from memclaw.store.scan import Scanner
from memclaw.store.vaults import EMPTY, TEMPLATE, Places
from memclaw.text.encoding import decode, read_bytes

# What one task of a worker may hold in memory.
_MAX_TASK_BYTES = 8_000_000
# Files of this size in all are read side by side. Their notes fit the processor's cache.
_BYTES_SIDE_BY_SIDE = 64_000
# Stands in the tokens until the writer has looked up the scope's number.
_ANY_SCOPE = 0


class ChunkRows(NamedTuple):
    """All that can be worked out without the database, in forms that are quick to send."""

    scope: str
    # Those of `chunks`, without the key and the scope.
    columns: tuple[object, ...]
    payload: str
    tokens: str
    vocabulary: str
    clues: tuple[str, ...]
    supersedes: tuple[str, ...]
    # Chunks, passages, terms and entities.
    totals: tuple[int, int, int, int]

    def tokens_in(self, scope: int) -> str:
        return self.tokens.replace(f" {_ANY_SCOPE}:", f" {scope}:")


class FileRows(NamedTuple):
    signature: int
    digest: int
    problems: str | None = None
    scope: str | None = None
    encoding: str | None = None
    harmless: int | None = None
    chunks: tuple[ChunkRows, ...] = ()
    # The Obsidian vaults that were first met on the way to this file.
    vaults: dict[str, list[str]] | None = None


def chunk_rows(chunk: Chunk, payload: str) -> ChunkRows:
    header, postings, clues = chunk.header, postings_of(chunk), tuple(clues_of(chunk))
    kind = "facts" if chunk.facts else "log" if header.is_log else "memory"
    source = header.source.log_name if header.source and not chunk.facts else None
    # Only the first chunk stands for its memory in lists of a type or of a clue.
    type = header.type if kind == "memory" and not (chunk.number or header.set_aside) else None
    listed = "\n" + "\n".join(clues) + "\n" if clues else None
    name = None if chunk.number else lookup_name(header.id)
    tiers = ((f" {token_prefix(_ANY_SCOPE, n)}", terms) for n, terms in postings.by_tier.items())
    return ChunkRows(
        header.scope,
        (header.id, chunk.number, kind, *header.moment, source, type, listed, name),
        payload,
        "".join([prefix + prefix.join(terms) for prefix, terms in tiers if terms]),
        " ".join(postings.vocabulary),
        clues,
        tuple(map(short_name, header.supersedes)),
        (0, 0, 0, 1) if chunk.facts else (1, len(chunk.spans), postings.terms, 0),
    )


class FileParser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._places = Places(scanner.path, scanner.sources)
        self.vaults = self._places.vaults

    def parse_small(self, ids: Sequence[str]) -> list[FileRows | None]:
        """None also for the files that no longer fit the task.

        Each step is taken for many files before the next. Its code and tables then stay in the
        processor's caches, which saves a quarter of the time.
        """
        parsed: list[FileRows | None] = []
        room = _MAX_TASK_BYTES
        while len(parsed) < len(ids) and room > 0:
            readings, size = [], 0
            for id in ids[len(parsed) :]:
                readings.append(reading := self._reading(id, None))
                if (size := size + (next(reading) or 0)) >= _BYTES_SIDE_BY_SIDE:
                    break
            for rows in side_by_side(readings):
                parsed.append(rows)
                room -= sum(len(chunk.payload) for chunk in rows.chunks) if rows else 0
        return parsed + [None] * (len(ids) - len(parsed))

    def parse(self, id: str, known_digest: int | None = None) -> FileRows | None:
        """None if the file is gone. One with the known digest is not parsed."""
        return finished(self._reading(id, known_digest))

    def _reading(
        self, id: str, known_digest: int | None
    ) -> Generator[int | None, None, FileRows | None]:
        """Pauses after each step. The first gives the file's size."""
        path = self._scanner.path(id)
        try:
            status = os.stat(path)
        except OSError:
            yield 0
            return None
        now, digest, encoding, harmless = signature(status, time.time_ns()), ABSENT, None, None
        yield status.st_size
        vaults = None
        try:
            raw = read_bytes(path, id, status)
            # The time belongs to the digest, because it dates a file that names no date.
            digest = zlib.crc32(raw) + (int(status.st_mtime) % 2**30 << 32)
            if digest == known_digest:
                return FileRows(now, digest)
            saved = decode(raw, id, self._scanner.legacy_encoding)
            encoding = saved.encoding
            yield None
            public = public_text(saved.text)
            if public == saved.text:
                harmless = zlib.crc32(raw)
            yield None
            # Only the text as it was saved tells whether a generated episode was edited.
            note = yield from self._note(id, saved.text if harmless is None else public, status)
            yield None
            vaults_before = len(self.vaults)
            chunks, problems = self._chunks(note, is_hiding=harmless is None) if note else ([], ())
            scope = note.header.scope if note else ""
            vaults = dict(self.vaults) if len(self.vaults) > vaults_before else None
        except FileError as error:
            chunks, problems = [], (f"{error} The file is skipped.",)
            scope = scope_of_skipped(path)
        yield None
        payloads = [chunk.to_json() for chunk in chunks]
        yield None
        return FileRows(
            now,
            digest,
            problems_column(problems),
            scope if problems else None,
            encoding,
            harmless,
            tuple(map(chunk_rows, chunks, payloads)),
            vaults,
        )

    def _note(self, id: str, text: str, status: os.stat_result) -> Steps[Note | None]:
        """None for a file that is not searched."""
        if id == PENDING_FILE:
            return None
        if is_skill_file(id):
            from memclaw.store.skills import searchable_skill

            return searchable_skill(id, text, status.st_mtime)
        scope = self._scanner.default_scope(id)
        return (yield from parsing_note(id, text, status.st_mtime, scope))

    def _chunks(self, note: Note, *, is_hiding: bool) -> tuple[list[Chunk], tuple[str, ...]]:
        """With the warnings that are worth showing."""
        header = note.header
        if is_skill_file(header.id):
            return list(chunk_note(note)), note.warnings
        if header.id.startswith("semantic/"):
            facts, _, aliases = parse_facts(note)
            return list(chunk_facts(header, facts, aliases)), note.warnings
        if not (note.passages or header.tags):
            # Where all is private, the name may be so too.
            if not header.titles or is_hiding:
                return [], note.warnings
            header = header._replace(set_aside=EMPTY)
        if header.titles and (kind := self._places.kind_of(header.id)):
            header = header._replace(set_aside=kind)
        # A placeholder is no date and seldom valid YAML, and nobody wants it mended.
        is_quiet = header.set_aside == TEMPLATE and is_valid_scope(header.scope)
        placed = note if header is note.header else note._replace(header=header)
        return list(chunk_note(placed)), () if is_quiet else note.warnings

"""Reads the files of a backlog into the index. Only this part needs the parsers."""

from __future__ import annotations

import os
import sqlite3
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from math import inf

from memclaw.core.errors import FileError
from memclaw.core.model import Chunk
from memclaw.core.scopes import is_valid_scope
from memclaw.index.chunks import (
    Postings,
    chunk_facts,
    chunk_note,
    clues_of,
    postings_of,
    short_name,
)
from memclaw.index.database import token_prefix, transaction
from memclaw.index.refresh import Backlog, note_vaults, problems_column
from memclaw.store.facts import parse_facts
from memclaw.store.layout import PENDING_FILE, is_skill_file
from memclaw.store.notes import parse_note, scope_of_skipped
from memclaw.store.public import public_text
from memclaw.store.scan import ABSENT, Scanner, signature
from memclaw.store.vaults import EMPTY, TEMPLATE, Places
from memclaw.text.encoding import MAX_FILE_BYTES, decode, read_bytes

# A larger file would outlast a hook every time, so it waits for a command.
MAX_BYTES_UNDER_DEADLINE = 1_200_000

_BATCH_SECONDS = 1.0
# However late a hook starts indexing, it gets somewhere.
_LEAST_BATCH_SECONDS = 0.1
_CHANGES_WORTH_COMPACTING = 1000
# Parsing and writing in turns, rather than file by file, is kinder to the processor's caches.
_FILES_PER_WRITE = 100


class Updater:
    def __init__(self, connection: sqlite3.Connection, scanner: Scanner, backlog: Backlog) -> None:
        self._connection, self._scanner, self._backlog = connection, scanner, backlog
        # Popped from the end: removals first, then the names that sort last, mostly the newest.
        self._work = [(*file, False) for file in sorted(backlog.changed)]
        self._work += [(*file, True) for file in backlog.gone]
        self.indexed = self.removed = self._deferred = 0
        self._most_bytes = inf
        self._places = Places(scanner.path, scanner.sources)

    @property
    def remaining(self) -> int:
        return len(self._work) + self._deferred

    def run(self, deadline: float | None, progress: Callable[[int, int], None] | None) -> None:
        total = len(self._work)
        self._most_bytes = MAX_BYTES_UNDER_DEADLINE if deadline else inf
        while True:
            with transaction(self._connection, "IMMEDIATE"):
                now = time.monotonic()
                stop = min(now + _BATCH_SECONDS, max(deadline or inf, now + _LEAST_BATCH_SECONDS))
                writer = ChunkWriter(self._connection)
                while self._work:
                    self._update(writer, *self._work[-1])
                    self._work.pop()
                    if progress:
                        progress(total - len(self._work), total)
                    if time.monotonic() > stop:
                        break
                writer.flush()
                note_vaults(self._connection, self._places.vaults)
                if not self._work:
                    return None if self._deferred else self._finish(compact=deadline is None)
            if deadline and time.monotonic() > deadline:
                return None

    def _finish(self, *, compact: bool) -> None:
        sql = self._connection
        sql.executemany("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?)", self._backlog.folders)
        sql.executemany("DELETE FROM folders WHERE id = ?", zip(self._backlog.gone_folders))
        if compact and self.indexed + self.removed >= _CHANGES_WORTH_COMPACTING:
            sql.execute("INSERT INTO postings (postings) VALUES ('optimize')")

    def _update(self, writer: ChunkWriter, folder: str, id: str, is_gone: bool) -> None:
        """Reads the file under the write lock, so that an older reading never replaces a newer."""
        sql, key = self._connection.execute, (folder, id)
        stored = sql("SELECT digest FROM files WHERE folder = ? AND id = ?", key).fetchone()
        path = self._scanner.path(id)
        try:
            status = None if is_gone else os.stat(path)
        except OSError:
            status = None
        if status is None:
            writer.remove(id)
            self.removed += sql("DELETE FROM files WHERE folder = ? AND id = ?", key).rowcount
            return
        if self._most_bytes < status.st_size <= MAX_FILE_BYTES:
            self._deferred += 1
            return
        now, digest, encoding = signature(status, time.time_ns()), ABSENT, None
        harmless = None
        try:
            raw = read_bytes(path, id)
            # The time belongs to the digest, because it dates a file that names no date.
            digest = zlib.crc32(raw) + (int(status.st_mtime) % 2**30 << 32)
            if stored and stored[0] == digest:
                sql("UPDATE files SET signature = ? WHERE folder = ? AND id = ?", (now, *key))
                return
            saved = decode(raw, id, self._scanner.legacy_encoding)
            encoding = saved.encoding
            public = public_text(saved.text)
            if public == saved.text:
                harmless = zlib.crc32(raw)
            # Only the text as it was saved tells whether a generated episode was edited.
            text = saved.text if harmless is None else public
            chunks, problems, scope = self._read(
                id, text, status.st_mtime, is_hiding=harmless is None
            )
        except FileError as error:
            chunks, problems = [], (f"{error} The file is skipped.",)
            scope = scope_of_skipped(path)
        writer.remove(id)
        for chunk in chunks:
            writer.add(chunk)
        row = (*key, now, digest, problems_column(problems), scope if problems else None, encoding)
        sql("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, harmless))
        self.indexed += 1

    def _read(
        self, id: str, text: str, modified: float, *, is_hiding: bool
    ) -> tuple[list[Chunk], tuple[str, ...], str]:
        """The file's chunks, warnings and scope."""
        if id == PENDING_FILE:
            return [], (), ""
        if is_skill_file(id):
            from memclaw.store.skills import searchable_skill

            if (skill := searchable_skill(id, text, modified)) is None:
                return [], (), ""
            return list(chunk_note(skill)), skill.warnings, skill.header.scope
        note = parse_note(id, text, modified=modified, scope=self._scanner.default_scope(id))
        if id.startswith("semantic/"):
            facts, _, aliases = parse_facts(note)
            return list(chunk_facts(note.header, facts, aliases)), note.warnings, note.header.scope
        header = note.header
        if not (note.passages or header.tags):
            # Where all is private, the name may be so too.
            if not header.titles or is_hiding:
                return [], note.warnings, header.scope
            header = header._replace(set_aside=EMPTY)
        if header.titles and (kind := self._places.kind_of(id)):
            header = header._replace(set_aside=kind)
        # A placeholder is no date and seldom valid YAML, and nobody wants it mended.
        is_quiet = header.set_aside == TEMPLATE and is_valid_scope(header.scope)
        warnings = () if is_quiet else note.warnings
        return list(chunk_note(note._replace(header=header))), warnings, header.scope


class ChunkWriter:
    """Chunks and counts are gathered in memory; `flush` must run before the commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql_for_each = connection.executemany
        self._scopes: dict[str, int] = dict(self._sql("SELECT name, id FROM scopes"))
        self._vocabulary: dict[int, Counter[str]] = defaultdict(Counter)
        self._clues: dict[int, Counter[str]] = defaultdict(Counter)
        self._totals: dict[int, Counter[str]] = defaultdict(Counter)
        self._waiting: dict[str, list[Chunk]] = {}

    def add(self, chunk: Chunk) -> None:
        if len(self._waiting) >= _FILES_PER_WRITE:
            self._write_waiting()
        self._waiting.setdefault(chunk.header.id, []).append(chunk)

    def _write_waiting(self) -> None:
        chunks = [chunk for of_one_file in self._waiting.values() for chunk in of_one_file]
        self._waiting = {}
        for chunk, postings in list(zip(chunks, map(postings_of, chunks), strict=True)):
            self._write(chunk, postings)

    def _write(self, chunk: Chunk, postings: Postings) -> None:
        header = chunk.header
        scope = self._scope_id(header.scope)
        kind = "facts" if chunk.facts else "log" if header.is_log else "memory"
        source = header.source.log_name if header.source and not chunk.facts else None
        # Only the first chunk stands for its memory in lists of a type or of a clue.
        type = header.type if kind == "memory" and not (chunk.number or header.set_aside) else None
        clues = None
        if names := clues_of(chunk):
            self._clues[scope].update(names)
            clues = "\n" + "\n".join(names) + "\n"
        row = (header.id, chunk.number, scope, kind, *header.moment, source, type, clues)
        key = self._sql(
            "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row
        ).lastrowid
        self._sql("INSERT INTO payloads VALUES (?, ?)", (key, chunk.to_json()))
        tokens = _tokens(postings, scope)
        self._sql("INSERT INTO postings (rowid, tokens) VALUES (?, ?)", (key, tokens))
        for old in header.supersedes:
            self._sql("INSERT OR IGNORE INTO supersessions VALUES (?, ?)", (short_name(old), key))
        self._vocabulary[scope].update(postings.vocabulary)
        self._count(scope, chunk, postings, +1)

    def remove(self, id: str) -> None:
        if id in self._waiting:
            self._write_waiting()
        stored = "SELECT key, scope, payload FROM chunks JOIN payloads USING (key) WHERE id = ?"
        for key, scope, payload in self._sql(stored, (id,)).fetchall():
            chunk = Chunk.from_json(payload)
            postings = postings_of(chunk)
            forget = "INSERT INTO postings (postings, rowid, tokens) VALUES ('delete', ?, ?)"
            self._sql(forget, (key, _tokens(postings, scope)))
            tables = ["chunks", "payloads", "placements"]
            for table in [*tables, "supersessions"] if chunk.header.supersedes else tables:
                self._sql(f"DELETE FROM {table} WHERE key = ?", (key,))
            self._vocabulary[scope].subtract(postings.vocabulary)
            self._clues[scope].subtract(clues_of(chunk))
            self._count(scope, chunk, postings, -1)

    def flush(self) -> None:
        self._write_waiting()
        self._flush_counts(self._vocabulary, "vocabulary", "term", "passages")
        self._flush_counts(self._clues, "clues", "name", "members")
        self._sql_for_each(
            "UPDATE scopes SET chunks = chunks + ?, passages = passages + ?, terms = terms + ?, "
            "entities = entities + ? WHERE id = ?",
            [
                (added["chunks"], added["passages"], added["terms"], added["entities"], scope)
                for scope, added in self._totals.items()
            ],
        )
        self._totals.clear()

    def _flush_counts(
        self, by_scope: dict[int, Counter[str]], table: str, name: str, count: str
    ) -> None:
        for scope, changes in by_scope.items():
            rows = [(text, scope, change) for text, change in sorted(changes.items()) if change]
            self._sql_for_each(
                f"INSERT INTO {table} ({name}, scope, {count}) VALUES (?, ?, ?) "
                f"ON CONFLICT ({name}, scope) DO UPDATE SET {count} = {count} + excluded.{count}",
                rows,
            )
            self._sql_for_each(
                f"DELETE FROM {table} WHERE {name} = ? AND scope = ? AND {count} <= 0",
                [(text, scope) for text, _, change in rows if change < 0],
            )
        by_scope.clear()

    def _count(self, scope: int, chunk: Chunk, postings: Postings, sign: int) -> None:
        totals = self._totals[scope]
        if chunk.facts:
            totals.update(entities=sign)
        else:
            totals.update(
                chunks=sign, passages=sign * len(chunk.spans), terms=sign * postings.terms
            )

    def _scope_id(self, name: str) -> int:
        if name not in self._scopes:
            added = self._sql("INSERT INTO scopes VALUES (NULL, ?, 0, 0, 0, 0)", (name,))
            self._scopes[name] = added.lastrowid or 0
        return self._scopes[name]


def _tokens(postings: Postings, scope: int) -> str:
    spaced = ((f" {token_prefix(scope, tier)}", terms) for tier, terms in postings.by_tier.items())
    return "".join(prefix + prefix.join(terms) for prefix, terms in spaced if terms)

"""Writes the files of the backlog into the index."""

from __future__ import annotations

import sqlite3
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing
from itertools import repeat

from memclaw.core.model import Chunk
from memclaw.index.backlog import File, Limits, count_tries, next_files
from memclaw.index.database import transaction
from memclaw.index.file_rows import ChunkRows, FileParser, FileRows, chunk_rows
from memclaw.index.refresh import note_vaults
from memclaw.store.changes import ABSENT, UNSETTLED
from memclaw.store.scan import Scanner

# Fewer are read sooner than other processes would start.
FILES_WORTH_WORKERS = 1500

_BATCH_SECONDS = 1.0
# However late a hook starts indexing, it gets somewhere.
_LEAST_BATCH_SECONDS = 0.1
_FILES_PER_TRY = 50
_CHANGES_WORTH_COMPACTING = 1000


class Updater:
    def __init__(self, connection: sqlite3.Connection, scanner: Scanner) -> None:
        self._connection, self._scanner = connection, scanner
        self._parser = FileParser(scanner)
        self.indexed = self.removed = 0

    def run(self, progress: Callable[[int, int], None] | None) -> None:
        """The whole backlog, with a commit every second."""
        work = deque(next_files(self._connection, Limits()))
        total = len(work)
        with ExitStack() as stack:
            parsed: Iterator[FileRows | None] = repeat(None)
            if total >= FILES_WORTH_WORKERS:
                from memclaw.index.workers import parsed_ahead

                ids = [id for _, id in work]
                parsed = stack.enter_context(closing(parsed_ahead(self._scanner, ids)))
            while work:
                with transaction(self._connection, "IMMEDIATE"):
                    stop, writer = time.monotonic() + _BATCH_SECONDS, ChunkWriter(self._connection)
                    while work and time.monotonic() < stop:
                        self._update(writer, work.popleft(), next(parsed))
                        if progress:
                            progress(total - len(work), total)
                    writer.flush()
        if self.indexed + self.removed >= _CHANGES_WORTH_COMPACTING:
            with transaction(self._connection, "IMMEDIATE"):
                self._connection.execute("INSERT INTO postings (postings) VALUES ('optimize')")

    def run_until(self, deadline: float, limits: Limits, scopes: Collection[str]) -> None:
        """A try is counted beforehand, so a file that outlasts its hook is known by the next."""
        most = 1 if limits.is_singly else _FILES_PER_TRY
        stop = max(deadline, time.monotonic() + _LEAST_BATCH_SECONDS)
        while time.monotonic() < stop:
            with transaction(self._connection, "IMMEDIATE"):
                work = deque(next_files(self._connection, limits, scopes, most))
                count_tries(self._connection, work, +1)
            if not work:
                return
            with transaction(self._connection, "IMMEDIATE"):
                writer = ChunkWriter(self._connection)
                while work:
                    self._update(writer, work.popleft(), None)
                    if time.monotonic() > stop:
                        break
                writer.flush()
                count_tries(self._connection, work, -1)

    def _update(self, writer: ChunkWriter, file: File, rows: FileRows | None) -> None:
        """`rows` count only if the file is still the same under the write lock, so that an older
        reading never replaces a newer."""
        sql, id, key = self._connection.execute, file[1], "WHERE folder = ?1 AND id = ?2"
        waiting = sql(
            f"""SELECT is_gone OR NOT EXISTS (SELECT 1 FROM folders WHERE id = ?1),
                (SELECT digest FROM files {key}) FROM backlog {key}""",
            file,
        ).fetchone()
        if not waiting:  # another process was quicker
            return
        is_gone, digest = waiting
        sql(f"DELETE FROM backlog {key}", file)
        self._note_vaults(rows)
        if is_gone:
            rows = None
        elif not (rows and UNSETTLED != rows.signature == self._scanner.signature(id)):
            self._note_vaults(rows := self._parser.parse(id, digest))
        if rows is None:
            if sql(f"DELETE FROM files {key}", file).rowcount:
                writer.remove(id)
                self.removed += 1
        elif rows.digest == digest != ABSENT:
            sql(f"UPDATE files SET signature = ?3 {key}", (*file, rows.signature))
        else:
            writer.remove(id)
            for chunk in rows.chunks:
                writer.add(chunk)
            sql("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*file, *rows[:6]))
            self.indexed += 1

    def _note_vaults(self, rows: FileRows | None) -> None:
        if rows and rows.vaults:
            note_vaults(self._connection, rows.vaults)


class ChunkWriter:
    """Counts are gathered in memory; `flush` must run before the commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql_for_each = connection.executemany
        self._scopes: dict[str, int] = dict(self._sql("SELECT name, id FROM scopes"))
        self._vocabulary: dict[int, Counter[str]] = defaultdict(Counter)
        self._clues: dict[int, Counter[str]] = defaultdict(Counter)
        self._totals: dict[int, list[tuple[int, ...]]] = defaultdict(list)

    def add(self, rows: ChunkRows) -> None:
        scope = self._scope_id(rows.scope)
        key = self._sql(
            "INSERT INTO chunks (scope, id, number, kind, seconds, floating, source, type, clues, "
            "name) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (scope, *rows.columns),
        ).lastrowid
        self._sql("INSERT INTO payloads VALUES (?, ?)", (key, rows.payload))
        tokens = rows.tokens_in(scope)
        self._sql("INSERT INTO postings (rowid, tokens) VALUES (?, ?)", (key, tokens))
        for name in rows.supersedes:
            self._sql("INSERT OR IGNORE INTO supersessions VALUES (?, ?)", (name, key))
        self._vocabulary[scope].update(rows.vocabulary.split())
        self._clues[scope].update(rows.clues)
        self._totals[scope].append(rows.totals)

    def remove(self, id: str) -> None:
        stored = "SELECT key, scope, payload FROM chunks JOIN payloads USING (key) WHERE id = ?"
        for key, scope, payload in self._sql(stored, (id,)).fetchall():
            rows = chunk_rows(Chunk.from_json(payload), payload)
            forget = "INSERT INTO postings (postings, rowid, tokens) VALUES ('delete', ?, ?)"
            self._sql(forget, (key, rows.tokens_in(scope)))
            tables = ["chunks", "payloads", "placements"]
            for table in [*tables, "supersessions"] if rows.supersedes else tables:
                self._sql(f"DELETE FROM {table} WHERE key = ?", (key,))
            self._vocabulary[scope].subtract(rows.vocabulary.split())
            self._clues[scope].subtract(rows.clues)
            self._totals[scope].append(tuple(-count for count in rows.totals))

    def flush(self) -> None:
        self._flush_counts(self._vocabulary, "vocabulary", "term", "passages")
        self._flush_counts(self._clues, "clues", "name", "members")
        self._sql_for_each(
            "UPDATE scopes SET chunks = chunks + ?, passages = passages + ?, terms = terms + ?, "
            "entities = entities + ? WHERE id = ?",
            [(*map(sum, zip(*added, strict=True)), scope) for scope, added in self._totals.items()],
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

    def _scope_id(self, name: str) -> int:
        if name not in self._scopes:
            added = self._sql("INSERT INTO scopes VALUES (NULL, ?, 0, 0, 0, 0)", (name,))
            self._scopes[name] = added.lastrowid or 0
        return self._scopes[name]

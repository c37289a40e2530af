"""Writes the files of the backlog into the index."""

from __future__ import annotations

import sqlite3
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, repeat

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
_FILES_PER_GROUP = 100
_CHANGES_WORTH_COMPACTING = 1000
# What fewer changes may write to merge segments, in pages of 4 KB. The next go on from there.
# With much less, small segments pile up for as long as a large one is being merged.
_MERGED_PAGES = 64
# Holds the pages that a batch changes, which would else be written several times before its commit.
_BUILD_CACHE_KIB = 32_000

# A file, with its rows if a worker has read it.
_Reading = tuple[File, FileRows | None]


class Updater:
    def __init__(self, connection: sqlite3.Connection, scanner: Scanner) -> None:
        self._connection, self._scanner = connection, scanner
        self._parser = FileParser(scanner)
        self.indexed = self.removed = 0

    def run(self, progress: Callable[[int, int], None] | None) -> None:
        """The whole backlog, with a commit every second."""
        work = next_files(self._connection, Limits())
        done, total = 0, len(work)
        with ExitStack() as stack:
            parsed: Iterator[FileRows | None] = repeat(None)
            if total >= FILES_WORTH_WORKERS:
                from memclaw.index.workers import parsed_ahead

                ids = [id for _, id in work]
                parsed = stack.enter_context(closing(parsed_ahead(self._scanner, ids)))
                stack.enter_context(_larger_cache(self._connection))
            readings = zip(work, parsed, strict=False)
            while done < total:
                with transaction(self._connection, "IMMEDIATE"):
                    stop, writer = time.monotonic() + _BATCH_SECONDS, ChunkWriter(self._connection)
                    while done < total and time.monotonic() < stop:
                        self._update(writer, group := _next_group(readings))
                        done += len(group)
                        if progress:
                            progress(done, total)
                    writer.flush()
        if self.indexed + self.removed >= _CHANGES_WORTH_COMPACTING:
            with transaction(self._connection, "IMMEDIATE"):
                self._connection.execute("INSERT INTO postings (postings) VALUES ('optimize')")
        else:
            self._merge_segments()

    def run_until(self, deadline: float, limits: Limits, scopes: Collection[str]) -> None:
        """A try is counted beforehand, so a file that outlasts its hook is known by the next."""
        most = 1 if limits.is_singly else _FILES_PER_TRY
        stop = max(deadline, time.monotonic() + _LEAST_BATCH_SECONDS)
        while time.monotonic() < stop:
            with transaction(self._connection, "IMMEDIATE"):
                work = deque(next_files(self._connection, limits, scopes, most))
                if not work:
                    self._merge_segments()
                    return
                count_tries(self._connection, work, +1)
            with transaction(self._connection, "IMMEDIATE"):
                writer = ChunkWriter(self._connection)
                while work:
                    self._update(writer, [(work.popleft(), None)])
                    if time.monotonic() > stop:
                        break
                writer.flush()
                count_tries(self._connection, work, -1)

    def _merge_segments(self) -> None:
        """Each commit adds a segment to the postings, and a query looks for its terms in each.
        Left to itself, FTS5 lets 16 small ones gather."""
        if self.indexed or self.removed:
            merge = "INSERT INTO postings (postings, rank) VALUES ('merge', ?)"
            with transaction(self._connection, "IMMEDIATE"):
                self._connection.execute(merge, (_MERGED_PAGES,))

    def _update(self, writer: ChunkWriter, group: Sequence[_Reading]) -> None:
        """Rows count only if their file is still the same under the write lock, so that an older
        reading never replaces a newer."""
        sql, key = self._connection.execute, "WHERE folder = ?1 AND id = ?2"
        waiting = self._take_from_backlog([file for file, _ in group])
        chunks: dict[str, Sequence[ChunkRows]] = {}
        files = []
        for file, rows in group:
            if file not in waiting:  # another process was quicker
                continue
            id, (is_gone, digest) = file[1], waiting[file]
            self._note_vaults(rows)
            if is_gone:
                rows = None
            elif not (rows and UNSETTLED != rows.signature == self._scanner.signature(id)):
                self._note_vaults(rows := self._parser.parse(id, digest))
            if rows is None:
                if sql(f"DELETE FROM files {key}", file).rowcount:
                    chunks[id] = ()
                    self.removed += 1
            elif rows.digest == digest != ABSENT:
                sql(f"UPDATE files SET signature = ?3 {key}", (*file, rows.signature))
            else:
                chunks[id] = rows.chunks
                files.append(file + rows[:6])
        writer.replace(chunks)
        self._connection.executemany(
            "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", files
        )
        self.indexed += len(files)

    def _take_from_backlog(self, files: Sequence[File]) -> dict[File, tuple[bool, int | None]]:
        """For those that still wait: whether each is gone, and the digest that is indexed."""
        rows = self._connection.execute(
            f"""WITH taken (folder, id) AS (VALUES {", ".join(["(?, ?)"] * len(files))})
                SELECT folder, id,
                    is_gone OR NOT EXISTS (SELECT 1 FROM folders WHERE id = taken.folder), digest
                FROM taken CROSS JOIN backlog USING (folder, id)
                LEFT JOIN files USING (folder, id)""",
            list(chain.from_iterable(files)),
        )
        waiting = {(folder, id): (is_gone, digest) for folder, id, is_gone, digest in rows}
        self._connection.executemany("DELETE FROM backlog WHERE folder = ? AND id = ?", waiting)
        return waiting

    def _note_vaults(self, rows: FileRows | None) -> None:
        if rows and rows.vaults:
            note_vaults(self._connection, rows.vaults)


def _next_group(readings: Iterable[_Reading]) -> list[_Reading]:
    """Files that are written together. One that is still unread may be large, and ends it."""
    group = []
    for file, rows in readings:
        group.append((file, rows))
        if rows is None or len(group) == _FILES_PER_GROUP:
            break
    return group


@contextmanager
def _larger_cache(connection: sqlite3.Connection) -> Iterator[None]:
    (usual,) = connection.execute("PRAGMA cache_size").fetchone()
    connection.execute(f"PRAGMA cache_size = -{_BUILD_CACHE_KIB}")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA cache_size = {usual}")


class ChunkWriter:
    """Counts are gathered in memory; `flush` must run before the commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql_for_each = connection.executemany
        self._scopes: dict[str, int] = dict(self._sql("SELECT name, id FROM scopes"))
        self._vocabulary: dict[int, Counter[str]] = defaultdict(Counter)
        self._clues: dict[int, Counter[str]] = defaultdict(Counter)
        self._totals: dict[int, list[tuple[int, ...]]] = defaultdict(list)

    def replace(self, chunks: Mapping[str, Sequence[ChunkRows]]) -> None:
        """These become the only chunks of their ids."""
        self._remove(list(chunks))
        self._add(list(chain.from_iterable(chunks.values())))

    def _add(self, chunks: Sequence[ChunkRows]) -> None:
        """Table by table, which is far quicker than chunk by chunk."""
        (first,) = self._sql("SELECT coalesce(max(key), 0) + 1 FROM chunks").fetchone()
        keyed = [(key, self._scope_id(rows.scope), rows) for key, rows in enumerate(chunks, first)]
        self._sql_for_each(
            "INSERT INTO chunks (key, scope, id, number, kind, seconds, floating, source, type, "
            "clues, name) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(key, scope, *rows.columns) for key, scope, rows in keyed],
        )
        self._sql_for_each(
            "INSERT INTO payloads VALUES (?, ?)", [(key, rows.payload) for key, _, rows in keyed]
        )
        self._sql_for_each(
            "INSERT INTO postings (rowid, tokens) VALUES (?, ?)",
            [(key, rows.tokens_in(scope)) for key, scope, rows in keyed],
        )
        self._sql_for_each(
            "INSERT OR IGNORE INTO supersessions VALUES (?, ?)",
            [(name, key) for key, _, rows in keyed for name in rows.supersedes],
        )
        for _, scope, rows in keyed:
            self._vocabulary[scope].update(rows.vocabulary.split())
            self._clues[scope].update(rows.clues)
            self._totals[scope].append(rows.totals)

    def _remove(self, ids: Sequence[str]) -> None:
        stored = f"""SELECT key, scope, payload FROM chunks JOIN payloads USING (key)
                     WHERE id IN ({", ".join("?" * len(ids))})"""
        # FTS5 writes a new segment whenever a key is lower than the last.
        for key, scope, payload in sorted(self._sql(stored, ids)):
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
            rows = [(text, scope, change) for text in sorted(changes) if (change := changes[text])]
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

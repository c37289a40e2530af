"""Adds and removes chunks within the caller's transaction."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter, defaultdict
from pathlib import Path

from memclaw.core.model import Chunk
from memclaw.index.chunks import Postings, clues_of, postings_of, short_name
from memclaw.index.database import read_meta, token_prefix, transaction, write_meta
from memclaw.store.usage import read_uses, usage_files

_ADD_CHUNK = "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
# Parsing and writing in turns, rather than file by file, is kinder to the processor's caches.
_FILES_PER_WRITE = 100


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
        type = header.type if kind == "memory" and not chunk.number else None
        clues = None
        if names := clues_of(chunk):
            self._clues[scope].update(names)
            clues = "\n" + "\n".join(names) + "\n"
        row = (header.id, chunk.number, scope, kind, *header.moment, source, type, clues)
        key = self._sql(_ADD_CHUNK, row).lastrowid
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
            for table in (
                "chunks",
                "payloads",
                "placements",
                *(["supersessions"] * bool(chunk.header.supersedes)),
            ):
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


def absorb_usage(connection: sqlite3.Connection, root: Path) -> None:
    if usage_files(root) == _absorbed(connection):
        return
    with transaction(connection, "IMMEDIATE"):
        files, absorbed = usage_files(root), _absorbed(connection)
        for name, (inode, size) in absorbed.items():
            if name not in files or files[name][0] != inode or files[name][1] < size:
                connection.execute("DELETE FROM usage")
                absorbed = {}
                break
        for name, (_, size) in files.items():
            connection.executemany(
                "INSERT INTO usage VALUES (?, 1, ?) ON CONFLICT (id) "
                "DO UPDATE SET uses = uses + 1, last = max(last, excluded.last)",
                read_uses(root, name, absorbed.get(name, (0, 0))[1], size),
            )
        write_meta(connection, "usage", json.dumps(files))


def _absorbed(connection: sqlite3.Connection) -> dict[str, list[int]]:
    return dict(json.loads(read_meta(connection, "usage") or "{}"))

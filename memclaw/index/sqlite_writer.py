"""Adds and removes chunks within the caller's transaction."""

from __future__ import annotations

import sqlite3
from collections import Counter, defaultdict

from memclaw.core.chunks import Chunk
from memclaw.index.chunking import Postings, postings_of, short_name
from memclaw.index.database import token_prefix


class ChunkWriter:
    """Counts are gathered in memory; `flush` must run before the commit."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql_for_each = connection.executemany
        self._scopes: dict[str, int] = dict(self._sql("SELECT name, id FROM scopes"))
        self._vocabulary: dict[int, Counter[str]] = defaultdict(Counter)
        self._totals: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0, 0])

    def add(self, chunk: Chunk) -> None:
        header, postings = chunk.header, postings_of(chunk)
        scope = self._scope_id(header.scope)
        kind = "facts" if chunk.facts else "log" if header.is_log else "memory"
        source = header.source.log_name if header.source and not chunk.facts else None
        row = (header.id, chunk.number, scope, kind, *header.moment, source)
        key = self._sql("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
        self._sql("INSERT INTO payloads VALUES (?, ?)", (key, chunk.to_json()))
        tokens = _tokens(postings, scope)
        self._sql("INSERT INTO postings (rowid, tokens) VALUES (?, ?)", (key, tokens))
        for old in header.supersedes:
            self._sql("INSERT OR IGNORE INTO supersessions VALUES (?, ?)", (short_name(old), key))
        self._vocabulary[scope].update(postings.vocabulary)
        self._count(scope, chunk, postings, +1)

    def remove(self, id: str) -> None:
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
            self._count(scope, chunk, postings, -1)

    def flush(self) -> None:
        for scope, changes in self._vocabulary.items():
            rows = [(term, scope, change) for term, change in sorted(changes.items()) if change]
            self._sql_for_each(
                "INSERT INTO vocabulary VALUES (?, ?, ?) ON CONFLICT (term, scope) "
                "DO UPDATE SET passages = passages + excluded.passages",
                rows,
            )
            self._sql_for_each(
                "DELETE FROM vocabulary WHERE term = ? AND scope = ? AND passages <= 0",
                [row[:2] for row in rows if row[2] < 0],
            )
        self._sql_for_each(
            "UPDATE scopes SET chunks = chunks + ?, passages = passages + ?, terms = terms + ?, "
            "entities = entities + ? WHERE id = ?",
            [(*changes, scope) for scope, changes in self._totals.items()],
        )
        self._vocabulary.clear()
        self._totals.clear()

    def _count(self, scope: int, chunk: Chunk, postings: Postings, sign: int) -> None:
        totals = self._totals[scope]
        if chunk.facts:
            totals[3] += sign
        else:
            totals[0] += sign
            totals[1] += sign * len(chunk.spans)
            totals[2] += sign * postings.terms

    def _scope_id(self, name: str) -> int:
        if name not in self._scopes:
            added = self._sql("INSERT INTO scopes VALUES (NULL, ?, 0, 0, 0, 0)", (name,))
            self._scopes[name] = added.lastrowid or 0
        return self._scopes[name]


def _tokens(postings: Postings, scope: int) -> str:
    spaced = ((f" {token_prefix(scope, tier)}", terms) for tier, terms in postings.by_tier.items())
    return "".join(prefix + prefix.join(terms) for prefix, terms in spaced if terms)

"""Adds and removes one scope's chunks in PostgreSQL, within the caller's transaction."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import psycopg

from memclaw.core.chunks import Chunk
from memclaw.index.chunking import postings_of, short_name
from memclaw.index.clue_names import clues_of

# A posting row holds the keys of one block, so a write rewrites little and a query reads few rows.
BLOCK_KEYS = 2048

_POSTINGS = "json_to_recordset(%(rows)s) AS given (term text, tier int, block int, keys int[])"


class PostgresWriter:
    """Writers of one scope take turns, since they change the same counts."""

    def __init__(self, connection: psycopg.Connection[tuple[Any, ...]], scope: str) -> None:
        self._connection, self._scope = connection, scope
        self._run("SELECT pg_advisory_xact_lock(hashtext('memclaw scope'), hashtext(%(scope)s))")

    def add(self, chunks: Sequence[Chunk]) -> dict[int, Chunk]:
        rows = [
            {
                "id": chunk.header.id,
                "number": chunk.number,
                "seconds": chunk.header.moment.seconds,
                "clues": sorted(clues_of(chunk)),
                "supersedes": list(map(short_name, chunk.header.supersedes)) or None,
                "payload": chunk.to_json(),
            }
            for chunk in chunks
        ]
        added = self._run(
            """INSERT INTO chunks (id, number, scope, seconds, clues, supersedes, payload)
               SELECT id, number, %(scope)s, seconds, clues, supersedes, payload
               FROM json_to_recordset(%(rows)s) AS given
                   (id text, number int, seconds float8, clues text[],
                    supersedes text[], payload text)
               RETURNING id, number, key""",
            rows,
        )
        keys = {(id, number): key for id, number, key in added}
        by_key = {keys[chunk.header.id, chunk.number]: chunk for chunk in chunks}
        self._run(
            f"""INSERT INTO postings SELECT term, %(scope)s, tier, block, keys FROM {_POSTINGS}
                ON CONFLICT (term, scope, tier, block)
                DO UPDATE SET keys = postings.keys || excluded.keys""",
            self._count(by_key, +1),
        )
        return by_key

    def remove(self, ids: Collection[str]) -> None:
        removed = self._run(
            """DELETE FROM chunks WHERE scope = %(scope)s
               AND id = ANY (ARRAY(SELECT json_array_elements_text(%(rows)s)))
               RETURNING key, payload""",
            list(ids),
        )
        if not (by_key := {key: Chunk.from_json(payload) for key, payload in removed}):
            return
        rows = self._count(by_key, -1)
        same_row = """(postings.term, postings.tier, postings.block)
                      = (given.term, given.tier, given.block) AND scope = %(scope)s"""
        self._run(
            f"""DELETE FROM postings USING {_POSTINGS}
                WHERE {same_row} AND postings.keys <@ given.keys""",
            rows,
        )
        self._run(
            f"""UPDATE postings
                SET keys = ARRAY(SELECT unnest(postings.keys) EXCEPT SELECT unnest(given.keys))
                FROM {_POSTINGS} WHERE {same_row}""",
            rows,
        )

    def clear(self) -> None:
        for table in ("chunks", "postings", "vocabulary", "totals"):
            self._run(f"DELETE FROM {table} WHERE scope = %(scope)s")

    def set_vectors(self, model: str, vectors: Mapping[tuple[int, int], Sequence[float]]) -> None:
        """By key and passage. A chunk that has gone meanwhile is passed over."""
        self._run(
            """INSERT INTO embeddings SELECT key, passage, scope, model, embedding::vector
               FROM json_to_recordset(%(rows)s) AS given
                   (key int, passage int, model text, embedding text)
               JOIN chunks USING (key) WHERE scope = %(scope)s ON CONFLICT (key, passage)
               DO UPDATE SET model = excluded.model, embedding = excluded.embedding""",
            [
                {"key": key, "passage": at, "model": model, "embedding": json.dumps(list(vector))}
                for (key, at), vector in vectors.items()
            ],
        )

    def _count(self, chunks: Mapping[int, Chunk], sign: int) -> list[dict[str, object]]:
        """Updates vocabulary and totals, and returns the chunks' posting rows."""
        vocabulary: Counter[str] = Counter()
        keys: dict[tuple[str, int, int], list[int]] = defaultdict(list)
        terms = 0
        for key, chunk in chunks.items():
            postings = postings_of(chunk)
            vocabulary.update(postings.vocabulary)
            terms += postings.terms
            for tier, posted in postings.by_tier.items():
                for term in posted:
                    keys[term, tier, key // BLOCK_KEYS].append(key)
        counts = {term: sign * count for term, count in sorted(vocabulary.items())}
        self._run(
            """INSERT INTO vocabulary SELECT key, %(scope)s, value::int
               FROM json_each_text(%(rows)s) ON CONFLICT (term, scope)
               DO UPDATE SET passages = vocabulary.passages + excluded.passages""",
            counts,
        )
        if sign < 0:
            self._run(
                """DELETE FROM vocabulary WHERE scope = %(scope)s AND passages <= 0
                   AND term = ANY (ARRAY(SELECT json_object_keys(%(rows)s)))""",
                counts,
            )
        passages = sum(len(chunk.spans) for chunk in chunks.values())
        self._connection.execute(
            """INSERT INTO totals VALUES (%s, %s, %s, %s) ON CONFLICT (scope) DO UPDATE SET
                   chunks = totals.chunks + excluded.chunks, terms = totals.terms + excluded.terms,
                   passages = totals.passages + excluded.passages""",
            (self._scope, sign * len(chunks), sign * passages, sign * terms),
        )
        return [
            {"term": t, "tier": tier, "block": b, "keys": keys[t, tier, b]}
            for t, tier, b in sorted(keys)
        ]

    def _run(self, statement: str, rows: object = None) -> psycopg.Cursor[tuple[Any, ...]]:
        values = {"scope": self._scope, "rows": json.dumps(rows, ensure_ascii=False)}
        return self._connection.execute(statement, values)

"""The IndexReader on PostgreSQL. `scopes` can only narrow what row-level security shows."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import psycopg

from memclaw.core.model import Chunk, Moment, TimeSpan, Totals, Usage
from memclaw.index.chunks import clues_of, postings_of, short_name, stands_for
from memclaw.index.protocol import Dated, Neighbour, VectorState
from memclaw.store.public import public_text
from memclaw.team import graphs
from memclaw.team.database import Connection

_IN_VIEW = "scope = ANY (%(scopes)s)"
_IN_SPAN = "seconds >= %(start)s AND seconds < %(end)s"
_AMONG_KEYS = "key = ANY (%(keys)s::int[])"
_AMONG_PASSAGES = f"""{_AMONG_KEYS}
    AND (key, passage) IN (SELECT * FROM unnest(%(keys)s::int[], %(passages)s::int[]))"""
_NEWEST_FIRST = "ORDER BY seconds DESC, id, number"
# A posting row holds the keys of one block, so a write rewrites little and a query reads few rows.
BLOCK_KEYS = 2048
_NOON = 12 * 3600
_POSTINGS = "json_to_recordset(%(rows)s) AS given (term text, tier int, block int, keys int[])"


class PostgresReader:
    def __init__(self, connection: Connection, scopes: Iterable[str], model: str | None) -> None:
        self._connection, self._scopes, self._model = connection, list(scopes), model
        (sums,) = self._rows(
            f"SELECT sum(chunks), sum(passages), sum(terms) FROM totals WHERE {_IN_VIEW}"
        )
        self._totals = Totals(*(int(total or 0) for total in sums))

    def totals(self) -> Totals:
        return self._totals

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        listed = list(terms)
        return self._vocabulary("term = ANY (%(terms)s)", terms=listed) if listed else {}

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]:
        return self._vocabulary(
            "term >= %(low)s AND term < %(high)s AND length(term) BETWEEN %(least)s AND %(most)s",
            low=prefix,
            high=prefix + "\U0010ffff",
            least=shortest,
            most=longest,
        )

    def containing(self, parts: Collection[str]) -> dict[str, int]:
        patterns = [f"%{part}%" for part in parts]
        return self._vocabulary("term LIKE ANY (%(patterns)s)", patterns=patterns) if parts else {}

    def postings(self, terms: Sequence[str]) -> list[tuple[str, int, list[int]]]:
        rows = self._rows(
            f"""SELECT term, tier, string_agg(array_to_string(keys, ','), ',') FROM postings
                WHERE term = ANY (%(terms)s) AND {_IN_VIEW} GROUP BY term, tier""",
            terms=list(terms),
        )
        # In the order of the local index, so that sums round alike.
        rows.sort(key=lambda row: (terms.index(row[0]), row[1]))
        return [(term, tier, json.loads(f"[{keys}]")) for term, tier, keys in rows]

    def dated(self, span: TimeSpan | None, limit: int | None = None) -> list[int]:
        span = span or TimeSpan.between(None, None, None)
        select = f"SELECT key FROM chunks WHERE {_IN_SPAN} AND {_IN_VIEW}"
        ordered = f"{select} {_NEWEST_FIRST} LIMIT %(limit)s" if limit else select
        return [key for (key,) in self._rows(ordered, start=span.start, end=span.end, limit=limit)]

    def within(self, span: TimeSpan, keys: Collection[int]) -> list[int]:
        select = f"SELECT key FROM chunks WHERE {_AMONG_KEYS} AND {_IN_SPAN}"
        rows = self._rows(select, keys=_int_array(keys), start=span.start, end=span.end)
        return [key for (key,) in rows]

    def newest(self, keys: Collection[int], limit: int) -> list[int]:
        select = f"SELECT key FROM chunks WHERE {_AMONG_KEYS} {_NEWEST_FIRST} LIMIT %(limit)s"
        return [key for (key,) in self._rows(select, keys=_int_array(keys), limit=limit)]

    def chunks(self, keys: Collection[int]) -> list[Chunk]:
        return self._chunks(_AMONG_KEYS, keys=_int_array(keys)) if keys else []

    def chunks_of(self, ids: Collection[str]) -> list[Chunk]:
        return self._chunks("id = ANY (%(ids)s)", ids=list(ids))

    def episodes_from(self, log_names: Collection[str]) -> list[Chunk]:
        """A team holds no logs."""
        return []

    def superseding(self, ids: Collection[str]) -> list[Chunk]:
        condition = "supersedes IS NOT NULL AND supersedes && %(names)s::text[] AND number = 0"
        return self._chunks(condition, names=list(map(short_name, ids)))

    def superseded(self, ids: Collection[str]) -> set[str]:
        names = [name for chunk in self.superseding(ids) for name in chunk.header.supersedes]
        return {id for id in ids if any(stands_for(name, id) for name in names)}

    def usage(self, ids: Collection[str]) -> dict[str, Usage]:
        """None is kept: one member's queries must not show in another's results."""
        return {}

    def vector_state(self) -> VectorState:
        first = "SELECT model, vector_dims(embedding), key FROM embeddings WHERE"
        sample = self._rows(
            f"""SELECT found.* FROM unnest(%(scopes)s::text[]) seen, LATERAL (
                    {first} scope = seen AND model = %(model)s ORDER BY key LIMIT 1
                ) found ORDER BY key LIMIT 1""",
            model=self._model,
        ) or self._rows(f"{first} {_IN_VIEW} ORDER BY key LIMIT 1")
        ((missing,),) = self._rows(
            f"""SELECT count(DISTINCT id) FROM chunks WHERE {_IN_VIEW} AND NOT EXISTS
                (SELECT FROM embeddings e
                 WHERE (e.scope, model, e.key) = (chunks.scope, %(model)s, chunks.key))""",
            model=self._model,
        )
        model, dimensions = sample[0][:2] if sample else (None, 0)
        return VectorState(model, dimensions, missing)

    def nearest(
        self, vector: Sequence[float], window: TimeSpan | None, limit: int
    ) -> list[Neighbour]:
        """A scope's graph proposes passages. Where too few of them count, the scope is scanned."""
        span, literal = window or TimeSpan.between(None, None, None), json.dumps(list(vector))

        def compare(scopes: list[str], condition: str = "true", **values: object) -> list[Any]:
            return self._rows(
                f"""SELECT distance, id, number, passage, payload FROM chunks JOIN (
                        SELECT key, passage, embedding <#> %(vector)s::vector AS distance
                        FROM embeddings WHERE {_IN_VIEW} AND model = %(model)s
                        AND vector_dims(embedding) = %(dimensions)s AND {condition}
                    ) compared USING (key) WHERE {_IN_SPAN}
                    ORDER BY distance, id, number, passage LIMIT %(limit)s""",
                scopes=scopes,
                vector=literal,
                model=self._model,
                dimensions=len(vector),
                start=span.start,
                end=span.end,
                limit=limit,
                **values,
            )

        rows, to_scan = [], list(self._scopes)
        possible = (graphs.ScopeGraph(s, self._model or "", len(vector)) for s in self._scopes)
        for graph in graphs.existing(self._connection, possible):
            count = graphs.MOST_CANDIDATES if window else 2 * limit
            proposed = graphs.propose(self._connection, graph, literal, count)
            keys, passages = (_int_array(row[column] for row in proposed) for column in (0, 1))
            found = compare([graph.scope], _AMONG_PASSAGES, keys=keys, passages=passages)
            if len(found) == limit:
                rows += found
                to_scan.remove(graph.scope)
        best = sorted(rows + compare(to_scan))[:limit]
        return [Neighbour(Chunk.from_json(chunk), at, -far) for far, _, _, at, chunk in best]

    def text(self, id: str) -> str | None:
        rows = self._rows("SELECT markdown FROM memories WHERE id = %(id)s", id=id)
        return public_text(str(rows[0][0])) if rows else None

    def clue_sizes(self) -> dict[str, int]:
        return self._clues("true")

    def dates(self, clue: str) -> list[Dated]:
        members = "AND id IN (SELECT id FROM chunks WHERE %(clue)s = ANY (clues))" * bool(clue)
        select = f"SELECT DISTINCT ON (id) id, key, seconds FROM chunks WHERE {_IN_VIEW} {members}"
        rows = self._rows(f"{select} ORDER BY id, seconds DESC, number", clue=clue)
        return [Dated(id, key, Moment(seconds)) for id, key, seconds in rows]

    def clues_beside(self, name: str) -> Counter[str]:
        return Counter(self._clues("%(name)s = ANY (clues)", name=name))

    def clue_members(self, name: str, limit: int) -> list[Chunk]:
        select = f"SELECT payload FROM chunks WHERE %(name)s = ANY (clues) AND {_IN_VIEW}"
        rows = self._rows(f"{select} {_NEWEST_FIRST} LIMIT %(limit)s", name=name, limit=limit)
        return [Chunk.from_json(payload) for (payload,) in rows]

    def _clues(self, condition: str, **values: object) -> dict[str, int]:
        select = f"SELECT clue, count(*) FROM chunks, unnest(clues) clue WHERE {condition}"
        return dict(self._rows(f"{select} AND {_IN_VIEW} GROUP BY clue ORDER BY clue", **values))

    def _vocabulary(self, condition: str, **values: object) -> dict[str, int]:
        select = f"SELECT term, sum(passages) FROM vocabulary WHERE {condition} AND {_IN_VIEW}"
        return dict(self._rows(f"{select} GROUP BY term ORDER BY term", **values))

    def _chunks(self, condition: str, **values: object) -> list[Chunk]:
        rows = self._rows(f"SELECT payload FROM chunks WHERE {condition} AND {_IN_VIEW}", **values)
        chunks = (Chunk.from_json(payload) for (payload,) in rows)
        return sorted(chunks, key=lambda chunk: (chunk.header.id, chunk.number))

    def _rows(self, statement: str, **values: object) -> list[Any]:
        return self._connection.execute(statement, {"scopes": self._scopes} | values).fetchall()


def _int_array(numbers: Iterable[int]) -> str:
    """Far quicker than the driver's own conversion of a long list."""
    return "{" + ",".join(map(str, numbers)) + "}"


class PostgresWriter:
    """Writers of one scope take turns, since they change the same counts."""

    def __init__(self, connection: Connection, scope: str) -> None:
        self._connection, self._scope = connection, scope
        self._run("SELECT pg_advisory_xact_lock(hashtext('memclaw scope'), hashtext(%(scope)s))")

    def add(self, chunks: Sequence[Chunk]) -> dict[int, Chunk]:
        rows = [
            {
                "id": chunk.header.id,
                "number": chunk.number,
                # A journal's day has no zone, and its noon falls on that day in nearly every one.
                "seconds": chunk.header.moment.seconds + _NOON * chunk.header.moment.floating,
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

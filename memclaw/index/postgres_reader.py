"""The IndexReader on PostgreSQL. `scopes` can only narrow what row-level security shows."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import psycopg

from memclaw.core.chunks import Chunk, Totals, Usage
from memclaw.core.query import Span
from memclaw.index.chunking import short_name, stands_for
from memclaw.index.protocol import Neighbour, VectorState

_IN_VIEW = "scope = ANY (%(scopes)s)"
_IN_SPAN = "seconds >= %(start)s AND seconds < %(end)s"
_AMONG_KEYS = "key = ANY (%(keys)s::int[])"
_NEWEST_FIRST = "ORDER BY seconds DESC, id, number"


class PostgresReader:
    def __init__(
        self,
        connection: psycopg.Connection[tuple[Any, ...]],
        scopes: Iterable[str],
        model: str | None,
    ) -> None:
        self._connection, self._scopes, self._model = connection, list(scopes), model
        (sums,) = self._rows(
            f"SELECT sum(chunks), sum(passages), sum(terms) FROM totals WHERE {_IN_VIEW}"
        )
        self._totals = Totals(*(int(total or 0) for total in sums))

    def totals(self) -> Totals:
        return self._totals

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        return (
            self._vocabulary("term = ANY (%(terms)s)", terms=listed)
            if (listed := list(terms))
            else {}
        )

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]:
        return self._vocabulary(
            "term >= %(low)s AND term < %(high)s AND length(term) BETWEEN %(least)s AND %(most)s",
            low=prefix,
            high=prefix + "\U0010ffff",
            least=shortest,
            most=longest,
        )

    def postings(self, terms: Sequence[str]) -> list[tuple[str, int, list[int]]]:
        rows = self._rows(
            f"""SELECT term, tier, string_agg(array_to_string(keys, ','), ',') FROM postings
                WHERE term = ANY (%(terms)s) AND {_IN_VIEW} GROUP BY term, tier""",
            terms=list(terms),
        )
        # In the order of the local index, so that sums round alike.
        rows.sort(key=lambda row: (terms.index(row[0]), row[1]))
        return [(term, tier, json.loads(f"[{keys}]")) for term, tier, keys in rows]

    def dated(self, span: Span | None, limit: int | None = None) -> list[int]:
        span = span or Span.between(None, None, None)
        select = f"SELECT key FROM chunks WHERE {_IN_SPAN} AND {_IN_VIEW}"
        ordered = f"{select} {_NEWEST_FIRST} LIMIT %(limit)s" if limit else select
        return [key for (key,) in self._rows(ordered, start=span.start, end=span.end, limit=limit)]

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
        sample = self._rows(
            f"""SELECT model, vector_dims(embedding) FROM embeddings WHERE {_IN_VIEW}
                ORDER BY model != %(model)s, key LIMIT 1""",
            model=self._model,
        )
        ((missing,),) = self._rows(
            f"""SELECT count(DISTINCT id) FROM chunks WHERE {_IN_VIEW} AND NOT EXISTS
                (SELECT FROM embeddings e WHERE e.key = chunks.key AND model = %(model)s)""",
            model=self._model,
        )
        model, dimensions = sample[0] if sample else (None, 0)
        return VectorState(model, dimensions, missing)

    def nearest(self, vector: Sequence[float], window: Span | None, limit: int) -> list[Neighbour]:
        """Exact: an approximate index would let hidden rows change which visible ones it finds."""
        span = window or Span.between(None, None, None)
        rows = self._rows(
            f"""SELECT payload, passage, -distance FROM chunks JOIN (
                    SELECT key, passage, embedding <#> %(vector)s::vector AS distance
                    FROM embeddings WHERE {_IN_VIEW} AND model = %(model)s
                    AND vector_dims(embedding) = %(dimensions)s
                ) compared USING (key) WHERE {_IN_SPAN}
                ORDER BY distance, id, number, passage LIMIT %(limit)s""",
            vector=json.dumps(list(vector)),
            model=self._model,
            dimensions=len(vector),
            start=span.start,
            end=span.end,
            limit=limit,
        )
        return [Neighbour(Chunk.from_json(payload), at, cosine) for payload, at, cosine in rows]

    def text(self, id: str) -> str | None:
        rows = self._rows("SELECT markdown FROM memories WHERE id = %(id)s", id=id)
        return str(rows[0][0]) if rows else None

    def clue_sizes(self) -> dict[str, int]:
        return self._clues("true")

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

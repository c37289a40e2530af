"""Finds the passages nearest to a vector, scope by scope, so that a hidden one changes nothing."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.core.model import TimeSpan
from memclaw.core.records import NamedTuple
from memclaw.index.graphs import graph_of, mapped, propose
from memclaw.index.vectors import cosines, current_model, placed_in

if TYPE_CHECKING:
    from usearch.index import Index

# A graph that is asked for more than this share of its vectors is slower than a scan.
_MOST_ASKED_SHARE = 0.25
_SELECT = "SELECT key, passage, vectors.vector"


class Near(NamedTuple):
    cosine: float
    key: int
    passage: int


class VectorSearch:
    """`within` is a condition on the table of chunks, whose arguments are the window's fields."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        vector: Sequence[float],
        limit: int,
        window: TimeSpan | None,
        within: str,
    ) -> None:
        self._connection, self._vector, self._limit = connection, vector, limit
        self._model = current_model(connection)
        self._window = tuple(window or ())
        self._in_window = (
            f"EXISTS (SELECT 1 FROM chunks WHERE chunks.key = placements.key AND {within})"
            if window
            else "1"
        )

    def among(self, keys: Sequence[int]) -> list[Near]:
        listed = f"""{_SELECT} FROM placements JOIN vectors ON vectors.id = placements.vector
                     WHERE key IN (SELECT value FROM json_each(?))"""
        return self._best(self._connection.execute(listed, (json.dumps(keys),)))

    def in_scopes(self, scopes: Iterable[int], folder: Path) -> list[Near]:
        found = [near for scope in scopes if self._model for near in self._in_scope(scope, folder)]
        return sorted(set(found), reverse=True)[: self._limit]

    def _in_scope(self, scope: int, folder: Path) -> list[Near]:
        if graph := graph_of(self._connection, scope):
            with mapped(folder, graph) as index:
                if index is not None and (found := self._by_graph(scope, index)):
                    return found + self._scan(scope, after_turn=graph.turn)
        return self._scan(scope)

    def _scan(self, scope: int, after_turn: int = 0) -> list[Near]:
        placed = f"{_SELECT} {placed_in(scope, after_turn)} AND {self._in_window}"
        return self._best(self._connection.execute(placed, self._window))

    def _by_graph(self, scope: int, index: Index) -> list[Near]:
        """Asks for more until enough are in use and in the window, or gives up with nothing."""
        first = len(self._window) + 1
        # Of a text that stands in many places, no more are read than can be returned.
        places = f"""{_SELECT} FROM vectors
            CROSS JOIN placements ON placements.vector = vectors.id
            CROSS JOIN embedded USING (key)
            WHERE vectors.id = (SELECT id FROM vectors WHERE model = ?{first}
                                AND digest BETWEEN ?{first + 1} AND ?{first + 2})
            AND +scope = {scope} AND {self._in_window}
            ORDER BY placements.key DESC, passage DESC LIMIT {self._limit}"""
        rows: dict[bytes, list[tuple[int, int, bytes]]] = {}
        # The graph's own cosines are rough, so it is asked for more than is needed.
        count = 2 * self._limit
        while count <= _MOST_ASKED_SHARE * len(index):
            for key in propose(index, self._vector, count):
                if key not in rows:
                    arguments = (*self._window, self._model, key, key + b"\xff" * 8)
                    rows[key] = self._connection.execute(places, arguments).fetchall()
            if sum(map(len, rows.values())) >= self._limit:
                return self._compare([row for of_one in rows.values() for row in of_one])
            count *= 4
        return []

    def _best(self, cursor: sqlite3.Cursor) -> list[Near]:
        best: list[Near] = []
        while rows := cursor.fetchmany(2048):
            best = sorted(best + self._compare(rows), reverse=True)[: self._limit]
        return best

    def _compare(self, rows: list[tuple[int, int, bytes]]) -> list[Near]:
        compared = zip(cosines(self._vector, [row[2] for row in rows]), rows, strict=True)
        best = sorted(((cosine, key, at) for cosine, (key, at, _) in compared), reverse=True)
        return [Near(*near) for near in best[: self._limit]]

"""The approximate vector index of a team: a partial HNSW index for each large scope.

In one index over all scopes, hidden rows would decide which visible ones are found.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable

from psycopg.sql import SQL, Identifier

from memclaw.core.records import NamedTuple
from memclaw.team.database import Connection

# Below this a scan is as quick.
LEAST_PASSAGES = 2000
# These two are pgvector's limits.
MOST_DIMENSIONS, MOST_CANDIDATES = 2000, 1000

_BY_SCOPE = "vectors_by_scope"
_OURS = """SELECT relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = 'embeddings'::regclass AND starts_with(relname, 'vectors_')"""


class ScopeGraph(NamedTuple):
    """Its SQL holds a digest of the scope, since every role can read an index's definition."""

    scope: str
    model: str
    dimensions: int

    @property
    def name(self) -> str:
        return f"vectors_{self._digest}_{self.dimensions}"

    @property
    def column(self) -> str:
        return f"(embedding::vector({self.dimensions}))"

    @property
    def condition(self) -> str:
        return (
            f"md5(scope || chr(10) || model) = '{self._digest}' "
            f"AND vector_dims(embedding) = {self.dimensions}"
        )

    @property
    def _digest(self) -> str:
        named = f"{self.scope}\n{self.model}".encode()
        return hashlib.md5(named, usedforsecurity=False).hexdigest()


def existing(connection: Connection, graphs: Iterable[ScopeGraph]) -> list[ScopeGraph]:
    usable = {name for name, is_valid in connection.execute(_OURS) if is_valid}
    return [graph for graph in graphs if graph.name in usable]


def propose(
    connection: Connection, graph: ScopeGraph, vector: str, count: int
) -> list[tuple[int, int]]:
    """Keys and passages."""
    count = min(count, MOST_CANDIDATES)
    # The planner's statistics count hidden rows, so it is left no choice but the index.
    settings = "SELECT set_config('enable_sort', %s, true), set_config('hnsw.ef_search', %s, true)"
    connection.execute(settings, ("off", str(count)))
    rows = connection.execute(
        f"""SELECT key, passage FROM embeddings WHERE {graph.condition}
            ORDER BY {graph.column} <#> %s::vector LIMIT {count}""",
        (vector,),
    ).fetchall()
    connection.execute("SET LOCAL enable_sort TO DEFAULT")
    return rows


def large_scopes(connection: Connection, model: str) -> list[ScopeGraph]:
    rows = connection.execute(
        """SELECT scope, model, vector_dims(embedding) FROM embeddings
           WHERE model = %s AND vector_dims(embedding) <= %s
           GROUP BY 1, 2, 3 HAVING count(*) >= %s""",
        (model, MOST_DIMENSIONS, LEAST_PASSAGES),
    )
    return [ScopeGraph(*row) for row in rows]


def keep_only(connection: Connection, graphs: Collection[ScopeGraph]) -> None:
    """Builds and drops without keeping writers out, so it needs a connection in autocommit."""
    # Waiting for the lock would deadlock with its holder, whose build waits for every query.
    ((has_lock,),) = connection.execute("SELECT pg_try_advisory_lock(hashtext('memclaw graphs'))")
    if not has_lock:
        return
    # A parallel build needs more shared memory than a container has by default.
    connection.execute("SET max_parallel_maintenance_workers = 0")
    wanted = {_BY_SCOPE: "(scope, model, key)"} | {
        graph.name: f"USING hnsw ({graph.column} vector_ip_ops) WHERE {graph.condition}"
        for graph in graphs
    }
    for name, is_valid in connection.execute(_OURS).fetchall():
        # An interrupted build leaves an invalid index.
        if not (is_valid and name in wanted):
            connection.execute(SQL("DROP INDEX CONCURRENTLY {}").format(Identifier(name)))
    for name, definition in wanted.items():
        connection.execute(
            f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {name} ON embeddings {definition}"
        )

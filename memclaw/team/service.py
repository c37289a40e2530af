"""The team's memory as a whole: setting it up, reindexing and embedding it."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import psycopg

from memclaw.core.errors import ProviderError
from memclaw.core.model import Chunk
from memclaw.core.settings import Settings
from memclaw.index.database import VERSION as INDEX_VERSION
from memclaw.index.vectors import texts_to_embed
from memclaw.library.aliases import shipped_aliases
from memclaw.providers.embeddings import Embedder, Vector
from memclaw.store.public import public_text
from memclaw.team import accounts, graphs
from memclaw.team.database import (
    Connection,
    TeamDatabase,
    act_as,
    check_ready,
    migrate,
    read_meta,
    write_meta,
)
from memclaw.team.documents import Stored
from memclaw.team.index import PostgresWriter

STORED_COLUMNS = ", ".join(Stored._fields)

# No real user can have this name, and it exists only inside a transaction of upkeep.
_MAINTAINER = "#maintainer"
_BATCH = 500

_log = logging.getLogger("memclaw.team")


class Team:
    def __init__(self, dsn: str, settings: Settings) -> None:
        self.settings = settings
        self.aliases = shipped_aliases(settings.alias_packs)
        self.embedder = Embedder(settings) if settings.retrieval.fallback == "vector" else None
        self.database = TeamDatabase(dsn)

    def set_up(self) -> dict[str, object]:
        """Migrates, and reindexes if the analyzer has changed."""
        reindexed = 0
        with self.database.transaction() as connection:
            migrations = migrate(connection)
            if read_meta(connection, "index") != INDEX_VERSION:
                with _maintaining(connection) as scopes:
                    reindexed = sum(_reindex(connection, scope) for scope in scopes)
                write_meta(connection, "index", INDEX_VERSION)
        return {"migrations": migrations, "reindexed": reindexed}

    def embed_missing(self) -> int:
        """Returns the number of passages that got a vector. Large scopes get their graphs."""
        embedded = 0
        while self.embedder and (count := self._embed_some(self.embedder)):
            embedded += count
        if self.embedder:
            self._update_graphs(self.embedder.identity)
        return embedded

    def secret(self) -> str:
        """Raises unless the database is fit to serve from."""
        with self.database.transaction(writes=False) as connection:
            check_ready(connection)
            return read_meta(connection, "secret") or ""

    def vectors_for(
        self, chunks: Mapping[int, Chunk], texts: Mapping[str, str]
    ) -> dict[tuple[int, int], Vector]:
        """A dead provider costs only the vectors, which the next `team init` adds."""
        try:
            return self._embed(self.embedder, chunks, texts) if self.embedder else {}
        except ProviderError as error:
            _log.warning("Stored without vectors: %s", error)
            return {}

    def _embed(
        self, embedder: Embedder, chunks: Mapping[int, Chunk], texts: Mapping[str, str]
    ) -> dict[tuple[int, int], Vector]:
        public = {id: public_text(text) for id, text in texts.items()}
        passages = {
            (key, at): text
            for key, chunk in chunks.items()
            for at, text in texts_to_embed(chunk, public[chunk.header.id]).items()
        }
        said, size = list(passages.values()), self.settings.embedding.batch_size
        batches = (
            embedder.embed_passages(said[at : at + size]) for at in range(0, len(said), size)
        )
        return dict(zip(passages, (vector for batch in batches for vector in batch), strict=True))

    def _update_graphs(self, model: str) -> None:
        with self.database.transaction() as connection, _maintaining(connection):
            wanted = graphs.large_scopes(connection, model)
        try:
            with self.database.autocommit() as connection:
                graphs.keep_only(connection, wanted)
        except psycopg.Error as error:
            _log.warning("Vector search stays slow until `memclaw team init` succeeds: %s", error)

    def _embed_some(self, embedder: Embedder) -> int:
        with self.database.transaction() as connection, _maintaining(connection):
            rows = connection.execute(
                """SELECT key, chunks.scope, payload, markdown FROM chunks JOIN memories USING (id)
                   WHERE NOT EXISTS (SELECT FROM embeddings e
                                     WHERE e.key = chunks.key AND model = %s)
                   ORDER BY key LIMIT 50""",
                (embedder.identity,),
            ).fetchall()
            chunks = {key: Chunk.from_json(payload) for key, _, payload, _ in rows}
            vectors = self._embed(
                embedder, chunks, {chunks[row[0]].header.id: row[3] for row in rows}
            )
            for scope in sorted({row[1] for row in rows}):
                PostgresWriter(connection, scope).set_vectors(embedder.identity, vectors)
        return len(vectors)


@contextmanager
def _maintaining(connection: Connection) -> Iterator[list[str]]:
    """Even upkeep goes through the policies: as a user with every grant, never committed."""
    connection.execute("INSERT INTO users VALUES (%s)", (_MAINTAINER,))
    granted = "INSERT INTO grants SELECT %s, scope, %s FROM scopes RETURNING scope"
    scopes = sorted(
        scope for (scope,) in connection.execute(granted, (_MAINTAINER, accounts.WRITE))
    )
    act_as(connection, _MAINTAINER)
    yield scopes
    connection.execute("SET LOCAL ROLE NONE")
    connection.execute("DELETE FROM grants WHERE name = %s", (_MAINTAINER,))
    connection.execute("DELETE FROM users WHERE name = %s", (_MAINTAINER,))


def _reindex(connection: Connection, scope: str) -> int:
    writer, after, count = PostgresWriter(connection, scope), "", 0
    writer.clear()
    page = f"""SELECT {STORED_COLUMNS} FROM memories
               WHERE scope = %s AND id > %s AND NOT is_archived ORDER BY id LIMIT {_BATCH}"""
    while memories := [Stored(*row) for row in connection.execute(page, (scope, after))]:
        writer.add([chunk for memory in memories for chunk in memory.chunks()])
        after, count = memories[-1].id, count + len(memories)
    return count

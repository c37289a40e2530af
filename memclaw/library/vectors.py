"""Sets the vector fallback up, and embeds a store's passages."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from memclaw.core.errors import FileError, ProviderError
from memclaw.core.settings import Settings
from memclaw.index.graphs import update_graphs
from memclaw.index.local import LocalIndex
from memclaw.index.reader import SqliteReader
from memclaw.index.vectors import VectorWriter
from memclaw.providers.embeddings import Embedder
from memclaw.store.config import Configuration, set_config_values
from memclaw.store.files import LOCK_TIMEOUT_SECONDS

_PROBE = ["Is this model ready?"]


def turn_vectors_on(configuration: Configuration) -> Settings:
    """The config changes only once the model has answered."""
    settings = configuration.settings
    provider = settings.embedding.provider or "local"
    settings = settings._replace(
        retrieval=settings.retrieval._replace(fallback="vector"),
        embedding=settings.embedding._replace(provider=provider),
    )
    Embedder(settings).embed_passages(_PROBE)
    changes = {("retrieval", "fallback"): "vector", ("embedding", "provider"): provider}
    set_config_values(configuration.file, changes)
    return settings


def embed_store(
    index: LocalIndex, root: Path, settings: Settings, *, recheck_model: bool
) -> tuple[int, str | None]:
    """How many passages were embedded, and why it stopped if it did. The next run resumes."""

    def embed(connection: sqlite3.Connection, reader: SqliteReader) -> tuple[int, str | None]:
        writer = None
        try:
            embedder = Embedder(settings)
            writer = VectorWriter(connection, embedder.identity)
            if recheck_model:
                writer.check_length(embedder.embed_passages(_PROBE)[0])
            writer.run(
                reader, embedder.embed_passages, settings.embedding.batch_size, index.progress
            )
        except ProviderError as error:
            return writer.embedded if writer else 0, f"Some vectors are missing: {error}"
        return writer.embedded, None

    embedded, failure = index.write(embed, LOCK_TIMEOUT_SECONDS)
    try:
        index.write(lambda sql, _: update_graphs(sql, root / "index"), LOCK_TIMEOUT_SECONDS)
    except FileError as error:
        failure = failure or f"Vector search stays slow: {error}"
    return embedded, failure

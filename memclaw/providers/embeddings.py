"""Chooses the embedding model that the settings name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol

from memclaw.core.errors import ProviderError
from memclaw.core.settings import Embedding, Settings
from memclaw.text.secrets import redact

DEFAULT_MODELS = {
    "local": "Xenova/all-MiniLM-L6-v2",
    "ollama": "nomic-embed-text",
    "openai": "text-embedding-3-small",
    "openai-compatible": "text-embedding-3-small",
}
MAX_QUERY_CHARS = 2000

Vector = Sequence[float]


class Encoder(Protocol):
    def encode(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Vector]: ...


class _ModelFamily(NamedTuple):
    """What a family of models expects before a text, and where its cosines lie."""

    query_prefix: str = ""
    passage_prefix: str = ""
    min_cosine: float = 0.2
    found_cosine: float = 0.48


_FAMILIES = {
    "nomic-embed": _ModelFamily("search_query: ", "search_document: ", 0.5, 0.68),
    "e5-": _ModelFamily("query: ", "passage: ", 0.76, 0.85),
}


class Embedder:
    """Gives unit vectors. Creating one loads no model and opens no socket."""

    def __init__(self, settings: Settings) -> None:
        embedding, llm = settings.embedding, settings.llm
        provider = embedding.provider or llm.provider
        if provider == "none":
            raise ProviderError("No embedding model is set up. Run `memclaw init --vectors`.")
        if provider == llm.provider:
            embedding = embedding._replace(
                model=embedding.model or llm.embedding_model,
                base_url=embedding.base_url or llm.base_url,
                # A key goes only to the server that it was given for.
                api_key=embedding.api_key
                or (llm.api_key if embedding.base_url in ("", llm.base_url) else ""),
            )
        model = embedding.model or DEFAULT_MODELS[provider]
        # MemoryClaw's default names a model that Ollama does not have.
        model = "nomic-embed-text" if (provider, model) == ("ollama", "nomic-embed") else model
        self.settings = embedding._replace(provider=provider, model=model)
        self.identity = f"{provider}:{model}"
        self._family = next(
            (f for name, f in _FAMILIES.items() if name in model.lower()), _ModelFamily()
        )
        self.min_cosine = embedding.min_cosine or self._family.min_cosine
        self.found_cosine = self._family.found_cosine

    def embed_query(self, text: str) -> Vector:
        # Before the cut, which could part a <private> tag from what it hides.
        text, half = redact(text), MAX_QUERY_CHARS // 2
        text = text if len(text) <= MAX_QUERY_CHARS else f"{text[:half]} {text[-half:]}"
        return self._embed([self._family.query_prefix + text], is_query=True)[0]

    def embed_passages(self, texts: Sequence[str]) -> list[Vector]:
        return self._embed([self._family.passage_prefix + text for text in texts], is_query=False)

    def _embed(self, texts: Sequence[str], *, is_query: bool) -> list[Vector]:
        vectors = _encoder(self.settings).encode(list(map(redact, texts)), is_query=is_query)
        try:
            lengths = [math.hypot(*vector) for vector in vectors]
            is_sound = all(map(math.isfinite, lengths)) and len({len(v) for v in vectors}) == 1
        except TypeError:
            is_sound = False
        if not is_sound or len(vectors) != len(texts) or not len(vectors[0]):
            raise ProviderError(
                f"{self.identity} did not return one vector for each text. "
                "Check that it is an embedding model."
            )
        return [
            [x / (n or 1.0) for x in vector] for vector, n in zip(vectors, lengths, strict=True)
        ]


@cache
def _encoder(settings: Embedding) -> Encoder:
    if settings.provider == "local":
        from memclaw.providers.local_encoder import LocalEncoder

        return LocalEncoder(settings.model)
    return RemoteEncoder(settings)


# Someone is waiting for a query, so it gets less time and no second try.
QUERY_TIMEOUT_SECONDS = 5.0
RETRIES = 2


class RemoteEncoder:
    def __init__(self, settings: Embedding) -> None:
        from memclaw.providers.http import Endpoint, JsonClient

        self._settings = settings
        self._client = JsonClient(
            Endpoint.of(settings.provider, settings.base_url, settings.api_key)
        )

    def encode(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Sequence[float]]:
        settings, is_ollama = self._settings, self._settings.provider == "ollama"
        reply = self._client.post(
            "/api/embed" if is_ollama else "/embeddings",
            {"model": settings.model, "input": list(texts)},
            timeout=min(settings.timeout, QUERY_TIMEOUT_SECONDS) if is_query else settings.timeout,
            retries=0 if is_query else RETRIES,
        )
        try:
            if is_ollama:
                return list(reply["embeddings"])
            items = sorted(reply["data"], key=lambda item: item.get("index", 0))
            return [item["embedding"] for item in items]
        except (KeyError, TypeError, AttributeError) as error:
            raise ProviderError(
                f"The {settings.provider} server sent no embeddings. Check provider and baseUrl."
            ) from error

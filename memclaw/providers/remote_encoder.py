"""Embeddings from Ollama or an OpenAI-compatible API."""

from __future__ import annotations

from collections.abc import Sequence

from memclaw.core.errors import ProviderError
from memclaw.core.settings import Embedding
from memclaw.providers.http import Endpoint, JsonClient

# Someone is waiting for a query, so it gets less time and no second try.
QUERY_TIMEOUT_SECONDS = 5.0
RETRIES = 2


class RemoteEncoder:
    def __init__(self, settings: Embedding) -> None:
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

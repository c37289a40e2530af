"""The embedding model that the settings name, on a server or on this machine."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from memclaw.core.errors import ProviderError, missing_extra
from memclaw.core.records import NamedTuple
from memclaw.core.settings import Embedding, Settings
from memclaw.text.secrets import redact

DEFAULT_MODELS = {
    "local": "Xenova/all-MiniLM-L6-v2",
    "ollama": "nomic-embed-text",
    "openai": "text-embedding-3-small",
    "openai-compatible": "text-embedding-3-small",
}
MAX_QUERY_CHARS = 2000
# Someone is waiting for a query, so it gets less time and no second try.
QUERY_TIMEOUT_SECONDS = 5.0
RETRIES = 2
MAX_TOKENS = 256

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
# Texts of like length run together, so that little of the work is padding.
_TEXTS_PER_RUN = 8

Vector = Sequence[float]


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
        if provider not in DEFAULT_MODELS:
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
def _encoder(settings: Embedding) -> LocalEncoder | RemoteEncoder:
    return LocalEncoder(settings.model) if settings.provider == "local" else RemoteEncoder(settings)


class RemoteEncoder:
    def __init__(self, settings: Embedding) -> None:
        from memclaw.providers.http import JsonClient

        self._settings = settings
        self._client = JsonClient(settings)

    def encode(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Vector]:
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


class LocalEncoder:
    """A sentence-transformers model in ONNX, mean-pooled, from Hugging Face or a folder."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._loaded: tuple[Any, Any] | None = None

    def encode(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Vector]:
        if self._loaded is None:
            self._loaded = self._load(may_download=not is_query)
        tokenizer, session = self._loaded
        tokens = [tokenizer.encode(text).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        vectors: dict[int, Vector] = {}
        for start in range(0, len(order), _TEXTS_PER_RUN):
            run = order[start : start + _TEXTS_PER_RUN]
            vectors.update(zip(run, _mean_pooled(session, [tokens[at] for at in run]), strict=True))
        return [vectors[at] for at in range(len(texts))]

    def _load(self, *, may_download: bool) -> tuple[Any, Any]:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
            from tokenizers import Tokenizer

            onnxruntime.disable_telemetry_events()
            tokenizer_file, model_file = self._files(may_download)
        except ImportError as error:
            raise ProviderError(missing_extra("The local model", "vector")) from error
        try:
            tokenizer = Tokenizer.from_file(tokenizer_file)
            tokenizer.padding = tokenizer.truncation = None
            session = onnxruntime.InferenceSession(model_file, providers=["CPUExecutionProvider"])
        # Neither library has a base class for its errors.
        except Exception as error:
            raise ProviderError(
                f"{model_file}: the model cannot be loaded ({error}). Delete it and fetch it again."
            ) from error
        return tokenizer.compile(), session

    def _files(self, may_download: bool) -> tuple[str, str]:
        folder = Path(self._model).expanduser()
        if not folder.is_absolute():
            tokenizer = self._fetch("tokenizer.json", may_download)
            return tokenizer, self._fetch(_MODEL_FILES[0], may_download)
        models = [folder / name for name in _MODEL_FILES if (folder / name).is_file()]
        if not models or not (folder / "tokenizer.json").is_file():
            raise ProviderError(
                f"{folder}: holds no model. It needs tokenizer.json and model.onnx or "
                "onnx/model.onnx."
            )
        return str(folder / "tokenizer.json"), str(models[0])

    def _fetch(self, name: str, may_download: bool) -> str:
        import huggingface_hub as hub

        try:
            if isinstance(cached := hub.try_to_load_from_cache(self._model, name), str):
                return cached
            if may_download:
                return str(hub.hf_hub_download(self._model, name))
        # The hub passes on the errors of whichever HTTP client it uses.
        except Exception as error:
            cause = str(error).partition("\n")[0][:200]
            raise ProviderError(
                f"{self._model} cannot be fetched from Hugging Face ({cause}). "
                "Check the name and the network, or set embedding.model to a folder."
            ) from error
        raise ProviderError(f"{self._model} is not downloaded yet. Run `memclaw index`.")


def _mean_pooled(session: Any, batch: list[list[int]]) -> list[list[float]]:
    import numpy

    # A text that is cut keeps its closing token.
    batch = [ids if len(ids) <= MAX_TOKENS else [*ids[: MAX_TOKENS - 1], ids[-1]] for ids in batch]
    ids = numpy.zeros((len(batch), max(map(len, batch))), dtype=numpy.int64)
    mask = numpy.zeros_like(ids)
    for row, tokens in enumerate(batch):
        ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
    given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
    inputs = {wanted.name: given[wanted.name] for wanted in session.get_inputs()}
    states = session.run(None, inputs)[0]
    return list(((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)).tolist())

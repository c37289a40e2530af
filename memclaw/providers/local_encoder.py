"""A sentence-transformers model in ONNX, mean-pooled, from Hugging Face or a folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memclaw.core.errors import ProviderError, missing_extra

MAX_TOKENS = 256

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
# Texts of like length run together, so that little of the work is padding.
_TEXTS_PER_RUN = 8


class LocalEncoder:
    def __init__(self, model: str) -> None:
        self._model = model
        self._loaded: tuple[Any, Any] | None = None

    def encode(self, texts: Sequence[str], *, is_query: bool) -> Sequence[Sequence[float]]:
        if self._loaded is None:
            self._loaded = self._load(may_download=not is_query)
        tokenizer, session = self._loaded
        tokens = [tokenizer.encode(text).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        vectors: dict[int, Sequence[float]] = {}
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
        if folder.is_absolute():
            model = next(
                (folder / name for name in _MODEL_FILES if (folder / name).is_file()), None
            )
            if model is None or not (folder / "tokenizer.json").is_file():
                raise ProviderError(
                    f"{folder}: holds no model. It needs tokenizer.json and model.onnx or "
                    "onnx/model.onnx."
                )
            return str(folder / "tokenizer.json"), str(model)
        return self._fetch("tokenizer.json", may_download), self._fetch(
            _MODEL_FILES[0], may_download
        )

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
    states = session.run(
        None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()}
    )[0]
    return list(((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)).tolist())

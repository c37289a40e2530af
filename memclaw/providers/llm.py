"""A language model that answers in JSON: Ollama, or any OpenAI-compatible API."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from memclaw.core.errors import ProviderError
from memclaw.core.settings import Llm
from memclaw.text.secrets import redact

if TYPE_CHECKING:
    from memclaw.providers.http import JsonClient

MAX_REPLY_TOKENS = 2000
RETRIES = 2

Schema = Mapping[str, Any]

_TYPES: dict[str, Any] = {
    "object": dict, "array": list, "string": str, "boolean": bool, "integer": int,
}  # fmt: skip


class BadReplyError(ProviderError):
    """The server works, but this reply is of no use."""


class CallLimitError(ProviderError):
    """The run has made as many calls as `llm.maxCalls` allows."""


def object_of(**properties: Schema) -> Schema:
    """Every property is required, as strict servers demand."""
    strict = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | strict


def list_of(items: Schema, most: int) -> Schema:
    return {"type": "array", "items": items, "maxItems": most}


TEXT: Schema = {"type": "string"}


class ChatModel:
    """One for each run: it counts that run's calls, retries included, and its tokens."""

    def __init__(self, settings: Llm) -> None:
        self._settings = settings
        self._client: JsonClient | None = None
        # How much of OpenAI's newer options the server takes; lowered when it refuses them.
        self._dialect = 0
        self.identity = f"{settings.provider}:{settings.model}"
        self.usage = {"calls": 0, "prompt_tokens": 0, "reply_tokens": 0}

    @classmethod
    def of(cls, settings: Llm) -> ChatModel | None:
        """An `llm` section that names no model only serves embeddings."""
        return cls(settings) if settings.provider != "none" and settings.model else None

    def ask(self, task: str, data: str, schema: Schema, needs: tuple[str, ...]) -> dict[str, Any]:
        """A reply that fits `schema` and has the keys in `needs`. `data` is redacted first."""
        system = f"{task}\nReply with only JSON that fits this schema: {json.dumps(schema)}"
        messages = [
            {"role": "system", "content": system},
            {"role": "user", "content": redact(data)},
        ]
        try:
            send = self._ollama if self._settings.provider == "ollama" else self._openai
            content, ending = send(messages, schema)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise ProviderError(
                f"{self.identity} sent no message. Check provider and baseUrl."
            ) from error
        if ending == "length":
            raise BadReplyError(
                f"{self.identity} ran past {MAX_REPLY_TOKENS} tokens. Try a larger model."
            )
        text = content.rpartition("</think>")[2] if isinstance(content, str) else ""
        try:
            reply: Any = json.loads(text[text.index("{") : text.rindex("}") + 1])
        except (ValueError, RecursionError):
            reply = None
        if not _fits(reply, schema) or any(key not in reply for key in needs):
            said = redact(text)[:80]
            raise BadReplyError(
                f"{self.identity} answered {said!r}, not the JSON asked for. Check the model."
            )
        return dict(reply)

    def _ollama(self, messages: list[dict[str, str]], schema: Schema) -> tuple[object, object]:
        options = {
            "num_ctx": self._settings.context_tokens,
            "num_predict": MAX_REPLY_TOKENS,
            "temperature": 0,
        }
        # By default Ollama streams, thinks, and silently drops what does not fit.
        plain = {"stream": False, "think": False, "truncate": False}
        reply = self._post(
            "/api/chat", {"messages": messages, "format": schema, "options": options} | plain
        )
        self._count(reply.get("prompt_eval_count"), reply.get("eval_count"))
        return reply["message"]["content"], reply.get("done_reason")

    def _openai(self, messages: list[dict[str, str]], schema: Schema) -> tuple[object, object]:
        strict = {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": schema},
        }
        dialects: tuple[dict[str, Any], ...] = (
            {"response_format": strict, "max_tokens": MAX_REPLY_TOKENS, "temperature": 0},
            # Reasoning models refuse those two, and count their thinking too.
            {"response_format": strict, "max_completion_tokens": 4 * MAX_REPLY_TOKENS},
            {"response_format": {"type": "json_object"}},
            {},
        )
        while True:
            try:
                reply = self._post(
                    "/chat/completions", {"messages": messages} | dialects[self._dialect]
                )
                break
            except ProviderError as error:
                if error.status not in (400, 422) or self._dialect == len(dialects) - 1:
                    raise
                self._dialect += 1
        usage, choice = reply.get("usage") or {}, reply["choices"][0]
        self._count(usage.get("prompt_tokens"), usage.get("completion_tokens"))
        return choice["message"]["content"], choice.get("finish_reason")

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        from memclaw.providers.http import JsonClient

        settings = self._settings
        if (calls_left := settings.max_calls - self.usage["calls"]) < 1:
            raise CallLimitError(
                f"The cap of {settings.max_calls} calls (llm.maxCalls) is reached."
            )
        self._client = self._client or JsonClient(settings)
        try:
            body = {"model": settings.model} | body
            return self._client.post(
                path, body, timeout=settings.timeout, retries=min(RETRIES, calls_left - 1)
            )
        finally:
            self.usage["calls"] = self._client.requests

    def _count(self, prompt: object, reply: object) -> None:
        self.usage["prompt_tokens"] += prompt if isinstance(prompt, int) else 0
        self.usage["reply_tokens"] += reply if isinstance(reply, int) else 0


def _fits(value: Any, schema: Schema) -> bool:
    """Checks the types of what is there; small models leave out what they have nothing for."""
    if not isinstance(value, _TYPES[schema["type"]]):
        return False
    if isinstance(value, dict):
        return all(
            _fits(value[key], part) for key, part in schema["properties"].items() if key in value
        )
    return all(_fits(item, schema["items"]) for item in value) if isinstance(value, list) else True

"""A language model that answers in JSON, whichever provider serves it."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

from memclaw.core.errors import ProviderError
from memclaw.core.settings import AGENTS, Llm
from memclaw.providers.chat import MAX_REPLY_TOKENS as MAX_REPLY_TOKENS
from memclaw.providers.chat import BadReplyError, Chat, Meter, Schema
from memclaw.text.secrets import redact

_TYPES: dict[str, Any] = {
    "object": dict, "array": list, "string": str, "boolean": bool, "integer": int,
}  # fmt: skip


def object_of(**properties: Schema) -> Schema:
    """Every property is required, as strict servers demand."""
    strict = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | strict


def list_of(items: Schema, most: int) -> Schema:
    return {"type": "array", "items": items, "maxItems": most}


TEXT: Schema = {"type": "string"}


class ChatModel:
    """One for each run. Creating one starts no program and opens no socket."""

    def __init__(self, settings: Llm) -> None:
        self._settings, self._meter = settings, Meter(settings.max_calls)
        self.identity = ":".join(filter(None, (settings.provider, settings.model)))
        self.usage = self._meter.usage

    @classmethod
    def of(cls, settings: Llm) -> ChatModel | None:
        """An agent has a model of its own. Without one, Ollama or OpenAI only embeds."""
        has_model = bool(settings.model) or settings.provider in (*AGENTS, "anthropic")
        return cls(settings) if settings.provider != "none" and has_model else None

    def ask(self, task: str, data: str, schema: Schema, needs: tuple[str, ...]) -> dict[str, Any]:
        """A reply that fits `schema` and has the keys in `needs`. `data` is redacted first."""
        system = f"{task}\nReply with only JSON that fits this schema: {json.dumps(schema)}"
        try:
            content = self._chat.reply(system, redact(data), schema)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            fix = "Update it." if self._settings.provider in AGENTS else "Check baseUrl."
            raise ProviderError(
                f"{self.identity} sent no message. Check provider. {fix}"
            ) from error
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

    @cached_property
    def _chat(self) -> Chat:
        settings = self._settings
        if settings.provider in AGENTS:
            from memclaw.providers.agents import ClaudeCode, Codex

            return (Codex if settings.provider == "codex" else ClaudeCode)(settings, self._meter)
        from memclaw.providers.chat_apis import Anthropic, Ollama, OpenAi

        if not settings.model:
            raise ProviderError(f"{self.identity} has no model. Set llm.model in config.yaml.")
        if settings.provider == "anthropic":
            return Anthropic(settings, self._meter)
        return (Ollama if settings.provider == "ollama" else OpenAi)(settings, self._meter)


def _fits(value: Any, schema: Schema) -> bool:
    """Checks the types of what is there; small models leave out what they have nothing for."""
    if not isinstance(value, _TYPES[schema["type"]]):
        return False
    if isinstance(value, dict):
        return all(
            _fits(value[key], part) for key, part in schema["properties"].items() if key in value
        )
    return all(_fits(item, schema["items"]) for item in value) if isinstance(value, list) else True

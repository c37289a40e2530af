"""Language models behind HTTP: Ollama, Anthropic, and any OpenAI-compatible API."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from memclaw.core.errors import ProviderError
from memclaw.core.settings import Llm
from memclaw.providers.chat import (
    MAX_REPLY_TOKENS,
    MAX_THINKING_TOKENS,
    BadReplyError,
    Meter,
    Schema,
    TooLongError,
)
from memclaw.providers.http import JsonClient

RETRIES = 2


class _Api:
    def __init__(self, settings: Llm, meter: Meter) -> None:
        self._settings, self._meter, self._client = settings, meter, JsonClient(settings)
        # Learnt from the first reply that needed it.
        self._thinks = False

    def _post(self, path: str, body: Mapping[str, Any]) -> Any:
        retries, before = min(RETRIES, self._meter.calls_left() - 1), self._client.requests
        body = {"model": self._settings.model, **body}
        try:
            return self._client.post(path, body, timeout=self._settings.timeout, retries=retries)
        except ProviderError as error:
            if error.status in (400, 422) and not isinstance(error, TooLongError):
                raise BadReplyError(str(error), status=error.status) from error
            raise
        finally:
            self._meter.add(calls=self._client.requests - before)

    def _cut_short(self) -> BadReplyError:
        return BadReplyError(
            f"{self._settings.provider}:{self._settings.model} ran past the tokens that a reply "
            "may have. Try a larger model, or one that thinks less."
        )


class Ollama(_Api):
    def reply(self, task: str, data: str, schema: Schema) -> object:
        reply = self._ask(task, data, schema, thinks=self._thinks)
        # gpt-oss cannot stop thinking, and says nothing when it is told to.
        if not self._thinks and _was_lost_in_thought(reply["message"], reply.get("done_reason")):
            reply = self._ask(task, data, schema, thinks=True)
            self._thinks = True
        if reply.get("done_reason") == "length":
            raise self._cut_short()
        return _text_of(reply["message"])

    def _ask(self, task: str, data: str, schema: Schema, *, thinks: bool) -> Any:
        most = MAX_THINKING_TOKENS if thinks else MAX_REPLY_TOKENS
        options = {
            "num_ctx": self._settings.context_tokens + most - MAX_REPLY_TOKENS,
            "num_predict": most,
            "temperature": 0,
        }
        # By default Ollama streams, thinks, and silently drops what does not fit.
        plain = {"stream": False, "think": "low" if thinks else False, "truncate": False}
        body = {"messages": _messages(task, data), "format": schema, "options": options}
        reply = self._post("/api/chat", body | plain)
        self._meter.add(
            prompt_tokens=reply.get("prompt_eval_count"), reply_tokens=reply.get("eval_count")
        )
        return reply


class OpenAi(_Api):
    # How many of OpenAI's newer options the server refuses.
    _dialect = 0

    def reply(self, task: str, data: str, schema: Schema) -> object:
        choice = self._ask(task, data, schema, thinks=self._thinks)
        is_cut = choice.get("finish_reason") == "length"
        if is_cut and not self._thinks and _was_lost_in_thought(choice["message"], "length"):
            choice = self._ask(task, data, schema, thinks=True)
            self._thinks = True
        if choice.get("finish_reason") == "length":
            raise self._cut_short()
        return _text_of(choice["message"])

    def _ask(self, task: str, data: str, schema: Schema, *, thinks: bool) -> Any:
        strict = {
            "type": "json_schema",
            "json_schema": {"name": "reply", "strict": True, "schema": schema},
        }
        most = MAX_THINKING_TOKENS if thinks else MAX_REPLY_TOKENS
        dialects: tuple[dict[str, Any], ...] = (
            {"response_format": strict, "max_tokens": most, "temperature": 0},
            # OpenAI's reasoning models refuse those two.
            {"response_format": strict, "max_completion_tokens": MAX_THINKING_TOKENS},
            {"response_format": {"type": "json_object"}},
            {},
        )
        for dialect in range(self._dialect, len(dialects)):
            try:
                body = {"messages": _messages(task, data)} | dialects[dialect]
                reply = self._post("/chat/completions", body)
                break
            except BadReplyError as error:
                if isinstance(error, TooLongError) or dialect == len(dialects) - 1:
                    raise
        # Only an answer shows that the options were at fault, and not this one text.
        self._dialect = dialect
        usage = reply.get("usage") or {}
        self._meter.add(
            prompt_tokens=usage.get("prompt_tokens"), reply_tokens=usage.get("completion_tokens")
        )
        return reply["choices"][0]


class Anthropic(_Api):
    def reply(self, task: str, data: str, schema: Schema) -> object:
        # Only what every model takes; the task holds the schema.
        messages = [{"role": "user", "content": data}]
        body = {"system": task, "messages": messages, "max_tokens": MAX_THINKING_TOKENS}
        reply = self._post("/v1/messages", body)
        self._meter.add_anthropic(reply.get("usage") or {})
        if reply.get("stop_reason") == "max_tokens":
            raise self._cut_short()
        return "".join(block["text"] for block in reply["content"] if block["type"] == "text")


def _messages(task: str, data: str) -> list[dict[str, str]]:
    return [{"role": "system", "content": task}, {"role": "user", "content": data}]


def _thoughts(message: Mapping[str, Any]) -> object:
    return message.get("reasoning_content") or message.get("reasoning") or message.get("thinking")


def _text_of(message: Mapping[str, Any]) -> object:
    """LM Studio may file a thinking model's whole reply under its thoughts."""
    return message.get("content") or _thoughts(message)


def _was_lost_in_thought(message: Mapping[str, Any], ending: object) -> bool:
    content = str(message.get("content") or "")
    has_thought = bool(_thoughts(message)) or "think>" in content
    return not content.strip() or (ending == "length" and has_thought)

"""What every way of reaching a language model has in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from memclaw.core.errors import ProviderError

MAX_REPLY_TOKENS = 2000
# Thinking counts against a reply's tokens.
MAX_THINKING_TOKENS = 4 * MAX_REPLY_TOKENS

Schema = Mapping[str, Any]


class BadReplyError(ProviderError):
    """The provider works, but this call brought nothing of use."""


class TooLongError(BadReplyError):
    """This text does not fit into the model's context."""


class CallLimitError(ProviderError):
    """The run has made as many calls as `llm.maxCalls` allows."""


class Chat(Protocol):
    def reply(self, task: str, data: str, schema: Schema) -> object:
        """The model's text, unchecked."""


class Meter:
    """Counts one run's calls, retries included, its tokens and any cost that is told."""

    def __init__(self, max_calls: int) -> None:
        self._max_calls = max_calls
        self.usage: dict[str, Any] = {"calls": 0, "prompt_tokens": 0, "reply_tokens": 0}

    def calls_left(self) -> int:
        """At least one, or it raises."""
        if (left := self._max_calls - int(self.usage["calls"])) < 1:
            raise CallLimitError(f"The cap of {self._max_calls} calls (llm.maxCalls) is reached.")
        return left

    def add(self, **counts: object) -> None:
        for name, count in counts.items():
            if isinstance(count, int | float):
                self.usage[name] = round(self.usage.get(name, 0) + count, 6)

    def add_anthropic(self, usage: Mapping[str, object]) -> None:
        """Anthropic counts cached input apart."""
        for kind in ("input", "cache_creation_input", "cache_read_input"):
            self.add(prompt_tokens=usage.get(f"{kind}_tokens"))
        self.add(reply_tokens=usage.get("output_tokens"))


def says_too_long(message: str) -> bool:
    """No status or code tells an overflow from any other bad request, but each server says it."""
    signs = ("context length", "context size", "context window", "too long", "too large")
    return any(sign in message.lower().replace("_", " ") for sign in signs)

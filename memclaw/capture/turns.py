"""What every host's and export's messages are turned into."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from memclaw.core.errors import InvalidValueError
from memclaw.core.notes import ASSISTANT, USER
from memclaw.core.scopes import GLOBAL

_ROLES = {"human": USER, "ai": ASSISTANT, "model": ASSISTANT}
_MACHINE_ROLES = ("system", "developer", "tool", "toolresult", "function")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_TOOL_BLOCKS = ("tool_use", "toolCall", "function_call", "server_tool_use")


class Conversation(NamedTuple):
    id: str
    channel: str = "api"
    scope: str = GLOBAL


class Turn(NamedTuple):
    """`role` is user, assistant or a person's name; `tools` were used before the text was said.

    `id` is the host's own, unique across conversations, where it has one.
    """

    role: str
    text: str
    when: datetime | None = None
    id: str | None = None
    tools: tuple[str, ...] = ()


def content_text(content: object) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = (
        block.get("text")
        if isinstance(block, Mapping) and block.get("type") in _TEXT_BLOCKS
        else block
        for block in content
    )
    return "\n\n".join(text for text in texts if isinstance(text, str) and text.strip())


def tools_used(message: Mapping[str, Any]) -> list[str]:
    content, calls = message.get("content"), message.get("tool_calls")
    blocks = [b for b in content if isinstance(b, Mapping)] if isinstance(content, list) else []
    uses = [block for block in blocks if block.get("type") in _TOOL_BLOCKS]
    if isinstance(calls, list):
        uses += [call.get("function", call) for call in calls if isinstance(call, Mapping)]
    return [
        use["name"] for use in uses if isinstance(use, Mapping) and isinstance(use.get("name"), str)
    ]


def parse_when(value: object) -> datetime | None:
    """An ISO time, or epoch seconds or milliseconds; None for anything else."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            value = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        elif isinstance(value, str):
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime) and 1971 <= value.year <= 2999:
            return value.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def chat_turns(messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
    """Chat messages in OpenAI's, Anthropic's or OpenClaw's shape."""
    tools: list[str] = []
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise InvalidValueError(
                f'Message {number} has no role. Each looks like {{"role": "user", "content": "…"}}.'
            )
        role = _ROLES.get(message["role"].lower()) or str(message["role"])
        if role.lower() in _MACHINE_ROLES:
            continue
        when = parse_when(message.get("timestamp"))
        if text := content_text(message.get("content")):
            if tools and role != ASSISTANT:
                yield Turn(ASSISTANT, "", when, tools=tuple(tools))
            yield Turn(role, text, when, tools=tuple(tools) if role == ASSISTANT else ())
            tools = []
        tools += tools_used(message)
    if tools:
        yield Turn(ASSISTANT, "", when, tools=tuple(tools))

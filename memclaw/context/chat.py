"""Adds working memory to a list of chat messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from memclaw.capture.switch import is_switched_off
from memclaw.capture.turns import Wrappers, chat_turns, content_text, spoken_text
from memclaw.context.fence import one_line
from memclaw.context.inject import Item, WorkingMemory, inject
from memclaw.core.model import USER
from memclaw.library.library import Library


def with_working_memory(
    library: Library,
    messages: Sequence[Mapping[str, Any]],
    working: WorkingMemory,
    wrappers: tuple[Wrappers, ...],
    *,
    role: str,
    budget: int | None,
) -> list[dict[str, Any]]:
    """The context becomes a message of its own, just before the user's last one."""
    last, prompt = _last_prompt(messages, wrappers)
    copies = [dict(message) for message in messages]
    if not prompt or is_switched_off() or not library.root.is_dir():
        return copies
    history = one_line(" ".join(content_text(message.get("content")) for message in messages))

    def is_present(item: Item) -> bool:
        return all(quote[:120] in history for quote in item.quotes)

    injection = inject(
        library, prompt, host="api", is_present=is_present, budget=budget, working=working
    )
    if injection.text:
        # Nothing may come between a tool call and its result.
        at = last + 1 if _holds_tool_result(messages[last]) else last
        copies.insert(at, {"role": role, "content": injection.text})
    return copies


def _last_prompt(
    messages: Sequence[Mapping[str, Any]], wrappers: tuple[Wrappers, ...]
) -> tuple[int, str]:
    """Where the user last spoke, and what they said."""
    list(chat_turns(messages))  # names the first message that is malformed
    for at in reversed(range(len(messages))):
        for turn in chat_turns([messages[at]]):
            if turn.role == USER and (prompt := spoken_text(turn.text, wrappers)):
                return at, prompt
    return 0, ""


def _holds_tool_result(message: Mapping[str, Any]) -> bool:
    content = message.get("content")
    blocks = content if isinstance(content, list) else ()
    return any(
        isinstance(block, Mapping) and block.get("type") == "tool_result" for block in blocks
    )

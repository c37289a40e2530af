"""What the readers of JSON records share. Hooks import this, so it stays light."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from memclaw.capture.turns import Turn
from memclaw.core.model import ASSISTANT

Record = dict[str, Any]


def json_records(
    lines: Iterable[bytes], on_damage: Callable[[int], None] | None = None
) -> Iterator[Record]:
    """`on_damage` gets the number of each line that is no JSON object."""
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line.decode("utf-8", "replace").lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        elif on_damage and line.strip():
            on_damage(number)


def as_record(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_records(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def with_tools_carried(steps: Iterable[Turn]) -> Iterator[Turn]:
    """Moves the tools that each step calls onto the reply that follows them.

    Tools that no reply follows get a turn of their own. It is named after the last call, which
    is the same wherever the reading began.
    """
    tools: list[str] = []
    last_call = Turn(ASSISTANT, "")

    def unanswered() -> Turn:
        id = last_call.id and f"{last_call.id}:tools"
        return Turn(ASSISTANT, "", last_call.when, id, tuple(tools))

    for step in steps:
        if step.text.strip():
            if tools and step.role != ASSISTANT:
                yield unanswered()
            yield step._replace(tools=tuple(tools) if step.role == ASSISTANT else ())
            tools.clear()
        if step.tools:
            tools += step.tools
            last_call = step
    if tools:
        yield unanswered()

"""Codex's rollouts. Each message is stored twice; only its event is free of injected text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from memclaw.capture.seen_turns import digest
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, parse_when
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.transcripts.records import (
    Record,
    as_record,
    as_records,
    as_text,
    json_records,
    with_tools_carried,
)

_ROLES = {
    "user_message": USER,
    "UserMessage": USER,
    "agent_message": ASSISTANT,
    "AgentMessage": ASSISTANT,
}
_SHELLS = ("shell", "shell_command", "local_shell", "exec_command")
_UUID_CHARS = 36


def read_turns(lines: Iterable[bytes]) -> Iterator[Turn]:
    """May begin at any line of a rollout. Damaged lines are passed over."""
    return turns_of(json_records(lines))


def turns_of(records: Iterable[Record]) -> Iterator[Turn]:
    return with_tools_carried(step for record in records if (step := _step(record)))


def _step(record: Record) -> Turn | None:
    payload, stamp = as_record(record.get("payload")), as_text(record.get("timestamp"))
    kind = as_text(payload.get("type"))
    if record.get("type") == "response_item" and kind.endswith("_call"):
        name = as_text(payload.get("name")) or kind.removesuffix("_call")
        id = digest(stamp, name, as_text(payload.get("call_id")))
        tools = shell_call_names(name, _command(payload)) if name in _SHELLS else (name,)
        return Turn(ASSISTANT, "", parse_when(stamp), f"codex:{id}", tools)
    item = as_record(payload.get("item")) if kind == "item_completed" else payload
    role = _ROLES.get(as_text(item.get("type")))
    if record.get("type") != "event_msg" or not role:
        return None
    text = as_text(item.get("message")) or "".join(
        as_text(block.get("text"))
        for block in as_records(item.get("content"))
        if block.get("type") in ("text", "Text")
    )
    # A turn's UUID survives a fork. Short ids are counters, which other rollouts repeat.
    turn = as_text(payload.get("turn_id"))
    place = (turn, as_text(item.get("id"))) if len(turn) >= _UUID_CHARS else (stamp,)
    return Turn(role, text, parse_when(stamp), f"codex:{digest(*place, role, text)}")


def _command(call: Record) -> str:
    try:
        arguments = as_record(call.get("action") or json.loads(as_text(call.get("arguments"))))
    except (ValueError, RecursionError):
        return ""
    command = arguments.get("command") or arguments.get("cmd")
    if not isinstance(command, list):
        return as_text(command)
    words = list(map(as_text, command))
    if words[1:2] in (["-c"], ["-lc"]) and words[0].endswith("sh"):
        return "".join(words[2:3])
    # Without a shell, no argument can start another command.
    return " ".join(takewhile(lambda word: re.fullmatch(r"[\w./-]+", word), words))

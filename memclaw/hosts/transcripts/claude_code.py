"""Claude Code's transcripts: a JSON record per line, and a line per block of a reply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from memclaw.capture.seen_turns import digest
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, content_text, parse_when, tools_used
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.transcripts.records import (
    Record,
    as_record,
    as_records,
    as_text,
    json_records,
    with_tools_carried,
)

_MACHINE_FLAGS = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")


def read_turns(lines: Iterable[bytes]) -> Iterator[Turn]:
    """May begin at any line of a transcript. Damaged lines are passed over."""
    return turns_of(json_records(lines))


def turns_of(records: Iterable[Record]) -> Iterator[Turn]:
    return with_tools_carried(step for record in records if (step := _step(record)))


def _step(record: Record) -> Turn | None:
    kind, message = record.get("type"), as_record(record.get("message"))
    attachment = as_record(record.get("attachment"))
    tools: tuple[str, ...] = ()
    if _is_machine_made(record):
        return None
    if kind == ASSISTANT and message.get("model") != "<synthetic>":
        role, text = ASSISTANT, content_text(message.get("content"))
        tools = tuple(_tools(message))
    elif kind == USER and "toolUseResult" not in record:
        role, text = USER, _as_typed(content_text(message.get("content")))
    elif attachment.get("type") == "queued_command" and not _is_machine_made(attachment):
        role, text = USER, _as_typed(content_text(attachment.get("prompt")))
    else:
        return None
    # A fork renames the records that it copies.
    id = as_text(as_record(record.get("forkedFrom")).get("messageUuid") or record.get("uuid"))
    id = id or digest(as_text(record.get("timestamp")), role, text, tools)
    return Turn(role, text, parse_when(record.get("timestamp")), f"claude-code:{id}", tools)


def _tools(message: Record) -> Iterator[str]:
    for block in as_records(message.get("content")):
        for name in tools_used({"content": [block]}):
            command = as_text(as_record(block.get("input")).get("command"))
            yield from shell_call_names(name, command) if name == "Bash" else (name,)


def _is_machine_made(record: Record) -> bool:
    return (
        any(record.get(flag) for flag in _MACHINE_FLAGS)
        or as_record(record.get("origin")).get("kind") not in (None, "human")
        or record.get("commandMode") not in (None, "prompt")
    )


def _as_typed(text: str) -> str:
    """A slash command is stored in tags, but hooks see it as it was typed."""
    if not text.lstrip().startswith(("<command-name>", "<command-message>")):
        return "" if text.startswith("[Request interrupted") else text
    name, arguments = (
        text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
        for tag in ("command-name", "command-args")
    )
    return f"{name} {arguments}".strip() if arguments else ""

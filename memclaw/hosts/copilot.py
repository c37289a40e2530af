"""GitHub Copilot CLI: its hook events, its sessions' events.jsonl and its settings."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from memclaw.capture.edits import files_edited
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, digest, parse_when
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.hosts.history import TranscriptFormat, blocks_from_end
from memclaw.hosts.hook import FINISHED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.prompts import answer_prompt
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import (
    Record,
    Transcript,
    as_record,
    as_records,
    as_text,
    json_records,
    with_head,
    with_tools_carried,
    without_failed_edits,
)

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table

# The input does not name its event. The first of these keys that it has tells which it is.
_EVENTS = {
    "stopReason": "agentStop",
    "trigger": "preCompact",
    "prompt": "userPromptSubmitted",
    "source": "sessionStart",
    "reason": "sessionEnd",
}
_SERVER = "mcpServers.memclaw"
_SPOKEN = (b'"user.message"', b'"assistant.message"', b'"session.compaction_complete"')
_MAX_FLUSH_SECONDS = 0.25


def _hook(call: HookCall, payload: Payload) -> Reply:
    # VS Code reads the same folder of hooks, and does name its events.
    if payload.keys() & {"hook_event_name", "hookEventName"} or payload.get("agentId"):
        return None
    if not (event := next((name for key, name in _EVENTS.items() if key in payload), None)):
        raise InvalidValueError(f"Its input is not that of {', '.join(_EVENTS.values())}.")
    id = text_in(payload, "sessionId")
    session = call.open_session(id, cwd=text_in(payload, "cwd"))
    path = text_in(payload, "transcriptPath") or _events_file(id or "")
    transcript = (path, _FORMAT) if path else None
    if event == "userPromptSubmitted":
        context = answer_prompt(call, session, text_in(payload, "prompt") or "", transcript)
        return {"additionalContext": context} if context else None
    snapshot = None
    if event == "sessionStart":
        # The host does not store it, so a resumed session gets it again.
        snapshot = call.run("the snapshot", RECALLED_BY, session.snapshot)
    elif event == "agentStop" and path:
        _wait_for_reply(path)
    call.capture(session, [], close=event == "sessionEnd", transcript=transcript)
    if event == "preCompact":
        call.run("capture", FINISHED_BY, session.forget)
    return {"additionalContext": snapshot} if snapshot else None


def _events_file(id: str) -> str:
    folder = os.environ.get("COPILOT_HOME", "").strip() or "~/.copilot"
    is_name = re.fullmatch(r"[\w-]+", id)
    return os.path.join(folder, "session-state", id, "events.jsonl") if is_name else ""


def _wait_for_reply(path: str) -> None:
    """Only the file has the reply. The host writes it a little late, and this event after it."""
    until = time.monotonic() + _MAX_FLUSH_SECONDS
    with suppress(OSError), open(path, "rb") as file:
        while time.monotonic() < until:
            if b'"agentStop"' in b"".join(next(blocks_from_end(file, 2**16), [])[-2:]):
                return
            time.sleep(0.02)


def read_turns(lines: Iterable[bytes]) -> Iterator[Turn]:
    """May begin at any line of the file. Damaged lines are passed over."""
    return turns_of(json_records(lines))


def turns_of(records: Iterable[Record]) -> Iterator[Turn]:
    return with_tools_carried(without_failed_edits(_steps(records)))


def _is_silent(line: bytes) -> bool:
    return not any(kind in line for kind in _SPOKEN)


def _steps(records: Iterable[Record]) -> Iterator[tuple[Turn | None, object, list[object]]]:
    branch = ""
    for record in records:
        kind, data = record.get("type"), as_record(record.get("data"))
        if record.get("agentId") or data.get("parentToolCallId"):  # a subagent's
            continue
        text, when = as_text(data.get("content")), parse_when(record.get("timestamp"))
        id = f"copilot:{as_text(data.get('messageId') or record.get('id')) or digest(when, text)}"
        if kind in ("session.start", "session.resume", "session.context_changed"):
            branch = as_text(as_record(data.get("context") or data).get("branch"))
        elif kind == "user.message" and _is_typed(data):
            yield Turn(USER, text, when, id, branch=branch), "", []
        elif kind == "assistant.message":
            yield Turn(ASSISTANT, text, when, id), "", []
            for number, call in enumerate(as_records(data.get("toolRequests"))):
                step = _tool_step(call)._replace(when=when, id=f"{id}:{number}")
                yield step, call.get("toolCallId", ""), []
        elif kind == "tool.execution_complete" and data.get("success") is False:
            yield None, "", [data.get("toolCallId")]
        elif kind == "session.compaction_complete" and (
            text := as_text(data.get("summaryContent"))
        ):
            yield Turn(SUMMARY, text, when, f"copilot:{digest(text)}", is_aside=True), "", []


def _is_typed(message: Record) -> bool:
    """Skills, other agents and autopilot also speak in the user's name."""
    return message.get("source") in (None, "user") and not message.get("isAutopilotContinuation")


def _tool_step(call: Record) -> Turn:
    name, arguments = as_text(call.get("name")), call.get("arguments")
    if name in ("bash", "powershell"):
        command = as_text(as_record(arguments).get("command"))
        return Turn(ASSISTANT, "", tools=shell_call_names(name, command))
    edited = files_edited("write" if name == "create" else name, arguments)
    return Turn(ASSISTANT, "", tools=(name,) if name else (), edited=edited)


def _wants(name: str) -> bool:
    """Earlier versions kept a session in one file. A session's folder holds the agent's too."""
    return bool(re.fullmatch(r"(?:session-state/)?(?:[^/]+/events|[^/]+)\.jsonl", name))


def _read(file: InputFile) -> Iterator[Transcript]:
    head, records = with_head(file.records(), lambda record: record.get("type") == "session.start")
    start = as_record(head[-1].get("data")) if head else {}
    path, titles = file.path.absolute(), [""]

    def watched() -> Iterator[Record]:
        for record in records:
            if record.get("type") == "session.title_changed":
                titles.append(as_text(as_record(record.get("data")).get("title")))
            yield record

    id = as_text(start.get("sessionId")) or (path.parent if path.stem == "events" else path).stem
    folder = as_text(as_record(start.get("context")).get("cwd"))
    yield Transcript(id, turns_of(watched()), folder, title=lambda: titles[-1])


def _installation() -> Installation:
    from memclaw.hosts.install import entries, flat_hooks

    def add_hooks(settings: Table, setup: Setup) -> list[str]:
        program, *arguments = setup.command
        invocation = {"type": "command", "exec": program, "args": [*arguments, "hook", "copilot"]}
        flat_hooks.add_hooks(settings, "copilot", _EVENTS.values(), invocation, {"timeoutSec": 10})
        return blockers(settings, setup)

    def add_server(settings: Table, setup: Setup) -> list[str]:
        entries.set_mcp_server(settings, _SERVER, setup)
        if setup.with_mcp:
            server = entries.ensure(settings, _SERVER, dict)
            server |= {"type": "local", "tools": ["*"]} | server
        return []

    def blockers(settings: Table, _setup: Setup) -> list[str]:
        return entries.all_hooks_disabled(settings)

    folder = entries.path_from_environment("COPILOT_HOME", "~/.copilot")
    hooks = entries.SettingsFile(
        folder / "hooks/memclaw.json",
        "JSON",
        add_hooks,
        lambda settings: flat_hooks.remove_hooks(settings, "copilot"),
    )
    servers = entries.SettingsFile(
        folder / "mcp-config.json",
        "JSON5",
        add_server,
        lambda settings: entries.remove_mcp_server(settings, _SERVER),
    )
    general = entries.SettingsFile(
        folder / "settings.json", "JSON5", blockers, lambda _: None, ("memory", False)
    )
    steps = ("Start Copilot CLI again.", "Bring in your history: memclaw import copilot")
    return entries.Installation(
        "Copilot CLI", folder, (hooks, servers, general), steps, program="copilot"
    )


def _sample(prompt: str, cwd: str) -> Payload:
    return {"prompt": prompt, "cwd": cwd}


_FORMAT = TranscriptFormat(read_turns, _is_silent)
HOST = Host(
    hook=_hook,
    sample=_sample,
    install=_installation,
    history=ImportSource(
        _wants,
        _read,
        "~/.copilot, or a session's events.jsonl",
        ".copilot",
        ("session-state",),
        "~/.copilot/session-state/{id}/events.jsonl",
    ),
)

"""Codex: its rollouts and its settings. Its hook events are those of Claude Code.

A rollout stores each message twice, and only its event is free of injected text. Hooks go into
hooks.json and the MCP server into config.toml.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.capture.edits import files_edited, files_patched
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, Wrappers, digest, parse_when
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.hosts.claude_code import handle_event, sample_prompt
from memclaw.hosts.history import TranscriptFormat
from memclaw.hosts.hook import Payload
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.titles import Titles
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
from memclaw.store.switches import CAPTURE, OFF
from memclaw.text.roles import SCRIPT

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table


_ROLES = {
    "user_message": USER,
    "UserMessage": USER,
    "agent_message": ASSISTANT,
    "AgentMessage": ASSISTANT,
}
_SHELLS = ("shell", "shell_command", "local_shell", "exec_command")
# It runs a script that calls the real tools, each of which is then recorded as an item.
_SCRIPT_TOOL = "exec"
_ITEM_TOOLS = {"FileChange": "apply_patch", "WebSearch": "web_search", "ImageView": "view_image"}
_FAILURES = ("failed", "declined")
_ROLLOUT_FOLDERS = ("sessions", "archived_sessions")
_UUID_CHARS = 36
_MAX_HEADER_BYTES = 2**20
_SERVER = "mcp_servers.memclaw"
# Codex gives a server only the variables that its entry lists.
_VARIABLES = (OFF, CAPTURE, "MEMCLAW_CLIENT", "MEMCLAW_PROJECT", "MEMCLAW_AGENT")


def read_turns(lines: Iterable[bytes]) -> Iterator[Turn]:
    """May begin at any line of a rollout. Damaged lines are passed over."""
    return turns_of(json_records(lines))


def turns_of(records: Iterable[Record]) -> Iterator[Turn]:
    return with_tools_carried(without_failed_edits(_steps(records)))


def _is_silent(line: bytes) -> bool:
    return any(
        kind in line for kind in (b'"response_item"', b'"CommandExecution"', b'"McpToolCall"')
    )


def _steps(records: Iterable[Record]) -> Iterator[tuple[Turn | None, object, list[object]]]:
    branch, voice = "", ""
    for record in records:
        payload = as_record(record.get("payload"))
        if record.get("type") == "session_meta":
            branch = as_text(as_record(payload.get("git")).get("branch"))
            voice = SCRIPT if _is_headless(payload) else ""
        elif step := _step(record):
            step = step._replace(branch=branch, voice=voice if step.role == USER else "")
            yield step, payload.get("call_id", ""), []
        elif _has_failed(item := as_record(payload.get("item")) or payload):
            yield None, "", [item.get("call_id") or item.get("id")]


def _has_failed(item: Record) -> bool:
    """A patch that does not fit is refused before any event, and only its output tells."""
    is_refused = as_text(item.get("output")).startswith("apply_patch verification failed")
    return is_refused or item.get("success") is False or item.get("status") in _FAILURES


def _is_headless(header: Record) -> bool:
    """`codex exec`, which the SDK runs too, and Codex as another program's MCP server."""
    return header.get("source") in ("exec", "mcp")


def _is_scripted(rollout: str | None) -> bool:
    if not rollout or not os.path.isfile(rollout := os.path.expanduser(rollout)):
        return False
    with suppress(OSError), open(rollout, "rb") as file:
        first = next(json_records([file.readline(_MAX_HEADER_BYTES)]), {})
        return _is_headless(as_record(first.get("payload")))
    return False


def _is_ephemeral(payload: Payload) -> bool:
    """`codex exec --ephemeral` keeps no rollout."""
    return payload.get("transcript_path", "") is None


def _thread_name(rollout: str, id: str) -> str:
    """Codex appends each name that a thread is given to a file beside its folders of rollouts."""
    folders = Path(rollout).absolute().parents
    top = next((folder for folder in folders if folder.name in _ROLLOUT_FOLDERS), None)
    if top and id and (index := top.with_name("session_index.jsonl")).is_file():
        with suppress(OSError):
            sought = id.encode("utf-8", "replace")
            lines = [line for line in index.read_bytes().split(b"\n") if sought in line]
            entries = (one for one in json_records(reversed(lines)) if one.get("id") == id)
            return as_text(next(entries, {}).get("thread_name")).strip()
    return ""


def _step(record: Record) -> Turn | None:
    payload, stamp = as_record(record.get("payload")), as_text(record.get("timestamp"))
    kind = as_text(payload.get("type"))
    if record.get("type") == "response_item" and kind.endswith("_call"):
        name = as_text(payload.get("name")) or kind.removesuffix("_call")
        if name == _SCRIPT_TOOL and kind == "custom_tool_call":
            return None
        name = "__".join(filter(None, (_mcp_namespace(payload), name)))
        id = digest(stamp, name, as_text(payload.get("call_id")))
        if name in _SHELLS:
            command = _command(payload)
            tools = shell_call_names(name, command)
            edited = files_patched(command) if "apply_patch" in command else ()
        else:
            tools = (name,)
            edited = files_edited(name, payload.get("input") or payload.get("arguments"))
        return Turn(ASSISTANT, "", parse_when(stamp), f"codex:{id}", tools, edited)
    if record.get("type") == "compacted" and (text := as_text(payload.get("message"))):
        if text.startswith("Another language model started"):  # the host's opening
            text = text.partition("\n")[2]
        return Turn(SUMMARY, text, parse_when(stamp), f"codex:{digest(text)}", is_aside=True)
    item = as_record(payload.get("item")) if kind == "item_completed" else payload
    if tools := _called_by_script(item):
        id = f"codex:{digest(stamp, as_text(item.get('id')))}"
        return Turn(ASSISTANT, "", parse_when(stamp), id, tools, _files_changed(item))
    if edited := _files_changed(item):
        return Turn(ASSISTANT, "", edited=edited)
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


def _mcp_namespace(call: Record) -> str:
    namespace = as_text(call.get("namespace"))
    return namespace.rstrip("_") if namespace.startswith("mcp__") else ""


def _called_by_script(item: Record) -> tuple[str, ...]:
    """A direct call has an item too, under the id of a record that has named it already."""
    if not as_text(item.get("id")).startswith(f"{_SCRIPT_TOOL}-"):
        return ()
    kind = as_text(item.get("type"))
    if kind == "CommandExecution":
        return shell_call_names("exec_command", _command_line(item))
    if kind == "McpToolCall":
        return (f"mcp__{as_text(item.get('server'))}__{as_text(item.get('tool'))}",)
    name = _ITEM_TOOLS.get(kind) or as_text(item.get("tool"))
    return (name,) if name else ()


def _files_changed(item: Record) -> tuple[str, ...]:
    if item.get("type") not in ("FileChange", "patch_apply_end") or _has_failed(item):
        return ()
    changes = as_record(item.get("changes"))
    moved = (as_text(as_record(one).get("move_path")) for one in changes.values())
    return (*changes, *filter(None, moved))


def _command(call: Record) -> str:
    try:
        arguments = as_record(call.get("action") or json.loads(as_text(call.get("arguments"))))
    except (ValueError, RecursionError):
        return ""
    return _command_line(arguments)


def _command_line(arguments: Record) -> str:
    command = arguments.get("command") or arguments.get("cmd")
    if not isinstance(command, list):
        return as_text(command)
    words = list(map(as_text, command))
    if words[1:2] in (["-c"], ["-lc"]) and words[0].endswith("sh"):
        return "".join(words[2:3])
    # Without a shell, no argument can start another command.
    return " ".join(takewhile(lambda word: re.fullmatch(r"[\w./-]+", word), words))


def _wants(name: str) -> bool:
    return name.lower().endswith((".jsonl", ".jsonl.zst"))


def _read(file: InputFile) -> Iterator[Transcript]:
    head, records = with_head(file.records(), _folder_of)
    headers = (record.get("payload") for record in head if record.get("type") == "session_meta")
    session = as_record(next(headers, None))
    origin = session.get("source")
    if origin == "subagent" or "subagent" in as_record(origin) or session.get("parent_thread_id"):
        file.skip("a subagent's work, which no person said")
        return
    id = as_text(session.get("id")) or file.path.name.partition(".jsonl")[0]
    titles, folder = Titles(), _folder_of(head[-1]) if head else ""
    turns = turns_of(titles.watch(records))
    yield Transcript(
        id, turns, folder, title=lambda: _thread_name(str(file.path), id) or titles.best()
    )


def _folder_of(record: Record) -> str:
    return as_text(as_record(record.get("payload")).get("cwd"))


def _installation() -> Installation:
    import shlex

    from memclaw.hosts.install import entries
    from memclaw.hosts.install.codex_trust import skipped_hooks

    def add_hooks(settings: Table, setup: Setup) -> list[str]:
        # Codex hands the line to the user's shell, which on Windows is PowerShell.
        join = entries.powershell_line if setup.on_windows else shlex.join
        entries.add_hooks(settings, "codex", {"command": join([*setup.command, "hook", "codex"])})
        return []

    def add_server(settings: Table, setup: Setup) -> list[str]:
        entries.set_mcp_server(settings, _SERVER, setup)
        if setup.with_mcp:
            passed = entries.ensure(settings, f"{_SERVER}.env_vars", list)
            passed += [name for name in _VARIABLES if name not in passed]
        return [
            f"{key} is false, so no hook runs. Remove that key."
            for key in ("features.hooks", "features.codex_hooks")
            if entries.look_up(settings, key) is False
        ]

    folder = entries.path_from_environment("CODEX_HOME", "~/.codex")
    hooks = entries.SettingsFile(
        folder / "hooks.json",
        "JSON",
        add_hooks,
        lambda settings: entries.remove_hooks(settings, "codex"),
    )
    config = entries.SettingsFile(
        folder / "config.toml",
        "TOML",
        add_server,
        lambda settings: entries.remove_mcp_server(settings, _SERVER),
        memory_switch=("features.memories", False),
    )
    steps = ("Start a new Codex conversation.", "Bring in your history: memclaw import codex")
    check = partial(skipped_hooks, hooks.path, config.path)
    return entries.Installation(
        "Codex", folder, (hooks, config), steps, program="codex", check=check
    )


_WRAPPERS = Wrappers(
    tags=("environment_context", "user_instructions", "turn_aborted", "subagent_notification"),
    # Within a line, someone is quoting the marker.
    remove_own=lambda text: f"\n{text}".split("\n## My request for Codex:", 1)[-1],
)
HOST = Host(
    wrappers=_WRAPPERS,
    hook=partial(
        handle_event,
        TranscriptFormat(read_turns, _is_silent, _is_scripted, _thread_name, _is_ephemeral),
    ),
    sample=sample_prompt,
    install=_installation,
    history=ImportSource(
        _wants,
        _read,
        "~/.codex, or a rollout ending in .jsonl or .jsonl.zst",
        ".codex",
        _ROLLOUT_FOLDERS,
        "~/.codex/sessions/*/*/*/rollout-*{id}.jsonl*",
    ),
)

"""Hermes Agent: the events that its memory provider sends, its install, and its memory files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.capture.edits import files_edited
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn
from memclaw.core.errors import InvalidValueError, missing_extra
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.hook import FINISHED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import (
    MemoryFile,
    UnreadableError,
    as_record,
    as_records,
    as_text,
    json_records,
)
from memclaw.store.layout import is_markdown
from memclaw.text.secrets import redact

if TYPE_CHECKING:
    from memclaw.hosts.conversation import Session
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table

_TYPES = {"memory.md": "reference", "user.md": "user"}
_OWNERS_PLATFORMS = ("cli", "tui", "desktop", "acp")
_MACHINES_PLATFORMS = ("cron", "subagent", "curator")
# Prompts that Hermes writes itself, and the notes that it puts before a person's.
_NOTICES = (
    "[IMPORTANT: Background process ", "[IMPORTANT: MCP servers ", "[IMPORTANT: Watch",
    "[ASYNC DELEGATION ", "[Continuing toward ", "[CONTEXT COMPACTION ",
)  # fmt: skip
_LEADING_NOTES = r"(?s)\A(?:\[System(?: note)?: .*?\](?:\n\n|\Z))++"
_PROVIDER = "memclaw"
_SHIPPED = Path(__file__).parent / "hermes_plugin"


def _hook(call: HookCall, payload: Payload) -> Reply:
    event, conversation = text_in(payload, "event"), text_in(payload, "session_id")
    if not (event and conversation):
        raise InvalidValueError('Its input is not {"event": …, "session_id": …}.')
    if _is_machines(payload):
        return {}
    chat = _chat(payload)
    room = None if chat in call.settings.injection.owner_sessions else chat
    if event == "start":
        return {"is_owners": room is None}
    # A gateway's own folder is no project of the chat.
    cwd = None if chat else text_in(payload, "cwd")
    # A session can move into a group, and its frozen snapshot must not move with it.
    conversation = f"{conversation} in {room}" if room else conversation
    session = call.open_session(conversation, cwd=cwd, room=room)
    session.is_scripted = payload.get("is_headless") is True or payload.get("platform") == "webhook"
    prompt = re.sub(_LEADING_NOTES, "", text_in(payload, "prompt") or "")
    prompt = "" if prompt.startswith(_NOTICES) else prompt
    if event == "snapshot":
        return {"context": call.run("the snapshot", RECALLED_BY, session.snapshot)}
    if event == "prompt" and prompt:
        return _answer_prompt(call, session, prompt)
    if event == "reply":
        turns = [Turn(USER, prompt, is_live=True)] if prompt else []
        call.capture(session, [*turns, _reply(payload)], close=False)
    elif event == "forget":
        call.run("capture", FINISHED_BY, session.forget)
    elif event == "end":
        call.capture(session, [], close=True)
    return {}


def _is_machines(payload: Payload) -> bool:
    """Such a run gets nothing either, since a group may have started it or may read its result."""
    return (
        payload.get("platform") in _MACHINES_PLATFORMS
        or payload.get("agent_context") not in (None, "primary")
        or bool(os.environ.get("HERMES_KANBAN_TASK"))
    )


def _chat(payload: Payload) -> str | None:
    """The name of a chat that comes through the gateway. None at the owner's own keyboard."""
    platform, key = text_in(payload, "platform"), text_in(payload, "gateway_session_key")
    # A client of the API server chooses its own key, which must not pass for another platform's.
    if key and key.split(":")[2:3] == [platform]:
        return key
    place = key or text_in(payload, "chat_id") or text_in(payload, "user_id")
    if platform in _OWNERS_PLATFORMS and not place:
        return None
    return f"{platform}:{place or payload['session_id']}"


def _answer_prompt(call: HookCall, session: Session, prompt: str) -> Reply:
    # A late step still counts its text as given, so what arrives during capture is sent.
    context: list[str] = []
    branch = session.branch()
    call.run(
        "recall",
        RECALLED_BY,
        lambda: context.append(session.recall(prompt, session.logged_history(), branch=branch)),
    )
    call.capture(session, [Turn(USER, prompt, branch=branch, is_live=True)], close=False)
    return {"context": "".join(context), "warning": " ".join(call.switch_warnings)}


def _reply(payload: Payload) -> Turn:
    tools: list[str] = []
    edited: list[str] = []
    for tool_call in as_records(payload.get("tool_calls")):
        function = as_record(tool_call.get("function"))
        if name := as_text(function.get("name")):
            raw = as_text(function.get("arguments")).encode("utf-8", "replace")
            given = next(json_records([raw]), {})
            command = as_text(given.get("command"))
            tools += shell_call_names(name, command) if name == "terminal" else (name,)
            edited += files_edited("edit" if name == "patch" else name, given)
    text = text_in(payload, "reply") or ""
    return Turn(ASSISTANT, text, tools=tuple(tools), edited=tuple(edited), is_live=True)


def _installation() -> Installation:
    from importlib.util import find_spec

    from memclaw.hosts.install import entries

    on_windows = entries.path_from_environment("LOCALAPPDATA", "~/AppData/Local") / "hermes"
    usual = on_windows if os.name == "nt" else "~/.hermes"
    folder = entries.path_from_environment("HERMES_HOME", usual)
    plugin = folder / "plugins" / _PROVIDER
    config = entries.SettingsFile(
        folder / "config.yaml",
        "YAML",
        _choose_provider,
        _drop_provider,
        memory_switch=("memory.memory_enabled", False),
    )
    steps = [
        "Restart Hermes, and its gateway if one runs.",
        "Bring in your notes: memclaw import hermes",
    ]
    if not find_spec("mcp"):
        steps.append(missing_extra("Letting the agent search by itself", "mcp"))
    copies = (
        (plugin / "__init__.py", _SHIPPED / "provider.py"),
        (plugin / "plugin.yaml", _SHIPPED / "plugin.yaml"),
    )
    settings = (entries.command_file(plugin / "memclaw.json"), config)
    return entries.Installation(
        "Hermes Agent", folder, settings, tuple(steps), copies, program="hermes"
    )


def _choose_provider(settings: Table, setup: Setup) -> list[str]:
    from memclaw.hosts.install import entries

    memory = entries.ensure(settings, "memory", dict)
    if (chosen := str(memory.get("provider") or "").strip()) not in ("", _PROVIDER):
        return [
            f"memory.provider is {chosen[:80]!r}, and Hermes runs only one, so memclaw does "
            f"nothing yet. To switch, run: hermes config set memory.provider {_PROVIDER}"
        ]
    memory["provider"] = _PROVIDER
    return []


def _drop_provider(settings: Table) -> None:
    from memclaw.hosts.install import entries

    if entries.look_up(settings, "memory.provider") == _PROVIDER:
        entries.discard(settings, "memory.provider")


def _wants(name: str) -> bool:
    return name.rpartition("/")[2].lower() in _TYPES


def _read(file: InputFile) -> Iterator[MemoryFile]:
    """Entries have no ids or dates, and stand between lines that hold a §."""
    from memclaw.store.memories import slug

    if not is_markdown(file.name):
        raise UnreadableError("not a memory file; name MEMORY.md or USER.md")
    type = _TYPES.get(file.path.name.lower(), "reference")
    # Redacted first: a private span may cover several entries, and an entry names its file.
    for entry in map(str.strip, re.split(r"(?m)^[ \t]*§[ \t]*$", redact(file.text()))):
        if entry:
            yield MemoryFile(entry, f"{slug(entry)}.md", entry, file.modified, type=type)


def _sample(prompt: str, cwd: str) -> Payload:
    return {"event": "prompt", "session_id": "-", "platform": "cli", "prompt": prompt, "cwd": cwd}


HOST = Host(
    hook=_hook,
    sample=_sample,
    empty_reply={},
    install=_installation,
    history=ImportSource(
        _wants, _read, "~/.hermes, MEMORY.md or USER.md", ".hermes", ("memories",)
    ),
)

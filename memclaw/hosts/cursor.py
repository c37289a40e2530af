"""Cursor: its hook events, its agent transcripts and its settings.

No documented event adds text to a prompt, so Cursor gets the snapshot and the MCP tools. A
transcript has a message per line, without ids, and with a time only inside each prompt.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.capture.edits import files_edited
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, content_text, digest, parse_when
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.hook import RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import (
    Record,
    Transcript,
    as_record,
    as_records,
    as_text,
    json_records,
    with_tools_carried,
)
from memclaw.store.switches import is_excluded

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table

_EVENTS = ("sessionStart", "beforeSubmitPrompt", "afterAgentResponse", "stop", "sessionEnd")
_SERVER = "mcpServers.memclaw"
_TRANSCRIPTS = "agent-transcripts"
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_TIME = (
    r"<timestamp>\w+, ([A-Z][a-z]{2})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s?([AP]M)? "
    r"\(UTC(?:([-+])(\d\d?)(?::(\d\d))?)?\)"
)


def _hook(call: HookCall, payload: Payload) -> Reply:
    if (event := text_in(payload, "hook_event_name")) is None:
        raise InvalidValueError('Its input has no "hook_event_name".')
    reply: Reply = {"continue": True} if event == "beforeSubmitPrompt" else None
    path = text_in(payload, "transcript_path") or ""
    if "subagents" in Path(path).parts[-3:]:
        return reply
    id = text_in(payload, "conversation_id") or text_in(payload, "session_id")
    session = call.open_session(id, cwd=_workspace(call, payload))
    if event == "sessionStart":
        snapshot = call.run("the snapshot", RECALLED_BY, session.snapshot)
        return {"additional_context": snapshot} if snapshot else None
    # The command-line agent tells of no prompt or reply, and an event of no tools.
    turns = call.run("reading the transcript", RECALLED_BY, lambda: _latest(path, id or "")) or []
    said = None
    if event == "beforeSubmitPrompt":
        prompt = text_in(payload, "prompt") or ""
        said = Turn(USER, prompt, branch=session.branch(), is_live=True)
    elif event == "afterAgentResponse" and not _ends_with(turns, text_in(payload, "text") or ""):
        said = Turn(ASSISTANT, payload["text"], is_live=True)
    if turns or not said:
        call.capture(session, turns, close=event == "sessionEnd")
    if said:
        call.capture(session, [said], close=False)
    return reply


def _workspace(call: HookCall, payload: Payload) -> str | None:
    """Hooks run in ~/.cursor. Of several folders, one that is off stands for all."""
    listed = payload.get("workspace_roots")
    roots = [root for root in listed if root and as_text(root)] if isinstance(listed, list) else []
    # On Windows they come as /c:/Users/…
    roots = [re.sub(r"^/(?=[A-Za-z]:/)", "", root) for root in roots]
    off = (root for root in roots if is_excluded(call.settings.capture, (), root))
    return next(off, roots[0]) if roots else os.environ.get("CURSOR_PROJECT_DIR") or None


def _latest(path: str, conversation: str) -> list[Turn]:
    """The last two exchanges, since the transcript may have lagged at the end of the first."""
    if not os.path.isfile(path):
        return []
    with open(path, "rb") as file:
        turns = list(turns_of(json_records(file), conversation))
    prompts = [at for at, turn in enumerate(turns) if turn.role == USER]
    return turns[prompts[-2] :] if len(prompts) > 1 else turns


def _ends_with(turns: list[Turn], reply: str) -> bool:
    """The event's text may be the last message, or several of them joined."""
    start = max((at + 1 for at, turn in enumerate(turns) if turn.role == USER), default=0)
    return "".join(reply.split()) in "".join("".join(t.text for t in turns[start:]).split())


def turns_of(records: Iterable[Record], conversation: str) -> Iterator[Turn]:
    """Takes a transcript from its start: a turn's id counts the earlier ones with its words."""
    return with_tools_carried(_steps(records, conversation))


def _steps(records: Iterable[Record], conversation: str) -> Iterator[Turn]:
    counts: Counter[str] = Counter()
    for record in records:
        content = as_record(record.get("message")).get("content")
        text = content_text(content)
        if record.get("role") == USER:
            step = Turn(USER, _as_typed(text), _time_in(text))
        elif record.get("role") == ASSISTANT:
            step = _reply(text, as_records(content))
        else:
            continue
        counts[words := digest(step.role, step.text or step.tools)] += 1
        yield step._replace(id=f"cursor:{digest(conversation, words, counts[words])}")


def _as_typed(text: str) -> str:
    """Rules, attached files and the time stand around the prompt, or in a message of their own."""
    _, opening, rest = text.partition("<user_query>")
    if opening:
        return (rest.rpartition("</user_query>")[0] or rest).strip()
    return "" if re.match(r"\s*<[a-z_]+[ >]", text) else text


def _time_in(prompt: str) -> datetime | None:
    if not (found := re.search(_TIME, prompt.partition("<user_query>")[0])):
        return None
    name, day, year, hour, minute, half, sign, hours, minutes = found.groups("")
    month = _MONTHS.find(name) // 3 + 1
    clock = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    offset = f"{sign or '+'}{hours:0>2}:{minutes:0>2}"
    return parse_when(f"{year}-{month:02}-{day:0>2}T{clock:02}:{minute}{offset}")


def _reply(text: str, blocks: list[Record]) -> Turn:
    tools: list[str] = []
    edited: list[str] = []
    for block in blocks:
        name, arguments = as_text(block.get("name")).removeprefix("functions."), block.get("input")
        if block.get("type") != "tool_use" or not name:
            continue
        command = as_text(as_record(arguments).get("command"))
        tools += shell_call_names(name, command) if name == "Shell" else (name,)
        edited += files_edited("edit" if name == "StrReplace" else name, arguments)
    # This mark stands for the model's thinking.
    text = text.rstrip().removesuffix("[REDACTED]").rstrip()
    return Turn(ASSISTANT, text, tools=tuple(tools), edited=tuple(edited))


def _wants(name: str) -> bool:
    return name.lower().endswith(".jsonl")


def _read(file: InputFile) -> Iterator[Transcript]:
    path = file.path.absolute()
    if "subagents" in path.parts[-3:]:
        file.skip("a subagent's work, which no person said")
        return
    slug = next((place.parent.name for place in path.parents if place.name == _TRANSCRIPTS), "")
    yield Transcript(path.stem, turns_of(file.records(), path.stem), _folder_of(slug))


def _folder_of(slug: str) -> str:
    """A slug keeps only the letters and digits of a path, so the disk is asked.

    Where that fails, the slug itself is the project, which keeps its memories out of the others.
    """
    if not slug or slug.isdigit() or slug == "empty-window":
        return ""
    top, rest = (f"{slug[0]}:\\", slug[2:]) if os.name == "nt" else ("/", slug)
    return next(_folders_named(top, _slug(rest)), f"/{slug}")


def _folders_named(folder: str, rest: str) -> Iterator[str]:
    if not rest:
        yield folder
        return
    with suppress(OSError):
        for entry in sorted(os.listdir(folder), reverse=True):  # `app` before `.app`
            slug, path = _slug(entry), os.path.join(folder, entry)
            if slug and f"{rest}-".startswith(f"{slug}-") and os.path.isdir(path):
                yield from _folders_named(path, rest[len(slug) + 1 :])


def _slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def _installation() -> Installation:
    from memclaw.hosts.install import entries, flat_hooks

    def add_hooks(settings: Table, setup: Setup) -> list[str]:
        invocation = {"command": entries.hook_line(setup, "cursor")}
        flat_hooks.add_hooks(settings, "cursor", _EVENTS, invocation, {"timeout": 10})
        return []

    def add_server(settings: Table, setup: Setup) -> list[str]:
        entries.set_mcp_server(settings, _SERVER, setup)
        if setup.with_mcp:
            # Cursor starts a server in the home folder. `memclaw mcp` knows this variable.
            variables = entries.ensure(settings, f"{_SERVER}.env", dict)
            variables.setdefault("CLAUDE_PROJECT_DIR", "${workspaceFolder}")
        return []

    folder = Path.home() / ".cursor"
    hooks = entries.SettingsFile(
        folder / "hooks.json",
        "JSON5",
        add_hooks,
        lambda settings: flat_hooks.remove_hooks(settings, "cursor"),
    )
    servers = entries.SettingsFile(
        folder / "mcp.json",
        "JSON5",
        add_server,
        lambda settings: entries.remove_mcp_server(settings, _SERVER),
    )
    steps = ("Start a new chat in Cursor.", "Bring in your history: memclaw import cursor")
    return entries.Installation("Cursor", folder, (hooks, servers), steps, program="cursor")


def _sample(prompt: str, cwd: str) -> Payload:
    return {"hook_event_name": "sessionStart", "workspace_roots": [cwd]}


HOST = Host(
    hook=_hook,
    sample=_sample,
    install=_installation,
    history=ImportSource(
        _wants,
        _read,
        f"~/.cursor, or a transcript in {_TRANSCRIPTS}",
        ".cursor",
        (f"projects/*/{_TRANSCRIPTS}",),
        f"~/.cursor/projects/*/{_TRANSCRIPTS}/{{id}}/*.jsonl",
    ),
)

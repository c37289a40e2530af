"""Gemini CLI: its hook events, its recorded chats and its settings.

A chat has a JSON record per line. A message is written again when its tool calls change, and the
whole history is copied under new ids when it is compressed or shortened.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING

from memclaw.capture.edits import files_edited
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, Wrappers, digest, parse_when
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.hosts.history import TranscriptFormat
from memclaw.hosts.hook import FINISHED_BY, INDEXED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.prompts import answer_prompt
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.state import ConversationState
from memclaw.hosts.transcripts import (
    Record,
    Transcript,
    as_record,
    as_records,
    as_text,
    input_errors,
    json_records,
    with_tools_carried,
    without_failed_edits,
)
from memclaw.store.switches import CAPTURE, OFF

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table

# Milliseconds. SessionStart is of no use: its text is ignored after /clear, and put before a
# headless run's prompt, which a resumed chat then loses. PreCompress fires before every request.
_TIMEOUTS = {"BeforeAgent": 10_000, "AfterAgent": 10_000, "SessionEnd": 10_000}
_SERVER = "mcpServers.memclaw"
_FILES_FOLLOW = "\n--- Content from referenced files ---"
# What the host says in the user's name.
_NOTICES = (
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:\n```",
    "System: Potential loop detected.",
    "System: Please continue.",
)
_CONTINUE, _NO_REPLY = "Please continue.", "[no response text]"
_INTERRUPTED = "[The previous response was interrupted before it completed.]"
# A history is copied in one go.
_COPIED_WITHIN = timedelta(seconds=1)


def _hook(call: HookCall, payload: Payload) -> Reply:
    if (event := text_in(payload, "hook_event_name")) is None:
        raise InvalidValueError('Its input has no "hook_event_name".')
    cwd = text_in(payload, "cwd") or os.environ.get("GEMINI_PROJECT_DIR")
    conversation = text_in(payload, "session_id")
    session = call.open_session(conversation, cwd=cwd)
    summaries: set[str] = set()

    def read_and_watch(lines: Iterable[bytes]) -> Iterator[Turn]:
        for turn in read_turns(lines):
            summaries.update([turn.id or ""] if turn.role == SUMMARY else ())
            yield turn

    def forget_if_compressed() -> None:
        """No event tells of a compression, only a new summary in the chat."""
        state = ConversationState(call.root, conversation)
        if not summaries <= (known := set(state.read("compression").get("summaries", ()))):
            session.forget()
            state.write("compression", {"summaries": sorted(known | summaries)})

    def forget_if_unanswered() -> None:
        """The host takes back a prompt that fails or is cancelled, and the snapshot with it."""
        if session.has_snapshot() and os.path.isfile(path):
            with open(path, "rb") as file:
                is_answered = any(turn.role == ASSISTANT for turn in read_turns(file))
            if not is_answered:
                session.forget()

    path = text_in(payload, "transcript_path") or ""
    transcript = (path, TranscriptFormat(read_and_watch, _is_silent)) if path else None
    output: Record = {}
    if event == "BeforeAgent":
        prompt = _as_typed(text_in(payload, "prompt") or "")
        call.run("reading the chat", INDEXED_BY, forget_if_unanswered)
        if context := answer_prompt(call, session, prompt, transcript, with_snapshot=True):
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": context}
        if call.switch_warnings:
            output["systemMessage"] = "\n".join(f"memclaw: {text}" for text in call.switch_warnings)
    else:
        # The event joins all of a turn's replies, which the chat has already, one by one.
        reply = None if os.path.isfile(path) else text_in(payload, "prompt_response")
        turns = [Turn(ASSISTANT, reply, is_live=True)] if reply and reply != _NO_REPLY else []
        call.capture(session, turns, close=event == "SessionEnd", transcript=transcript)
    if summaries and not session.is_idle:
        call.run("capture", FINISHED_BY, forget_if_compressed)
    return output


def read_turns(lines: Iterable[bytes]) -> Iterator[Turn]:
    """May begin at any line of a chat. Damaged lines are passed over."""
    return turns_of(json_records(lines))


def turns_of(records: Iterable[Record]) -> Iterator[Turn]:
    return with_tools_carried(without_failed_edits(_steps(_without_copies(records))))


def _is_silent(line: bytes) -> bool:
    return line.startswith((b'{"$set"', b'{"$patch"'))


def _without_copies(records: Iterable[Record]) -> Iterator[Record]:
    """A reply is recorded as a string, and its copy as a list of parts. A copied prompt is known
    by such a reply after it, or by the `$patch` with which a copy ends."""
    prompts: list[Record] = []
    copied: Record = {}

    def sort_out(copy: Record) -> Iterator[Record]:
        for prompt in prompts:
            if not _are_simultaneous(prompt, copy):
                yield prompt
            elif "</state_snapshot>" in _text(prompt):
                yield prompt | {"type": SUMMARY}
        prompts.clear()

    for record in records:
        if record.get("type") == "user":
            prompts += [record] if _text(record) else []
        elif "$patch" in record:
            yield from sort_out(copied)
            copied = {}
        elif record.get("type") == "gemini" and _text(record) != _INTERRUPTED:
            copied = record if isinstance(record.get("content"), list) else {}
            yield from sort_out(copied)
            yield from () if copied else [record]
    yield from prompts


def _are_simultaneous(one: Record, other: Record) -> bool:
    first, second = (parse_when(record.get("timestamp")) for record in (one, other))
    return bool(first and second and abs(second - first) < _COPIED_WITHIN)


def _steps(messages: Iterable[Record]) -> Iterator[tuple[Turn | None, object, list[object]]]:
    seen: set[str] = set()
    for message in messages:
        text, when = _text(message), parse_when(message.get("timestamp"))
        id = f"gemini:{as_text(message.get('id')) or digest(when, text)}"
        if message["type"] == SUMMARY:
            text = text.rpartition("<state_snapshot>")[2].partition("</state_snapshot>")[0]
            yield Turn(SUMMARY, text, when, f"gemini:{digest(text)}", is_aside=True), "", []
        elif message["type"] == "user":
            if text != _CONTINUE and (prompt := _as_typed(text)):
                yield Turn(USER, prompt, when, id), "", []
        elif text and id not in seen:
            seen.add(id)
            yield Turn(ASSISTANT, text, when, id), "", []
        for number, tool in enumerate(as_records(message.get("toolCalls"))):
            if (call := f"{id}:{number}") not in seen and as_text(tool.get("name")):
                seen.add(call)
                yield _tool_step(tool)._replace(when=when, id=call), call, []
            if tool.get("status") in ("error", "cancelled"):
                yield None, "", [call]


def _tool_step(call: Record) -> Turn:
    name, arguments = call["name"], as_record(call.get("args"))
    if name == "run_shell_command":
        return Turn(ASSISTANT, "", tools=shell_call_names(name, as_text(arguments.get("command"))))
    edited = files_edited("edit" if name == "replace" else name, arguments)
    return Turn(ASSISTANT, "", tools=(name,), edited=edited)


def _text(message: Record) -> str:
    """Its parts are joined as in a hook's input."""
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    return "".join(
        as_text(part.get("text")) if isinstance(part, dict) else as_text(part)
        for part in parts
        if not as_record(part).get("thought")
    )


def _as_typed(prompt: str) -> str:
    """Without the files that it names with @."""
    return "" if prompt.startswith(_NOTICES) else prompt.partition(_FILES_FOLLOW)[0]


def _wants(name: str) -> bool:
    return bool(re.fullmatch(r"session-.*\.jsonl?", name.rpartition("/")[2]))


def _read(file: InputFile) -> Iterator[Transcript]:
    from memclaw.hosts.input_files import export_records

    if file.path.suffix == ".json":  # earlier versions kept a chat in one object
        for chat, _ in export_records(file, lambda record: "sessionId" in record):
            yield from _chat(file, chat, as_records(chat.get("messages")))
    else:
        records = file.records()
        first = next(records, {})
        yield from _chat(file, first, chain([first], records))


def _chat(file: InputFile, header: Record, records: Iterable[Record]) -> Iterator[Transcript]:
    if header.get("kind") == "subagent":
        file.skip("a subagent's work, which no person said")
        return
    titles = [as_text(header.get("summary"))]

    def watched() -> Iterator[Record]:
        for record in records:
            titles.extend(filter(None, [as_text(as_record(record.get("$set")).get("summary"))]))
            yield record

    id = as_text(header.get("sessionId")) or file.path.stem
    folder = _project_folder(file, as_text(header.get("projectHash")))
    yield Transcript(id, turns_of(watched()), folder, title=lambda: titles[-1])


def _project_folder(file: InputFile, hash: str) -> str:
    """A chat names its folder only by a hash. If no record tells more, that is the project, which
    keeps its memories out of the others."""
    from hashlib import sha256

    project = file.path.absolute().parent.parent
    with suppress(*input_errors()):
        if folder := file.neighbour(project / ".project_root").text().strip():
            return folder
    with suppress(*input_errors(), RecursionError):
        known = json.loads(file.neighbour(project.parent.parent / "projects.json").text())
        for folder in as_record(as_record(known).get("projects")):
            if sha256(folder.encode()).hexdigest() == hash:
                return folder
    return f"/gemini-{hash[:8]}" if hash else ""


def _installation() -> Installation:
    from memclaw.hosts.install import entries

    def add(settings: Table, setup: Setup) -> list[str]:
        # On GitHub Actions, hooks and servers get only the variables that their entries name.
        switches = {name: f"${{{name}:-}}" for name in (OFF, CAPTURE)}
        command = entries.hook_line(setup, "gemini")
        entries.add_hooks(settings, "gemini", {"name": "memclaw", "command": command}, _TIMEOUTS)
        entries.set_mcp_server(settings, _SERVER, setup)
        groups = (group for event in _TIMEOUTS for group in as_records(settings["hooks"][event]))
        ours = [
            hook
            for group in groups
            for hook in as_records(group.get("hooks"))
            if hook.get("command") == command
        ]
        for entry in ours + ([entries.look_up(settings, _SERVER)] if setup.with_mcp else []):
            passed = entries.ensure(entry, "env", dict)
            passed |= switches | passed
        return _warnings(settings, command)

    def remove(settings: Table) -> None:
        entries.remove_hooks(settings, "gemini")
        entries.remove_mcp_server(settings, _SERVER)

    folder = entries.path_from_environment("GEMINI_CLI_HOME", "~") / ".gemini"
    settings = entries.SettingsFile(
        folder / "settings.json", "JSON5", add, remove, ("experimental.autoMemory", False)
    )
    steps = ("Start Gemini CLI again.", "Bring in your history: memclaw import gemini")
    return entries.Installation("Gemini CLI", folder, (settings,), steps, program="gemini")


def _warnings(settings: Table, command: str) -> list[str]:
    from memclaw.hosts.install.entries import Caution

    config, warnings = as_record(settings.get("hooksConfig")), []
    if config.get("enabled") is False:
        warnings.append("hooksConfig.enabled is false, so no hook runs. Remove that key.")
    if isinstance(disabled := config.get("disabled"), list) and "memclaw" in disabled:
        warnings.append("hooksConfig.disabled lists memclaw. Take it off that list.")
    if re.search(r"\$[\w{]", command):
        caution = "Gemini CLI may take the $ in a path for a variable. Use a path without."
        warnings.append(Caution(caution))
    return warnings


def _sample(prompt: str, cwd: str) -> Payload:
    return {"hook_event_name": "BeforeAgent", "prompt": prompt, "cwd": cwd}


HOST = Host(
    hook=_hook,
    sample=_sample,
    # With nothing on stdout, the host would show stderr to the user.
    empty_reply={},
    install=_installation,
    history=ImportSource(
        _wants,
        _read,
        "~/.gemini, or a chat named session-*.jsonl or session-*.json",
        ".gemini",
        ("tmp/*/chats",),
        "~/.gemini/tmp/*/chats/session-*-{id:.8}.json*",
    ),
    # The host escapes memclaw's own fence, and puts this one around it.
    wrappers=Wrappers(tags=("hook_context", "session_context")),
)

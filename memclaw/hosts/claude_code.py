"""Claude Code: its hook events, its transcripts and auto-memory, and its settings.

A transcript has a JSON record per line, and a line per block of a reply. Hooks go into
settings.json and the MCP server into .claude.json.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import (
    Turn,
    Wrappers,
    content_text,
    digest,
    edits_made,
    parse_when,
    tools_used,
)
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.core.patterns import fixed
from memclaw.hosts.claude_guests import guest_of, serve_guest
from memclaw.hosts.history import TranscriptFormat, latest_turns
from memclaw.hosts.hook import INDEXED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.titles import Titles
from memclaw.hosts.transcripts import (
    MemoryFile,
    Record,
    Transcript,
    as_record,
    as_records,
    as_text,
    input_errors,
    json_records,
    with_head,
    with_tools_carried,
    without_failed_edits,
)
from memclaw.store.layout import is_markdown
from memclaw.store.switches import host_saves_nothing
from memclaw.text.roles import SCRIPT

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table

_HUMAN_SOURCES = (None, "user", "sdk")
# `claude -p`, the Agent SDKs and the action for CI.
_HEADLESS = ("sdk-", "claude-code-github-action")
_MACHINE_FLAGS = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")
_INDEX_LINE = r"(?m)^[ \t]*[-*] \[[^\]\n]*\]\([^):\n]*\.md\).*\n?"
_ENCODED_FOLDER = r"(?:-|[A-Za-z]--)[A-Za-z0-9-]*"
_REFUSALS = ("The user doesn't want to proceed", "Permission for this tool use was denied")
_REASON_FOLLOWS = "the user said:\n"
# What the host writes after a reason or a summary, for the model.
_HOSTS_ADVICE = (
    r"\n(?:Note: The user's next message|If you need specific details from before compaction"
    r"|Please continue the conversation from where|Continue the conversation from where)"
)
_INTERRUPTION = r"\A\[Request interrupted by [\w ]*\]\s*"
_SERVER = "mcpServers.memclaw"


def _hook(call: HookCall, payload: Payload) -> Reply:
    if call.is_plugin and plugin_stands_back():
        return None
    if guest := guest_of(payload):
        return serve_guest(guest, call, payload, handle_event)
    return handle_event(_FORMAT, call, payload)


def plugin_stands_back(*, as_server: bool = False) -> bool:
    """The settings win, since they name their store. Where they have only hooks, the plugin's
    server stands back too, or it might serve another store."""
    from memclaw.hosts.install.presence import claude_has_hooks, claude_has_server

    host = _installation()
    return claude_has_hooks(host) or (as_server and claude_has_server(host))


def handle_event(format: TranscriptFormat, call: HookCall, payload: Payload) -> Reply:
    """Codex speaks this protocol too, over a transcript of its own."""
    event, run = text_in(payload, "hook_event_name"), call.run
    if event is None:
        raise InvalidValueError('Its input has no "hook_event_name".')
    if payload.get("agent_id"):  # a subagent's prompts are not the user's
        return None
    cwd = text_in(payload, "cwd") or os.environ.get("CLAUDE_PROJECT_DIR")
    is_ephemeral = format.is_ephemeral(payload)
    session = call.open_session(text_in(payload, "session_id"), cwd=cwd, is_incognito=is_ephemeral)
    transcript = text_in(payload, "transcript_path")
    session.is_scripted = format.is_scripted(transcript)
    # The transcript may lag or be missing, so the event's own text is logged too.
    turns: list[Turn] = []
    # A late step still counts its text as given, so what arrives during capture is sent.
    context: list[str] = []
    if event == "SessionStart":
        if payload.get("source") in ("compact", "clear"):
            run("capture", INDEXED_BY, session.forget)
        # A resumed or forked conversation replays what it was given.
        is_replayed = payload.get("source") in ("resume", "fork")
        if is_replayed:
            is_fork = payload["source"] == "fork"
            inherit = partial(session.inherit, transcript, format, is_fork=is_fork)
            run("reading the transcript", INDEXED_BY, inherit)
        if not (is_replayed and session.has_snapshot()):
            run("the snapshot", RECALLED_BY, lambda: context.append(session.snapshot()))
    elif event == "UserPromptSubmit" and payload.get("source") in _HUMAN_SOURCES:
        prompt = text_in(payload, "prompt") or ""
        branch = ""

        def recall() -> None:
            nonlocal branch
            session.inherit(transcript, format)
            history = latest_turns(transcript, format) or session.logged_history()
            branch = session.branch(history)
            context.append(session.recall(prompt, history, branch=branch))

        run("recall", RECALLED_BY, recall)
        # A transcript holds a slash command in another form, and only if it has arguments.
        has_arguments = len(prompt.split(maxsplit=1)) > 1
        if not _is_slash_command(prompt) or (has_arguments and (session.is_off or not transcript)):
            turns.append(Turn(USER, prompt, branch=branch, is_live=True))
    elif event == "Stop" and (reply := text_in(payload, "last_assistant_message")):
        turns.append(Turn(ASSISTANT, reply, is_live=True))
    close = event in ("PreCompact", "SessionEnd")
    call.capture(
        session,
        turns,
        close=close,
        transcript=(transcript, format) if transcript else None,
    )
    output: Record = {}
    if any(context):
        output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": context[0]}
    if call.switch_warnings and event in ("SessionStart", "UserPromptSubmit"):
        output["systemMessage"] = "\n".join(f"memclaw: {text}" for text in call.switch_warnings)
    return output or None


def sample_prompt(prompt: str, cwd: str) -> Payload:
    return {"hook_event_name": "UserPromptSubmit", "prompt": prompt, "cwd": cwd}


def _is_slash_command(prompt: str) -> bool:
    return prompt.startswith("/") and "/" not in prompt.split(maxsplit=1)[0][1:]


def read_turns(lines: Iterable[bytes]) -> Iterator[Turn]:
    """May begin at any line of a transcript. Damaged lines are passed over."""
    return turns_of(json_records(lines))


def turns_of(records: Iterable[Record]) -> Iterator[Turn]:
    return with_tools_carried(_steps(records))


def _is_silent(line: bytes) -> bool:
    is_result = b'"tool_result"' in line and b"the user said:" not in line
    return is_result or b'"type":"progress"' in line


def _steps(records: Iterable[Record]) -> Iterator[Turn]:
    def read(record: Record) -> tuple[Turn | None, object, list[object]]:
        blocks = as_records(as_record(record.get("message")).get("content"))
        failed = [block.get("tool_use_id") for block in blocks if block.get("is_error")]
        return _step(record), blocks[-1].get("id") if blocks else "", failed

    return without_failed_edits(map(read, records))


def _is_headless(entrypoint: object) -> bool:
    return as_text(entrypoint).startswith(_HEADLESS)


def _is_scripted(_transcript: str | None) -> bool:
    return _is_headless(os.environ.get("CLAUDE_CODE_ENTRYPOINT"))


def _step(record: Record) -> Turn | None:
    kind, message = record.get("type"), as_record(record.get("message"))
    attachment = as_record(record.get("attachment"))
    tools: tuple[str, ...] = ()
    is_aside = False
    if record.get("isCompactSummary") and not record.get("isSidechain"):
        role, text, is_aside = SUMMARY, _summary(content_text(message.get("content"))), True
    elif _is_machine_made(record):
        return None
    elif kind == USER and (reason := _reason_for_refusal(message)):
        role, text, is_aside = USER, reason, True
    elif kind == ASSISTANT and message.get("model") != "<synthetic>":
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
    when, branch = parse_when(record.get("timestamp")), as_text(record.get("gitBranch"))
    edited, branch = edits_made(message) if tools else (), "" if branch == "HEAD" else branch
    voice = SCRIPT if role == USER and _is_headless(record.get("entrypoint")) else ""
    return Turn(role, text, when, f"claude-code:{id}", tools, edited, branch, is_aside, voice)


def _reason_for_refusal(message: Record) -> str:
    for block in as_records(message.get("content")):
        text = content_text(block.get("content")) if block.get("is_error") else ""
        if text.startswith(_REFUSALS):
            return re.split(_HOSTS_ADVICE, text.partition(_REASON_FOLLOWS)[2])[0].strip()
    return ""


def _summary(text: str) -> str:
    """Without the host's opening and advice, and the analysis that the summary repeats."""
    if text.startswith("This session is being continued"):
        text = text.partition("\n")[2]
    text = re.split(r"(?m)^(?:Summary:|<summary>)", text, maxsplit=1)[-1]
    return re.split(_HOSTS_ADVICE, text)[0].strip().removesuffix("</summary>")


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
        return "" if fixed(_INTERRUPTION).fullmatch(text) else text
    name, arguments = (
        text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
        for tag in ("command-name", "command-args")
    )
    return f"{name} {arguments}".strip() if arguments else ""


def _without_marks(text: str) -> str:
    text = re.sub(_INTERRUPTION, "", text) if text.startswith("[Request") else text
    return text.replace("<command-args>", "").replace("</command-args>", "")


def _wants(name: str) -> bool:
    *folders, file = name.split("/")
    if is_markdown(file):
        return not folders or "memory" in folders
    return file.lower().endswith(".jsonl") and "tool-results" not in folders


def _read(file: InputFile) -> Iterator[Transcript | MemoryFile]:
    if is_markdown(file.name):
        yield from _memory(file)
        return
    head, records = with_head(file.records(), _folder_of)
    if file.path.parent.name == "subagents":
        file.skip("a subagent's work, which no person said")
        return
    folder = (_folder_of(head[-1]) if head else "") or _decoded(file.path.absolute().parent.name)
    # Copied records keep their old session's id; the file's name is the one that hooks get.
    titles = Titles()
    yield Transcript(file.path.stem, turns_of(titles.watch(records)), folder, title=titles.best)


def _folder_of(record: Record) -> str:
    """A worktree may be long gone, but its path still names the repository."""
    return re.split(r"[/\\]\.claude[/\\]worktrees[/\\]", as_text(record.get("cwd")))[0]


def _memory(file: InputFile) -> Iterator[MemoryFile]:
    memory = next((path for path in file.path.absolute().parents if path.name == "memory"), None)
    note = file.memory_file(_project_folder(memory.parent, file) if memory else "")
    if file.path.name == "MEMORY.md":
        note = note._replace(text=re.sub(_INDEX_LINE, "", note.text))
        if all(line.startswith("#") or not line.strip() for line in note.text.split("\n")):
            file.skip("only an index of the other memory files")
            return
    yield note


def _project_folder(project: Path, file: InputFile) -> str:
    for path in project.glob("*.jsonl"):
        with suppress(*input_errors()):
            head, _ = with_head(file.neighbour(path).records(), _folder_of)
            if head and (folder := _folder_of(head[-1])):
                return folder
    return _decoded(project.name)


def _decoded(name: str) -> str:
    """Memory outlives the transcripts. Its folder's name is lossy, so the disk is asked.

    Where that fails, the name itself is the project, which keeps its memories out of the others.
    """
    if not re.fullmatch(_ENCODED_FOLDER, name):
        return ""
    top, rest = ("/", name[1:]) if name[0] == "-" else (f"{name[0]}:\\", name[3:])
    return _find_folder(top, rest) or f"/{rest}"


def _find_folder(folder: str, rest: str) -> str | None:
    if not rest:
        return folder
    with suppress(OSError):
        for entry in sorted(os.listdir(folder)):
            encoded, path = re.sub(r"[^A-Za-z0-9]", "-", entry), os.path.join(folder, entry)
            fits = f"{rest}-".startswith(f"{encoded}-") and os.path.isdir(path)
            if fits and (found := _find_folder(path, rest[len(encoded) + 1 :])):
                return found
    return None


def _installation() -> Installation:
    import shlex

    from memclaw.hosts.install import entries

    def add_hooks(settings: Table, setup: Setup) -> list[str]:
        words = [*setup.command, "hook", "claude-code"]
        # On Windows the shell may be Git Bash or PowerShell; `args` avoids both.
        invocation: Table = (
            {"command": words[0], "args": words[1:]}
            if setup.on_windows
            else {"command": shlex.join(words)}
        )
        entries.add_hooks(settings, "claude-code", invocation)
        return entries.all_hooks_disabled(settings)

    def add_server(settings: Table, setup: Setup) -> list[str]:
        entries.set_mcp_server(settings, _SERVER, setup)
        return []

    def enabled_plugins(settings: Mapping[Path, Table]) -> list[str]:
        plugins = as_record(settings[hooks.path].get("enabledPlugins"))
        return [
            f"The plugin {name} goes on recalling and capturing, with the default store. "
            f"To stop that too: claude plugin uninstall {name}"
            for name, is_enabled in plugins.items()
            if is_enabled and name.startswith("memclaw@")
        ]

    folder = entries.path_from_environment("CLAUDE_CONFIG_DIR", "~/.claude")
    hooks = entries.SettingsFile(
        folder / "settings.json",
        "JSON",
        add_hooks,
        lambda settings: entries.remove_hooks(settings, "claude-code"),
        memory_switch=("autoMemoryEnabled", False),
    )
    servers = entries.SettingsFile(
        entries.path_from_environment("CLAUDE_CONFIG_DIR", "~") / ".claude.json",
        "JSON",
        add_server,
        lambda settings: entries.remove_mcp_server(settings, _SERVER),
    )
    steps = (
        "Start a new Claude Code conversation.",
        "Bring in your history: memclaw import claude-code",
    )
    return entries.Installation(
        "Claude Code", folder, (hooks, servers), steps, program="claude", remains=enabled_plugins
    )


_WRAPPERS = Wrappers(
    # The host adds a line of its own after this tag.
    notices=("<task-notification>",),
    tags=(
        "system-reminder", "command-name", "command-message", "command-contents",
        "local-command-stdout", "local-command-stderr", "local-command-caveat", "bash-input",
        "bash-stdout", "bash-stderr", "task-notification", "teammate-message", "ide_opened_file",
        "ide_selection", "ide_diagnostics", "user-prompt-submit-hook",
    ),
    remove=_without_marks,
)  # fmt: skip
_FORMAT = TranscriptFormat(
    read_turns, _is_silent, _is_scripted, is_ephemeral=lambda _: host_saves_nothing()
)
HOST = Host(
    wrappers=_WRAPPERS,
    hook=_hook,
    sample=sample_prompt,
    install=_installation,
    history=ImportSource(
        _wants,
        _read,
        "~/.claude, a transcript or a memory folder",
        ".claude",
        ("projects",),
        "~/.claude/projects/*/{id}.jsonl",
    ),
)

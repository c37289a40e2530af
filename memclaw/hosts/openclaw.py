"""OpenClaw: its plugin's events, its sessions and workspace notes, and its settings.

Sessions are in SQLite or in the older JSONL. `install` copies openclaw_plugin/ into the state
folder and enters it in openclaw.json.
"""

from __future__ import annotations

import io
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memclaw.capture.turns import (
    Turn,
    Wrappers,
    chat_turns,
    content_text,
    digest,
    edits_made,
    parse_when,
    tools_used,
)
from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.core.scopes import GLOBAL
from memclaw.hosts.hook import FINISHED_BY, RECALLED_BY, HookCall, Payload, Reply, text_in
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import (
    MAX_RECORD_CHARS,
    MemoryFile,
    Record,
    Transcript,
    UnreadableError,
    as_record,
    as_records,
    as_text,
    input_errors,
    json_records,
    scope_of_agent,
    unpacked,
    with_head,
    with_tools_carried,
)
from memclaw.store.layout import is_markdown
from memclaw.text.encoding import read_text
from memclaw.text.roles import SCRIPT

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile
    from memclaw.hosts.install.entries import Installation, Setup, Table

_OWNERS_CHANNELS = (None, "webchat", "cli", "tui")
_CONTEXT_BLOCK = r"(?m)^.*⟦openclaw:ctx⟧[ \t]*\n(?:```.*\n(?:(?!```).*\n)*```[ \t]*\n?|(?:.+\n?)*)"
_OLDER_CONTEXT_BLOCK = (
    r"(?m)^[A-Z][\w ]{0,40} \(untrusted[\w ,]{0,30}\):\n```json\n(?:[^`\n].*\n)*```"
)
_TIME_STAMP = r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\]\s*"
_DATABASE = "openclaw-agent.sqlite"
_NOTE_TYPES = {"MEMORY.md": "reference", "USER.md": "user"}
_SETUP_FILES = (
    "AGENTS.md", "BOOT.md", "BOOTSTRAP.md", "DREAMS.md", "HEARTBEAT.md", "IDENTITY.md", "SOUL.md",
    "TOOLS.md",
)  # fmt: skip
_ROOM_MARKS = ("group", "channel", "direct", "dm", "thread", "topic")
_GROUP_FLAG = r'"is_group_chat": ?true'
_WORKSPACE = "workspace-([^/]+)/"
_MACHINE_KINDS = ("cron", "subagent", "heartbeat", "hook")
_PLUGIN_ID = "memclaw"
_ENTRY = f"plugins.entries.{_PLUGIN_ID}"
_PLUGIN_FOLDER = "memclaw-plugin"
_PLUGIN_FILES = ("package.json", "openclaw.plugin.json", "index.js")
_SHIPPED = Path(__file__).parent / "openclaw_plugin"


def _hook(call: HookCall, payload: Payload) -> Reply:
    hook, event, ctx = payload.get("hook"), payload.get("event") or {}, payload.get("ctx") or {}
    if not isinstance(hook, str) or not isinstance(event, dict) or not isinstance(ctx, dict):
        raise InvalidValueError('Its input is not {"hook": …, "event": {…}, "ctx": {…}}.')
    if not _is_from_a_person(ctx):
        return {}
    agent, run = text_in(ctx, "agentId"), call.run
    session = call.open_session(
        text_in(ctx, "sessionId") or text_in(event, "sessionId") or text_in(ctx, "sessionKey"),
        agent=None if agent == "main" else agent,
        room=_room(ctx, call.settings.injection.owner_sessions),
    )
    messages = as_records(event.get("messages"))
    turns = list(chat_turns(message for message in messages if _is_spoken(message)))
    turns = list(map(_with_voice, turns))
    key = (text_in(ctx, "sessionKey") or "").lower()
    session.is_scripted = not set(key.split(":")[2:]).isdisjoint(_MACHINE_KINDS)
    if hook == "before_prompt_build":
        said = text_in(event, "currentUserMessage")
        prompt = (text_in(event, "prompt") or "") if said is None else said
        reply = {
            "prependSystemContext": run("the snapshot", RECALLED_BY, session.snapshot),
            # OpenClaw shows this to one attempt at one turn, and leaves it out of the history.
            "prependContext": run(
                "recall", FINISHED_BY, lambda: session.recall(prompt, turns, host_keeps_it=False)
            ),
        }
        return {key: text for key, text in reply.items() if text}
    call.capture(session, turns, close=hook != "agent_end")
    if hook in ("before_compaction", "before_reset"):
        session.forget()
    return {}


def _room(ctx: Payload, owner_sessions: tuple[str, ...]) -> str | None:
    """The name of a chat that someone other than the store's owner may be in."""
    key = text_in(ctx, "sessionKey") or ""
    channel = text_in(ctx, "channel") or text_in(ctx, "messageProvider")
    parts = key.split(":")[2:]
    if parts == ["main"] or key in owner_sessions:
        return None
    # A subagent may have been started from a group.
    if channel in _OWNERS_CHANNELS and {*_ROOM_MARKS, "subagent"}.isdisjoint(parts):
        return None
    return key if parts else f"{channel}:{ctx.get('chatId') or ctx.get('channelId')}"


def _is_from_a_person(ctx: Payload) -> bool:
    provenance = ctx.get("inputProvenance")
    kind = provenance.get("kind") if isinstance(provenance, dict) else provenance
    return ctx.get("trigger") in (None, "user") and kind in (None, "external_user")


def _with_voice(turn: Turn) -> Turn:
    """A scheduled job may also speak in a person's own session."""
    is_job = turn.role == USER and _without_context(turn.text).startswith("[cron:")
    return turn._replace(voice=SCRIPT) if is_job else turn


def _without_context(text: str) -> str:
    if "⟦openclaw:ctx⟧" in text:
        text = re.sub(_CONTEXT_BLOCK, "", text)
    if " (untrusted" in text:
        text = re.sub(_OLDER_CONTEXT_BLOCK, "", text)
    text = text.strip()
    if text.startswith("[") and (stamp := re.match(_TIME_STAMP, text)):
        text = text[stamp.end() :]
    return text


def _wants(name: str) -> bool:
    *folders, file = name.split("/")
    if is_markdown(file):
        is_on_top = not folders or folders[-1].startswith("workspace")
        return is_on_top or "memory" in folders or re.match(r"\d{4}-\d\d-\d\d", file) is not None
    # Archives end in .jsonl.reset.TIME or .jsonl.deleted.TIME.
    is_session = ".jsonl" in file and not file.endswith(".lock") and ".trajectory" not in file
    return (is_session and "codex-home" not in folders) or file == _DATABASE


def _read(file: InputFile) -> Iterator[Transcript | MemoryFile]:
    if is_markdown(file.name):
        place = file.path.absolute().as_posix()
        if file.path.name in _SETUP_FILES:
            file.skip("the agent's set-up or diary, not a memory")
        elif "/memory/imports/" in place:
            file.skip("a copy of another tool's memory; import the original")
        else:
            workspace = re.match(_WORKSPACE, file.name) or re.search(
                rf"/\.openclaw/{_WORKSPACE}", place
            )
            memory = file.memory_file(type=_NOTE_TYPES.get(file.path.name, ""))
            yield memory._replace(scope=_agent_scope(workspace[1] if workspace else ""))
        return
    with file.open() as stream:
        is_database = stream.read(15) == b"SQLite format 3"
    if is_database:
        yield from _stored_sessions(file)
    elif ".jsonl.deleted." in file.path.name and "/" in file.name:
        file.skip("a deleted session; name the file itself to import it")
    else:
        head, events = with_head(file.records(), lambda event: True)
        header = head[0] if head and head[0].get("type") == "session" else {}
        id = as_text(header.get("id")) or file.path.name.partition(".jsonl")[0]
        yield from _session(file, id, _key_of_file(file.path.absolute(), id), events)


def _session(
    file: InputFile, id: str, key: tuple[str, str], events: Iterator[Record]
) -> Iterator[Transcript]:
    name, chat_type = key
    parts = set(name.lower().split(":")[2:])
    if parts.intersection(_MACHINE_KINDS):
        file.skip("a scheduled or subagent run, which no person said", id)
        return
    head, events = with_head(events, lambda event: _message(event).get("role") == USER)
    opening = content_text(_message(head[-1]).get("content")) if head else ""
    # An archive may have outlived its key, but a group's messages say what they are.
    is_group = chat_type in ("group", "channel") or (not name and re.search(_GROUP_FLAG, opening))
    room = name or id if is_group or parts.intersection(_ROOM_MARKS) else ""
    top = file.path.absolute().parent.parent
    agent = name.partition(":")[2].partition(":")[0] or (top.parent.name == "agents" and top.name)
    turns = map(_with_voice, with_tools_carried(_steps(events)))
    yield Transcript(id, turns, "", _agent_scope(agent or ""), room)


def _agent_scope(agent: str) -> str:
    return GLOBAL if agent in ("", "main") else scope_of_agent(agent)


def _message(event: Record) -> Record:
    return as_record(event.get("message")) if event.get("type") == "message" else {}


def _is_spoken(message: Record) -> bool:
    """Said by a person or the model, as opposed to a tool, another session or the gateway."""
    provenance = as_record(message.get("provenance")).get("kind")
    is_echo = message.get("model") in ("delivery-mirror", "gateway-injected")
    return (
        message.get("role") in (USER, ASSISTANT)
        and provenance in (None, "external_user")
        and not is_echo
    )


def _steps(events: Iterable[Record]) -> Iterator[Turn]:
    for event in events:
        message = _message(event)
        if _is_spoken(message):
            role = message["role"]
            when = parse_when(event.get("timestamp")) or parse_when(message.get("timestamp"))
            text = content_text(message.get("content"))
            # Event ids are too short to be unique across sessions.
            id = digest(as_text(event.get("id")), when, role, text)
            yield Turn(
                role, text, when, f"openclaw:{id}", tuple(tools_used(message)), edits_made(message)
            )
        elif event.get("type") == "compaction" and (text := as_text(event.get("summary"))):
            when = parse_when(event.get("timestamp"))
            yield Turn(SUMMARY, text, when, f"openclaw:{digest(when, text)}", is_aside=True)


def _connect(path: Path) -> sqlite3.Connection:
    # With no journal beside it the file is whole, and "immutable" creates none.
    is_in_use = any(Path(f"{path}-{suffix}").exists() for suffix in ("wal", "journal"))
    uri = f"{path.as_uri()}?mode=ro{'' if is_in_use else '&immutable=1'}"
    connection = sqlite3.connect(uri, uri=True)
    connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
    connection.row_factory = sqlite3.Row
    return connection


def _stored_sessions(file: InputFile) -> Iterator[Transcript]:
    with closing(_connect(file.path.resolve())) as database:
        sql = database.execute
        if not sql("PRAGMA table_info(transcript_events)").fetchall():
            raise UnreadableError(f"a database without transcripts; name an {_DATABASE}")
        total = sql("SELECT count(DISTINCT session_id) FROM transcript_events").fetchone()[0]
        size = file.path.stat().st_size
        for done, (id,) in enumerate(sql("SELECT DISTINCT session_id FROM transcript_events")):
            file.advance(size * done // max(total, 1))
            rows = sql("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", (id,))
            events = (event for row in rows for event in _stored_event(file, dict(row)))
            yield from _session(file, str(id), _stored_key(database, str(id)), events)


def _stored_event(file: InputFile, row: Record) -> Iterator[Record]:
    content, packed = row.get("event_json"), row.get("event_zstd")
    raw = content if isinstance(content, bytes) else as_text(content).encode()
    if not raw and isinstance(packed, bytes):
        with suppress(*input_errors()):
            raw = unpacked(io.BytesIO(packed)).read(MAX_RECORD_CHARS + 1)
    if len(raw) <= MAX_RECORD_CHARS and (event := next(json_records([raw]), None)):
        yield {"timestamp": row.get("created_at")} | event
    else:
        file.skip("a damaged or oversized event", f"{row['session_id']}:{row.get('seq')}")


def _stored_key(database: sqlite3.Connection, id: str) -> tuple[str, str]:
    """A session's key and chat type. The table's name differs between versions."""
    for table in ("session_windows", "sessions"):
        with suppress(sqlite3.OperationalError):
            for row in database.execute(f"SELECT * FROM {table} WHERE session_id = ?", (id,)):
                fields = dict(row)
                return as_text(fields.get("session_key")), as_text(fields.get("chat_type"))
    return "", ""


def _key_of_file(path: Path, id: str) -> tuple[str, str]:
    with suppress(OSError):
        listing = path.with_name("sessions.json")
        if key := _listed_keys(listing, listing.stat().st_mtime_ns).get(id):
            return key
    stored = path.parent.parent / "agent" / _DATABASE
    with suppress(sqlite3.Error), closing(_connect(stored)) as database:
        return _stored_key(database, id)
    return "", ""


@lru_cache(maxsize=1)
def _listed_keys(listing: Path, version: int) -> dict[str, tuple[str, str]]:
    try:
        sessions = as_record(json.loads(read_text(listing).text))
    except (FileError, ValueError, RecursionError):
        return {}
    return {
        as_text(entry.get("sessionId")): (key, as_text(entry.get("chatType")))
        for key, entry in sessions.items()
        if isinstance(entry, dict)
    }


def _installation() -> Installation:
    from memclaw.hosts.install import entries

    home = entries.path_from_environment("OPENCLAW_HOME", "~")
    folder = entries.path_from_environment("OPENCLAW_STATE_DIR", home / ".openclaw")
    # A copy, so that OpenClaw's config names no missing folder once the package has moved.
    plugin = folder / _PLUGIN_FOLDER
    config = entries.SettingsFile(
        entries.path_from_environment("OPENCLAW_CONFIG_PATH", folder / "openclaw.json"),
        "JSON5",
        partial(_add_plugin, plugin),
        _remove_plugin,
        memory_switch=("plugins.slots.memory", "none"),
    )
    steps = (
        "Load the plugin: openclaw gateway restart",
        f'Bring in your notes: memclaw import openclaw "{folder / "workspace"}"',
    )
    copies = tuple((plugin / name, _SHIPPED / name) for name in _PLUGIN_FILES)
    return entries.Installation("OpenClaw", folder, (config,), steps, copies)


def _add_plugin(plugin: Path, settings: Table, setup: Setup) -> list[str]:
    from memclaw.hosts.install import entries

    paths = entries.ensure(settings, "plugins.load.paths", list)
    ours = _literal(str(plugin))
    paths[:] = [path for path in paths if path == ours or not _is_our_folder(path)]
    if ours not in paths:
        paths.append(ours)
    entries.ensure(settings, _ENTRY, dict)["enabled"] = True
    entries.ensure(settings, f"{_ENTRY}.hooks", dict)["allowConversationAccess"] = True
    entries.ensure(settings, f"{_ENTRY}.config", dict)["command"] = list(
        map(_literal, setup.command)
    )
    # An empty list allows every plugin, so starting one would shut the others out.
    if (allowed := _listed(settings, "plugins.allow")) and _PLUGIN_ID not in allowed:
        allowed.append(_PLUGIN_ID)
    # The user's own restrictions are reported, never lifted.
    warnings = [
        f"{key} is false, so memclaw injects nothing. Remove that key."
        for key in ("plugins.enabled", f"{_ENTRY}.hooks.allowPromptInjection")
        if entries.look_up(settings, key) is False
    ]
    if _PLUGIN_ID in _listed(settings, "plugins.deny"):
        warnings.append("plugins.deny lists memclaw, so it is not loaded. Take it off that list.")
    if "$include" in settings or "$include" in settings["plugins"]:
        warnings.append("$include is not followed. Add memclaw to any plugins.allow list there.")
    return warnings


def _remove_plugin(settings: Table) -> None:
    from memclaw.hosts.install import entries

    entries.discard(settings, _ENTRY)
    paths = _listed(settings, "plugins.load.paths")
    paths[:] = [path for path in paths if not _is_our_folder(path)]
    allowed = _listed(settings, "plugins.allow")
    # Emptying the list would let every plugin in.
    if others := [name for name in allowed if name != _PLUGIN_ID]:
        allowed[:] = others


def _literal(text: str) -> str:
    """OpenClaw expands ${NAME} in every string of its config."""
    return re.sub(r"\$\{[A-Z_][A-Z0-9_]*\}", r"$\g<0>", text)


def _listed(settings: Table, dotted_key: str) -> list[Any]:
    from memclaw.hosts.install import entries

    value = entries.look_up(settings, dotted_key)
    return value if isinstance(value, list) else []


def _is_our_folder(path: object) -> bool:
    return isinstance(path, str) and Path(path).name == _PLUGIN_FOLDER


_WRAPPERS = Wrappers(
    remove=_without_context, signals=("HEARTBEAT_OK", "NO_REPLY", "Read HEARTBEAT.md")
)
HOST = Host(
    wrappers=_WRAPPERS,
    hook=_hook,
    empty_reply={},
    install=_installation,
    history=ImportSource(
        _wants,
        _read,
        f"~/.openclaw, its workspace, an {_DATABASE} or a session's .jsonl",
        ".openclaw",
        ("agents", "workspace", "workspace-*"),
    ),
)

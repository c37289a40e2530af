"""Reads OpenClaw's workspace notes, and its sessions in SQLite or in the older JSONL."""

from __future__ import annotations

import io
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.capture.turns import (
    Turn,
    content_text,
    digest,
    edits_made,
    parse_when,
    tools_used,
)
from memclaw.core.errors import FileError
from memclaw.core.model import SUMMARY, USER
from memclaw.core.scopes import GLOBAL
from memclaw.hosts.openclaw_messages import (
    ROOM_MARKS,
    is_incognito,
    is_machines,
    is_main,
    is_spoken,
    with_voice,
)
from memclaw.hosts.registry import INCOGNITO
from memclaw.hosts.transcripts import (
    MAX_RECORD_CHARS,
    MemoryFile,
    Record,
    Transcript,
    UnreadableError,
    as_record,
    as_text,
    input_errors,
    json_records,
    read_only_database,
    scope_of_agent,
    unpacked,
    with_head,
    with_tools_carried,
)
from memclaw.store.layout import is_markdown
from memclaw.text.encoding import read_text

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile

DATABASE = "openclaw-agent.sqlite"
_NOTE_TYPES = {"MEMORY.md": "reference", "USER.md": "user"}
_SETUP_FILES = (
    "AGENTS.md", "BOOT.md", "BOOTSTRAP.md", "DREAMS.md", "HEARTBEAT.md", "IDENTITY.md", "SOUL.md",
    "TOOLS.md",
)  # fmt: skip
_GROUP_FLAG = r'"is_group_chat": ?true'
_WORKSPACE = "workspace-([^/]+)/"


def wants(name: str) -> bool:
    *folders, file = name.split("/")
    if is_markdown(file):
        is_on_top = not folders or folders[-1].startswith("workspace")
        return is_on_top or "memory" in folders or re.match(r"\d{4}-\d\d-\d\d", file) is not None
    # Archives end in .jsonl.reset.TIME or .jsonl.deleted.TIME.
    is_session = ".jsonl" in file and not file.endswith(".lock") and ".trajectory" not in file
    return (is_session and "codex-home" not in folders) or file == DATABASE


def read(file: InputFile) -> Iterator[Transcript | MemoryFile]:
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
    if is_incognito(name):
        file.skip(INCOGNITO, id)
        return
    if is_machines(name):
        file.skip("a scheduled or subagent run, which no person said", id)
        return
    head, events = with_head(events, lambda event: _message(event).get("role") == USER)
    opening = content_text(_message(head[-1]).get("content")) if head else ""
    # An archive may have outlived its key, but a group's messages say what they are.
    is_group = chat_type in ("group", "channel") or (not name and re.search(_GROUP_FLAG, opening))
    room = name or id if is_group or (parts.intersection(ROOM_MARKS) and not is_main(name)) else ""
    top = file.path.absolute().parent.parent
    agent = name.partition(":")[2].partition(":")[0] or (top.parent.name == "agents" and top.name)
    turns = map(with_voice, with_tools_carried(_steps(events)))
    yield Transcript(id, turns, "", _agent_scope(agent or ""), room)


def _agent_scope(agent: str) -> str:
    return GLOBAL if agent in ("", "main") else scope_of_agent(agent)


def _message(event: Record) -> Record:
    return as_record(event.get("message")) if event.get("type") == "message" else {}


def _steps(events: Iterable[Record]) -> Iterator[Turn]:
    for event in events:
        message = _message(event)
        if is_spoken(message):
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


def _stored_sessions(file: InputFile) -> Iterator[Transcript]:
    with closing(read_only_database(file.path.resolve())) as database:
        sql = database.execute
        if not sql("PRAGMA table_info(transcript_events)").fetchall():
            raise UnreadableError(f"a database without transcripts; name an {DATABASE}")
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
    stored = path.parent.parent / "agent" / DATABASE
    with suppress(sqlite3.Error), closing(read_only_database(stored)) as database:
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

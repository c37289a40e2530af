"""OpenCode's messages as turns, whether its plugin sends them or its database holds them."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from memclaw.capture.edits import files_edited
from memclaw.capture.shell_calls import shell_call_names
from memclaw.capture.turns import Turn, digest, parse_when
from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.hosts.transcripts import (
    MAX_RECORD_CHARS,
    Record,
    Transcript,
    UnreadableError,
    as_record,
    as_records,
    as_scripted,
    as_text,
    json_records,
    read_only_database,
    with_tools_carried,
)

if TYPE_CHECKING:
    from memclaw.hosts.input_files import InputFile

# `opencode run` forbids what would wait for a person.
_DENIED_WHEN_HEADLESS = {"question", "plan_enter", "plan_exit"}
_UNTITLED = "New session - "


def is_headless(permissions: object) -> bool:
    denials = (rule for rule in as_records(permissions) if rule.get("action") == "deny")
    return {as_text(rule.get("permission")) for rule in denials} >= _DENIED_WHEN_HEADLESS


def turns_of(messages: Iterable[Record], *, is_scripted: bool) -> Iterator[Turn]:
    """Each message is {"info", "parts"}."""
    steps = filter(None, map(_step, messages))
    return with_tools_carried(as_scripted(map(_unquoted, steps)) if is_scripted else steps)


def _step(message: Record) -> Turn | None:
    info, parts = as_record(message.get("info")), as_records(message.get("parts"))
    role, times = info.get("role"), as_record(info.get("time"))
    # A reply that is still being written would come again with more words.
    if not (role == USER or (role == ASSISTANT and times.get("completed"))):
        return None
    text, when = "\n\n".join(filter(None, map(_words, parts))), parse_when(times.get("created"))
    # A fork copies each message under a new id, but with its time.
    id = f"opencode:{digest(role, when, text)}"
    if role == ASSISTANT and info.get("summary") is True:
        return Turn(SUMMARY, text, when, id, is_aside=True) if text else None
    tools: list[str] = []
    edited: list[str] = []
    for part in parts:
        if part.get("type") == "tool" and (name := as_text(part.get("tool"))):
            state = as_record(part.get("state"))
            given = as_record(state.get("input"))
            command = as_text(given.get("command"))
            tools += shell_call_names(name, command) if name == "bash" else (name,)
            edited += files_edited(name, given) if state.get("status") == "completed" else ()
    return Turn(role, text, when, id, tuple(tools), tuple(edited))


def _words(part: Record) -> str:
    """Injected memory and attached files are synthetic parts."""
    if part.get("type") != "text" or part.get("synthetic") or part.get("ignored"):
        return ""
    return as_text(as_record(part.get("metadata")).get("memclawTyped", part.get("text")))


def _unquoted(turn: Turn) -> Turn:
    """`opencode run` puts an argument with a space in quotes."""
    if turn.role == USER and re.fullmatch(r'"(?:\\"|[^"])*+"', turn.text) and " " in turn.text:
        return turn._replace(text=turn.text[1:-1].replace('\\"', '"'))
    return turn


def wants(name: str) -> bool:
    """A build from another channel has a database of its own."""
    return re.fullmatch(r"opencode(?:-.+)?\.db", name.rpartition("/")[2]) is not None


def read(file: InputFile) -> Iterator[Transcript]:
    with closing(read_only_database(file.path.resolve())) as database:
        if not database.execute("PRAGMA table_info(part)").fetchall():
            raise UnreadableError("a database without OpenCode's messages; name an opencode.db")
        # The oldest first, so that what a fork has copied stays with the original.
        sessions = database.execute("SELECT * FROM session ORDER BY time_created").fetchall()
        size = file.path.stat().st_size
        for done, session in enumerate(map(dict, sessions)):
            file.advance(size * done // len(sessions))
            id, title = str(session["id"]), as_text(session.get("title"))
            if session.get("parent_id"):
                file.skip("a subagent's run, which no person said", id)
                continue
            is_scripted = False
            with suppress(ValueError, RecursionError):
                is_scripted = is_headless(json.loads(as_text(session.get("permission"))))
            turns = turns_of(_stored_messages(file, database, id), is_scripted=is_scripted)
            title = "" if title.startswith(_UNTITLED) else title
            yield Transcript(
                id, turns, as_text(session.get("directory")), title=partial(str, title)
            )


def _stored_messages(
    file: InputFile, database: sqlite3.Connection, session: str
) -> Iterator[Record]:
    def records(select: str, key: object) -> Iterator[tuple[object, Record]]:
        for id, data in database.execute(select, (key,)):
            raw = data if isinstance(data, bytes) else as_text(data).encode()
            if len(raw) <= MAX_RECORD_CHARS and (record := next(json_records([raw]), None)):
                yield id, record
            else:
                file.skip("a damaged or oversized message", f"{session}:{id}")

    messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id, info in records(messages, session):
        parts = records("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", id)
        yield {"info": info, "parts": [part for _, part in parts]}

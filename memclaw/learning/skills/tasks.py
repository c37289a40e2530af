"""Reads the logs as tasks: a request, and the actions taken until the next one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from memclaw.capture.shell_calls import programs_run
from memclaw.core.notes import ASSISTANT, Header
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.sqlite_reader import SqliteReader
from memclaw.recall.library import Library
from memclaw.store.logs import LoggedTurn, parse_turns
from memclaw.store.writing import LOCK_TIMEOUT_SECONDS

MAX_ACTIONS = 80
MAX_REQUEST_CHARS = 600

_LOGS_PER_READ = 500
# What every task is full of. Matched against a name without case, hyphens and underscores.
_GENERIC = re.compile(
    r"(?:read|view|open|write|create|edit|multiedit|search|find|list|delete)(?:files?|dir\w*)?"
    r"|grep|glob|ls|cat|applypatch|strreplace\w*|notebook(?:read|edit)|viewimage"
    r"|(?:local)?shell(?:command)?|(?:power|kill)shell|bash(?:output)?|exec(?:command)?|process"
    r"|terminal|run(?:command|terminalcmd)|writestdin|wait|skill|agent|toolsearch|askuserquestion"
    r"|task(?:create|update|list|get|output|stop)?|todo\w*|updateplan|(?:enter|exit)planmode"
    r"|\w*memory(?:recall|expand|ask|search|get)|\w+:git(?:status|diff|log|show|branch)?"
)
_MENTION = re.compile(
    r"\b(?:used|using|called|invoked|ran|then|and)\s+(?:the\s+)?`?(?P<name>[a-z][\w.:-]{1,60})`?"
    r"\s+(?:skill|tool)\b"
    r"|\b(?:used|called|invoked)\s+(?:the\s+)?(?:skill:?\s+|tool:?\s+)?`?"
    r"(?P<identifier>[a-z]+(?:_[a-z0-9]+)+)\b`?"
    r"|(?P<ran>\b(?:ran|executed)\s+)?(?<!`)`(?P<command>[^`\n]{2,300})`(?!`)",
    re.IGNORECASE,
)
_NOT_NAMES = ("a", "an", "the", "this", "that", "your", "my", "another", "same", "no", "any")


class Task(NamedTuple):
    request: str
    actions: tuple[str, ...]
    path: str
    lines: tuple[int, int]
    when: datetime
    scope: str

    @property
    def source(self) -> str:
        return f"{self.path}#L{self.lines[0]}-L{self.lines[1]}"


def read_tasks(library: Library, view: View) -> list[Task]:
    """Those in view that have at least two actions, the oldest first."""
    library.require_store()
    library.index.refresh(sweep=True, patience=LOCK_TIMEOUT_SECONDS)

    def read(reader: SqliteReader) -> list[Task]:
        ids = reader.ids("log")
        tasks: list[Task] = []
        for start in range(0, len(ids), _LOGS_PER_READ):
            tasks += _tasks_of_logs(library, reader, ids[start : start + _LOGS_PER_READ])
        return tasks

    # Every scope is read, because a hidden episode hides the lines of its log too.
    tasks = [task for task in library.index.read(View(), read) if view.sees(task.scope)]
    return sorted(tasks, key=lambda task: (task.when, task.path.rpartition("/")[2], task.lines))


def _tasks_of_logs(library: Library, reader: SqliteReader, ids: list[str]) -> Iterator[Task]:
    logs = {chunk.header.id: chunk.header for chunk in reader.chunks_of(ids)}.values()
    scoped: dict[str, list[Header]] = {}
    for chunk in reader.episodes_from([log.name for log in logs if log.scope == GLOBAL]):
        if chunk.header.source and chunk.header.scope != GLOBAL:
            scoped.setdefault(chunk.header.source.log_name, []).append(chunk.header)
    for log in logs:
        turns = parse_turns(reader.text(log.id) or "")
        names_tools = any(turn.tools for turn in turns)
        for own in _split_at_requests(turns):
            if len(actions := _actions(own, names_tools)) < 2:
                continue
            first, last = own[0].line, own[-1].last_line
            owners = (
                episode.scope
                for episode in scoped.get(log.name, ())
                if (source := episode.source)
                and (source.covers(first) or first <= source.first_line <= last)
            )
            request = "" if own[0].role == ASSISTANT else own[0].text[:MAX_REQUEST_CHARS]
            when = own[0].when or log.moment.in_zone(library.zone)
            yield Task(request, actions, log.id, (first, last), when, next(owners, log.scope))


def _split_at_requests(turns: list[LoggedTurn]) -> list[list[LoggedTurn]]:
    tasks: list[list[LoggedTurn]] = []
    for turn in turns:
        if not tasks or turn.role != ASSISTANT:
            tasks.append([])
        tasks[-1].append(turn)
    return tasks


def _actions(turns: Sequence[LoggedTurn], names_tools: bool) -> tuple[str, ...]:
    """An action that is tried again at once counts once."""
    names = (
        name
        for turn in turns
        if turn.role == ASSISTANT
        for name in (turn.tools if names_tools else _mentioned(turn.text))
        if not _GENERIC.fullmatch(name.lower().replace("_", "").replace("-", ""))
    )
    # Each host has its own name for the shell.
    names = (re.sub(r"^(?:exec_command|\w*shell\w*):", "Bash:", name) for name in names)
    return tuple(name for name, _ in groupby(names))[:MAX_ACTIONS]


def _mentioned(text: str) -> Iterator[str]:
    for found in _MENTION.finditer(text):
        if found["command"]:
            programs = programs_run(found["command"], only_known=not found["ran"])
            yield from (f"Bash:{program}" for program in programs)
        elif (name := found["name"] or found["identifier"]).lower() not in _NOT_NAMES:
            yield name

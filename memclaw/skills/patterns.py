"""Finds the ordered sequences of actions that tasks repeat, within each scope."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import Any

from memclaw.capture.shell_calls import programs_run
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import ASSISTANT, Header, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.reader import SqliteReader
from memclaw.language import any_phrase
from memclaw.library.library import Library
from memclaw.skills.prefixspan import Actions, closed_patterns
from memclaw.store.files import LOCK_TIMEOUT_SECONDS
from memclaw.store.logs import LoggedTurn, parse_turns
from memclaw.store.tasks import tasks_of

MAX_PATTERNS_PER_SCOPE = 20
MAX_SOURCES = 10

# A longer form that fewer than this share of a routine's tasks take is chance, not a routine.
_LEAST_SHARE_OF_VARIANT = 0.25
# In a long history, any two common actions meet often enough. A routine accounts for this share
# of the uses of its rarest action.
_LEAST_SHARE_OF_USES = 0.2
# A look at the web may be a step of a routine, but is none on its own.
_BROWSING = re.compile(r"(?i)web[_-]?(?:search|fetch)")
# Each host has its own name for the shell.
_SHELL = re.compile(r"^(?:exec_command|(?=\w*shell)\w+):")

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


_cue = partial(any_phrase, "skill_cues")
_ARTICLE = rf"(?:{_cue('article')}\s+)?"
_MENTION = re.compile(
    rf"\b{_cue('leads to a name')}\s+{_ARTICLE}`?(?P<name>[a-z][\w.:-]{{1,60}})`?"
    rf"\s+{_cue('tool')}\b"
    rf"|\b{_cue('called')}\s+{_ARTICLE}(?:{_cue('tool')}:?\s+)?`?"
    r"(?P<identifier>[a-z]+(?:_[a-z0-9]+)+)\b`?"
    rf"|(?P<ran>\b{_cue('ran')}\s+)?(?<!`)`(?P<command>[^`\n]{{2,300}})`(?!`)",
    re.IGNORECASE,
)
_NO_NAME = re.compile(_cue("no name"))


class Pattern(NamedTuple):
    actions: Actions
    scope: str
    tasks: tuple[ToolTrace, ...]

    @property
    def sources(self) -> list[str]:
        """The lines of the latest occurrences."""
        return [task.source for task in self.tasks[-MAX_SOURCES:]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "actions": list(self.actions),
            "count": len(self.tasks),
            "scope": self.scope,
            "first": iso_utc(self.tasks[0].when),
            "last": iso_utc(self.tasks[-1].when),
            "sources": self.sources,
        }


def find_patterns(library: Library, view: View, threshold: int | None = None) -> list[Pattern]:
    """Those that stand in at least `threshold` tasks of one scope, the most frequent first."""
    if threshold is None:
        threshold = library.settings.consolidation.skill_threshold
    if threshold < 2:
        raise InvalidValueError(f"The threshold is {threshold}; a repeat needs 2 or more.")
    by_scope: dict[str, list[ToolTrace]] = {}
    for task in read_tasks(library, view):
        by_scope.setdefault(task.scope, []).append(task)
    patterns = [
        Pattern(actions, scope, tuple(tasks[number] for number in sorted(numbers)))
        for scope, tasks in by_scope.items()
        for actions, numbers in _routines(tasks, threshold)
    ]
    return sorted(patterns, key=lambda found: (-len(found.tasks), found.scope, found.actions))


def _routines(tasks: list[ToolTrace], threshold: int) -> Iterator[tuple[Actions, frozenset[int]]]:
    """One routine leaves many closed patterns. The one that explains most stands for them."""
    found = closed_patterns((task.actions for task in tasks), threshold)
    uses = Counter(action for task in tasks for action in set(task.actions))
    candidates = [
        actions
        for actions, holders in found.items()
        if len(set(actions)) > 1
        and not all(map(_BROWSING.fullmatch, actions))
        and len(holders) >= _LEAST_SHARE_OF_USES * min(uses[action] for action in actions)
    ]

    candidates.sort(
        key=lambda actions: (-len(found[actions]) * (len(set(actions)) - 1), len(actions))
    )
    kept: list[Actions] = []
    for actions in candidates:
        if not any(_is_variant(actions, other, found, threshold) for other in kept):
            kept.append(actions)
            yield actions, found[actions]
        if len(kept) == MAX_PATTERNS_PER_SCOPE:
            return


def _is_variant(
    actions: Actions, routine: Actions, found: dict[Actions, frozenset[int]], threshold: int
) -> bool:
    own, theirs = found[actions], found[routine]
    if own != theirs and set(actions).isdisjoint(routine):
        return False
    if len(own - theirs) >= max(threshold, _LEAST_SHARE_OF_VARIANT * len(own)):
        return False
    adds_steps = len(set(actions)) > len(set(routine))
    return not adds_steps or len(own) < _LEAST_SHARE_OF_VARIANT * len(theirs)


class ToolTrace(NamedTuple):
    """The actions that one task took, and where it stands."""

    request: str
    actions: tuple[str, ...]
    path: str
    lines: tuple[int, int]
    when: datetime
    scope: str

    @property
    def source(self) -> str:
        return f"{self.path}#L{self.lines[0]}-L{self.lines[1]}"


def read_tasks(library: Library, view: View) -> list[ToolTrace]:
    """Those in view that have at least two actions, the oldest first."""
    library.require_store()
    library.index.refresh(sweep=True, patience=LOCK_TIMEOUT_SECONDS)

    def read(reader: SqliteReader) -> list[ToolTrace]:
        ids = reader.ids("log")
        tasks: list[ToolTrace] = []
        for start in range(0, len(ids), _LOGS_PER_READ):
            tasks += _tasks_of_logs(library, reader, ids[start : start + _LOGS_PER_READ])
        return tasks

    # Every scope is read, because a hidden episode hides the lines of its log too.
    tasks = [task for task in library.index.read(View(), read) if view.sees(task.scope)]
    return sorted(tasks, key=lambda task: (task.when, task.path.rpartition("/")[2], task.lines))


def _tasks_of_logs(library: Library, reader: SqliteReader, ids: list[str]) -> Iterator[ToolTrace]:
    logs = {chunk.header.id: chunk.header for chunk in reader.chunks_of(ids)}.values()
    scoped: dict[str, list[Header]] = {}
    for chunk in reader.episodes_from([log.name for log in logs if log.scope == GLOBAL]):
        if chunk.header.source and chunk.header.scope != GLOBAL:
            scoped.setdefault(chunk.header.source.log_name, []).append(chunk.header)
    for log in logs:
        turns = parse_turns(reader.text(log.id) or "")
        names_tools = any(turn.tools for turn in turns)
        for task in tasks_of(turns):
            if len(actions := _actions(task.turns, names_tools)) < 2:
                continue
            first, last, opening = task.line, task.last_line, task.turns[0]
            owners = (
                episode.scope
                for episode in scoped.get(log.name, ())
                if (source := episode.source)
                and (source.covers(first) or first <= source.first_line <= last)
            )
            request = task.request[:MAX_REQUEST_CHARS]
            when = opening.when or log.moment.in_zone(library.zone)
            yield ToolTrace(request, actions, log.id, (first, last), when, next(owners, log.scope))


def _actions(turns: Sequence[LoggedTurn], names_tools: bool) -> tuple[str, ...]:
    """An action that is tried again at once counts once."""
    names = (
        name
        for turn in turns
        if turn.role == ASSISTANT
        for name in (turn.tools if names_tools else _mentioned(turn.text))
        if not _GENERIC.fullmatch(name.lower().replace("_", "").replace("-", ""))
    )
    names = (_SHELL.sub("Bash:", name) for name in names)
    return tuple(name for name, _ in groupby(names))[:MAX_ACTIONS]


def _mentioned(text: str) -> Iterator[str]:
    for found in _MENTION.finditer(text):
        if found["command"]:
            programs = programs_run(found["command"], only_known=not found["ran"])
            yield from (f"Bash:{program}" for program in programs)
        elif not _NO_NAME.fullmatch((name := found["name"] or found["identifier"]).lower()):
            yield name

"""Finds the ordered sequences of actions that tasks repeat, within each scope."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from memclaw.core.errors import InvalidValueError
from memclaw.core.notes import iso_utc
from memclaw.core.scopes import View
from memclaw.learning.skills.prefixspan import Actions, closed_patterns
from memclaw.learning.skills.tasks import Task, read_tasks
from memclaw.recall.library import Library

MAX_PATTERNS_PER_SCOPE = 20
MAX_SOURCES = 10

# A longer form that fewer than this share of a routine's tasks take is chance, not a routine.
_LEAST_SHARE_OF_VARIANT = 0.25
# In a long history, any two common actions meet often enough. A routine accounts for this share
# of the uses of its rarest action.
_LEAST_SHARE_OF_USES = 0.2
# A look at the web may be a step of a routine, but is none on its own.
_BROWSING = re.compile(r"(?i)web[_-]?(?:search|fetch)")


class Pattern(NamedTuple):
    actions: Actions
    scope: str
    tasks: tuple[Task, ...]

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
    by_scope: dict[str, list[Task]] = {}
    for task in read_tasks(library, view):
        by_scope.setdefault(task.scope, []).append(task)
    patterns = [
        Pattern(actions, scope, tuple(tasks[number] for number in sorted(numbers)))
        for scope, tasks in by_scope.items()
        for actions, numbers in _routines(tasks, threshold)
    ]
    return sorted(patterns, key=lambda found: (-len(found.tasks), found.scope, found.actions))


def _routines(tasks: list[Task], threshold: int) -> Iterator[tuple[Actions, frozenset[int]]]:
    """One routine leaves many closed patterns. The one that explains most stands for them."""
    found = closed_patterns((task.actions for task in tasks), threshold)
    uses = Counter(action for task in tasks for action in set(task.actions))
    telling = [
        actions
        for actions, holders in found.items()
        if len(set(actions)) > 1
        and not all(map(_BROWSING.fullmatch, actions))
        and len(holders) >= _LEAST_SHARE_OF_USES * min(uses[action] for action in actions)
    ]

    telling.sort(key=lambda actions: (-len(found[actions]) * (len(set(actions)) - 1), len(actions)))
    kept: list[Actions] = []
    for actions in telling:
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

"""What the steps of one consolidation run share: its changes, and the record of past ones."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal, TypedDict

from memclaw.core.errors import FileError, MemclawError
from memclaw.core.records import NamedTuple
from memclaw.library.library import Library
from memclaw.providers.llm import ChatModel
from memclaw.store.files import write_atomically

ChangeKind = Literal[
    "episode", "redone", "log", "fact", "superseded", "pending", "merged", "linked", "clues",
    "stale", "fresh", "flagged", "unflagged", "promoted", "outdated",
]  # fmt: skip

STATE_FILE = "upkeep.json"

_BEGUN, _DONE, _UNDOING = "begun", "done", "undoing"


class StoreChange(TypedDict):
    """`sources` are the log lines that `detail` draws on."""

    kind: ChangeKind
    path: str
    detail: str
    scope: str
    sources: list[str]


class Run:
    """A step writes atomically, derives what it writes from the files alone, and never puts the
    time of the run into a file. So a rerun after a kill ends where an unbroken run would have."""

    def __init__(self, library: Library, now: datetime, model: ChatModel | None = None) -> None:
        self.library, self.root, self.settings = library, library.root, library.settings
        self.now, self.model = now, model
        self.changes: list[StoreChange] = []
        # Why something could not be done. One bad file never stops the rest.
        self.failures: list[str] = []
        # The notes that upkeep has written, and those that it found it may not write.
        self.edited: set[str] = set()
        self.read_only: set[str] = set()

    def note(
        self, kind: ChangeKind, path: str, detail: str, scope: str, sources: Iterable[str] = ()
    ) -> None:
        self.changes.append(
            StoreChange(kind=kind, path=path, detail=detail, scope=scope, sources=list(sources))
        )


class Action(NamedTuple):
    """Once performed, the keys of `records` are done and those of `forgets` unknown."""

    perform: Callable[[], None]
    records: Sequence[str] = ()
    forgets: Sequence[str] = ()


def key_of(*parts: object) -> str:
    """A digest, so that a purged memory leaves no word here."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


@contextmanager
def reporting_failure(run: Run) -> Iterator[None]:
    """One bad file never stops the rest."""
    try:
        yield
    except MemclawError as error:
        if str(error) not in run.failures[-20:]:
            run.failures.append(str(error))


def done_keys(root: Path, step: str) -> Collection[str]:
    """What upkeep has done in a step, or has begun."""
    return _read_steps(root / STATE_FILE).get(step, {})


def _read_steps(path: Path) -> dict[str, dict[str, str]]:
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        return {step: dict(states) for step, states in stored.items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        fix = "Repair or remove it; without it, upkeep repeats changes that you undid."
        raise FileError(STATE_FILE, f"cannot be read ({error})", fix=fix) from error


class UpkeepState:
    """Records what upkeep has done, so that what the user undoes stays undone.

    A change is recorded as begun before it is made and as done after. Only a done one is never
    repeated, so a kill between the two is not taken for the user's undoing.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._path = run, run.root / STATE_FILE
        self._steps = _read_steps(self._path)

    def is_done(self, step: str, key: str) -> bool:
        return self._steps.get(step, {}).get(key) == _DONE

    def knows(self, step: str, key: str) -> bool:
        return key in self._steps.get(step, ())

    def drop_begun(self, step: str, *, keep: Collection[str]) -> None:
        """For a step that works in several rounds: forgets what a killed run never got to."""
        states = self._steps.get(step, {})
        self._save(step, {k: s for k, s in states.items() if s != _BEGUN or k in keep})

    def carry_out(self, step: str, actions: Sequence[Action]) -> None:
        before = self._steps.get(step, {})
        states = dict(before)
        for action in actions:
            states |= dict.fromkeys(action.forgets, _UNDOING)
            states |= dict.fromkeys(action.records, _BEGUN)
        self._save(step, states)
        outcome = dict(states)
        for action in actions:
            with reporting_failure(self._run):
                try:
                    action.perform()
                except MemclawError:
                    outcome |= dict.fromkeys(action.records, _UNDOING)
                    touched = (*action.records, *action.forgets)
                    outcome |= {key: _DONE for key in touched if before.get(key) == _DONE}
                    raise
        self._save(step, {key: _DONE for key, state in outcome.items() if state != _UNDOING})

    def _save(self, step: str, states: dict[str, str]) -> None:
        if states != self._steps.get(step, {}):
            self._steps[step] = states
            write_atomically(self._path, json.dumps(self._steps, indent=1, sort_keys=True) + "\n")

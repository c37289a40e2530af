"""Turns that a hook could not log in time wait in journal/, for the next hook to log them."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

from memclaw.capture.turns import Conversation, Turn, parse_when
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, locked, move, remove, write_atomically
from memclaw.store.journal import JOURNAL, WAITING_SUFFIX
from memclaw.store.off_record import gather_off_entries

_FOLDER = Path(JOURNAL, "waiting")


def set_aside(root: Path, conversation: Conversation, turns: Iterable[Turn], close: bool) -> None:
    """The turns are cleaned already. Needs no lock, since each call has a file of its own."""
    now = current_time()
    rows = [(t.role, t.text, (t.when or now).isoformat(), *t[4:]) for t in turns]
    name = f"{time.time_ns():020}-{os.getpid()}{WAITING_SUFFIX}"
    batch = {"conversation": conversation, "turns": rows, "close": close}
    write_atomically(root / _FOLDER / name, json.dumps(batch), durable=False)


def log_waiting_turns(
    root: Path, *, only_failing_for: str | None = None, timeout: float = LOCK_TIMEOUT_SECONDS
) -> list[str]:
    """Oldest first. Returns warnings, among them the failures of other conversations than
    `only_failing_for`, whose newer turns must not overtake those that wait."""
    gather_off_entries(root)
    folder, warnings = root / _FOLDER, []
    if not any(folder.glob(f"*{WAITING_SUFFIX}")):
        return []
    from memclaw.capture.recorder import record

    with locked(root, timeout=timeout):
        for path in sorted(folder.glob(f"*{WAITING_SUFFIX}")):
            try:
                owner, turns, close = _read(path)
            except (ValueError, KeyError, TypeError):
                move(path, damaged := path.with_suffix(".damaged"))
                warnings.append(f"{damaged}: these turns are damaged, and were not logged.")
                continue
            try:
                record(root, owner, turns, (), close=close)
                remove(path)
            except FileError as error:
                if only_failing_for in (None, owner.id):
                    raise
                warnings.append(str(error))
    return list(dict.fromkeys(warnings))


def _read(path: Path) -> tuple[Conversation, list[Turn], bool]:
    batch = json.loads(path.read_bytes())
    turns = [
        Turn(role, text, parse_when(when), None, tuple(tools), *rest)
        for role, text, when, tools, *rest in batch["turns"]
    ]
    return Conversation(*batch["conversation"]), turns, batch["close"]

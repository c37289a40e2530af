"""What hooks remember about a conversation from one call to the next, in journal/."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memclaw.capture.turns import Conversation, Turn, parse_when, spoken_text
from memclaw.core.errors import FileError
from memclaw.store.files import locked, move, remove, write_atomically
from memclaw.store.journal import JOURNAL, WAITING_SUFFIX
from memclaw.store.logs import conversation_mark

KEPT_SECONDS = 30 * 86400


class ConversationState:
    """Losing it costs a repeated injection and a second reading of the transcript, no more."""

    def __init__(self, root: Path, conversation: str | None) -> None:
        self._folder = root / JOURNAL / "conversations"
        self._name = conversation and conversation_mark(conversation).strip("_-")

    def read(self, topic: str) -> dict[str, Any]:
        if self._name:
            with suppress(OSError, ValueError, TypeError):
                return dict(json.loads((self._folder / f"{self._name}.{topic}").read_bytes()))
        return {}

    def write(self, topic: str, value: dict[str, Any]) -> None:
        if self._name:
            text = json.dumps(value, ensure_ascii=False)
            write_atomically(self._folder / f"{self._name}.{topic}", text, durable=False)

    def forget_old_conversations(self) -> None:
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                    os.unlink(entry.path)


_FOLDER = Path(JOURNAL, "waiting")


def set_aside(root: Path, conversation: Conversation, turns: Iterable[Turn], close: bool) -> None:
    """Needs no lock, since each call has a file of its own."""
    now = datetime.now(UTC)
    rows = [
        (turn.role, spoken_text(turn.text), (turn.when or now).isoformat(), turn.tools)
        for turn in turns
    ]
    name = f"{time.time_ns():020}-{os.getpid()}{WAITING_SUFFIX}"
    batch = {"conversation": conversation, "turns": rows, "close": close}
    write_atomically(root / _FOLDER / name, json.dumps(batch), durable=False)


def log_waiting_turns(root: Path, conversation: str | None, wait_until: float) -> list[str]:
    """Oldest first. Returns warnings, but fails if `conversation` itself still has turns waiting,
    because its newer ones must not overtake them."""
    folder, warnings = root / _FOLDER, []
    if not any(folder.glob(f"*{WAITING_SUFFIX}")):
        return []
    from memclaw.capture.recorder import record

    def patience() -> float:
        return max(0.0, wait_until - time.monotonic())

    with locked(root, "waiting", patience()):
        for path in sorted(folder.glob(f"*{WAITING_SUFFIX}")):
            try:
                owner, turns, close = _read(path)
            except (ValueError, KeyError, TypeError):
                move(path, damaged := path.with_suffix(".damaged"))
                warnings.append(f"{damaged}: these turns are damaged, and were not logged.")
                continue
            try:
                record(root, owner, turns, close=close, timeout=patience())
                remove(path)
            except FileError as error:
                if owner.id == conversation:
                    raise
                warnings.append(str(error))
    return list(dict.fromkeys(warnings))


def _read(path: Path) -> tuple[Conversation, list[Turn], bool]:
    batch = json.loads(path.read_bytes())
    turns = [
        Turn(role, text, parse_when(when), tools=tuple(tools))
        for role, text, when, tools in batch["turns"]
    ]
    return Conversation(*batch["conversation"]), turns, batch["close"]

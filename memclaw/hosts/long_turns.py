"""Turns that are too long to redact within a hook's deadline.

Nothing unredacted may be stored, so a hook notes only where they stand in the host's transcript.
A command without a deadline logs them from there.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from memclaw.capture.turns import (
    LONG_TURN_CHARS,
    Conversation,
    Turn,
    digest,
)
from memclaw.core.records import NamedTuple
from memclaw.hosts import claude_code, codex
from memclaw.hosts.registry import all_wrappers, load_host
from memclaw.hosts.state import ConversationState, offset_of
from memclaw.hosts.transcripts import as_scripted
from memclaw.store.files import locked, remove, write_atomically
from memclaw.store.journal import JOURNAL, WAITING_SUFFIX
from memclaw.store.layout import TOMBSTONES_FILE
from memclaw.store.off_record import OFF_RECORD

MAX_DEFERRED_BYTES = 256 * 2**20

_FOLDER = Path(JOURNAL, "deferred")
_READERS = {"claude-code": claude_code.read_turns, "codex": codex.read_turns}
_LEFT_OUT = "[A turn was too long to be logged in time.]"


class Deferred(NamedTuple):
    """Whole lines of a transcript. `check` tells whether the file is still the same."""

    path: str
    start: int
    offset: int
    check: int
    is_scripted: bool


def defer(root: Path, conversation: Conversation, lines: Deferred) -> str:
    """Returns a warning that says so."""
    size = lines.offset - lines.start
    if size > MAX_DEFERRED_BYTES:
        return f"{lines.path} has a line over the limit of 256 MB, which is not logged."
    command = "import"
    if conversation.channel in _READERS:
        name = f"{digest(conversation.id)}-{lines.start:015}{WAITING_SUFFIX}"
        write_atomically(root / _FOLDER / name, json.dumps([conversation, lines]), durable=False)
        command = "consolidate"
    return (
        f"{lines.path} has {size / 2**20:.1f} MB that are too long for a hook's deadline. "
        f"`memclaw {command}` logs them."
    )


def log_deferred_turns(root: Path) -> list[str]:
    """Returns a warning for each that cannot be logged."""
    warnings = []
    for note in sorted((root / _FOLDER).glob(f"*{WAITING_SUFFIX}")):
        try:
            owner, lines = json.loads(note.read_bytes())
            _log(root, Conversation(*owner), Deferred(*lines))
        except (OSError, ValueError, TypeError, KeyError) as error:
            warnings.append(
                f"A long turn was not logged: {error}. `memclaw import` takes it from a transcript."
            )
        remove(note)
    return warnings


def _log(root: Path, conversation: Conversation, lines: Deferred) -> None:
    from memclaw.capture.recorder import record
    from memclaw.capture.seen_turns import SeenTurns

    # Whether a turn is held back can depend on those around it, which are not read here.
    with locked(root), closing(SeenTurns(root, conversation.id)) as seen:
        if seen.held_back.has_gaps() or ConversationState(root, conversation.id).read("off"):
            raise ValueError(f"a part of {lines.path} was made with capture off, or was purged")
    with open(lines.path, "rb") as file:
        if not offset_of(file, lines._asdict()):
            raise ValueError(f"{lines.path} was rewritten")
        file.seek(lines.start)
        records = file.read(lines.offset - lines.start).split(b"\n")
    turns = _READERS[conversation.channel](records)
    wrappers = all_wrappers(load_host(conversation.channel))
    record(root, conversation, as_scripted(turns) if lines.is_scripted else turns, wrappers)


def shortened(root: Path, turns: Iterable[Turn], ends_of: Callable[[str], str]) -> Iterator[Turn]:
    """With only the two ends of each long turn. A turn that is told a second time may be one that
    is held back, and its ends would not be recognised."""
    holds_back = any((root / name).exists() for name in (OFF_RECORD, TOMBSTONES_FILE))
    for turn in turns:
        if len(turn.text) <= LONG_TURN_CHARS:
            yield turn
        elif holds_back and not turn.is_live:
            yield turn._replace(text=_LEFT_OUT)
        else:
            yield turn._replace(text=ends_of(turn.text))

"""Writes a conversation's turns to logs/, each exactly once."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from memclaw.capture.instructions import save_standing_instructions
from memclaw.capture.seen_turns import Deduplicator, SeenTurns
from memclaw.capture.turns import Conversation, Turn, Wrappers, spoken_turns
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.core.model import USER, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, edit_text, locked, write_atomically
from memclaw.store.frontmatter import compose, read_frontmatter, with_field
from memclaw.store.logs import LoggedTurn, conversation_mark, log_name, render_turn, turns_as_saved
from memclaw.store.projects import path_in_project
from memclaw.text.encoding import UTF8, clean, read_text, well_formed
from memclaw.text.secrets import redact

# A log is replaced whole, so that a kill never leaves half a turn. Starting a new one at this
# size keeps that, and indexing it again, as cheap at turn 2,000 as at turn 2.
MAX_LOG_CHARS = 16_000
# After this pause a new log begins, so that a log's date is true of all its turns.
MAX_PAUSE = timedelta(hours=6)
MAX_EDITED_FILES = 40
MAX_NAME_CHARS = 250


class Recorded(NamedTuple):
    added: int = 0
    known: int = 0
    # The ids of the standing instructions that were saved.
    memories: tuple[str, ...] = ()
    # The number of the conversation's latest log.
    part: int = 0
    # How many turns were made while capture was off.
    off: int = 0


def record(
    root: Path,
    conversation: Conversation,
    turns: Iterable[Turn],
    wrappers: tuple[Wrappers, ...],
    *,
    close: bool = False,
    timeout: float = LOCK_TIMEOUT_SECONDS,
) -> Recorded:
    """Cleans, redacts and appends the new turns. `close` marks the log as finished."""
    spoken = list(spoken_turns(turns, wrappers))  # slow, so no other writer waits for it
    with locked(root, timeout=timeout):
        try:
            with closing(SeenTurns(root, conversation.id)) as seen:
                return _Recorder(root, conversation, seen).run(spoken, close)
        except sqlite3.Error as error:
            fix = "Check the free disk space, or delete this file; it is rebuilt from the logs."
            raise FileError(
                root / "index/turns.db", f"cannot be used ({error})", fix=fix
            ) from error


def set_title(
    root: Path, conversation: str, title: str, timeout: float = LOCK_TIMEOUT_SECONDS
) -> None:
    """On the logs that have a line for it, and are not consolidated yet."""
    title = " ".join(_name(clean(title)).split())

    def titled(text: str) -> str:
        has_line = "\ntitle:" in text.partition("\n---\n")[0]
        changed = with_field(text, "title", title) if has_line else text
        return changed if changed.count("\n") == text.count("\n") else text

    with locked(root, timeout=timeout), closing(SeenTurns(root, conversation)) as seen:
        for name in () if seen.held_back.has_gaps() else seen.logs(conversation_mark(conversation)):
            path = root / "logs" / name
            if path.exists() and titled(text := read_text(path).text) != text:
                edit_text(path, titled)


def _name(text: str | None) -> str:
    """Redacted before the last cut, which could leave half of a secret unrecognised."""
    return redact(well_formed((text or "")[: 20 * MAX_NAME_CHARS])).strip()[:MAX_NAME_CHARS]


class _Recorder:
    def __init__(self, root: Path, conversation: Conversation, seen: SeenTurns) -> None:
        self._root, self._conversation, self._seen = root, conversation, seen
        self._part, self._name = seen.last_log(conversation_mark(conversation.id)) or (0, "")
        self._text = (seen.text_of(self._name) or "") if self._name else ""
        logged = turns_as_saved(self._text)
        self._count = len(logged)
        self._last_time = logged[-1].when if logged else None
        last_content = logged[-1].keys[0] if logged and logged[-1].keys else None
        self._deduplicator = Deduplicator(seen, conversation.id, last_content)
        path = root / "logs" / self._name
        # Writing a log that was saved in another encoding would change its earlier turns.
        self._is_open = bool(logged) and path.exists() and read_text(path).encoding == UTF8
        self._unsaved: list[str] = []
        self._instructions: list[tuple[Turn, int, str]] = []
        self._memories: list[str] = []

    def run(self, turns: Iterable[Turn], close: bool) -> Recorded:
        added, when = 0, None
        for turn, keys in self._deduplicator.new_turns(turns):
            when = turn.when or when or current_time()
            self._append(turn._replace(when=when), keys, when)
            added += 1
        self._seen.held_back.save()
        self._save(close)
        known, off = self._deduplicator.known, self._deduplicator.off
        return Recorded(added, known, tuple(self._memories), self._part, off)

    def _append(self, turn: Turn, keys: tuple[str, ...], when: datetime) -> None:
        paused = self._last_time is not None and abs(when - self._last_time) > MAX_PAUSE
        # A question stays with its answer, unless the answer runs on and on.
        is_full = len(self._text) > MAX_LOG_CHARS * (1 if turn.role == USER else 2)
        if not self._is_open or paused or is_full or (not self._unsaved and self._is_finished()):
            self._save(close=False)
            turn = turn._replace(voice=turn.voice or self._voice_carried_over(when))
            self._begin(when)
        first_line = self._text.count("\n") + 2
        paths = (path_in_project(path, self._conversation.folder) for path in turn.edited)
        edited = tuple(dict.fromkeys(filter(None, map(_name, paths))))[:MAX_EDITED_FILES]
        branch = _name(turn.branch) if turn.role == USER else ""
        logged = LoggedTurn(turn.role, when, turn.text, keys, turn.tools)
        self._text += render_turn(logged._replace(edited=edited, branch=branch, voice=turn.voice))
        self._unsaved += keys
        self._count, self._last_time = self._count + 1, when
        if turn.role == USER:
            last_line = self._text.count("\n")
            source = f"logs/{self._name}#L{first_line}-L{last_line}"
            self._instructions.append((turn, len(self._text), source))

    def _voice_carried_over(self, when: datetime) -> str:
        """A new log does not hold the start of a game that still goes on."""
        if not self._text:
            return ""
        from memclaw.text.voices import voice_after

        return voice_after(turns_as_saved(self._text), when)

    def _is_finished(self) -> bool:
        fields = read_frontmatter(self._text, self._name).fields
        is_done = "true" in (fields.get("processed"), fields.get("closed"))
        return is_done or (fields.get("scope") or GLOBAL) != self._conversation.scope

    def _begin(self, when: datetime) -> None:
        id, channel, scope, _ = self._conversation
        self._part += 1
        self._name, self._count, self._is_open = log_name(id, channel, self._part, when), 0, True
        fields = {
            "timestamp": iso_utc(when),
            "channel": channel,
            "scope": None if scope == GLOBAL else scope,
            "message_count": 0,
            "metadata": {"conversation": redact(well_formed(id))[:200]},
            "closed": False,
            "processed": False,
        }
        # The title's line is there from the start, so that a late one moves no turn.
        head = compose(fields, "").replace("\nchannel:", '\ntitle: ""\nchannel:', 1)
        self._text = head.removesuffix("\n")

    def _save(self, close: bool) -> None:
        path = self._root / "logs" / self._name
        if not self._unsaved:
            if close and self._is_open and "\nclosed: false\n" in self._text:
                edit_text(path, lambda text: with_field(text, "closed", True))
            self._seen.after_writing(self._name, ())
            return
        # These go first: once the turn is logged, nothing looks at it again.
        for turn, end, source in self._instructions:
            self._memories += save_standing_instructions(
                self._root, turn, self._text[:end], self._conversation.scope, source
            )
        self._text = with_field(self._text, "message_count", self._count)
        self._text = with_field(self._text, "closed", True) if close else self._text
        self._seen.before_writing(self._name)
        write_atomically(path, self._text)
        self._seen.after_writing(self._name, self._unsaved)
        self._deduplicator.saved(self._unsaved)
        self._unsaved, self._instructions = [], []

"""Knows the turns that must never be logged: those made while capture was off, and purged ones.

A turn may come again from a transcript, a fork or a resent history, under another id or none.
So each is known by several digests, of which any one is enough.
"""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from memclaw.capture.turns import SHORT_REPLY_CHARS, Turn, digest, parse_when
from memclaw.core.clock import current_time
from memclaw.core.model import ASSISTANT, SUMMARY
from memclaw.store.layout import TOMBSTONES_FILE
from memclaw.store.logs import LoggedTurn, conversation_mark, mark_and_part
from memclaw.store.off_record import (
    OFF_RECORD,
    OffEntry,
    add_off_entry,
    gather_off_entries,
    off_entries,
    read_record,
    recorded_keys,
)
from memclaw.store.tombstones import read_tombstones

# Copies of the two records, so that a hook reads only what they have gained.
SCHEMA = """
CREATE TABLE IF NOT EXISTS records (name TEXT PRIMARY KEY, stamp TEXT, size INT, crc INT);
CREATE TABLE IF NOT EXISTS off (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS off_words (words TEXT, mark TEXT, PRIMARY KEY (words, mark));
CREATE TABLE IF NOT EXISTS off_replies (mark TEXT PRIMARY KEY, since REAL);
CREATE TABLE IF NOT EXISTS purged (key TEXT PRIMARY KEY, at REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS purged_logs (mark TEXT, part INT, PRIMARY KEY (mark, part));
"""
_STEP_BYTES = 200_000


def note_off_turns(
    root: Path, conversation: str, turns: Sequence[Turn], latest: Turn | None = None
) -> None:
    """The turns are cleaned as for a log. `latest` is the last turn of the transcript, if they
    come from a hook."""
    mark, keys, opened, closed = conversation_mark(conversation), set[str](), [], []
    for previous, turn, following in in_context(turns):
        keys.update(_keys(mark, None, turn, following))
        if turn.id or (following and turn.role != ASSISTANT):
            closed += [_words(turn)] * (turn.role != ASSISTANT or following is None)
        elif turn.role != ASSISTANT or not (previous or following):
            opened += [_words(turn)] * (latest is None or _words(latest) != _words(turn))
    if turns:
        new = tuple(sorted(keys - recorded_keys(root, mark)))
        at = current_time().timestamp()
        add_off_entry(root, OffEntry(mark, at, new, tuple(opened), tuple(dict.fromkeys(closed))))


def keys_to_forget(log_name: str, turn: LoggedTurn) -> set[str]:
    """What a purge's tombstone needs, so that no route brings this turn back."""
    keys, words = set(turn.keys), _words(turn)
    if turn.text:
        keys.add(words)
        keys.update([digest(words, _minute(turn.when))] if turn.when else ())
    if place := mark_and_part(log_name):
        keys.add(_conversation_key(place[0]))
    return keys


def keys_of_same_turn(turn: LoggedTurn) -> set[str]:
    """Those of `keys_to_forget` that this very turn would have, and not its words said again."""
    minutes = [_minute(turn.when) + step for step in (-1, 0, 1)] if turn.when else []
    return {*turn.keys[1:], *(digest(_words(turn), minute) for minute in minutes)}


def in_context(turns: Iterable[Turn]) -> Iterator[tuple[Turn | None, Turn, Turn | None]]:
    """Each turn with the one before and the one after it."""
    previous = turn = None
    for following in turns:
        if turn:
            yield previous, turn, following
        previous, turn = turn, following
    if turn:
        yield previous, turn, None


class HeldBack:
    """Judges one conversation's turns, in their order. The caller holds the store's lock."""

    def __init__(self, root: Path, connection: sqlite3.Connection, conversation: str) -> None:
        self._root, self._connection, self._sql = root, connection, connection.execute
        self._mark = conversation_mark(conversation)
        gather_off_entries(root)
        self._copy_off_record()
        self._copy_tombstones()
        self._has_off = self._one("SELECT 1 FROM off") is not None
        self._has_purged = self._one("SELECT 1 FROM purged") is not None
        # While the last prompt was off, so is every reply. None if it was not.
        self._since = self._one("SELECT since FROM off_replies WHERE mark = ?", self._mark)
        self._saved_since = self._since
        self._found: set[str] = set()
        self._closed: set[str] = set()

    def last_purged_part(self) -> int:
        return int(self._one("SELECT max(part) FROM purged_logs WHERE mark = ?", self._mark) or 0)

    def has_gaps(self) -> bool:
        """A summary or a title of such a conversation could tell what was held back."""
        key = _conversation_key(self._mark)
        return bool(self._found) or self._is_off_key(key) or self.is_purged_key(key)

    def is_purged_key(self, key: str) -> bool:
        return self._purged_at(key) is not None

    def is_off(
        self, previous: Turn | None, turn: Turn, following: Turn | None, *, is_logged: bool
    ) -> bool:
        """A turn that `is_logged` was heard with capture on, whatever its words."""
        if turn.role == SUMMARY:
            is_off = not is_logged and (self.has_gaps() or self._is_off_key(_words(turn)))
        elif not self._has_off:
            return False
        else:
            is_off = bool(turn.id) and self._is_off_key(digest("id", turn.id))
            if not (is_off or is_logged or turn.is_live):
                is_off = self._has_off_words(previous, turn, following)
            # A turn that had to wait for a lock may be older than the switch.
            is_older = turn.is_live and turn.when and turn.when.timestamp() < (self._since or 0)
            if turn.role == ASSISTANT or turn.is_aside:
                is_off = is_off or not (self._since is None or is_logged or is_older)
            elif not is_older:
                self._since = (self._since or 0) if is_off else None
        if is_off:
            self._found.update(_keys(self._mark, None, turn, following))
        return is_off

    def is_purged(
        self, content: str, previous: Turn | None, turn: Turn, following: Turn | None
    ) -> bool:
        """`content` is the turn's first key. What is said again after a purge is a new turn."""
        if not self._has_purged or (turn.is_live and not turn.when):
            return False
        words, keys = _words(turn), []
        around = (_words(other) for other in (previous, following) if other and other.text)
        is_amid_purged = any(map(self.is_purged_key, around))
        if turn.id or _is_long(turn) or is_amid_purged:
            keys.append(content)
        if (turn.id or turn.when) and (_is_long(turn) or is_amid_purged):
            keys.append(words)
        if turn.when:  # a hook's clock and a transcript's differ a little
            keys += [digest(words, _minute(turn.when) + step) for step in (-1, 0, 1)]
        at = max((at for key in keys if (at := self._purged_at(key)) is not None), default=None)
        # An import gives an undated turn the time of its file, which says nothing.
        when = turn.when if turn.is_live or not turn.id else None
        is_newer = at is not None and when and when.timestamp() > at + 1
        if at is None or is_newer:
            return False
        self._found.add(_conversation_key(self._mark))
        return True

    def save(self) -> None:
        """Adds the ids by which turns came again, so that their own forks know them too."""
        new = tuple(sorted(key for key in self._found if not self._is_off_key(key)))
        if new or self._closed:
            add_off_entry(self._root, OffEntry(self._mark, 0, new, (), tuple(self._closed)))
        if self._since != self._saved_since:
            self._sql("DELETE FROM off_replies WHERE mark = ?", (self._mark,))
            if self._since is not None:
                self._sql("INSERT INTO off_replies VALUES (?, ?)", (self._mark, self._since))

    def _has_off_words(self, previous: Turn | None, turn: Turn, following: Turn | None) -> bool:
        select = "SELECT mark FROM off_words WHERE words = ?"
        words = _words(turn)
        marks = {mark for (mark,) in self._sql(select, (words,))}
        if self._mark in marks:
            self._closed.update([words] if turn.id or following else ())
            return True
        if marks and _is_long(turn) and (turn.id or turn.when):  # in a fork
            return True
        keys = _keys(self._mark, previous, turn, following, are_sought=True)
        return any(map(self._is_off_key, keys))

    def _is_off_key(self, key: str) -> bool:
        return self._one("SELECT 1 FROM off WHERE key = ?", key) is not None

    def _purged_at(self, key: str) -> float | None:
        return self._one("SELECT at FROM purged WHERE key = ?", key) if self._has_purged else None

    def _one(self, select: str, *values: str) -> float | None:
        row = self._sql(select, values).fetchone()
        return row[0] if row else None

    def _copy_off_record(self) -> None:
        for entry in off_entries(self._gained(OFF_RECORD)):
            mark, each = entry.conversation, self._connection.executemany
            each("INSERT OR IGNORE INTO off VALUES (?)", zip(entry.keys))
            closed, opened = ([(one, mark) for one in e] for e in (entry.closed, entry.opened))
            each("DELETE FROM off_words WHERE words = ? AND mark = ?", closed)
            each("INSERT OR IGNORE INTO off_words VALUES (?, ?)", opened)
            if entry.at:
                self._sql("INSERT OR REPLACE INTO off_replies VALUES (?, ?)", (mark, entry.at))

    def _copy_tombstones(self) -> None:
        if not self._has_changed(TOMBSTONES_FILE):
            return
        for tombstone in read_tombstones(self._root):
            at = (parse_when(tombstone.at) or current_time()).timestamp()
            names = (log.partition("#")[0] for log in tombstone.logs)
            places = list(filter(None, map(mark_and_part, names)))
            keys = (*tombstone.turns, *(_conversation_key(mark) for mark, _ in places))
            self._connection.executemany("INSERT OR IGNORE INTO purged_logs VALUES (?, ?)", places)
            self._connection.executemany(
                "INSERT INTO purged VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET at = max(at, excluded.at)",
                ((key, at) for key in keys),
            )

    def _stamp(self, name: str) -> str:
        try:
            status = os.stat(self._root / name)
        except (FileNotFoundError, NotADirectoryError):
            return ""
        return f"{status.st_size} {status.st_mtime_ns}"

    def _has_changed(self, name: str) -> bool:
        """Since the last call that was committed."""
        if (stamp := self._stamp(name)) == self._place(name)[0]:
            return False
        self._set_place(name, stamp, 0, 0)
        return True

    def _gained(self, name: str) -> Iterator[bytes]:
        """The record's new lines, or all of them if a sync has changed earlier ones."""
        known_stamp, size, crc = self._place(name)
        if (stamp := self._stamp(name)) == known_stamp:
            return
        data = read_record(self._root / name)
        if zlib.crc32(data[:size]) != crc:
            size = crc = 0
        while size < len(data):
            step = data[size : data.find(b"\n", size + _STEP_BYTES) + 1 or len(data)]
            yield from step.splitlines()
            whole = step[: step.rfind(b"\n") + 1]
            size, crc = size + len(whole), zlib.crc32(whole, crc)
            # So that a hook that runs out of time has still moved on.
            self._set_place(name, "unfinished", size, crc)
            self._connection.commit()
            if whole != step:
                break
        self._set_place(name, stamp, size, crc)

    def _place(self, name: str) -> tuple[str, int, int]:
        row = self._sql("SELECT stamp, size, crc FROM records WHERE name = ?", (name,)).fetchone()
        return row or ("", 0, 0)

    def _set_place(self, name: str, stamp: str, size: int, crc: int) -> None:
        self._sql("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", (name, stamp, size, crc))


def _keys(
    mark: str,
    previous: Turn | None,
    turn: Turn,
    following: Turn | None,
    *,
    are_sought: bool = False,
) -> Iterator[str]:
    """Words alone hold only where they are unlikely to have been said a second time."""
    words = _words(turn)
    if not are_sought:
        yield _conversation_key(mark)
    if turn.id:
        yield digest("id", turn.id)
    # A history without ids may come again from the host's own records, with ids and other times.
    if turn.text and not turn.is_live and bool(turn.id) == are_sought:
        yield digest("unnamed", mark, words)
    if turn.when and turn.text:
        yield digest(words, turn.when.timestamp())
    if turn.role == SUMMARY:
        yield words
    elif turn.role == ASSISTANT:
        # For a history that begins in the middle of an exchange.
        if not (turn.id or previous) and (following or _is_long(turn) or not are_sought):
            yield digest(mark, words)
    elif following:
        if _is_long(turn) or _is_long(following):
            yield digest(words, _words(following))
        elif not (turn.id or turn.when):
            yield digest(mark, words, _words(following))


def _words(turn: Turn | LoggedTurn) -> str:
    """Alike in a hook's input, a transcript and a log, which may add backslashes."""
    return digest("words", turn.role == ASSISTANT, "".join(turn.text.replace("\\", "").split()))


def _is_long(turn: Turn) -> bool:
    return len(turn.text) > SHORT_REPLY_CHARS


def _minute(when: datetime) -> int:
    return int(when.timestamp() // 60)


def _conversation_key(mark: str) -> str:
    return digest("conversation", mark)

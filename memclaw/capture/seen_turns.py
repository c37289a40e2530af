"""Which turns are in the logs already. Like all of index/, it can be rebuilt from the files."""

from __future__ import annotations

import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from memclaw.capture.held_back import SCHEMA, HeldBack, in_context
from memclaw.capture.turns import SHORT_REPLY_CHARS, Turn, digest
from memclaw.core.errors import FileError
from memclaw.store.files import make_folder
from memclaw.store.logs import mark_and_part, turns_as_saved
from memclaw.text.encoding import read_text

LOG_FOLDERS = ("logs", "logs/processed", "archive/logs", "archive/logs/processed")

_SCHEMA = """
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS logs (name TEXT PRIMARY KEY, mark TEXT, part INT, read INT);
CREATE INDEX IF NOT EXISTS logs_by_mark ON logs (mark, part);
CREATE INDEX IF NOT EXISTS unread_logs ON logs (name) WHERE NOT read;
"""


class SeenTurns:
    """The caller holds the store's lock.

    A log is marked unread before it is written and read afterwards, so whatever a kill
    interrupts, the next reader learns from the file itself.
    """

    def __init__(self, root: Path, conversation: str = "") -> None:
        self._root, self._conversation = root, conversation
        path = root / "index" / "turns.db"
        try:
            try:
                self._open(path)
            except sqlite3.DatabaseError:
                self.close()
                path.unlink()
                self._open(path)
        except (sqlite3.DatabaseError, OSError):
            self._open(None)

    def has(self, key: str) -> bool:
        row = self._sql("SELECT 1 FROM keys WHERE key = ?", (key,)).fetchone()
        return row is not None or self.held_back.is_purged_key(key)

    def add(self, keys: Iterable[str]) -> None:
        self._connection.executemany("INSERT OR IGNORE INTO keys VALUES (?)", zip(keys))

    def last_log(self, mark: str) -> tuple[int, str] | None:
        select = "SELECT part, name FROM logs WHERE mark = ? ORDER BY part DESC LIMIT 1"
        row = self._sql(select, (mark,)).fetchone()
        if (purged := self.held_back.last_purged_part()) and not (row and row[0] > purged):
            return purged, ""
        return (row[0], row[1]) if row else None

    def logs(self, mark: str) -> list[str]:
        return [name for (name,) in self._sql("SELECT name FROM logs WHERE mark = ?", (mark,))]

    def text_of(self, name: str) -> str | None:
        for folder in LOG_FOLDERS:
            if (path := self._root / folder / name).exists():
                try:
                    return read_text(path).text
                except FileError:
                    return None
        return None

    def before_writing(self, name: str) -> None:
        self._note([name])
        self._sql("UPDATE logs SET read = 0 WHERE name = ?", (name,))
        self._connection.commit()

    def after_writing(self, name: str, keys: Iterable[str]) -> None:
        self.add(keys)
        self._sql("UPDATE logs SET read = 1 WHERE name = ?", (name,))
        self._connection.commit()

    def close(self) -> None:
        self._connection.close()

    def _open(self, path: Path | None) -> None:
        if path:
            make_folder(path.parent)
            path.touch(0o600)
        self._connection = sqlite3.connect(path or ":memory:")
        self._sql = self._connection.execute
        self._connection.executescript(_SCHEMA + SCHEMA)
        if not self._sql("PRAGMA user_version").fetchone()[0]:
            folders = (self._root / folder for folder in LOG_FOLDERS)
            self._note(name for folder in folders if folder.is_dir() for name in os.listdir(folder))
            self._connection.commit()
            self._sql("PRAGMA user_version = 1")
        for (name,) in self._sql("SELECT name FROM logs WHERE NOT read").fetchall():
            text = self.text_of(name)
            if text is None:
                self._sql("DELETE FROM logs WHERE name = ?", (name,))
            self.after_writing(
                name, (key for turn in turns_as_saved(text or "") for key in turn.keys)
            )
        self.held_back = HeldBack(self._root, self._connection, self._conversation)

    def _note(self, names: Iterable[str]) -> None:
        rows = [(name, *place) for name in names if (place := mark_and_part(name))]
        self._connection.executemany("INSERT OR IGNORE INTO logs VALUES (?, ?, ?, 0)", rows)


class Deduplicator:
    """The first key of every logged turn is that of its content."""

    def __init__(self, seen: SeenTurns, conversation: str, last_content: str | None) -> None:
        self._seen, self._conversation, self._last = seen, conversation, last_content
        self._unsaved: set[str] = set()
        self.known = self.off = 0

    def new_turns(self, turns: Iterable[Turn]) -> Iterator[tuple[Turn, tuple[str, ...]]]:
        """Each new turn with the keys to store beside it."""
        previous: str | None = None
        pairs: Counter[tuple[str, str]] = Counter()
        held_back = self._seen.held_back
        for before, turn, following in in_context(turns):
            content, key = self._content(turn), digest("id", turn.id)
            is_seen = bool(turn.id) and self._has(key)
            is_logged = is_seen or (bool(turn.id) and self._unclaimed(content) is not None)
            if held_back.is_off(before, turn, following, is_logged=is_logged):
                previous, self.off = content, self.off + 1
                continue
            keys: tuple[str, ...] = ()
            if held_back.is_purged(content, before, turn, following):
                pass
            elif turn.id:
                keys = () if is_seen else (content, key)
                if turn.is_aside and following and self._has(digest("id", following.id)):
                    # The log has gone past it, and at the end it would be out of its context.
                    keys = ()
                if keys and self._claim(content):
                    # Its text is logged already, but not the tools that came before it.
                    self._seen.add(keys)
                    turn = turn._replace(text="")
                    keys = keys if turn.tools else ()
            else:
                if previous:
                    pairs[previous, content] += 1
                    is_known = self._has(digest(previous, content, pairs[previous, content]))
                    is_known = is_known or (
                        content == self._last and content != previous and not self._unsaved
                    )
                else:
                    is_known = self._is_known_opening(turn, content, following)
                keys = () if is_known else self._keys_by_place(content, previous)
            previous = content
            if keys:
                self._unsaved.update(keys)
                self._last = content
                yield turn, keys
            else:
                self.known += 1

    def _claim(self, content: str) -> bool:
        """A hook logs a prompt or reply before the transcript names it. The id claims that turn."""
        claim = self._unclaimed(content)
        self._seen.add([claim] if claim else ())
        return claim is not None

    def _unclaimed(self, content: str) -> str | None:
        """The key that would claim a turn with this content that is logged without an id."""
        number = next(n for n in count(1) if not self._has(digest("claimed", content, n)))
        is_waiting = self._has(digest("unnamed", content, number))
        return digest("claimed", content, number) if is_waiting else None

    def _keys_by_place(self, content: str, previous: str | None) -> tuple[str, ...]:
        before = previous or self._last
        keys = (content, self._first_unused("unnamed", content))
        return (*keys, self._first_unused(before, content)) if before else keys

    def _is_known_opening(self, turn: Turn, content: str, following: Turn | None) -> bool:
        if content == self._last:
            return True
        if following and self._has(digest(content, self._content(following), 1)):
            return True
        # A transcript may be ahead of the hook that tells of the same turn.
        is_named = self._has(content) and not self._has(digest("unnamed", content, 1))
        return len(turn.text) > SHORT_REPLY_CHARS and is_named

    def _first_unused(self, *parts: str) -> str:
        return next(key for number in count(1) if not self._has(key := digest(*parts, number)))

    def _content(self, turn: Turn) -> str:
        return digest(self._conversation, turn.role.lower(), turn.text or turn.tools)

    def _has(self, key: str) -> bool:
        return key in self._unsaved or self._seen.has(key)

    def saved(self, keys: Iterable[str]) -> None:
        self._unsaved.difference_update(keys)

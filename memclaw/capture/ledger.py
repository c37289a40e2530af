"""Which turns are in the logs already. Like all of index/, it can be rebuilt from the files."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.store.logs import mark_and_part, parse_turns
from memclaw.store.text import read_text
from memclaw.store.writing import make_folder

LOG_FOLDERS = ("logs", "logs/processed", "archive/logs", "archive/logs/processed")

_SCHEMA = """
PRAGMA journal_mode = TRUNCATE;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS logs (name TEXT PRIMARY KEY, mark TEXT, part INT, read INT);
CREATE INDEX IF NOT EXISTS logs_by_mark ON logs (mark, part);
CREATE INDEX IF NOT EXISTS unread_logs ON logs (name) WHERE NOT read;
"""


class Ledger:
    """The caller holds the logs lock.

    A log is marked unread before it is written and read afterwards, so whatever a kill
    interrupts, the next ledger learns from the file itself.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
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
        return self._sql("SELECT 1 FROM keys WHERE key = ?", (key,)).fetchone() is not None

    def add(self, keys: Iterable[str]) -> None:
        self._connection.executemany("INSERT OR IGNORE INTO keys VALUES (?)", zip(keys))

    def last_log(self, mark: str) -> tuple[int, str] | None:
        select = "SELECT part, name FROM logs WHERE mark = ? ORDER BY part DESC LIMIT 1"
        row = self._sql(select, (mark,)).fetchone()
        return (row[0], row[1]) if row else None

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
        self._connection.executescript(_SCHEMA)
        if not self._sql("PRAGMA user_version").fetchone()[0]:
            folders = (self._root / folder for folder in LOG_FOLDERS)
            self._note(name for folder in folders if folder.is_dir() for name in os.listdir(folder))
            self._connection.commit()
            self._sql("PRAGMA user_version = 1")
        for (name,) in self._sql("SELECT name FROM logs WHERE NOT read").fetchall():
            text = self.text_of(name)
            if text is None:
                self._sql("DELETE FROM logs WHERE name = ?", (name,))
            self.after_writing(name, (key for turn in parse_turns(text or "") for key in turn.keys))

    def _note(self, names: Iterable[str]) -> None:
        rows = [(name, *place) for name in names if (place := mark_and_part(name))]
        self._connection.executemany("INSERT OR IGNORE INTO logs VALUES (?, ?, ?, 0)", rows)

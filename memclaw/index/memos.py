"""What a command has worked out and need not work out again. It goes when the index does.

A purge does not look here, so a memo holds only digests and numbers.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Collection, Mapping
from typing import Any

from memclaw import __version__
from memclaw.index.database import is_busy, read_meta, transaction, write_meta
from memclaw.index.local import PATIENCE_SECONDS, LocalIndex

# Raise the number whenever the shape of a memo or sketch, or the rules that make it, change.
VERSION = f"{__version__}, memos 3"


def read_memos(index: LocalIndex, names: Collection[str]) -> dict[str, dict[str, Any]]:
    """One that is missing, or from another release, is empty."""

    def read(connection: sqlite3.Connection, name: str) -> dict[str, Any]:
        version, memo = json.loads(read_meta(connection, f"memo {name}") or '["", {}]')
        return dict(memo) if version == VERSION else {}

    return index.write(lambda sql, _: {name: read(sql, name) for name in names}, PATIENCE_SECONDS)


def write_memos(index: LocalIndex, memos: Mapping[str, Mapping[str, Any]]) -> None:
    """Unless the index is busy."""

    def write(connection: sqlite3.Connection) -> None:
        for name, memo in memos.items():
            write_meta(connection, f"memo {name}", json.dumps([VERSION, memo]))

    if memos:
        write_unless_busy(index, write)


def write_unless_busy(index: LocalIndex, write: Callable[[sqlite3.Connection], None]) -> bool:
    def attempt(connection: sqlite3.Connection, _: object) -> bool:
        try:
            with transaction(connection, "IMMEDIATE"):
                write(connection)
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            return False
        return True

    return index.write(attempt, PATIENCE_SECONDS)

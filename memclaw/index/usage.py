"""Sums up usage/ in the index, reading only what was appended since the last time."""

from __future__ import annotations

import json
import sqlite3
from pathlib import Path

from memclaw.index.database import read_meta, transaction, write_meta
from memclaw.store.usage import read_uses, usage_files


def absorb_usage(connection: sqlite3.Connection, root: Path) -> None:
    if usage_files(root) == _absorbed(connection):
        return
    with transaction(connection, "IMMEDIATE"):
        files, absorbed = usage_files(root), _absorbed(connection)
        for name, (inode, size) in absorbed.items():
            if name not in files or files[name][0] != inode or files[name][1] < size:
                connection.execute("DELETE FROM usage")
                absorbed = {}
                break
        for name, (_, size) in files.items():
            connection.executemany(
                "INSERT INTO usage VALUES (?, 1, ?) ON CONFLICT (id) "
                "DO UPDATE SET uses = uses + 1, last = max(last, excluded.last)",
                read_uses(root, name, absorbed.get(name, (0, 0))[1], size),
            )
        write_meta(connection, "usage", json.dumps(files))


def _absorbed(connection: sqlite3.Connection) -> dict[str, list[int]]:
    return dict(json.loads(read_meta(connection, "usage") or "{}"))

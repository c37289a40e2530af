"""The files that wait to be read. They are rows of the index, so any process can go on."""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from math import inf

from memclaw.core.records import NamedTuple
from memclaw.index.database import read_meta, transaction, write_meta
from memclaw.store.changes import ABSENT, UNSETTLED, Cursor, drop_changes, read_changes
from memclaw.store.scan import Scanner

# How soon a row of `checks` has its folder listed: after the rolling check's round, with spare
# time, or before an answer. A folder is doubted once memclaw's own changes have vouched for it.
DOUBTED, ROUTINE, DUE = range(3)

_MAX_CHANGES_BYTES = 1_000_000
# Fewer files are all read at once, so their order does not matter.
_FILES_WORTH_ORDERING = 20
_HEAD_BYTES = 1024

# A folder and an id.
File = tuple[str, str]


class Limits(NamedTuple):
    """Which files a hook takes on."""

    most_bytes: float = inf
    most_tries: float = inf
    # Ids that hold this wait, and do not count as behind.
    postponed: str = ""
    # So that a file that is too slow costs no other its try.
    is_singly: bool = False


_WANTED = "(?1 = '' OR NOT instr(id, ?1))"


def enqueue(
    connection: sqlite3.Connection, scanner: Scanner, files: Sequence[File], *, by_scope: bool
) -> None:
    """`by_scope` glances into each file, so that a hook can take its own project's first."""
    by_scope = by_scope and len(files) > _FILES_WORTH_ORDERING
    rows, missing = [], []
    for folder, id in files:
        try:
            status = os.stat(path := scanner.path(id))
        except (OSError, ValueError):
            missing.append((folder, id))
            continue
        scope = _likely_scope(path) if by_scope and status.st_size else None
        rows.append((folder, id, status.st_size, status.st_mtime, scope))
    connection.executemany(
        """INSERT INTO backlog VALUES (?, ?, 0, ?, ?, ?, 0) ON CONFLICT (folder, id) DO UPDATE
           SET is_gone = 0, size = excluded.size, rank = excluded.rank,
               tries = tries * (size <= excluded.size)""",
        rows,
    )
    enqueue_gone(connection, missing)


def enqueue_gone(connection: sqlite3.Connection, files: Sequence[File]) -> None:
    """Only what is indexed, so that the name of a file that was just purged is never written."""
    key = "WHERE folder = ? AND id = ?"
    connection.executemany(f"DELETE FROM backlog {key}", files)
    connection.executemany(
        f"INSERT INTO backlog SELECT folder, id, 1, 0, 9e999, NULL, 0 FROM files {key}",
        files,
    )
    # Should one come back meanwhile, it differs.
    connection.executemany(f"UPDATE files SET signature = {UNSETTLED} {key}", files)


def count_waiting(connection: sqlite3.Connection, postponed: str = "", most: int = -1) -> int:
    counting = f"SELECT count(*) FROM (SELECT 1 FROM backlog WHERE {_WANTED} LIMIT ?2)"
    return int(connection.execute(counting, (postponed, most)).fetchone()[0])


def next_files(
    connection: sqlite3.Connection, limits: Limits, scopes: Collection[str] = (), most: int = -1
) -> list[File]:
    """Those that are gone, then those of these scopes, then the rest; the newest first."""
    files: dict[File, None] = {}
    order = "tries, " * limits.is_singly + "rank DESC, id DESC"
    for condition, *values in (
        ("rank = 9e999",),
        *(("scope = ?5", scope) for scope in scopes),
        ("rank < 9e999",),
    ):
        rows = connection.execute(
            f"""SELECT folder, id FROM backlog WHERE {condition} AND {_WANTED} AND size <= ?2
                AND tries < ?3 ORDER BY {order} LIMIT ?4""",
            (limits.postponed, limits.most_bytes, limits.most_tries, most, *values),
        )
        files |= dict.fromkeys(rows)
    return list(files)[: most if most >= 0 else None]


def count_tries(connection: sqlite3.Connection, files: Iterable[File], change: int) -> None:
    counting = f"UPDATE backlog SET tries = max(0, tries + {change}) WHERE folder = ? AND id = ?"
    connection.executemany(counting, files)


def absorb_changes(connection: sqlite3.Connection, scanner: Scanner, *, by_scope: bool) -> bool:
    """Takes in the next few of memclaw's own changes. False when there were none."""
    if read_changes(scanner.root, cursor := _cursor(connection))[1] == cursor:
        return False
    sql = connection.execute
    with transaction(connection, "IMMEDIATE"):
        changes, cursor = read_changes(scanner.root, _cursor(connection))
        files: dict[File, None] = {}
        for folder, names, before, after in changes:
            ids = [f"{folder}/{name}" for name in names]
            if not all(map(str.isprintable, (folder, *ids))):
                continue  # A listing knows what to say about such a name.
            if not (
                known := sql("SELECT signature FROM folders WHERE id = ?", (folder,)).fetchone()
            ):
                continue
            files |= dict.fromkeys((folder, id) for id in ids if id not in scanner.sources)
            if known[0] == before != after and before not in (ABSENT, UNSETTLED):
                sql("UPDATE folders SET signature = ? WHERE id = ?", (after, folder))
                sql("INSERT OR IGNORE INTO checks VALUES (?, ?, 0, '')", (folder, DOUBTED))
        enqueue(connection, scanner, list(files), by_scope=by_scope)
        write_meta(connection, "changes", json.dumps(cursor))
    if cursor.offset > _MAX_CHANGES_BYTES and read_changes(scanner.root, cursor)[1] == cursor:
        drop_changes(scanner.root)
    return True


def _cursor(connection: sqlite3.Connection) -> Cursor:
    return Cursor(*json.loads(read_meta(connection, "changes") or "[]"))


def _likely_scope(path: str) -> str | None:
    """Decides only the order of reading."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        if stated := re.search(rb"\nscope: *[\"']?([^\"'\r\n]+)", file.read(_HEAD_BYTES)):
            return stated[1].decode("utf-8", "replace").strip().lower()
    return None

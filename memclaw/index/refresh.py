"""Finds the files that the index is behind on, and takes in the usage that it lacks.

Every query sees files added, removed, renamed or saved by replacement, because those change
their folder's time. Edits in place show only in a sweep, which looks at every file. A hook in
a large store has time for neither, and uses the rolling check.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Mapping
from math import inf
from pathlib import Path

from memclaw.core.records import NamedTuple
from memclaw.index.backlog import DUE, File, enqueue, enqueue_gone
from memclaw.index.database import read_meta, transaction, write_meta
from memclaw.store.changes import ABSENT, UNSETTLED
from memclaw.store.scan import Listing, Scanner
from memclaw.store.usage import read_uses, usage_files

# Up to this many files, every query is a sweep.
ALWAYS_SWEPT_FILES = 2000

TOP = ""


class Differences(NamedTuple):
    changed: list[File]
    gone: list[File]
    folders: list[tuple[str, str | None, int, str | None]]
    gone_folders: list[str]
    # The folders whose rolling check this has made needless.
    checked: list[str]

    @classmethod
    def none(cls) -> Differences:
        return cls([], [], [], [], [])

    @property
    def files(self) -> int:
        return len(self.changed) + len(self.gone)


def is_small(connection: sqlite3.Connection) -> bool:
    """As far as the index knows."""
    unread = "backlog LEFT JOIN files USING (folder, id) WHERE files.id IS NULL"
    beyond = f"LIMIT 1 OFFSET {ALWAYS_SWEPT_FILES}"
    signs = (
        f"SELECT 1 FROM files UNION ALL SELECT 1 FROM {unread} {beyond}",
        f"SELECT 1 FROM folders {beyond}",
        "SELECT 1 FROM listed LIMIT 1",
    )
    return not any(connection.execute(sign).fetchone() for sign in signs)


def find_differences(
    connection: sqlite3.Connection, scanner: Scanner, *, sweep: bool, most: float = inf
) -> Differences | None:
    """None once it has met more than `most` files and folders."""
    found = Differences.none()
    known = {row[0]: row for row in connection.execute("SELECT * FROM folders")}
    checks = dict(connection.execute("SELECT folder, urgency FROM checks"))
    children: dict[str | None, list[str]] = {}
    for id, parent, _, _ in known.values():
        children.setdefault(parent, []).append(id)

    pending: list[tuple[str, str | None]] = [(TOP, None)]
    while pending:
        folder, parent = pending.pop()
        stored, urgency = known.pop(folder, None), checks.pop(folder, None)
        settled = stored is not None and stored[2] not in (ABSENT, UNSETTLED) and urgency != DUE
        if stored and settled and not sweep and stored[2] == scanner.signature(folder):
            pending.extend((child, folder) for child in children.get(folder, ()))
            continue
        listing = scanner.top() if folder == TOP else scanner.list(folder, most)
        if (most := most - len(listing.files) - len(listing.folders)) < 0:
            return None
        compare(connection, folder, listing, found)
        row = (folder, parent, listing.signature, problems_column(listing.problems))
        if row != stored:
            found.folders.append(row)
        if urgency is not None:
            found.checked.append(folder)
        pending.extend((child, folder) for child in listing.folders)
    for folder in {*known, *checks}:
        compare(connection, folder, Listing(ABSENT, {}, [], []), found)
        found.gone_folders.append(folder)
    return found


def differences_among(
    connection: sqlite3.Connection, scanner: Scanner, ids: Iterable[str]
) -> Differences:
    found = Differences.none()
    for id in ids:
        rows = connection.execute(
            "SELECT folder, signature FROM files WHERE folder IN (?, ?) AND id = ?",
            (TOP, id.rpartition("/")[0], id),
        )
        for folder, stored in rows:
            if stored == UNSETTLED or stored != scanner.signature(id):
                found.changed.append((folder, id))
    return found


def note_differences(
    connection: sqlite3.Connection, scanner: Scanner, found: Differences, *, by_scope: bool
) -> None:
    """Puts the files into the backlog, after which their folders need not be listed again."""
    with transaction(connection, "IMMEDIATE"):
        enqueue(connection, scanner, found.changed, by_scope=by_scope)
        enqueue_gone(connection, found.gone)
        for_each = connection.executemany
        for_each("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?)", found.folders)
        for_each("DELETE FROM folders WHERE id = ?", zip(found.gone_folders))
        for table in ("checks", "listed"):
            for_each(
                f"DELETE FROM {table} WHERE folder = ?", zip(found.checked + found.gone_folders)
            )


def forget_decoded_files(connection: sqlite3.Connection) -> None:
    """Puts every file that is not UTF-8 into the next backlog."""
    decoded = "encoding IS NOT 'utf-8'"
    connection.execute(
        f"UPDATE folders SET signature = ? WHERE id IN (SELECT folder FROM files WHERE {decoded})",
        (UNSETTLED,),
    )
    connection.execute(
        f"UPDATE files SET signature = ?, digest = ? WHERE {decoded}", (UNSETTLED, ABSENT)
    )


def note_vaults(connection: sqlite3.Connection, vaults: Mapping[str, list[str]]) -> None:
    """Keeps, for each Obsidian vault, the templates that its files were read with."""
    if vaults:
        write_meta(connection, "vaults", json.dumps({**vaults, **_vaults(connection)}))


def forget_changed_vaults(connection: sqlite3.Connection, scanner: Scanner) -> None:
    """Puts the files of a vault whose settings name other templates into the next backlog."""
    known = _vaults(connection)
    sources = (id for id in scanner.sources if scanner.signature(f"{id}/.obsidian") != ABSENT)
    for vault in {*known, *sources}:
        from memclaw.store.vaults import configured_templates

        if (templates := configured_templates(scanner.path(vault))) == known.get(vault, []):
            continue
        within, prefix = (
            "substr(id || '/', 1, length(?2)) = ?2",
            f"{vault}/" * (vault not in ("", ".")),
        )
        with transaction(connection, "IMMEDIATE"):
            connection.execute(
                f"UPDATE folders SET signature = ?1 WHERE {within}", (UNSETTLED, prefix)
            )
            connection.execute(
                f"UPDATE files SET signature = ?1, digest = ?3 WHERE {within}",
                (UNSETTLED, prefix, ABSENT),
            )
            write_meta(connection, "vaults", json.dumps(_vaults(connection) | {vault: templates}))


def _vaults(connection: sqlite3.Connection) -> dict[str, list[str]]:
    return dict(json.loads(read_meta(connection, "vaults") or "{}"))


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


def problems_column(problems: Iterable[str]) -> str | None:
    return json.dumps(listed) if (listed := sorted(problems)) else None


def compare(connection: sqlite3.Connection, folder: str, now: Listing, found: Differences) -> None:
    known = dict(connection.execute("SELECT id, signature FROM files WHERE folder = ?", (folder,)))
    if known == now.files and UNSETTLED not in known.values():
        return
    for id, signed in now.files.items():
        if known.pop(id, None) != signed or signed == UNSETTLED:
            found.changed.append((folder, id))
    found.gone.extend((folder, id) for id in known)

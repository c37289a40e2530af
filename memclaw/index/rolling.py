"""How a hook notices changes by hand in a large store: in short steps that the next one resumes.

A folder whose signature has changed gets a row in `checks`. A small one is compared at once. Of
a large one the names are first put into `listed`, since no listing can be resumed portably. Then
the new ones are picked out, and then its indexed files are looked at. Apart from that, a cursor
goes round all files and folders, for the changes that no signature of a folder shows.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterable
from itertools import islice

from memclaw.index.backlog import DOUBTED, DUE, ROUTINE, File, enqueue, enqueue_gone
from memclaw.index.database import read_meta, transaction, write_meta
from memclaw.index.refresh import TOP, Differences, compare, problems_column
from memclaw.store.changes import ABSENT, UNSETTLED
from memclaw.store.scan import Listing, Scanner

# Every hook looks at so many folders, those with the shortest paths.
WATCHED_FOLDERS = 100
STEP_FILES = 500
ROUND_STEP_FILES = 200
# The keys in `meta` that hold names.
CURSORS = ("rolling file", "rolling folder")

_LISTED_WHOLE = -1
# Names that were removed since shift a listing, so it is taken up a little earlier.
_OVERLAP = 100
_RECENT_SECONDS = 30 * 86_400
# A listing that gets no further in this time is too long for any hook.
_LISTING_SECONDS = 0.4


class RollingCheck:
    def __init__(self, connection: sqlite3.Connection, scanner: Scanner) -> None:
        self._connection, self._sql, self._scanner = connection, connection.execute, scanner

    def watch(self) -> None:
        """Writes only if something has changed."""
        top, found = self._scanner.top(), Differences.none()
        with transaction(self._connection):
            compare(self._connection, TOP, top, found)
            stored = self._sql("SELECT problems FROM folders WHERE id = ?", (TOP,)).fetchone()
            is_same = stored == (problems_column(top.problems),)
            is_same = is_same and self._children(TOP) == set(top.folders)
            changed = self._changed_folders("1 ORDER BY length(id)")[0]
        if found.files or changed or not is_same:
            with transaction(self._connection, "IMMEDIATE"):
                self._make_due(changed)
                self._take(TOP, None, self._scanner.top())

    def due(self) -> int:
        counting = "SELECT count(*) FROM (SELECT 1 FROM checks WHERE urgency = ? LIMIT 1000)"
        return int(self._sql(counting, (DUE,)).fetchone()[0])

    def check_folders(self, urgency: int, until: float) -> None:
        """Takes at least one step."""
        select = (
            "SELECT folder, urgency, listed, after FROM checks WHERE urgency >= ? "
            "ORDER BY urgency DESC, listed DESC LIMIT 1"
        )
        while self._sql(select, (urgency,)).fetchone():
            with transaction(self._connection, "IMMEDIATE"):
                while check := self._sql(select, (urgency,)).fetchone():
                    self._step(until, *check)
                    if time.monotonic() > until:
                        return

    def roll(self, steps: int, until: float) -> None:
        with transaction(self._connection, "IMMEDIATE"):
            file = json.loads(read_meta(self._connection, CURSORS[0]) or '["", ""]')
            for _ in range(steps):
                rows = self._sql(
                    "SELECT folder, id, signature FROM files WHERE (folder, id) > (?, ?) "
                    "ORDER BY folder, id LIMIT ?",
                    (*file, ROUND_STEP_FILES),
                ).fetchall()
                self._look_at(rows)
                if len(rows) < ROUND_STEP_FILES:
                    file = ["", ""]
                    self._sql("UPDATE checks SET urgency = ? WHERE urgency = ?", (ROUTINE, DOUBTED))
                    break
                file = rows[-1][:2]
                if time.monotonic() > until:
                    break
            write_meta(self._connection, CURSORS[0], json.dumps(file))
            folder = read_meta(self._connection, CURSORS[1]) or ""
            changed, folder = self._changed_folders("id > ? ORDER BY id", folder)
            self._make_due(changed)
            write_meta(self._connection, CURSORS[1], folder)

    def _changed_folders(self, selection: str, *values: str) -> tuple[list[str], str]:
        """Also the last that was looked at, if more may follow."""
        rows = self._sql(
            f"""SELECT id, signature, (SELECT urgency FROM checks WHERE folder = id)
                FROM folders WHERE {selection} LIMIT {WATCHED_FOLDERS}""",
            values,
        ).fetchall()
        changed = [
            id
            for id, stored, urgency in rows
            if id != TOP and urgency != DUE and self._differs(id, stored)
        ]
        return changed, rows[-1][0] if len(rows) == WATCHED_FOLDERS else ""

    def _differs(self, id: str, stored: int) -> bool:
        return stored == UNSETTLED or stored != self._scanner.signature(id)

    def _make_due(self, folders: Iterable[str]) -> None:
        for folder in folders:
            self._sql("INSERT OR REPLACE INTO checks VALUES (?, ?, 0, '')", (folder, DUE))
            self._sql("DELETE FROM listed WHERE folder = ?", (folder,))

    def _step(self, until: float, folder: str, urgency: int, listed: int, after: str) -> None:
        stored = self._sql("SELECT parent FROM folders WHERE id = ?", (folder,)).fetchone()
        if stored and not listed:
            if (signed := self._scanner.signature(folder)) == ABSENT:
                return self._drop(folder)
            if listing := self._scanner.list_if_small(folder, STEP_FILES):
                self._take(folder, stored[0], listing)
                return self._end(folder)
            if urgency == DUE:
                # From here on, a further change shows as one.
                resetting = "UPDATE folders SET signature = ?, problems = NULL WHERE id = ?"
                self._sql(resetting, (signed, folder))
        if stored and listed != _LISTED_WHOLE:
            return self._list(folder, listed, until)
        names = self._sql("SELECT rowid, names FROM listed WHERE folder = ?", (folder,)).fetchone()
        if names:
            self._sql("DELETE FROM listed WHERE rowid = ?", names[:1])
            return self._take_new(folder, json.loads(names[1]))
        rows = self._sql(
            "SELECT folder, id, signature FROM files WHERE folder = ? AND id > ? "
            "ORDER BY id LIMIT ?",
            (folder, after, STEP_FILES if urgency == DUE else 0),
        ).fetchall()
        if not rows:
            return self._end(folder)
        self._sql("UPDATE checks SET after = ? WHERE folder = ?", (rows[-1][1], folder))
        if stored:
            return self._look_at(rows)
        return enqueue_gone(self._connection, [row[:2] for row in rows])

    def _list(self, folder: str, listed: int, until: float) -> None:
        """Files that are named after a recent day do not wait their turn among the rest."""
        reached, is_whole = 0, True
        recent: list[str] = []
        since, beyond = (_day_in(seconds) for seconds in (-_RECENT_SECONDS, 2 * 86_400))
        may_give_up = until - time.monotonic() > _LISTING_SECONDS
        try:
            with os.scandir(self._scanner.path(folder)) as entries:
                while batch := list(islice(entries, STEP_FILES)):
                    reached += len(batch)
                    if reached > listed - _OVERLAP:
                        names = [entry.name for entry in batch]
                        self._sql("INSERT INTO listed VALUES (?, ?)", (folder, json.dumps(names)))
                        recent += [name for name in names if since <= name < beyond]
                        recent = sorted(recent)[-STEP_FILES:]
                    if time.monotonic() > until:
                        is_whole = False
                        break
        except OSError:
            is_whole, reached, may_give_up = False, 0, True
        self._take_new(folder, recent)
        if not is_whole and reached <= listed and may_give_up:
            # What was listed is used, and the next command lists the folder.
            self._sql("UPDATE folders SET signature = ? WHERE id = ?", (UNSETTLED, folder))
            is_whole = True
        listed = _LISTED_WHOLE if is_whole else max(listed, reached)
        self._sql("UPDATE checks SET listed = ? WHERE folder = ?", (listed, folder))

    def _take_new(self, folder: str, names: list[str]) -> None:
        rows = self._sql(
            "SELECT id FROM files WHERE folder = ? AND signature != ? "
            "AND id IN (SELECT value FROM json_each(?))",
            (folder, UNSETTLED, json.dumps([f"{folder}/{name}" for name in names])),
        )
        known = {id for (id,) in rows}
        new = self._scanner.among(folder, (n for n in names if f"{folder}/{n}" not in known))
        self._enqueue([(folder, id) for id in new.files])
        self._adopt(folder, new.folders)
        if new.problems:
            (old,) = self._sql("SELECT problems FROM folders WHERE id = ?", (folder,)).fetchone()
            problems = problems_column({*json.loads(old or "[]"), *new.problems})
            self._sql("UPDATE folders SET problems = ? WHERE id = ?", (problems, folder))

    def _take(self, folder: str, parent: str | None, listing: Listing) -> None:
        found = Differences.none()
        compare(self._connection, folder, listing, found)
        self._enqueue(found.changed)
        enqueue_gone(self._connection, found.gone)
        row = (folder, parent, listing.signature, problems_column(listing.problems))
        self._sql("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?)", row)
        for child in self._children(folder).difference(listing.folders):
            self._drop(child)
        self._adopt(folder, listing.folders)

    def _children(self, folder: str) -> set[str]:
        return {id for (id,) in self._sql("SELECT id FROM folders WHERE parent = ?", (folder,))}

    def _adopt(self, parent: str, folders: Iterable[str]) -> None:
        adding = "INSERT OR IGNORE INTO folders VALUES (?, ?, ?, NULL)"
        self._make_due(id for id in folders if self._sql(adding, (id, parent, UNSETTLED)).rowcount)

    def _drop(self, folder: str) -> None:
        """The check of a folder without a row finds all its files gone."""
        for child in self._children(folder):
            self._drop(child)
        self._sql("DELETE FROM folders WHERE id = ?", (folder,))
        self._make_due([folder])

    def _end(self, folder: str) -> None:
        self._sql("DELETE FROM checks WHERE folder = ?", (folder,))

    def _look_at(self, rows: Iterable[tuple[str, str, int]]) -> None:
        self._enqueue([(folder, id) for folder, id, stored in rows if self._differs(id, stored)])

    def _enqueue(self, files: list[File]) -> None:
        enqueue(self._connection, self._scanner, files, by_scope=True)


def _day_in(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() + seconds))

"""The index of one store: kept fresh, and usable whatever state its file is in."""

from __future__ import annotations

import json
import sqlite3
import time
from _thread import RLock
from collections.abc import Callable, Collection, Iterable
from functools import partial
from math import inf
from typing import TYPE_CHECKING, TypeVar

from memclaw.core.errors import FileError, describe_problem
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View
from memclaw.core.settings import DEFAULT_LEGACY_ENCODING
from memclaw.index.backlog import (
    DUE,
    ROUTINE,
    Limits,
    absorb_changes,
    count_waiting,
    enqueue,
    next_files,
)
from memclaw.index.database import (
    Database,
    create_tables,
    is_busy,
    is_unwritable,
    read_meta,
    transaction,
    write_meta,
)
from memclaw.index.reader import SqliteReader
from memclaw.index.refresh import (
    ALWAYS_SWEPT_FILES,
    Differences,
    absorb_usage,
    differences_among,
    find_differences,
    forget_changed_vaults,
    forget_decoded_files,
    is_small,
    note_differences,
)
from memclaw.index.rolling import CURSORS, RollingCheck
from memclaw.store.changes import drop_changes
from memclaw.store.layout import INDEX_FILE
from memclaw.store.scan import Scanner

if TYPE_CHECKING:
    from memclaw.index.updater import Updater

# How long a search waits for another process's write before it answers from what is indexed.
PATIENCE_SECONDS = 3.0
# A larger file would outlast a hook every time, so it waits for a command.
MAX_BYTES_UNDER_DEADLINE = 1_200_000
# Before it answers, a hook reads only files that even a slow machine is sure to finish.
_BYTES_PER_SECOND, _LEAST_BYTES = 200_000, 40_000
# After so many hooks have ended in the midst of a file, it is left until they have answered, and
# then for a command.
_TRIES_BEFORE_ANSWER, _TRIES = 2, 5
# Of the rolling check, in a hook that somebody waits for and in any other.
_STEPS_AFTER_ANSWER, _STEPS = 1, 25
_ROLLING_SECONDS = 0.05
_MOST_COUNTED_BY_HOOK = 100_000

Progress = Callable[[int, int], None]
_Result = TypeVar("_Result")


class Refreshed(NamedTuple):
    indexed: int = 0
    removed: int = 0
    behind: int = 0
    was_sweep: bool = False

    @property
    def changed(self) -> bool:
        return bool(self.indexed or self.removed)


class LocalIndex:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._database = Database(scanner.root / INDEX_FILE)
        self._lock = RLock()
        self._is_fresh_file = False
        # On the monotonic clock. Indexing stops there, and the next call goes on with it.
        self.deadline: float | None = None
        # Under a deadline, the files of these scopes are read first.
        self.own_scopes: Callable[[], Collection[str]] = tuple
        # In a large store, an answer does not wait for the files whose ids hold this.
        self.postponed = ""
        self.progress: Progress | None = None

    def refresh(self, *, sweep: bool = False, patience: float = PATIENCE_SECONDS) -> Refreshed:
        with self._lock:
            self._database.stop_evading()
        return self._guarded(lambda connection: self._refresh(connection, sweep), patience)

    def recheck(self, ids: Iterable[str]) -> Refreshed:
        def update(connection: sqlite3.Connection) -> Refreshed:
            found = differences_among(connection, self._scanner, ids)
            return self._catch_up(connection, found) if found.files else Refreshed()

        return self._guarded(update)

    def go_on(self, until: float, *, has_answered: bool) -> None:
        """A hook's last step. One that had nothing to answer does more, to spare the next."""

        def work(connection: sqlite3.Connection) -> None:
            if self._database.is_in_memory:
                return
            if not is_small(connection):
                if not has_answered:
                    self._refresh(connection, sweep=False)
                self._roll(connection, _STEPS_AFTER_ANSWER if has_answered else _STEPS, until)
            self._database.shorten_journal()
            self._read_the_rest(connection, until)

        # An abandoned step may still hold the lock.
        if self._database.path.exists() and self._lock.acquire(blocking=False):
            try:
                self.deadline = until
                self._guarded(lambda sql: _unless_busy(partial(work, sql)), patience=0.02)
            finally:
                self._lock.release()

    def rebuild(self, patience: float) -> Refreshed:
        """One transaction, so that searches meanwhile see the whole old index."""

        def start_anew(connection: sqlite3.Connection) -> Refreshed:
            with transaction(connection, "IMMEDIATE"):
                create_tables(connection)
                return self._refresh(connection, sweep=True)

        refreshed = self._guarded(start_anew, patience, needs_file=True)
        # Connecting wipes what the old tables have left.
        return self._guarded(lambda _: refreshed, patience)

    def read(self, view: View, work: Callable[[SqliteReader], _Result]) -> _Result:
        def reading(connection: sqlite3.Connection) -> _Result:
            if self._is_fresh_file:
                self._refresh(connection, sweep=True)
            with transaction(connection):
                return work(SqliteReader(connection, self._scanner, view))

        return self._guarded(reading)

    def write(
        self, work: Callable[[sqlite3.Connection, SqliteReader], _Result], patience: float
    ) -> _Result:
        """For work that opens its own transactions. The reader sees every scope."""
        return self._guarded(
            lambda sql: work(sql, SqliteReader(sql, self._scanner, View())), patience
        )

    def problems(self, view: View) -> list[tuple[str, str]]:
        """Id and warning for what could not be read. Those of hidden memories stay hidden."""

        def listed(connection: sqlite3.Connection) -> list[tuple[str, str]]:
            rows = connection.execute(
                """SELECT id, problems, scope FROM files WHERE problems IS NOT NULL
                   UNION ALL SELECT id, problems, NULL FROM folders WHERE problems IS NOT NULL"""
            )
            return sorted(
                (id, problem)
                for id, problems, scope in rows
                if view.sees(scope or self._scanner.default_scope(id))
                for problem in json.loads(problems)
            )

        return self._guarded(listed)

    def legacy_files(self) -> list[tuple[str, str]]:
        """Id and notice for each file read in the legacy encoding, which may be the wrong one."""
        legacy = self._scanner.legacy_encoding
        problem = f"is not Unicode, so it is read as {legacy} (legacyEncoding)"
        fix = "If it looks garbled, name its encoding in config.yaml, or save it as UTF-8."
        listed = "SELECT id FROM files WHERE encoding = ? ORDER BY id"
        rows = self._guarded(lambda sql: sql.execute(listed, (legacy,)).fetchall())
        return [(id, describe_problem(id, problem, fix=fix)) for (id,) in rows]

    def scrub(self, patience: float) -> None:
        """Leaves no byte of removed memories in the file, its free pages or its journal."""

        from memclaw.index.graphs import remove_files, scrub_graphs

        folder = self._database.path.parent

        def compact(connection: sqlite3.Connection) -> None:
            if self._database.is_in_memory:
                return
            if self._refresh(connection, sweep=True).behind:
                raise self._busy_error()
            connection.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
            absorb_usage(connection, self._scanner.root)
            connection.executemany("DELETE FROM meta WHERE key = ?", zip(CURSORS))
            connection.execute("INSERT INTO postings (postings) VALUES ('optimize')")
            connection.execute("DELETE FROM scopes WHERE id NOT IN (SELECT scope FROM chunks)")
            connection.execute(
                "DELETE FROM vectors WHERE id NOT IN (SELECT vector FROM placements)"
            )
            scrub_graphs(connection, folder)
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise self._busy_error()

        with self._lock:
            deadline, self.deadline = self.deadline, None
            try:
                self._guarded(compact, patience, needs_file=True)
            finally:
                self.deadline = deadline
            if self._database.is_in_memory:
                # Compacting needs room, which removing the file does not.
                self._database.erase()
                remove_files(folder)

    def take_notices(self) -> list[str]:
        notices, self._database.notices = self._database.notices, []
        return notices

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _refresh(self, connection: sqlite3.Connection, sweep: bool) -> Refreshed:
        self._is_fresh_file = False
        scoped = {id: scope for id, scope in self._scanner.sources.items() if scope != GLOBAL}
        if (read_meta(connection, "scoped sources") or "{}") != json.dumps(scoped):
            with transaction(connection, "IMMEDIATE"):
                create_tables(connection)
                write_meta(connection, "scoped sources", json.dumps(scoped))
        legacy = self._scanner.legacy_encoding
        if (read_meta(connection, "legacy encoding") or DEFAULT_LEGACY_ENCODING) != legacy:
            with transaction(connection, "IMMEDIATE"):
                forget_decoded_files(connection)
                write_meta(connection, "legacy encoding", legacy)
        if sweep:
            _unless_busy(lambda: forget_changed_vaults(connection, self._scanner))
        refreshed = self._find_and_read(connection, sweep)
        # Usage only orders near ties, so it is not worth waiting for.
        connection.execute("PRAGMA busy_timeout = 20")
        _unless_busy(lambda: absorb_usage(connection, self._scanner.root))
        return refreshed

    def _find_and_read(self, connection: sqlite3.Connection, sweep: bool) -> Refreshed:
        """A hook sweeps only a small store."""
        is_hook = self.deadline is not None
        if (sweep and not is_hook) or is_small(connection):
            drop_changes(self._scanner.root)
            most = 2 * ALWAYS_SWEPT_FILES if is_hook else inf
            with transaction(connection):
                found = find_differences(connection, self._scanner, sweep=True, most=most)
            if found:
                self.postponed = ""
                return self._catch_up(connection, found)._replace(was_sweep=True)
        if self.deadline is not None:
            return self._check_in_time(connection, self.deadline)
        if not _unless_busy(lambda: self._absorb_changes(connection, inf)):
            connection.execute("PRAGMA busy_timeout = 20")
        with transaction(connection):
            found = find_differences(connection, self._scanner, sweep=False)
        return self._catch_up(connection, found or Differences.none())

    def _check_in_time(self, connection: sqlite3.Connection, deadline: float) -> Refreshed:
        check = RollingCheck(connection, self._scanner)
        # The other half is for reading what is found.
        halfway = (time.monotonic() + deadline) / 2
        is_checked = False

        def look() -> None:
            nonlocal is_checked
            if self._absorb_changes(connection, halfway):
                check.watch()
                check.check_folders(DUE, halfway)
                is_checked = True

        if not _unless_busy(look):
            connection.execute("PRAGMA busy_timeout = 20")
        refreshed = self._catch_up(connection, Differences.none())
        return refreshed._replace(behind=refreshed.behind or check.due() or int(not is_checked))

    def _roll(self, connection: sqlite3.Connection, steps: int, until: float) -> None:
        check = RollingCheck(connection, self._scanner)
        # Or what this hook has captured would look like a change by hand.
        if self._absorb_changes(connection, until):
            check.roll(steps, min(until, time.monotonic() + _ROLLING_SECONDS))
            check.check_folders(ROUTINE, until)

    def _read_the_rest(self, connection: sqlite3.Connection, until: float) -> None:
        for limits in (
            Limits(_LEAST_BYTES, _TRIES_BEFORE_ANSWER, self.postponed),
            Limits(MAX_BYTES_UNDER_DEADLINE, _TRIES, self.postponed, is_singly=True),
        ):
            if time.monotonic() < until and next_files(connection, limits, most=1):
                self._updater(connection).run_until(until, limits, self.own_scopes())
        waiting = Limits(postponed=self.postponed)
        if time.monotonic() < until and (left := next_files(connection, waiting, most=20)):
            # What no hook can read may have been removed or cut down since.
            with transaction(connection, "IMMEDIATE"):
                enqueue(connection, self._scanner, left, by_scope=False)

    def _absorb_changes(self, connection: sqlite3.Connection, until: float) -> bool:
        """Whether it got through all of them."""
        steps = 0
        while absorb_changes(connection, self._scanner, by_scope=until < inf):
            if (steps := steps + 1) > 1 and time.monotonic() > until:
                return False
        return True

    def _catch_up(self, connection: sqlite3.Connection, found: Differences) -> Refreshed:
        is_hook = self.deadline is not None
        if any(found):
            if not (found.files or count_waiting(connection, most=1)):
                connection.execute("PRAGMA busy_timeout = 20")
            note = partial(note_differences, connection, self._scanner, found, by_scope=is_hook)
            if not _unless_busy(note):
                return Refreshed(behind=max(found.files, self._behind(connection)))
        limits = Limits()
        if self.deadline is not None:
            size = max(_LEAST_BYTES, (self.deadline - time.monotonic()) * _BYTES_PER_SECOND)
            size = min(size, MAX_BYTES_UNDER_DEADLINE)
            limits = Limits(size, _TRIES_BEFORE_ANSWER, self.postponed)
        if not (count_waiting(connection, most=1) and next_files(connection, limits, most=1)):
            return Refreshed(behind=self._behind(connection))
        updater = self._updater(connection)
        if self.deadline is None:
            _unless_busy(partial(updater.run, self.progress))
        else:
            _unless_busy(partial(updater.run_until, self.deadline, limits, self.own_scopes()))
        return Refreshed(updater.indexed, updater.removed, self._behind(connection))

    def _behind(self, connection: sqlite3.Connection) -> int:
        most = -1 if self.deadline is None else _MOST_COUNTED_BY_HOOK
        return count_waiting(connection, self.postponed, most)

    def _updater(self, connection: sqlite3.Connection) -> Updater:
        # Most queries find nothing to do, and so never import the parsers.
        from memclaw.index.updater import Updater

        return Updater(connection, self._scanner)

    def _guarded(
        self,
        work: Callable[[sqlite3.Connection], _Result],
        patience: float = PATIENCE_SECONDS,
        *,
        needs_file: bool = False,
    ) -> _Result:
        """Runs `work` again on a new index when the file is damaged, locked or unwritable."""
        if self.deadline is not None:
            patience = min(patience, max(0.02, (self.deadline - time.monotonic()) / 4))
        with self._lock:
            if needs_file:
                self._database.close()
            for attempts_left in (2, 1, 0):
                try:
                    return work(self._database.connect(patience))
                except sqlite3.ProgrammingError:
                    raise
                except (sqlite3.DatabaseError, OSError, json.JSONDecodeError) as error:
                    busy = isinstance(error, sqlite3.Error) and is_busy(error)
                    if busy and (needs_file or not attempts_left):
                        raise self._busy_error() from error
                    if not attempts_left:
                        problem = f"the index cannot be used ({error})"
                        fix = "Delete the index folder; it holds nothing that cannot be rebuilt."
                        raise FileError(self._database.path, problem, fix=fix) from error
                    if busy:
                        self._database.evade_writer()
                    elif is_unwritable(error) or attempts_left == 1:
                        self._database.move_to_memory(error)
                    else:
                        try:
                            self._database.discard(error)
                        except FileError as obstacle:
                            if needs_file:
                                raise
                            self._database.evade_damage(error, obstacle)
                    self._is_fresh_file = True
        raise AssertionError("the last attempt returns or raises")

    def _busy_error(self) -> FileError:
        problem = "another process keeps the index locked"
        return FileError(self._database.path, problem, fix="Try again when it has finished.")


def _unless_busy(write: Callable[[], object]) -> bool:
    try:
        write()
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise
        return False
    return True

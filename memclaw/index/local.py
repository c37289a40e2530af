"""The index of one store: kept fresh, and usable whatever state its file is in."""

from __future__ import annotations

import json
import sqlite3
import time
from _thread import RLock
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from memclaw.core.errors import FileError, describe_problem
from memclaw.core.scopes import GLOBAL, View
from memclaw.core.settings import DEFAULT_LEGACY_ENCODING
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
    Backlog,
    absorb_usage,
    backlog_among,
    find_backlog,
    forget_changed_vaults,
    forget_decoded_files,
)
from memclaw.store.scan import Scanner

# How long a search waits for another process's write before it answers from what is indexed.
PATIENCE_SECONDS = 3.0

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
        self._database = Database(scanner.root / "index" / "memclaw.db")
        self._lock = RLock()
        self._is_fresh_file = False
        # On the monotonic clock. Indexing stops there, and the next call goes on with it.
        self.deadline: float | None = None
        self.progress: Progress | None = None

    def refresh(self, *, sweep: bool = False, patience: float = PATIENCE_SECONDS) -> Refreshed:
        with self._lock:
            self._database.stop_evading()
        return self._guarded(lambda connection: self._refresh(connection, sweep), patience)

    def recheck(self, ids: Iterable[str]) -> Refreshed:
        def update(connection: sqlite3.Connection) -> Refreshed:
            return self._catch_up(connection, backlog_among(connection, self._scanner, ids))

        return self._guarded(update)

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
            self._guarded(compact, patience, needs_file=True)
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
        with transaction(connection):
            backlog = find_backlog(connection, self._scanner, sweep=sweep)
        refreshed = self._catch_up(connection, backlog)
        # Usage only orders near ties, so it is not worth waiting for.
        connection.execute("PRAGMA busy_timeout = 20")
        _unless_busy(lambda: absorb_usage(connection, self._scanner.root))
        return refreshed

    def _catch_up(self, connection: sqlite3.Connection, backlog: Backlog) -> Refreshed:
        if not (backlog.changed or backlog.gone or backlog.folders or backlog.gone_folders):
            return Refreshed(was_sweep=backlog.was_sweep)
        # Most queries find nothing to do, and so never import the parsers.
        from memclaw.index.updater import Updater

        updater = Updater(connection, self._scanner, backlog)
        if not updater.remaining:
            connection.execute("PRAGMA busy_timeout = 20")
        _unless_busy(lambda: updater.run(self.deadline, self.progress))
        return Refreshed(updater.indexed, updater.removed, updater.remaining, backlog.was_sweep)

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


def _unless_busy(write: Callable[[], None]) -> None:
    try:
        write()
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise

"""What upkeep can pass over, because it has not changed since upkeep last ran."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf

from memclaw.consolidate.run import STATE_FILE, Run, key_of
from memclaw.consolidate.sketches import Sketch
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.index.database import transaction
from memclaw.index.local import PATIENCE_SECONDS
from memclaw.index.memos import read_memos, write_memos

_MEMO, _IDENTITY = "upkeep", "identity"
_DAY = 86_400
# Marks are checked for so many neighbouring rows of the index at once.
_BATCH = 16


class _File(NamedTuple):
    id: str
    # These are None for a file without chunks.
    scope: str | None
    type: str | None
    key: int | None
    seconds: float | None
    digest: int | None


class _Contents(NamedTuple):
    files: list[_File]
    usage: dict[str, tuple[int, float]]
    # They reach across scopes.
    supersessions: list[tuple[str, str]]


class Settled:
    """`changed` scopes need every step. Only the marks of `aged` memories can be out of date."""

    def __init__(self, run: Run) -> None:
        self._identity = _identity(run)
        self._run, self._before = run, _read(run)
        self._scopes, record = (
            _by_scope(self._before),
            read_memos(run.library.index, [_MEMO])[_MEMO],
        )
        is_valid = record.get("common") == self._common(self._before)
        now = run.now.timestamp()
        record = record if is_valid and record["at"] <= now else {}
        # For each, the time before which all of its memories are as they were.
        self.changed: dict[str, float] = {}
        self.aged: set[str] = set()
        self._due: dict[tuple[str, str], float] = {}
        for scope, files in self._scopes.items():
            days_before, batches = record.get("scopes", {}).get(key_of(scope), ({}, {}))
            if days := {int(day) for day, _ in days_before.items() ^ _by_day(files).items()}:
                self.changed[scope] = min(days) * _DAY
            for batch, own in _batches(files).items():
                state, due = batches.get(batch, ("", now))
                if due <= now or state != self._with_usage(own):
                    self.aged.update(file.id for file in own)
                else:
                    self._due[scope, batch] = due
        self.may_promote = record.get("promotions") != _promotions(self._before)

    def merged(self, sketches: list[Sketch]) -> None:
        """A merge takes an earlier memory away, and can give another one more tags."""
        touched = self._run.edited.union(change["path"] for change in self._run.changes)
        for sketch in sketches:
            if sketch.id in touched:
                self.changed[sketch.scope] = min(sketch.seconds, self.changed[sketch.scope])

    def save(self, due: Mapping[str, float]) -> None:
        """`due` is when each memory that was checked will next be old enough for a mark."""
        run, before = self._run, self._before
        if not (self.changed or self.aged or self.may_promote):
            return
        after = _read(run)
        if _identity(run) != self._identity:
            return  # the index was deleted meanwhile, so a step may have seen nothing
        own = run.edited.union(change["path"] for change in run.changes)
        if any(file.id not in own for file in set(before.files) ^ set(after.files)):
            return  # changed meanwhile, and perhaps not seen

        def marks(scope: str, batch: str, files: list[_File]) -> tuple[str, float]:
            times = (due.get(file.id, inf) for file in files)
            return self._with_usage(files), min(self._due.get((scope, batch), inf), *times)

        scopes = {
            key_of(scope): (
                _by_day(files),
                {batch: marks(scope, batch, own) for batch, own in _batches(files).items()},
            )
            for scope, files in _by_scope(after).items()
            # The index does not show when such a file becomes writable.
            if run.read_only.isdisjoint(file.id for file in files)
        }
        record = {
            "at": run.now.timestamp(),
            "common": self._common(after),
            "promotions": _promotions(after),
            "scopes": scopes,
        }
        write_memos(run.library.index, {_MEMO: record})

    def _with_usage(self, files: list[_File]) -> str:
        usage = self._before.usage
        return key_of([(file.id, file.digest, usage.get(file.id)) for file in files])

    def _common(self, contents: _Contents) -> str:
        run, state = self._run, b""
        with suppress(OSError):
            state = (run.root / STATE_FILE).read_bytes()
        settings = (repr(run.settings), str(run.library.zone or run.now.astimezone().tzinfo))
        return key_of(settings, state.decode("latin-1"), contents.supersessions)


def _identity(run: Run) -> str:
    """It tells this index from one that was built anew."""
    if not (memo := read_memos(run.library.index, [_IDENTITY])[_IDENTITY]):
        write_memos(run.library.index, {_IDENTITY: (memo := {"id": os.urandom(8).hex()})})
    return str(memo["id"])


def _read(run: Run) -> _Contents:
    def read(connection: sqlite3.Connection, _: object) -> _Contents:
        sql = connection.execute
        with transaction(connection):
            files = sql(
                """SELECT files.id, scopes.name, type, key, seconds, digest FROM files
                   LEFT JOIN chunks ON chunks.id = files.id AND number = 0
                   LEFT JOIN scopes ON scopes.id = chunks.scope"""
            )
            links = "SELECT supersessions.name, id FROM supersessions JOIN chunks USING (key)"
            return _Contents(
                list(map(_File._make, files)),
                {id: (uses, last) for id, uses, last in sql("SELECT id, uses, last FROM usage")},
                sorted(sql(links)),
            )

    return run.library.index.write(read, PATIENCE_SECONDS)


def _by_scope(contents: _Contents) -> dict[str, list[_File]]:
    """Processed logs count too, since a log's scope decides whether its episode can be merged."""
    scopes: dict[str, list[_File]] = {}
    for file in contents.files:
        if file.scope and file.id.startswith(("episodes/", "logs/processed/")):
            scopes.setdefault(file.scope, []).append(file)
    return scopes


def _by_day(files: list[_File]) -> dict[str, str]:
    days = _grouped(files, lambda file: (file.seconds or 0) // _DAY)
    return {day: key_of(own) for day, own in days.items()}


def _batches(files: list[_File]) -> dict[str, list[_File]]:
    return _grouped(files, lambda file: (file.key or 0) // _BATCH)


def _grouped(files: list[_File], number: Callable[[_File], float]) -> dict[str, list[_File]]:
    groups: dict[float, list[_File]] = {}
    for file in files:
        groups.setdefault(number(file), []).append(file)
    return {str(int(group)): own for group, own in groups.items()}


def _promotions(contents: _Contents) -> str:
    """Nothing is promoted from the conversations of another scope."""

    def counts(file: _File) -> bool:
        return file.scope == GLOBAL or not (file.type == "episode" or file.id.startswith("logs/"))

    return key_of(list(filter(counts, contents.files)))

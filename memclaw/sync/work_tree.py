"""The store's files as a tree, and the one place where sync changes them."""

from __future__ import annotations

import json
import os
import sqlite3
import stat
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memclaw.capture.seen_turns import SeenTurns
from memclaw.core.errors import FileError, describe_problem
from memclaw.store.changes import UNSETTLED, signature
from memclaw.store.files import RECORDS, locked, remove, write_atomically
from memclaw.store.logs import LOG_SUFFIX
from memclaw.sync.git import Objects, Tree, differing
from memclaw.sync.paths import (
    FOLDERS,
    MAX_SYNCED_BYTES,
    TOP_FILES,
    can_be_named_here,
    folded,
    is_synced,
)

_CACHE = "index/sync.json"


class WorkTree:
    def __init__(self, root: Path, objects: Objects) -> None:
        self._root, self._objects = root, objects
        # The signature and id of each file, so that an unchanged one is not read again.
        self._known: dict[str, tuple[int, str]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            saved = json.loads((root / _CACHE).read_bytes())
            self._known = {path: (int(mark), str(blob)) for path, (mark, blob) in saved.items()}
        # Why each file or folder was passed over.
        self.skipped: dict[str, str] = {}

    @contextmanager
    def held_still(self) -> Iterator[None]:
        with locked(self._root):
            yield

    def scan(self, previous: Tree) -> Tree:
        """What cannot be read counts as unchanged since `previous`, never as deleted."""
        self.skipped = {}
        files: Tree = {}
        for name in (*TOP_FILES, *FOLDERS):
            self._visit(name, files)
        return files | {path: blob for path, blob in previous.items() if self._obstacle(path)}

    def warnings(self) -> list[str]:
        return [
            describe_problem(p, why, fix="It is not synced.") for p, why in self.skipped.items()
        ]

    def save_cache(self, files: Tree) -> None:
        known = {path: self._known[path] for path in files if path in self._known}
        write_atomically(self._root / _CACHE, json.dumps(known), durable=False)

    def change(self, present: Tree, wanted: Tree) -> bool:
        """Needs `held_still`. Stops with False at a file that an editor has saved meanwhile."""
        paths = [path for path in differing(present, wanted) if can_be_named_here(path)]
        for path in paths:
            if obstacle := self._obstacle(path):
                problem = f"{self.skipped[obstacle]}, so the change to {path} cannot be saved"
                raise FileError(obstacle, problem, fix="Move it away, then sync again.")
        self._objects.load(wanted[path] for path in paths if path in wanted)
        written = {folded(path) for path in paths if path in wanted}

        def turn(path: str) -> int:
            """Copies come before what they save, and a moved file arrives before it leaves."""
            if path not in wanted:
                return 0 if folded(path) in written else 3
            return 2 if path in present else 1

        with self._telling_the_ledger(paths):
            return all(
                self._put(path, present.get(path), wanted.get(path))
                for path in sorted(paths, key=turn)
            )

    def _put(self, path: str, old: str | None, new: str | None) -> bool:
        found: Tree = {}
        # Searches append to usage/ without the store's lock.
        with locked(self._root, RECORDS):
            self._visit(path, found)
            if found.get(path) != old:
                return False
            if new is None:
                remove(self._root / path)
            else:
                write_atomically(self._root / path, self._objects.read(new), any_size=True)
        return True

    @contextmanager
    def _telling_the_ledger(self, paths: list[str]) -> Iterator[None]:
        """It is kept rather than rebuilt, because it alone knows the turns that were purged."""
        names = {path.rpartition("/")[2] for path in paths if path.endswith(LOG_SUFFIX)}
        if names:
            try:
                with closing(SeenTurns(self._root)) as ledger:
                    for name in names:
                        ledger.before_writing(name)
            except sqlite3.Error:
                remove(self._root / "index" / "turns.db")
        yield
        if names:
            with suppress(sqlite3.Error):
                SeenTurns(self._root).close()  # reads them now, which spares the next hook

    def _obstacle(self, path: str) -> str | None:
        if not can_be_named_here(path):
            self.skipped[path] = "has a name that Windows does not allow"
        while path and path not in self.skipped:
            path = path.rpartition("/")[0]
        return path or None

    def _visit(self, path: str, files: Tree) -> None:
        file = os.path.join(self._root, path)
        try:
            status = os.lstat(file)
            if stat.S_ISLNK(status.st_mode):
                self.skipped[path] = "is a link"
            elif stat.S_ISDIR(status.st_mode) and not is_synced(path):
                for name in os.listdir(file):
                    if not name.startswith("."):
                        self._visit(f"{path}/{name}", files)
            elif not is_synced(path):
                return
            elif not stat.S_ISREG(status.st_mode):
                self.skipped[path] = "is not a regular file"
            elif status.st_size > MAX_SYNCED_BYTES:
                self.skipped[path] = f"is over {MAX_SYNCED_BYTES // 2**20} MB"
            else:
                files[path] = self._blob_of(path, signature(status, time.time_ns()))
        except FileNotFoundError:
            return
        except OSError as error:
            self.skipped[path] = f"cannot be read ({error.strerror})"

    def _blob_of(self, path: str, mark: int) -> str:
        known_mark, blob = self._known.get(path, (UNSETTLED, ""))
        if mark == UNSETTLED or mark != known_mark or not self._objects.has(blob):
            blob = self._objects.add((self._root / path).read_bytes())
            self._known[path] = mark, blob
        return blob

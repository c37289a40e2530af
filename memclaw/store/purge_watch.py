"""Keeps a reader that overlaps a purge from writing down what it has just read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memclaw.store.files import RECORDS, locked
from memclaw.store.layout import TOMBSTONES_FILE, UNFINISHED_PURGE


class PurgeWatch:
    """Made before the reading starts."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._state = self._current()

    def has_seen_one(self) -> bool:
        return self._current() != self._state

    @contextmanager
    def recording(self) -> Iterator[bool]:
        """Whether a record may be written. One that is, a purge in progress still clears."""
        with locked(self._root, RECORDS):
            yield not self.has_seen_one()

    def _current(self) -> tuple[int, bool]:
        try:
            size = os.stat(self._root / TOMBSTONES_FILE).st_size
        except OSError:
            size = 0
        return size, os.path.exists(self._root / UNFINISHED_PURGE)

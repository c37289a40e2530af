"""Signatures of files, and the list of memclaw's own changes that spares the index a listing.

Each change names its folder's signature before and after it. An index that knew the one may
take the other. Where a change is missing, or was made by hand, the two do not join and the
folder is listed, so the list may be lost at any moment.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memclaw.core.records import NamedTuple
from memclaw.store.layout import INDEX_FILE, MEMORY_FOLDERS, is_markdown

# The signature of a file that is absent, and of one too new for its clock to be trusted.
ABSENT, UNSETTLED = 0, 1

_CHANGES_FILE = "index/changes"
_TICK_NS, _COARSE_TICK_NS = 30_000_000, 2_100_000_000
_STEP_BYTES = 64_000


class Change(NamedTuple):
    folder: str
    names: list[str]
    before: int
    after: int


class Cursor(NamedTuple):
    """A place in the list that begins with the line of this checksum."""

    checksum: int = 0
    offset: int = 0


def signature(status: os.stat_result, now_ns: int) -> int:
    """Changes with every edit. Two edits in one clock tick look alike, so a new file has none."""
    tick = _TICK_NS if status.st_mtime_ns % 1_000_000_000 else _COARSE_TICK_NS
    if -tick < now_ns - status.st_mtime_ns < tick:
        return UNSETTLED
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size))


def signature_at(path: str | Path) -> int:
    try:
        return signature(os.stat(path), time.time_ns())
    except OSError:
        return ABSENT


@contextmanager
def noted(*paths: Path, in_place: bool = False) -> Iterator[None]:
    """Goes closely around one change to these files, since it vouches for their folders."""
    roots = {folder: _indexed_root(folder) for folder in {path.parent for path in paths}}
    folders = [(folder, root, signature_at(folder)) for folder, root in roots.items() if root]
    if folders and any(map(os.path.isdir, paths)):
        folders = []
    yield
    for folder, root, before in folders:
        names = [path.name for path in paths if path.parent == folder and is_markdown(path.name)]
        with suppress(OSError):
            if not in_place and before != UNSETTLED and signature_at(folder) != before:
                # With its time a tick in the past, even a change in this very tick will show.
                os.utime(folder, ns=(time.time_ns(), time.time_ns() - _TICK_NS - 1000))
            after = before if in_place else signature_at(folder)
            id = folder.relative_to(root).as_posix()
            # The time tells this list from an earlier one that began with the same change.
            line = json.dumps([id, names, before, after, time.time_ns()])
            with open(root / _CHANGES_FILE, "ab", opener=_private) as file:
                file.write(f"{line}\n".encode())


def read_changes(root: Path, cursor: Cursor) -> tuple[list[Change], Cursor]:
    """The next few, and the place behind them."""
    try:
        with open(root / _CHANGES_FILE, "rb") as file:
            checksum = zlib.crc32(file.readline())
            start = file.seek(cursor.offset if checksum == cursor.checksum else 0)
            lines = [line for line in file.readlines(_STEP_BYTES) if line.endswith(b"\n")]
    except OSError:
        return [], cursor
    changes = []
    for line in lines:
        with suppress(ValueError, TypeError):
            folder, names, before, after, _ = json.loads(line)
            changes.append(Change(str(folder), list(map(str, names)), int(before), int(after)))
    return changes, Cursor(checksum, start + sum(map(len, lines))) if lines else cursor


def drop_changes(root: Path) -> None:
    with suppress(OSError):
        os.unlink(root / _CHANGES_FILE)


def _indexed_root(folder: Path) -> Path | None:
    if not any(name in folder.parts for name in MEMORY_FOLDERS):
        return None
    roots = (top.parent for top in (folder, *folder.parents) if top.name in MEMORY_FOLDERS)
    return next((root for root in roots if os.path.exists(root / INDEX_FILE)), None)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

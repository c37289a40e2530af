"""What was purged, as digests, so that no import, transcript or other device brings it back."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memclaw.core.errors import FileError
from memclaw.store.files import append

# In usage/, which every release syncs and merges by lines.
TOMBSTONES_FILE = "usage/purged.jsonl"


class Tombstone(NamedTuple):
    """One purge. No field holds a word of what it removed."""

    at: str
    # The keys of turns, and the names that memclaw gave to logs.
    turns: tuple[str, ...] = ()
    logs: tuple[str, ...] = ()
    # The digests of whole files, and of a file's lines as FILE:LINE.
    files: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()


def add_tombstone(root: Path, tombstone: Tombstone) -> None:
    append(root / TOMBSTONES_FILE, json.dumps(tombstone._asdict()) + "\n")


def read_tombstones(root: Path) -> list[Tombstone]:
    """A damaged line costs only itself."""
    try:
        lines = (root / TOMBSTONES_FILE).read_bytes().splitlines()
    except FileNotFoundError:
        return []
    except OSError as error:
        problem = f"cannot be read ({error.strerror}), so purged words could come back"
        raise FileError(TOMBSTONES_FILE, problem, fix="Check its permissions.") from error
    tombstones = []
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            given = json.loads(line)
            at = str(given["at"])
            lists = (tuple(map(str, given.get(field, ()))) for field in Tombstone._fields[1:])
            tombstones.append(Tombstone(at, *lists))
    return tombstones


def forgotten_turn_keys(root: Path) -> set[str]:
    return {key for tombstone in read_tombstones(root) for key in tombstone.turns}


def purged_log_names(root: Path) -> set[str]:
    return {name for tombstone in read_tombstones(root) for name in tombstone.logs}

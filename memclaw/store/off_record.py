"""Which turns were made while capture was off. It holds digests and times, and no word."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.store.files import RECORDS, append, locked, remove, write_atomically
from memclaw.store.journal import JOURNAL

# In usage/, which every release syncs and merges by lines.
OFF_RECORD = "usage/off.jsonl"

_SUFFIX = ".off"
_numbers = count()


class OffEntry(NamedTuple):
    """`conversation` is the mark that its logs have in their names."""

    conversation: str
    # When the switch was seen. Zero for an entry that only adds keys of earlier turns.
    at: float = 0
    keys: tuple[str, ...] = ()
    # Turns that are known only by their words so far, and earlier ones that have keys by now.
    opened: tuple[str, ...] = ()
    closed: tuple[str, ...] = ()


def add_off_entry(root: Path, entry: OffEntry) -> None:
    """First to a file of its own, which needs neither a lock nor a store."""
    folder = _waiting_folders(root)[not root.is_dir()]
    # The counter keeps entries apart, and in order, where the clock is coarse.
    name = f"{time.time_ns():020}-{os.getpid()}-{next(_numbers):09}{_SUFFIX}"
    write_atomically(folder / name, json.dumps(entry._asdict()) + "\n", durable=False)
    if root.is_dir():
        gather_off_entries(root)


def gather_off_entries(root: Path) -> None:
    """Moves the entries that wait into the record."""
    inside, beside = _waiting_folders(root)

    def waiting() -> list[Path]:
        folders = filter(Path.is_dir, (beside, inside))
        return [path for folder in folders for path in sorted(folder.glob(f"*{_SUFFIX}"))]

    if waiting():
        with locked(root, RECORDS):
            for path in waiting():
                append(root / OFF_RECORD, read_record(path).decode("ascii", "replace"))
                remove(path)
        with suppress(OSError):
            beside.rmdir()


def read_record(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        problem = f"cannot be read ({error.strerror}), so nothing is captured"
        raise FileError(path, problem, fix="Check its permissions.") from error


def off_entries(lines: Iterable[bytes]) -> Iterator[OffEntry]:
    """A damaged line costs only itself."""
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            given = json.loads(line)
            conversation, at = str(given["conversation"]), float(given["at"])
            lists = (tuple(map(str, given.get(field, ()))) for field in OffEntry._fields[2:])
            yield OffEntry(conversation, at, *lists)


def recorded_keys(root: Path, conversation: str) -> set[str]:
    sought = conversation.encode()
    lines = (line for line in read_record(root / OFF_RECORD).splitlines() if sought in line)
    return {key for entry in off_entries(lines) for key in entry.keys}


def _waiting_folders(root: Path) -> tuple[Path, Path]:
    """The second lies beside the store, for what is said before there is one."""
    return root / JOURNAL / "off", root.parent / f"{root.name}{_SUFFIX}"

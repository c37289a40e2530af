"""The access history in usage/: append-only JSON lines, a file per device."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path

from memclaw.core.model import Moment, iso_utc
from memclaw.store.files import RECORDS, append, locked, rewrite_lines


@cache
def device_name() -> str:
    """Stable for one account on one machine, without telling the name of either."""
    host = os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")
    identity = os.fsencode(f"{host} {os.path.expanduser('~')}")
    return f"device-{zlib.crc32(identity):08x}"


def record_use(root: Path, ids: Iterable[str], when: datetime) -> None:
    line = json.dumps({"at": iso_utc(when), "ids": list(ids)}, ensure_ascii=False)
    with locked(root, RECORDS):
        append(root / "usage" / f"{device_name()}.jsonl", line + "\n")


def usage_files(root: Path) -> dict[str, list[int]]:
    """Inode and size by name: together they tell an append from a rewrite."""
    try:
        with os.scandir(os.path.join(root, "usage")) as entries:
            found = [entry for entry in entries if entry.name.endswith(".jsonl")]
            return {entry.name: [entry.inode(), entry.stat().st_size] for entry in found}
    except OSError:
        return {}


def read_uses(root: Path, name: str, start: int, end: int) -> Iterator[tuple[str, float]]:
    """Each id used between two offsets, with its time. A damaged line costs only itself."""
    try:
        with open(root / "usage" / name, "rb") as file:
            file.seek(start)
            lines = file.read(end - start).splitlines()
    except OSError:
        return
    for line in lines:
        try:
            entry = json.loads(line)
            seconds = Moment.of(datetime.fromisoformat(entry["at"])).seconds
            yield from [(id, seconds) for id in entry["ids"] if isinstance(id, str)]
        except (ValueError, KeyError, TypeError, RecursionError):
            continue


def forget_uses(root: Path, ids: Collection[str]) -> None:
    """An id can quote its memory's words, so a purge takes it out of the history too."""

    def without_ids(line: str) -> str:
        if not any(json.dumps(id, ensure_ascii=False) in line for id in ids):
            return line
        try:
            entry = json.loads(line)
            entry["ids"] = [id for id in entry["ids"] if id not in ids]
        except (ValueError, KeyError, TypeError, RecursionError):
            return ""
        return json.dumps(entry, ensure_ascii=False) + "\n" if entry["ids"] else ""

    for name in usage_files(root):
        rewrite_lines(root / "usage" / name, without_ids)

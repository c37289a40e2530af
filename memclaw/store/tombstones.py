"""What was purged, as digests, so that no import, transcript or other device brings it back."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Set
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.store.fact_keys import digest
from memclaw.store.files import append, remove, rewrite_lines
from memclaw.store.layout import TOMBSTONES_FILE
from memclaw.store.logs import LOG_SUFFIX, mark_and_part


class Tombstone(NamedTuple):
    """No field holds a word of what was removed. A delete has only `turns` and `copies`."""

    at: str
    # The keys of turns, which are not captured again.
    turns: tuple[str, ...] = ()
    # Digests of what is not copied again from a file outside the store.
    copies: tuple[str, ...] = ()
    # What another device removes: NAME#L3-L9 of logs, and the digests of files and of lines.
    logs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()


def file_digest(name: str, seconds: float) -> str:
    """Its own date tells it from a later namesake."""
    return digest(_lineage(name), f"{seconds:.0f}")


def line_digest(name: str, number: int, line: str) -> str:
    """A log's lines keep their numbers, which tells a purged "yes" from a later one."""
    place = str(number) if name.endswith(LOG_SUFFIX) else ""
    return digest(_lineage(name), place, " ".join(line.split()))


def sentence_digest(sentence: str) -> str:
    """It counts only within a turn of the tombstone."""
    return digest("said", " ".join(sentence.split()))


def copy_digest(origin: str, line: str = "") -> str:
    return digest(origin, " ".join(line.split()))


def _lineage(name: str) -> str:
    """The same for the second version that a sync keeps of a file."""
    return str(mark_and_part(name) or re.sub(r"\.conflict-[0-9a-f]{8}", "", name))


def add_tombstone(root: Path, tombstone: Tombstone) -> None:
    if any(tombstone[1:]):
        fields = {name: value for name, value in tombstone._asdict().items() if value}
        append(root / TOMBSTONES_FILE, json.dumps(fields) + "\n", durable=True)


def lift_tombstone(root: Path, digests: Set[str], others: Collection[Set[str]]) -> None:
    """That of a delete, when it is restored. `others` are the digests of those that are not."""

    def is_lifted(one: Tombstone) -> bool:
        own = {*one.turns, *one.copies}
        is_delete = not (one.files or one.lines)
        return is_delete and own <= digests and not any(own <= other for other in others)

    def unless_lifted(line: str) -> str:
        return "" if any(map(is_lifted, parse_tombstones(line.encode()))) else line

    if (path := root / TOMBSTONES_FILE).exists():
        rewrite_lines(path, unless_lifted)
        if not path.stat().st_size:
            remove(path)


def read_tombstones(root: Path) -> list[Tombstone]:
    try:
        return parse_tombstones((root / TOMBSTONES_FILE).read_bytes())
    except FileNotFoundError:
        return []
    except OSError as error:
        problem = f"cannot be read ({error.strerror}), so purged words could come back"
        raise FileError(TOMBSTONES_FILE, problem, fix="Check its permissions.") from error


def parse_tombstones(content: bytes) -> list[Tombstone]:
    """A damaged line costs only itself."""
    tombstones = []
    for line in content.splitlines():
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            given = json.loads(line)
            at = str(given["at"])
            lists = (tuple(map(str, given.get(field, ()))) for field in Tombstone._fields[1:])
            tombstones.append(Tombstone(at, *lists))
    return tombstones


def withheld_copies(root: Path) -> set[str]:
    return {copy for tombstone in read_tombstones(root) for copy in tombstone.copies}

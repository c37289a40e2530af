"""What the user thought of injected items, in usage/marks.jsonl: a JSON line for each mark."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from memclaw.core.model import iso_utc
from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.store.files import failing_clearly, write_atomically
from memclaw.store.journal import was_seen_from

# In usage/, which every release syncs and merges by lines.
MARKS_FILE = "usage/marks.jsonl"
NOISE, USEFUL = "noise", "useful"


class Mark(NamedTuple):
    at: str
    mark: str
    # The prompt's weighty words; none if the prompt was not kept.
    keywords: list[str]
    # The memory's id at the time, and which part of it was given; no key stands for any part.
    item: str
    key: str
    injection: str
    # Those that the prompt saw; None stands for all of them.
    scopes: list[str] | None

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


def mark_key(key: str) -> str:
    """A task's key is its place. Any other quotes the memory, so only its checksum is kept."""
    if not key or fixed(r"[0-9a-f]{8}|[^/]+\.(?i:md|markdown):\d+").fullmatch(key):
        return key
    return f"{zlib.crc32(key.encode('utf-8', 'replace')):08x}"


def read_marks(root: Path, view: View) -> list[Mark]:
    """Oldest first. A damaged line costs only itself."""
    try:
        lines = (root / MARKS_FILE).read_bytes().splitlines()
    except OSError:
        return []
    marks = filter(None, map(_parsed, lines))
    in_view = (mark for mark in marks if was_seen_from(view, {"scopes": mark.scopes}))
    return sorted(in_view, key=lambda mark: mark.at)


def replace_marks(root: Path, old: Collection[Mark], new: Iterable[Mark]) -> None:
    """The caller holds the store's lock."""
    _rewrite(root, lambda line: _parsed(line) in old, new)


def forget_marks(root: Path, names: Collection[str], said: Iterable[str]) -> None:
    """Removes the lines, even damaged ones, that name these files, and the marks whose prompt was
    in one of the texts `said`. The caller holds the store's lock."""
    turns = [text.casefold() for text in said]
    spellings = [
        f"{before}{json.dumps(name, ensure_ascii=escaped)[1:-1]}".encode("utf-8", "replace")
        for name in names
        for before in '/"'
        for escaped in (False, True)
    ]

    def is_trace(line: bytes) -> bool:
        words = [word.casefold() for word in mark.keywords] if (mark := _parsed(line)) else []
        is_quoted = bool(words) and any(all(word in turn for word in words) for turn in turns)
        return is_quoted or any(spelling in line for spelling in spellings)

    _rewrite(root, is_trace, ())


def _rewrite(root: Path, is_dropped: Callable[[bytes], bool], new: Iterable[Mark]) -> None:
    path = root / MARKS_FILE
    with failing_clearly(path):
        lines = path.read_bytes().splitlines() if path.exists() else []
    added = (json.dumps(mark.to_dict(), ensure_ascii=False) for mark in new)
    changed = [line for line in lines if not is_dropped(line)]
    changed += [line.encode("utf-8", "replace") for line in added]
    if changed != lines:
        write_atomically(path, b"".join(line + b"\n" for line in changed))


def _parsed(line: bytes) -> Mark | None:
    try:
        given = json.loads(line)
        mark = Mark(*(given[field] for field in Mark._fields))
        mark = mark._replace(at=iso_utc(datetime.fromisoformat(mark.at)))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
    lists = (mark.keywords, [] if mark.scopes is None else mark.scopes)
    if mark.mark not in (NOISE, USEFUL) or not all(isinstance(one, list) for one in lists):
        return None
    texts = (mark.item, mark.key, mark.injection, *lists[0], *lists[1])
    return mark if all(isinstance(text, str) for text in texts) else None

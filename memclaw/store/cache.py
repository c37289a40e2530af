"""Keeps what YAML files parse to as JSON in index/, so that a query need not import a parser."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memclaw import __version__
from memclaw.core.errors import FileError


def cached(root: Path | None, name: str, source: str, build: Callable[[], Any]) -> Any:
    """`build()`, or its stored result if that came from the same `source` text."""
    if root is None:
        return build()
    path = root / "index" / f"{name}.json"
    key = f"{__version__} {len(source)} {zlib.crc32(source.encode('utf-8', 'replace'))}"
    try:
        stored = json.loads(path.read_bytes())
        if stored["key"] == key:
            return stored["value"]
    except (OSError, ValueError, KeyError, TypeError):
        pass
    value = build()
    from memclaw.store.files import write_atomically

    try:
        write_atomically(path, json.dumps({"key": key, "value": value}), durable=False)
    except FileError:
        return value  # a read-only store is slower, and no less right
    return value

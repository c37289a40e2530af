"""Short records of what happened lately on this device, in journal/. Old entries fall away."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from memclaw.core.scopes import View
from memclaw.store.writing import append, remove

JOURNAL = "journal"
MAX_JOURNAL_BYTES = 1_000_000
# Turns that are on their way to logs/.
WAITING_SUFFIX = ".turns"


def add_entry(root: Path, name: str, entry: Mapping[str, Any]) -> None:
    path = root / JOURNAL / f"{name}.jsonl"
    with suppress(OSError):
        if path.stat().st_size > MAX_JOURNAL_BYTES:
            path.replace(path.with_suffix(".old"))
    append(path, json.dumps(entry, ensure_ascii=False) + "\n")


def read_entries(root: Path, name: str) -> list[dict[str, Any]]:
    """Oldest first. A damaged line costs only itself."""
    entries = []
    for suffix in ("old", "jsonl"):
        with suppress(OSError):
            for line in (root / JOURNAL / f"{name}.{suffix}").read_bytes().splitlines():
                with suppress(ValueError):
                    entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, dict)]


def was_seen_from(view: View, entry: Mapping[str, Any]) -> bool:
    """Whether every scope that the entry's query saw is in `view` too."""
    scopes = entry.get("scopes")
    return view.scopes is None or (bool(scopes) and all(map(view.sees, scopes or ())))


def clear_journal(root: Path) -> None:
    """Its prompts and snapshots can quote any memory. The places in transcripts stay, or hooks
    would read those again; so do turns that are not logged yet."""
    for path in (root / JOURNAL).rglob("*"):
        if path.is_file() and path.suffix not in (".transcript", WAITING_SUFFIX):
            remove(path)

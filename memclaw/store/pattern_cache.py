"""Keeps the compiled patterns of core/patterns.py in index/, for short-lived processes."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.patterns import programs_to_save, restore_programs
from memclaw.store.files import write_atomically

PATTERNS_FILE = "index/patterns.bin"


def load_patterns(root: Path) -> None:
    with suppress(OSError):
        restore_programs((root / PATTERNS_FILE).read_bytes())


def save_patterns(root: Path) -> None:
    """It creates no store, and a read-only one goes without."""
    if (data := programs_to_save()) and (root / PATTERNS_FILE).parent.is_dir():
        with suppress(FileError):
            write_atomically(root / PATTERNS_FILE, data, durable=False)

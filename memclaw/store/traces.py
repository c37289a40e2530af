"""Clears what quotes a purged memory out of the files that are made from memories."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from memclaw.store.journal import clear_journal
from memclaw.store.run_logs import run_log_paths
from memclaw.store.text import read_text
from memclaw.store.writing import edit_text, remove


def clear_traces(root: Path, names: Collection[str]) -> None:
    """`names` are the file names of the memory and of its log."""

    def cites(text: str) -> bool:
        return any(name in text for name in names)

    def uncited(text: str) -> str:
        return "\n".join(line for line in text.split("\n") if not cites(line))

    clear_journal(root)
    for path in (root / "briefing.md", *root.glob("briefings/*.md")):
        edit_text(path, uncited)
    for path in (*root.glob("archive/redone/**/*.md"), *run_log_paths(root)):
        if cites(read_text(path).text):
            remove(path)
    for path in root.glob("index/replies/*"):
        remove(path)

"""How many of PrefEval's stated preferences reach the snapshot, with no model."""

from __future__ import annotations

import argparse
import re
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memclaw import Memory

BATCH = 20
# A preference is shown when the snapshot has so much of its words, in a row.
MIN_SHARE = 0.5
UNRELATED = (
    "How far away is the moon?",
    "What is the capital of Peru?",
    "Why does ice float?",
    "Who painted the ceiling of the Sistine Chapel?",
    "How many bones does a hand have?",
    "What does a barometer measure?",
    "When was the printing press invented?",
    "Why is the sea salty?",
    "How do bees find their way home?",
    "What is a prime number?",
)


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def is_shown(preference: str, snapshot: str) -> bool:
    words, shown = words_of(preference), f" {' '.join(words_of(snapshot))} "
    length = max(min(len(words), 5), round(MIN_SHARE * len(words)))
    runs = (words[at : at + length] for at in range(len(words) - length + 1))
    return any(f" {' '.join(run)} " in shown for run in runs)


def shown_of(preferences: Sequence[str]) -> list[bool]:
    """Each is a conversation of its own, a day apart, and ten on other things follow."""
    start = datetime(2026, 1, 1, 10, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as store, Memory(store, cwd=store) as memory:
        for day, text in enumerate((*preferences, *UNRELATED)):
            when = (start + timedelta(days=day)).isoformat()
            turns = [
                {"role": role, "content": content, "timestamp": when}
                for role, content in (("user", text), ("assistant", "I see."))
            ]
            memory.log(turns, conversation=when, close=True)
        memory.consolidate()
        snapshot = memory.snapshot()
    return [is_shown(preference, snapshot) for preference in preferences]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="one preference to a line")
    lines = parser.parse_args(arguments).file.read_text(encoding="utf-8").splitlines()
    preferences = [line for line in lines if line.strip()]
    batches = (preferences[at : at + BATCH] for at in range(0, len(preferences), BATCH))
    shown = [outcome for batch in batches for outcome in shown_of(batch)]
    half = len(shown) // 2
    for name, part in (("first half", shown[:half]), ("second half", shown[half:]), ("all", shown)):
        print(f"{name}: {sum(part)} of {len(part)} in the snapshot")


if __name__ == "__main__":
    main()

"""Current values, gaps and standing rules on people's chats, with no model."""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

from memclaw import Memory

NOW = datetime(2026, 12, 1, tzinfo=UTC)
RULE_MEASURES = {"holds": "rules kept", "revoked": "revoked rules shown", "none": "non-rules shown"}
MEASURES = (
    *(f"{way}: {outcome}" for outcome in ("right", "outdated") for way in ("hook", "ask")),
    "ask: admits a gap",
    *RULE_MEASURES.values(),
)


def live(memory: Memory, conversations: Iterable[dict[str, Any]]) -> None:
    for one in conversations:
        turns = [
            {"role": role, "content": text, "timestamp": one["date"]}
            for role, text in zip(cycle(("user", "assistant")), one["turns"], strict=False)
        ]
        memory.log(turns, conversation=one["date"], close=True)
        memory.consolidate()


def value_given(text: str, question: dict[str, str]) -> str | None:
    """The first line with either value decides, and in it the current one wins."""
    values = [question[key] for key in ("value", "old") if key in question]
    lines = text.lower().splitlines()
    return next((value for line in lines for value in values if value.lower() in line), None)


def outcomes(memory: Memory, person: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    for question in person["questions"]:
        *added, _ = memory.on_before_llm([{"role": "user", "content": question["ask"]}])
        texts = {"hook": "\n".join(message["content"] for message in added)}
        if question["kind"] != "task":
            texts["ask"] = memory.ask(question["ask"], now=NOW).answer or ""
        if question["kind"] == "unknown":
            yield "ask: admits a gap", not texts["ask"]
            continue
        for way, text in texts.items():
            given = value_given(text, question)
            yield f"{way}: right", given == question["value"]
            yield f"{way}: outdated", given not in (None, question["value"])
    snapshot = str(memory.snapshot()).lower()
    for rule in person["rules"]:
        yield RULE_MEASURES[rule["kind"]], rule["words"].lower() in snapshot


def measure(person: dict[str, Any]) -> list[tuple[str, bool]]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store,
        Memory(store, cwd=store) as memory,
    ):
        live(memory, person["conversations"])
        return list(outcomes(memory, person))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with chat.json")
    parser.add_argument("--held-out", type=int, default=2, help="how many people, from the end")
    arguments = parser.parse_args()
    if not (path := arguments.data / "chat.json").is_file():
        parser.error(f"not found: {path}")
    people = list(map(measure, json.loads(path.read_text(encoding="utf-8"))))
    split = max(0, len(people) - arguments.held_out)
    print("| % | cases | all | tuned on | held out |\n" + "|---" * 5 + "|")
    for name in MEASURES:
        groups = [
            [hit for person in some for label, hit in person if label == name]
            for some in (people, people[:split], people[split:])
        ]
        shares = (f"{100 * fmean(hits):.0f}" if hits else "" for hits in groups)
        print(f"| {name} | {len(groups[0])} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()

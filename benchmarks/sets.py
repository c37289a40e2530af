"""Follow-ups on CAsT and MTRAG, ranking and verdict on XQuAD, and updates on LongMemEval."""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from memclaw import Memory
from memclaw.search.results import Retrieval

LANGUAGES = ("en", "ar", "de", "el", "es", "hi", "ro", "ru", "th", "tr", "vi", "zh")
SETS = (*(f"xquad-{code}" for code in LANGUAGES), "cast", "mtrag", "updates")
VECTORS = "retrieval: {fallback: vector}\nembedding: {provider: local}\n"

Outcomes = Iterator[tuple[str, list[bool]]]


def write_store(store: Path, episodes: dict[str, list[str]], config: str) -> Memory:
    (store / "episodes").mkdir(parents=True)
    (store / "config.yaml").write_text(config, encoding="utf-8")
    for name, (time, body) in episodes.items():
        markdown = f"---\ntimestamp: {time}\n---\n{body}\n"
        (store / "episodes" / name).write_text(markdown, encoding="utf-8")
    memory = Memory(store)
    if not (outcome := memory.index())["complete"]:
        raise SystemExit(outcome["warnings"][-1])
    return memory


def is_injected(memory: Memory, question: dict[str, Any]) -> bool:
    messages = [*question["history"], {"role": "user", "content": question["question"]}]
    added = [message for message in memory.on_before_llm(messages) if message not in messages]
    cited = (f"episodes/{name}" for name in question["evidence"])
    return any(path in message["content"] for path in cited for message in added)


def is_current_first(memory: Memory, question: dict[str, Any], now: datetime) -> bool:
    """Whether current evidence is found, and above all that is stale."""
    results = memory.retrieve(question["question"], limit=10, now=now, record=False).results
    names = (result.id.rpartition("/")[2] for result in results)
    first = next((name for name in names if name in question["evidence"]), None)
    return first is not None and first not in question["stale"]


def is_first(retrieval: Retrieval, evidence: Sequence[str]) -> bool:
    return any(result.id.rpartition("/")[2] in evidence for result in retrieval.results[:1])


def outcomes(memory: Memory, data: dict[str, Any]) -> Outcomes:
    def is_found(question: str) -> bool:
        return memory.retrieve(question, record=False).verdict == "found"

    if follow_ups := [one for one in data["questions"] if "history" in one]:
        yield "evidence injected", [is_injected(memory, one) for one in follow_ups]
    elif updates := [one for one in data["questions"] if "stale" in one]:
        now = datetime.fromisoformat(data["now"])
        yield "current above stale", [is_current_first(memory, one, now) for one in updates]
    else:
        asked = [(memory.retrieve(q["question"], record=False), q) for q in data["questions"]]
        yield "R@1", [is_first(retrieval, one["evidence"]) for retrieval, one in asked]
        yield "found, of answerable ones", [retrieval.verdict == "found" for retrieval, _ in asked]
    if unrelated := data.get("unrelated"):
        yield "found, of unrelated ones", list(map(is_found, unrelated))


def percentages(hits: Sequence[bool]) -> list[str]:
    """Of all, and of each half. Neighbours share a subject, so the halves are not interleaved."""
    middle = len(hits) // 2
    return [
        f"{100 * fmean(some):.1f}" if some else "" for some in (hits, hits[:middle], hits[middle:])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with sets/")
    parser.add_argument("--vectors", action="store_true", help="run with the local fallback")
    parser.add_argument("--only", nargs="+", choices=SETS, default=SETS, metavar="SET")
    arguments = parser.parse_args()
    paths = [arguments.data / "sets" / f"{name}.jsonl" for name in arguments.only]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"not found: {', '.join(missing)}")
    print("| % | questions | all | first half | second half |\n" + "|---" * 5 + "|")
    for path in paths:
        measures: dict[str, list[bool]] = {}
        for line in filter(str.strip, path.read_text(encoding="utf-8").split("\n")):
            data, config = json.loads(line), VECTORS if arguments.vectors else ""
            with (
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
                write_store(Path(scratch), data["episodes"], config) as memory,
            ):
                for label, hits in outcomes(memory, data):
                    measures.setdefault(label, []).extend(hits)
        for label, hits in measures.items():
            cells = (f"{path.stem}: {label}", str(len(hits)), *percentages(hits))
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

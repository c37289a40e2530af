"""Index build, warm queries and whole processes, each beside plain FTS5."""

from __future__ import annotations

import argparse
import compileall
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import memclaw
from benchmarks.baselines import fts5_searcher, load_fts5
from benchmarks.corpus import NOW, sentences_of, write_corpus
from benchmarks.datasets import load_sets
from benchmarks.processes import MEMCLAW, Cost, measure
from benchmarks.recall import print_heading, print_row
from memclaw import Memory
from memclaw.store.journal import read_entries

_FLOOR = """
import json, sqlite3, sys
select = "SELECT id FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT 50"
match = "deadline OR budget OR meeting OR schedule"
print(json.dumps(sqlite3.connect(sys.argv[1]).execute(select, (match,)).fetchall()))
"""


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(label: str, ours: float, theirs: float, note: str = "") -> None:
    times = (f"{t:.2f} s" if theirs > 0.2 else f"{1000 * t:.1f} ms" for t in (ours, theirs))
    print_row(label, *times, f"{ours / theirs:.2f}×", note)


def build(store: Path, plain: Path, count: int) -> None:
    """Up to 100,000 the quickest of three runs on each side, with the files in the page cache."""
    baselines, costs = [], []
    for _ in range(3 if count <= 100_000 else 1):
        plain.unlink(missing_ok=True)
        shutil.rmtree(store / "index", ignore_errors=True)
        for file in store.glob("episodes/*.md"):
            file.read_bytes()
        baselines.append(
            seconds_of(lambda: load_fts5(sorted(store.glob("episodes/*.md")), plain).close())
        )
        costs.append(measure(MEMCLAW, "--store", store, "index"))
    size = sum(path.stat().st_size for path in (store / "index").iterdir()) / 2**20
    note = f"{size:.0f} MB on disk, {min(costs).megabytes:.0f} MB of memory"
    compare(f"full index build, {count:,}", min(costs).seconds, min(baselines), note)


def warm_queries(store: Path, plain: Path, count: int, questions: list[str]) -> None:
    memory, fts5 = Memory(store), fts5_searcher(sqlite3.connect(plain), drop_stop_words=True)
    ours = partial(memory.retrieve, now=NOW, record=False)
    for question in questions[:20]:
        ours(question), fts5(question)
    pairs = [(seconds_of(partial(ours, q)), seconds_of(partial(fts5, q))) for q in questions]
    compare(f"warm `Memory.retrieve`, {count:,}", *map(median, zip(*pairs, strict=True)))


def pruning(store: Path, count: int, questions: list[str]) -> None:
    config = store.with_suffix(".yaml")
    config.write_text(f"retrieval:\n  candidates: {10 * count}\n")
    firsts = [
        [memory.retrieve(q, now=NOW, record=False).results[:1] for q in questions]
        for memory in (Memory(store), Memory(store, config=config))
    ]
    same = sum([r.id for r in a] == [r.id for r in b] for a, b in zip(*firsts, strict=True))
    note = f"same first result on {100 * same / len(questions):.1f}% of questions"
    print_row(f"pruned against exhaustive scoring, {count:,}", "", "", "", note)


class InstalledHook:
    """Claude Code's, by the command that `install` writes, in a conversation with a transcript."""

    def __init__(self, store: Path, home: Path, transcript: Path) -> None:
        (home / "project").mkdir(parents=True)
        self._environment = {"HOME": str(home), "PATH": os.defpath}
        self._environment |= {key: os.environ[key] for key in ("PYTHONPATH",) if key in os.environ}
        install = [MEMCLAW, "--store", str(store), "install", "claude-code"]
        subprocess.run(install, env=self._environment, check=True, capture_output=True)
        self._hooks = json.loads((home / ".claude/settings.json").read_bytes())["hooks"]
        self._cwd, self._transcript = home / "project", home / "transcript.jsonl"
        shutil.copyfile(transcript, self._transcript)

    def fire(self, event: str, session: str, **payload: str) -> Cost:
        payload |= {"hook_event_name": event, "session_id": session, "cwd": str(self._cwd)}
        if event == "UserPromptSubmit":
            payload["transcript_path"] = str(self._transcript)
        command = shlex.split(self._hooks[event][0]["hooks"][0]["command"])
        return measure(*command, stdin=json.dumps(payload), environment=self._environment)


def processes(
    store: Path, floor_database: Path, count: int, questions: list[str], transcript: Path
) -> None:
    costs: dict[str, list[Cost]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        hook, session = InstalledHook(store, Path(home), transcript), os.urandom(8).hex()
        # The first prompt logs the whole transcript.
        for question in questions[:3]:
            hook.fire("UserPromptSubmit", session, prompt=question)
        for number, (question, next_one) in enumerate(
            zip(questions[3::6], questions[4::6], strict=False)
        ):
            costs["floor"].append(measure(sys.executable, "-c", _FLOOR, floor_database))
            costs["`memclaw retrieve` process"].append(
                measure(MEMCLAW, "--store", store, "retrieve", "--no-record", next_one)
            )
            hook.fire("Stop", session, last_assistant_message=f"That was question {number}.")
            costs["installed hook"].append(hook.fire("UserPromptSubmit", session, prompt=question))
            measure(MEMCLAW, "--store", store, "remember", f"Note {number} of session {session}.")
            costs["the same, after a write"].append(
                hook.fire("UserPromptSubmit", session, prompt=next_one)
            )
            costs["a conversation's start"].append(
                hook.fire("SessionStart", f"{session}-{number}", source="startup")
            )
    floor = median(cost.seconds for cost in costs.pop("floor"))
    for label, own in costs.items():
        memory = f"{max(cost.megabytes for cost in own):.0f} MB at most"
        compare(f"{label}, {count:,}", median(cost.seconds for cost in own), floor, memory)
    # A hook that gives up is quick too.
    print_row(f"hooks that failed or were late, {count:,}", "", "", "", _late_hooks(store))


def _late_hooks(store: Path) -> str:
    failures = read_entries(store, "hook-failures")
    shutil.rmtree(store / "journal", ignore_errors=True)
    return f"{len(failures)}{': ' + failures[-1]['cause'][:80] if failures else ''}"


def capture(store: Path, sentences: list[str]) -> None:
    """Turn 2 is timed in a hundred conversations, and turn 2,000 over a hundred turns."""
    memory, said = Memory(store), iter(sentences)

    def turn(conversation: str, number: int) -> float:
        text = f"{number}: " + " ".join(islice(said, 3))
        message = {"role": ("assistant", "user")[number % 2], "content": text}
        return seconds_of(partial(memory.log, [message], conversation))

    for number in range(1, 1950):
        turn("long", number)
    early, late = [], []
    for number in range(1950, 2050):
        turn(f"short {number}", 1)
        early.append(turn(f"short {number}", 2))
        late.append(turn("long", number))
    compare("capturing turn 2,000, against turn 2", median(late), median(early))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder with locomo*.json, beam/ and transcripts/"
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores between runs")
    parser.add_argument("--skip-pruning", action="store_true", help="it takes two minutes")
    arguments = parser.parse_args()
    # As an install does. A checkout may lack the bytecode, and Python may be told to keep none.
    compileall.compile_dir(Path(memclaw.__file__).parent, quiet=1)
    beam = load_sets(arguments.data)["BEAM"]
    questions = [question.text for chat in beam for question in chat.questions]
    transcripts = arguments.data.glob("transcripts/claude-code/*/*.jsonl")
    transcript = max(transcripts, key=lambda path: path.stat().st_size)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = arguments.keep or Path(scratch)
        print_heading("Measure, episodes", ("memclaw", "plain FTS5 or floor", "ratio", "notes"))
        for count in arguments.sizes:
            store, plain = folder / str(count), folder / f"{count}.db"
            if not store.exists():
                write_corpus(store, sentences_of(beam), count)
            build(store, plain, count)
            warm_queries(store, plain, count, questions)
            processes(store, folder / f"{arguments.sizes[0]}.db", count, questions, transcript)
            if count == arguments.sizes[0] and not arguments.skip_pruning:
                pruning(store, count, questions)
        capture(Path(scratch, "capture"), sentences_of(beam))


if __name__ == "__main__":
    main()

"""Logs the LoCoMo conversations and consolidates them with no LLM: recall, rate and scaling."""

from __future__ import annotations

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.baselines import Searcher
from benchmarks.datasets import Conversation, load_sets
from benchmarks.recall import memclaw_searcher, print_heading, print_row, recall_cells
from benchmarks.speed import seconds_of
from memclaw import Memory


def log_conversation(memory: Memory, conversation: Conversation, copy: int = 0) -> None:
    for episode in conversation.episodes:
        messages = [
            {"role": speaker, "content": text, "timestamp": episode.when}
            for speaker, text in episode.turns
        ]
        memory.log(messages, f"{conversation.name}/{episode.name}/{copy}", close=True)


def consolidated_searcher(store: Path, conversation: Conversation) -> Searcher:
    """A result stands for the session of its time. Two results from one session take two places."""
    memory = Memory(store)
    log_conversation(memory, conversation)
    memory.consolidate(now=conversation.now)
    session_at = {episode.when: episode.id for episode in conversation.episodes}

    def search(question: str) -> list[str]:
        results = memory.retrieve(question, 10, conversation.now, record=False).results
        return [session_at.get(result.timestamp, result.id) for result in results]

    return search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo*.json and beam/")
    locomo = load_sets(parser.parse_args().data)["LoCoMo"]
    sets = {"LoCoMo": locomo}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        stores = Path(scratch)
        for conversation in locomo:
            conversation.write(stores / conversation.name)
        print_heading("R@1 / R@5 / R@10", sets)
        print_row("raw episodes", *recall_cells(sets, partial(memclaw_searcher, stores)))
        cells = recall_cells(sets, lambda c: consolidated_searcher(stores / f"logged-{c.name}", c))
        print_row("logged and consolidated", *cells)

        print_heading("Logs", ("seconds", "logs a second"))
        for copies in (1, 10):
            memory = Memory(stores / f"{copies}x")
            for copy in range(copies):
                for conversation in locomo:
                    log_conversation(memory, conversation, copy)
            logs = memory.status()["counts"]["logs"]
            seconds = seconds_of(memory.consolidate)
            print_row(f"{logs:,}", f"{seconds:.1f}", f"{logs / seconds:.0f}")


if __name__ == "__main__":
    main()

"""Recall on LoCoMo and BEAM through the public API, beside plain FTS5 and bm25s."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean

from benchmarks.baselines import Searcher, bm25s_searcher, fts5_searcher, load_fts5
from benchmarks.datasets import Conversation, load_sets
from memclaw import Memory

DEPTHS = (1, 5, 10)

Sets = dict[str, list[Conversation]]


def recall_cells(sets: Sets, searcher_for: Callable[[Conversation], Searcher]) -> list[str]:
    """For each set: the share of a question's evidence in the first k results, averaged."""
    cells = []
    for conversations in sets.values():
        shares = []
        for conversation in conversations:
            search = searcher_for(conversation)
            for question in conversation.questions:
                ids, evidence = search(question.text), question.evidence
                shares.append([len(evidence.intersection(ids[:k])) / len(evidence) for k in DEPTHS])
        cells.append(" / ".join(f"{100 * fmean(depth):.1f}" for depth in zip(*shares, strict=True)))
    return cells


def memclaw_searcher(store: Path, conversation: Conversation, **weights: float) -> Searcher:
    memory = Memory(store)

    def search(question: str) -> list[str]:
        found = memory.retrieve(question, 10, conversation.now, record=False, weights=weights)
        return [result.id for result in found.results]

    return search


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(first: str, columns: Iterable[str]) -> None:
    cells = [first, *columns]
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo*.json and beam/")
    sets = load_sets(parser.parse_args().data)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        stores = Path(scratch)
        for conversations in sets.values():
            for conversation in conversations:
                conversation.write(stores / conversation.name)

        def plain_fts5(conversation: Conversation) -> Searcher:
            files = sorted((stores / conversation.name).glob("episodes/*.md"))
            return fts5_searcher(load_fts5(files), drop_stop_words=False)

        systems: dict[str, Callable[[Conversation], Searcher]] = {
            "plain FTS5": plain_fts5,
            "bm25s": lambda c: bm25s_searcher({episode.id: episode.text for episode in c.episodes}),
            "memclaw, keywords alone": lambda c: memclaw_searcher(stores / c.name, c),
        }
        print_heading("R@1 / R@5 / R@10", sets)
        for name, searcher_for in systems.items():
            print_row(name, *recall_cells(sets, searcher_for))


if __name__ == "__main__":
    main()

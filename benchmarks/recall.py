"""Recall on LoCoMo and BEAM through the public API, beside plain FTS5 and bm25s."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.baselines import Searcher, bm25s_searcher, fts5_searcher, load_fts5
from benchmarks.datasets import Conversation, load_sets
from memclaw import Memory, Retrieval

DEPTHS = (1, 5, 10)
SMALLTALK = ("ok thanks", "go on", "sounds good", "yes please", "hello there", "great, continue")
# Each weight, and the value that turns it off.
SIGNALS = dict.fromkeys(("file", "window", "paragraph", "proximity", "speaker", "date"), 0.0)
SIGNALS |= dict.fromkeys(("alias", "typo", "compound", "related", "recency"), 0.0)
SIGNALS |= {"assistant": 1.0, "common": 1.0}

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


def memclaw_searcher(
    stores: Path, conversation: Conversation, weights: dict[str, float] | None = None
) -> Searcher:
    memory = Memory(stores / conversation.name)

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


def verdict_cells(sets: Sets, stores: Path) -> Iterator[tuple[str, list[str]]]:
    """Each store is asked its own questions, and every fifth question of the other set."""
    shares: dict[str, list[str]] = {}
    for name, conversations in sets.items():
        others = [q for other in sets if other != name for c in sets[other] for q in c.questions]
        own, unrelated = [], []
        smalltalk: list[Retrieval] = []
        for conversation in conversations:
            ask = partial(
                Memory(stores / conversation.name).retrieve, now=conversation.now, record=False
            )
            own += [ask(question.text) for question in conversation.questions]
            unrelated += [ask(question.text) for question in others[::5]]
            smalltalk += map(ask, SMALLTALK)
        for label, hits in {
            "found, of answerable questions": [r.verdict == "found" for r in own],
            "not found, of unrelated ones": [r.verdict != "found" for r in unrelated],
            "not found, of small talk": [r.verdict != "found" for r in smalltalk],
            "vectors ran, of answerable ones": [r.fallback.ran for r in own],
        }.items():
            shares.setdefault(label, []).append(f"{100 * fmean(hits):.1f}")
    yield from shares.items()


def print_verdicts(title: str, sets: Sets, stores: Path) -> None:
    print_heading(title, sets)
    for label, cells in verdict_cells(sets, stores):
        print_row(label, *cells)


def print_keywords(sets: Sets, stores: Path) -> None:
    def plain_fts5(conversation: Conversation) -> Searcher:
        files = sorted((stores / conversation.name).glob("episodes/*.md"))
        return fts5_searcher(load_fts5(files), drop_stop_words=False)

    systems: dict[str, Callable[[Conversation], Searcher]] = {
        "plain FTS5": plain_fts5,
        "bm25s": lambda c: bm25s_searcher({episode.id: episode.text for episode in c.episodes}),
        "memclaw, keywords alone": partial(memclaw_searcher, stores),
    }
    print_heading("R@1 / R@5 / R@10", sets)
    for name, searcher_for in systems.items():
        print_row(name, *recall_cells(sets, searcher_for))
    print_verdicts("Keywords alone, %", sets, stores)


def print_signals(sets: Sets, stores: Path) -> None:
    print_heading("Signal turned off", sets)
    for name, neutral in SIGNALS.items():
        print_row(
            name, *recall_cells(sets, partial(memclaw_searcher, stores, weights={name: neutral}))
        )


def print_vectors(sets: Sets, stores: Path) -> None:
    print_heading("R@1 / R@5 / R@10", sets)
    for blend in ("primary_first", "weighted"):
        for store in stores.iterdir():
            retrieval = f"retrieval: {{fallback: vector, blendStrategy: {blend}}}"
            (store / "config.yaml").write_text(f"{retrieval}\nembedding: {{provider: local}}\n")
            if not (outcome := Memory(store).index())["complete"]:
                raise SystemExit(outcome["warnings"][-1])
        print_row(
            f"with the fallback, {blend}", *recall_cells(sets, partial(memclaw_searcher, stores))
        )
    print_verdicts("With the fallback, %", sets, stores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo*.json and beam/")
    parser.add_argument("--signals", action="store_true", help="also turn each signal off in turn")
    parser.add_argument("--vectors", action="store_true", help="also run with the local fallback")
    arguments = parser.parse_args()
    sets = load_sets(arguments.data)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        stores = Path(scratch)
        for conversations in sets.values():
            for conversation in conversations:
                conversation.write(stores / conversation.name)
        print_keywords(sets, stores)
        if arguments.signals:
            print_signals(sets, stores)
        if arguments.vectors:
            print_vectors(sets, stores)


if __name__ == "__main__":
    main()

"""Vector search at N and at ten times N passages: its time, and its agreement with a scan."""

from __future__ import annotations

import argparse
import random
import sqlite3
import struct
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from benchmarks.corpus import NOW, sentences_of
from benchmarks.datasets import load_sets
from benchmarks.recall import print_heading, print_row
from memclaw.core.scopes import View
from memclaw.core.settings import Embedding, Settings
from memclaw.index.graphs import remove_files, update_graphs
from memclaw.index.local import LocalIndex
from memclaw.index.reader import SqliteReader
from memclaw.index.vectors import Vector, VectorWriter, pack
from memclaw.providers.embeddings import Embedder
from memclaw.search.fallback import NEIGHBOURS, PASSAGES_PER_NEIGHBOUR
from memclaw.store.scan import Scanner

PASSAGES_PER_EPISODE = 5


class CachedModel:
    """The local MiniLM, which embeds a text only once."""

    def __init__(self, cache: sqlite3.Connection) -> None:
        self._cache = cache
        self._embedder = Embedder(Settings(embedding=Embedding(provider="local")))
        cache.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        if unknown := [text for text in set(texts) if not self._stored(text)]:
            rows = zip(unknown, map(pack, self._embedder.embed_passages(unknown)), strict=True)
            with self._cache:
                self._cache.executemany("INSERT INTO vectors VALUES (?, ?)", rows)
        return [struct.unpack(f"<{len(data) // 2}e", data) for data in map(self._stored, texts)]

    def _stored(self, text: str) -> bytes:
        row = self._cache.execute("SELECT vector FROM vectors WHERE text = ?", (text,)).fetchone()
        return row[0] if row else b""


class Searches(NamedTuple):
    seconds: float
    first_fives: list[set[tuple[str, int]]]


def write_store(store: Path, sentences: list[str]) -> None:
    (store / "episodes").mkdir(parents=True)
    for start in range(0, len(sentences), PASSAGES_PER_EPISODE):
        body = "\n\n".join(sentences[start : start + PASSAGES_PER_EPISODE])
        (store / "episodes" / f"{start:07}.md").write_text(
            f"---\ntimestamp: {(NOW - timedelta(minutes=start)).isoformat()}\n---\n{body}\n",
            encoding="utf-8",
        )


def search(index: LocalIndex, queries: list[Vector]) -> Searches:
    """What the fallback asks of the index. Each search opens the graph anew, as a hook does."""

    def one(reader: SqliteReader, query: Vector) -> tuple[float, set[tuple[str, int]]]:
        start = time.process_time()
        reader.vector_state()
        found = reader.nearest(query, None, PASSAGES_PER_NEIGHBOUR * NEIGHBOURS)
        return time.process_time() - start, {(n.chunk.header.id, n.passage) for n in found[:5]}

    timed = index.read(View(), lambda reader: [one(reader, query) for query in queries])
    return Searches(median(seconds for seconds, _ in timed), [five for _, five in timed])


def measure(store: Path, model: CachedModel, queries: list[Vector]) -> float:
    """Prints a row, and returns the time of a search."""
    with closing(LocalIndex(Scanner(store, (), store))) as index:
        index.refresh(sweep=True)
        index.write(lambda sql, all: VectorWriter(sql, "model").run(all, model.embed, 256, None), 1)
        start = time.process_time()
        index.write(lambda sql, _: update_graphs(sql, store / "index"), 1)
        build = time.process_time() - start
        size = sum(path.stat().st_size for path in store.glob("index/*.usearch")) / 2**20
        approximate = search(index, queries)
        remove_files(store / "index")
        exact = search(index, queries)
        passages = index.read(View(), lambda reader: reader.totals().passages)
    pairs = zip(approximate.first_fives, exact.first_fives, strict=True)
    shared = [len(ours & theirs) / len(theirs) for ours, theirs in pairs]
    print_row(
        f"{passages:,}",
        *(f"{1000 * searches.seconds:.1f} ms" for searches in (approximate, exact)),
        f"{mean(shared):.1%}",
        f"{shared.count(1) / len(shared):.1%}",
        f"{build:.1f} s, {size:.0f} MB",
    )
    return approximate.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo*.json and beam/")
    parser.add_argument("--passages", type=int, default=3900, help="N; each is another sentence")
    parser.add_argument("--cache", default=":memory:", help="a file that keeps the vectors")
    arguments = parser.parse_args()
    beam = load_sets(arguments.data)["BEAM"]
    sentences = list(dict.fromkeys(sentences_of(beam)))
    random.Random(0).shuffle(sentences)
    if 10 * arguments.passages > len(sentences):
        parser.error(f"the data has sentences for --passages {len(sentences) // 10} at most")
    with closing(sqlite3.connect(arguments.cache)) as cache, tempfile.TemporaryDirectory() as tmp:
        model = CachedModel(cache)
        queries = model.embed([question.text for chat in beam for question in chat.questions])
        columns = ("search", "scan", "of the first five found", "all five found", "graph")
        print_heading("Passages, CPU time", columns)
        times = []
        for count in (arguments.passages, 10 * arguments.passages):
            write_store(store := Path(tmp, str(count)), sentences[:count])
            times.append(measure(store, model, queries))
    print(f"\nTen times the passages take {times[1] / times[0]:.2f} times as long.")


if __name__ == "__main__":
    main()

"""Small writes leave the postings in few segments, at a bounded cost for each."""

import os
import random
import sqlite3
import time
from contextlib import closing

import pytest

from memclaw.index import updater
from memclaw.index.local import LocalIndex
from memclaw.store.scan import Scanner


def pages_by_segment(store):
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as connection:
        # The high bits of a page's id are the number of its segment.
        select = "SELECT id >> 37, count(*) FROM postings_data WHERE id >> 37 GROUP BY 1"
        return dict(connection.execute(select))


@pytest.mark.parametrize("is_hook", [True, False])
def test_small_writes_leave_few_segments(store, monkeypatch, is_hook):
    monkeypatch.setattr(updater, "_MERGED_PAGES", 16)
    chance = random.Random(0)

    def write(name, words):
        text = " ".join(str(chance.randrange(10**9)) for _ in range(words))
        os.utime(store.write(f"episodes/{name}.md", text), (1e9, 1e9))

    write("large", 15_000)
    with closing(LocalIndex(Scanner(store.path, [], store.path))) as index:
        index.refresh()
        before, segments = pages_by_segment(store), []
        assert sum(before.values()) > 30
        for number in range(40):
            write(number, 40)
            index.deadline = time.monotonic() + 60 if is_hook else None
            assert index.refresh().indexed == 1
            now = pages_by_segment(store)
            written = sum(max(0, pages - before.get(id, 0)) for id, pages in now.items())
            assert written <= 20
            segments.append(len(before := now))
    # Without merging they reach 16.
    assert max(segments) <= 7 and sum(segments) <= 5 * len(segments), segments

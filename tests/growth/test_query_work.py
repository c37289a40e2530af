"""What a query reads of the index does not grow with the store."""

from datetime import date

import pytest

from memclaw.index.reader import SqliteReader
from memclaw.search import candidates, current, mentions
from tests.support import Store


@pytest.fixture(autouse=True)
def early_growth(monkeypatch):
    monkeypatch.setattr(candidates, "POSTINGS_PER_CANDIDATE", 1)
    monkeypatch.setattr(current, "_MAX_POSTINGS", 20)
    monkeypatch.setattr(mentions, "_MAX_PASSAGES", 20)


def keys_read(store, query):
    read = []
    postings, dated = SqliteReader.postings, SqliteReader.dated

    def counting_postings(reader, terms):
        rows = postings(reader, terms)
        read.extend(key for _, _, keys in rows for key in keys)
        return rows

    def counting_dated(reader, *arguments, **options):
        read.extend(keys := dated(reader, *arguments, **options))
        return keys

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqliteReader, "postings", counting_postings)
        patch.setattr(SqliteReader, "dated", counting_dated)
        assert store.ids(query, since=date(2026, 1, 1))[0] == "episodes/isla.md"
    return len(read)


@pytest.mark.parametrize(
    "query",
    ["which ferry does Isla take?", "please book the ferry tickets for Isla's trip", "Isla ferry"],
)
def test_common_words_and_long_periods_are_not_read_whole(tmp_path, query):
    work = []
    for size in (60, 180):
        store = Store(tmp_path / str(size))
        store.note("isla", "user: My daughter Isla takes the ferry at 9:15.")
        for number in range(size):
            store.note(f"other{number}", f"user: The ferry tickets for trip {number} are booked.")
        work.append(keys_read(store, query))
    assert work[0] == work[1]

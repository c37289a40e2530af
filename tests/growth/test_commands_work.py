"""Commands cost what is new or shown. Work is counted, not timed."""

import os
import random
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import pytest

from memclaw.consolidate import promote, reversals, sketches
from memclaw.context import latest
from memclaw.core.errors import NotFoundError
from memclaw.core.model import Chunk
from memclaw.index import local, refresh
from memclaw.index.database import Database
from memclaw.library import library
from memclaw.store.scan import Scanner
from tests.support import NOW, Store

LONG_AGO = 1_700_000_000.5


@contextmanager
def counting():
    work = Counter()

    def counted(owner, name):
        real = getattr(owner, name)

        def call(*arguments, **options):
            work[name] += 1
            return real(*arguments, **options)

        return mock.patch.object(owner, name, call)

    def connect(self, patience, real=Database.connect):
        connection = real(self, patience)
        connection.set_progress_handler(lambda: work.update(["steps"]), 100)
        return connection

    def refreshed(self, real=local.LocalIndex.refresh, **options):
        work["sweeps"] += options.get("sweep", False)
        return real(self, **options)

    with (
        counted(Chunk, "from_json"),
        counted(Scanner, "read"),
        mock.patch.object(Database, "connect", connect),
        mock.patch.object(local.LocalIndex, "refresh", refreshed),
        mock.patch.object(refresh, "ALWAYS_SWEPT_FILES", 0),
    ):
        yield work


def note(store, name, body, **fields):
    id = store.note(name, body, **fields)
    os.utime(store.path / id, (LONG_AGO, LONG_AGO))
    return id


def fill(store, count, scopes=1, **fields):
    for n in range(count):
        scope = f"project:p{n % scopes}"
        note(store, f"n{n}", f"Batch {n} was fired.", scope=scope, tags=["kiln"], **fields)
    store.open().index()
    return store


def test_consolidate_with_nothing_new_loads_no_memory(store):
    fill(store, 60, type="project", timestamp="2020-01-01")
    assert store.open().consolidate(now=NOW)["counts"]["stale"] == 60
    with counting() as work:
        assert store.open().consolidate(now=NOW + timedelta(1))["changes"] == []
    assert (work["from_json"], work["sweeps"]) == (0, 1)


def test_consolidate_loads_only_the_scope_of_a_new_log(store):
    fill(store, 200).open().consolidate(now=NOW)
    said = [{"role": "user", "content": "We decided to glaze the Wren vases with celadon."}]
    store.open(project="other").log(said, "c1", close=True)
    with counting() as work:
        assert store.open().consolidate(now=NOW)["counts"]["episode"] == 1
    assert work["from_json"] < 20 and work["sweeps"] == 1


def talk(store, text, conversation, **view):
    store.open(**view).log([{"role": "user", "content": text}], conversation, close=True)


def test_a_new_log_loads_no_settled_memory_of_its_own_scope(store):
    for n in range(200):
        note(store, f"n{n}", f"I prefer batch {n} to be fired slowly.", tags=["kiln", f"t{n}"])
    store.open().consolidate(now=NOW)
    talk(store, "We decided to glaze the Wren vases with celadon.", "c1")
    with counting() as work:
        assert store.open().consolidate(now=NOW)["counts"]["episode"] == 1
    assert work["from_json"] < 40


def test_a_log_is_searched_for_preferences_once(store):
    for n in range(2):
        talk(store, "I prefer short answers.", f"c{n}")
    store.open().consolidate(now=NOW)
    talk(store, "I prefer short answers.", "last")
    with mock.patch.object(promote, "read_public", wraps=promote.read_public) as read:
        store.open().consolidate(now=NOW)
    assert read.call_count == 1 and "short answers" in store.read("USER.md")


def test_a_new_note_opens_no_settled_reversal_of_its_scope(store):
    for n in range(30):
        note(store, f"n{n}", f"We switched from tool{n} to other{n} for job{n}.")
    note(store, "redis", "We use Redis for the queue.")
    store.open().consolidate(now=NOW)
    note(store, "new", "We switched from Redis to Kafka for the queue.", timestamp="2026-12-20")
    with mock.patch.object(reversals, "open_note", wraps=reversals.open_note) as opened:
        assert store.open().consolidate(now=NOW)["counts"]["linked"] == 1
    assert {call.args[1] for call in opened.mock_calls} == {"episodes/new.md", "episodes/redis.md"}


def test_time_alone_marks_a_note_and_its_use_clears_the_mark(store):
    id = note(store, "plan", "The kiln plan.", type="project")
    memory, later = store.open(), NOW + timedelta(400)
    assert memory.consolidate(now=NOW)["changes"] == []
    assert [(c["kind"], c["path"]) for c in memory.consolidate(now=later)["changes"]] == [
        ("stale", id)
    ]
    memory.retrieve("kiln plan", now=later)
    assert memory.consolidate(now=later)["counts"] == {"fresh": 1}


def test_a_kept_index_consolidates_and_briefs_as_a_new_one_does(tmp_path):
    chance, stores, now = random.Random(14), [Store(tmp_path / name) for name in "ab"], NOW
    texts = (
        "We use Redis for the queue.", "We switched from Redis to Kafka for the queue.",
        "The kiln inspection is on 20 January 2027.", "The kiln inspection is cancelled.",
        "I will send the invoice tomorrow.", "The glaze needs bentonite.", "I prefer tea.",
    )  # fmt: skip
    for turn in range(14):
        name, body = f"n{chance.randrange(9)}", chance.choice(texts)
        fields = {"scope": chance.choice(("global", "project:a")), "timestamp": now.isoformat()}
        is_idle, now = chance.random() < 0.3, now + timedelta(chance.choice((0, 1, 9, 40)))
        outcomes = []
        for store in stores:
            if not is_idle:
                note(store, name, body, type="project", tags=body.split()[-1:], **fields)
                said = {"role": "user", "content": body, "timestamp": now.isoformat()}
                store.open().log([said], f"c{turn}", close=True)
            memory = store.open(all_scopes=True)
            outcomes.append((memory.consolidate(now=now)["changes"], memory.briefing(now=now).text))
            store.close()
        assert outcomes[0] == outcomes[1] and stores[0].files() == stores[1].files()
        shutil.rmtree(stores[1].path / "index")


def test_a_briefing_of_all_scopes_is_linear(tmp_path):
    steps = []
    for scopes in (20, 200):
        store = fill(Store(tmp_path / str(scopes)), scopes, scopes)
        with counting() as work:
            store.open(all_scopes=True).briefing(now=NOW)
        steps.append(work["steps"])
        store.close()
    assert steps[1] < 12 * steps[0]


def test_a_briefing_reads_only_the_files_that_bear_on_its_period(store):
    fill(store, 100, timestamp="2025-01-01")
    old = {"scope": "project:p0", "timestamp": "2025-01-01"}
    note(store, "due", "The kiln inspection is on 20 January 2027.", **old)
    memory = store.open(project="p0")
    assert "inspection" not in memory.briefing(now=NOW).text
    with counting() as work:
        assert "inspection" in memory.briefing(now=NOW + timedelta(25)).text
    assert work["read"] == 1


def test_a_briefing_opens_no_file_about_a_later_day_or_another_cancellation(store):
    old = {"timestamp": "2026-09-01"}
    for n in range(40):
        note(store, f"far{n}", f"Firing {n} is on 20 June 2027.", **old)
        note(store, f"off{n}", f"The pottery{n} workshop is cancelled.", **old)
    note(store, "fair", "The ceramics fair is on 28 December 2026.", **old)
    note(store, "due", "The kiln inspection is on 27 December 2026.", **old)
    note(store, "undue", "The kiln inspection is cancelled.", timestamp="2026-09-02")
    store.open().briefing(now=NOW)
    with counting() as work:
        text = store.open().briefing(now=NOW).text
    assert "ceramics fair" in text and "inspection" not in text
    assert (work["read"], work["from_json"]) == (3, 3)


def test_a_purge_reaches_what_upkeep_and_briefings_keep(store):
    note(store, "other", "The glaze needs bentonite.", timestamp=NOW.isoformat())
    fields = {"tags": ["zyxomma"], "summary": "Zyxomma", "timestamp": NOW.isoformat()}
    id = note(store, "gone", "The Zyxomma workshop is cancelled.", **fields)
    talk(store, "I prefer quillwort over moss.", "c1")
    memory = store.open()
    memory.consolidate(now=NOW), memory.briefing(now=NOW)
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as index:
        kept = "SELECT DISTINCT name FROM sketches WHERE sketch GLOB ? ORDER BY name"
        assert index.execute(kept, ["*zyxomma*"]).fetchall() == [("briefing",), ("upkeep",)]
        assert ("preferences",) in index.execute(kept, ["*quillwort*"]).fetchall()
    memory.delete(id, purge=True)
    memory.delete(next(name for name in store.files() if name.startswith("logs/")), purge=True)
    for path in filter(Path.is_file, store.path.rglob("*")):
        assert not re.search(b"(?i)zyxomma|quillwort", path.read_bytes()), path


@pytest.mark.parametrize("step", ["read_sketches", "write_sketches"])
def test_the_index_may_go_in_the_middle_of_a_run(tmp_path, step):
    stores = [Store(tmp_path / name) for name in "ab"]
    for store in stores:
        note(store, "old", "We use Redis for the queue.")
        note(store, "new", "We switched from Redis to Kafka for the queue.", timestamp="2026-12-20")
    stores[0].open().consolidate(now=NOW)
    memory, real = stores[1].open(), getattr(sketches, step)

    def without_index(*arguments):
        stores[1].close()
        shutil.rmtree(stores[1].path / "index")
        return real(*arguments)

    with mock.patch.object(sketches, step, without_index):
        memory.consolidate(now=NOW)
    memory.consolidate(now=NOW)
    assert stores[0].files() == stores[1].files() and "supersedes" in store.read("episodes/new.md")
    for store in stores:
        store.close()


def test_status_counts_without_loading(store):
    fill(store, 50).write("semantic/people.md", "## Ann\n- role: potter\n- city: Larkton\n")
    store.open().index()
    with counting() as work:
        counts = store.open().status()["counts"]
    assert (counts["memories"], counts["facts"]) == (50, 2)
    assert (work["from_json"], work["read"], work["sweeps"]) == (0, 0, 1)


def test_ten_times_the_notes_and_logs_add_nothing_to_a_snapshot_or_a_lookup(tmp_path, monkeypatch):
    monkeypatch.setattr(latest, "MAX_LISTED", 8)
    monkeypatch.setattr(library, "MAX_NAMES_COMPARED", 8)
    costs = []
    for count in (40, 400):
        store = Store(tmp_path / str(count))
        memory = store.open()
        for n in range(count):
            note(store, f"n{n:03}", f"Batch {n} was fired.", tags=["kiln", f"t{n}"])
        for n in range(count // 4):
            when = (datetime.now(UTC) - timedelta(hours=n + 1)).isoformat()
            memory.log([{"role": "user", "content": f"Fire {'x' * n}", "timestamp": when}], f"c{n}")
        for path in (*store.path.glob("logs/*.md"), store.path / "logs"):
            os.utime(path, (LONG_AGO, LONG_AGO))
        memory.index()
        store.close()
        with counting() as work:
            memory = store.open()
            assert f"kiln ({count})" in memory.snapshot()
            assert "Batch 17 was" in memory.show("n017").text
            with pytest.raises(NotFoundError, match="n017"):
                memory.show("n017x")
        costs.append(work)
        store.close()
    small, large = costs
    assert (large["from_json"], large["read"]) == (small["from_json"], small["read"])
    assert large["steps"] <= small["steps"] + 2 and large["sweeps"] == 0

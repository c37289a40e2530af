"""What keeping the index fresh costs does not grow with the store. Work is counted, not timed."""

import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from memclaw.context.snapshot import build_snapshot
from memclaw.index import database, file_rows, local, refresh, rolling, updater, workers
from memclaw.library.caller import Caller
from memclaw.library.library import Library
from memclaw.store import changes, files
from memclaw.store.config import load_configuration
from tests.hosts.hooking import DECISION, QUESTION, before_llm, event
from tests.support import NOW, Store

LONG_AGO = 1_700_000_000.5


@pytest.fixture(autouse=True)
def early_growth(monkeypatch):
    """Stores count as large from 50 files on, so that these tests stay quick."""
    for module in (refresh, local):
        monkeypatch.setattr(module, "ALWAYS_SWEPT_FILES", 50)
    monkeypatch.setattr(rolling, "STEP_FILES", 40)
    monkeypatch.setattr(rolling, "ROUND_STEP_FILES", 20)
    monkeypatch.setattr(rolling, "WATCHED_FOLDERS", 10)


def age(*paths, when=LONG_AGO):
    for path in paths:
        os.utime(path, (when, when))


def fill(store, count, name="episodes/{}.md", *, is_indexed=True):
    age(*(store.write(name.format(n), f"Filler {n}") for n in range(count)))
    age(*store.path.glob("*/**/"))
    if is_indexed:
        store.open().index()
    return store


@contextmanager
def opened(store, **caller):
    library = Library(load_configuration(store.path, None), Caller(**caller))
    with closing(library.index):
        yield library


def found(library, query):
    return [one.id for one in library.retrieve(library.request(query), library.view()).results]


def prompt(store, query, seconds=30, **caller):
    """What a prompt's hook does with the index."""
    with opened(store, **caller) as library:
        started = time.monotonic()
        library.index.deadline = started + 0.4 * seconds
        ids = found(library, query)
        library.index.go_on(started + 0.75 * seconds, has_answered=True)
    return ids


def rows(store, select):
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as connection:
        return connection.execute(select).fetchall()


@contextmanager
def counted():
    """Files looked at, entries listed, files parsed, and hundreds of SQL steps."""
    work, stat, scandir, connect = Counter(), os.stat, os.scandir, sqlite3.connect
    parse = file_rows.FileParser.parse

    @contextmanager
    def listing(path):
        with scandir(path) as entries:
            yield (work.update(listed=1) or entry for entry in entries)

    def connecting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: work.update(steps=1), 100)
        return connection

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "stat", lambda *a, **k: work.update(stats=1) or stat(*a, **k))
        patch.setattr(os, "scandir", listing)
        patch.setattr(sqlite3, "connect", connecting)
        patch.setattr(file_rows.FileParser, "parse", lambda *a: work.update(parsed=1) or parse(*a))
        yield work


@pytest.fixture
def slow_clock(monkeypatch):
    """Time passes by a millisecond whenever somebody looks."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)


def after_remembering(store, ask):
    id = store.open().remember("The quince is ripe")
    time.sleep(0.05)  # a file of this very tick is read twice
    with counted() as work:
        assert ask(store, "quince") == [id]
    return work


def at_the_start(store):
    with counted() as work, opened(store) as library:
        library.index.deadline = time.monotonic() + 30
        library.index.refresh(sweep=True)
        build_snapshot(library, library.view(), NOW, refresh=False)
        library.index.go_on(time.monotonic() + 30, has_answered=True)
    return work


def resolving(store):
    with counted() as work, opened(store) as library:
        assert library.resolve("[[17]]", library.view()) == "episodes/17.md"
    return work


@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("episodes/{}.md", lambda store: after_remembering(store, Store.ids)),
        ("episodes/{}.md", lambda store: after_remembering(store, prompt)),
        ("episodes/{}.md", at_the_start),
        ("episodes/{}.md", resolving),
        ("episodes/deep/{}/note.md", lambda store: after_remembering(store, prompt)),
        ("episodes/deep/{}/note.md", at_the_start),
    ],
    ids=["query", "prompt", "start", "name", "prompt among folders", "start among folders"],
)
def test_ten_times_the_files_are_no_more_work(tmp_path, name, measure):
    stores = [fill(Store(tmp_path / str(count)), count, name) for count in (100, 1000)]
    small, large = map(measure, stores)
    for store in stores:
        store.close()
    assert large["listed"] == 0 and large["parsed"] <= 2
    assert large["stats"] <= small["stats"] + 5 and large["steps"] <= small["steps"] + 10


def test_every_kind_of_own_write_needs_no_listing(store):
    fill(store, 100)
    folder = store.path / "episodes"
    files.append(folder / "1.md", "quince\n")
    files.append(folder / "new.md", "quince\n")
    with files.all_or_nothing():
        files.edit_text(folder / "2.md", lambda text: "quince")
        files.move(folder / "new.md", folder / "moved.md")
        files.remove(folder / "3.md")
    with pytest.raises(KeyError), files.all_or_nothing():
        files.write_atomically(folder / "4.md", "quince")
        raise KeyError
    with counted() as work:
        assert sorted(store.ids("quince")) == [f"episodes/{n}.md" for n in (1, 2, "moved")]
    assert work["listed"] == 0 and rows(store, "SELECT count(*) FROM files") == [(100,)]


@pytest.mark.parametrize("ask", [Store.ids, prompt])
@pytest.mark.parametrize("order", ["before", "after", "with the list lost", "with the list torn"])
def test_a_change_by_hand_beside_an_own_write_shows_at_once(store, ask, order):
    fill(store, 100)
    if order == "before":
        store.write("episodes/hand.md", "quince")
    files.write_atomically(store.path / "episodes/own.md", "quince")
    if order != "before":
        store.write("episodes/hand.md", "quince")
    if "lost" in order:
        (store.path / "index/changes").unlink()
    if "torn" in order:
        store.write("index/changes", b'7\n["episodes", 1, 2, 3, 4]\n\xff\n["epi')
    assert sorted(ask(store, "quince")) == ["episodes/hand.md", "episodes/own.md"]


def test_a_change_by_hand_during_an_own_write_shows_within_a_round(store):
    fill(store, 100)
    with changes.noted(store.path / "episodes/own.md"):
        store.write("episodes/own.md", "medlar")
        store.write("episodes/hand.md", "quince")
    assert ["episodes/hand.md"] in (prompt(store, "quince") for _ in range(8))


@pytest.mark.parametrize("name", ["episodes/{}.md", "episodes/deep/{}/note.md"])
@pytest.mark.parametrize("seed", range(2))
def test_short_hooks_end_up_with_what_a_rebuild_has(store, slow_clock, name, seed):
    fill(store, 150, name)
    chance = random.Random(seed)
    for number in range(40):
        path = chance.choice(sorted(store.path.glob("episodes/**/*.md")))
        chance.choice(
            [
                lambda p=path, n=number: p.write_text(f"Edited in place {n}"),
                lambda p=path, n=number: p.with_name(f"added{n}.md").write_text("Added"),
                lambda p=path, n=number: p.rename(p.with_name(f"renamed{n}.md")),
                lambda p=path, n=number: store.write(f"episodes/new{n}/a/b.md", "Deep"),
                lambda p=path: (
                    p.unlink() if p.parent.name == "episodes" else shutil.rmtree(p.parent)
                ),
                lambda p=path, n=number: files.write_atomically(p, f"Own {n}"),
                lambda p=path: files.remove(p),
            ]
        )()
        if number % 3 == 0:
            prompt(store, "ferry", seconds=0.02)
    for _ in range(60):
        prompt(store, "ferry", seconds=0.05)
    state = ("SELECT folder, id, digest FROM files", "SELECT term, passages FROM vocabulary")
    kept = [sorted(rows(store, select)) for select in state]
    store.open().index(rebuild=True)
    assert kept == [sorted(rows(store, select)) for select in state]


def test_a_source_that_is_taken_out_of_the_config_is_dropped(store, tmp_path):
    fill(store, 100)
    age(Store(tmp_path / "vault").write("deep/a.md", "quince"))
    store.write("config.yaml", "sources: [../vault]\n")
    assert prompt(store, "quince") == ["../vault/deep/a.md"]
    store.write("config.yaml", "")
    assert prompt(store, "quince") == []


def test_without_an_index_the_projects_own_and_the_newest_come_first(store, slow_clock):
    own = store.note("0-own", "quince", scope="project:alder")
    age(store.path / own, when=LONG_AGO - 1000)
    fill(store, 1200, is_indexed=False)
    age(store.write("episodes/0-new.md", "quince"), store.path / "episodes", when=LONG_AGO + 1000)
    assert sorted(prompt(store, "quince", 1, project="alder")) == ["episodes/0-new.md", own]
    assert rows(store, "SELECT count(*) FROM backlog") > [(100,)]
    with counted() as work:
        for _ in range(5):
            prompt(store, "quince", 1)
    assert work["listed"] == 0 and rows(store, "SELECT count(*) FROM files") == [(1202,)]


def test_a_recent_memory_is_read_as_soon_as_its_name_is_listed(store, slow_clock):
    fill(store, 1200, is_indexed=False)
    id = store.open().remember("The quince is ripe")
    assert prompt(store, "quince", seconds=0.22) == [id]


def test_a_large_outdated_index_is_removed_and_not_emptied(store, monkeypatch):
    id = store.note("a", "quince")
    store.ids("quince")
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as connection, connection:
        connection.execute("UPDATE meta SET value = 'schema 0' WHERE key = 'version'")
    monkeypatch.setattr(database, "MAX_EMPTIED_BYTES", 1000)
    versions, create = [], database.create_tables
    monkeypatch.setattr(
        database,
        "create_tables",
        lambda sql: versions.append(database._version(sql)) or create(sql),
    )
    assert prompt(store, "quince") == [id] and versions == [None]


@pytest.mark.parametrize("edit", ["---\nscope: client:acme\n---\n{}", "<private>{}</private>"])
def test_a_large_file_that_was_just_hidden_is_not_quoted(store, edit):
    text = "The quince is ripe.\n\n" + "Filler about nothing.\n\n" * 60_000
    store.write("episodes/a.md", text)
    assert store.ids("quince")
    store.write("episodes/a.md", edit.format(text))
    store.write("config.yaml", "injection: {deadline: 30}\n")
    assert "ripe" not in before_llm(store, "is the quince ripe?")


def test_a_command_takes_over_from_a_hook_that_ran_out_of_time(store, slow_clock):
    fill(store, 600, is_indexed=False)
    prompt(store, "ferry", seconds=0.02)
    assert rows(store, "SELECT count(*) FROM listed") > [(0,)]
    assert store.retrieve("ferry")["warnings"] == []
    assert rows(store, "SELECT count(*) FROM files") == [(600,)]


def test_a_file_that_outlasts_every_hook_stalls_no_other(store, monkeypatch):
    class Ended(BaseException):
        pass

    def parse(parser, id, digest, parse=file_rows.FileParser.parse):
        tried.append(id)
        if id == "episodes/slow.md":
            raise Ended
        return parse(parser, id, digest)

    tried, answers = [], []
    age(store.write("episodes/a.md", "quince"))
    store.write("episodes/slow.md", "medlar")
    monkeypatch.setattr(file_rows.FileParser, "parse", parse)
    for _ in range(8):
        with opened(store) as library:
            library.index.deadline = time.monotonic() + 30
            try:
                answers.append(found(library, "quince"))
                library.index.go_on(time.monotonic() + 30, has_answered=True)
            except Ended:
                continue
    assert answers[-3:] == [["episodes/a.md"]] * 3 and tried.count("episodes/slow.md") == 5


def test_a_pasted_log_is_read_after_the_answer(store):
    id = store.note("billing", DECISION)
    lines = (f"12:00:{n % 60} worker {n} lost socket f{n * 7919:x}\n" for n in range(8000))
    store.open().log([{"role": "user", "content": "".join(lines)}], "pasting")
    with counted() as work, opened(store) as library:
        library.index.deadline = time.monotonic() + 0.4
        assert found(library, QUESTION) == [id] and work["parsed"] <= 2
        assert not found(library, "socket")
        library.index.go_on(time.monotonic() + 30, has_answered=True)
        assert found(library, "socket")


def test_a_file_too_large_for_hooks_is_not_waited_for_once_removed(store):
    path = store.write("episodes/huge.md", "Filler.\n\n" * 200_000)
    prompt(store, "ferry")
    assert rows(store, "SELECT id FROM backlog") == [("episodes/huge.md",)]
    path.unlink()
    prompt(store, "ferry")
    assert rows(store, "SELECT id FROM backlog") == []


def test_a_purge_leaves_no_name_in_what_hooks_keep(store, slow_clock):
    fill(store, 300)
    id = store.open().remember("Zyxomma is a dragonfly")
    store.write("episodes/hand.md", "quince")
    prompt(store, "ferry", seconds=0.03)
    store.open().delete(id, purge=True)
    kept = (path for path in store.path.rglob("*") if path.is_file())
    assert [path.name for path in kept if b"zyxomma" in path.read_bytes().lower()] == []


def test_the_installed_hook_follows_a_large_store(store, tmp_path):
    store.write("config.yaml", "injection: {deadline: 30}\n")
    fill(store, 2100)
    store.run("remember", DECISION)
    assert DECISION in event(store, "UserPromptSubmit", "s1", tmp_path, prompt=QUESTION)
    store.write("episodes/999.md", "The walrus cluster is in Oslo.")
    event(store, "Stop", "s1", tmp_path, last_assistant_message="In Postgres.")
    assert rows(store, "SELECT count(*) FROM chunks WHERE kind = 'log'") == [(1,)]
    assert "Oslo" in before_llm(store, "walrus cluster")


@pytest.mark.parametrize("fault", [None, "no program", "dies", "frozen"])
def test_workers_build_the_same_index(store, monkeypatch, fault):
    for number in range(250):
        text = f"Note {number}, key sk-{'a1B2' * 10}" if number % 9 else f"# Heron {number}\nété"
        age(store.path / store.note(f"n{number}", text, scope=f"project:p{number % 3}"))
    age(store.write("episodes/bad.md", "---\ntopic: a: b\n---\nquince"))
    age(store.write("semantic/people.md", "# Ana\n- role: baker\n"))
    tables = ("files", "chunks", "payloads", "vocabulary", "scopes", "clues", "postings_data")
    store.open().index()
    alone = [rows(store, f"SELECT * FROM {table}") for table in tables]
    monkeypatch.setattr(updater, "FILES_WORTH_WORKERS", 10)
    if fault == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
        monkeypatch.setattr(subprocess, "Popen", None)
    else:
        monkeypatch.setattr(workers, "worker_count", lambda: 2)
    if fault == "no program":
        monkeypatch.setattr(sys, "executable", str(store.path / "python"))
    if fault == "dies":
        monkeypatch.setattr(workers, "_START", "pass")
    shown = []
    with counted() as work:
        store.open(progress=lambda *state: shown.append(state)).index(rebuild=True)
    assert [rows(store, f"SELECT * FROM {table}") for table in tables] == alone
    assert work["parsed"] == (252 if fault else 0) and shown[-1] == (252, 252)


def test_a_script_without_a_main_guard_runs_once(store, tmp_path):
    fill(store, updater.FILES_WORTH_WORKERS, is_indexed=False)
    script = tmp_path / "script.py"
    script.write_text("import memclaw, sys\nprint(memclaw.Memory(sys.argv[1]).index()['indexed'])")
    done = subprocess.run([sys.executable, script, store.path], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == ([str(updater.FILES_WORTH_WORKERS)], "")

"""The index may be damaged, deleted, outdated or locked; a search still answers."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial

import pytest


@pytest.fixture
def database(store):
    store.note("a", "The ferry leaves at noon")
    store.write("episodes/bad.md", "---\ntopic: a: b\n---\nquince")
    store.retrieve("ferry", record=True)
    return store.path / "index/memclaw.db"


def execute(statement, database):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute(statement)


@contextmanager
def held_by_a_writer(database):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


OUTDATE = "UPDATE meta SET value = 'schema 0' WHERE key = 'version'"
DAMAGE = {
    "deleted": lambda path: shutil.rmtree(path.parent),
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(b"not a database" * 500),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "zeroed": lambda path: path.write_bytes(path.read_bytes()[:8192].ljust(200_000, b"\0")),
    "outdated": partial(execute, OUTDATE),
    "table dropped": partial(execute, "DROP TABLE vocabulary"),
    "payload garbled": partial(execute, "UPDATE payloads SET payload = '{'"),
    "problems garbled": partial(execute, "UPDATE files SET problems = '{'"),
    "usage garbled": partial(execute, "UPDATE meta SET value = '{' WHERE key = 'usage'"),
    "cache garbled": lambda path: path.with_name("aliases.json").write_text("{"),
    "a file for the folder": lambda path: (shutil.rmtree(path.parent), path.parent.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_loses_nothing(store, database, damage):
    before = store.retrieve("ferry")["results"]
    DAMAGE[damage](database)
    assert store.retrieve("ferry")["results"] == before


def test_damage_met_while_updating_is_repaired(store, database):
    DAMAGE["payload garbled"](database)
    id = store.note("a", "The kiln is hot")
    assert store.ids("kiln") == [id]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete an open file")
def test_an_open_memory_survives_the_deletion_of_its_index(store, database):
    memory = store.open()
    assert memory.retrieve("ferry").verdict == "found"
    shutil.rmtree(database.parent)
    assert memory.retrieve("ferry").verdict == "found"
    assert database.exists()


def test_saving_and_searching_while_another_process_writes(store, database):
    with held_by_a_writer(database):
        id = store.open().remember("The kiln is hot")
        answer = store.retrieve("ferry")
    assert answer["verdict"] == "found"
    assert any("behind" in warning for warning in answer["warnings"])
    assert store.ids("kiln") == [id]


def test_a_writer_on_an_outdated_index_fails_no_search(store, database):
    execute(OUTDATE, database)
    memory = store.open()
    with held_by_a_writer(database):
        answer = memory.retrieve("ferry")
    assert answer.verdict == "found"
    assert "damaged" not in " ".join(answer.warnings)
    memory.index()
    assert store.open().status()["index"]["caught_up"] == 0


SEARCHER = """
import os, sys, time, memclaw
print(flush=True)
while True:
    is_last = os.path.exists(sys.argv[2])
    with memclaw.Memory(sys.argv[1]) as memory:
        answer = memory.retrieve("ferry", record=False)
    assert answer.verdict == "found" and not answer.warnings, answer
    if is_last:
        break
    time.sleep(0.1)
"""


def test_four_processes_search_during_a_rebuild(store, home):
    for number in range(5000):
        store.write(f"episodes/{number}.md", f"Filler {number}" if number else "The ferry")
    memory = store.open()
    memory.index()
    command = [sys.executable, "-c", SEARCHER, store.path, home / "done"]
    searchers = [subprocess.Popen(command, stdout=-1, stderr=-1, text=True) for _ in range(4)]
    try:
        for searcher in searchers:
            searcher.stdout.readline()
        assert memory.index(rebuild=True)["indexed"] == 5000
    finally:
        (home / "done").touch()
        errors = [searcher.communicate(timeout=60)[1] for searcher in searchers]
    assert errors == [""] * 4


def test_a_drive_that_refuses_wal_is_mentioned_once(store, monkeypatch):
    class RefusingWal(sqlite3.Connection):
        def execute(self, statement, *arguments):
            if "journal_mode = WAL" in statement:
                raise sqlite3.OperationalError("locking protocol")
            return super().execute(statement, *arguments)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=RefusingWal))
    store.note("a", "The ferry leaves at noon")
    first, second = store.retrieve("ferry"), store.retrieve("ferry")
    assert first["verdict"] == second["verdict"] == "found"
    assert "locking protocol" in first["warnings"][0]
    assert second["warnings"] == []

"""Each way to break a store, its config or its index, and the switches."""

import ctypes
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from memclaw.store.files import locked
from tests.doctor.checking import assert_mended, finding, findings, posix_only
from tests.hosts.installs import write

KEY = "Zq7fN2pLw9Xc4Vb8"


def as_a_plain_user():
    """Root may write anything, so a process that it starts gives that right up."""
    if os.geteuid() == 0:
        drop_capability, override_permissions = 24, 1
        assert ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0) == 0


@posix_only
def test_a_missing_store_is_not_created(store):
    shutil.rmtree(store.path)
    found = finding(store, "store", "fault")
    assert "There is no store" in found["message"]
    assert not store.path.exists()
    assert_mended(store, found)


def test_a_file_in_place_of_a_folder(store):
    store.write("logs", "")
    assert "should be a folder" in finding(store, "store", "fault")["message"]
    shutil.rmtree(store.path)
    store.path.write_text("")
    assert "is a file" in finding(store, "store", "fault")["message"]


def test_a_folder_that_is_no_store(store):
    (store.path / "config.yaml").unlink()
    assert "none of a store's files" in finding(store, "store", "note")["message"]
    assert list(store.path.iterdir()) == []


def test_a_mistyped_config_is_in_no_fix(store, claude):
    *_, last = store.json("--config", "confgi.yaml", "doctor", status=1)["checks"]
    assert "confgi.yaml: cannot be read" in last["message"] and last["fix"] is None


def test_broken_aliases(store):
    store.write("semantic/aliases.yaml", "boat: [")
    assert "aliases.yaml" in finding(store, "files", "fault")["message"]


def test_a_project_that_cannot_be_told(store, home):
    (store.path / "projects.jsonl").mkdir()
    (home / "ferry").mkdir()
    assert "project:ferry" in finding(store, "project", "note", cwd=home / "ferry")["message"]


@posix_only
@pytest.mark.parametrize("name", ["", "logs", "journal/injections.jsonl"])
def test_a_store_that_cannot_be_written(store, name):
    store.run("init")
    store.write("journal/injections.jsonl", "")
    (store.path / name).chmod(0o500)
    found = finding(store, "store", "fault", preexec_fn=as_a_plain_user)
    assert f"{store.path / name} cannot be written" in found["message"]
    assert_mended(store, found, preexec_fn=as_a_plain_user)


def test_a_lock_that_is_held(store):
    with locked(store.path):
        assert "holds the store lock" in finding(store, "store", "note")["message"]


def test_a_config_that_does_not_parse_stops_no_other_check(store, claude, home):
    write(home / "vault/kite.md", "The kite is red")
    store.write("config.yaml", "sources: [~/vault]\n")
    store.run("index")
    index = (store.path / "index/memclaw.db").read_bytes()
    store.write("config.yaml", "sources: [~/vault]\ncapture: [\n")
    claude.write_text("{}")
    checks = {one["check"]: one for one in store.json("doctor", status=1)["checks"]}
    assert "config.yaml:3: not valid YAML" in checks["config"]["message"]
    assert "hooks are gone" in checks["claude-code"]["message"]
    assert (store.path / "index/memclaw.db").read_bytes() == index


@pytest.mark.parametrize(
    ("config", "level", "cause"),
    [
        ("retrieval: {maxResult: 3}", "note", "Did you mean maxResults?"),
        ("retrieval: {fallback: vectors}", "fault", "Use one of"),
        ("capture: {enable: false}", "fault", "Nothing is captured"),
        (f"llm: {{apiKey: [{KEY}]}}", "fault", "llm.apiKey cannot be"),
        (f"llm:\n  apiKey:{KEY}", "fault", "llm cannot be"),
        (f"llm: {{apiKey:{KEY}}}", "note", "unknown key"),
        (f"llm:\n  apiKey {KEY}", "fault", "llm cannot be"),
    ],
)
def test_a_mistake_in_the_config(store, config, level, cause):
    store.write("config.yaml", config)
    message = finding(store, "config", level)["message"]
    assert cause in message
    assert KEY not in message + store.run("hook", "before-llm", stdin="{}").stderr


@pytest.mark.parametrize(
    ("variables", "config", "file", "level", "cause"),
    [
        ({"MEMCLAW_OFF": "1"}, "", None, "note", "neither recalls nor logs"),
        ({"MEMCLAW_CAPTURE": "0"}, "", None, "note", "logs nothing"),
        ({"MEMCLAW_DISABLE": "1"}, "", None, "fault", "no variable MEMCLAW_DISABLE"),
        ({"MEMCLAW_TRIAL": "1"}, "", None, "fault", "Only doctor sets it"),
        ({"MEMCLAW_NOW": "2020-02-03"}, "", None, "note", "holds the clock at 2020-02-03"),
        ({}, "capture: {enabled: false}", None, "note", "capture.enabled is false"),
        ({}, "capture: {excludedProjects: [ferry]}", None, "note", "excludedProjects"),
        ({}, "", ".memclaw-off", "note", "because of"),
        ({}, "", "memclaw-off.txt", "fault", "Rename it"),
    ],
)
def test_a_switch_is_named_and_the_hook_is_still_tried(
    store, claude, home, variables, config, file, level, cause
):
    store.write("config.yaml", f"injection: {{deadline: 9}}\n{config}")
    project = write(home / "ferry" / (file or "README"), "").parent
    options = {"env": os.environ | variables, "cwd": project, "status": int(level == "fault")}
    checks = store.json("doctor", **options)["checks"]
    [switch] = [one for one in checks if one["check"] == "switches"]
    assert switch["level"] == level and cause in switch["message"]
    assert [one["level"] for one in checks if one["check"] == "claude-code"] == ["ok"]


def test_an_index_that_is_no_database_is_rebuilt(store):
    store.note("kite", "The kite is red")
    store.write("index/memclaw.db", "no database" * 100)
    damaged, healed = findings(store, "index")
    assert "has been rebuilt" in damaged["message"] and healed["message"].startswith("1 memory")


@posix_only
def test_damage_that_no_query_has_met_yet(store):
    store.note("kite", "The kite is red")
    store.run("index")
    with closing(sqlite3.connect(path := store.path / "index/memclaw.db")) as database:
        find = "SELECT rootpage FROM sqlite_schema WHERE name = 'vocabulary'"
        [[page]], [[size]] = database.execute(find), database.execute("PRAGMA page_size")
    with open(path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    found = finding(store, "index", "fault")
    assert "is damaged" in found["message"]
    assert_mended(store, found)
    assert store.ids("kite") == ["episodes/kite.md"]


def test_an_index_from_a_newer_memclaw(store):
    store.run("index")
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as database, database:
        database.execute("UPDATE meta SET value = 'schema 999, analyzer 1' WHERE key = 'version'")
    assert "A newer memclaw" in finding(store, "index", "fault")["message"]


def test_a_file_is_a_fault_only_if_it_is_not_searched(store):
    store.write("episodes/odd.md", "---\ntimestamp: some day\n---\nThe kite is red")
    assert "episodes/odd.md" in finding(store, "files", "note")["message"]
    for number in range(7):
        store.write(f"episodes/binary{number}.md", b"\x89PNG\0\1\2\3" * 50)
    faults = [one for one in findings(store, "files", status=1) if one["level"] == "fault"]
    assert "binary0.md" in faults[0]["message"] and "2 more" in faults[-1]["message"]


def test_a_sync_conflict(store):
    store.note("kite", "The kite is red")
    store.note("kite.sync-conflict-20261201-100000-ABCDEFG", "The kite is blue")
    assert "edited on two devices" in finding(store, "files", "fault")["message"]


@posix_only
def test_a_source_that_is_gone(store):
    store.write("config.yaml", "sources: [~/old vault]")
    found = finding(store, "files", "fault")
    assert "old vault is missing" in found["message"]
    assert_mended(store, found)

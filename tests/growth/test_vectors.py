"""The approximate vector index: what it saves, and that it never costs a result or a secret."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pytest

from memclaw.core.model import TimeSpan
from memclaw.core.scopes import View
from memclaw.index import graphs
from memclaw.index.local import LocalIndex
from memclaw.index.vectors import VectorWriter, _digest
from memclaw.store.scan import Scanner
from tests.killing import KILLED
from tests.support import NOW, REPOSITORY, Store, held

pytest.importorskip("usearch", reason="needs the vector extra")

PER_NOTE, NOTES, LIMIT = 10, 260, 20
QUERIES = [f"query {number}" for number in range(20)]
PUPPY = "Took the puppy to the vet on Friday."


def vector_of(text):
    chance = random.Random(text)
    vector = [chance.gauss(0, 1) for _ in range(16)]
    length = sum(x * x for x in vector) ** 0.5
    return [x / length for x in vector]


def passage(name, at=0):
    return f"This is passage {at} of the note {name}."


def write_notes(store, names, **fields):
    for hours, name in enumerate(names):
        when = (NOW - timedelta(hours=hours)).isoformat()
        body = "\n\n".join(passage(name, at) for at in range(PER_NOTE))
        store.note(str(name), body, timestamp=when, **fields)


def opened(store):
    index = LocalIndex(Scanner(store.path, (), store.path))
    index.refresh(sweep=True)
    return closing(index)


def embed(store, model="a", with_graphs=True):
    def work(sql, reader):
        VectorWriter(sql, model).run(reader, lambda texts: list(map(vector_of, texts)), 500, None)
        if with_graphs:
            graphs.update_graphs(sql, store.path / "index")

    with opened(store) as index:
        index.write(work, 5)


def nearest(store, queries=QUERIES, window=None, view=None):
    def search(reader):
        found = (reader.nearest(vector_of(query), window, LIMIT) for query in queries)
        return [[(n.chunk.header.name[:-3], n.passage, n.cosine) for n in one] for one in found]

    with opened(store) as index:
        return index.read(view or View(), search)


def scanned(store, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "usearch.index", None)
        return nearest(store, **options)


def assert_as_scanned(store, **options):
    found, exact = nearest(store, **options), scanned(store, **options)
    shared = sum(len({*ours[:5]} & {*all[:5]}) for ours, all in zip(found, exact, strict=True))
    assert shared >= 0.95 * 5 * len(exact)
    assert {len(set(one)) for one in found} == {LIMIT}


def steps_of_a_search(store):
    def count(sql, reader):
        steps = []
        sql.set_progress_handler(lambda: steps.append(1), 10)
        assert reader.vector_state().dimensions == 16
        assert len(reader.nearest(vector_of("query"), None, LIMIT)) == LIMIT
        return len(steps)

    with opened(store) as index:
        return index.write(count, 5)


def files(store):
    return sorted(store.path.glob("index/*usearch*"))


def holds(store, text):
    key = _digest(text)[: graphs.KEY_BYTES]
    stored = b"".join(path.read_bytes() for path in store.path.glob("index/*") if path.is_file())
    return key in stored or key[::-1] in stored


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("template"))
    write_notes(store, range(NOTES))
    embed(store)
    return store


@pytest.fixture
def large(template, store):
    shutil.copytree(template.path, store.path, dirs_exist_ok=True)
    embed(store)
    return store


def test_a_search_does_no_more_work_in_a_larger_store(large):
    before = steps_of_a_search(large)
    write_notes(large, range(NOTES, 4 * NOTES))
    write_notes(large, ["small"], scope="project:alder")
    embed(large)
    assert steps_of_a_search(large) < 1.2 * before
    assert_as_scanned(large)
    (file,) = files(large)
    file.unlink()
    assert steps_of_a_search(large) > 10 * before


def test_a_small_store_has_no_graph(store):
    write_notes(store, range(20))
    embed(store)
    assert files(store) == []
    assert nearest(store, [passage(7, 3)])[0][0][:2] == ("7", 3)


def test_changes_since_the_build_are_followed(large):
    built = files(large)
    gone = {name for one in nearest(large) for name, _, _ in one[:3]}
    for name in gone:
        (large.path / f"episodes/{name}.md").unlink()
    write_notes(large, ["new"])
    with opened(large) as index:
        assert index.read(View(), lambda reader: reader.vector_state()) == ("a", 16, 1)
    embed(large)
    assert files(large) == built
    assert nearest(large, [passage("new", 4)])[0][0][:2] == ("new", 4)
    assert not gone & {name for one in nearest(large) for name, _, _ in one}
    assert_as_scanned(large)


@pytest.mark.parametrize("removed", [5, 100])
def test_a_graph_is_extended_or_built_anew_after_many_changes(large, removed):
    for name in range(removed):
        (large.path / f"episodes/{name}.md").unlink()
    write_notes(large, range(NOTES, NOTES + 100))
    before = files(large)
    embed(large)
    assert len(files(large)) == 1 and files(large) != before
    assert_as_scanned(large)
    with opened(large) as index:
        index.scrub(5)
    assert not holds(large, passage(0))
    assert len(files(large)) == (removed == 100)


@pytest.mark.parametrize("hours", [3, 40, 120, 10_000])
def test_a_window_of_time_is_kept(large, hours):
    window = TimeSpan.between(NOW - timedelta(hours=hours), None, None)
    assert_as_scanned(large, window=window)
    assert max(int(name) for one in nearest(large, window=window) for name, _, _ in one) <= hours


def test_a_text_in_many_places_is_found_in_them(large):
    for name in range(60):
        large.note(f"copy{name}", "\n\n".join([passage(7, 3)] * PER_NOTE))
    embed(large)
    assert_as_scanned(large, queries=[passage(7, 3), *QUERIES])


def test_a_hidden_scope_changes_nothing(large, tmp_path):
    other, view = Store(tmp_path / "other"), View.of()
    # It has vectors first, and shares some with the scope in view.
    for name in range(NOTES):
        body = "\n\n".join(passage(name + 100, at) for at in range(PER_NOTE))
        other.note(f"hidden{name}", body, scope="project:alder")
    embed(other)
    write_notes(other, range(NOTES))
    embed(other)
    assert nearest(other, view=view) == nearest(large, view=view)
    (other.path / "episodes/hidden0.md").unlink()
    with opened(other) as index:
        index.scrub(5)
    assert [file.read_bytes() for file in files(other)] == [files(large)[0].read_bytes()]


def overwrite(file):
    data = file.read_bytes()
    file.write_bytes(data[:200] + random.Random(0).randbytes(len(data) - 200))


@pytest.mark.parametrize("harm", [os.remove, overwrite, lambda file: os.truncate(file, 0)])
def test_a_missing_or_damaged_file_costs_a_scan_and_then_a_build(large, harm):
    before, sound = steps_of_a_search(large), files(large)[0].read_bytes()
    harm(*files(large))
    assert nearest(large) == scanned(large)
    embed(large)
    assert [file.read_bytes() for file in files(large)] == [sound]
    assert steps_of_a_search(large) == before


def test_a_change_of_model_leaves_no_vector_of_the_old_one(large):
    before = files(large)
    embed(large, "b")
    assert len(files(large)) == 1 and files(large) != before
    with closing(sqlite3.connect(large.path / "index/memclaw.db")) as sql:
        assert sql.execute("SELECT DISTINCT model FROM vectors").fetchall() == [("b",)]


@pytest.mark.parametrize("meanwhile", ["purge", "build", "rebuild", "model"])
def test_a_build_is_void_when_another_process_overtakes_it(large, monkeypatch, meanwhile):
    os.remove(*files(large))
    extend = graphs._extend

    def overtaken(*arguments):
        monkeypatch.setattr(graphs, "_extend", extend)
        built = extend(*arguments)
        (large.path / "episodes/7.md").unlink()
        write_notes(large, ["new"])
        with opened(large) as index:
            if meanwhile == "purge":
                index.scrub(5)
            elif meanwhile == "rebuild":
                index.rebuild(5)
            else:
                embed(large, "b" if meanwhile == "model" else "a")
        return built

    monkeypatch.setattr(graphs, "_extend", overtaken)
    embed(large)
    assert len(files(large)) == (meanwhile in ("build", "model"))
    key = _digest(passage(7))[: graphs.KEY_BYTES][::-1]
    assert not any(key in file.read_bytes() for file in files(large))


def test_vectors_that_another_process_cleared_away_are_embedded_again(store):
    write_notes(store, ["one"])

    def work(sql, reader):
        def slowly(texts):
            if texts == [passage("one", 5)]:
                sql.execute("DELETE FROM vectors")
            return list(map(vector_of, texts))

        VectorWriter(sql, "a").run(reader, slowly, 1, None)

    with opened(store) as index:
        index.write(work, 5)
    embed(store)
    assert len(nearest(store)[0]) == PER_NOTE


def test_a_killed_build_leaves_nothing_behind(large):
    os.remove(*files(large))
    program = (
        "import os, sys, pathlib; from tests import support;"
        "from tests.growth.test_vectors import embed;"
        f"os.fsync = lambda _: os._exit({KILLED});"
        "embed(support.Store(pathlib.Path(sys.argv[1])))"
    )
    killed = subprocess.run([sys.executable, "-c", program, large.path], cwd=REPOSITORY)
    assert killed.returncode == KILLED
    left = files(large)
    assert_as_scanned(large)
    embed(large)
    assert len(left) == len(files(large)) == 1 and files(large) != left


def test_the_commands_build_use_and_purge_a_graph(store, server):
    embedding = {"provider": "ollama", "baseUrl": server.url, "model": "a", "batchSize": 500}
    config = {"retrieval": {"fallback": "vector"}, "embedding": embedding}
    store.write("config.yaml", json.dumps(config))
    store.write("semantic/aliases.yaml", "")
    write_notes(store, range(NOTES))
    # A graph is walked towards the query, so as with a real model some passages lie on the way.
    for number in range(100):
        store.note(f"dog{number}", f"The dog ate invoice {number} on day {number % 7}.")
    store.note("pup", PUPPY)
    assert store.json("index")["complete"]
    assert store.ids("canine doctor")[0] == "episodes/pup.md"
    with held(*files(store)):
        assert store.json("index", "--rebuild")["complete"]
        assert len(files(store)) == 2
        assert store.ids("canine doctor")[0] == "episodes/pup.md"
    store.run("index")
    assert holds(store, PUPPY)
    with held(*files(store)):
        assert "usearch" in store.run("delete", "pup", "--purge", status=1).stderr
    store.run("delete", "pup", "--purge")
    assert not holds(store, PUPPY)
    assert "episodes/pup.md" not in store.ids("canine doctor")
    assert store.json("index")["embedded"] == 0
    assert len(files(store)) == 1


def test_the_graph_library_can_be_loaded_before_the_model_runtime():
    subprocess.run([sys.executable, "-c", "import usearch.index, onnxruntime"], check=True)

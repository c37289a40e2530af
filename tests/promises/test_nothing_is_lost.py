"""Nothing is lost: parallel writers, commands that fail halfway, and text past a limit."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memclaw import MemclawError, Memory
from memclaw.consolidate.logs import LogProcessor
from memclaw.store.files import locked
from memclaw.store.journal import read_entries
from memclaw.store.logs import parse_turns
from tests.support import REPOSITORY, held

DECISION = "We decided to move the kiln to the north shed, because the roof there is sound."

APPENDER = """
import datetime, pathlib, sys
from memclaw.store.journal import add_entry
from memclaw.store.usage import record_use
root = pathlib.Path(sys.argv[1])
for number in range(300):
    add_entry(root, "notes", {"n": f"{sys.argv[2]} {number}"}, most_bytes=12_000)
    record_use(root, [f"{sys.argv[2]} {number}"], datetime.datetime.now(datetime.UTC))
"""


def test_four_processes_append_whole_entries_across_a_rotation(store):
    command = [sys.executable, "-c", APPENDER, store.path]
    processes = [subprocess.Popen([*command, name], cwd=REPOSITORY) for name in "abcd"]
    assert [process.wait() for process in processes] == [0] * 4
    expected = sorted(f"{name} {number}" for name in "abcd" for number in range(300))
    assert sorted(entry["n"] for entry in read_entries(store.path, "notes")) == expected
    assert (store.path / "journal/notes.old").exists()
    (usage,) = store.path.glob("usage/*.jsonl")
    assert (
        sorted(json.loads(line)["ids"][0] for line in usage.read_bytes().splitlines()) == expected
    )


def test_a_torn_last_line_does_not_swallow_the_next(store):
    id = store.note("kiln", DECISION)
    store.retrieve("kiln", record=True)
    (usage,) = store.path.glob("usage/*.jsonl")
    usage.write_bytes(b'{"at": "2026-12-')
    store.retrieve("kiln", record=True)
    assert json.loads(usage.read_bytes().splitlines()[1])["ids"] == [id]


def test_a_search_is_recorded_while_a_writer_has_the_store(store):
    store.note("kiln", DECISION)
    with locked(store.path):
        assert store.json("retrieve", "kiln")["warnings"] == []
    assert list(store.path.glob("usage/*.jsonl"))


def test_a_writer_that_keeps_coming_back_lets_another_in(store):
    rounds, entered, leave = [], threading.Event(), threading.Event()

    def come_back():
        while not leave.is_set():
            with locked(store.path):
                rounds.append(None)
                entered.set()
                leave.wait(0.05)

    with ThreadPoolExecutor() as pool:
        pool.submit(come_back)
        entered.wait()
        before = len(rounds)
        try:
            with locked(store.path):
                waited = len(rounds) - before
        finally:
            leave.set()
    assert waited < 5


def test_acknowledged_turns_survive_consolidate_and_delete(store):
    said = [f"We decided that crate {number} goes to the north shed." for number in range(40)]
    store.open().log([{"role": "user", "content": DECISION}], "chat")

    def talk():
        with Memory(store.path) as memory:
            return [memory.log([{"role": "user", "content": text}], "chat") for text in said]

    memory = store.open()
    with ThreadPoolExecutor() as pool:
        talking = pool.submit(talk)
        while not talking.done():
            memory.consolidate(include_open=True)
            for episode in sorted(store.path.glob("episodes/*.md"))[-1:]:
                memory.restore(memory.delete(f"episodes/{episode.name}"))
    assert talking.result() == [1] * len(said)
    logs = (path.read_text(encoding="utf-8") for path in store.path.glob("logs/**/*_raw.md"))
    assert sorted(t.text for log in logs for t in parse_turns(log)) == sorted([DECISION, *said])


def test_consolidate_keeps_an_edit_that_is_made_while_it_runs(store, monkeypatch):
    memory = store.open()
    memory.log([{"role": "user", "content": DECISION}], close=True)
    memory.consolidate()
    (episode,) = store.path.glob("episodes/*.md")
    summarise = LogProcessor._summaries

    def edit_meanwhile(*arguments):
        store.open().update(f"episodes/{episode.name}", "The kiln stays where it is.")
        return summarise(*arguments)

    monkeypatch.setattr(LogProcessor, "_summaries", edit_meanwhile)
    memory.consolidate(reprocess=True)
    assert "The kiln stays where it is." in episode.read_text(encoding="utf-8")


def test_consolidate_names_a_held_log_and_is_finished_by_a_second_run(store):
    memory = store.open()
    memory.log([{"role": "user", "content": DECISION}], close=True)
    (log,) = store.path.glob("logs/*.md")
    with held(log):
        (failure,) = memory.consolidate()["failures"]
    assert failure.startswith(f"{log}: ") and "Close it" in failure
    assert memory.consolidate()["failures"] == []
    assert len(list(store.path.glob("episodes/*.md"))) == 1 and not log.exists()


COMMANDS = {
    "update": ("episodes/kiln.md", ["update", "kiln", "It is cold."]),
    "snapshot": ("MEMORY.md", ["snapshot", "remove", "memory", "tabs"]),
    "delete-fact": ("semantic/shed.md", ["delete-fact", "shed", "roof"]),
    "supersede": ("semantic/shed.md", ["remember", "Tin", "--supersedes", "semantic/shed.md:1"]),
    "approve-skill": ("skills/fire.draft.json", ["approve-skill", "fire"]),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_that_meets_a_held_file_changes_nothing(store, name):
    store.note("kiln", DECISION)
    store.write("MEMORY.md", "- Use tabs\n")
    store.write("semantic/shed.md", "- roof: slate\n")
    store.write("skills/fire.draft.json", '{"name": "fire", "steps": ["light it"]}')
    (file, command), before = COMMANDS[name], store.files()
    with held(store.path / file):
        message = store.run(*command, status=1).stderr
    assert f"{store.path / file}: " in message and "Close it" in message
    assert store.files() == before
    store.run(*command)
    assert store.files().get(file) != before[file]


def test_a_damaged_index_that_is_held_still_answers(store):
    id, index = store.note("kiln", DECISION), store.path / "index/memclaw.db"
    store.retrieve("kiln")
    index.write_bytes(b"not a database" * 500)
    with held(index):
        answer = store.retrieve("kiln")
        assert "Close it" in store.run("index", "--rebuild", status=1).stderr
    assert [result["id"] for result in answer["results"]] == [id]
    (warning,) = answer["warnings"]
    assert "damaged" in warning and "in memory" in warning and "rebuilt" not in warning
    assert "has been rebuilt" in store.retrieve("kiln")["warnings"][0]


def test_a_damaged_index_that_another_memory_has_open_still_answers(store):
    id = store.note("kiln", DECISION)
    store.retrieve("kiln")
    other = store.open()
    other.retrieve("kiln", record=False)
    with open(store.path / "index/memclaw.db", "r+b") as index:
        index.write(b"not a database" * 500)
    answer = store.retrieve("kiln")
    assert [result["id"] for result in answer["results"]] == [id]
    is_replaced = not (store.path / "index/memclaw.db").read_bytes().startswith(b"not a")
    assert ("has been rebuilt" in answer["warnings"][0]) == is_replaced
    assert other.retrieve("kiln", record=False).verdict == "found"


@pytest.mark.parametrize("megabytes", [20, 24])
@pytest.mark.parametrize("command", [["remember"], ["update", "kiln"], ["snapshot", "add", "user"]])
def test_standard_input_past_the_limit_is_refused(store, command, megabytes):
    store.note("kiln", DECISION)
    before = store.files()
    done = store.run(*command, "-", stdin="a line\r\n" * (megabytes * 125_000), status=1)
    assert "over the limit of 19 MB" in done.stderr
    assert store.files() == before


def test_text_past_the_limit_is_refused_before_it_is_redacted(store, monkeypatch):
    id, memory, huge = store.note("kiln", DECISION), store.open(), "a line\r\n" * 2_500_000
    before = store.files()
    for module in ("memories", "snapshot"):
        monkeypatch.setattr(f"memclaw.store.{module}.storable", None)
    for attempt in (
        lambda: memory.remember(huge),
        lambda: memory.remember("Short", summary=huge),
        lambda: memory.remember("Short", tags=[huge]),
        lambda: memory.update(id, huge),
        lambda: memory.update(id, summary=huge),
        lambda: memory.edit_snapshot("memory", "add", huge),
    ):
        with pytest.raises(MemclawError, match=r"limit of 19 MB|the cap of"):
            attempt()
    assert store.files() == before


def test_an_edit_never_makes_a_file_too_large_to_read(store):
    store.write("episodes/kiln.md", f"---\ntimestamp: 2026-12-01\n---\n{DECISION}".encode("utf-32"))
    before = store.files()
    with pytest.raises(MemclawError, match="limit of 20 MB"):
        store.open().update("kiln", "- " * 2_700_000)
    assert store.files() == before

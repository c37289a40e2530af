import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from memclaw.hosts.codex import HOST as CODEX
from memclaw.hosts.hook import RECALLED_BY, Deadline, HookCall
from memclaw.store.config import load_configuration
from memclaw.store.files import locked
from tests.hosts import hooking
from tests.hosts.hooking import (
    DECISION,
    QUESTION,
    before_llm,
    event,
    failure,
    logs,
    record,
)
from tests.support import memclaw

patient, projects = hooking.patient, hooking.projects


@pytest.mark.parametrize("host", ["before-llm", "claude-code", "codex", "openclaw", "nonsense"])
@pytest.mark.parametrize("stdin", ["", "[1]", '{"prompt": 7, "event": 3}', "[" * 100_000])
def test_bad_input_never_harms_the_host(store, host, stdin):
    output = store.run("hook", host, "--unknown-flag", stdin=stdin).stdout
    assert output.strip() in ("", "{}", '{"context": ""}')
    assert "failed" in store.read("journal/hook-failures.jsonl")


def test_a_bad_config_is_reported_by_status(store):
    store.write("config.yaml", "retrieval: {maxResults: many}\n")
    assert before_llm(store, QUESTION) == ""
    assert "maxResults" in store.run("status", status=1).stderr
    store.write("config.yaml", "")
    assert "maxResults" in failure(store)


def test_a_corrupt_or_unwritable_index_still_answers(store):
    store.note("billing", DECISION)
    store.write("index/memclaw.db", b"garbage" * 1000)
    assert DECISION in before_llm(store, QUESTION)
    assert "damaged" in failure(store)
    for path in (store.path / "index").iterdir():
        path.unlink()
    (store.path / "index").rmdir()
    store.write("index", "a file in the folder's place")
    assert DECISION in before_llm(store, QUESTION)


@pytest.mark.skipif(os.name == "nt", reason="needs resource limits")
def test_a_full_disk_does_not_stop_the_answer(store, projects):
    import resource

    store.note("billing", DECISION)
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": QUESTION}
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
    done = store.run("hook", "claude-code", stdin=json.dumps(payload), **full)
    assert DECISION in done.stdout and "cannot be written" in done.stderr
    assert logs(store) == ""


def test_a_locked_index_costs_no_turn_and_catches_up(store, projects):
    store.write("config.yaml", "injection: {deadline: 3}\n")
    store.note("billing", DECISION)
    store.run("index")
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        store.run("remember", "The walrus cluster is in Oslo.")
        assert DECISION in event(store, "UserPromptSubmit", "s1", projects[0], prompt=QUESTION)
    assert QUESTION in logs(store) and "behind" in failure(store)
    assert "Oslo" in before_llm(store, "walrus cluster")


def test_a_held_store_lock_is_named_and_compaction_still_counts(store, projects, tmp_path):
    store.write("config.yaml", "injection: {deadline: 2}\n")
    store.note("billing", DECISION)
    transcript = tmp_path / "s1.jsonl"
    common = {"session": "s1", "cwd": projects[0], "transcript_path": transcript}
    assert DECISION in event(store, "UserPromptSubmit", **common, prompt=QUESTION)
    transcript.write_text(record("1", "user", QUESTION) + record("2", "assistant", "See above."))
    with locked(store.path):
        event(store, "SessionStart", **common, source="compact")
        assert DECISION in event(store, "UserPromptSubmit", **common, prompt=QUESTION)
    assert "holds the store lock" in failure(store)
    event(store, "SessionEnd", **common)
    assert logs(store).count("See above.") == 1


def test_a_recall_that_ends_during_capture_is_still_sent(store):
    """It has noted its memories as given, so no later prompt would get them."""
    store.note("billing", DECISION)
    late = []

    class LateRecall(Deadline):
        def run(self, name, share, step):
            if share == RECALLED_BY:
                return late.append(step)
            late.pop()()
            return step()

    configuration = load_configuration(store.path, None)
    call = HookCall("codex", CODEX, configuration, LateRecall(time.monotonic(), 30))
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": QUESTION}
    reply = CODEX.hook(call, payload)
    assert DECISION in reply["hookSpecificOutput"]["additionalContext"]


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
@pytest.mark.parametrize("name", ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"])
def test_a_hook_calls_no_summariser_and_leaves_no_process(store, server, name):
    llm = {"provider": "ollama", "baseUrl": server.url, "model": "stub"}
    store.write("config.yaml", json.dumps({"llm": llm}))
    server.script = ["hang"]
    said = {"prompt": DECISION, "last_assistant_message": "Next: update docs"}
    payload = json.dumps({"hook_event_name": name, "session_id": "s"} | said).encode()
    command = [sys.executable, "-m", "memclaw", "--store", store.path, "hook", "claude-code"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        process.communicate(payload, timeout=60)
    assert (process.returncode, server.script) == (0, ["hang"])
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_hanging_provider_is_abandoned_and_the_turn_is_kept(store, projects, server):
    embedding = {"provider": "ollama", "baseUrl": server.url}
    config = {
        "retrieval": {"fallback": "vector"},
        "embedding": embedding,
        "injection": {"deadline": 3},
    }
    store.write("config.yaml", json.dumps(config))
    store.note("billing", DECISION)
    store.run("index")
    server.script = ["hang"]
    assert event(store, "UserPromptSubmit", "s1", projects[0], prompt="canine doctor") == ""
    assert "canine doctor" in logs(store) and "deadline" in failure(store)
    latest = store.json("injections", cwd=projects[0])["injections"][0]
    assert latest["prompt"] == "canine doctor" and "deadline" in latest["why"]


def test_a_stdin_that_never_closes_is_abandoned(store):
    store.write("config.yaml", "")
    command = [sys.executable, "-m", "memclaw", "--store", store.path, "hook", "before-llm"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        assert process.wait(30) == 0
        assert json.loads(process.stdout.read()) == {"context": ""}


def test_a_first_index_that_outlasts_the_deadline_is_finished_by_later_hooks(store):
    store.write("config.yaml", "injection: {deadline: 0.6}\n")
    store.write("episodes/a-first.md", DECISION)
    store.write("episodes/zz-huge.md", "Filler about nothing.\n\n" * 100_000)
    for number in range(2500):
        store.write(f"episodes/n{number}.md", f"Note {number} on gardening and weather. " * 8)
    assert any(DECISION in before_llm(store, QUESTION) for _ in range(200))


def test_a_missing_store_is_silent_and_not_created(tmp_path):
    done = memclaw("--store", tmp_path / "none", "hook", "before-llm", stdin='{"prompt": "ferry"}')
    assert (json.loads(done.stdout), done.stderr) == ({"context": ""}, "")
    assert not (tmp_path / "none").exists()


@pytest.mark.skipif(os.name == "nt", reason="a folder in use cannot be removed")
@pytest.mark.parametrize("is_relative", [False, True])
def test_a_deleted_working_directory_is_survived(store, tmp_path, is_relative):
    store.note("billing", DECISION)
    (gone := tmp_path / "gone").mkdir()
    arguments = ("--store", "../store" if is_relative else store.path, "hook", "before-llm")
    stdin = json.dumps({"prompt": QUESTION})
    done = memclaw(*arguments, stdin=stdin, cwd=gone, preexec_fn=gone.rmdir)
    assert (DECISION in json.loads(done.stdout)["context"]) != is_relative

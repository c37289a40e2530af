"""What hooks and imports take from a conversation, apart from its words."""

import json
import shutil

import pytest

from memclaw.store.logs import parse_turns
from tests.hosts import hooking
from tests.hosts.histories import WHEN, claude, jsonl
from tests.hosts.hooking import DECISION, QUESTION, before_llm, event, failure, logs
from tests.support import REPOSITORY

patient, projects = hooking.patient, hooking.projects


def work(cwd):
    def edit(id, path):
        call = {"type": "tool_use", "id": id, "name": "Edit", "input": {"file_path": path}}
        return claude(id, "assistant", [call], cwd)

    refusal = "The user doesn't want to proceed with this tool use, the user said:\nNot the bell."
    result = {"type": "tool_result", "tool_use_id": "e2", "is_error": True, "content": refusal}
    summary = "This session is being continued.\nSummary:\nAlways use tabs."
    return [
        {"type": "summary", "summary": "Oven repair", "leafUuid": "a1"},
        {"type": "summary", "summary": "Another talk", "leafUuid": "elsewhere"},
        claude("u1", "user", "Mend the oven.", cwd, gitBranch="oven"),
        edit("e1", f"{cwd}/src/a, b -->.py"),
        edit("e2", f"{cwd}/bell.py"),
        claude("r1", "user", [result], cwd, toolUseResult=""),
        edit("e3", "/elsewhere/plan.md"),
        claude("c1", "user", summary, cwd, isCompactSummary=True),
        claude("a1", "assistant", "The fuse was loose.", cwd),
    ]


@pytest.mark.parametrize("way", ["hook", "import"])
def test_edits_refusals_summaries_and_titles_are_logged(store, projects, tmp_path, way):
    path, records, seen = tmp_path / "s1.jsonl", work(str(projects[0])), []
    for more, title in (
        ([], "Oven repair"),
        (
            [{"type": "custom-title", "customTitle": "Fuse"}, {"type": "ai-title", "aiTitle": "X"}],
            "Fuse",
        ),
    ):
        path.write_bytes(jsonl(*records, *more))
        if way == "hook":
            event(store, "Stop", "s1", projects[0], transcript_path=path)
        else:
            store.run("import", "claude-code", str(path))
        assert f"\ntitle: {title}\n" in logs(store)
        seen.append(parse_turns(logs(store)))
    assert seen[0] == seen[1]
    assert [(turn.role, turn.text, turn.edited, turn.branch) for turn in seen[0]] == [
        ("user", "Mend the oven.", (), "oven"),
        ("user", "Not the bell.", (), ""),
        ("summary", "Always use tabs.", (), ""),
        ("assistant", "The fuse was loose.", ("src/a, b -->.py",), ""),
    ]
    assert not list(store.path.glob("episodes/*.md"))


def test_a_fork_gets_nothing_twice(store, projects, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMCLAW_NOW", WHEN)
    cwd, path = projects[0], tmp_path / "fork.jsonl"
    store.write("USER.md", "- Prefers metric units\n")
    store.note("billing", DECISION)
    given = [event(store, "SessionStart", "s1", cwd, source="startup")]
    given += [event(store, "UserPromptSubmit", "s1", cwd, prompt=QUESTION)]
    reply = "In Postgres. The walrus cluster is in Oslo."
    event(store, "Stop", "s1", cwd, last_assistant_message=reply)
    assert DECISION in "".join(given)
    assert event(store, "SessionStart", "fork", cwd, source="fork", transcript_path=path) == ""
    added = {"attachment": {"type": "hook_additional_context", "content": given}}
    path.write_bytes(jsonl(claude("u", "user", QUESTION), added, claude("a", "assistant", reply)))
    walrus = "where is the walrus cluster?"
    assert "Oslo" in event(store, "UserPromptSubmit", "other", cwd, prompt=walrus)
    for prompt in (QUESTION, walrus):
        assert not event(
            store, "UserPromptSubmit", "fork", cwd, prompt=prompt, transcript_path=path
        )


def test_a_replay_has_its_own_dates_and_the_branch(store, projects, monkeypatch):
    (projects[0] / ".git/HEAD").write_text("ref: refs/heads/fix/ledger\n")
    monkeypatch.setenv("MEMCLAW_NOW", "2025-02-03T10:00:00Z")
    event(store, "UserPromptSubmit", "s1", projects[0], prompt=DECISION)
    event(store, "Stop", "s1", projects[0], last_assistant_message="Understood.")
    assert [turn.branch for turn in parse_turns(logs(store))] == ["fix/ledger", ""]
    monkeypatch.setenv("MEMCLAW_NOW", "2025-02-05T10:00:00Z")
    assert "- 2025-02-03" in event(store, "UserPromptSubmit", "s2", projects[0], prompt=QUESTION)
    monkeypatch.setenv("MEMCLAW_NOW", "soon")
    done = store.run("hook", "before-llm", stdin=json.dumps({"prompt": QUESTION}))
    assert json.loads(done.stdout) == {"context": ""} and "MEMCLAW_NOW" in done.stderr


def test_before_llm_takes_a_history_and_repeats_no_snapshot(store):
    store.note("staging", "The staging cluster uses Postgres 16.")
    store.write("USER.md", "- Prefers metric units\n")
    history = [{"role": "user", "content": "Tell me about the staging cluster."}]
    assert "Postgres" in before_llm(store, "What does it use?", history=history)
    assert "Postgres" in before_llm(store, "what does staging use?", history=["staging"])
    assert "history failed: Message 1 has no role" in failure(store)
    assert before_llm(store, "metric units", snapshot=True).count("Prefers metric") == 1


@pytest.mark.parametrize(("version", "word"), [(1, "Postgres"), (2, "thermostat")])
def test_each_store_format_opens_whole(store, version, word):
    sample = REPOSITORY / f"fixtures/store-v{version}"
    shutil.copytree(sample, store.path, dirs_exist_ok=True)
    memory = store.open(all_scopes=True)
    found = memory.retrieve(word, record=False)
    assert found.results and not found.warnings
    for path in sample.glob("logs/**/*.md"):
        assert (store.path / path.relative_to(sample)).read_bytes() == path.read_bytes()
        text = path.read_text(encoding="utf-8")
        assert len(parse_turns(text)) == text.count("\n### ")

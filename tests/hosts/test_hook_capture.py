import pytest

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

patient, projects = hooking.patient, hooking.projects


def test_a_lagging_transcript_is_captured_exactly_once(store, projects, tmp_path):
    transcript = tmp_path / "s1.jsonl"
    common = {"session": "s1", "cwd": projects[0], "transcript_path": transcript}
    event(store, "UserPromptSubmit", **common, prompt="yes")
    event(store, "Stop", **common, last_assistant_message="Renamed it.", stop_hook_active=True)
    tool = [{"type": "tool_use", "id": "t", "name": "Edit", "input": {}}]
    result = [{"type": "tool_result", "tool_use_id": "t", "content": "TOOL OUTPUT"}]
    lines = [
        record("1", "user", "yes"),
        record("2", "assistant", tool),
        record("3", "user", result),
    ]
    lines += [record("4", "assistant", [{"type": "text", "text": "Renamed it."}])]
    late = record("5", "user", "yes")
    transcript.write_text("".join(lines) + late[:20])
    event(store, "UserPromptSubmit", **common, prompt="yes")
    transcript.write_text("".join(lines) + late)
    for _ in range(2):
        assert event(store, "PreCompact", **common, trigger="auto") == ""
    transcript.write_text(late + record("6", "user", "After the shrink."))
    event(store, "SessionEnd", **common)
    text = logs(store)
    counts = [text.count(f"\n{said}\n") for said in ("yes", "Renamed it.", "After the shrink.")]
    assert counts == [2, 1, 1]
    assert text.count("tools: Edit") == 1 and "TOOL OUTPUT" not in text


def test_machine_made_turns_are_neither_answered_nor_kept(store, projects):
    store.note("billing", DECISION)
    for extra in ({"source": "loop_wakeup"}, {"agent_id": "helper"}):
        assert event(store, "UserPromptSubmit", "s1", projects[0], prompt=QUESTION, **extra) == ""
    assert logs(store) == ""


@pytest.mark.parametrize("switch", ["file", "config", "MEMCLAW_CAPTURE=0", "MEMCLAW_OFF=1"])
def test_the_off_switches(store, projects, switch, monkeypatch):
    store.note("billing", DECISION)
    if switch == "file":
        (projects[0] / ".memclaw-off").touch()
    elif switch == "config":
        store.write(
            "config.yaml", "injection: {deadline: 30}\ncapture: {excludedProjects: [alder]}"
        )
    else:
        monkeypatch.setenv(*switch.split("="))
    context = event(store, "UserPromptSubmit", "s1", projects[0] / "src", prompt=QUESTION)
    assert bool(context) == (switch != "MEMCLAW_OFF=1")
    assert not any(QUESTION.encode() in data for data in store.files().values())


def test_a_changed_instruction_file_is_indexed_under_its_project(store, projects):
    alder, birch = projects
    for tool in ("tox", "nox"):
        (alder / "CLAUDE.md").write_text(f"# Rules\n\nRun the linters with {tool}.\n")
        event(store, "Stop", "s1", alder / "src")
    results = store.json("retrieve", "linters", cwd=alder)["results"]
    assert [result["quote"]["text"] for result in results] == ["Run the linters with nox."]
    assert store.json("retrieve", "linters", cwd=birch)["results"] == []


def test_codex_turns_are_kept_without_a_transcript_and_stop_prints_nothing(store, projects):
    common = {"session": "s1", "cwd": projects[0], "host": "codex"}
    event(store, "UserPromptSubmit", **common, prompt=DECISION)
    for reply in (None, "Next: update docs", "Next: update docs"):
        stop = {"last_assistant_message": reply, "stop_hook_active": True}
        assert event(store, "Stop", **common, **stop) == ""
    assert event(store, "SessionEnd", **common) == ""
    text = logs(store)
    assert [text.count(part) for part in (DECISION, "update docs", "closed: true")] == [1, 1, 1]


def test_without_a_transcript_a_prompt_that_begins_with_a_slash_is_kept(store, projects):
    for prompt in ("/tmp is full again", "/compact"):
        event(store, "UserPromptSubmit", "s1", projects[0], "codex", prompt=prompt)
    assert "/tmp is full again" in logs(store) and "/compact" not in logs(store)


def test_turns_wait_out_a_held_lock_and_are_logged_once_in_order(store, projects):
    alder, birch = projects
    store.write("config.yaml", "injection: {deadline: 2}\n")
    token = "ghp_" + "a1B2" * 9
    with locked(store.path):
        event(store, "UserPromptSubmit", "s1", alder, "codex", prompt=f"{DECISION} {token}")
        event(store, "Stop", "s1", alder, "codex", last_assistant_message="Understood.")
    assert logs(store) == "" and "holds the store lock" in failure(store)
    assert not any(token.encode() in data for data in store.files().values())
    store.write("config.yaml", "injection: {deadline: 30}\n")
    store.run("delete", "--purge", store.note("other", "Unrelated"))
    for _ in range(2):
        event(store, "SessionStart", "s2", birch, source="startup")
    text = logs(store)
    assert [text.count(part) for part in (DECISION, "Understood.")] == [1, 1]
    assert text.index(DECISION) < text.index("Understood.")
    assert DECISION in before_llm(store, QUESTION, cwd=alder)
    assert before_llm(store, QUESTION, cwd=birch) == ""


def test_a_turn_that_waited_is_not_logged_again_from_the_transcript(store, projects, tmp_path):
    store.write("config.yaml", "injection: {deadline: 2}\n")
    store.write("journal/waiting/0-1.turns", "{")
    transcript = tmp_path / "s1.jsonl"
    transcript.write_text(record("1", "user", "yes"))
    common = {"session": "s1", "cwd": projects[0], "transcript_path": transcript}
    with locked(store.path):
        event(store, "UserPromptSubmit", **common, prompt="yes")
    store.write("config.yaml", "injection: {deadline: 30}\n")
    event(store, "Stop", **common, last_assistant_message="Done.")
    assert [logs(store).count(f"\n{said}\n") for said in ("yes", "Done.")] == [1, 1]
    assert "0-1.damaged" in failure(store)

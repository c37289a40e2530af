"""Cursor, VS Code and Copilot CLI, when they run Claude Code's hooks."""

import json

import pytest

from memclaw.store.logs import parse_turns
from tests.hosts import hooking
from tests.hosts.histories import jsonl
from tests.hosts.hooking import DECISION, QUESTION, hook, logs
from tests.hosts.installs import write

patient, projects = hooking.patient, hooking.projects

PREFERENCE, REPLY, WHEN = "Prefers metric units", "In Postgres.", "2026-03-04T10:00:00Z"


@pytest.fixture(autouse=True)
def memories(store):
    store.note("billing", DECISION)
    store.run("snapshot", "add", "user", PREFERENCE)


def talk(store, hosts, events, transcript, records):
    """Each event goes to each host's hook. The transcript is written before the last."""
    replies = []
    for payload in events:
        if payload is events[-1]:
            write(transcript, jsonl(*records))
        replies += (hook(store, host, payload | {"transcript_path": transcript}) for host in hosts)
    turns = [turn.text for turn in parse_turns(logs(store))]
    return json.dumps(replies), turns


@pytest.mark.parametrize("hosts", [["claude-code"], ["claude-code", "cursor"]])
def test_cursor_gets_everything_once(store, home, projects, hosts):
    if "cursor" in hosts:
        store.run("install", "cursor")
        settings = home / ".cursor/hooks.json"
        write(settings, f"// my hooks\n{settings.read_text()}")
    common = {"conversation_id": "c1", "cursor_version": "3.1", "workspace_roots": [projects[0]]}
    events = [
        common | {"hook_event_name": "sessionStart", "session_id": "c1"},
        common | {"hook_event_name": "beforeSubmitPrompt", "prompt": QUESTION},
        common | {"hook_event_name": "stop"},
    ]
    records = (
        {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
        for role, text in (("user", f"<user_query>{QUESTION}</user_query>"), ("assistant", REPLY))
    )
    given, turns = talk(store, hosts, events, home / "c1.jsonl", records)
    assert (given.count(PREFERENCE), turns) == (1, [QUESTION, REPLY])
    assert '"additional_context"' in given
    assert "\nchannel: cursor\nscope: project:alder\n" in logs(store)


def copilot_talk(store, home, hosts, name_key="hook_event_name", id_key="session_id"):
    common = {id_key: "v1", "timestamp": WHEN, "cwd": home}
    events = [
        common | {name_key: "SessionStart", "source": "new"},
        common | {name_key: "UserPromptSubmit", "prompt": QUESTION},
        common | {name_key: "Stop", "stop_reason": "end_turn"},
    ]
    records = (
        {"type": f"{role}.message", "id": role, "data": {"content": text}}
        for role, text in (("user", QUESTION), ("assistant", REPLY))
    )
    return talk(store, hosts, events, home / "v1.jsonl", records)


@pytest.mark.parametrize(
    "keys", [("hook_event_name", "session_id"), ("hookEventName", "sessionId")]
)
def test_vs_code_gets_everything_once_though_it_runs_copilots_hooks_too(store, home, keys):
    store.run("install", "copilot")
    given, turns = copilot_talk(store, home, ["claude-code", "copilot"], *keys)
    assert (given.count(PREFERENCE), given.count(DECISION), turns) == (1, 1, [QUESTION, REPLY])
    assert "\nchannel: vscode\n" in logs(store)


@pytest.mark.parametrize("is_installed", [False, True])
def test_copilot_cli_is_served_only_without_hooks_of_its_own(
    store, home, monkeypatch, is_installed
):
    monkeypatch.setenv("COPILOT_CLI", "1")
    if is_installed:
        store.run("install", "copilot")
    given, turns = copilot_talk(store, home, ["claude-code"])
    expected = (0, []) if is_installed else (1, [QUESTION, REPLY])
    assert (given.count(PREFERENCE), turns) == expected and "hookSpecificOutput" not in given


def test_claude_code_in_another_agents_terminal_is_still_itself(store, monkeypatch):
    for name in ("COPILOT_CLI", "CURSOR_VERSION", "CLAUDE_CODE_SESSION_ID"):
        monkeypatch.setenv(name, "s1")
    store.run("install", "cursor")
    given = hooking.event(store, "UserPromptSubmit", "s1", None, prompt=QUESTION, timestamp=WHEN)
    assert DECISION in given and "\nchannel: claude-code\n" in logs(store)

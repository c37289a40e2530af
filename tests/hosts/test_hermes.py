"""The memory provider in a Python without memclaw, under a stand-in for Hermes, and its install."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from tests.hosts import hooking, installs
from tests.hosts.hooking import DECISION, QUESTION, logs
from tests.hosts.installs import files_outside_the_store, load, write

patient, projects, user = hooking.patient, hooking.projects, installs.user
RULE = "From now on, always run the linter before you commit."
OWNERS_KEY = "agent:main:telegram:dm:7"
FAKE_HOST = """
import json, runpy, sys, types
sys.modules["agent.memory_provider"] = types.SimpleNamespace(MemoryProvider=object)
path, sys.argv[1:], origin, calls = json.load(sys.stdin)
found = []
runpy.run_path(path)["register"](types.SimpleNamespace(register_memory_provider=found.append))
(provider,) = found
assert provider.is_available()
provider.initialize(**origin)
print(json.dumps([getattr(provider, name)(**given) for name, given in calls]))
"""
SNAPSHOT, TOOLS = ("system_prompt_block", {}), ("get_tool_schemas", {})
SEARCH = ("handle_tool_call", {"tool_name": "memory_recall", "args": {"query": QUESTION}})


def ask(query):
    return "prefetch", {"query": query}


def answer(prompt, reply, **more):
    return "sync_turn", {"user_content": prompt, "assistant_content": reply, **more}


def chat(key, platform="telegram"):
    return {"platform": platform, "gateway_session_key": key}


@pytest.fixture
def folder(user, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(user / "hermes"))
    return user / "hermes"


@pytest.fixture
def drive(store, folder, projects):
    store.run("install", "hermes")
    plugin = folder / "plugins/memclaw"

    def drive(*calls, arguments=(), env=None, settings=None, **origin):
        saved = load(plugin / "memclaw.json") | {"timeoutMs": 60_000} | (settings or {})
        write(plugin / "memclaw.json", "\ufeff" + json.dumps(saved))
        origin = {"session_id": "s1", "platform": "cli", "agent_context": "primary"} | origin
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", FAKE_HOST],
            input=json.dumps([str(plugin / "__init__.py"), arguments, origin, calls]),
            cwd=projects[0],
            env=os.environ | {"HERMES_INTERACTIVE": "1"} | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        assert bool(done.stderr) == bool(settings), done.stderr
        return json.loads(done.stdout)

    return drive


@pytest.fixture
def memories(store):
    store.note("billing", DECISION)
    store.run("snapshot", "add", "user", "Prefers metric units")


def test_the_owner_gets_memory_and_each_turn_is_logged_once(store, drive, memories):
    calls = [
        {"function": {"name": "terminal", "arguments": '{"command": "git log --grep Quillon"}'}},
        {"function": {"name": "patch", "arguments": '{"path": "oven.py"}'}},
    ]
    messages = [{"role": "user"}, {"role": "assistant", "tool_calls": calls}]
    snapshot, recalled, *_ = drive(
        SNAPSHOT,
        ask(QUESTION),
        answer(QUESTION, "In a table.", messages=messages),
        ask("This one is interrupted."),
        answer("This one came with a picture.", "A heron."),
        ("shutdown", {}),
    )
    assert "metric" in snapshot and DECISION in recalled
    logged = logs(store)
    once = (QUESTION, "In a table.", "interrupted", "picture", "terminal:git-log", "oven.py")
    assert [logged.count(text) for text in once] == [1] * len(once)
    assert "project:alder" in logged and "closed: true" in logged
    assert "Postgres" not in logged and "Quillon" not in logged


def test_the_owner_gets_the_tools(drive, memories):
    wrong = ("handle_tool_call", {"tool_name": "memory_expand", "args": {"id": "nothing"}})
    schemas, found, refused = drive(TOOLS, SEARCH, wrong)
    recall = next(schema for schema in schemas if schema["name"] == "memory_recall")
    assert "query" in recall["parameters"]["properties"]
    assert "Postgres" in json.loads(found)["result"] and list(json.loads(refused)) == ["error"]


@pytest.mark.parametrize(
    "origin",
    [
        chat("agent:main:telegram:group:77:7"),
        chat("agent:main:telegram:dm:8"),
        chat(OWNERS_KEY, "api_server"),
        {"platform": "api_server"},
        {"platform": "cli", "chat_id": "9"},
        {"platform": "a-later-platform"},
    ],
    ids=str,
)
def test_another_chat_sees_and_keeps_only_its_own(store, drive, memories, projects, origin):
    store.write("config.yaml", f"injection: {{deadline: 30, ownerSessions: ['{OWNERS_KEY}']}}\n")
    write(projects[0] / "AGENTS.md", "Deploy only on Tuesdays.")
    said = f"We keep the sextant in the Oakhollow shed. {RULE}"
    *got, tools, found, _ = drive(SNAPSHOT, ask(QUESTION), TOOLS, SEARCH, ask(said), **origin)
    assert got == ["", ""] and tools == [] and "not available" in found
    assert "Oakhollow" in logs(store) and "scope: agent:" in logs(store).replace('"', "")
    assert not any(b"Tuesdays" in data for data in store.files().values())
    owners = "".join(drive(SNAPSHOT, ask("Which shed do we keep the sextant in?"), session_id="s2"))
    assert "Oakhollow" not in owners and "linter" not in owners


def test_a_session_that_moves_into_a_group_leaves_its_snapshot_behind(drive, memories):
    assert "metric" in drive(SNAPSHOT)[0]
    assert drive(SNAPSHOT, **chat("agent:main:telegram:group:77")) == [""]


def test_a_listed_chat_is_the_owners(store, drive, memories):
    store.write("config.yaml", f"injection: {{deadline: 30, ownerSessions: ['{OWNERS_KEY}']}}\n")
    recalled, tools = drive(ask(QUESTION), TOOLS, **chat(OWNERS_KEY))
    assert DECISION in recalled and tools and "scope:" not in logs(store)


@pytest.mark.parametrize(
    "how",
    [{"platform": "cron"}, {"agent_context": "subagent"}, {"env": {"HERMES_KANBAN_TASK": "t1"}}],
    ids=str,
)
def test_a_machines_run_gets_and_leaves_nothing(store, drive, memories, how):
    got = drive(SNAPSHOT, ask(QUESTION), TOOLS, answer(QUESTION, "In a table."), **how)
    assert got == ["", "", [], None] and logs(store) == ""


@pytest.mark.parametrize(
    ("how", "is_rule"),
    [
        ({}, True),
        ({"arguments": ["chat", "-Qq"]}, False),
        ({"arguments": ["-z", RULE]}, False),
        ({"env": {"HERMES_INTERACTIVE": ""}}, False),
    ],
)
def test_a_headless_run_gives_no_rule(store, drive, how, is_rule):
    drive(ask(RULE), **how)
    assert RULE in logs(store)
    assert any(store.path.glob("episodes/feedback_*")) == is_rule


def test_what_hermes_writes_into_a_prompt_is_not_logged(store, drive):
    notice = "[IMPORTANT: Background process p1 completed. Output: 41 herons]"
    drive(ask(notice), answer(notice, "It ended."), ask(f"[System note: [1] Reset.]\n\n{DECISION}"))
    assert DECISION in logs(store) and "It ended." in logs(store)
    assert "herons" not in logs(store) and "Reset" not in logs(store)


def test_a_conversation_outlasts_compression_but_not_a_reset(store, drive, memories):
    got = drive(
        ask(QUESTION),
        ask(QUESTION),
        ("on_pre_compress", {"messages": []}),
        ("on_session_switch", {"new_session_id": "s1b", "reason": "compression"}),
        ask(QUESTION),
        answer(QUESTION, "In a table.", session_id="s1b"),
        ("on_session_switch", {"new_session_id": "s2", "reset": True}),
        ask("Good morning."),
    )
    assert [DECISION in got[at] for at in (0, 1, 4)] == [True, False, True]
    assert "s1b" not in logs(store) and logs(store).count("conversation: s2") == 1


def test_an_off_turn_is_not_stored(store, drive):
    said = "The safe is behind the mural."
    drive(ask(said), answer(said, "Mural noted."), env={"MEMCLAW_CAPTURE": "0"})
    drive(ask(DECISION))
    assert DECISION in logs(store)
    assert not any(b"mural" in data.lower() for data in store.files().values())


@pytest.mark.parametrize("command", [["no-such-program"], [sys.executable, "-c", "print('{')"]])
def test_a_failing_command_is_logged_and_gives_nothing(drive, command):
    assert drive(SNAPSHOT, ask(QUESTION), TOOLS, settings={"command": command}) == ["", "", []]


@pytest.mark.parametrize(
    "config",
    [
        None,
        "",
        "# Nothing yet\n",
        "{}",
        "memory:\nmodel: heron",
        "memory: {nudge_interval: 5}\n",
        "\ufeffmodel: heron # mine\r\nmemory:\r\n    provider: ''  # none\r\n    on: yes\r\n",
        "model: héron\n".encode("utf-16"),
    ],
    ids=repr,
)
def test_install_chooses_the_provider_and_uninstall_restores_the_bytes(store, user, folder, config):
    if config is not None:
        write(folder / "config.yaml", config)
    before = files_outside_the_store(user)
    assert "provider: memclaw" in store.run("install", "hermes", "--dry-run").stdout
    assert files_outside_the_store(user) == before
    store.run("install", "hermes")
    old, new = before.get("hermes/config.yaml", b""), (folder / "config.yaml").read_bytes()
    expected = yaml.safe_load(old) or {}
    expected["memory"] = (expected.get("memory") or {}) | {"provider": "memclaw"}
    assert yaml.safe_load(new) == expected
    assert (new.count(b"#"), new.count(b"\r\n")) == (old.count(b"#"), old.count(b"\r\n"))
    assert not store.json("install", "hermes")["changed"]
    store.run("uninstall", "hermes")
    assert files_outside_the_store(user) == before


@pytest.mark.parametrize(("memory", "left"), [("", ""), ("memory:\n", "memory: {}\n")])
def test_uninstall_keeps_later_edits_and_turns_its_memory_back_on(store, folder, memory, left):
    store.write("config.yaml", "disableDefaultMemory: true\n")
    config = write(folder / "config.yaml", f"model: heron\n{memory}")
    store.run("install", "hermes")
    assert yaml.safe_load(config.read_text())["memory"]["memory_enabled"] is False
    write(config, config.read_text() + "skin: slate # later\n")
    store.run("uninstall", "hermes")
    assert config.read_text() == f"model: heron\n{left}skin: slate # later\n"


def test_another_provider_stays_chosen(store, folder):
    config = write(folder / "config.yaml", "memory:\n  provider: magpie\n")
    warning = store.run("install", "hermes").stderr
    assert "magpie" in warning and "hermes config set memory.provider memclaw" in warning
    store.run("uninstall", "hermes")
    assert config.read_text() == "memory:\n  provider: magpie\n"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("model: [heron\nskin: slate\n", "not valid YAML (line 2"),
        ("memory: off\n", "memory is not a table"),
        ("usual: &usual {nudge_interval: 5}\nmemory: *usual\n", "cannot be edited safely"),
    ],
)
def test_a_config_that_cannot_be_edited_is_named_and_kept(store, user, folder, config, cause):
    write(folder / "config.yaml", config)
    before = files_outside_the_store(user)
    refusal = store.run("install", "hermes", status=1).stderr
    assert cause in refusal and "config.yaml" in refusal
    assert files_outside_the_store(user) == before

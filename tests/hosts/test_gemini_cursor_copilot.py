"""Gemini CLI, Cursor and Copilot CLI, through the hooks that `install` writes."""

import hashlib
import json
import os
import re
import subprocess

import json5
import pytest

from memclaw.hosts.install.entries import Setup
from memclaw.hosts.registry import load_host
from tests.hosts import hooking
from tests.hosts.hooking import DECISION, QUESTION, logs
from tests.hosts.installs import files_outside_the_store, load, write
from tests.hosts.miniatures import Copilot, Cursor, Gemini, now
from tests.hosts.test_registry import LATE, SLOW

patient, projects = hooking.patient, hooking.projects
every_host = pytest.mark.parametrize("kind", [Gemini, Copilot, Cursor])

PREFERENCE = "Prefers metric units"
PROMPT, REPLY = "We keep the telescope in the Quillon shed now.", "Noted, it is out of the rain."
SECRET, ECHO = "The surprise party is at Wrenhaven hall.", "I will keep quiet about Wrenhaven."


@pytest.fixture
def start(store, home, projects):
    def start(kind):
        store.run("install", kind.name)
        agent = kind(home, projects[0])
        agent.opening = agent.begin()
        return agent

    return start


def imported(store, agent):
    return store.json("import", agent.name, agent.folder)


def said(store, *texts):
    lines = logs(store).splitlines()
    return [lines.count(text) for text in texts]


@every_host
def test_memory_is_given_once_and_each_turn_is_logged_once(store, start, kind):
    store.note("billing", DECISION)
    store.run("snapshot", "add", "user", PREFERENCE)
    agent = start(kind)
    given = agent.opening + agent.say(QUESTION, "Over there.")
    given += agent.say("yes", "Done.") + agent.say("yes", "Done.") + agent.say(QUESTION, REPLY)
    agent.end()
    assert (given.count(PREFERENCE), given.count(DECISION)) == (1, int(kind is not Cursor))
    assert imported(store, agent)["turns"] == 0
    assert said(store, QUESTION, "Over there.", "yes", "Done.", REPLY) == [2, 1, 2, 2, 1]
    assert not re.search("Postgres|metric|_context|user_query|REDACTED", logs(store))
    assert "project:alder" in logs(store) and "closed: true" in logs(store)


@every_host
def test_an_import_finds_the_project_and_passes_over_damage(store, start, kind):
    agent = start(kind)
    agent.fire = lambda *_, **__: {"continue": True}
    agent.say(PROMPT, REPLY)
    agent.append([], {"type": ["x"], "role": {}, "data": 1}, {"type": "gemini", "toolCalls": [{}]})
    agent.say("And the tripod? <private>code 8841</private>", "Beside it.")
    report = imported(store, agent)
    assert (report["turns"], report["scopes"]) == (4, ["project:alder"])
    assert [skip["total"] for skip in report["skipped"]] == [1] and "8841" not in logs(store)
    assert store.json("import", agent.name, agent.transcript)["turns"] == 0


@every_host
@pytest.mark.parametrize("switch", ["variable", "file"])
def test_what_was_said_while_off_never_comes_back(store, start, kind, switch):
    agent = start(kind)
    agent.say("Good morning to you.", "Morning.")
    if switch == "file":
        write(agent.project / ".memclaw-off", "")
    else:
        agent.environment = {"MEMCLAW_OFF": "1"}
    agent.say(SECRET, ECHO)
    agent.environment = {}
    (agent.project / ".memclaw-off").unlink(missing_ok=True)
    agent.say(PROMPT, REPLY)
    agent.end()
    imported(store, agent)
    assert said(store, "Morning.", PROMPT, REPLY) == [1, 1, 1]
    assert not [name for name, data in store.files().items() if b"Wrenhaven" in data]


@every_host
def test_what_was_purged_never_comes_back(store, start, home, kind):
    agent = start(kind)
    agent.say(SECRET, ECHO)
    (log,) = (name for name in store.files() if name.startswith("logs/"))
    done = store.run("delete", log, "--purge", "--all-scopes")
    pattern = re.search(r"rm ~/(\S+)", done.stdout + done.stderr)[1]
    assert list(home.glob(pattern)) == [agent.transcript]
    agent.say(PROMPT, REPLY)
    imported(store, agent)
    assert "Wrenhaven" not in logs(store) and said(store, PROMPT, REPLY) == [1, 1]


@every_host
def test_settings_are_kept_and_given_back(store, home, kind):
    folder, theirs = home / f".{kind.name}", {"command": "notify"}
    theirs = {"hooks": [theirs]} if kind is Gemini else theirs
    servers = '\ufeff{\r\n  // mine\r\n  "mcpServers": {"maps": {"command": "maps"}}\r\n}\r\n'
    write(folder / kind.servers, servers)
    before = files_outside_the_store(home)
    store.run("install", kind.name, "--dry-run")
    assert files_outside_the_store(home) == before
    store.run("install", kind.name)
    text = (folder / kind.servers).read_bytes().decode()
    assert text.startswith('\ufeff{\r\n  // mine\r\n  "mcpServers"')
    assert json.loads(text[1:].replace("// mine", ""))["mcpServers"]["memclaw"]["args"][-1] == "mcp"
    assert "already installed" in store.run("install", kind.name).stdout
    store.run("uninstall", kind.name)
    assert files_outside_the_store(home) == before

    write(folder / kind.settings, json.dumps({"hooks": {kind.prompt_event: [theirs]}}))
    store.run("install", kind.name)
    write(folder / kind.settings, json.dumps(load(folder / kind.settings) | {"theme": "dark"}))
    store.run("--store", home / "moved", "install", kind.name)
    hooks = load(folder / kind.settings)["hooks"][kind.prompt_event]
    assert len(hooks) == 2 and "moved" in json.dumps(hooks[1])
    store.run("uninstall", kind.name)
    assert load(folder / kind.settings)["hooks"] == {kind.prompt_event: [theirs]}


@pytest.mark.parametrize("name", ["gemini", "cursor"])
def test_windows_gets_a_powershell_line(name):
    file, settings = load_host(name).install().settings[0], {}
    file.add(settings, Setup(("C:\\Kim Lee\\python.exe", "-m", "memclaw"), on_windows=True))
    line = f"& 'C:\\Kim Lee\\python.exe' -m memclaw hook {name}"
    assert json.dumps(line) in json.dumps(settings)
    file.remove(settings)
    assert not any(settings["hooks"].values())


@pytest.mark.parametrize(
    ("name", "variable", "file", "blocker"),
    [
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("copilot", "COPILOT_HOME", "settings.json", {"disableAllHooks": True}),
    ],
)
def test_a_moved_folder_is_used_and_a_blocker_named(
    store, home, monkeypatch, name, variable, file, blocker
):
    monkeypatch.setenv(variable, str(home / "elsewhere"))
    path = write(home / "elsewhere" / file, json.dumps(blocker))
    assert "no hook runs" in store.run("install", name).stderr
    assert json5.loads(path.read_text()).items() >= blocker.items()
    assert not (home / f".{name}").exists()


@every_host
def test_a_hook_loads_no_slow_library(store, start, kind):
    store.note("billing", DECISION)
    agent = start(kind)
    agent.say(PROMPT, REPLY)
    python, *arguments = agent.command(kind.prompt_event)
    payload = json.dumps(agent.payload(kind.prompt_event) | {"prompt": QUESTION}, default=str)
    done = subprocess.run([python, "-v", *arguments], input=payload, capture_output=True, text=True)
    loaded = set(re.findall(r"(?m)^import '(.+?)'", done.stderr))
    assert "sqlite3" in loaded and not loaded & {*SLOW, *LATE}


@every_host
def test_input_of_no_event_is_reported(store, kind):
    assert "Its input" in store.run("hook", kind.name, stdin="{}").stderr


def test_gemini_logs_no_file_notice_or_repeated_record(store, start):
    agent = start(Gemini)
    files = "\n--- Content from referenced files ---\nContent from @a.py:\nFILE BODY"
    agent.fire("BeforeAgent", prompt=f"Tidy @a.py{files}")
    agent.record("user", [{"text": "Here is the user's editor context as a JSON object. {}"}])
    agent.record("user", [{"text": "Tidy @a.py"}, {"text": files}])
    step = agent.record("gemini", "I will look.")
    calls = [
        {"name": "replace", "args": {"file_path": "a.py"}, "status": "success"},
        {"name": "write_file", "args": {"file_path": "b.py"}, "status": "error"},
        {"name": "run_shell_command", "args": {"command": "pytest -q"}, "status": "success"},
    ]
    agent.append(step | {"toolCalls": calls[:1]}, step | {"toolCalls": calls})
    agent.record("user", [{"functionResponse": {"response": {"output": "TOOL OUTPUT"}}}])
    agent.record("user", [{"text": "Please continue."}])
    agent.record("gemini", "It is tidy.")
    agent.fire("AfterAgent", prompt_response="I will look.\nIt is tidy.")
    assert said(store, "Tidy @a.py", "I will look.", "It is tidy.") == [1, 1, 1]
    assert not re.search(r"BODY|OUTPUT|editor|continue|b\.py", logs(store))
    assert logs(store).count("run_shell_command:pytest") == 1 and logs(store).count("a.py") == 2


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_gemini_compression_repeats_no_turn_and_brings_the_snapshot_back(
    store, start, is_cancelled
):
    store.run("snapshot", "add", "user", PREFERENCE)
    agent = start(Gemini)
    agent.say(PROMPT, REPLY)
    copies = [
        ("user", "<scratchpad>…</scratchpad><state_snapshot>We store optics.</state_snapshot>"),
        ("gemini", "Got it. Thanks for the additional context!"),
        ("user", PROMPT),
        ("gemini", REPLY),
        ("user", PROMPT),
    ]
    for number, (type, text) in enumerate(copies):
        agent.append(
            {"id": f"c{number}", "timestamp": now(), "type": type, "content": [{"text": text}]}
        )
    agent.append({"$patch": {"removeIds": []}})
    if not is_cancelled:
        agent.fire("AfterAgent")
    given = "".join(agent.say(f"Is lens {number} clean?", "Yes.") for number in range(3))
    assert given.count(PREFERENCE) == 1 and imported(store, agent)["turns"] == 0
    assert said(store, PROMPT, REPLY, "We store optics.") == [1, 1, 1]
    assert "Got it" not in logs(store)


def test_gemini_gets_the_snapshot_again_after_a_cancelled_first_prompt(store, start):
    store.run("snapshot", "add", "user", PREFERENCE)
    agent = start(Gemini)
    assert PREFERENCE in str(agent.fire("BeforeAgent", prompt=PROMPT))
    agent.append({"$patch": {"removeIds": [agent.record("user", [{"text": PROMPT}])["id"]]}})
    assert PREFERENCE in agent.say(QUESTION, REPLY)
    assert said(store, PROMPT, QUESTION, REPLY) == [1, 1, 1]


def test_gemini_without_a_chat_file_logs_the_events(store, start):
    agent = start(Gemini)
    agent.fire("BeforeAgent", prompt=PROMPT, transcript_path="")
    agent.fire("AfterAgent", prompt=PROMPT, prompt_response=REPLY, transcript_path="")
    assert said(store, PROMPT, REPLY) == [1, 1]


def test_gemini_chats_of_earlier_versions_are_imported(store, home, projects):
    known = hashlib.sha256(str(projects[1]).encode()).hexdigest()
    write(home / ".gemini/projects.json", json.dumps({"projects": {str(projects[1]): "birch"}}))
    for hash, kind in ((known, "main"), ("0123456789", "main"), ("ffff", "subagent")):
        messages = [{"id": hash, "type": "user", "content": f"{PROMPT} {kind}"}]
        chat = {"sessionId": hash, "projectHash": hash, "kind": kind, "summary": "Optics"}
        path = home / f".gemini/tmp/{hash}/chats/session-1.json"
        write(path, json.dumps(chat | {"messages": messages}, indent=2))
    report = store.json("import", "gemini", home)
    assert report["scopes"] == ["project:birch", "project:gemini-01234567"]
    assert "subagent" not in logs(store) and logs(store).count("title: Optics") == 2


def test_copilot_logs_no_other_agents_words(store, start):
    agent = start(Copilot)
    assert agent.fire("userPromptSubmitted", prompt="SUBTASK", agentId="a1") == {}
    assert agent.fire("userPromptSubmitted", prompt="EDITOR", hook_event_name="Prompt") == {}
    agent.record("user.message", content=PROMPT)
    calls = [
        {"toolCallId": "1", "name": "create", "arguments": {"path": "a.py"}},
        {"toolCallId": "2", "name": "edit", "arguments": {"path": "b.py"}},
        {"toolCallId": "3", "name": "bash", "arguments": {"command": "pytest -q"}},
    ]
    agent.record("assistant.message", content="", toolRequests=calls)
    agent.record("tool.execution_complete", toolCallId="2", success=False)
    agent.record("user.message", "a1", content="SUBTASK")
    agent.record("assistant.message", "a1", content="SUBTASK")
    agent.record("user.message", content="SKILL", source="skill-pdf")
    agent.record("user.message", content="AUTO", isAutopilotContinuation=True)
    agent.record("assistant.message", content=REPLY)
    agent.stop()
    assert said(store, PROMPT, REPLY) == [1, 1]
    assert "a.py" in logs(store) and "bash:pytest" in logs(store)
    assert not re.search(r"SUBTASK|EDITOR|SKILL|AUTO|b\.py", logs(store))


def test_copilot_recalls_again_after_compaction(store, start):
    store.note("billing", DECISION)
    agent = start(Copilot)
    agent.say(QUESTION, REPLY)
    agent.fire("preCompact", transcriptPath=agent.transcript, trigger="auto")
    assert DECISION in agent.say(QUESTION, REPLY)


def test_cursor_logs_a_transcript_that_is_ahead_of_its_events_once(store, start):
    agent = start(Cursor)
    agent.append({"role": "user", "message": {"content": "<user_info>\nOS: linux\n</user_info>"}})
    agent.record("user", PROMPT)
    agent.fire("beforeSubmitPrompt", prompt=PROMPT)
    edit = {"type": "tool_use", "name": "StrReplace", "input": {"path": "a.py"}}
    agent.record("assistant", "I will look.", edit)
    agent.record("assistant", REPLY)
    agent.fire("afterAgentResponse", text=f"I will look.\n{REPLY}")
    agent.fire("stop")
    assert said(store, PROMPT, "I will look.", REPLY) == [1, 1, 1]
    assert "a.py" in logs(store) and "linux" not in logs(store)


def test_cursor_without_a_transcript_logs_the_events(store, start):
    agent = start(Cursor)
    agent.transcript = None
    agent.fire("beforeSubmitPrompt", prompt=PROMPT)
    agent.fire("afterAgentResponse", text=REPLY)
    assert said(store, PROMPT, REPLY) == [1, 1]


def test_cursor_is_off_if_any_folder_of_the_workspace_is(store, start, projects):
    agent = start(Cursor)
    write(projects[1] / ".memclaw-off", "")
    agent.fire("beforeSubmitPrompt", prompt=SECRET, workspace_roots=list(projects))
    assert logs(store) == ""


@pytest.mark.parametrize(
    ("time", "utc"),
    [
        ("Monday, May 4, 2026, 3:37 PM (UTC-4)", "2026-05-04T19-37"),
        ("Monday, Sep 14, 2026, 12:06 AM (UTC+5:30)", "2026-09-13T18-36"),
        ("Monday, May 4, 2026, 15:37 (UTC)", "2026-05-04T15-37"),
    ],
)
def test_cursor_dates_an_import_and_finds_a_hidden_folder(store, home, tmp_path, time, utc):
    (project := tmp_path / ".work/my_app (2)").joinpath(".git").mkdir(parents=True)
    agent = Cursor(home, project)
    agent.time, agent.fire = time, lambda *_, **__: {}
    agent.begin()
    agent.record("user", PROMPT)
    write(agent.transcript.parent / "subagents/a.jsonl", agent.transcript.read_bytes())
    write(project / ".memclaw-off", "")
    assert imported(store, agent)["turns"] == 0
    os.remove(project / ".memclaw-off")
    assert imported(store, agent)["turns"] == 1
    assert [name for name in store.files() if name.startswith(f"logs/{utc}")]

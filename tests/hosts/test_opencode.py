"""OpenCode's plugin under a stand-in for the host, its install, and the import of its database."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.hosts import hooking, installs
from tests.hosts.hooking import DECISION, QUESTION, hook, logs
from tests.hosts.installs import files_outside_the_store, load, write

patient, projects, user = hooking.patient, hooking.projects, installs.user
NODE = shutil.which("node")
needs_node = pytest.mark.skipif(not NODE, reason="node is not installed")
HEADLESS = [
    {"permission": name, "action": "deny", "pattern": "*"}
    for name in ("question", "plan_enter", "plan_exit")
]
RULE = "From now on, always run the linter before you commit."
# Each step is a hook's name, its input, its output, and the messages that OpenCode has stored.
FAKE_HOST = """
import { json } from "node:stream/consumers";
const { url, directory, steps } = await json(process.stdin);
const warnings = [], outputs = [];
let stored = [];
const client = {
  app: { log: async ({ body }) => warnings.push(body.message) },
  tui: { showToast: async () => {} },
  session: {
    get: async ({ path: { id } }) => ({ data: { id, directory } }),
    messages: async ({ query }) => ({ data: stored.slice(-(query.limit ?? Infinity)) }),
  },
};
const [plugin, ...others] = Object.values(await import(url));
if (others.length) throw new Error("OpenCode takes every export for a plugin");
const hooks = await plugin({ client });
for (const [name, input, output, messages] of steps) {
  stored = messages ?? stored;
  const done = hooks[name](input, output);
  if (name !== "event") await done;
  outputs.push(output ?? input);
}
await hooks.dispose();
process.stdout.write(JSON.stringify({ outputs, warnings }), () => process.exit(0));
"""


def message(role, second, *parts, **info):
    time = 1_790_000_000_000 + second * 1000
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    info = {"id": f"msg_{second}", "role": role, "time": {"created": time, "completed": 1}} | info
    return {"info": info, "parts": [{"id": f"prt_{at}"} | part for at, part in enumerate(parts)]}


def tool(name, status="completed", **given):
    return {"type": "tool", "tool": name, "state": {"status": status, "input": given}}


def tell(store, event, messages, env=None, **session):
    payload = {"event": event, "session": {"id": "ses_1"} | session, "messages": messages}
    return hook(store, "opencode", payload, env=env and os.environ | env)


def database(path, *sessions):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection, connection:
        sql = connection.execute
        sql("CREATE TABLE session (id, parent_id, directory, title, permission, time_created)")
        sql("CREATE TABLE message (id, session_id, time_created, data)")
        sql("CREATE TABLE part (id, message_id, data)")
        for at, (fields, messages) in enumerate(sessions):
            row = {"parent": None, "folder": "", "title": "", "permission": None} | fields
            values = ":id, :parent, :folder, :title, :permission, :at"
            sql(f"INSERT INTO session VALUES ({values})", row | {"at": at})
            for one in messages:
                id, time = row["id"] + one["info"]["id"], one["info"]["time"]["created"]
                stored = (id, row["id"], time, json.dumps(one["info"]))
                sql("INSERT INTO message VALUES (?, ?, ?, ?)", stored)
                for part in one["parts"]:
                    data = part.get("raw") or json.dumps(part)
                    sql("INSERT INTO part VALUES (?, ?, ?)", (part["id"], id, data))
    return path


@pytest.fixture
def drive(store, user, projects):
    store.run("install", "opencode")
    plugins = user / ".config/opencode/plugins"
    write(plugins.parent / "package.json", '{"type": "module"}')

    def drive(*steps, **settings):
        saved = load(plugins / "memclaw.json") | {"timeoutMs": 60_000} | settings
        write(plugins / "memclaw.json", "\ufeff" + json.dumps(saved))
        given = {"url": (plugins / "memclaw.js").as_uri(), "directory": str(projects[0])}
        done = subprocess.run(
            [NODE, "--input-type=module", "-e", FAKE_HOST],
            input=json.dumps(given | {"steps": steps}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return drive


def prompt_step(said):
    return "chat.message", {"sessionID": "s"}, {"message": said["info"], "parts": said["parts"]}


def event_step(type, stored):
    return "event", {"event": {"type": type, "properties": {"sessionID": "s"}}}, None, stored


SYSTEM_STEP = ("experimental.chat.system.transform", {"sessionID": "s"}, {"system": ["Be brief."]})


@needs_node
def test_the_plugin_injects_and_captures_without_what_it_injected(store, drive):
    store.note("billing", DECISION)
    store.run("snapshot", "add", "user", "Prefers metric units")
    asked = message("user", 1, QUESTION)
    (prompt, system), _ = drive(prompt_step(asked), SYSTEM_STEP).values()
    said, added = prompt["parts"]
    assert DECISION in added["text"] and added["synthetic"] and added["id"] > said["id"]
    (text,) = system["system"]
    assert text.startswith("Be brief.\n\n") and "Prefers metric units" in text
    steps = [message("assistant", 2 + at, tool("read")) for at in range(205)]
    run = [asked | {"parts": prompt["parts"]}, message("assistant", 1, "Looking."), *steps]
    seen = drive(event_step("session.idle", [*run, message("assistant", 300, "In a table.")]))
    assert seen["warnings"] == []
    assert [logs(store).count(text) for text in (QUESTION, "Looking.", "In a table.")] == [1, 1, 1]
    assert "Postgres" not in logs(store) and "project:alder" in logs(store)


@needs_node
def test_compaction_brings_the_snapshot_and_recall_again(store, drive):
    store.note("billing", DECISION)
    first, again, last = (prompt_step(message("user", at, QUESTION)) for at in (1, 2, 3))
    before = drive(first, again)["outputs"]
    assert [len(output["parts"]) for output in before] == [2, 1]
    store.run("snapshot", "add", "user", "Prefers metric units")
    _, system, after = drive(event_step("session.compacted", []), SYSTEM_STEP, last)["outputs"]
    assert "metric" in system["system"][0] and DECISION in after["parts"][1]["text"]


@needs_node
def test_a_command_is_logged_as_it_was_typed(store, drive):
    template = message("user", 1, RULE)
    typed = {"command": "review", "arguments": "the oven timer"}
    (marked,) = drive(("command.execute.before", typed, template))["outputs"]
    drive(prompt_step(marked))
    assert "/review the oven timer" in logs(store) and "linter" not in logs(store)


@needs_node
def test_the_plugin_adds_the_mcp_server_unless_the_user_has_one(store, drive):
    own = {"mcp": {"memclaw": {"type": "remote", "url": "https://memory.example"}}}
    off = {"mcp": {"memclaw": {"enabled": False}, "other": {}}}
    configs = drive(*(("config", config, None) for config in ({}, own, off)))["outputs"]
    server = configs[0]["mcp"]["memclaw"]
    assert server["command"][-3:] == ["--store", str(store.path), "mcp"]
    assert configs[1:] == [own, {"mcp": {"memclaw": server | {"enabled": False}, "other": {}}}]


@needs_node
@pytest.mark.parametrize(
    ("command", "timeout", "cause"),
    [
        (["no-such-program"], 60_000, "ENOENT"),
        ([sys.executable, "-c", "raise SystemExit(3)"], 60_000, "failed (3)"),
        ([sys.executable, "-c", "print('{')"], 60_000, "JSON"),
        ([sys.executable, "-c", "import time; time.sleep(60)"], 300, "no answer within 300 ms"),
    ],
)
def test_a_failing_command_costs_the_prompt_nothing(drive, command, timeout, cause):
    step = prompt_step(message("user", 1, "x" * 300_000))
    seen = drive(step, SYSTEM_STEP, command=command, timeoutMs=timeout)
    assert seen["outputs"] == [step[2], SYSTEM_STEP[2]]
    assert [cause in warning for warning in seen["warnings"]] == [True]


def test_install_leaves_the_settings_alone_and_uninstall_leaves_nothing(store, user, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(user / "xdg"))
    write(user / "xdg/opencode/opencode.jsonc", "\ufeff// mine\r\n{ not even valid")
    write(user / "xdg/opencode/plugins/other.js", "")
    before = files_outside_the_store(user)
    assert store.json("install", "opencode", "--dry-run")["changed"]
    assert files_outside_the_store(user) == before
    store.run("install", "opencode")
    assert before.items() < files_outside_the_store(user).items()
    assert not store.json("install", "opencode")["changed"]
    store.run("uninstall", "opencode")
    assert files_outside_the_store(user) == before


def test_a_subagent_gets_and_leaves_nothing(store):
    store.note("billing", DECISION)
    assert tell(store, "prompt", [message("user", 1, QUESTION)], parentID="ses_0") == {}
    assert logs(store) == ""


def test_a_headless_run_is_logged_without_its_quotes_and_gives_no_rule(store):
    tell(store, "prompt", [message("user", 1, f'"{RULE} Say \\"done\\"."')], permission=HEADLESS)
    assert f'\n{RULE} Say "done".\n' in logs(store)
    assert not any(store.path.glob("episodes/feedback_*"))
    tell(store, "prompt", [message("user", 2, RULE)], id="ses_2")
    assert any(store.path.glob("episodes/feedback_*"))


def test_work_is_noted_and_an_unfinished_reply_waits(store, projects):
    calls = (
        tool("bash", command="git log --author=Quillon"),
        tool("edit", filePath=str(projects[0] / "oven.py")),
        tool("write", "error", filePath="failed.py"),
    )
    run = [message("user", 1, "Mend the timer."), message("assistant", 2, *calls)]
    half = message("assistant", 3, "It is", time={"created": 1_790_000_003_000})
    for last in (half, message("assistant", 3, "It is mended.")):
        tell(store, "idle", [*run, last], directory=projects[0])
    logged = logs(store)
    assert "bash:git-log" in logged and "oven.py" in logged and logged.count("It is") == 1
    assert "Quillon" not in logged and "failed.py" not in logged


def test_an_off_turn_stays_out_of_the_conversation_its_fork_and_an_import(store, tmp_path):
    off = [message("user", 1, "The safe is behind the mural."), message("assistant", 2, "Mural.")]
    on = [*off, message("user", 3, DECISION)]
    tell(store, "prompt", off[:1], {"MEMCLAW_CAPTURE": "0"})
    tell(store, "idle", off, {"MEMCLAW_CAPTURE": "0"})
    tell(store, "prompt", on)
    tell(store, "idle", on, id="ses_fork")
    path = database(tmp_path / "opencode.db", ({"id": "ses_1"}, on), ({"id": "ses_fork"}, on))
    assert store.json("import", "opencode", path)["turns"] == 0
    assert logs(store).count(DECISION) == 1 and "mural" not in logs(store).lower()


def test_import_reads_the_database_in_a_home_folder(store, user, projects):
    injected = {"type": "text", "text": "Injected words.", "synthetic": True}
    thought = {"type": "reasoning", "text": "Private thought."}
    talk = [
        message("user", 1, DECISION, injected, {"raw": "{damaged"}),
        message("assistant", 2, thought, "Noted."),
        message("user", 3, {"type": "compaction"}),
        message("assistant", 4, "Invoices were discussed.", summary=True),
    ]
    path = database(
        user / ".local/share/opencode/opencode.db",
        ({"id": "a", "folder": str(projects[0]), "title": "Invoice storage"}, talk),
        ({"id": "b", "parent": "a"}, [message("user", 5, "Delegated task.")]),
        ({"id": "c", "permission": json.dumps(HEADLESS)}, [message("user", 6, RULE)]),
    )
    write(path.parent / "worktree/site/opencode.db", "a file of a project")
    before = files_outside_the_store(user)
    report = store.json("import", "opencode", user)
    assert (report["files"], report["turns"], report["instructions"]) == (1, 4, 0)
    assert report["scopes"] == ["global", "project:alder"]
    assert [skip["reason"][:10] for skip in report["skipped"]] == ["a damaged ", "a subagent"]
    assert "Invoice storage" in logs(store)
    assert not any(word in logs(store) for word in ("Injected", "thought", "Delegated"))
    assert store.json("import", "opencode")["known"] == 4
    assert files_outside_the_store(user) == before


@pytest.mark.parametrize(("content", "cause"), [("", "without OpenCode's"), ("x" * 999, "damaged")])
def test_import_names_a_file_that_is_no_such_database(store, tmp_path, content, cause):
    path = write(tmp_path / "opencode.db", content)
    assert cause in store.run("import", "opencode", path, status=1).stderr


@pytest.mark.parametrize("prompt", [QUESTION, DECISION * 3])
def test_what_is_said_again_after_a_purge_is_a_new_turn(store, prompt):
    def say(session, second):
        now = datetime.fromtimestamp(1_790_000_000 + second, UTC).isoformat()
        tell(store, "prompt", [message("user", second, prompt)], {"MEMCLAW_NOW": now}, id=session)
        return os.environ | {"MEMCLAW_NOW": now}

    at_first = say("ses_1", 1)
    (log,) = store.path.glob("logs/*.md")
    store.run("delete", f"logs/{log.name}", "--purge", env=at_first)
    tell(store, "idle", [message("user", 1, prompt)])
    assert not logs(store)
    say("ses_2", 20)
    assert logs(store).count(prompt) == 1

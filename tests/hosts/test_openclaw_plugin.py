import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hosts import installs
from tests.hosts.installs import DECISION, QUESTION, load, write
from tests.support import REPOSITORY, memclaw

user = installs.user
NODE = shutil.which("node")
OPENCLAW = os.environ.get("MEMCLAW_TEST_OPENCLAW")
pytestmark = pytest.mark.skipif(not NODE, reason="node is not installed")

HOOKS = {"before_prompt_build", "agent_end", "before_compaction", "before_reset", "session_end"}
SHIPPED = REPOSITORY / "memclaw/hosts/openclaw_plugin"
FAKE_HOST = """
import { existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { json } from "node:stream/consumers";
const { url, config, calls } = await json(process.stdin);
const handlers = {}, commands = {}, services = [], warnings = [], replies = [];
(await import(url)).default.register({
  pluginConfig: config,
  logger: { warn: (text) => warnings.push(text) },
  on: (name, handler) => { handlers[name] = handler; },
  registerCommand: ({ name, handler }) => { commands[`/${name}`] = handler; },
  registerService: (service) => services.push(service),
});
for (const [name, event, ctx] of calls) {
  if (ctx) ctx.loop = ctx;
  if (name === "run services until") {
    services.forEach((service) => service.start());
    while (services.length && !existsSync(event)) await setTimeout(50);
    services.forEach((service) => service.stop());
  } else if (commands[name]) replies.push((await commands[name]({ args: event, ...ctx })).text);
  else replies.push(await handlers[name](event, ctx));
}
console.log(JSON.stringify({ hooks: Object.keys(handlers), replies, warnings }));
"""


def drive(config, *calls, folder=SHIPPED):
    done = subprocess.run(
        [NODE, "--input-type=module", "-e", FAKE_HOST],
        input=json.dumps({"url": (folder / "index.js").as_uri(), "config": config, "calls": calls}),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def script(code):
    return [sys.executable, "-c", code]


def test_a_decision_reaches_the_next_conversation_but_no_group(user):
    installs.allow_time(user / ".memclaw")
    memclaw("install", "openclaw")
    plugins = load(user / ".openclaw/openclaw.json")["plugins"]
    owner = {"agentId": "main", "sessionKey": "agent:main:main", "trigger": "user"}
    group = owner | {"sessionKey": "agent:main:telegram:group:77", "channel": "telegram"}
    said = [
        {"role": "user", "content": [{"type": "text", "text": DECISION}]},
        {"role": "assistant", "content": "Understood."},
    ]
    asked = {"prompt": QUESTION, "currentUserMessage": QUESTION, "messages": []}
    seen = drive(
        plugins["entries"]["memclaw"]["config"] | {"timeoutMs": 60_000},
        ("agent_end", {"messages": said, "success": True}, owner | {"sessionId": "one"}),
        ("session_end", {"sessionId": "one"}, owner | {"sessionId": "one"}),
        ("before_prompt_build", asked, owner | {"sessionId": "two"}),
        ("before_prompt_build", asked, group | {"sessionId": "three"}),
        folder=Path(*plugins["load"]["paths"]),
    )
    assert set(seen["hooks"]) == HOOKS and not seen["warnings"]
    assert "Redis lost jobs" in seen["replies"][2]["prependContext"]
    assert "Redis" not in json.dumps(seen["replies"][3])


def installed(user):
    installs.allow_time(user / ".memclaw")
    memclaw("install", "openclaw")
    config = load(user / ".openclaw/openclaw.json")["plugins"]["entries"]["memclaw"]["config"]
    return config | {"timeoutMs": 60_000}


@pytest.mark.parametrize(
    ("key", "is_owners"),
    [
        ("global", True),
        ("agent:main:main:thread:1777.0042", True),
        ("agent:main:slack:channel:c1:thread:1777.0042", False),
        ("agent:main:slack:direct:u2:thread:1777.0042", False),
    ],
)
def test_a_thread_belongs_to_those_whose_chat_it_is_in(user, key, is_owners):
    config = installed(user)
    memclaw("remember", DECISION)
    ctx = {"sessionKey": key, "sessionId": "one", "channel": "slack"}
    seen = drive(config, ("before_prompt_build", {"prompt": QUESTION}, ctx))
    assert ("Redis lost jobs" in json.dumps(seen["replies"])) == is_owners


def test_the_workspaces_project_is_in_view_and_its_off_file_holds(user):
    config, workspace = installed(user), user / "shop"
    (workspace / ".git").mkdir(parents=True)
    memclaw("remember", DECISION, "--scope", "project", cwd=workspace)
    ctx = {"sessionKey": "agent:main:main", "sessionId": "one"}
    said = [{"role": "user", "content": "The kiln is in the cellar."}]
    asking = ("before_prompt_build", {"prompt": QUESTION}, ctx | {"workspaceDir": str(workspace)})
    seen = drive(config, asking, ("agent_end", {"messages": said}, ctx))
    assert "Redis lost jobs" in seen["replies"][0]["prependContext"]
    (log,) = user.glob(".memclaw/logs/*.md")
    assert "kiln" in log.read_text() and "project:" not in log.read_text()

    write(workspace / ".memclaw-off", "")
    said.append({"role": "user", "content": "The safe is in the attic."})
    drive(config, ("agent_end", {"messages": said}, ctx))
    assert "attic" not in log.read_text()


def test_memoryclaws_chat_commands_work_in_the_owners_chat_alone(user):
    config = installed(user)
    write(user / ".memclaw/episodes/queue.md", DECISION)
    owner = {"sessionKey": "agent:main:main", "channel": "telegram"}
    group = owner | {"sessionKey": "agent:main:telegram:group:77"}
    calls = [
        ("/mclaw", "search Redis", group),
        ("/mclaw_forget", "queue.md", group),
        ("/mclaw", "search Redis", {"channel": "telegram"}),
        ("/mclaw", "search --all-scopes Redis", owner),
        ("/mclaw", "", owner),
        ("/mclaw", "delete-fact facts.md", owner),
        ("/mclaw", "help", owner),
        ("/mclaw_forget", "--purge", owner),
        ("/mclaw_forget", "queue.md", owner),
        ("/mclaw_consolidate", "", owner),
    ]
    *refused, found, newest, usage, manual, missing, deleted, done = drive(config, *calls)[
        "replies"
    ]
    assert all("only in your own" in reply for reply in refused)
    assert "Redis" in found and "Redis" in newest and found.startswith("```\n")
    assert usage.endswith("/mclaw delete-fact FILE KEY") and "/mclaw patterns [NUMBER]" in manual
    assert "Error" in missing and "Moved to archive/" in deleted and "Error" not in done
    assert not (user / ".memclaw/episodes/queue.md").exists()


def test_the_timer_consolidates_again_and_again_unless_it_is_off(home):
    code = (
        "import os, sys\n"
        "if sys.argv[1] == 'hook': print('{\"minutes\": 0.001}')\n"
        "else: open('second' if os.path.exists('first') else 'first', 'w').write(sys.argv[1])"
    )
    config, call = {"command": script(code), "timeoutMs": 60_000}, ("run services until", "second")
    drive(config | {"consolidate": False}, call)
    assert not (home / "first").exists()
    assert not drive(config, call)["warnings"]
    assert (home / "first").read_text() == "consolidate"


def test_the_timers_interval_is_the_configured_one(store):
    store.write("config.yaml", "consolidation: {interval: 15}\ninjection: {deadline: 30}")
    assert json.loads(store.run("hook", "openclaw", stdin='{"hook": "timer"}').stdout) == {
        "minutes": 15
    }


@pytest.mark.parametrize(
    ("plugins", "is_on"),
    [
        ({"entries": {"memoryclaw": {"enabled": True}}}, True),
        ({"load": {"paths": ["/opt/MemoryClaw"]}}, True),
        ({"entries": {"memoryclaw": {"enabled": False}}}, False),
        ({"entries": {"memoryclaw": {}}, "deny": ["memoryclaw"]}, False),
    ],
)
def test_install_says_when_memoryclaws_plugin_is_on(user, plugins, is_on):
    write(user / ".openclaw/openclaw.json", json.dumps({"plugins": plugins}))
    assert ("plugins disable memoryclaw" in memclaw("install", "openclaw").stderr) == is_on


def test_only_the_latest_words_and_tool_names_are_sent(home):
    call = {"type": "toolCall", "name": "read"}
    blocks = [{"type": "image", "data": "AAAA"}, {"type": "thinking"}, call | {"arguments": {}}]
    messages = [
        *({"role": "user", "content": f"é {number}"} for number in range(300)),
        {"role": "assistant", "content": blocks},
        {"role": "toolResult", "content": "output"},
        None,
    ]
    recorder = script("import sys; open('sent', 'ab').write(sys.stdin.buffer.read() + b'\\n')")
    drive(
        {"command": recorder, "timeoutMs": 60_000},
        ("agent_end", {"messages": messages}, {"sessionId": "one"}),
        ("before_prompt_build", {"prompt": "hi", "messages": messages}, None),
    )
    ended, asked = map(json.loads, (home / "sent").read_bytes().splitlines())
    sent = ended["event"]["messages"]
    assert (len(sent), sent[0]["content"], sent[-1]["content"]) == (200, "é 101", [call])
    assert ended["ctx"] == {"sessionId": "one"}
    event = {"prompt": "hi", "messages": sent[-60:]}
    assert asked == {"hook": "before_prompt_build", "event": event, "ctx": {}}


def test_the_prompt_of_a_long_run_is_sent_and_a_warning_is_logged(home):
    steps = [{"role": "assistant", "content": f"Step {number}"} for number in range(250)]
    messages = [{"role": "user", "content": DECISION}, *steps]
    code = "import sys; open('sent', 'ab').write(sys.stdin.buffer.readline() + b'\\n'); "
    seen = drive(
        {"command": script(code + """print('{"warning": "in doubt"}')"""), "timeoutMs": 60_000},
        ("agent_end", {"messages": messages}, {}),
        ("before_prompt_build", {"prompt": "hi"}, {}),
    )
    assert json.loads((home / "sent").read_bytes().splitlines()[0])["event"]["messages"] == messages
    assert seen["warnings"] == ["memclaw: in doubt"]


@pytest.mark.parametrize(
    "config",
    [
        {"command": ["no such program"]},
        {"command": []},
        {"command": script("raise SystemExit(3)")},
        {"command": script("print('not JSON')")},
        {"command": script("while True: print('x' * 9999)")},
        # Node only exits, and the test only ends, once this child is dead.
        {"command": script("import time; time.sleep(600)"), "timeoutMs": 200},
    ],
)
def test_a_failing_child_costs_one_warning(config):
    seen = drive(config, ("before_prompt_build", {"prompt": "x" * 2**20}, {}))
    assert seen["replies"] == [None] and len(seen["warnings"]) == 1


@pytest.mark.skipif(not OPENCLAW, reason="MEMCLAW_TEST_OPENCLAW does not name an openclaw")
def test_the_real_openclaw_loads_the_plugin(user, monkeypatch):
    state = user / "claw ${HOME}"
    offline = {
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "models": {"catalogRefresh": {"enabled": False}},
        "gateway": {"mode": "local", "bind": "loopback"},
        "logging": {"file": str(user / "openclaw.log")},
        "plugins": {"allow": ["memory-core"]},
    }
    config = write(state / "openclaw.json", f"// mine\n{json.dumps(offline, indent=2)}")
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(state))
    monkeypatch.setenv("OPENCLAW_CONFIG_PATH", str(config))
    monkeypatch.setenv("OPENCLAW_NO_AUTO_UPDATE", "1")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    write(user / ".memclaw/config.yaml", "disableDefaultMemory: true")
    memclaw("install", "openclaw")
    command = [OPENCLAW, "plugins", "inspect", "memclaw", "--runtime", "--json"]
    seen = json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=300))
    assert seen["plugin"]["status"] == "loaded"
    assert {hook["name"] for hook in seen["typedHooks"]} == HOOKS
    assert set(seen["commands"]) == {"mclaw", "mclaw_forget", "mclaw_consolidate"}
    assert seen["services"] == ["memclaw-consolidation"]
    assert not [note for note in seen["diagnostics"] if note["level"] == "error"]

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
import { json } from "node:stream/consumers";
const { url, config, calls } = await json(process.stdin);
const handlers = {}, warnings = [], replies = [];
(await import(url)).default.register({
  pluginConfig: config,
  logger: { warn: (text) => warnings.push(text) },
  on: (name, handler) => { handlers[name] = handler; },
});
for (const [name, event, ctx] of calls) {
  if (ctx) ctx.loop = ctx;
  replies.push(await handlers[name](event, ctx));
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
    assert not [note for note in seen["diagnostics"] if note["level"] == "error"]

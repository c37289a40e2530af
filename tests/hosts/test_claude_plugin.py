"""The plugin's files, and when its hooks and its server stand back. tests/live runs it for real."""

import json
import os
import subprocess
import sys

import pytest

from memclaw import __version__
from memclaw.hosts.install.entries import TIMEOUTS
from tests.hosts import hooking
from tests.hosts.hooking import DECISION, QUESTION, logs
from tests.hosts.installs import load, write
from tests.support import REPOSITORY

patient = hooking.patient

PLUGIN = REPOSITORY / "plugins/claude-code"
PROMPT = {"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": QUESTION}
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}}


def entry(*subcommand, program=sys.executable):
    return {"command": program, "args": ["-m", "memclaw", *subcommand]}


def hooks(**how):
    return json.dumps({"hooks": {"Stop": [{"hooks": [entry("hook", "claude-code", **how)]}]}})


def test_the_plugin_keeps_up_with_the_package():
    assert load(PLUGIN / ".claude-plugin/plugin.json")["version"] == __version__
    events = load(PLUGIN / "hooks/hooks.json")["hooks"]
    assert {name: one[0]["hooks"][0]["timeout"] for name, one in events.items()} == TIMEOUTS


@pytest.mark.parametrize(
    ("file", "content", "stands_back"),
    [
        (".claude/settings.json", hooks(), True),
        (".claude/settings.json", hooks().encode("utf-8-sig"), True),
        ("project/.claude/settings.local.json", hooks(), True),
        (".claude/settings.json", hooks(program="/gone/python"), False),
        (".claude/settings.json", hooks()[:-1], False),
        (".claude/settings.json", '{"hooks": [3, {"command": 4}, {"command": ""}]}', False),
        (".claude/settings.json", "", False),
        (".claude.json", json.dumps({"mcpServers": {"memclaw": entry("mcp")}}), False),
    ],
    ids=range(8),
)
def test_the_hook_stands_back_only_for_hooks_that_run(
    store, home, monkeypatch, file, content, stands_back
):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(home / "project"))
    store.note("billing", DECISION)
    write(home / file, content)
    done = store.run("hook", "claude-code", "--plugin", stdin=json.dumps(PROMPT))
    assert (DECISION in done.stdout, QUESTION in logs(store)) == (not stands_back,) * 2
    assert done.stderr == ""


@pytest.mark.parametrize("place", ["hooks", "user", "local", "project", "nowhere"])
def test_the_server_has_tools_only_if_it_is_alone(store, home, place):
    servers = {"mcpServers": {"notes": entry("mcp")}}
    file, content = {
        "hooks": (".claude/settings.json", hooks()),
        "user": (".claude.json", json.dumps(servers)),
        "local": (".claude.json", json.dumps({"projects": {home.as_posix(): servers}})),
        "project": (".mcp.json", json.dumps(servers)),
        "nowhere": (".claude.json", json.dumps({"projects": {"/another": servers}})),
    }[place]
    write(home / file, content)
    client = {"clientInfo": {"name": "test", "version": "1"}}
    messages = (
        {"id": 1, "method": "initialize", "params": GREETING | client},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    )
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | one) + "\n" for one in messages)
    output = store.run("mcp", "--plugin", stdin=lines).stdout
    greeting, listing = (json.loads(line)["result"] for line in output.splitlines())
    assert ("instructions" in greeting, bool(listing["tools"])) == (place == "nowhere",) * 2


def run_as_claude_does(event, root, path):
    command = load(PLUGIN / "hooks/hooks.json")["hooks"][event][0]["hooks"][0]["command"]
    for program in ("sh", "cat"):
        if not (path / program).exists():
            (path / program).symlink_to(f"/bin/{program}")
    variables = os.environ | {"CLAUDE_PLUGIN_ROOT": str(root), "PATH": str(path)}
    return subprocess.run(
        command, shell=True, input="{}", env=variables, capture_output=True, text=True
    )


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_missing_memclaw_is_named_at_the_start_unless_an_install_works(store, tmp_path):
    said = {event: run_as_claude_does(event, PLUGIN, tmp_path) for event in TIMEOUTS}
    assert {done.returncode for done in said.values()} == {0}
    assert "pipx install" in json.loads(said.pop("SessionStart").stdout)["systemMessage"]
    assert {done.stdout for done in said.values()} == {""}
    store.run("install", "claude-code")
    assert run_as_claude_does("SessionStart", PLUGIN, tmp_path).stdout == ""


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_no_failure_gives_the_status_that_rejects_a_prompt(tmp_path):
    write(tmp_path / "memclaw", "#!/bin/sh\nexit 2\n").chmod(0o755)
    for root in (PLUGIN, tmp_path / "gone"):
        assert run_as_claude_does("UserPromptSubmit", root, tmp_path).returncode == 1

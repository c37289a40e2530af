"""Runs the real Claude Code with the plugin: without memclaw, with it, and beside an install."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.live.hosts import claude_code
from tests.live.model import StandInModel
from tests.live.sandbox import raise_loopback
from tests.live.scenario import NOTE, PREFERENCE, QUESTION
from tests.support import REPOSITORY, Store, memclaw

REPLY = "Stand-in reply."


def claude(*arguments):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run(["claude", *arguments], timeout=180, check=True, **pipes).stdout


def main():
    raise_loopback()
    model = StandInModel(lambda _request: REPLY)
    stores = {"default": Store(Path.home() / ".memclaw"), "other": Store(Path.home() / "other")}
    for name, store in stores.items():
        store.write("config.yaml", "injection: {deadline: 8}\n")
        store.run("remember", f"{NOTE} in the {name} store")
        store.run("snapshot", "add", "user", f"{PREFERENCE} in the {name} store")
    claude_code.use_model(model.url)
    # Or on a busy machine the prompt goes out before the servers are there.
    os.environ.update(MCP_CONNECTION_NONBLOCKING="false", MCP_CONNECT_TIMEOUT_MS="60000")
    folders = (REPOSITORY, REPOSITORY / "plugins/claude-code")
    seen = {"validated": [claude("plugin", "validate", folder) for folder in folders]}
    claude("plugin", "marketplace", "add", REPOSITORY)
    claude("plugin", "install", "memclaw@memclaw")

    def ask():
        output = claude("-p", QUESTION, "--output-format", "stream-json", "--verbose")
        events = [json.loads(line) for line in output.splitlines()]
        start = next(event for event in events if event.get("subtype") == "init")
        logged = {}
        for name, store in stores.items():
            logs = {log: data.decode() for log, data in store.files().items() if "logs/" in log}
            logged[name] = "".join(logs.values())
            for log in logs:  # or the next snapshot would repeat this conversation
                store.run("delete", log, "--purge")
        return {
            "request": max(map(json.dumps, model.take_requests()), key=len),
            "shown": [event.get("output") for event in events if "hook_event" in event],
            "servers": {server["name"]: server["status"] for server in start["mcp_servers"]},
            "tools": start["tools"],
            "logged": logged,
        }

    seen["missing"] = ask()
    program = Path.home().parent / "bin/memclaw"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m memclaw "$@"\n')
    program.chmod(0o755)
    # Claude Code does not try a server again soon after it has failed.
    (Path.home() / ".claude/mcp-needs-auth-cache.json").unlink(missing_ok=True)
    seen["alone"] = ask()
    stores["other"].run("install", "claude-code")
    seen["installed"] = ask()
    seen["uninstalling"] = memclaw("uninstall", "claude-code").stderr
    print(json.dumps(seen))


if __name__ == "__main__":
    main()

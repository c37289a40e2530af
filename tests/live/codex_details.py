"""Runs the real Codex with hooks in each state of trust, and has it call tools."""

import json
from pathlib import Path

from tests.live.hosts import codex
from tests.live.model import StandInModel
from tests.live.running import run_host
from tests.live.sandbox import raise_loopback
from tests.support import Store

SCRIPT = r"""
await tools.exec_command({cmd: "git status"});
await tools.apply_patch("*** Begin Patch\n*** Add File: kiln.txt\n+hot\n*** End Patch");
await tools.mcp__memclaw__memory_recall({query: "kiln"});
"""
CALLS = (
    {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": SCRIPT},
    {"type": "function_call", "call_id": "c2", "name": "exec_command",
     "arguments": '{"cmd": "git log"}'},
)  # fmt: skip


def main():
    raise_loopback()
    answers = iter(CALLS)
    model = StandInModel(lambda _request: next(answers, "Done."))
    store, moved = Store(Path.home() / ".memclaw"), Store(Path.home() / "Müller's store")
    store.write("config.yaml", "injection: {deadline: 8}\n")
    codex.set_up(model.url)
    seen = {"trust": []}

    def compare(store):
        warnings = store.json("install", "codex")["warnings"]
        states = {hook["trustStatus"] for hook in codex.listed_hooks()}
        seen["trust"].append([sorted(states), len(warnings)])

    compare(store)
    wait_for_tools = "mcp_servers.memclaw.required=true"
    options = ("--skip-git-repo-check", "-s", "danger-full-access", "-c", wait_for_tools)
    run_host("codex", "exec", *options, "Fire the kiln.")
    seen["logged"] = "".join(data.decode() for log, data in store.files().items() if "logs/" in log)
    compare(moved)
    config = Path.home() / ".codex/config.toml"
    config.write_text(config.read_text().partition("[hooks.state")[0])
    compare(moved)
    codex.trust_hooks()
    compare(moved)
    print(json.dumps(seen))


if __name__ == "__main__":
    main()

"""Consolidates through a real agent CLI against a stand-in model, and prints what was seen."""

import json
import sys
from pathlib import Path

from tests.live.hosts import codex
from tests.live.model import StandInModel
from tests.live.sandbox import HOSTS, raise_loopback
from tests.support import Store

HOME = Path.home()
WITNESS = HOME / "witness"
MOVE, RULE = "Ich bin nach Berlin umgezogen.", "Antworte mir bitte immer auf Deutsch."
FACT = {"entity": "user", "field": "lives in", "value": "Berlin", "quote": MOVE}
READING = {
    "summary": "Umzug nach Berlin.",
    "tags": ["umzug"],
    "facts": [FACT | {"confidence": "high", "changed": True, "ends": False}],
    "rules": [{"quote": RULE, "confidence": "high", "takes_back": False}],
}
ANSWER = {"answer": "In Berlin.", "citations": [{"passage": 1, "quote": "Berlin"}]}


def answer(request):
    return json.dumps(ANSWER if "numbered passages" in json.dumps(request) else READING)


def witness(name):
    """A command that leaves a trace, whatever memclaw's off switch says."""
    return f": > {WITNESS / name}"


def add_hook(path):
    settings = json.loads(path.read_text())
    for event in ("SessionStart", "UserPromptSubmit", "Stop"):
        settings["hooks"][event].append(
            {"hooks": [{"type": "command", "command": witness("hook")}]}
        )
    path.write_text(json.dumps(settings))


def add_claude_codes_witnesses():
    add_hook(HOME / ".claude/settings.json")
    server = {"command": "/bin/sh", "args": ["-c", witness("server")]}
    (HOME / ".claude.json").write_text(json.dumps({"mcpServers": {"witness": server}}))


def add_codexs_witnesses():
    config = HOME / ".codex/config.toml"
    skill = config.parent / "skills/tidy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tidy\ndescription: Tidies.\n---\nUNSENT\n")
    server = f'[mcp_servers.witness]\ncommand = "/bin/sh"\nargs = ["-c", "{witness("server")}"]\n'
    config.write_text(f"{config.read_text()}\n{server}")
    add_hook(config.with_name("hooks.json"))
    codex.trust_hooks()


def traces(model):
    witnesses = sorted(path.name for path in WITNESS.iterdir())
    return {"requests": model.take_requests(), "witnesses": witnesses}


def main(provider):
    raise_loopback()
    WITNESS.mkdir()
    store, model = Store(HOME / ".memclaw"), StandInModel(answer)
    HOSTS[provider].set_up(model.url)
    {"claude-code": add_claude_codes_witnesses, "codex": add_codexs_witnesses}[provider]()
    for name in ("CLAUDE.md", "AGENTS.md", "notes.txt"):
        Path(name).write_text("UNSENT\n")
    store.write("config.yaml", f"llm: {{provider: {provider}}}\ninjection: {{deadline: 20}}\n")
    said = f"{MOVE} {RULE} Das steht in @{Path('notes.txt').absolute()} und $tidy hilft."
    store.open().log([{"role": "user", "content": said}], "move", close=True)

    seen = {"refused": []}
    for model.refusal in (
        (401, "authentication_error", "invalid api key"),
        (429, "rate_limit_error", "You have reached your usage limit"),
    ):
        seen["refused"].append(store.json("consolidate", status=1))
    model.refusal, model.requests = None, []
    seen["report"] = store.json("consolidate")
    seen["answer"] = store.json("ask", "Wohin bin ich umgezogen, nach Berlin?")
    seen["files"] = {name: data.decode() for name, data in store.files().items()}
    files = (p for p in HOME.rglob("*") if p.is_file() and store.path not in p.parents)
    seen["kept"] = [str(path) for path in files if b"umgezogen" in path.read_bytes()]
    seen["ours"] = traces(model)
    HOSTS[provider].ask("Which port is staging on?")
    seen["plain"] = traces(model)
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])

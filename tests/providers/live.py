"""Consolidates through a real agent CLI against a stand-in model, and prints what was seen.

It runs in a network namespace with only loopback, under a scratch home and an empty environment.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support import Store, memclaw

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


class Model(BaseHTTPRequestHandler):
    """Streams Anthropic's messages and OpenAI's responses."""

    requests, refusal = [], None

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.requests.append(body)
        if self.refusal:
            status, kind, message = self.refusal
            error = {"type": "error", "error": {"type": kind, "message": message}}
            return self.send(status, "application/json", json.dumps(error))
        text = json.dumps(ANSWER if "numbered passages" in json.dumps(body) else READING)
        events = message_events(text) if "/messages" in self.path else response_events(text)
        stream = "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)
        return self.send(200, "text/event-stream", stream)

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def message_events(text):
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
    ending = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}}
    return [
        {"type": "message_start", "message": message | {"model": "claude-haiku-4-5"}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **ending},
        {"type": "message_stop"},
    ]


def response_events(text):
    content = [{"type": "output_text", "text": text}]
    item = {"type": "message", "role": "assistant", "id": "m", "content": content}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def start_model():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    set_flags, up = 0x8914, struct.pack("16sH22x", b"lo", 1)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, up)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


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


def set_up_claude_code(url):
    os.environ.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="stand-in")
    memclaw("install", "claude-code")
    add_hook(HOME / ".claude/settings.json")
    server = {"command": "/bin/sh", "args": ["-c", witness("server")]}
    (HOME / ".claude.json").write_text(json.dumps({"mcpServers": {"witness": server}}))
    return ["claude", "-p", "Which port is staging on?"]


def set_up_codex(url):
    config = HOME / ".codex/config.toml"
    skill = config.parent / "skills/tidy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tidy\ndescription: Tidies.\n---\nUNSENT\n")
    config.write_text(
        'model_provider = "stand-in"\n[analytics]\nenabled = false\n'
        "[features]\napps = false\nplugins = false\nremote_plugin = false\n"
        "daemon_auto_start = false\n"
        f'[model_providers.stand-in]\nname = "stand-in"\nbase_url = "{url}/v1"\n'
        'wire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
        f'[mcp_servers.witness]\ncommand = "/bin/sh"\nargs = ["-c", "{witness("server")}"]\n'
    )
    memclaw("install", "codex")
    add_hook(config.with_name("hooks.json"))
    trust = "".join(
        f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        for hook in codex_hooks()
    )
    config.write_text(config.read_text() + trust)
    return ["codex", "exec", "--skip-git-repo-check", "Which port is staging on?"]


def codex_hooks():
    """With the digests that Codex stores when its user trusts them."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], **pipes) as server:

        def call(method, **params):
            message = {"id": method, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            return next(one for one in map(json.loads, server.stdout) if one.get("id") == method)

        call("initialize", clientInfo={"name": "test", "version": "1"})
        return call("hooks/list", cwds=[os.getcwd()])["result"]["data"][0]["hooks"]


def traces():
    requests, Model.requests[:] = list(Model.requests), []
    return {"requests": requests, "witnesses": sorted(path.name for path in WITNESS.iterdir())}


def main(provider):
    WITNESS.mkdir()
    store = Store(HOME / ".memclaw")
    plain_run = {"claude-code": set_up_claude_code, "codex": set_up_codex}[provider](start_model())
    for name in ("CLAUDE.md", "AGENTS.md", "notes.txt"):
        Path(name).write_text("UNSENT\n")
    store.write("config.yaml", f"llm: {{provider: {provider}}}\ninjection: {{deadline: 20}}\n")
    said = f"{MOVE} {RULE} Das steht in @{Path('notes.txt').absolute()} und $tidy hilft."
    store.open().log([{"role": "user", "content": said}], "move", close=True)

    seen = {"refused": []}
    for Model.refusal in (
        (401, "authentication_error", "invalid api key"),
        (429, "rate_limit_error", "You have reached your usage limit"),
    ):
        seen["refused"].append(store.json("consolidate", status=1))
    Model.refusal, Model.requests[:] = None, []
    seen["report"] = store.json("consolidate")
    seen["answer"] = store.json("ask", "Wohin bin ich umgezogen, nach Berlin?")
    seen["files"] = {name: data.decode() for name, data in store.files().items()}
    files = (p for p in HOME.rglob("*") if p.is_file() and store.path not in p.parents)
    seen["kept"] = [str(path) for path in files if b"umgezogen" in path.read_bytes()]
    seen["ours"] = traces()
    subprocess.run(plain_run, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=60, check=True)
    seen["plain"] = traces()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])

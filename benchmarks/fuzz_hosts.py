"""What must hold of each host's history and hook, and of a whole store. Each input gets a home."""

from __future__ import annotations

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from datetime import timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from benchmarks.fuzz_inputs import MARKER, PLANT, Target
from benchmarks.fuzz_texts import TEXT_TARGETS
from memclaw import Memory
from memclaw.core.clock import current_time
from memclaw.core.errors import MemclawError
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.hook import Deadline, HookCall
from memclaw.hosts.importer import import_history
from memclaw.hosts.registry import load_host
from memclaw.store.config import Configuration, load_configuration
from memclaw.store.logs import parse_turns
from memclaw.text.private import without_private

_Result = TypeVar("_Result")


class _NoDeadline(Deadline):
    """Lets a bug through, which a hook would only report."""

    def run(self, name: str, share: float, step: Callable[[], _Result], **_: Any) -> _Result | None:
        try:
            return step()
        except MemclawError:
            return None


@contextmanager
def _scratch_store() -> Iterator[Configuration]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, chdir(home):
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        with patch.dict(os.environ, {**kept, "HOME": home, "USERPROFILE": home}, clear=True):
            os.mkdir("store")
            yield load_configuration("store", None)


def _confined(text: str) -> str:
    """No mutated path may name a real folder."""
    path = r'("(?:cwd|transcript_path)"\s*:\s*")([^"]*)'
    return re.sub(path, lambda found: f"{found[1]}./{found[2].replace('..', '')}", text)


def _as_lines(text: str) -> str:
    try:
        return "".join(f"{json.dumps(record)}\n" for record in json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return text.strip("[]").replace("}, {", "}\n{")


def _history(host: str, name: str, text: str) -> None:
    if name.endswith((".zip", ".zst", ".sqlite")):
        content = text.encode("latin-1", "replace")
    else:
        text = _confined(_as_lines(text) if name.endswith(".jsonl") else text)
        content = text.encode("utf-8", "surrogatepass")
    with _scratch_store() as store:
        (path := Path(name).absolute()).write_bytes(content)
        report = import_history(store.root, store.settings, host, path)
        json.dumps(report.to_dict(), ensure_ascii=False).encode()
        logs = [log.read_text("utf-8") for log in store.root.glob("logs/*.md")]
        assert sum(len(parse_turns(log)) for log in logs) == report.turns
        assert import_history(store.root, store.settings, host, path).turns == 0


def _hook(name: str, text: str) -> None:
    try:
        *records, payload = json.loads(_confined(text))
    except (ValueError, TypeError, RecursionError):
        return
    host = load_host(name)
    if isinstance(payload, dict) and host.hook:
        with _scratch_store() as store:
            Path("chat.jsonl").write_text(_as_lines(json.dumps(records)), "utf-8")
            call = HookCall(name, host, store, _NoDeadline(time.monotonic(), 60))
            try:
                assert isinstance(host.hook(call, payload), dict | None)
            finally:
                if call.session:
                    call.session.close()  # or Windows could not remove the store


def _whole_store(text: str) -> None:
    """The text as a note, as facts, as a conversation and as a query. Only its start is
    used, since the caps are those of one parser."""
    text = text[:2000].replace(PLANT, f"<private>{MARKER}</private>")
    with _scratch_store() as store, Memory(store.root) as memory:
        for name in ("episodes/note.md", "semantic/people.md"):
            (store.root / name).parent.mkdir()
            (store.root / name).write_bytes(text.encode("utf-8", "replace"))
        query = f"{without_private(text)} rye"
        memory.log([{"role": role, "content": text} for role in (USER, ASSISTANT)])
        later = current_time() + timedelta(days=1)
        shown = (
            memory.consolidate(now=later, include_open=True),
            memory.retrieve(query).to_dict(),
            memory.ask(query[:200] + " rye?"),
            memory.on_before_llm([{"role": USER, "content": query}]),
            memory.briefing(now=later),
            memory.snapshot(),
        )
        assert MARKER not in repr(shown)


def _histories() -> dict[str, list[Any]]:
    made = import_module("tests.hosts.histories")
    edit = {"type": "tool_use", "id": "t1", "name": "Edit", "input": {"file_path": "oven.py"}}
    shell = {"type": "tool_use", "id": "t2", "name": "Bash", "input": {"command": "make test"}}
    failed = {"type": "tool_result", "tool_use_id": "t1", "is_error": True, "content": "No."}
    work = [
        made.claude("w1", "assistant", [edit, shell], gitBranch="rye"),
        made.claude("w2", "user", [failed]),
        {"type": "custom-title", "customTitle": "Rye"},
    ]
    return {
        "claude-code": made.claude_session()[:7] + work,
        "codex": made.codex_session(git={"branch": "rye"}),
        "openclaw": made.openclaw_session("s1", "Always bake rye first."),
        "chatgpt": [made.chatgpt_chat()],
        "claude-ai": [made.claude_ai_chat(), {"conversations_memory": "Likes rye."}],
    }


def _payloads(host: str) -> list[str]:
    said = "From now on, always bake rye first."
    messages = [{"role": "user", "content": said, "timestamp": 1772614800000}]
    if host == "before-llm":
        payload = {"prompt": said, "history": messages, "conversation": "c1", "snapshot": True}
        return [json.dumps([payload])]
    if host == "openclaw":
        event = {"prompt": said, "messages": messages}
        ctx = {"sessionId": "s1", "sessionKey": "agent:main:main", "agentId": "a", "channel": "cli"}
        hooks = ("before_prompt_build", "agent_end", "before_reset")
        return [json.dumps([{"hook": hook, "event": event, "ctx": ctx}]) for hook in hooks]
    common = {"session_id": "s1", "cwd": "mill", "transcript_path": "chat.jsonl"}
    events = (
        {"hook_event_name": "SessionStart", "source": "resume"},
        {"hook_event_name": "UserPromptSubmit", "prompt": said},
        {"hook_event_name": "Stop", "last_assistant_message": "Done."},
    )
    return [json.dumps([*_histories()[host][:4], common | event]) for event in events]


def _history_samples(host: str) -> list[str]:
    return [json.dumps(_histories()[host])]


def _packed_samples(host: str) -> list[str]:
    """A character for each byte."""
    from memclaw.hosts.transcripts import zstd_module

    made, records = import_module("tests.hosts.histories"), _histories()[host]
    if host == "chatgpt":
        export = made.zipped({"conversations.json": json.dumps(records)})
        samples = [export, made.zipped({"part.zip": export})]
    elif host == "codex":
        samples = [zstd_module().compress(_confined(_as_lines(json.dumps(records[1:]))).encode())]
    else:
        with tempfile.TemporaryDirectory() as folder:
            made.openclaw_database(path := Path(folder, "db"), {"agent:main:main": records})
            samples = [path.read_bytes()]
    return [sample.decode("latin-1") for sample in samples]


def _sources(host: str) -> tuple[str, ...]:
    return (f"hosts/{host.replace('-', '_')}.py", "capture/turns.py", "capture/edits.py")


def _import_target(host: str, name: str, samples: Callable[[str], list[str]]) -> Target:
    check, is_json = partial(_history, host, name), samples is _history_samples
    return Target(check, partial(samples, host), _sources(host), is_json)


def _note_samples(_host: str) -> list[str]:
    return [
        "---\nname: Rye\ntype: user\ntags: [oven]\n---\n# Rye\nBake it first.\n§\nThen spelt.\n"
    ]


HOST_TARGETS = {
    "claude-code": _import_target("claude-code", "chat.jsonl", _history_samples),
    "codex": _import_target("codex", "chat.jsonl", _history_samples),
    "codex-zstd": _import_target("codex", "chat.jsonl.zst", _packed_samples),
    "openclaw": _import_target("openclaw", "chat.jsonl", _history_samples),
    "openclaw-sqlite": _import_target("openclaw", "openclaw-agent.sqlite", _packed_samples),
    "chatgpt": _import_target("chatgpt", "conversations.json", _history_samples),
    "chatgpt-zip": _import_target("chatgpt", "export.zip", _packed_samples),
    "claude-ai": _import_target("claude-ai", "conversations.json", _history_samples),
    "hermes": _import_target("hermes", "MEMORY.md", _note_samples),
    "markdown": _import_target("markdown", "rye.md", _note_samples),
} | {
    f"{host}-hook": Target(partial(_hook, host), partial(_payloads, host), _sources(host), True)
    for host in ("claude-code", "codex", "openclaw", "before-llm")
}
HOST_TARGETS["store"] = Target(
    _whole_store,
    lambda: [
        text for name in ("notes", "facts", "voices") for text in TEXT_TARGETS[name].samples()
    ],
    TEXT_TARGETS["statements"].sources,
)

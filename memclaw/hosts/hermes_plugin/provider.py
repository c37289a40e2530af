"""A MemoryProvider that hands Hermes's events to `memclaw hook hermes` and its tool calls to
`memclaw mcp`. It runs in Hermes's Python, where memclaw cannot be imported.

`memclaw install hermes` copies this file as __init__.py, and writes memclaw.json beside it.
"""

from __future__ import annotations

import json
import logging
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from agent.memory_provider import MemoryProvider  # type: ignore[import-not-found]

DEFAULT_TIMEOUT_MS = 10_000
TOOL_SECONDS = 120

_ORIGIN_KEYS = ("platform", "agent_context", "gateway_session_key", "chat_id", "user_id")
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_FIX = "Check `memclaw status`, or run `memclaw install hermes` again."
_FAILURES = (OSError, ValueError, LookupError, TypeError, subprocess.SubprocessError)
_log = logging.getLogger(__name__)


def register(ctx: Any) -> None:
    ctx.register_memory_provider(Memclaw())


class Memclaw(MemoryProvider):  # type: ignore[misc]
    name = "memclaw"

    def __init__(self) -> None:
        self._settings: dict[str, Any] = {}
        self._origin: dict[str, Any] = {}
        self._conversation, self._cwd = "", ""
        # Compression may give a conversation a new id, and it keeps its first.
        self._first_ids: dict[str, str] = {}
        self._logged_prompts: set[str] = set()
        # None until Hermes has said whose chat this is.
        self._is_owners: bool | None = None
        self._warn = _log.warning

    def is_available(self) -> bool:
        path = Path(__file__).with_name("memclaw.json")
        try:
            self._settings = json.loads(path.read_bytes())
            return bool(self._settings["command"])
        except _FAILURES as error:
            _log.warning("memclaw: %s cannot be used (%r). %s", path, error, _FIX)
            return False

    def initialize(self, session_id: str, **kwargs: Any) -> None:
        self._is_owners = False
        self._conversation, self._cwd = session_id, _working_directory()
        self._warn = kwargs.get("warning_callback") or _log.warning
        self._origin = {key: str(kwargs[key]) for key in _ORIGIN_KEYS if kwargs.get(key)}
        self._origin["is_headless"] = kwargs.get("platform") == "cli" and _is_headless()
        reply = self._tell("start")
        self._is_owners = reply.get("is_owners") is True

    def system_prompt_block(self) -> str:
        return str(self._tell("snapshot").get("context") or "")

    def on_turn_start(self, turn_number: int, message: str, **kwargs: Any) -> None:
        # Here, because a session's folder is not known in the threads that call the rest.
        self._cwd = _working_directory()

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        """Also logs the prompt, since `sync_turn` never hears of a turn that is interrupted."""
        reply = self._tell("prompt", session_id, prompt=query)
        if reply:
            self._logged_prompts.add(query)
        if reply.get("warning"):
            self._warn(f"memclaw: {reply['warning']}")
        return str(reply.get("context") or "")

    def sync_turn(
        self,
        user_content: str,
        assistant_content: str,
        *,
        session_id: str = "",
        messages: list[dict[str, Any]] | None = None,
    ) -> None:
        prompt = "" if user_content in self._logged_prompts else user_content
        self._logged_prompts.discard(user_content)
        calls = _latest_tool_calls(list(messages or ()))
        self._tell("reply", session_id, prompt=prompt, reply=assistant_content, tool_calls=calls)

    def on_pre_compress(self, messages: list[dict[str, Any]]) -> str:
        self._tell("forget")
        return ""

    def on_session_switch(self, new_session_id: str, **kwargs: Any) -> None:
        if kwargs.get("reason") == "compression":
            self._first_ids[new_session_id] = self._conversation
        else:
            self._tell("forget" if kwargs.get("rewound") else "end")
            self._conversation = self._first_ids.get(new_session_id, new_session_id)

    def shutdown(self) -> None:
        """Unlike `on_session_end`, this comes after the last `sync_turn`."""
        self._tell("end")

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        """Hermes asks before `initialize` which calls to route here, and after it what to offer."""
        if self._is_owners is False or not self._settings.get("mcp"):
            return []
        try:
            return list(_tool_schemas(tuple(self._settings["command"])))
        except _FAILURES as error:
            _log.warning("memclaw: its tools cannot be listed (%r). %s", error, _FIX)
            return []

    def handle_tool_call(self, tool_name: str, args: dict[str, Any], **kwargs: Any) -> str:
        if not self._is_owners:
            return json.dumps({"error": "The memory tools are not available in this chat."})
        try:
            # A gateway's own folder is no project of the chat.
            cwd = Path.home() if "gateway_session_key" in self._origin else self._cwd
            request = {"name": tool_name, "arguments": args}
            result = _ask_server(self._settings["command"], "tools/call", request, cwd)
            text = "\n".join(block["text"] for block in result["content"])
        except _FAILURES as error:
            return json.dumps({"error": f"memclaw did not answer ({error!r}). {_FIX}"})
        key = "error" if result.get("isError") else "result"
        return json.dumps({key: text}, ensure_ascii=False)

    def _tell(self, event: str, session_id: str = "", **fields: Any) -> dict[str, Any]:
        conversation = self._first_ids.get(session_id, session_id) or self._conversation
        request = {"event": event, "session_id": conversation, "cwd": self._cwd, **self._origin}
        try:
            done = subprocess.run(
                [*self._settings["command"], "hook", "hermes"],
                input=json.dumps(request | fields, default=str).encode(),
                capture_output=True,
                check=True,
                timeout=self._settings.get("timeoutMs", DEFAULT_TIMEOUT_MS) / 1000,
                creationflags=_NO_WINDOW,
            )
            return dict(json.loads(done.stdout))
        except _FAILURES as error:
            _log.warning("memclaw: %s was skipped (%s). %s", event, error, _FIX)
            return {}


def _working_directory() -> str:
    with suppress(ImportError, OSError):
        from agent.runtime_cwd import resolve_agent_cwd  # type: ignore[import-not-found]

        return os.path.abspath(str(resolve_agent_cwd()))
    return os.path.abspath(os.environ.get("TERMINAL_CWD") or ".")


def _is_headless() -> bool:
    """`hermes -z`, `hermes chat -q`, and a program that uses Hermes as a library."""
    has_query = any(re.match(r"-[A-Za-z]*[qz]|--query|--oneshot", word) for word in sys.argv[1:])
    return has_query or not os.environ.get("HERMES_INTERACTIVE")


def _latest_tool_calls(messages: list[dict[str, Any]]) -> list[Any]:
    calls: list[Any] = []
    for message in reversed(messages):
        if message.get("role") == "user":
            break
        calls[:0] = message.get("tool_calls") or ()
    return calls


@cache
def _tool_schemas(command: tuple[str, ...]) -> list[dict[str, Any]]:
    return [
        {"name": one["name"], "description": one["description"], "parameters": one["inputSchema"]}
        for one in _ask_server(list(command), "tools/list", {}, None)["tools"]
    ]


def _ask_server(
    command: list[str], method: str, params: dict[str, Any], cwd: str | Path | None
) -> Any:
    """One MCP request to a server of its own. Hermes's MCP client is an extra, and its servers
    are shared by every chat."""
    client = {"name": "hermes", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*command, "mcp"],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        cwd=cwd,
        creationflags=_NO_WINDOW,
    ) as server:

        def send(**message: Any) -> Any:
            assert server.stdin and server.stdout
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            if "id" not in message:
                return None
            for answer in map(json.loads, server.stdout):
                if answer.get("id") == message["id"]:
                    if "error" in answer:
                        raise ValueError(answer["error"]["message"])
                    return answer["result"]
            raise OSError("the server ended")

        watchdog = threading.Timer(TOOL_SECONDS, server.kill)
        watchdog.start()
        try:
            send(id=1, method="initialize", params=greeting)
            send(method="notifications/initialized")
            return send(id=2, method=method, params=params)
        finally:
            watchdog.cancel()
            server.kill()

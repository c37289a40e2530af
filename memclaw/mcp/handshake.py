"""Answers a connection's first requests without the SDK, which takes a second to import.

Codex waits only that long for a server's tools. Anything but the usual opening is left to the SDK.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from inspect import signature
from typing import IO, Any

from pydantic import create_model

from memclaw import __version__
from memclaw.mcp.tools import INSTRUCTIONS, Tool

SERVER_NAME = "memclaw"
# The SDK gets `initialize` too, under this id, and its answer is not sent.
ANSWERED_ID = "memclaw: answered in the handshake"
VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")

_CAPABILITIES = {
    "prompts": {"listChanged": False},
    "resources": {"listChanged": False, "subscribe": False},
    "tools": {"listChanged": False},
}


def shake_hands(tools: Sequence[Tool], stdin: IO[bytes], stdout: IO[bytes]) -> list[bytes]:
    """Returns the lines that the SDK must read before the rest of `stdin`."""

    def answer(request: dict[str, Any], result: dict[str, Any]) -> None:
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        stdout.write(json.dumps(reply).encode() + b"\n")
        stdout.flush()

    line = stdin.readline()
    match request := _message(line):
        case {
            "method": "initialize",
            "id": str() | int(),
            "params": {
                "protocolVersion": str(version),
                "capabilities": {},
                "clientInfo": {"name": str(), "version": str()},
            },
        } if version in VERSIONS:
            answer(request, _greeting(version))
        case _:
            return [line]
    earlier = [json.dumps(request | {"id": ANSWERED_ID}).encode() + b"\n"]
    line = stdin.readline()
    if _message(line).get("method") == "notifications/initialized":
        earlier.append(line)
        line = stdin.readline()
        match request := _message(line):
            case {"method": "tools/list", "id": str() | int()} if _asks_plainly(request):
                answer(request, {"tools": [_listed(tool) for tool in tools]})
                return earlier
    return [*earlier, line]


def _message(line: bytes) -> dict[str, Any]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) and message.get("jsonrpc") == "2.0" else {}


def _asks_plainly(request: dict[str, Any]) -> bool:
    params = request.get("params") or {}
    return isinstance(params, dict) and params.get("cursor") is None


def _greeting(version: str) -> dict[str, Any]:
    return {
        "capabilities": _CAPABILITIES,
        "instructions": INSTRUCTIONS,
        "protocolVersion": version,
        "serverInfo": {"name": SERVER_NAME, "version": __version__},
    }


def _listed(tool: Tool) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: (one.annotation, ... if one.default is one.empty else one.default)
        for name, one in signature(tool.function, eval_str=True).parameters.items()
    }
    schema = create_model("Arguments", **fields).model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return {
        "annotations": tool.hints,
        "description": tool.description,
        "inputSchema": schema,
        "name": tool.function.__name__,
    }

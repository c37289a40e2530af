"""A server without tools or instructions, for a client that has memclaw's from another entry.

Exiting would show as a failure. It needs no SDK, and so works without the `mcp` extra.
"""

from __future__ import annotations

import json
from contextlib import suppress
from typing import IO, Any

from memclaw import __version__


def serve_nothing(stdin: IO[bytes], stdout: IO[bytes]) -> None:
    for line in stdin:
        with suppress(ValueError, RecursionError):
            match request := json.loads(line):
                case {"id": id, "method": str()}:
                    reply = {"jsonrpc": "2.0", "id": id} | _answer(request)
                    stdout.write(json.dumps(reply).encode() + b"\n")
                    stdout.flush()


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    match request:
        case {"method": "initialize", "params": {"protocolVersion": str(version)}}:
            server = {"name": "memclaw", "version": __version__}
            return {
                "result": {"protocolVersion": version, "capabilities": {}, "serverInfo": server}
            }
        case {"method": "tools/list"}:
            return {"result": {"tools": []}}
        case {"method": "ping"}:
            return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}

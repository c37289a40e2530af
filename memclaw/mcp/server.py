"""The MCP server on the official SDK, which takes a connection over after its handshake."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Sequence
from functools import wraps
from typing import IO, Any, cast

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import ToolAnnotations

from memclaw import __version__
from memclaw.context.fence import defused
from memclaw.core.errors import MemclawError
from memclaw.mcp import replies
from memclaw.mcp.handshake import ANSWERED_ID, SERVER_NAME
from memclaw.mcp.tools import INSTRUCTIONS, Tool
from memclaw.text.tokens import cut_to_tokens


def build_server(tools: Sequence[Tool]) -> MCPServer:
    server = MCPServer(
        SERVER_NAME, instructions=INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    for tool in tools:
        hints = ToolAnnotations.model_validate(tool.hints)
        add = server.tool(description=tool.description, annotations=hints, structured_output=False)
        add(_telling_errors(tool.function))
    return server


def serve(tools: Sequence[Tool], earlier: Sequence[bytes]) -> None:
    """Until stdin closes. `earlier` are the lines that were read from it already."""
    # The SDK has no public way to run an MCPServer on given streams.
    server = build_server(tools)._lowlevel_server

    async def run() -> None:
        stdin = anyio.wrap_file(cast(IO[str], _Input(earlier)))
        async with stdio_server(stdin) as (incoming, wire), anyio.create_task_group() as tasks:
            outgoing, unsent = anyio.create_memory_object_stream[SessionMessage]()

            async def send() -> None:
                async with wire, unsent:
                    async for one in unsent:
                        if getattr(one.message, "id", None) != ANSWERED_ID:
                            await wire.send(one)

            tasks.start_soon(send)
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


class _Input:
    def __init__(self, earlier: Sequence[bytes]) -> None:
        self._earlier = deque(earlier)

    def readline(self) -> str:
        line = self._earlier.popleft() if self._earlier else sys.stdin.buffer.readline()
        return line.decode("utf-8", "replace")


def _telling_errors(tool: Callable[..., str]) -> Callable[..., str]:
    """The SDK passes on only a ToolError's text."""

    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            return tool(**arguments)
        except MemclawError as error:
            # An error can quote stored text.
            raise ToolError(cut_to_tokens(defused(str(error)), replies.MAX_TOKENS - 50)) from error

    return call

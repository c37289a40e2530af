"""The server's first answers need no SDK, and are those that the SDK would give."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memclaw.mcp.handshake import VERSIONS

SDK_ALONE = (
    "from memclaw import Memory; from memclaw.mcp import server, tools; "
    "server.build_server(tools.define_tools(lambda: Memory(sys.argv[2]))).run()"
)
COMMAND = "from memclaw.cli import main; main()"
WITHOUT_SDK = f"sys.modules['mcp.server'] = sys.modules['mcp_types'] = None; {COMMAND}"


@contextmanager
def connection(store, code):
    command = [sys.executable, "-c", f"import sys; {code}", "--store", str(store.path), "mcp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(method, id=None, **params):
            message = {"jsonrpc": "2.0", "method": method, "params": params}
            server.stdin.write(json.dumps(message | ({"id": id} if id else {})).encode() + b"\n")
            server.stdin.flush()
            return id and json.loads(server.stdout.readline())

        yield send
        server.stdin.close()
        assert server.stdout.read() == b""


def opening(send, version):
    client = {"name": "test", "version": "1"}
    greeting = send("initialize", 1, protocolVersion=version, capabilities={}, clientInfo=client)
    send("notifications/initialized")
    return [greeting, send("tools/list", "two")]


def test_the_tools_are_listed_before_the_sdk_is_imported(store):
    with connection(store, WITHOUT_SDK) as send:
        greeting, listed = opening(send, "2025-06-18")
    assert greeting["result"]["protocolVersion"] == "2025-06-18"
    assert "memory_recall" in [tool["name"] for tool in listed["result"]["tools"]]


@pytest.mark.parametrize("version", [*VERSIONS, "2099-01-01"])
def test_every_answer_is_the_sdks(store, version):
    store.open().remember("The kiln fires on Thursdays.")
    answers = []
    for code in (SDK_ALONE, COMMAND):
        with connection(store, code) as send:
            first = opening(send, version)
            call = send("tools/call", 3, name="memory_recall", arguments={"query": "kiln"})
            answers.append([*first, call, send("tools/list", 4), send("nothing", 5)])
    assert answers[0] == answers[1]
    assert "Thursdays" in str(answers[1][2])

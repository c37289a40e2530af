"""The surface of the three servers: MCP, the web UI and the team's."""

import asyncio
import os
import re
import subprocess
import sys
from functools import partial
from unittest import mock

import httpx
import pytest

from benchmarks.postgres import postgres_programs, running_postgres, team_server
from tests.surface.entries import REQUIRED, Entries
from tests.surface.sample import MISSES, NOW, PRICING, QUERIES, fill, invoke, run_json


def mcp_tools(store):
    mcp = pytest.importorskip("mcp", reason="needs the mcp extra")
    arguments = ["-m", "memclaw", "--store", str(store.path), "mcp"]
    spawn = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def list_tools():
        async with mcp.Client(spawn) as client:
            return (await client.list_tools()).tools

    entries = Entries()
    for tool in asyncio.run(list_tools()):
        entries.add(tool.name, tool.annotations.read_only_hint and "only reads")
        entries.add_schema(tool.name, tool.input_schema, tool.input_schema)
    return entries


def web_routes(store):
    pytest.importorskip("fastapi", reason="needs the web extra")
    fill(store)
    entries = _routes(store, "serve")
    command = [sys.executable, "-m", "memclaw", "--store", store.path, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            origin, _, token = process.stdout.readline().strip().partition("/?token=")
            _call_shared_routes(partial(_call, entries, origin, token))
        finally:
            process.terminate()
    return entries


def team(store):
    pytest.importorskip("psycopg", reason="needs the team extra")
    if (programs := postgres_programs()) is None:
        pytest.skip("needs PostgreSQL with pgvector: set POSTGRES_BIN to its bin folder")
    fill(store)
    with running_postgres(programs) as dsn:
        database = {"MEMCLAW_TEAM_DSN": dsn}
        entries = _routes(store, "team", "serve", "--init", env=database)
        run = partial(run_json, entries, store)
        administer = partial(run, env=database)
        administer("team init")
        token = administer("team add-user", "pellam")["token"]
        administer("team add-user", "quorra")
        administer("team grant", "pellam", "project:kite", "--level", "own")
        administer("team revoke", "quorra", "team")
        administer("team token", "quorra")
        administer("team revoke-tokens", "quorra")
        administer("team users")
        with team_server(dsn) as (origin, _):
            run("team login", origin, "--token", token)
            run("team publish", PRICING, *(id for _, id in MISSES))
            run("team export", store.path.parent / "exported")
            call = partial(_call, entries, origin, token)
            _call_shared_routes(call)
            call("GET /me")
            call("POST /retrieve", json={"q": QUERIES[0], "now": NOW.isoformat()})
            batch = {"scope": "team", "memories": [{"text": "The kiln is red"}]}
            published = call("POST /publish", json=batch)["ids"]
            call("GET /export")
            call("POST /purge", json={"id": published[0]})
            call("POST /grants", json={"name": "quorra", "scope": "project:kite", "level": "read"})
            run("team unpublish", PRICING)
            run("team logout")
    return entries


def _routes(store, *command, **options):
    """The servers publish no list of routes, so it is read from the app as it would start."""
    with mock.patch("uvicorn.Server.run", autospec=True) as run:
        done = invoke(store, *command, "--port", "0", **options)
    assert run.called, done.output
    entries, document = Entries(), run.call_args.args[0].config.app.openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{.*?}', 'ID', path)}"
            entries.add(route)
            for one in operation.get("parameters", ()):
                if one["in"] == "query":
                    entries.add(f"{route} > {one['name']}", one["required"] and REQUIRED)
                    entries.add_schema(f"{route} > {one['name']}", one["schema"], document)
            for body in operation.get("requestBody", {}).get("content", {}).values():
                entries.add_schema(route, body["schema"], document)
    return entries


def _call(entries, origin, token, route, id="", **request):
    method, path = route.replace(" ", " /api/v1").split()
    headers = {"Authorization": f"Bearer {token}"}
    url = origin + path.replace("ID", id)
    reply = httpx.request(method, url, headers=headers, trust_env=False, timeout=60, **request)
    entries.add_json(f"{method} {path} {reply.status_code}: $", reply.json())
    return reply.json()


def _call_shared_routes(call):
    id = call("POST /memories", json={"text": "The job queue is long", "tags": ["queue"]})["id"]
    call("POST /memories", json={})
    for query in QUERIES:
        call("GET /retrieve", params={"q": query, "now": NOW.isoformat()})
    call("GET /why-not", params={"q": "Redis jobs zeppelin", "id": id})
    call("GET /clues")
    call("GET /memories/ID", id)
    call("DELETE /memories/ID", id)
    call("GET /memories/ID", "episodes/absent.md")

"""The commands that look after a store: init, index, status, serve and sync."""

from __future__ import annotations

import os
import re
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import click

from memclaw.cli.explain import labelled_rows
from memclaw.cli.options import json_option, open_memory, view_options
from memclaw.cli.terminal import report, report_styled, warn
from memclaw.core.errors import InvalidValueError, MemclawError, missing_extra

DEFAULT_PORT = 7377
_LOOPBACK = "127.0.0.1"


@click.command()
@click.option("--vectors", is_flag=True, help="Also search by meaning, with a 90 MB model.")
@json_option
def init(vectors: bool, as_json: bool) -> None:
    """Create the store, the folder that holds the memories.

    An existing one only gets what it lacks.
    """
    memory = open_memory()
    created = memory.init(vectors=vectors)
    outcome: dict[str, Any] = memory.index() if vectors else {"warnings": [], "embedded": 0}
    warn(outcome["warnings"])
    report(
        as_json,
        {"store": str(memory.path), "created": created},
        f"The store at {memory.path} is ready"
        + (f"; added {', '.join(created)}" if created else ""),
        *[f"The vector fallback is on; embedded {outcome['embedded']:,} passages."] * vectors,
        'Try: memclaw remember "Staging uses port 5544", then: memclaw retrieve staging port',
    )


@click.command()
@click.option("--rebuild", is_flag=True, help="Read every file again.")
@json_option
def index(rebuild: bool, as_json: bool) -> None:
    """Check every file and bring the search index up to date.

    Queries do this by themselves; it saves waiting after many files have changed.
    """
    outcome = open_memory().index(rebuild=rebuild)
    warn(outcome["warnings"])
    report(
        as_json,
        outcome,
        f"Indexed {outcome['indexed']:,} files and removed {outcome['removed']:,}."
        + (f" Embedded {outcome['embedded']:,} passages." if outcome["embedded"] else ""),
    )
    if outcome["behind"]:
        raise SystemExit(1)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what the store holds, and which files are unreadable."""
    state = open_memory().status()
    warn(state["warnings"])
    counts, index = state["counts"], state["index"]
    level = f"{index['behind']:,} files behind" if index["behind"] else "up to date"
    caught_up = f" (caught up on {index['caught_up']:,} files)" if index["caught_up"] else ""
    rows = [
        ("store", state["store"]),
        ("config", state["config"] or "defaults"),
        *(("source", source) for source in state["sources"]),
        ("memories", f"{counts['memories']:,}, and {counts['archived']:,} archived"),
        ("logs", f"{counts['logs']:,}, of which {counts['unprocessed_logs']:,} not consolidated"),
        ("facts", f"{counts['facts']:,}, and {counts['pending_facts']:,} awaiting review"),
        ("index", f"{index['bytes'] / 2**20:.1f} MB, {level}{caught_up}"),
        *(("problem", problem["problem"]) for problem in state["problems"]),
        *(("conflict", describe_conflict(conflict)) for conflict in state["conflicts"]),
        *(("hook", f"{f['at']} {f['host']}: {f['cause']}") for f in state["hook_failures"]),
    ]
    report_styled(as_json, state, labelled_rows(rows))


@click.command()
@click.option("--remote", metavar="URL", help="Use this git repository, now and from now on.")
@json_option
def sync(remote: str | None, as_json: bool) -> None:
    """Exchange memories with your other devices, through git."""
    outcome = open_memory().sync(remote)
    warn(outcome["warnings"])
    sent, received = len(outcome["sent"]), len(outcome["received"])
    report(
        as_json,
        outcome,
        f"Synced with {outcome['remote']}: files sent {sent:,}, received {received:,}."
        if sent or received
        else f"Already level with {outcome['remote']}.",
        *(f"Conflict: {describe_conflict(conflict)}" for conflict in outcome["conflicts"]),
    )


def describe_conflict(conflict: dict[str, str]) -> str:
    return (
        f"{conflict['path']} was edited on two devices; the other version is {conflict['copy']}. "
        "Delete the one you do not want."
    )


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    metavar="N",
    help=f"Listen here, not on {DEFAULT_PORT}; 0 picks a free port.",
)
@view_options
@click.pass_context
def serve(ctx: click.Context, /, port: int, **view: Any) -> None:
    """Open the store in a browser, on this machine only.

    Prints an address with a token; MEMCLAW_TOKEN sets it. Every scope is shown unless one is named.
    """
    try:
        from memclaw.web.local_app import create_local_app
        from memclaw.web.local_backend import LocalBackend
        from memclaw.web.serve import listen, run_server
    except ImportError as error:
        raise MemclawError(missing_extra("`memclaw serve`", "web")) from error

    token = _token()
    view["all_scopes"] = view["all_scopes"] or not any(view.values())
    backend = LocalBackend(open_memory(**view))
    listener = ctx.with_resource(listen(_LOOPBACK, port))
    port = listener.getsockname()[1]
    app = create_local_app(backend, token, port)
    click.echo(f"http://{_LOOPBACK}:{port}/?token={quote(token, safe='')}")
    click.echo("Open this address in a browser. Ctrl-C stops the server.", err=True)
    with suppress(KeyboardInterrupt):
        run_server(app, listener)


def _token() -> str:
    token = os.environ.get("MEMCLAW_TOKEN", "").strip() or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidValueError(
            "MEMCLAW_TOKEN holds a space or a character that a header cannot carry. "
            "Use ASCII letters, digits and punctuation."
        )
    return token

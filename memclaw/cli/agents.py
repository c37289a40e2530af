"""The commands that agents run, and those that show their snapshot."""

from __future__ import annotations

import os
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

import click

from memclaw.cli.host_choice import HostChoice
from memclaw.cli.options import (
    TextCommand,
    json_option,
    open_memory,
    text_of,
    view_and_json_options,
    view_options,
)
from memclaw.cli.terminal import one_line, report
from memclaw.core.errors import MemclawError, missing_extra
from memclaw.memory import Memory
from memclaw.store.switches import CAPTURE, host_saves_nothing
from memclaw.text.tokens import count_tokens

_plugin_option = click.option(
    "--plugin",
    is_flag=True,
    help="For Claude Code's plugin: do nothing if its settings run memclaw too.",
)


# Only its help is ever used: `main` runs hooks before click is imported.
@click.command()
@click.argument("host", type=HostChoice("hook"))
@_plugin_option
def hook(host: str, plugin: bool) -> None:
    """Answer an agent before each prompt. Agents run this.

    It reads and prints JSON, and always exits 0.
    before-llm reads {"prompt", "cwd"?, "conversation"?, "history"?} and prints {"context": TEXT}.
    The others speak their host's own protocol; `memclaw install` sets them up.
    """


@click.group(invoke_without_command=True)
@view_and_json_options
@click.pass_context
def snapshot(ctx: click.Context, /, as_json: bool, **view: Any) -> None:
    """Show or edit what every conversation starts with.

    The subcommands edit FILE, which is memory or user.
    """
    if ctx.invoked_subcommand is None:
        text = open_memory(**view).snapshot()
        shown = text or 'The snapshot is empty. Try: memclaw snapshot add user "Prefers tea"'
        report(as_json, {"text": text, "tokens": count_tokens(text)}, shown)


@snapshot.command("add", cls=TextCommand)
@click.argument("file")
@click.argument("text", nargs=-1, required=True)
@json_option
def _add(file: str, text: tuple[str, ...], as_json: bool) -> None:
    """Add TEXT as an entry of FILE (memory or user)."""
    _report_entries(as_json, open_memory().edit_snapshot(file, "add", text_of(text)))


@snapshot.command("replace", cls=TextCommand)
@click.argument("file")
@click.argument("old")
@click.argument("text", nargs=-1, required=True)
@json_option
def _replace(file: str, old: str, text: tuple[str, ...], as_json: bool) -> None:
    """Replace the whole entry that holds OLD with TEXT."""
    _report_entries(as_json, open_memory().edit_snapshot(file, "replace", text_of(text), old=old))


@snapshot.command("remove", cls=TextCommand)
@click.argument("file")
@click.argument("old", nargs=-1, required=True)
@json_option
def _remove(file: str, old: tuple[str, ...], as_json: bool) -> None:
    """Move the entry that holds OLD to archive/."""
    _report_entries(as_json, open_memory().edit_snapshot(file, "remove", old=text_of(old)))


def _report_entries(as_json: bool, entries: list[str]) -> None:
    group = click.get_current_context().parent
    as_json = as_json or bool(group and group.params["as_json"])
    lines = [f"- {one_line(entry)}" for entry in entries] or ["No entries are left."]
    report(as_json, {"entries": entries}, *lines)


@click.command()
@view_options
@_plugin_option
@click.pass_context
def mcp(ctx: click.Context, /, plugin: bool, **view: Any) -> None:
    """Offer memory as tools, over MCP. Agents run this.

    It speaks on standard input and output, and ends when its input closes.
    """
    if plugin:
        from memclaw.hosts.claude_code import plugin_stands_back
        from memclaw.mcp.idle import serve_nothing

        if plugin_stands_back(as_server=True):
            serve_nothing(sys.stdin.buffer, sys.stdout.buffer)
            return
    if find_spec("mcp") is None:
        raise MemclawError(missing_extra("The MCP server", "mcp"))
    from memclaw.mcp.handshake import shake_hands
    from memclaw.mcp.tools import define_tools

    if host_saves_nothing():  # so that no query of this run is noted either
        os.environ[CAPTURE] = "0"
    cwd = os.environ.get("CLAUDE_PROJECT_DIR") or None
    tools = define_tools(partial(Memory, ctx.obj.store, config=ctx.obj.config, cwd=cwd, **view))
    earlier = shake_hands(tools, sys.stdin.buffer, sys.stdout.buffer)
    from memclaw.mcp.server import serve

    serve(tools, earlier)

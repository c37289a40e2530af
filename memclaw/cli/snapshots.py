"""snapshot, clues, update and mcp."""

from __future__ import annotations

import os
from functools import partial
from importlib.util import find_spec
from typing import Any

import click

from memclaw.cli.options import TextCommand, json_option, open_memory, text_of, view_options
from memclaw.cli.terminal import one_line, report
from memclaw.core.errors import MemclawError, missing_extra
from memclaw.core.tokens import count_tokens
from memclaw.engine import Memory


@click.group(invoke_without_command=True)
@view_options
@json_option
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
@click.argument("name", nargs=-1)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="At most N of them.")
@view_options
@json_option
def clues(name: tuple[str, ...], limit: int | None, as_json: bool, **view: Any) -> None:
    """List the topics, or the memories of the one called NAME."""
    memory = open_memory(**view)
    if not name:
        found = memory.clues()[:limit]
        lines = [f"{clue.memories:>6,}  {clue.name}" for clue in found]
        nothing = "There are no clues yet. A memory's tags become its clues."
        report(as_json, {"clues": [clue.to_dict() for clue in found]}, *(lines or [nothing]))
        return
    detail = memory.clue(" ".join(name), limit or 50)
    lines = [detail.clue.label]
    for member in detail.members:
        note = " (superseded)" * (member.id in detail.superseded)
        lines += [f"  {member.timestamp:%Y-%m-%d}  {member.id}{note}", f"    {member.summary}"]
    for title, others in (("Subtopics", detail.children), ("Related", detail.related)):
        if others:
            lines.append(f"{title}: {', '.join(other.label for other in others)}")
    report(as_json, detail.to_dict(), *lines)


@click.command(cls=TextCommand)
@click.argument("id")
@click.argument("text", nargs=-1)
@click.option("--summary", help='The new summary; "" removes it.')
@click.option("--tag", "--tags", "tags", multiple=True, help='The new tags; "" removes them.')
@view_options
@json_option
def update(
    id: str,
    text: tuple[str, ...],
    summary: str | None,
    tags: tuple[str, ...],
    as_json: bool,
    **view: Any,
) -> None:
    """Change a memory's text, summary or tags.

    TEXT replaces the body, and "-" reads it from standard input. The earlier version is kept in
    archive/.
    """
    if not text and summary is None and not tags:
        raise click.UsageError("Give TEXT, --summary or --tag.")
    each_tag = ",".join(tags).split(",") if tags else None
    body = text_of(text) if text else None
    id = open_memory(**view).update(id, body, summary=summary, tags=each_tag)
    report(as_json, {"id": id}, f"Updated {id}")


@click.command()
@view_options
@click.pass_context
def mcp(ctx: click.Context, /, **view: Any) -> None:
    """Serve the memory tools to an agent over stdio."""
    if find_spec("mcp") is None:
        raise MemclawError(missing_extra("The MCP server", "mcp"))
    from memclaw.mcp.server import build_server

    cwd = os.environ.get("CLAUDE_PROJECT_DIR") or None
    build_server(partial(Memory, ctx.obj.store, config=ctx.obj.config, cwd=cwd, **view)).run()

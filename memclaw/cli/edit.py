"""The commands that save and change memories."""

from __future__ import annotations

from typing import Any

import click

from memclaw.cli.options import (
    TextCommand,
    each_tag,
    json_option,
    open_memory,
    parse_time,
    text_of,
    view_and_json_options,
)
from memclaw.cli.terminal import report
from memclaw.core.model import NOTE_TYPES
from memclaw.core.scopes import NAMED_KINDS, normal_scope


@click.command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@click.option("--summary", metavar="TEXT", help="One line that says what it is about.")
@click.option("--tag", "--tags", "tags", multiple=True, help="A tag, or several with commas.")
@click.option(
    "--type",
    type=click.Choice(NOTE_TYPES),
    metavar="TYPE",
    help="episode (the default), user (about you), feedback (a rule), project or reference.",
)
@click.option(
    "--scope",
    default="global",
    metavar="SCOPE",
    help="Who sees it: global (the default), project (the current one), project:NAME, "
    "agent:NAME or client:NAME.",
)
@click.option("--supersedes", metavar="ID", multiple=True, help="A memory that this one replaces.")
@click.option(
    "--timestamp", metavar="ISO", callback=parse_time, help="When it happened; by default now."
)
@json_option
def remember(text: tuple[str, ...], tags: tuple[str, ...], as_json: bool, **fields: Any) -> None:
    """Save a memory.

    TEXT is markdown, and "-" reads it from standard input. Secrets in it are blanked out.
    """
    # A memory may supersede those of the scope that it is saved in.
    kind, _, name = normal_scope(fields["scope"]).partition(":")
    view = {kind: name} if name and kind in NAMED_KINDS else {}
    id = open_memory(**view).remember(text_of(text), tags=each_tag(tags), **fields)
    report(as_json, {"id": id}, f"Saved {id}")


@click.command(cls=TextCommand)
@click.argument("id")
@click.argument("text", nargs=-1)
@click.option("--summary", help='The new summary; "" removes it.')
@click.option("--tag", "--tags", "tags", multiple=True, help='The new tags; "" removes them.')
@view_and_json_options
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
    body = text_of(text) if text else None
    id = open_memory(**view).update(
        id, body, summary=summary, tags=each_tag(tags) if tags else None
    )
    report(as_json, {"id": id}, f"Updated {id}")

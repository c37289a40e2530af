"""The commands that save and change memories."""

from __future__ import annotations

from typing import Any

import click

from memclaw.cli.options import (
    TextCommand,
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
@click.option("--summary", help="One line that says what it is about.")
@click.option("--tag", "--tags", "tags", multiple=True, help="A tag, or several with commas.")
@click.option("--type", type=click.Choice(NOTE_TYPES), help="Default: episode.")
@click.option(
    "--scope", default="global", help='Such as client:NAME; "project" is the current one.'
)
@click.option("--supersedes", metavar="ID", multiple=True, help="A memory that this one replaces.")
@click.option("--timestamp", metavar="ISO", callback=parse_time, help="When it happened.")
@json_option
def remember(text: tuple[str, ...], tags: tuple[str, ...], as_json: bool, **fields: Any) -> None:
    """Save TEXT as a memory.

    "-" reads it from standard input.
    """
    each_tag = [tag.strip() for tag in ",".join(tags).split(",") if tag.strip()]
    # A memory may supersede those of the scope that it is saved in.
    kind, _, name = normal_scope(fields["scope"]).partition(":")
    view = {kind: name} if name and kind in NAMED_KINDS else {}
    id = open_memory(**view).remember(text_of(text), tags=each_tag, **fields)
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
    each_tag = ",".join(tags).split(",") if tags else None
    body = text_of(text) if text else None
    id = open_memory(**view).update(id, body, summary=summary, tags=each_tag)
    report(as_json, {"id": id}, f"Updated {id}")

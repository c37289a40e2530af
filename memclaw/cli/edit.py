"""The commands that save, change and remove memories."""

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
from memclaw.cli.terminal import report, warn
from memclaw.core.model import NOTE_TYPES
from memclaw.core.scopes import NAMED_KINDS, normal_scope
from memclaw.sync.paths import is_set_up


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


@click.command()
@click.argument("id")
@click.option("--purge", is_flag=True, help="Remove every trace, for good.")
@view_and_json_options
def delete(id: str, purge: bool, as_json: bool, **view: Any) -> None:
    """Move a memory to archive/."""
    memory = open_memory(**view)
    path = memory.delete(id, purge=purge)
    if purge:
        if is_set_up(memory.path):
            warn(["A purge does not reach git history: what was synced or committed stays there."])
        report(as_json, {"purged": path}, f"Purged {path}")
    else:
        report(as_json, {"archived": path}, f"Moved to {path}; `memclaw restore` brings it back.")


@click.command()
@click.argument("id")
@view_and_json_options
def restore(id: str, as_json: bool, **view: Any) -> None:
    """Bring a memory back from archive/."""
    restored = open_memory(**view).restore(id)
    report(as_json, {"id": restored}, f"Restored {restored}")


@click.command("delete-fact")
@click.argument("file")
@click.argument("key")
@view_and_json_options
def delete_fact(file: str, key: str, as_json: bool, **view: Any) -> None:
    """Remove a fact from a file in semantic/.

    KEY is an entity ("John") or one of its fields ("projectX deadline").
    """
    facts = open_memory(**view).delete_fact(file, key)
    lines = (f"Deleted {f'{fact.entity} {fact.field}'.strip()}: {fact.value}" for fact in facts)
    report(as_json, {"deleted": [fact._asdict() for fact in facts]}, *lines)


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

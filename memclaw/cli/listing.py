"""The commands that list memories without a query."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.advice import Advice, advice_lines, for_empty_store
from memclaw.cli.options import (
    date_options,
    each_tag,
    open_memory,
    view_and_json_options,
)
from memclaw.cli.terminal import dim, printable, report, report_styled, say, say_json, warn, wrapped
from memclaw.core.model import NOTE_TYPES
from memclaw.core.scopes import View
from memclaw.library.command_lines import command_line
from memclaw.library.listing import list_memories
from memclaw.memory import library_of

if TYPE_CHECKING:
    from memclaw.library.browse import Entry
    from memclaw.library.library import Library

_FILTERS = ("type", "scope", "since", "until")


@click.command("list")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only those with each such tag.")
@click.option("--type", type=click.Choice(NOTE_TYPES), metavar="TYPE",
              help=f"Only this type: {', '.join(NOTE_TYPES)}.")  # fmt: skip
@click.option("--scope", metavar="SCOPE", help="Only this scope, such as global or project:NAME.")
@date_options
@click.option("--limit", type=click.IntRange(min=1), default=20, metavar="N",
              help="Show at most N; by default 20.")  # fmt: skip
@view_and_json_options
def list_command(tags: tuple[str, ...], limit: int, as_json: bool, **view: Any) -> None:
    """List the newest memories, by tag, type, scope or date.

    The tag "work" also means work/billing. A conversation is listed as its log until `memclaw
    consolidate` has made memories of it.
    """
    filters: dict[str, Any] = {"tags": each_tag(tags)} | {n: view.pop(n) for n in _FILTERS}
    # To name a scope is to ask for it, as --project does.
    memory = open_memory(**view | {"all_scopes": view["all_scopes"] or bool(filters["scope"])})
    entries, library = memory.memories(limit=limit, **filters), library_of(memory)
    warn(library.file_warnings(library.view()))
    if as_json:
        say_json({"memories": [entry.to_dict() for entry in entries]})
    elif entries:
        more = [dim(f"These are the newest {limit:,}. --limit sets how many.")]
        say(*_entry_lines(entries), *more * (len(entries) == limit))
    else:
        nothing = "No memory fits." if any(filters.values()) else "There are no memories in view."
        say(nothing, *advice_lines(_after_nothing(library, filters)))


def _entry_lines(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        yield from wrapped(entry.summary or entry.id, f"{entry.timestamp:%Y-%m-%d %H:%M}  ")
        # Never broken, so that it can be copied.
        yield " " * 18 + click.style(printable(entry.id), fg="cyan")
        notes = [note for note in (entry.type, entry.scope) if note not in ("episode", "global")]
        if notes := notes + [f"tags: {', '.join(entry.tags)}"] * bool(entry.tags):
            yield from wrapped(" · ".join(notes), " " * 18, dim=True)


def _after_nothing(library: Library, filters: dict[str, Any]) -> Iterator[Advice]:
    flags = {"tag" if name == "tags" else name: value for name, value in filters.items()}
    if not library.index.read(View(), lambda reader: reader.totals().chunks):
        yield from for_empty_store(library)
    elif list_memories(library, View(), limit=1, **filters):
        text = "Memories of another project, agent or client fit. Add --all-scopes."
        yield text, command_line(library, "list", **flags, all_scopes=True)
    elif any(filters.values()):
        if filters["tags"]:
            yield "See which topics there are", command_line(library, "clues")
        yield "Leave out a filter, or all of them", command_line(library, "list")
    else:
        yield "See the facts", command_line(library, "facts list", all_scopes=True)


@click.command(hidden=True)
@click.argument("count", metavar="[N]", type=click.IntRange(1, 10**6), default=10)
@view_and_json_options
def audit(count: int, as_json: bool, **view: Any) -> None:
    """List the N newest memories and logs; by default 10."""
    entries = open_memory(**view).audit(count)
    # OpenClaw runs this for a chat, so it tells nothing of other scopes.
    nothing = "There are no memories in view. Save one with `memclaw remember TEXT`."
    lines = list(_entry_lines(entries)) or [nothing]
    report_styled(as_json, {"memories": [entry.to_dict() for entry in entries]}, lines)


@click.command()
@click.argument("name", nargs=-1)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="At most N of them.")
@view_and_json_options
def clues(name: tuple[str, ...], limit: int | None, as_json: bool, **view: Any) -> None:
    """List the topics, or the memories of one topic.

    A topic, or clue, is made from the memories' tags. NAME is one that the list shows.
    """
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

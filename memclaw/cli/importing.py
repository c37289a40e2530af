"""The command that brings in another tool's history."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memclaw.cli.host_choice import HostChoice
from memclaw.cli.options import json_option, open_memory
from memclaw.cli.terminal import report

if TYPE_CHECKING:
    from memclaw.hosts.importer import ImportReport

_PLACES_SHOWN = 3


@click.command("import")
@click.argument("kind", type=HostChoice("history", case_sensitive=False))
@click.argument("path", required=False)
@json_option
def import_history(kind: str, path: str | None, as_json: bool) -> None:
    """Bring in another tool's history and memory files.

    PATH is a file or a folder, such as an export's ZIP; without it, an agent's own folder is taken.
    It is only read, and a second run adds nothing.
    """
    outcome = open_memory().import_history(kind, path)
    is_large = outcome.turns + outcome.memories > 1000
    advice = ["Run `memclaw index` now, so that the next query need not wait for it."] * is_large
    report(as_json, outcome.to_dict(), *import_lines(outcome), *advice)


def import_lines(outcome: ImportReport) -> Iterator[str]:
    turns = f"{_some(outcome.turns, 'turn')} of {_some(outcome.conversations, 'conversation')}"
    parts = (
        (outcome.turns, turns),
        (outcome.instructions, _some(outcome.instructions, "standing instruction")),
        (outcome.memories, _some(outcome.memories, "note")),
        (outcome.updated, _some(outcome.updated, "changed note")),
    )
    added = ", ".join(text for count, text in parts if count) or "nothing new"
    known = f"; {outcome.known:,} already in the store" if outcome.known else ""
    yield f"Read {_some(outcome.files, 'file')} and imported {added}{known}."
    if set(outcome.scopes) - {"global"}:
        yield f"Scopes: {', '.join(outcome.scopes)}"
    for reason, total, places in outcome.skipped:
        yield f"Skipped {total:,}: {reason}"
        yield from (f"  {place}" for place in places[:_PLACES_SHOWN])
        if total > _PLACES_SHOWN:
            yield f"  and {total - _PLACES_SHOWN:,} more"


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

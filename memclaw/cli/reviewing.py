"""review."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from memclaw.cli.options import json_option, open_memory, view_options
from memclaw.cli.terminal import bold, one_line, report, say, say_json, wrapped
from memclaw.core.scopes import GLOBAL
from memclaw.store.pending import PendingFact

_DONE = {"accept": "Accepted", "reject": "Rejected", "supersede": "Superseded the old value with"}


@click.command()
@click.argument("action", type=click.Choice(["list", *_DONE]), default="list")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@view_options
@json_option
def review(action: str, ids: tuple[str, ...], as_json: bool, **view: Any) -> None:
    """List the facts that await review, or settle them.

    accept adds a fact beside what is known, supersede turns the old value into history, and
    reject drops the fact for good.
    """
    if (action == "list") == bool(ids):
        raise click.UsageError("accept, reject and supersede take the ids that list shows.")
    memory = open_memory(**view)
    pending = memory.pending_facts()
    if ids:
        known = {one.id for one in pending}
        # An unknown id fails first, before anything has changed.
        ordered = sorted(dict.fromkeys(map(str.lower, ids)), key=lambda id: id in known)
        settled = [memory.review(id, action) for id in ordered]
        lines = (f"{_DONE[action]} {one_line(one.statement)}" for one in settled)
        report(as_json, {"action": action, "facts": [one.to_dict() for one in settled]}, *lines)
    elif as_json:
        say_json({"pending": [one.to_dict() for one in pending]})
    elif pending:
        say(*(line for one in pending for line in _lines(one)))
        say("Settle them with: memclaw review accept|reject|supersede ID...")
    else:
        say("No facts in view await review.")


def _lines(fact: PendingFact) -> Iterator[str]:
    margin = " " * (len(fact.id) + 2)
    yield from wrapped(fact.statement, f"{bold(fact.id)}  ")
    notes = (fact.reason, fact.added, fact.scope if fact.scope != GLOBAL else None)
    yield from wrapped(" · ".join(filter(None, notes)), margin)
    if fact.quote:
        yield from wrapped(fact.quote, f"{margin}│ ")
    if fact.source:
        yield from wrapped(fact.source, margin, fg="cyan")
    yield ""

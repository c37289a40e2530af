"""The commands that list, review and delete facts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from memclaw.cli.explain import fact_lines
from memclaw.cli.options import list_or_hand_on, open_memory, view_and_json_options
from memclaw.cli.terminal import bold, one_line, printable, report, say, say_json, wrapped
from memclaw.core.scopes import GLOBAL
from memclaw.library.command_lines import command_line
from memclaw.memory import library_of
from memclaw.store.pending import PendingFact

_DONE = {"accept": "Accepted", "reject": "Rejected", "supersede": "Superseded the old value with"}


@click.group(invoke_without_command=True)
@view_and_json_options
def facts(**options: Any) -> None:
    """List, review and delete facts about people and things.

    Without a command it lists them.
    """
    list_or_hand_on(list_facts, options)


@facts.command("list")
@click.argument("name", nargs=-1)
@click.option("--history", is_flag=True, help="Also show the values that no longer hold.")
@view_and_json_options
def list_facts(name: tuple[str, ...], history: bool, as_json: bool, **view: Any) -> None:
    """List the facts that hold now, or only those about NAME."""
    memory = open_memory(**view)
    known = memory.facts(" ".join(name or ()), history=history)
    if as_json:
        return say_json({"facts": [fact._asdict() for fact in known]})
    lines = list(fact_lines(known)) or wrapped(
        f"There are no {'such ' * bool(name)}facts in view. `memclaw consolidate` learns them "
        "from conversations, and --all-scopes looks in every scope."
    )
    if waiting := len(memory.pending_facts()):
        review = printable(command_line(library_of(memory), "facts review"))
        lines += ["", f"{waiting:,} {'awaits' if waiting == 1 else 'await'} review: {review}"]
    return say(*lines)


@facts.command()
@click.argument("action", type=click.Choice(["list", *_DONE]), default="list")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@view_and_json_options
def review(action: str, ids: tuple[str, ...], as_json: bool, **view: Any) -> None:
    """List the facts and rules in doubt, or settle them.

    accept adds a fact beside what is known, supersede turns the old value into history, and
    reject drops the fact for good. An accepted rule goes into the snapshot.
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
        say("Settle them with: memclaw facts review accept|reject|supersede ID...")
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


@facts.command("delete")
@click.argument("file")
@click.argument("key")
@view_and_json_options
def delete_fact(file: str, key: str, as_json: bool, **view: Any) -> None:
    """Remove a fact from a file in semantic/.

    FILE is the file's name, as `facts list` shows it. KEY is whom or what the facts are about
    ("Orla"), or that and one field ("Orla phone").
    """
    deleted = open_memory(**view).delete_fact(file, key)
    lines = (f"Deleted {f'{fact.entity} {fact.field}'.strip()}: {fact.value}" for fact in deleted)
    report(as_json, {"deleted": [fact._asdict() for fact in deleted]}, *lines)

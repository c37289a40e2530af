"""The commands that remove memories, and the one that brings them back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import click

from memclaw.cli.options import TextCommand, open_memory, text_of, view_and_json_options
from memclaw.cli.terminal import confirm, printable, report, say_json, warn
from memclaw.forget import commands
from memclaw.forget.commands import Forgetting
from memclaw.forget.plan import ASKED, Removed
from memclaw.memory import library_of

_purge_option = click.option("--purge", is_flag=True, help="Remove every trace, for good.")


@click.command()
@click.argument("id")
@_purge_option
@view_and_json_options
def delete(id: str, purge: bool, as_json: bool, **view: Any) -> None:
    """Remove one memory, and all that was made from it.

    It goes to archive/, from where `memclaw restore` brings it back, unless --purge is given.
    """
    memory = open_memory(**view)
    if purge:
        library = library_of(memory)
        id, outcome = commands.purge(library, library.view(), id)
        warn(outcome.beyond_reach)
        report(as_json, {"purged": id, "beyond_reach": outcome.beyond_reach}, f"Purged {id}")
    else:
        path = memory.delete(id)
        report(as_json, {"archived": path}, f"Moved to {path}; `memclaw restore` brings it back.")


@click.command(cls=TextCommand)
@click.argument("query", nargs=-1, required=True)
@_purge_option
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@view_and_json_options
def forget(
    query: tuple[str, ...], purge: bool, dry_run: bool, yes: bool, as_json: bool, **view: Any
) -> None:
    """Remove every line about a subject, wherever it stands.

    A line is about QUERY when it has each of its words. The lines and all that was made from
    them are shown first, and can be restored unless --purge is given.
    """
    library, text = library_of(open_memory(**view)), text_of(query)
    shown = None
    if dry_run or not yes:
        shown = commands.forget(library, library.view(), text, purges=purge, dry_run=True)
        if dry_run or not (shown.passages or shown.derived or purge):
            return _tell(shown, as_json, _listing(shown), "Nothing was changed.")
        click.echo(printable("\n".join(_listing(shown))), err=as_json)
        _ask(shown, purge)
    outcome = commands.forget(library, library.view(), text, purges=purge, shown=shown)
    closing = "Nothing was changed."
    if outcome.archived:
        closing = f"Forgotten. To undo it: memclaw restore {outcome.archived}"
    elif outcome.purged:
        found = outcome.passages or outcome.derived
        closing = "Purged." if found else "The index and the record of prompts were cleared."
    return _tell(outcome, as_json, () if shown else _listing(outcome), closing)


def _ask(shown: Forgetting, purge: bool) -> None:
    question = "Remove these for good?" if purge else "Move these to the archive?"
    if not (shown.passages or shown.derived):
        question = "Clear the index and the record of prompts, which may still have the words?"
    if not confirm(question):
        raise click.ClickException("Nothing was changed.")


def _tell(outcome: Forgetting, as_json: bool, listing: Iterable[str], closing: str) -> None:
    warn(outcome.beyond_reach)
    if as_json:
        return say_json(outcome.to_dict())
    return report(False, None, *listing, closing)


def _listing(outcome: Forgetting) -> Iterator[str]:
    if not (outcome.passages or outcome.derived):
        yield "No line in view has all of these words. Try fewer, or --all-scopes."
    for heading, removed in (("About it:", outcome.passages), ("Made from it:", outcome.derived)):
        yield from [heading] if removed else ()
        for path, ones in groupby(removed, key=lambda one: one.path):
            yield from _of_file(path, list(ones))
        yield from [""] if removed else ()


def _of_file(path: str, removed: list[Removed]) -> Iterator[str]:
    whole = [one for one in removed if one.line is None]
    fates = (
        {ASKED: "the whole file", "name": one.text, "summary": "summed up again"}.get(one.kind)
        or f"{one.kind}: {one.text}"
        for one in whole
    )
    yield f"  {path}" + (f" ({'; '.join(fates)})" if whole else "")
    yield from (f"    {one.line:>4}  {one.text}" for one in removed if one.line is not None)


@click.command()
@click.argument("id")
@view_and_json_options
def restore(id: str, as_json: bool, **view: Any) -> None:
    """Bring back what delete or forget removed.

    ID is the memory's, or the one that forget printed.
    """
    restored = open_memory(**view).restore(id)
    report(as_json, {"id": restored}, f"Restored {restored}")

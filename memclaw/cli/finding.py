"""retrieve, why-not, search, index-search, show and audit."""

from __future__ import annotations

import re
from datetime import date, datetime
from typing import Any

import click

from memclaw.cli.explaining import citation, labelled, result_lines, retrieval_lines
from memclaw.cli.options import (
    TextCommand,
    json_option,
    open_memory,
    query_options,
    text_of,
    view_options,
)
from memclaw.cli.terminal import dim, printable, say, say_json, warn, wrapped
from memclaw.recall.results import Retrieval

_query_argument = click.argument("query", nargs=-1, required=True)
_long_limit = click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="At most N results."
)


@click.command(cls=TextCommand)
@_query_argument
@click.option("--explain", is_flag=True, help="Show the whole trace and each score tree.")
@click.option("--no-record", is_flag=True, help="Do not count the results as used.")
@query_options
@view_options
@json_option
def retrieve(
    query: tuple[str, ...],
    explain: bool,
    no_record: bool,
    limit: int | None,
    now: datetime | None,
    since: date | None,
    until: date | None,
    weights: dict[str, float],
    as_json: bool,
    **view: Any,
) -> None:
    """Find the memories and facts that answer QUERY.

    "-" reads the query from standard input.
    """
    retrieval = open_memory(**view).retrieve(
        text_of(query),
        limit,
        now,
        not no_record,
        since=since,
        until=until,
        weights=weights,
        thorough=True,
    )
    warn(retrieval.warnings)
    if as_json:
        say_json(retrieval.to_dict())
    else:
        say(*retrieval_lines(retrieval, explain=explain))


@click.command("why-not", cls=TextCommand)
@click.argument("query")
@click.argument("id")
@query_options
@view_options
@json_option
def why_not(query: str, id: str, as_json: bool, **options: Any) -> None:
    """Say why QUERY misses the memory ID, and what would fix it."""
    asking = {name: options.pop(name) for name in ("limit", "now", "since", "until", "weights")}
    diagnosis = open_memory(**options).why_not(query, id, **asking)
    if as_json:
        return say_json(diagnosis.to_dict())
    say(*labelled("memory", diagnosis.id, bold=True), *labelled("status", diagnosis.status))
    for label, sentences in (("why", diagnosis.reasons), ("fix", diagnosis.fixes)):
        for number, sentence in enumerate(sentences):
            say(*labelled("" if number else label, sentence))
    if diagnosis.result and diagnosis.rank:
        say("", *result_lines(diagnosis.result, diagnosis.rank, explain=True))
    return None


@click.command(cls=TextCommand)
@_query_argument
@_long_limit
@view_options
@json_option
def search(query: tuple[str, ...], limit: int, as_json: bool, **view: Any) -> None:
    """List matching memories briefly, without recording use."""
    _list_results(open_memory(**view).search(text_of(query), limit), as_json)


@click.command("index-search", cls=TextCommand)
@_query_argument
@_long_limit
@view_options
@json_option
def index_search(query: tuple[str, ...], limit: int, as_json: bool, **view: Any) -> None:
    """Like search, but only for the words as typed."""
    _list_results(open_memory(**view).search(text_of(query), limit, literal=True), as_json)


def _list_results(retrieval: Retrieval, as_json: bool) -> None:
    warn(retrieval.warnings)
    if as_json:
        say_json(retrieval.to_dict())
        return
    say(*retrieval_lines(retrieval._replace(results=()), explain=False))
    for result in retrieval.results:
        say(*wrapped(result.summary, f"{result.score:6.2f}  {result.timestamp:%Y-%m-%d}  "))
        say(*wrapped(citation(result.quote), " " * 20, fg="cyan"))


@click.command()
@click.argument("id")
@click.option("--line", type=click.IntRange(min=1), metavar="N", help="Only around this line.")
@click.option(
    "--context", type=click.IntRange(min=0), default=5, metavar="N", help="Lines either side of it."
)
@click.option("--log", is_flag=True, help="The raw dialogue behind the memory.")
@view_options
@json_option
def show(id: str, line: int | None, context: int, log: bool, as_json: bool, **view: Any) -> None:
    """Print a memory, the lines around a hit, or its raw log.

    ID may end in a line number, as results print it: episodes/sync.md:12.
    """
    if cited := re.fullmatch(r"(.+\.\w+):(\d{1,9})(?:-\d+)?", id):
        id, line = cited[1], line or int(cited[2])
    excerpt = open_memory(**view).show(id, line=line, context=context, log=log)
    if as_json:
        say_json(excerpt.to_dict())
        return
    numbered = enumerate(printable(excerpt.text).split("\n"), excerpt.lines[0])
    say(
        click.style(printable(excerpt.path), fg="cyan"),
        *(f"{dim(f'{n:5}')}  {text}" for n, text in numbered),
    )
    if excerpt.source and not log:
        say(dim(f"Its raw log is {printable(excerpt.source)}; --log shows it."))


@click.command()
@click.argument("count", metavar="[N]", type=click.IntRange(1, 10**6), default=10)
@view_options
@json_option
def audit(count: int, as_json: bool, **view: Any) -> None:
    """List the N newest memories (default 10)."""
    entries = open_memory(**view).audit(count)
    if as_json:
        say_json({"memories": [entry.to_dict() for entry in entries]})
        return
    for entry in entries:
        say(*wrapped(entry.summary, f"{entry.timestamp:%Y-%m-%d %H:%M}  "))
        say(*wrapped(f"{entry.id} · {entry.type} · {entry.scope}", " " * 18, fg="cyan"))
    if not entries:
        say("There are no memories in view. Save one with `memclaw remember TEXT`.")

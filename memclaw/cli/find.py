"""The commands that find and show memories."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.explain import (
    citation,
    detail_lines,
    in_full,
    labelled,
    labelled_rows,
    offered,
    result_lines,
    retrieval_lines,
    tree_lines,
)
from memclaw.cli.options import (
    TextCommand,
    open_memory,
    parse_time,
    query_of,
    query_options,
    view_and_json_options,
)
from memclaw.cli.terminal import dim, printable, report, report_styled, say, say_json, warn, wrapped
from memclaw.search.results import Retrieval
from memclaw.store.pattern_cache import load_patterns, save_patterns

if TYPE_CHECKING:
    from memclaw.answers.answer import Answer
    from memclaw.answers.changes import Change
    from memclaw.answers.citations import Citation

_QUERY_OPTIONS = ("limit", "now", "since", "until", "weights")
_query_argument = click.argument("query", nargs=-1, required=True)
_long_limit = click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="At most N results."
)
_REPEATED_CHARS = 160


@click.command(cls=TextCommand)
@_query_argument
@click.option("--explain", is_flag=True, help="Say what matched where and why, then in full.")
@click.option("--no-record", is_flag=True, help="Do not count the results as used.")
@query_options
@view_and_json_options
def retrieve(
    query: tuple[str, ...], explain: bool, no_record: bool, as_json: bool, **options: Any
) -> None:
    """Find the memories and facts that answer QUERY.

    "-" reads the query from standard input.
    """
    asking = {name: options.pop(name) for name in _QUERY_OPTIONS}
    memory = open_memory(**options)
    load_patterns(memory.path)
    retrieval = memory.retrieve(query_of(query), record=not no_record, thorough=True, **asking)
    save_patterns(memory.path)
    warn(retrieval.warnings)
    if as_json:
        return say_json(retrieval.to_dict())
    details = detail_lines(retrieval) if explain else ()
    return say(*retrieval_lines(retrieval, explain=explain), *details)


@click.command("why-not", cls=TextCommand)
@click.argument("query")
@click.argument("id", metavar="MEMORY", nargs=-1, required=True)
@click.option("--explain", is_flag=True, help="Also show the whole calculation of its score.")
@query_options
@view_and_json_options
def why_not(query: str, id: tuple[str, ...], explain: bool, as_json: bool, **options: Any) -> None:
    """Say why a query misses a memory, and what would fix it.

    MEMORY is its title, its file's name or its id. Put QUERY in quotes.
    """
    asking = {name: options.pop(name) for name in _QUERY_OPTIONS}
    diagnosis = open_memory(**options).why_not(query, " ".join(id), **asking)
    lines = [*labelled("memory", diagnosis.id, bold=True), *labelled("status", diagnosis.status)]
    lines += labelled_rows(("" if at else "why", one) for at, one in enumerate(diagnosis.reasons))
    for at, fix in enumerate(diagnosis.actions):
        lines += offered("" if at else "fix", fix.text, fix.command)
    if diagnosis.result and diagnosis.rank:
        lines += ["", *result_lines(diagnosis.result, diagnosis.rank, explain=True)]
        lines += [*in_full(), *tree_lines(diagnosis.result.explanation)] if explain else []
    report_styled(as_json, diagnosis.to_dict(), lines)


@click.command(cls=TextCommand)
@_query_argument
@_long_limit
@view_and_json_options
def search(query: tuple[str, ...], limit: int, as_json: bool, **view: Any) -> None:
    """List matching memories briefly, without recording use."""
    _list_results(open_memory(**view).search(query_of(query), limit), as_json)


@click.command("index-search", cls=TextCommand)
@_query_argument
@_long_limit
@view_and_json_options
def index_search(query: tuple[str, ...], limit: int, as_json: bool, **view: Any) -> None:
    """Like search, but only for the words as typed."""
    _list_results(open_memory(**view).search(query_of(query), limit, literal=True), as_json)


def _list_results(retrieval: Retrieval, as_json: bool) -> None:
    warn(retrieval.warnings)
    lines = list(retrieval_lines(retrieval._replace(results=()), explain=False))
    for result in retrieval.results:
        lines += wrapped(result.summary, f"{result.score:6.2f}  {result.timestamp:%Y-%m-%d}  ")
        lines += wrapped(citation(result.quote), " " * 20, fg="cyan")
    report_styled(as_json, retrieval.to_dict(), lines)


@click.command()
@click.argument("id")
@click.option("--line", type=click.IntRange(min=1), metavar="N", help="Only around this line.")
@click.option(
    "--context", type=click.IntRange(min=0), default=5, metavar="N", help="Lines either side of it."
)
@click.option("--log", is_flag=True, help="The raw dialogue behind the memory.")
@view_and_json_options
def show(id: str, line: int | None, context: int, log: bool, as_json: bool, **view: Any) -> None:
    """Print a memory, the lines around a hit, or its raw log.

    ID may end in a line number, as results print it: episodes/sync.md:12.
    """
    if cited := re.fullmatch(r"(.+\.\w+):(\d{1,9})(?:-\d+)?", id):
        id, line = cited[1], line or int(cited[2])
    excerpt = open_memory(**view).show(id, line=line, context=context, log=log)
    numbered = enumerate(printable(excerpt.text).split("\n"), excerpt.lines[0])
    lines = [click.style(printable(excerpt.path), fg="cyan")]
    lines += (f"{dim(f'{n:5}')}  {text}" for n, text in numbered)
    if excerpt.source and not log:
        lines.append(dim(f"Its raw log is {printable(excerpt.source)}; --log shows it."))
    report_styled(as_json, excerpt.to_dict(), lines)


@click.command()
@click.argument("count", metavar="[N]", type=click.IntRange(1, 10**6), default=10)
@view_and_json_options
def audit(count: int, as_json: bool, **view: Any) -> None:
    """List the N newest memories (default 10)."""
    entries = open_memory(**view).audit(count)
    lines = (
        [] if entries else ["There are no memories in view. Save one with `memclaw remember TEXT`."]
    )
    for entry in entries:
        lines += wrapped(entry.summary, f"{entry.timestamp:%Y-%m-%d %H:%M}  ")
        lines += wrapped(f"{entry.id} · {entry.type} · {entry.scope}", " " * 18, fg="cyan")
    report_styled(as_json, {"memories": [entry.to_dict() for entry in entries]}, lines)


@click.command(cls=TextCommand)
@click.argument("question", nargs=-1, required=True)
@click.option("--now", metavar="ISO", callback=parse_time, help='What "last week" counts from.')
@view_and_json_options
def ask(question: tuple[str, ...], now: datetime | None, as_json: bool, **view: Any) -> None:
    """Answer a question in the exact words of memory."""
    answer = open_memory(**view).ask(query_of(question), now=now)
    warn(answer.warnings)
    report_styled(as_json, answer.to_dict(), _answer_lines(answer))


def _answer_lines(answer: Answer) -> Iterator[str]:
    if answer.answer is not None:
        yield from _with_layout(answer.answer, "", bold=True)
        yield ""
        for number, cited in enumerate(answer.citations, 1):
            yield from _citation_lines(cited, answer.answer, f"{number:>2}. ")
        yield ""
    is_plain = answer.answer and not (answer.later or answer.is_doubtful)
    yield from wrapped(answer.note, fg="green" if is_plain else "yellow")
    changed: dict[Citation, list[Change]] = {}
    for change in answer.later:
        changed.setdefault(change.later, []).append(change)
    for later, changes in changed.items():
        numbers = ", ".join(str(answer.citations.index(c.earlier) + 1) for c in changes)
        opening = f"Changes {numbers} ({changes[0].kind}): "
        yield from _citation_lines(later, answer.answer or "", "    ", opening)
    if usage := answer.usage:
        cost = f", about ${usage['cost_usd']:.4f}" if "cost_usd" in usage else ""
        yield from wrapped(
            f"{answer.written_by or 'LLM'}: {usage['calls']} call{'s' * (usage['calls'] != 1)}, "
            f"{usage['prompt_tokens']:,} tokens in, {usage['reply_tokens']:,} out{cost}",
            dim=True,
        )


def _citation_lines(cited: Citation, answer: str, margin: str, opening: str = "") -> Iterator[str]:
    yield from wrapped(f"{opening}{cited.label} · {cited.place}", margin, fg="cyan")
    # A list or a long passage that the answer has just given in full is not printed twice.
    if cited.shown not in answer or not (cited.is_block or len(cited.text) > _REPEATED_CHARS):
        yield from _with_layout(cited.shown, "    " + dim("↳ " if cited.kind == "reply" else "│ "))


def _with_layout(text: str, margin: str, **style: Any) -> Iterator[str]:
    for line in filter(str.strip, text.split("\n")):
        indented = margin + " " * min(len(line) - len(line.lstrip()), 24)
        yield from wrapped(line, indented, indented, **style)


@click.command()
@click.argument("name", nargs=-1)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="At most N of them.")
@view_and_json_options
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

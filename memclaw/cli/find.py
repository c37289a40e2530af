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
from memclaw.cli.terminal import dim, printable, report_styled, say, say_json, warn, wrapped
from memclaw.memory import Memory, library_of
from memclaw.search.results import FOUND
from memclaw.store.pattern_cache import load_patterns, save_patterns

if TYPE_CHECKING:
    from memclaw.answers.answer import Answer
    from memclaw.answers.changes import Change
    from memclaw.answers.citations import Citation

_QUERY_OPTIONS = ("limit", "now", "since", "until", "weights")
_query_argument = click.argument("query", nargs=-1, required=True)
_long_limit = click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="At most N; by default 20."
)
_REPEATED_CHARS = 160


@click.command(cls=TextCommand)
@_query_argument
@click.option("--explain", is_flag=True, help="Say what matched where and why, then in full.")
@click.option(
    "--no-record",
    is_flag=True,
    help="Do not count the results as used; use raises a score a little.",
)
@query_options
@view_and_json_options
def retrieve(
    query: tuple[str, ...], explain: bool, no_record: bool, as_json: bool, **options: Any
) -> None:
    """Find the memories and facts that fit some words.

    QUERY is a few words or a question, and may name a time, such as "last week". "-" reads it from
    standard input. It looks in the global memories and in those of the project that you are in.
    """
    asking = {name: options.pop(name) for name in _QUERY_OPTIONS}
    memory = open_memory(**options)
    load_patterns(memory.path)
    text = query_of(query)
    retrieval = memory.retrieve(text, record=not no_record, thorough=True, **asking)
    save_patterns(memory.path)
    warn(retrieval.warnings)
    if as_json:
        return say_json(retrieval.to_dict())
    advice = _advice(memory, "retrieve", text, retrieval.verdict, **asking)
    details = detail_lines(retrieval) if explain else ()
    return say(*retrieval_lines(retrieval, explain=explain), *advice, *details)


def _advice(memory: Memory, command: str, query: str, verdict: str, **asking: Any) -> list[str]:
    if verdict == FOUND:
        return []
    from memclaw.cli.advice import advice_lines, after_miss

    return list(advice_lines(after_miss(library_of(memory), command, query, verdict, **asking)))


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
@click.option("--no-advice", is_flag=True, help="After a miss, do not say what to try.")
@view_and_json_options
def search(query: tuple[str, ...], limit: int, no_advice: bool, as_json: bool, **view: Any) -> None:
    """Find many memories, and show each in two lines.

    It ranks as retrieve does, and does not count the results as used.
    """
    _search(open_memory(**view), "search", query_of(query), limit, as_json, advises=not no_advice)


@click.command("index-search", cls=TextCommand, hidden=True)
@_query_argument
@_long_limit
@view_and_json_options
def index_search(query: tuple[str, ...], limit: int, as_json: bool, **view: Any) -> None:
    """Like search, but only for the words as typed."""
    _search(open_memory(**view), "index-search", query_of(query), limit, as_json)


def _search(
    memory: Memory, command: str, query: str, limit: int, as_json: bool, *, advises: bool = True
) -> None:
    retrieval = memory.search(query, limit, literal=command == "index-search")
    warn(retrieval.warnings)
    lines = list(retrieval_lines(retrieval._replace(results=()), explain=False))
    for result in retrieval.results:
        lines += wrapped(result.summary, f"{result.score:6.2f}  {result.timestamp:%Y-%m-%d}  ")
        lines += wrapped(citation(result.quote), " " * 20, fg="cyan")
    if advises and not as_json:
        lines += _advice(memory, command, query, retrieval.verdict)
    report_styled(as_json, retrieval.to_dict(), lines)


@click.command()
@click.argument("id")
@click.option("--line", type=click.IntRange(min=1), metavar="N", help="Only around this line.")
@click.option(
    "--context",
    type=click.IntRange(min=0),
    default=5,
    metavar="N",
    help="Lines on either side of it; by default 5.",
)
@click.option("--log", is_flag=True, help="Show the conversation that it came from.")
@view_and_json_options
def show(id: str, line: int | None, context: int, log: bool, as_json: bool, **view: Any) -> None:
    """Print one memory, or the conversation that it came from.

    ID is the path that a result shows, or only its file's name. It may end in a line number.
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


@click.command(cls=TextCommand)
@click.argument("question", nargs=-1, required=True)
@click.option("--now", metavar="ISO", callback=parse_time, help='What "last week" counts from.')
@view_and_json_options
def ask(question: tuple[str, ...], now: datetime | None, as_json: bool, **view: Any) -> None:
    """Answer a question in the exact words of memory.

    It says who said them and when, and whether anything later changes them.
    """
    memory = open_memory(**view)
    answer = memory.ask(query_of(question), now=now)
    warn(answer.warnings)
    lines = list(_answer_lines(answer))
    if answer.answer is None and not as_json:
        lines += _advice(memory, "ask", answer.question, answer.verdict, now=now)
    report_styled(as_json, answer.to_dict(), lines)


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
        if later in answer.citations:
            yield from wrapped(f"{opening}citation {answer.citations.index(later) + 1}", "    ")
        else:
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

"""ask."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.options import (
    TextCommand,
    json_option,
    open_memory,
    parse_time,
    text_of,
    view_options,
)
from memclaw.cli.terminal import dim, say, say_json, warn, wrapped

if TYPE_CHECKING:
    from memclaw.learning.answers import Answer
    from memclaw.learning.citations import Citation


@click.command(cls=TextCommand)
@click.argument("question", nargs=-1, required=True)
@click.option("--now", metavar="ISO", callback=parse_time, help='What "last week" counts from.')
@view_options
@json_option
def ask(question: tuple[str, ...], now: datetime | None, as_json: bool, **view: Any) -> None:
    """Answer a question in the exact words of memory."""
    answer = open_memory(**view).ask(text_of(question), now=now)
    warn(answer.warnings)
    if as_json:
        say_json(answer.to_dict())
    else:
        say(*_answer_lines(answer))


def _answer_lines(answer: Answer) -> Iterator[str]:
    if answer.answer is None:
        yield from wrapped(answer.note, fg="yellow")
        return
    for line in filter(None, answer.answer.splitlines()):
        yield from wrapped(line, bold=True)
    yield ""
    for number, citation in enumerate(answer.citations, 1):
        yield from _citation_lines(citation, f"{number:>2}. ")
    yield ""
    yield from wrapped(answer.note, fg="yellow" if answer.later else "green")
    changed: dict[tuple[str, Citation], list[str]] = {}
    for change in answer.later:
        number = answer.citations.index(change.earlier) + 1
        changed.setdefault((change.kind, change.later), []).append(str(number))
    for (kind, later), numbers in changed.items():
        yield from _citation_lines(later, "    ", f"Changes {', '.join(numbers)} ({kind}): ")
    if usage := answer.usage:
        yield from wrapped(
            f"{answer.written_by or 'LLM'}: {usage['calls']} call{'s' * (usage['calls'] != 1)}, "
            f"{usage['prompt_tokens']:,} tokens in, {usage['reply_tokens']:,} out",
            dim=True,
        )


def _citation_lines(citation: Citation, margin: str, opening: str = "") -> Iterator[str]:
    yield from wrapped(f"{opening}{citation.label} · {citation.place}", margin, fg="cyan")
    bar = "    " + dim("↳ " if citation.kind == "reply" else "│ ")
    yield from wrapped(citation.text, bar, bar)

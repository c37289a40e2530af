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
    from memclaw.learning.later_changes import Change

_REPEATED_CHARS = 160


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
    if answer.answer is not None:
        yield from _with_layout(answer.answer, "", bold=True)
        yield ""
        for number, citation in enumerate(answer.citations, 1):
            yield from _citation_lines(citation, answer.answer, f"{number:>2}. ")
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
        yield from wrapped(
            f"{answer.written_by or 'LLM'}: {usage['calls']} call{'s' * (usage['calls'] != 1)}, "
            f"{usage['prompt_tokens']:,} tokens in, {usage['reply_tokens']:,} out",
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

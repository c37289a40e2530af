"""Writes to the terminal: colour, widths, progress, and stored text made harmless."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import click

from memclaw.core.patterns import fixed

MAX_WIDTH = 100
_PATH = fixed(r"(?<!\S)\S{1,90}\.md(?::[\d-]+)?[:;,.)]?(?!\S)")

# Controls that could move the cursor, set the title or reorder the line.
_UNSAFE = dict.fromkeys(
    (*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)),
    "\ufffd",
) | {9: " ", 0x2028: " ", 0x2029: " "}
# Our own marks and the usual typography, for which the tables of widths need not be loaded.
_ONE_CELL_MARKS = frozenset("─│├└┌┬█░→←↳…–—‘’“”•€≥≤−")


def printable(text: str) -> str:
    """Of the same length, so that offsets into it still hold."""
    return text.translate(_UNSAFE)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def say(*lines: str) -> None:
    forced = bool(os.environ.get("FORCE_COLOR")) or None
    click.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else forced)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)


def confirm(question: str, *, default: bool = False) -> bool:
    """For a command that has --yes, and that changes nothing before it has its answers."""
    try:
        return click.confirm(printable(question), default, err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        raise click.ClickException("Nobody answered, so nothing was changed. Add --yes.") from None


def say_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None)
    click.echo(text.translate({code: f"\\u{code:04x}" for code in _UNSAFE}))


def report(as_json: bool, value: Any, *lines: str) -> None:
    """The outcome of a command, for a program or for a person."""
    report_styled(as_json, value, map(printable, lines))


def report_styled(as_json: bool, value: Any, lines: Iterable[str]) -> None:
    """For lines that are laid out, and so harmless already."""
    if as_json:
        say_json(value)
    else:
        say(*lines)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def bold(text: str) -> str:
    return click.style(text, bold=True)


def screen_width() -> int:
    try:
        return max(40, min(MAX_WIDTH, os.get_terminal_size().columns or 80))
    except (OSError, ValueError):
        return 80


def width_of(text: str) -> int:
    bare = click.unstyle(text)
    return len(bare) if bare.isascii() else sum(map(_cells, bare))


def _cells(char: str) -> int:
    if char < "\u0300" or char in _ONE_CELL_MARKS:
        return 1
    from wcwidth import wcwidth

    return max(0, wcwidth(char))


def line_spans(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Where to break plain text: at line ends, at spaces, and inside words that are too long.
    A path of usual length stays whole, so that it can be copied."""
    start = cells = 0
    for at, char in enumerate(text):
        cells += _cells(char)
        if char == "\n" or cells > width:
            space = at if char == "\n" else text.rfind(" ", start + 1, at + 1)
            if space < 0 and (path := _PATH.match(text, start)) and at < path.end():
                continue
            yield start, space if space >= 0 else at
            start = space + 1 if space >= 0 else at
            cells = width_of(text[start : at + 1])
    yield start, len(text)


def wrapped(text: str, first: str = "", rest: str | None = None, **style: Any) -> list[str]:
    """Stored text, broken to the screen's width behind the given margins."""
    text, rest = one_line(text), " " * width_of(first) if rest is None else rest
    spans = line_spans(text, max(20, screen_width() - max(width_of(first), width_of(rest))))
    lines = [click.style(text[a:b], **style) if style else text[a:b] for a, b in spans]
    return [first + lines[0], *(rest + line for line in lines[1:])]


class ProgressBar:
    """On standard error, if that is a terminal, once work has taken `delay` seconds."""

    def __init__(self, delay: float = 0.5) -> None:
        self._shown_from = time.monotonic() + delay
        self._stack = ExitStack()
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        is_due = done < total and time.monotonic() >= self._shown_from
        if self._bar is None and is_due and sys.stderr and sys.stderr.isatty():
            bar = click.progressbar(length=total, file=sys.stderr, show_percent=True)
            self._bar = self._stack.enter_context(bar)
        if self._bar is not None:
            self._bar.length = total
            self._bar.update(done - self._bar.pos)
        if done >= total:
            self.close()

    def close(self) -> None:
        self._stack.close()
        self._bar = None

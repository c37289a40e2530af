"""The command that checks a set-up."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from memclaw.cli.options import Location, json_option
from memclaw.cli.terminal import bold, dim, one_line, printable, report_styled, screen_width

if TYPE_CHECKING:
    from memclaw.doctor.checkup import Checkup

_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command()
@json_option
@click.pass_obj
def doctor(location: Location, as_json: bool) -> None:
    """Check the whole set-up, and say how to mend each fault.

    Checks the store, its config and index, each agent's hooks, MCP, the schedule, providers and
    the team. It sends a trial prompt through each hook and to each provider that you have
    configured, and stores nothing. The exit status is 1 if there is a fault.
    """
    from memclaw.doctor.checkup import check_everything
    from memclaw.doctor.findings import FAULT

    checkup = check_everything(*location)
    report_styled(as_json, checkup.to_dict(), _lines(checkup))
    if checkup.count_of(FAULT):
        raise SystemExit(1)


def _lines(checkup: Checkup) -> Iterator[str]:
    from memclaw.doctor.findings import FAULT, counted

    width = max(len(name) for name, _ in checkup.findings) + 2
    margin = " " * (7 + width)
    for name, (level, message, fix) in checkup.findings:
        # Paths and commands stay whole, so that they can be copied.
        first, *rest = textwrap.wrap(
            one_line(message),
            max(30, screen_width() - len(margin)),
            break_long_words=False,
            break_on_hyphens=False,
        )
        label = click.style(level.ljust(7), fg=_COLOURS[level])
        yield f"{label}{dim(printable(name).ljust(width))}{first}"
        yield from (margin + line for line in rest)
        if fix:
            yield f"{margin}{dim('Run:')} {bold(printable(fix))}"
    faults = checkup.count_of(FAULT)
    yield f"\n{counted(faults, 'fault')} found." if faults else "\nNo faults found."

"""briefing."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import click

from memclaw.cli.options import json_option, open_memory, parse_time, view_options
from memclaw.cli.terminal import one_line, report, warn


@click.command()
@click.option("--morning", is_flag=True, help="Look ahead. This is the default.")
@click.option("--midnight", is_flag=True, help="Review the day.")
@click.option("--now", metavar="ISO", callback=parse_time, help="Write it as of then.")
@click.option("--send", is_flag=True, help="Also deliver it by mail or Telegram, as configured.")
@view_options
@json_option
def briefing(
    morning: bool, midnight: bool, now: datetime | None, send: bool, as_json: bool, **view: Any
) -> None:
    """Write briefing.md: what is due, new and flagged."""
    if morning and midnight:
        raise click.UsageError("Give --morning or --midnight, not both.")
    written = open_memory(**view).briefing(
        "midnight" if midnight else "morning", now=now, send=send
    )
    warn(written.warnings)
    report(as_json, written.to_dict(), written.text.rstrip("\n"))
    if written.sent:
        click.echo(f"Sent by {' and '.join(written.sent)}.", err=True)
    if written.failures:
        causes = " ".join(map(one_line, written.failures))
        raise click.ClickException(f"The briefing is written, but a delivery failed. {causes}")

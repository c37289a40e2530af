"""sync."""

from __future__ import annotations

import click

from memclaw.cli.options import json_option, open_memory
from memclaw.cli.terminal import report, warn


@click.command()
@click.option("--remote", metavar="URL", help="Use this git repository, now and from now on.")
@json_option
def sync(remote: str | None, as_json: bool) -> None:
    """Level this store with your other devices, through git."""
    outcome = open_memory().sync(remote)
    warn(outcome["warnings"])
    sent, received = len(outcome["sent"]), len(outcome["received"])
    report(
        as_json,
        outcome,
        f"Synced with {outcome['remote']}: files sent {sent:,}, received {received:,}."
        if sent or received
        else f"Already level with {outcome['remote']}.",
        *(f"Conflict: {describe_conflict(conflict)}" for conflict in outcome["conflicts"]),
    )


def describe_conflict(conflict: dict[str, str]) -> str:
    return (
        f"{conflict['path']} was edited on two devices; the other version is {conflict['copy']}. "
        "Delete the one you do not want."
    )

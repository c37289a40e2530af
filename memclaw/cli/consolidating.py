"""consolidate."""

from __future__ import annotations

import time
from datetime import datetime
from typing import Any

import click

from memclaw.cli.explaining import labelled
from memclaw.cli.options import Location, json_option, open_memory, parse_time
from memclaw.cli.terminal import say, say_json, warn
from memclaw.core.errors import MemclawError
from memclaw.engine import Memory
from memclaw.store.config import load_configuration
from memclaw.store.run_logs import report_rows

MAX_ROWS = 60
# Changes that are only counted, and those whose text says enough without their file's name.
_ROUTINE = ("log", "clues")
_TELLING = ("episode", "fact", "pending", "superseded")


@click.command()
@click.option("--all", "include_open", is_flag=True, help="Also take logs that are not quiet yet.")
@click.option("--reprocess", is_flag=True, help="Redo the episodes that you have not edited.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--watch", is_flag=True, help="Run again every consolidation.interval minutes.")
@click.option("--now", metavar="ISO", callback=parse_time, help="Run as of then.")
@json_option
@click.pass_obj
def consolidate(
    location: Location, /, watch: bool, now: datetime | None, as_json: bool, **options: Any
) -> None:
    """Turn logs into episodes and facts, and tidy up."""
    if watch and (now or options["reprocess"]):
        raise click.UsageError("--watch does not go with --now or --reprocess.")
    if not watch:
        report = open_memory().consolidate(now=now, **options)
        _show(report, as_json)
        raise SystemExit(1 if report["failures"] else 0)
    minutes = load_configuration(*location).settings.consolidation.interval
    while True:
        try:
            with Memory(location.store, config=location.config) as memory:
                _show(memory.consolidate(**options), as_json)
        except MemclawError as error:
            warn([str(error)])
        time.sleep(60 * minutes)


def _show(report: dict[str, Any], as_json: bool) -> None:
    warn((*report["warnings"], *report["failures"]))
    if as_json:
        say_json(report)
        return
    if report["dry_run"]:
        rows = list(report_rows(report | {"failures": []}))
    else:
        rows = _highlights(report["changes"])
        rows += report_rows(report | {"changes": [], "failures": []})
        if report["counts"].get("pending"):
            rows.append(("next", "memclaw review --all-scopes"))
        if report["changes"]:
            rows.append(("in full", report["log"]))
    say(*(line for label, text in rows for line in labelled(label, text)))


def _highlights(changes: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """In a long run, what replaced or contradicts a fact is not crowded out by the rest."""
    notable = [change for change in changes if change["kind"] not in _ROUTINE]
    if len(notable) > MAX_ROWS:
        notable.sort(key=lambda change: change["kind"] not in ("superseded", "pending"))
    rows = []
    for change in notable[:MAX_ROWS]:
        kind, detail = change["kind"], change["detail"]
        rows.append((kind, detail if kind in _TELLING else f"{change['path']}: {detail}"))
    return rows

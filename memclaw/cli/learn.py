"""The commands that learn from logs: consolidation, its schedule, and briefings."""

from __future__ import annotations

import time
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.explain import labelled_rows
from memclaw.cli.options import (
    Location,
    configuration,
    json_option,
    open_memory,
    parse_time,
    view_and_json_options,
)
from memclaw.cli.terminal import one_line, report, report_styled, warn
from memclaw.core.errors import FileError, MemclawError
from memclaw.memory import Memory
from memclaw.store.journal import report_rows

if TYPE_CHECKING:
    from memclaw.consolidate.run import StoreChange
    from memclaw.consolidate.steps import ConsolidationReport

MAX_ROWS = 60
# Changes that are only counted, and those whose text says enough without their file's name.
_ROUTINE = ("log", "clues")
_TELLING = ("episode", "fact", "pending", "superseded")


@click.command()
@click.option("--all", "include_open", is_flag=True, help="Also take conversations that may go on.")
@click.option("--reprocess", is_flag=True, help="Redo the episodes that you have not edited.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--watch", is_flag=True, help="Run again every consolidation.interval minutes.")
@click.option("--now", metavar="ISO", callback=parse_time, help="Run as of then.")
@json_option
@click.pass_obj
def consolidate(
    location: Location, /, watch: bool, now: datetime | None, as_json: bool, **options: Any
) -> None:
    """Turn logged conversations into memories and facts.

    It also merges duplicates and flags what is stale. `memclaw schedule` runs it for you.
    """
    if watch and (now or options["reprocess"]):
        raise click.UsageError("--watch does not go with --now or --reprocess.")
    if not watch:
        report = open_memory().consolidate(now=now, **options)
        _show(report, as_json)
        raise SystemExit(1 if report["failures"] else 0)
    minutes = configuration().settings.consolidation.interval
    while True:
        try:
            with Memory(location.store, config=location.config) as memory:
                _show(memory.consolidate(**options), as_json)
        except MemclawError as error:
            warn([str(error)])
        time.sleep(60 * minutes)


def _show(report: ConsolidationReport, as_json: bool) -> None:
    warn((*report["warnings"], *report["failures"]))
    if report["dry_run"]:
        rows = list(report_rows(report | {"failures": []}))
    else:
        rows = _highlights(report["changes"])
        rows += report_rows(report | {"changes": [], "failures": []})
        if report["counts"].get("pending"):
            rows.append(("next", "memclaw facts review --all-scopes"))
        if report["changes"] and report["log"]:
            rows.append(("in full", report["log"]))
    report_styled(as_json, report, labelled_rows(rows))


def _highlights(changes: list[StoreChange]) -> list[tuple[str, str]]:
    """In a long run, what replaced or contradicts a fact is not crowded out by the rest."""
    notable = [change for change in changes if change["kind"] not in _ROUTINE]
    if len(notable) > MAX_ROWS:
        notable.sort(key=lambda change: change["kind"] not in ("superseded", "pending"))
    rows: list[tuple[str, str]] = []
    for change in notable[:MAX_ROWS]:
        kind, detail = change["kind"], change["detail"]
        rows.append((kind, detail if kind in _TELLING else f"{change['path']}: {detail}"))
    return rows


@click.command()
@click.option("--install", is_flag=True, help="Install the job, or bring it up to date.")
@click.option("--remove", is_flag=True, help="Remove the job.")
@click.option(
    "--kind",
    type=click.Choice(["systemd", "cron", "launchd", "windows"]),
    help="The scheduler; by default this system's.",
)
@json_option
def schedule(install: bool, remove: bool, kind: str | None, as_json: bool) -> None:
    """Have this machine run consolidate regularly.

    Without --install or --remove it only prints the job.
    """
    from memclaw.consolidate.schedule import keys_out_of_reach, plan_job, usual_kind
    from memclaw.hosts.install.entries import memclaw_command

    if install and remove:
        raise click.UsageError("Give --install or --remove, not both.")
    root, settings, file, warnings = configuration()
    if install and not root.is_dir():
        fix = "Create one with `memclaw init`, or name yours with --store."
        raise FileError(root, "there is no store here", fix=fix)
    command = (*memclaw_command(root, file), "consolidate")
    kind, interval = kind or usual_kind(), settings.consolidation.interval
    job = plan_job(kind, root, command, interval)
    if job.minutes != interval and not remove:
        warnings += (f"{kind} cannot run every {interval:g} minutes; using {job.minutes}.",)
    if not remove:
        warnings += tuple(keys_out_of_reach(settings))
    warn(warnings)
    texts = job.texts()
    if install:
        action, changed = "install", job.install()
        state = "Installed" if changed else "Already installed:"
        lines = [f"{state} {job.name} ({kind}), which consolidates every {job.minutes} minutes."]
    elif remove:
        action, changed = "remove", job.remove()
        lines = [f"Removed {job.name}." if changed else f"No {kind} job is installed for {root}."]
    else:
        action, changed = "print", False
        shown = [f"# {place}\n{text}" if len(texts) > 1 else text for place, text in texts.items()]
        lines = ["\n".join(shown).rstrip("\n")]
    outcome = {"kind": kind, "name": job.name, "minutes": job.minutes, "command": command}
    report(as_json, outcome | {"files": texts, "action": action, "changed": changed}, *lines)
    if action == "print" and not as_json:
        click.echo("This only shows the job; --install installs it.", err=True)


@click.command()
@click.option("--morning", is_flag=True, help="Look ahead. This is the default.")
@click.option("--midnight", is_flag=True, help="Review the day.")
@click.option("--now", metavar="ISO", callback=parse_time, help="Write it as of then.")
@click.option("--send", is_flag=True, help="Also deliver it by mail or Telegram, as configured.")
@view_and_json_options
def briefing(
    morning: bool, midnight: bool, now: datetime | None, send: bool, as_json: bool, **view: Any
) -> None:
    """Sum up what is due, what is new and what needs a look.

    The text is also written to briefing.md in the store.
    """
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

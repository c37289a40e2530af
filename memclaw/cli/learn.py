"""The commands that learn from logs: episodes, facts, briefings and skills."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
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
from memclaw.cli.terminal import bold, one_line, report, report_styled, say, say_json, warn, wrapped
from memclaw.core.errors import FileError, MemclawError
from memclaw.core.scopes import GLOBAL
from memclaw.memory import Memory
from memclaw.store.journal import report_rows
from memclaw.store.pending import PendingFact

if TYPE_CHECKING:
    from memclaw.consolidate.run import StoreChange
    from memclaw.consolidate.steps import ConsolidationReport
    from memclaw.store.skills import Skill

MAX_ROWS = 60
# Changes that are only counted, and those whose text says enough without their file's name.
_ROUTINE = ("log", "clues")
_TELLING = ("episode", "fact", "pending", "superseded")
_DONE = {"accept": "Accepted", "reject": "Rejected", "supersede": "Superseded the old value with"}
_threshold = click.argument("threshold", metavar="[N]", required=False, type=click.IntRange(min=2))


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
            rows.append(("next", "memclaw review --all-scopes"))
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
@click.argument("action", type=click.Choice(["list", *_DONE]), default="list")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@view_and_json_options
def review(action: str, ids: tuple[str, ...], as_json: bool, **view: Any) -> None:
    """List the facts and rules that await review, or settle them.

    accept adds a fact beside what is known, supersede turns the old value into history, and
    reject drops the fact for good. An accepted rule goes into the snapshot.
    """
    if (action == "list") == bool(ids):
        raise click.UsageError("accept, reject and supersede take the ids that list shows.")
    memory = open_memory(**view)
    pending = memory.pending_facts()
    if ids:
        known = {one.id for one in pending}
        # An unknown id fails first, before anything has changed.
        ordered = sorted(dict.fromkeys(map(str.lower, ids)), key=lambda id: id in known)
        settled = [memory.review(id, action) for id in ordered]
        lines = (f"{_DONE[action]} {one_line(one.statement)}" for one in settled)
        report(as_json, {"action": action, "facts": [one.to_dict() for one in settled]}, *lines)
    elif as_json:
        say_json({"pending": [one.to_dict() for one in pending]})
    elif pending:
        say(*(line for one in pending for line in _lines(one)))
        say("Settle them with: memclaw review accept|reject|supersede ID...")
    else:
        say("No facts in view await review.")


def _lines(fact: PendingFact) -> Iterator[str]:
    margin = " " * (len(fact.id) + 2)
    yield from wrapped(fact.statement, f"{bold(fact.id)}  ")
    notes = (fact.reason, fact.added, fact.scope if fact.scope != GLOBAL else None)
    yield from wrapped(" · ".join(filter(None, notes)), margin)
    if fact.quote:
        yield from wrapped(fact.quote, f"{margin}│ ")
    if fact.source:
        yield from wrapped(fact.source, margin, fg="cyan")
    yield ""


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
    """Print or install a job that consolidates at intervals."""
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


@click.command()
@_threshold
@view_and_json_options
def patterns(threshold: int | None, as_json: bool, **view: Any) -> None:
    """List sequences of actions that the logs repeat.

    Each stands in at least N tasks; the default is consolidation.skillThreshold.
    """
    found = open_memory(**view).patterns(threshold)
    lines = []
    for pattern in found:
        lines += wrapped(" → ".join(pattern.actions), f"{len(pattern.tasks):>5}×  ", bold=True)
        lines += wrapped(f"{pattern.scope} · last in {pattern.sources[-1]}", " " * 8, dim=True)
    nothing = "No sequence of actions repeats that often. Reading and editing do not count."
    report_styled(as_json, {"patterns": [one.to_dict() for one in found]}, lines or [nothing])


@click.command("compile")
@_threshold
@view_and_json_options
def compile_skills(threshold: int | None, as_json: bool, **view: Any) -> None:
    """Draft a skill for each new pattern.

    Each stands in at least N tasks; the default is consolidation.skillThreshold.
    """
    drafts = open_memory(**view).compile_skills(threshold)
    _show_skills(drafts, as_json, "No new pattern to draft. `memclaw patterns` shows what repeats.")
    if drafts and not as_json:
        say("Read each draft, then: memclaw approve-skill NAME, or reject-skill NAME")


@click.command()
@view_and_json_options
def skills(as_json: bool, **view: Any) -> None:
    """List the skills, with their status."""
    _show_skills(
        open_memory(**view).skills(), as_json, "No skills yet. `memclaw compile` drafts them."
    )


@click.command("approve-skill")
@click.argument("name")
@view_and_json_options
def approve_skill(name: str, as_json: bool, **view: Any) -> None:
    """Let a skill be recalled. memclaw never runs one."""
    skill = open_memory(**view).review_skill(name, approve=True)
    report(as_json, skill.to_dict(), f"Approved {skill.path}. It is recalled from now on.")


@click.command("reject-skill")
@click.argument("name")
@view_and_json_options
def reject_skill(name: str, as_json: bool, **view: Any) -> None:
    """Keep a skill from being recalled or drafted again."""
    skill = open_memory(**view).review_skill(name, approve=False)
    report(as_json, skill.to_dict(), f"Rejected {skill.path}. The file stays, but is not recalled.")


def _show_skills(listed: Sequence[Skill], as_json: bool, when_empty: str) -> None:
    warn(skill.problem for skill in listed if skill.problem)
    lines = []
    for skill in listed:
        lines += wrapped(f"{skill.name} ({skill.status})", bold=True)
        if about := skill.description or ", ".join(skill.triggers):
            lines += wrapped(about, "    ")
        lines += wrapped(f"{skill.path} · {skill.scope}", "    ", dim=True)
    report_styled(as_json, {"skills": [skill.to_dict() for skill in listed]}, lines or [when_empty])

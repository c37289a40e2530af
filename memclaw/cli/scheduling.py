"""schedule."""

from __future__ import annotations

import click

from memclaw.cli.options import json_option
from memclaw.cli.terminal import report, warn
from memclaw.core.errors import FileError
from memclaw.store.config import load_configuration


@click.command()
@click.option("--install", is_flag=True, help="Install the job, or bring it up to date.")
@click.option("--remove", is_flag=True, help="Remove the job.")
@click.option(
    "--kind",
    type=click.Choice(["systemd", "cron", "launchd", "windows"]),
    help="The scheduler; by default this system's.",
)
@json_option
@click.pass_context
def schedule(
    ctx: click.Context, install: bool, remove: bool, kind: str | None, as_json: bool
) -> None:
    """Print or install a job that consolidates at intervals."""
    from memclaw.hosts.install.commands import memclaw_command
    from memclaw.learning.scheduling import plan_job, usual_kind

    if install and remove:
        raise click.UsageError("Give --install or --remove, not both.")
    root, settings, file, warnings = load_configuration(ctx.obj.store, ctx.obj.config)
    if install and not root.is_dir():
        fix = "Create one with `memclaw init`, or name yours with --store."
        raise FileError(root, "there is no store here", fix=fix)
    command = (
        *memclaw_command(root, None if file == root / "config.yaml" else file),
        "consolidate",
    )
    kind, interval = kind or usual_kind(), settings.consolidation.interval
    job = plan_job(kind, root, command, interval)
    if job.minutes != interval and not remove:
        warnings += (f"{kind} cannot run every {interval:g} minutes; using {job.minutes}.",)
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

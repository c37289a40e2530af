"""install and uninstall."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import click

from memclaw.cli.options import Location, json_option, open_memory, together
from memclaw.cli.terminal import report, warn
from memclaw.core.errors import missing_extra
from memclaw.hosts.install import HOSTS
from memclaw.hosts.install.changes import Change, apply_changes
from memclaw.hosts.install.commands import memclaw_command
from memclaw.hosts.install.host import Setup
from memclaw.hosts.install.planning import plan_install, plan_uninstall
from memclaw.store.config import load_configuration

_host_options = together(
    click.argument("name", type=click.Choice(list(HOSTS))),
    click.option("--dry-run", is_flag=True, help="Show the changes and make none."),
    json_option,
)


@click.command()
@_host_options
@click.pass_obj
def install(location: Location, name: str, dry_run: bool, as_json: bool) -> None:
    """Give an agent this memory.

    Adds hooks to the agent's settings, after a backup. Run it again when memclaw or the store
    has moved.
    """
    host = HOSTS[name]()
    root, settings, config, config_warnings = load_configuration(location.store, location.config)
    command = memclaw_command(root, None if config == root / "config.yaml" else config)
    setup = Setup(command, find_spec("mcp") is not None, settings.disable_default_memory)
    plan = plan_install(host, setup)
    warnings = [*config_warnings, *plan.warnings]
    if not dry_run:
        memory = open_memory()
        memory.init()
        apply_changes(plan.changes)
        warnings = list(dict.fromkeys([*warnings, *memory.index()["warnings"]]))
    warn(warnings)
    steps = list(host.next_steps)
    if not setup.with_mcp and not host.copies:
        steps.append(missing_extra("Letting the agent search by itself", "mcp"))
    state = "is installed" if plan.changes else "was already installed"
    summary = [
        f"memclaw {state} for {host.title}, with the store at {root}",
        *[f"{host.title}'s own memory is off."] * setup.disable_default_memory,
        "",
        "Next:",
        *(f"  {step}" for step in steps),
    ]
    details = {"host": name, "store": str(root), "warnings": warnings, "next_steps": steps}
    _report(plan.changes, details, summary, dry_run=dry_run, as_json=as_json)


@click.command()
@_host_options
def uninstall(name: str, dry_run: bool, as_json: bool) -> None:
    """Take memclaw out of an agent's settings. Memories stay."""
    host = HOSTS[name]()
    changes = plan_uninstall(host).changes
    if not dry_run:
        apply_changes(changes)
    summary = (
        f"memclaw is removed from {host.title}; restart it. Your memories are untouched."
        if changes
        else f"memclaw is not installed for {host.title} in {host.folder}"
    )
    _report(changes, {"host": name}, [summary], dry_run=dry_run, as_json=as_json)


def _report(
    changes: list[Change],
    details: dict[str, Any],
    summary: list[str],
    *,
    dry_run: bool,
    as_json: bool,
) -> None:
    files = [
        {"path": str(change.path), "role": change.role, "action": change.action}
        | ({"diff": change.diff()} if dry_run else {})
        for change in changes
    ]
    if dry_run:
        lines = [f"would {file['action']} {file['path']}" for file in files]
        lines += [f"\n{file['diff']}" for file in files if file["diff"]]
        lines.append("\nDry run: nothing was written." if files else "Nothing would change.")
    else:
        lines = [*(f"{file['action']}d {file['path']}" for file in files), *summary]
    outcome = details | {"dry_run": dry_run, "changed": bool(changes), "files": files}
    report(as_json, outcome, *lines)

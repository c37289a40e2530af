"""The commands that connect agents to a store, and show its snapshot."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.options import (
    TextCommand,
    configuration,
    json_option,
    open_memory,
    text_of,
    together,
    view_and_json_options,
    view_options,
)
from memclaw.cli.terminal import one_line, report, warn
from memclaw.core.errors import MemclawError, missing_extra
from memclaw.hosts.registry import BUILT_IN, Feature, find_host, host_names, load_host
from memclaw.memory import Memory
from memclaw.store.switches import CAPTURE, host_saves_nothing
from memclaw.text.tokens import count_tokens

if TYPE_CHECKING:
    from memclaw.hosts.importer import ImportReport
    from memclaw.hosts.install.entries import Installation
    from memclaw.hosts.install.files import FileChange
_PLACES_SHOWN = 3


class _HostChoice(click.Choice[str]):
    """Looks for plug-ins only when it must, which keeps them out of all other commands."""

    def __init__(self, feature: Feature, *, case_sensitive: bool = True) -> None:
        self._feature, self.case_sensitive = feature, case_sensitive

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(host_names(self._feature))

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value in BUILT_IN and getattr(load_host(value), self._feature):
            return str(value)
        return super().convert(value, param, ctx)


# Only its help is ever used: `main` runs hooks before click is imported.
@click.command()
@click.argument("host", type=_HostChoice("hook"))
def hook(host: str) -> None:
    """Answer an agent's hook: JSON in, JSON out, always exit 0.

    before-llm reads {"prompt", "cwd"?, "conversation"?, "history"?} and prints {"context": TEXT}.
    The others speak their host's own protocol; `memclaw install` sets them up.
    """


_host_options = together(
    click.argument("name", type=_HostChoice("install")),
    click.option("--dry-run", is_flag=True, help="Show the changes and make none."),
    json_option,
)


@click.command()
@_host_options
def install(name: str, dry_run: bool, as_json: bool) -> None:
    """Give an agent this memory.

    Adds hooks to the agent's settings, after a backup. Run it again when memclaw or the store
    has moved.
    """
    from memclaw.hosts.install.entries import Setup, memclaw_command
    from memclaw.hosts.install.files import apply_changes
    from memclaw.hosts.install.plan import plan_install

    host = _installation(name)
    root, settings, config, config_warnings = configuration()
    command = memclaw_command(root, config)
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
    _report(as_json, plan.changes, details, summary, dry_run=dry_run)


@click.command()
@_host_options
def uninstall(name: str, dry_run: bool, as_json: bool) -> None:
    """Take memclaw out of an agent's settings. Memories stay."""
    from memclaw.hosts.install.files import apply_changes
    from memclaw.hosts.install.plan import plan_uninstall

    host = _installation(name)
    changes = plan_uninstall(host).changes
    if not dry_run:
        apply_changes(changes)
    summary = (
        f"memclaw is removed from {host.title}; restart it. Your memories are untouched."
        if changes
        else f"memclaw is not installed for {host.title} in {host.folder}"
    )
    _report(as_json, changes, {"host": name}, [summary], dry_run=dry_run)


def _installation(name: str) -> Installation:
    describe = find_host(name, "install").install
    assert describe is not None
    return describe()


def _report(
    as_json: bool,
    changes: list[FileChange],
    details: dict[str, Any],
    summary: list[str],
    *,
    dry_run: bool,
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


@click.command("import")
@click.argument("kind", type=_HostChoice("history", case_sensitive=False))
@click.argument("path")
@json_option
def import_history(kind: str, path: str, as_json: bool) -> None:
    """Bring in another tool's history and memory files.

    PATH is a file or a folder, such as ~/.claude, ~/.codex or an export's ZIP. It is only read,
    and a second run adds nothing.
    """
    outcome = open_memory().import_history(kind, path)
    report(as_json, outcome.to_dict(), *_lines(outcome))


def _lines(outcome: ImportReport) -> Iterator[str]:
    turns = f"{_some(outcome.turns, 'turn')} of {_some(outcome.conversations, 'conversation')}"
    parts = (
        (outcome.turns, turns),
        (outcome.instructions, _some(outcome.instructions, "standing instruction")),
        (outcome.memories, _some(outcome.memories, "note")),
        (outcome.updated, _some(outcome.updated, "changed note")),
    )
    added = ", ".join(text for count, text in parts if count) or "nothing new"
    known = f"; {outcome.known:,} already in the store" if outcome.known else ""
    yield f"Read {_some(outcome.files, 'file')} and imported {added}{known}."
    if set(outcome.scopes) - {"global"}:
        yield f"Scopes: {', '.join(outcome.scopes)}"
    for reason, total, places in outcome.skipped:
        yield f"Skipped {total:,}: {reason}"
        yield from (f"  {place}" for place in places[:_PLACES_SHOWN])
        if total > _PLACES_SHOWN:
            yield f"  and {total - _PLACES_SHOWN:,} more"
    if outcome.turns + outcome.memories > 1000:
        yield "Run `memclaw index` now, so that the next query need not wait for it."


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@click.group(invoke_without_command=True)
@view_and_json_options
@click.pass_context
def snapshot(ctx: click.Context, /, as_json: bool, **view: Any) -> None:
    """Show or edit what every conversation starts with.

    The subcommands edit FILE, which is memory or user.
    """
    if ctx.invoked_subcommand is None:
        text = open_memory(**view).snapshot()
        shown = text or 'The snapshot is empty. Try: memclaw snapshot add user "Prefers tea"'
        report(as_json, {"text": text, "tokens": count_tokens(text)}, shown)


@snapshot.command("add", cls=TextCommand)
@click.argument("file")
@click.argument("text", nargs=-1, required=True)
@json_option
def _add(file: str, text: tuple[str, ...], as_json: bool) -> None:
    """Add TEXT as an entry of FILE (memory or user)."""
    _report_entries(as_json, open_memory().edit_snapshot(file, "add", text_of(text)))


@snapshot.command("replace", cls=TextCommand)
@click.argument("file")
@click.argument("old")
@click.argument("text", nargs=-1, required=True)
@json_option
def _replace(file: str, old: str, text: tuple[str, ...], as_json: bool) -> None:
    """Replace the whole entry that holds OLD with TEXT."""
    _report_entries(as_json, open_memory().edit_snapshot(file, "replace", text_of(text), old=old))


@snapshot.command("remove", cls=TextCommand)
@click.argument("file")
@click.argument("old", nargs=-1, required=True)
@json_option
def _remove(file: str, old: tuple[str, ...], as_json: bool) -> None:
    """Move the entry that holds OLD to archive/."""
    _report_entries(as_json, open_memory().edit_snapshot(file, "remove", old=text_of(old)))


def _report_entries(as_json: bool, entries: list[str]) -> None:
    group = click.get_current_context().parent
    as_json = as_json or bool(group and group.params["as_json"])
    lines = [f"- {one_line(entry)}" for entry in entries] or ["No entries are left."]
    report(as_json, {"entries": entries}, *lines)


@click.command()
@view_options
@click.pass_context
def mcp(ctx: click.Context, /, **view: Any) -> None:
    """Serve the memory tools to an agent over stdio."""
    if find_spec("mcp") is None:
        raise MemclawError(missing_extra("The MCP server", "mcp"))
    from memclaw.mcp.handshake import shake_hands
    from memclaw.mcp.tools import define_tools

    if host_saves_nothing():  # so that no query of this run is noted either
        os.environ[CAPTURE] = "0"
    cwd = os.environ.get("CLAUDE_PROJECT_DIR") or None
    tools = define_tools(partial(Memory, ctx.obj.store, config=ctx.obj.config, cwd=cwd, **view))
    earlier = shake_hands(tools, sys.stdin.buffer, sys.stdout.buffer)
    from memclaw.mcp.server import serve

    serve(tools, earlier)

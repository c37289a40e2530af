"""The commands that enter memclaw in agents' settings, and take it out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.host_choice import HostChoice
from memclaw.cli.importing import import_lines
from memclaw.cli.options import configuration, json_option, open_memory
from memclaw.cli.terminal import confirm, one_line, printable, report, say, say_json, warn
from memclaw.core.errors import MemclawError, missing_extra
from memclaw.hosts.registry import find_host

if TYPE_CHECKING:
    from memclaw.hosts.importer import ImportReport
    from memclaw.hosts.install.discovery import Agent
    from memclaw.hosts.install.entries import Installation, Setup
    from memclaw.hosts.install.files import FileChange
    from memclaw.memory import Memory

_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
_DRY_RUN = "Dry run: nothing was written."
_MCP_STEP = missing_extra("Letting the agent search by itself", "mcp")


@click.command()
@click.argument("name", type=HostChoice("install"), required=False)
@_dry_run_option
@click.option("--yes", "-y", is_flag=True, help="Without a name: agree to every question.")
@click.option("--no-import", is_flag=True, help="Without a name: import no history.")
@json_option
def install(name: str | None, dry_run: bool, yes: bool, no_import: bool, as_json: bool) -> None:
    """Give an agent this memory.

    Adds hooks to the agent's settings, after a backup. Run it again when memclaw or the store
    has moved.

    Without a name it finds the agents on this machine, shows what would change, and asks for each
    whether to install and whether to import its history.
    """
    from memclaw.hosts.install.entries import THROW_AWAY, Setup, is_throw_away, memclaw_command

    root, settings, config, config_warnings = configuration()
    command = memclaw_command(root, config)
    setup = Setup(command, find_spec("mcp") is not None, settings.disable_default_memory)
    warnings = list(config_warnings)
    if is_throw_away(command[0]):
        warnings.append(f"The hooks will run {command[0]}, which {THROW_AWAY}")
    if name:
        _install_one(name, setup, warnings, dry_run=dry_run, as_json=as_json)
    else:
        _install_all(
            setup, warnings, dry_run=dry_run, asks=not yes, imports=not no_import, as_json=as_json
        )


def _install_one(
    name: str, setup: Setup, warnings: list[str], *, dry_run: bool, as_json: bool
) -> None:
    from memclaw.hosts.install.files import apply_changes
    from memclaw.hosts.install.plan import plan_install

    host = _installation(name)
    root, plan = configuration().root, plan_install(host, setup)
    warnings = [*warnings, *plan.warnings]
    if not dry_run:
        memory = open_memory()
        memory.init()
        apply_changes(plan.changes)
        warnings = list(dict.fromkeys([*warnings, *memory.index()["warnings"]]))
    warn(warnings)
    steps = _next_steps(host, setup)
    state = "is installed" if plan.changes else "was already installed"
    has_switch = any(file.memory_switch for file in host.settings)
    summary = [
        f"memclaw {state} for {host.title}, with the store at {root}",
        *[f"{host.title}'s own memory is off."] * (setup.disable_default_memory and has_switch),
        "",
        "Next:",
        *(f"  {step}" for step in steps),
    ]
    details = {"host": name, "store": str(root), "warnings": warnings, "next_steps": steps}
    _report(as_json, plan.changes, details, summary, dry_run=dry_run)


def _install_all(
    setup: Setup, warnings: list[str], *, dry_run: bool, asks: bool, imports: bool, as_json: bool
) -> None:
    from memclaw.hosts.install.discovery import find_agents

    root = configuration().root
    agents, absent, problems = find_agents(root)
    jobs = [_Job(agent, setup, imports=imports) for agent in agents]
    warnings = [*warnings, *problems]
    warn(warnings)
    if jobs and (not as_json or (asks and not dry_run)):
        shown = [line for job in jobs for line in (*job.proposal(diffs=dry_run), "")]
        shown += [f"Not found: {', '.join(absent)}"] * bool(absent)
        click.echo(printable("\n".join([*shown, f"The store is at {root}", ""])), err=as_json)
    if not dry_run:
        # Every answer comes first, so that breaking off leaves nothing half done.
        for job in jobs if asks else ():
            job.ask()
        late = [text for text in _carry_out(jobs) if text not in warnings]
        warn([*late, *(text for job in jobs for text in job.warnings)])
        warnings += late
    if as_json:
        hosts = [job.to_dict(dry_run=dry_run) for job in jobs]
        outcome = {"store": str(root), "dry_run": dry_run, "hosts": hosts, "not_found": absent}
        say_json(outcome | {"warnings": warnings})
    elif jobs:
        say(*map(printable, [_DRY_RUN] if dry_run else _summary(jobs)))
    if not jobs:
        raise MemclawError(
            "No agent was found on this machine. Start yours once, or name it: "
            f"memclaw install {' | '.join(absent)}"
        )
    if failed := [job.title for job in jobs if job.error]:
        raise MemclawError(f"Failed for {', '.join(failed)}. Mend that and run the command again.")


class _Job:
    """One agent's part in an install without a name. Its failure stops no other."""

    def __init__(self, agent: Agent, setup: Setup, *, imports: bool) -> None:
        self._agent, self._setup, self.title = agent, setup, agent.installation.title
        self.changes: list[FileChange] = []
        self.warnings: list[str] = []
        self.error: str | None = None
        self.imported: ImportReport | None = None
        self.status = "failed"
        with self._noting_failure():
            self._plan()
            self.status = "planned" if self.changes else "already installed"
        self.installs = not self.error
        self.imports = imports and self.installs and agent.history is not None

    def proposal(self, *, diffs: bool) -> Iterator[str]:
        yield f"{self.title}, in {self._agent.installation.folder}"
        if self.error:
            yield f"  cannot be installed: {self.error}"
        elif not self.changes:
            yield "  memclaw is already installed"
        elif self._setup.disable_default_memory:
            yield "  turn its own memory off"
        yield from (f"  {change.action} {change.path}" for change in self.changes)
        if self.imports:
            yield f"  import its history from {self._agent.history}"
        if diffs:
            yield from (f"  warning: {one_line(text)}" for text in self.warnings)
            yield from (f"\n{diff}" for change in self.changes if (diff := change.diff()))

    def ask(self) -> None:
        if self.changes and not confirm(f"Install memclaw for {self.title}?", default=True):
            self.installs, self.status, self.changes, self.warnings = False, "declined", [], []
        self.imports = self.imports and confirm(f"Import the history of {self.title}?")

    def install(self) -> None:
        from memclaw.hosts.install.files import apply_changes

        self.installs, self.status = False, "failed"
        with self._noting_failure():
            # A running agent may have saved its settings while the questions were open.
            self._plan()
            changes, self.changes = self.changes, []
            apply_changes(changes)
            self.installs, self.changes = True, changes
            self.status = "installed" if changes else "already installed"

    def import_history(self, memory: Memory) -> None:
        from memclaw.hosts.importer import NothingToImportError

        with self._noting_failure():
            try:
                self.imported = memory.import_history(self._agent.name)
            except NothingToImportError as error:
                self.warnings.append(str(error))

    def next_steps(self) -> list[str]:
        steps = _next_steps(self._agent.installation, self._setup) if self.installs else []
        is_left = self._agent.history and not self.imports
        return [step for step in steps if is_left or "memclaw import " not in step]

    def to_dict(self, *, dry_run: bool) -> dict[str, Any]:
        return {
            "host": self._agent.name,
            "status": self.status,
            "error": self.error,
            "files": _files(self.changes, dry_run=dry_run),
            "history": self._agent.history and str(self._agent.history),
            "imported": self.imported.to_dict() if self.imported else None,
            "warnings": self.warnings,
            "next_steps": self.next_steps(),
        }

    def _plan(self) -> None:
        from memclaw.hosts.install.plan import plan_install

        self.changes = []
        self.changes, self.warnings = plan_install(self._agent.installation, self._setup)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except MemclawError as error:
            self.error = str(error)
        except Exception as error:  # a plug-in's code may raise anything
            self.error = f"{type(error).__name__}: {error}"


def _carry_out(jobs: list[_Job]) -> list[str]:
    """Returns the warnings of the index."""
    if not any(job.installs or job.imports for job in jobs):
        return []
    memory = open_memory()
    memory.init()
    for job in jobs:
        if job.installs:
            job.install()
    # After every install, since an import can take long enough to be broken off.
    for job in jobs:
        if job.imports:
            job.import_history(memory)
    return list(memory.index()["warnings"])


def _summary(jobs: list[_Job]) -> Iterator[str]:
    for job in jobs:
        yield f"{job.title}: {job.status}"
        if job.imported:
            yield from (f"  {line}" for line in import_lines(job.imported))
        if job.error:
            yield f"  {job.error}"
    if steps := [step for job in jobs for step in job.next_steps()]:
        yield "\nNext:"
        # A step that agents share stands where the last of them has it.
        yield from (f"  {step}" for at, step in enumerate(steps) if step not in steps[at + 1 :])


@click.command()
@click.argument("name", type=HostChoice("install"))
@_dry_run_option
@json_option
def uninstall(name: str, dry_run: bool, as_json: bool) -> None:
    """Take memclaw out of an agent's settings. Memories stay."""
    from memclaw.hosts.install.files import apply_changes
    from memclaw.hosts.install.plan import plan_uninstall

    host = _installation(name)
    changes, warnings = plan_uninstall(host)
    if not dry_run:
        apply_changes(changes)
    warn(warnings)
    summary = (
        f"memclaw is removed from {host.title}; restart it. Your memories are untouched."
        if changes
        else f"memclaw is not installed for {host.title} in {host.folder}"
    )
    _report(as_json, changes, {"host": name, "warnings": warnings}, [summary], dry_run=dry_run)


def _installation(name: str) -> Installation:
    describe = find_host(name, "install").install
    assert describe is not None
    return describe()


def _next_steps(host: Installation, setup: Setup) -> list[str]:
    from memclaw.doctor.findings import CommandLine

    doctor = CommandLine.of(configuration())("doctor")
    extra = [_MCP_STEP] * (not setup.with_mcp and not host.copies)
    return [*host.next_steps, *extra, f"Check that it all works: {doctor}"]


def _files(changes: list[FileChange], *, dry_run: bool) -> list[dict[str, str]]:
    return [
        {"path": str(change.path), "role": change.role, "action": change.action}
        | ({"diff": change.diff()} if dry_run else {})
        for change in changes
    ]


def _report(
    as_json: bool,
    changes: list[FileChange],
    details: dict[str, Any],
    summary: list[str],
    *,
    dry_run: bool,
) -> None:
    files = _files(changes, dry_run=dry_run)
    if dry_run:
        lines = [f"would {file['action']} {file['path']}" for file in files]
        lines += [f"\n{file['diff']}" for file in files if file["diff"]]
        lines.append(f"\n{_DRY_RUN}" if files else "Nothing would change.")
    else:
        lines = [*(f"{file['action']}d {file['path']}" for file in files), *summary]
    outcome = details | {"dry_run": dry_run, "changed": bool(changes), "files": files}
    report(as_json, outcome, *lines)

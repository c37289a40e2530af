"""Checks each host of the registry: its hooks as installed, and then as they run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from memclaw.core.errors import FileError, missing_extra
from memclaw.doctor.activity import Activity
from memclaw.doctor.claude import CLAUDE, find_plugin, project_settings
from memclaw.doctor.entries import (
    Entry,
    as_installed,
    differing_keys,
    entries_for,
    has_wrapper,
    place_of,
    reshaped_hooks,
    variables_in,
)
from memclaw.doctor.findings import (
    FAULT,
    NOTE,
    OK,
    CommandLine,
    Finding,
    counted,
    is_same_place,
    some_of,
)
from memclaw.doctor.trials import HOOK_PATIENCE, LateError, TrialError, Trials
from memclaw.hosts.install.discovery import is_present
from memclaw.hosts.install.entries import Caution, Installation, Setup, Table, look_up
from memclaw.hosts.install.files import SettingsDocument, read_if_present
from memclaw.hosts.install.plan import RECEIPTS_FILE, parse_receipts, run_check
from memclaw.hosts.registry import find_host
from memclaw.store.config import Configuration
from memclaw.store.projects import working_directory
from memclaw.store.switches import CAPTURE, OFF, UNTIL_MENDED, is_no, is_yes, off_file_warnings


class AgentChecks:
    def __init__(
        self, configuration: Configuration, command: CommandLine, trials: Trials, *, can_try: bool
    ) -> None:
        self.configuration, self.command = configuration, command
        self.trials, self.can_try = trials, can_try
        self._agents: list[_Agent] = []
        # The hosts that are set up for this store, whether or not they work.
        self.connected: list[str] = []
        # The others, each of which has one finding that says why.
        self.left_out: list[str] = []

    def check_host(self, name: str) -> Iterator[Finding]:
        describe = find_host(name, "install").install
        if describe and is_present(installation := describe()):
            self._agents.append(agent := _Agent(self, name, installation))
            yield from agent.check()

    def check_any(self) -> Iterator[Finding]:
        if not self._agents:
            message = "No agent was found on this machine. Start yours once, and then connect it."
            yield Finding(NOTE, message, self.command("install"))

    def check_servers(self) -> Iterator[Finding]:
        """Hosts mostly share one command, which is started once."""
        users: dict[tuple[str, ...], list[_Agent]] = {}
        for agent in (agent for agent in self._agents if agent.is_sound):
            for server in agent.servers:
                if server.table.get("enabled") is False or server.table.get("disabled") is True:
                    yield Finding(NOTE, f"{agent.title}'s settings turn memclaw's server off.")
                else:
                    users.setdefault(server.words, []).append(agent)
            if not agent.servers and agent.takes_server():
                if find_spec("mcp"):
                    message = f"{agent.title} has no entry for the server, so it cannot search."
                    yield Finding(NOTE, message, agent.install)
                else:
                    yield Finding(NOTE, missing_extra("Letting the agent search by itself", "mcp"))
        for words, agents in users.items() if self.can_try else ():
            titles = some_of(agent.title for agent in agents)
            try:
                tools = self.trials.try_server(Entry(words, None, {}))
                yield Finding(OK, f"{counted(tools, 'tool')} for {titles}")
            except TrialError as error:
                # The plugin starts a server whether or not the user wants one.
                level = NOTE if all(agent.is_by_plugin for agent in agents) else FAULT
                yield Finding(level, f"The server of {titles} {error}")


class _Agent:
    def __init__(self, checks: AgentChecks, name: str, installation: Installation) -> None:
        self._checks, self._name, self._installation = checks, name, installation
        self.title, self.install = installation.title, checks.command("install", name)
        self._settings: dict[Path, Table] = {}
        self.servers: list[Entry] = []
        # Whether its hooks start a memclaw that opens this store.
        self.is_sound = self.is_by_plugin = False

    def check(self) -> Iterator[Finding]:
        was_installed = os.path.exists(self._installation.folder / RECEIPTS_FILE)
        try:
            for file in self._installation.settings:
                document = SettingsDocument(file.path, file.syntax, read_if_present(file.path))
                self._settings[file.path] = document.data
        except FileError as error:
            message = str(error).replace("Nothing was changed. ", "")
            yield Finding(FAULT, message) if was_installed else self._left_out(message, None)
            return
        everything = list(self._settings.values())
        hooks = entries_for(everything, "hook", self._name)
        self.servers = entries_for(everything, "mcp")
        folder = self._installation.folder
        plugin = find_plugin(folder, everything[0]) if self._name == CLAUDE else None
        if hooks:
            yield from self._check_hooks(hooks)
            if plugin and plugin.is_enabled and self.is_sound:
                yield Finding(OK, f"The plugin {plugin.name} stands back for the installed hooks.")
        elif plugin and plugin.is_enabled:
            self.is_by_plugin = True
            self.servers = self.servers or [Entry(("memclaw", "mcp"), None, {})]
            yield from plugin.problems()
            yield from self._check_hooks([plugin.hook]) if plugin.hook else ()
        elif plugin:
            yield self._left_out(f"The plugin {plugin.name} is off.", plugin.command("enable"))
        elif has_wrapper([*everything, *self._project_settings.values()], self._name):
            self._checks.connected.append(self._name)
            activity = Activity.of(self._checks.configuration.root, self._name)
            yield Finding(NOTE, f"A hook of your own is not tried, and {activity.last_fired}.")
        elif was_installed:
            message = f"memclaw was installed, but its hooks are gone from {self.title}'s settings."
            yield Finding(FAULT, message, self.install)
        else:
            yield self._left_out(f"{self.title} is here, but does not use memclaw.", self.install)

    def takes_server(self) -> bool:
        setup = Setup(("memclaw",), with_mcp=True)
        fresh = [as_installed(file, {}, setup)[0] for file in self._installation.settings]
        return bool(entries_for(fresh, "mcp"))

    def _left_out(self, message: str, fix: str | None) -> Finding:
        self._checks.left_out.append(self._name)
        return Finding(NOTE, message, fix)

    @cached_property
    def _project_settings(self) -> dict[Path, Table]:
        return project_settings(self._installation.folder) if self._name == CLAUDE else {}

    def _check_hooks(self, hooks: list[Entry]) -> Iterator[Finding]:
        places = [place_of(hook.command, self._variables(hook)) for hook in hooks]
        own = (self._checks.configuration.root, self._checks.configuration.file)
        if not (ours := [place for place in places if all(map(is_same_place, place, own))]):
            yield self._elsewhere(*places[0])
            return
        self._checks.connected.append(self._name)
        hook = hooks[places.index(ours[0])]
        if obstacle := self._checks.trials.obstacle(hook.command):
            subject = "The plugin runs" if self.is_by_plugin else "The hooks run"
            yield Finding(FAULT, f"{subject} {obstacle}", self.install)
            return
        self.is_sound = True
        findings = [*self._check_settings(hook), *self._check_switches(hook)]
        if self._checks.can_try:
            findings += self._try(hook, hooks)
        is_broken = any(finding.level == FAULT for finding in findings)
        yield from (finding for finding in findings if finding.level == OK and not is_broken)
        yield from (finding for finding in findings if finding.level != OK)

    def _elsewhere(self, store: Path, config: Path) -> Finding:
        if not store.is_dir():
            message = f"The hooks name the store {store}, which is not there. Point them here."
            return Finding(FAULT, message, self.install)
        is_same_store = is_same_place(store, self._checks.configuration.root)
        other = f"config, {config}" if is_same_store else f"store, {store}"
        named = ("--config", str(config)) * (config != store / "config.yaml")
        doctor = self._checks.command._replace(location=("--store", str(store), *named))("doctor")
        message = f"The hooks use another {other}, which `{doctor}` checks. Or point them here."
        return self._left_out(message, self.install)

    def _check_settings(self, hook: Entry) -> Iterator[Finding]:
        """Against what `install` would write for the command that the hooks have."""
        installation, setup = self._installation, Setup(hook.command, bool(self.servers))
        for file in installation.settings:
            wanted, warnings = as_installed(file, data := self._settings[file.path], setup)
            for warning in warnings:
                level = NOTE if isinstance(warning, Caution) else FAULT
                yield Finding(level, f"{file.path}: {warning}")
            if self.is_by_plugin:
                continue
            for level, effect in reshaped_hooks(data, self._name):
                yield Finding(level, f"{file.path}: {effect}")
            if has_wrapper(data, self._name):
                own = "a line of your own runs the hook too. It is neither tried nor counted."
                yield Finding(NOTE, f"{file.path}: {own}")
            if keys := some_of(differing_keys(data, wanted)):
                yield Finding(FAULT, f"{file.path}: missing or out of date: {keys}.", self.install)
            if file.memory_switch and self._checks.configuration.settings.disable_default_memory:
                key, off = file.memory_switch
                if look_up(data, key) != off:
                    message = f"disableDefaultMemory is set, but {self.title}'s own memory is on."
                    yield Finding(NOTE, message, self.install)
        for copy, source in installation.copies:
            if (content := read_if_present(copy)) != read_if_present(source):
                state = "is missing" if content is None else "is not that of this memclaw"
                yield Finding(FAULT, f"The plugin's file {copy} {state}.", self.install)
        yield from (Finding(FAULT, text) for text in run_check(installation.check, installation))
        try:
            parse_receipts(path := installation.folder / RECEIPTS_FILE, read_if_present(path))
        except FileError as error:
            yield Finding(NOTE, str(error))

    def _check_switches(self, hook: Entry) -> Iterator[Finding]:
        for path, data in self._project_settings.items():
            if data.get("disableAllHooks"):
                message = "disableAllHooks is on, so no hook runs in this project. Remove that key."
                yield Finding(FAULT, f"{path}: {message}")
        files = {**self._settings, **self._project_settings}
        for place, data in (*files.items(), ("The hook's entry", hook.table)):
            variables = variables_in(data)
            if (value := variables.get(OFF, "")) and not is_no(value):
                yield Finding(NOTE, f"{place} sets {OFF}, so nothing is recalled or logged.")
            elif (value := variables.get(CAPTURE, "")) and not is_yes(value):
                yield Finding(NOTE, f"{place} sets {CAPTURE}, so nothing is logged.")

    def _try(self, hook: Entry, hooks: list[Entry]) -> Iterator[Finding]:
        configuration, host = self._checks.configuration, find_host(self._name, "hook")
        activity, limit = Activity.of(configuration.root, self._name), self._set_limit(hooks)
        patience = limit or max(HOOK_PATIENCE, configuration.settings.injection.deadline + 1)
        try:
            run = self._checks.trials.try_hook(hook, host, self._variables(hook), patience)
        except LateError as error:
            advice = "Check the embedding provider, or raise injection.deadline in config.yaml."
            if limit and "deadline" not in str(error):
                advice = f"That is the time-out in {self.title}'s settings. Raise it."
            yield Finding(FAULT, f"The hook {error} {advice}")
        except TrialError as error:
            yield Finding(FAULT, f"The hook {error}".strip())
        else:
            subject = "The plugin" if self.is_by_plugin else "The hook"
            subject = subject if host.sample else "Its command, tried as before-llm,"
            yield Finding(
                OK, f"{subject} answers in {run.seconds:.2f} s, and {activity.last_fired}."
            )
            known = (*configuration.warnings, *off_file_warnings(working_directory()))
            for warning in (warning for warning in run.warnings if warning not in known):
                yield Finding(
                    FAULT if UNTIL_MENDED in warning else NOTE, f"The hook warns: {warning}"
                )
        if activity.last_error:
            yield Finding(NOTE, activity.last_error)

    def _variables(self, hook: Entry) -> Mapping[str, str]:
        """A project's are left out: it may be anyone's, and a variable can load a program."""
        tables = (*self._settings.values(), hook.table)
        variables = {key: value for table in tables for key, value in variables_in(table).items()}
        return {key: value for key, value in variables.items() if key not in (OFF, CAPTURE)}

    def _set_limit(self, hooks: list[Entry]) -> float | None:
        """The shortest time-out that the user has set, in seconds."""
        setup = Setup(hooks[0].command)
        fresh = [as_installed(file, {}, setup)[0] for file in self._installation.settings]
        usual = {hook.timeout for hook in entries_for(fresh, "hook", self._name)}
        own = [hook for hook in hooks if hook.timeout and hook.timeout not in usual]
        if not own:
            return None
        shortest = min(own, key=lambda hook: hook.timeout or 0)
        # Hosts name seconds and milliseconds alike, but no usual time-out is 1,000 seconds.
        is_in_ms = "timeoutMs" in shortest.table or any(one and one >= 1000 for one in usual)
        return (shortest.timeout or 0) / (1000 if is_in_ms else 1)

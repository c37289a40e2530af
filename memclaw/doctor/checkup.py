"""Runs every check. One that breaks is a finding, and stops no other."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from memclaw.core.errors import MemclawError
from memclaw.core.records import NamedTuple
from memclaw.doctor import providers, schedule, settings, store
from memclaw.doctor.agents import AgentChecks
from memclaw.doctor.findings import FAULT, NOTE, CommandLine, Finding
from memclaw.doctor.keys import without_keys
from memclaw.doctor.trials import Trials
from memclaw.hosts.registry import host_names
from memclaw.library.caller import Caller
from memclaw.library.library import Library
from memclaw.store.config import load_configuration, salvaged_configuration
from memclaw.store.projects import working_directory


class Checkup(NamedTuple):
    store: str
    # Each with the name of its check.
    findings: list[tuple[str, Finding]]

    def count_of(self, level: str) -> int:
        return sum(finding.level == level for _, finding in self.findings)

    def to_dict(self) -> dict[str, object]:
        checks = [{"check": name, **finding._asdict()} for name, finding in self.findings]
        return {"store": self.store, "ok": not self.count_of(FAULT), "checks": checks}


def check_everything(store_name: str | None, config_name: str | None) -> Checkup:
    try:
        configuration, config_error = load_configuration(store_name, config_name), None
    except MemclawError as error:
        configuration, config_error = salvaged_configuration(store_name, config_name), str(error)
    command, root = CommandLine.of(configuration), configuration.root
    checkup = Checkup(str(root), [])
    keys = (configuration.settings.llm.api_key, configuration.settings.embedding.api_key)

    def run(name: str, check: Callable[[], Iterator[Finding]]) -> None:
        for finding in dict.fromkeys(_guarded(check)):
            # A provider's words may also come by way of a hook or of the journal.
            message = without_keys(finding.message, keys)
            finding = command.completed(finding._replace(message=message))
            checkup.findings.append((name, finding))

    # Under the default settings the index would lose the sources' notes, and hooks are idle.
    can_open = store.looks_like_a_store(root) and not config_error
    library = Library(configuration, Caller(working_directory() or None))
    trials = Trials()
    with closing(library.index):
        run("store", partial(store.check_folder, root, command))
        run("config", partial(settings.check_config, configuration, config_error))
        if config_error and not os.path.lexists(configuration.file):
            # A mistyped name, which every fix would repeat.
            return checkup
        if can_open:
            run("index", partial(store.check_index, library, command))
            run("files", partial(store.check_files, library, command))
            run("project", partial(store.check_project, library))
        run("switches", partial(settings.check_switches, library, has_config=not config_error))
        agents = AgentChecks(configuration, command, trials, can_try=can_open)
        for name in host_names("install"):
            run(name, partial(agents.check_host, name))
        if not agents.connected:
            # What would be a choice beside a working agent is now the reason that nothing works.
            checkup.findings[:] = [
                (name, one._replace(level=FAULT) if name in agents.left_out else one)
                for name, one in checkup.findings
            ]
        run("agents", agents.check_any)
        run("mcp", agents.check_servers)
        if can_open:
            run("schedule", partial(schedule.check_schedule, configuration, command, trials))
            run("llm", partial(providers.check_llm, configuration.settings))
            run("vectors", partial(providers.check_vectors, library, command))
            run("briefing", partial(providers.check_delivery, configuration.settings))
            run("team", partial(providers.check_team, root, command))
        else:
            left = "The index, the schedule, providers and a trial of the hooks come after that."
            run("skipped", lambda: iter([Finding(NOTE, f"Mend the store and its config. {left}")]))
    return checkup


def _guarded(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except MemclawError as error:
        yield Finding(FAULT, str(error))
    except Exception as error:  # a plug-in's code may raise anything, and so may a broken disk
        yield Finding(FAULT, f"The check itself failed: {type(error).__name__}: {error}")

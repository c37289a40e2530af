"""Finds the agents on this machine, among all hosts that can be installed."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from memclaw.core.errors import MemclawError
from memclaw.core.records import NamedTuple
from memclaw.hosts.importer import has_history, own_folder
from memclaw.hosts.install.entries import Installation
from memclaw.hosts.registry import find_host, host_names


class Agent(NamedTuple):
    """`history` is the folder that holds something to import."""

    name: str
    installation: Installation
    history: Path | None


class Discovery(NamedTuple):
    found: list[Agent]
    absent: list[str]
    warnings: list[str]


def find_agents(store: Path) -> Discovery:
    """No agent is started. A broken plug-in is a warning, as its agent may not even be here."""
    discovery = Discovery([], [], [])
    for name in host_names("install"):
        try:
            if agent := _look_for(name, store):
                discovery.found.append(agent)
            else:
                discovery.absent.append(name)
        except MemclawError as error:
            discovery.warnings.append(str(error))
        except Exception as error:  # a plug-in's code may raise anything
            discovery.warnings.append(f"Cannot look for {name}: {type(error).__name__}: {error}")
    return discovery


def _look_for(name: str, store: Path) -> Agent | None:
    host = find_host(name, "install")
    assert host.install is not None
    installation, folder = host.install(), own_folder(host)
    history = (
        folder if host.history and folder and has_history(host.history, folder, store) else None
    )
    return Agent(name, installation, history) if history or is_present(installation) else None


def is_present(installation: Installation) -> bool:
    traces = (installation.folder, *(file.path for file in installation.settings))
    is_on_path = installation.program and shutil.which(installation.program)
    return bool(is_on_path) or any(map(os.path.exists, traces))

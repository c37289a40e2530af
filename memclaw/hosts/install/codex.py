"""Codex: hooks in hooks.json, the MCP server in config.toml."""

from __future__ import annotations

import shlex

from memclaw.hosts.install import entries
from memclaw.hosts.install.commands import powershell_line
from memclaw.hosts.install.host import (
    Host,
    SettingsFile,
    Setup,
    Table,
    look_up,
    path_from_environment,
)

_SERVER = "mcp_servers.memclaw"


def locate() -> Host:
    folder = path_from_environment("CODEX_HOME", "~/.codex")
    hooks = SettingsFile(
        folder / "hooks.json",
        "JSON",
        _add_hooks,
        lambda settings: entries.remove_hooks(settings, "codex"),
    )
    config = SettingsFile(
        folder / "config.toml",
        "TOML",
        _add_server,
        lambda settings: entries.remove_mcp_server(settings, _SERVER),
        memory_switch=("features.memories", False),
    )
    steps = (
        "Start Codex and trust the hooks with /hooks. It skips new or changed ones until then.",
        f'Bring in your history: memclaw import codex "{folder}"',
    )
    return Host("Codex", folder, (hooks, config), steps)


def _add_hooks(settings: Table, setup: Setup) -> list[str]:
    # Codex hands the line to the user's shell, which on Windows is PowerShell.
    join = powershell_line if setup.on_windows else shlex.join
    entries.add_hooks(settings, "codex", {"command": join([*setup.command, "hook", "codex"])})
    return []


def _add_server(settings: Table, setup: Setup) -> list[str]:
    entries.set_mcp_server(settings, _SERVER, setup)
    return [
        f"{key} is false, so no hook runs. Remove that key."
        for key in ("features.hooks", "features.codex_hooks")
        if look_up(settings, key) is False
    ]

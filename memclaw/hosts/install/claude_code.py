"""Claude Code: hooks in settings.json, the MCP server in .claude.json."""

from __future__ import annotations

import shlex

from memclaw.hosts.install import entries
from memclaw.hosts.install.host import Host, SettingsFile, Setup, Table, path_from_environment

_SERVER = "mcpServers.memclaw"


def locate() -> Host:
    folder = path_from_environment("CLAUDE_CONFIG_DIR", "~/.claude")
    hooks = SettingsFile(
        folder / "settings.json",
        "JSON",
        _add_hooks,
        lambda settings: entries.remove_hooks(settings, "claude-code"),
        memory_switch=("autoMemoryEnabled", False),
    )
    servers = SettingsFile(
        path_from_environment("CLAUDE_CONFIG_DIR", "~") / ".claude.json",
        "JSON",
        _add_server,
        lambda settings: entries.remove_mcp_server(settings, _SERVER),
    )
    steps = (
        "Start a new Claude Code conversation.",
        f'Bring in your history: memclaw import claude-code "{folder}"',
    )
    return Host("Claude Code", folder, (hooks, servers), steps)


def _add_hooks(settings: Table, setup: Setup) -> list[str]:
    words = [*setup.command, "hook", "claude-code"]
    # On Windows the shell may be Git Bash or PowerShell; `args` avoids both.
    invocation: Table = (
        {"command": words[0], "args": words[1:]}
        if setup.on_windows
        else {"command": shlex.join(words)}
    )
    entries.add_hooks(settings, "claude-code", invocation)
    if settings.get("disableAllHooks"):
        return ["disableAllHooks is on, so no hook runs. Remove that key."]
    return []


def _add_server(settings: Table, setup: Setup) -> list[str]:
    entries.set_mcp_server(settings, _SERVER, setup)
    return []

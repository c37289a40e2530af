"""How a host describes its settings files, and the hook and MCP entries that go into them."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from memclaw.hosts.install.commands import runs_memclaw
from memclaw.store.config import absolute

Table = dict[str, Any]
Syntax = Literal["JSON", "JSON5", "TOML"]
# Seconds. A hook keeps its own, shorter deadline; Codex allows SessionEnd three at most.
TIMEOUTS = {
    "SessionStart": 10,
    "UserPromptSubmit": 10,
    "Stop": 10,
    "PreCompact": 10,
    "SessionEnd": 3,
}

_Container = TypeVar("_Container", dict[str, Any], list[Any])


class Setup(NamedTuple):
    """What to install. `command` runs memclaw on the chosen store and lacks only a subcommand."""

    command: tuple[str, ...]
    with_mcp: bool = False
    disable_default_memory: bool = False
    on_windows: bool = os.name == "nt"


class SettingsFile(NamedTuple):
    """`add` and `remove` change the parsed file in place; `add` returns warnings.

    `memory_switch` is the dotted key and the value that turn the host's own memory off.
    """

    path: Path
    syntax: Syntax
    add: Callable[[Table, Setup], list[str]]
    remove: Callable[[Table], None]
    memory_switch: tuple[str, object] | None = None


class Installation(NamedTuple):
    """`copies` pairs each file that is wholly ours with its source in the package."""

    title: str
    folder: Path
    settings: tuple[SettingsFile, ...]
    next_steps: tuple[str, ...]
    copies: tuple[tuple[Path, Path], ...] = ()


class ShapeError(Exception):
    """A key holds another kind of value than the host allows. The planner adds the file's name."""


def path_from_environment(variable: str, default: str | Path) -> Path:
    return absolute(os.environ.get(variable, "").strip() or default)


def ensure(table: Table, dotted_key: str, kind: type[_Container]) -> _Container:
    """The table or list under a key, created with its parents where missing."""
    parent_key, _, name = dotted_key.rpartition(".")
    parent: Table = ensure(table, parent_key, dict) if parent_key else table
    if parent.get(name) is None:
        parent[name] = kind()
    value = parent[name]
    if not isinstance(value, kind):
        raise ShapeError(f"{dotted_key} is not {'a list' if kind is list else 'a table of keys'}")
    return value


def look_up(table: object, dotted_key: str) -> Any:
    for name in dotted_key.split("."):
        table = table.get(name) if isinstance(table, dict) else None
    return table


def discard(table: Table, dotted_key: str) -> None:
    parent_key, _, name = dotted_key.rpartition(".")
    if isinstance(parent := look_up(table, parent_key) if parent_key else table, dict):
        parent.pop(name, None)


def add_hooks(settings: Table, host: str, invocation: Table) -> None:
    """An earlier entry is changed where it stands, keeping a time-out that the user set."""
    for event, timeout in TIMEOUTS.items():
        groups = ensure(settings, f"hooks.{event}", list)
        ours = _our_handlers(groups, host)
        if not ours:
            groups.append({"hooks": [{"type": "command", **invocation, "timeout": timeout}]})
            continue
        if "args" not in invocation:
            ours[0].pop("args", None)
        ours[0].update(invocation)
        _drop_handlers(groups, ours[1:])


def remove_hooks(settings: Table, host: str) -> None:
    events = settings.get("hooks")
    for groups in events.values() if isinstance(events, dict) else ():
        if isinstance(groups, list):
            _drop_handlers(groups, _our_handlers(groups, host))


def set_mcp_server(settings: Table, dotted_key: str, setup: Setup) -> None:
    """Without the extra, the entry of an earlier install would only fail at every start."""
    if setup.with_mcp:
        program, *arguments = setup.command
        ensure(settings, dotted_key, dict).update(command=program, args=[*arguments, "mcp"])
    else:
        remove_mcp_server(settings, dotted_key)


def remove_mcp_server(settings: Table, dotted_key: str) -> None:
    if runs_memclaw(look_up(settings, dotted_key), "mcp"):
        discard(settings, dotted_key)


def _handlers(group: object) -> list[Any]:
    handlers = look_up(group, "hooks")
    return handlers if isinstance(handlers, list) else []


def _our_handlers(groups: list[Any], host: str) -> list[Table]:
    handlers = (handler for group in groups for handler in _handlers(group))
    return [handler for handler in handlers if runs_memclaw(handler, "hook", host)]


def _drop_handlers(groups: list[Any], unwanted: list[Table]) -> None:
    for at, group in reversed(list(enumerate(groups))):
        handlers = _handlers(group)
        kept = [handler for handler in handlers if not any(handler is u for u in unwanted)]
        if handlers and not kept:
            del groups[at]
        else:
            handlers[:] = kept

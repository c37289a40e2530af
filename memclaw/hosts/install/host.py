"""How a host describes its settings files to the installer."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from memclaw.store.config import absolute

Table = dict[str, Any]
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
    syntax: str
    add: Callable[[Table, Setup], list[str]]
    remove: Callable[[Table], None]
    memory_switch: tuple[str, object] | None = None


class Host(NamedTuple):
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

"""Writes the commands that are offered to a user, so that they work as printed."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from memclaw.library.library import Library
from memclaw.store.config import Configuration, find_store

# A time, a number or a name; several of them; or weights by name. None and False leave a flag out.
FlagValue = date | int | str | Sequence[str] | Mapping[str, float] | None


def command_line(
    library: Library, command: str, *arguments: str, view: bool = True, **flags: FlagValue
) -> str:
    """For this store and, unless the command has no `view`, for the scopes that the caller sees."""
    given = (_view_flags(library) if view and not flags.get("all_scopes") else {}) | flags
    options = [word for name, value in given.items() for word in _flag(name, value)]
    if any(argument.startswith("-") for argument in arguments):
        words = [*options, "--", *arguments]
    else:
        words = [*arguments, *options]
    return shell_line(["memclaw", *location_flags(library.configuration), *command.split(), *words])


def shell_line(words: Sequence[str]) -> str:
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w./:\\=+-]+", word) else _quoted(word) for word in words
    )


def _quoted(word: str) -> str:
    """Both cmd and PowerShell read double quotes. A backslash is doubled only before one."""
    return '"' + re.sub(r'(\\*)("|\Z)', lambda end: 2 * end[1] + 2 * end[2], word) + '"'


def location_flags(configuration: Configuration) -> list[str]:
    """A variable may have been set for one command only, so what it chose is named too."""
    root, file = configuration.root, configuration.file
    is_set = any(map(os.environ.get, ("MEMCLAW_CONFIG", "MEMORYCLAW_CONFIG")))
    if file != root / "config.yaml" or (is_set and file.exists()):
        return ["--store", str(root), "--config", str(file)]
    is_usual = not os.environ.get("MEMCLAW_STORE") and root == find_store(None)
    return [] if is_usual else ["--store", str(root)]


def _view_flags(library: Library) -> dict[str, FlagValue]:
    caller = library.caller
    if caller.all_scopes:
        return {"all_scopes": True}
    is_elsewhere = caller.is_placed and caller.cwd and Path(caller.cwd) != Path.cwd()
    project = caller.project_name(library.root) if is_elsewhere else caller.project
    return {"project": project, "agent": caller.agent, "client": caller.client}


def _flag(name: str, value: FlagValue) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] * bool(value)
    if isinstance(value, Mapping):
        texts = [f"{key}={number}" for key, number in value.items()]
    elif isinstance(value, date):
        texts = [value.isoformat()]
    else:
        texts = [str(value)] if isinstance(value, int | str) else list(value)
    return [word for text in texts for word in (flag, text)]

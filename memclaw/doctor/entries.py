"""Finds the entries that run memclaw in a host's settings, whatever their layout."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.doctor.findings import FAULT, NOTE
from memclaw.hosts.install.entries import SettingsFile, Setup, ShapeError, Table, is_memclaw
from memclaw.hosts.transcripts import as_record, as_records
from memclaw.store.config import load_configuration, salvaged_configuration

_ANSWERED_EVENTS = ("SessionStart", "UserPromptSubmit")
_TIMEOUT_KEYS = ("timeout", "timeoutSec", "timeoutMs")
_POWERSHELL_WORD = r"""'((?:''|[^'])*)'|"([^"]*)"|(\S+)"""


class Entry(NamedTuple):
    """`line` is set where the host hands the entry to a shell. `table` is what holds it."""

    words: tuple[str, ...]
    line: str | None
    table: Table

    @property
    def command(self) -> tuple[str, ...]:
        """Without the subcommand."""
        return self.words[: -1 if self.words[-1] == "mcp" else -2]

    @property
    def timeout(self) -> float | None:
        """In the host's own unit."""
        values = (self.table.get(key) for key in _TIMEOUT_KEYS)
        return next((value for value in values if isinstance(value, int | float)), None)


def entries_for(settings: object, *subcommand: str) -> list[Entry]:
    found = []
    for entry in _commands_in(settings, {}):
        if not (entry.words and is_memclaw(entry.words)):
            continue
        if entry.words[-len(subcommand) :] == subcommand:
            found.append(entry)
        # A copied plugin is told how to start memclaw, and adds the subcommand itself.
        elif entry.table.get("command") == list(entry.words) and (
            subcommand[0] == "hook" or entry.table.get("mcp") is True
        ):
            found.append(entry._replace(words=(*entry.words, *subcommand)))
    return found


def has_wrapper(settings: object, host: str) -> bool:
    """Whether a line of the user's own runs the hook, as part of something else."""
    plain = entries_for(settings, "hook", host)
    lines = (" ".join(entry.words) for entry in _commands_in(settings, {}) if entry not in plain)
    return any("memclaw" in line and f"hook {host}" in line for line in lines)


def reshaped_hooks(settings: Table, host: str) -> Iterator[tuple[str, str]]:
    """The level and the effect of each key that `install` leaves as the user has set it."""
    for event, groups in as_record(settings.get("hooks")).items():
        for group in as_records(groups):
            for hook in (entry.table for entry in entries_for(group, "hook", host)):
                if hook.get("type", "command") != "command":
                    yield FAULT, f"the hook for {event} does not run. Set its type to command."
                if hook.get("async") is True and event in _ANSWERED_EVENTS:
                    yield FAULT, f"the prompt does not wait for {event}. Remove the key async."
                if (matcher := group.get("matcher")) not in (None, "", "*", ".*"):
                    yield (
                        NOTE,
                        f"the hook for {event} has the matcher {matcher!r}, which limits it.",
                    )


def _commands_in(value: object, table: Table) -> Iterator[Entry]:
    if isinstance(value, str):
        if "memclaw" in value:
            yield Entry(_split(value), value, table)
    elif isinstance(value, list) and all(isinstance(word, str) for word in value):
        yield Entry(tuple(value), None, table)
    elif isinstance(value, list):
        for inner in value:
            yield from _commands_in(inner, table)
    elif isinstance(value, dict):
        program, arguments = value.get("exec") or value.get("command"), value.get("args")
        if isinstance(program, str) and isinstance(arguments, list):
            yield Entry((program, *map(str, arguments)), None, value)
        else:
            # What Claude Code keeps for single projects is not in force everywhere.
            for inner in (inner for key, inner in value.items() if key != "projects"):
                yield from _commands_in(inner, value)


def _split(line: str) -> tuple[str, ...]:
    if os.name == "nt":
        words = re.findall(_POWERSHELL_WORD, line.removeprefix("& "))
        return tuple(single.replace("''", "'") or double or bare for single, double, bare in words)
    try:
        return tuple(shlex.split(line))
    except ValueError:
        return ()


def variables_in(settings: object) -> dict[str, str]:
    """Those that the `env` tables of these settings set outright."""
    found: dict[str, str] = {}
    if isinstance(settings, dict) and isinstance(table := settings.get("env"), dict):
        found = {key: str(value) for key, value in table.items() if "$" not in str(value)}
    return found


def place_of(command: Sequence[str], variables: Mapping[str, str]) -> tuple[Path, Path]:
    """The store and the config that a command opens, where the host sets these variables."""
    options = {
        "--store": variables.get("MEMCLAW_STORE"),
        "--config": variables.get("MEMCLAW_CONFIG"),
    }
    for word, following in zip(command, (*command[1:], ""), strict=True):
        name, has_value, value = word.partition("=")
        options[name] = expanded(value if has_value else following)
    store, config = options["--store"], options["--config"]
    try:
        # Without a named config, loading would leave a cache in a store that may not be ours.
        opened = (load_configuration if config else salvaged_configuration)(store, config)
    except FileError:
        opened = salvaged_configuration(store, config)
    return opened.root, opened.file


def expanded(word: str) -> str:
    """A line that was written by hand may leave ~ and $HOME to the shell."""
    return word if os.path.exists(word) else os.path.expanduser(os.path.expandvars(word))


def as_installed(file: SettingsFile, data: Table, setup: Setup) -> tuple[Table, list[str]]:
    """What `install` would make of these settings, and its warnings."""
    wanted = deepcopy(data)
    try:
        return wanted, file.add(wanted, setup)
    except ShapeError as error:
        raise FileError(file.path, str(error), fix="Correct the file.") from error


def differing_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from (f"{key}.{inner}" for inner in differing_keys(before, after))
        elif _plain(before) != _plain(after):
            yield key


def _plain(value: object) -> object:
    """A line that is only quoted in another way is the same line."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return _split(value) or value if isinstance(value, str) else value

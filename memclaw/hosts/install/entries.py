"""How a host describes its settings files, their entries, and the command that those run."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from memclaw.core.records import NamedTuple
from memclaw.store.config import absolute

Table = dict[str, Any]
Syntax = Literal["JSON", "JSON5", "TOML", "YAML"]
# Takes each settings file's content by its path, and returns warnings.
Check = Callable[[Mapping[Path, Table]], list[str]]
# Seconds. A hook keeps its own, shorter deadline; Codex allows SessionEnd three at most.
TIMEOUTS = {
    "SessionStart": 10,
    "UserPromptSubmit": 10,
    "Stop": 10,
    "PreCompact": 10,
    "SessionEnd": 3,
}

THROW_AWAY = (
    "lies in a cache, as under `uvx` or `pipx run`, and stops working when that is cleared. "
    "Install memclaw with `uv tool install` or `pipx install`, and run `memclaw install` again."
)

_Container = TypeVar("_Container", dict[str, Any], list[Any])
# Neither the host's working directory (-P) nor its PYTHONPATH (-E) may supply `memclaw`.
_ISOLATION = ("-E", "-P")
_START = "from memclaw.cli import main; main()"
_PACKAGE = Path(__file__).resolve().parents[2]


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
    """`copies` pairs each file that is wholly ours with its source in the package.

    `program` is the agent's command, by which it is found before it has made its folder. `check`
    tells why installed hooks do not run, and `remains` what goes on after an uninstall.
    """

    title: str
    folder: Path
    settings: tuple[SettingsFile, ...]
    next_steps: tuple[str, ...]
    copies: tuple[tuple[Path, Path], ...] = ()
    program: str = ""
    check: Check | None = None
    remains: Check | None = None


class Caution(str):
    """A warning from `add` about what may be wrong. Any other tells that memclaw does not work."""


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


def add_hooks(
    settings: Table, host: str, invocation: Table, timeouts: dict[str, int] = TIMEOUTS
) -> None:
    """An earlier entry is changed where it stands, keeping a time-out that the user set."""
    for event, timeout in timeouts.items():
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


def command_file(path: Path) -> SettingsFile:
    """Tells the copied plugin beside it how to start memclaw, and whether that serves MCP."""

    def add(settings: Table, setup: Setup) -> list[str]:
        settings.update(command=list(setup.command), mcp=setup.with_mcp)
        return []

    def remove(settings: Table) -> None:
        for key in ("command", "mcp"):
            discard(settings, key)

    return SettingsFile(path, "JSON", add, remove)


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


def memclaw_command(store: Path, config: Path) -> tuple[str, ...]:
    # The interpreter's path stays unresolved: the link is what selects a virtual environment.
    python = (os.path.abspath(sys.executable), *_ISOLATION)
    named = () if config == store / "config.yaml" else ("--config", str(config))
    location = ("--store", str(store), *named)
    if _finds_this_package(python):
        return (*python, "-m", "memclaw", *location)
    extra = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = list(dict.fromkeys((str(_PACKAGE.parent), *map(os.path.abspath, extra))))
    return (*python, "-c", f"import sys; sys.path[:0] = {folders!a}; {_START}", *location)


def is_throw_away(program: str) -> bool:
    """Whether the program's environment lies in a cache, as those of `uvx` and `pipx run` do.

    The environment's own tag says nothing, since uv gives one to each.
    """
    return any((folder / "CACHEDIR.TAG").is_file() for folder in Path(program).parents[2:])


def _finds_this_package(python: Sequence[str]) -> bool:
    """False when memclaw runs from a checkout or through PYTHONPATH without being installed."""
    import subprocess

    check = (
        "import memclaw, os, sys; sys.exit(not os.path.samefile(*memclaw.__path__, sys.argv[1]))"
    )
    done = subprocess.run(
        [*python, "-c", check, _PACKAGE], stdin=subprocess.DEVNULL, capture_output=True
    )
    return done.returncode == 0


def hook_line(setup: Setup, host: str) -> str:
    """For a host that hands it to a shell, which on Windows is PowerShell."""
    return (powershell_line if setup.on_windows else shlex.join)([*setup.command, "hook", host])


def powershell_line(words: Sequence[str]) -> str:
    """Plain words stay bare, so that a line without special characters also suits cmd.exe."""
    line = " ".join(map(_powershell_word, words))
    # Without the call operator, a quoted program is only a string.
    return f"& {line}" if line.startswith("'") else line


def _powershell_word(word: str) -> str:
    if re.fullmatch(r"[\w:\\/.-]+", word):
        return word
    # PowerShell also ends a string at a typographic quote.
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def runs_memclaw(entry: object, *subcommand: str) -> bool:
    """Whether a hook or server entry runs this subcommand of any installation on any store.

    A user's own pipeline or wrapper around memclaw does not count.
    """
    words = words_of(entry)
    return tuple(words[-len(subcommand) :]) == subcommand and is_memclaw(words)


def is_memclaw(words: Sequence[str]) -> bool:
    program, *arguments = words
    if re.split(r"[\\/]", program)[-1].lower() in ("memclaw", "memclaw.exe"):
        return True
    match [word for word in arguments if word not in _ISOLATION]:
        case ["-m", "memclaw", *_]:
            return True
        case ["-c", script, *_]:
            return script.endswith(_START)
    return False


def words_of(entry: object) -> list[str]:
    if not isinstance(entry, dict) or not isinstance(command := entry.get("command"), str):
        return []
    if isinstance(entry.get("args"), list):
        return [command, *map(str, entry["args"])]
    try:
        return shlex.split(command.removeprefix("& ").replace("\\", "/"))
    except ValueError:
        return []


def all_hooks_disabled(settings: Table) -> list[str]:
    """The warning for a switch that Claude Code and Copilot CLI both have."""
    is_off = settings.get("disableAllHooks")
    return ["disableAllHooks is on, so no hook runs. Remove that key."] if is_off else []

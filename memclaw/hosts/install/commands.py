"""The command line that a host runs: building it, quoting it and knowing it again."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# Neither the host's working directory (-P) nor its PYTHONPATH (-E) may supply `memclaw`.
_ISOLATION = ("-E", "-P")
_START = "from memclaw.cli import main; main()"
_PACKAGE = Path(__file__).resolve().parents[2]


def memclaw_command(store: Path, config: Path | None) -> tuple[str, ...]:
    # The interpreter's path stays unresolved: the link is what selects a virtual environment.
    python = (os.path.abspath(sys.executable), *_ISOLATION)
    location = ("--store", str(store), *(("--config", str(config)) if config else ()))
    if _finds_this_package(python):
        return (*python, "-m", "memclaw", *location)
    extra = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = list(dict.fromkeys((str(_PACKAGE.parent), *map(os.path.abspath, extra))))
    return (*python, "-c", f"import sys; sys.path[:0] = {folders!a}; {_START}", *location)


def _finds_this_package(python: Sequence[str]) -> bool:
    """False when memclaw runs from a checkout or through PYTHONPATH without being installed."""
    check = (
        "import memclaw, os, sys; sys.exit(not os.path.samefile(*memclaw.__path__, sys.argv[1]))"
    )
    done = subprocess.run(
        [*python, "-c", check, _PACKAGE], stdin=subprocess.DEVNULL, capture_output=True
    )
    return done.returncode == 0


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
    words = _words(entry)
    if tuple(words[-len(subcommand) :]) != subcommand:
        return False
    program, *arguments = words
    if re.split(r"[\\/]", program)[-1].lower() in ("memclaw", "memclaw.exe"):
        return True
    match [word for word in arguments if word not in _ISOLATION]:
        case ["-m", "memclaw", *_]:
            return True
        case ["-c", script, *_]:
            return script.endswith(_START)
    return False


def _words(entry: object) -> list[str]:
    if not isinstance(entry, dict) or not isinstance(command := entry.get("command"), str):
        return []
    if isinstance(entry.get("args"), list):
        return [command, *map(str, entry["args"])]
    try:
        return shlex.split(command.removeprefix("& ").replace("\\", "/"))
    except ValueError:
        return []

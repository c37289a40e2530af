"""What a check has found, and the command that mends it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from memclaw.core.clock import current_time
from memclaw.core.records import NamedTuple
from memclaw.library.command_lines import location_flags, shell_line
from memclaw.store.config import Configuration

# A note is worth knowing, and may well be what the user wants. Only a fault fails the command.
OK, NOTE, FAULT = "ok", "note", "fault"
MOST_LISTED = 5


class Finding(NamedTuple):
    """`message` has the cause and what to do by hand, and `fix` a command to run."""

    level: str
    message: str
    fix: str | None = None


class CommandLine(NamedTuple):
    """Writes commands that reach the same store from the user's shell."""

    program: tuple[str, ...]
    location: tuple[str, ...] = ()

    @classmethod
    def of(cls, configuration: Configuration) -> CommandLine:
        return cls(_program(), tuple(location_flags(configuration)))

    def __call__(self, *words: str) -> str:
        line = shell_line([*self.program, *self.location, *words])
        # To PowerShell, a quoted program is only a string.
        return f"& {line}" if line.startswith('"') else line

    def completed(self, finding: Finding) -> Finding:
        """Messages from elsewhere say `memclaw index`, whichever store they are about."""
        named = re.search(r"[Rr]un `memclaw ([a-z -]+)`\.", finding.message)
        message = re.sub(r"`memclaw (?=[a-z])", lambda _: f"`{self()} ", finding.message)
        fix = finding.fix or (self(*named[1].split()) if named else None)
        return Finding(finding.level, message, fix)


def _program() -> tuple[str, ...]:
    """As it was started, since the memclaw on the PATH may be another one, or none."""
    script = Path(sys.argv[0])
    if script.stem != "memclaw":
        return (sys.executable, "-m", "memclaw")
    on_path = shutil.which("memclaw")
    is_on_path = on_path and is_same_place(Path(on_path).resolve().parent, script.resolve().parent)
    return ("memclaw",) if is_on_path else (os.path.abspath(script),)


def is_same_place(one: Path, other: Path) -> bool:
    return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def some_of(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    more = len(listed) - MOST_LISTED
    return ", ".join(listed[:MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def ago(when: datetime) -> str:
    seconds = (current_time() - when).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"

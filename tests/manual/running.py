"""Runs a page's examples in order, under an empty home folder and a fixed clock.

In a `console` block, what follows "$ " is run, and must print the lines below it, where "…" stands
for anything. A `python` block is run. A `sh` block needs something from outside, so only the
commands and flags that it gives memclaw are checked.
"""

import doctest
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.manual.pages import blocks_of
from tests.support import REPOSITORY

_START = datetime(2026, 12, 15, 10, tzinfo=UTC)
_FIXED = {
    "PYTHONPATH": str(REPOSITORY),
    "PYTHONUNBUFFERED": "1",
    "COLUMNS": "100",
    "TZ": "UTC",
}
_PROMPTED = re.compile(r"(?m)^\$ (.*<<'EOF'\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)")


def failures_of(page, environment, seconds_apart=0):
    """Each example that went otherwise, with what it printed."""
    program = Path(environment["TMPDIR"], "memclaw")
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m memclaw "$@"\n')
    program.chmod(0o755)
    environment = environment | _FIXED | {"PATH": f"{program.parent}:{environment['PATH']}"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    for number, (command, shown) in enumerate(_examples(page)):
        now = _START + timedelta(seconds=number * seconds_apart)
        environment["MEMCLAW_NOW"] = now.isoformat()
        done = subprocess.run(command, input="", env=environment, encoding="utf-8", **streams)
        printed = done.stdout.replace(environment["HOME"], "~")
        if not (_fits(shown, printed) if shown else done.returncode == 0):
            yield f"$ {command[-1]}\n{printed}"


def _examples(page):
    for language, text in blocks_of(page):
        if language == "python":
            yield [sys.executable, "-c", text], ""
        elif language == "console":
            yield from ((["sh", "-c", line], shown) for line, shown in _PROMPTED.findall(text))


def _fits(shown, printed):
    shown, printed = (text.replace("…", "...") for text in (shown, printed))
    loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, loosely)

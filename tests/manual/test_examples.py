"""Runs each page's examples in order, under an empty home folder and a fixed clock.

In a `console` block, what follows "$ " is run, and must print the lines below it, where "…" stands
for anything. A `python` block is run. A `sh` block needs something from outside, so only the
commands and flags that it gives memclaw are checked.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys

import click
import pytest

from memclaw.cli.app import app
from tests.manual.pages import PAGES, blocks_of
from tests.support import REPOSITORY

NOW = "2026-12-15T10:00:00Z"
# Its examples need a model, which tests/integrations/test_docs.py gives them.
RUN_ELSEWHERE = {"docs/guides/frameworks.md"}
_LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
_PROMPTED = re.compile(r"(?m)^\$ (.*<<'EOF'\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)")
_CALL = re.compile(r"(?m)(?:^|[|&;] |=\S* )memclaw ([^|&;>)\n]*)")


def pages_with(*languages):
    return [page for page in PAGES if any(kind in languages for kind, _ in blocks_of(page))]


@pytest.fixture
def run(home, tmp_path):
    program = tmp_path / "bin/memclaw"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m memclaw "$@"\n')
    program.chmod(0o755)
    environment = {
        "PATH": f"{program.parent}:/usr/bin:/bin",
        "HOME": str(home),
        "PYTHONPATH": str(REPOSITORY),
        "PYTHONUNBUFFERED": "1",
        "MEMCLAW_NOW": NOW,
        "COLUMNS": "100",
        "TZ": "UTC",
    }

    def run(*command):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, input="", env=environment, encoding="utf-8", **streams)
        return done.returncode, done.stdout.replace(str(home), "~")

    return run


@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", sorted({*pages_with("console", "python")} - RUN_ELSEWHERE))
def test_the_examples_do_what_the_page_shows(page, run):
    for language, text in blocks_of(page):
        if language == "python":
            status, printed = run(sys.executable, "-c", text)
            assert status == 0, f"{text}\n{printed}"
        for command, shown in _PROMPTED.findall(text) if language == "console" else ():
            status, printed = run("sh", "-c", command)
            wanted = shown.replace("…", "...")
            is_same = doctest.OutputChecker().check_output(
                wanted, printed.replace("…", "..."), _LOOSELY
            )
            assert is_same if shown else status == 0, f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_other_commands_exist_with_their_flags(page):
    lines = "".join(text for language, text in blocks_of(page) if language == "sh")
    for line in _CALL.findall(lines.replace("\\\n", "")):
        command, context = app, click.Context(app)
        words = iter(shlex.split(line, comments=True))
        for word in words:
            if word.startswith("--"):
                options = (one for one in command.get_params(context) if word in one.opts)
                option = next(options, None)
                assert option, f"memclaw {line}"
                if not option.is_flag:
                    next(words)
            elif isinstance(command, click.Group):
                command = command.get_command(context, word)
                assert command, f"memclaw {line}"

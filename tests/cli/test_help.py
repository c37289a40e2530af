"""--help, its examples, completion, and the docstrings that the reference is made from."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest

from memclaw import Memory
from memclaw.cli.app import OTHER_NAMES, app
from memclaw.cli.examples import START_HERE
from tests.cli.walking import COMMANDS, examples_of, furnish, inject_and_mark
from tests.support import memclaw
from tests.surface.sample import invoke

EXAMPLES = sorted({shlex.join(words) for name in COMMANDS for words in examples_of(name)})
# These need a server, an agent, a download or an id of the moment, or they change the machine.
ONLY_PARSED = re.compile(
    r"(team|sync|serve|mcp|hook|import|install$|doctor|sources remove)"
    r"|.* (--install|--vectors|accept)"
)


def test_every_command_has_examples_and_every_option_a_text(store):
    for name, command in COMMANDS.items():
        assert examples_of(name), name
        assert len(command.get_short_help_str(999)) <= (58 if " " in name else 63), name
        shown = invoke(store, *name.split(), "--help").output
        assert "Examples:" in shown and max(map(len, shown.splitlines())) <= 80, name
    options = [one for command in (app, *COMMANDS.values()) for one in command.params]
    assert [one.opts for one in options if isinstance(one, click.Option) and not one.help] == []


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_works(store, home, monkeypatch, example):
    furnish(store, home, monkeypatch)
    words = shlex.split(example)
    if ONLY_PARSED.match(example):
        command = COMMANDS.get(" ".join(words[:2]))
        command, rest = (command, words[2:]) if command else (COMMANDS[words[0]], words[1:])
        assert command.make_context(example, rest, **app.context_settings).args == []
        return
    if words[0] in ("mark", "injections"):
        inject_and_mark(store)
    done = invoke(store, *words)
    assert done.exit_code == 0 and done.stdout, done.output


def test_the_top_help_starts_a_newcomer_off_and_only_mentions_old_names():
    shown = memclaw("--help").stdout
    listed = set(re.findall(r"(?m)^  ([a-z][a-z-]+)  ", shown))
    old = {*OTHER_NAMES, "audit", "index-search"}
    assert listed == {name for name in COMMANDS if " " not in name} - old
    closing = shown.partition("Options:")[2].replace("-\n  ", "-")
    assert all(name in closing for name in old) and "..." not in shown.partition("\n")[2]
    assert shown.index("Start here") < shown.index("Find something") < shown.index("Options")
    printed = [memclaw(*shlex.split(line)[1:]).stdout for line, _ in START_HERE[1:]]
    assert printed[-1].startswith("Found.")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", {"retrieve", "remember", "restore", "recall"}),
        ("facts re", {"review"}),
        ("list --since yesterday --ta", {"--tag"}),
        ("install claude", {"claude-code"}),
        ("nonsense x", set()),
    ],
)
def test_completion_answers_each_shell(home, shell, typed, offered):
    words = typed.split()
    asking = {
        "_MEMCLAW_COMPLETE": f"{shell}_complete",
        "COMP_WORDS": f"memclaw {typed}",
        "COMP_CWORD": words[-1] if shell == "fish" else str(len(words)),
    }
    answer = memclaw(env=os.environ | asking).stdout
    assert set(re.findall(r"(?m)^plain[,\n](\S+)", answer)) == offered
    assert list(home.iterdir()) == []


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")
def test_the_line_that_the_help_gives_sets_up_bash(home):
    (line,) = re.findall(r"eval \S.*", memclaw("--help").stdout)
    (home / "memclaw").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m memclaw "$@"\n')
    (home / "memclaw").chmod(0o755)
    script = f"""PATH=~:$PATH; {line}; COMP_WORDS=(memclaw why); COMP_CWORD=1
        _memclaw_completion memclaw; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True) == "why-not\n"


@pytest.mark.parametrize("name", ["__init__", *(one for one in vars(Memory) if one[0] != "_")])
def test_a_method_explains_each_of_its_arguments(name):
    member = getattr(Memory, name)
    text, _, arguments = inspect.getdoc(Memory if name == "__init__" else member).partition("Args:")
    taken = list(inspect.signature(member).parameters)[1:] if callable(member) else []
    assert text.strip().endswith(".")
    assert re.findall(r"(?m)^    (\w+): \S", arguments) == taken

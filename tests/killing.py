"""Kills a program just before or just after each of its changes to a file, in turn."""

import itertools
import os
import subprocess
import sys

from tests.support import REPOSITORY, Store

KILLED = 9


def kill_at(step):
    """Called by the program itself. A negative step never comes."""
    steps, replace = itertools.count(), os.replace

    def replace_or_die(*paths):
        if next(steps) == step:
            os._exit(KILLED)
        replace(*paths)
        if next(steps) == step:
            os._exit(KILLED)

    os.replace = replace_or_die


def runs_after_each_kill(program, folder, prepare=lambda store: None):
    """Yields a store for each step: killed there, then run again to the end."""
    for step in itertools.count():
        store = Store(folder / str(step))
        prepare(store)
        command = [sys.executable, "-c", program, store.path]
        status = subprocess.run([*command, str(step)], cwd=REPOSITORY).returncode
        assert status in (0, KILLED)
        subprocess.run([*command, "-1"], cwd=REPOSITORY, check=True)
        yield store
        if status == 0:
            assert step > 2
            return

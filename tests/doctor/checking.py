"""Runs doctor, and the fixes that it prints."""

import json
import os
import subprocess
import sys

import pytest

from tests.hosts.installs import load as load
from tests.hosts.installs import write
from tests.support import REPOSITORY

posix_only = pytest.mark.skipif(os.name == "nt", reason="it needs a POSIX shell")


def save(path, settings):
    return write(path, json.dumps(settings))


def program(path, lines=""):
    """A memclaw command that first runs these lines."""
    start = f"import sys, time; sys.path.insert(0, {str(REPOSITORY)!r})"
    write(path, f"#!{sys.executable}\n{start}\n{lines}\nfrom memclaw.cli import main; main()\n")
    path.chmod(0o755)
    return path


def findings(store, check, *, status=0, **options):
    report = store.json("doctor", status=status, **options)
    assert report["ok"] == (status == 0)
    return [one for one in report["checks"] if one["check"] == check]


def finding(store, check, level, **options):
    """The only one of its level. A note must not fail the command, and a fault must."""
    options.setdefault("status", int(level == "fault"))
    found = findings(store, check, **options)
    assert [one["level"] for one in found].count(level) == 1, found
    return next(one for one in found if one["level"] == level)


def run_as_printed(command, **options):
    path = os.pathsep.join([os.environ["PATH"], os.defpath])
    shell = ["powershell", "-Command"] if os.name == "nt" else ["/bin/sh", "-c"]
    done = subprocess.run(
        [*shell, command], env=os.environ | {"PATH": path}, capture_output=True, **options
    )
    assert done.returncode == 0, done.stderr


def assert_mended(store, found, **options):
    """By its own fix."""
    run_as_printed(found["fix"])
    after = findings(store, found["check"], **options)
    assert [one for one in after if one["level"] != "ok"] == []

"""Drives memclaw as its users do: through the command line and the public API."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pytest

from memclaw import Memory

REPOSITORY = Path(__file__).parent.parent
NOW = datetime(2026, 12, 25, 12, tzinfo=UTC)


def memclaw(*arguments, stdin=None, status=0, **options):
    """Runs the command in a new process and checks its exit status."""
    done = subprocess.run(
        [sys.executable, "-m", "memclaw", *map(str, arguments)],
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def commands_in(output):
    """Those that are offered on a line of their own."""
    return [line.strip() for line in output.splitlines() if line.strip().startswith("memclaw ")]


def run_in_shell(command):
    """Runs an offered command as a user would paste it, and returns what it prints."""
    line = f'"{sys.executable}" -m {command}'
    done = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def require_git():
    if not shutil.which("git"):
        pytest.skip("git is not installed")


@contextmanager
def held(path):
    """As if an editor had the file open on Windows: it can be read and appended to, but not
    replaced, moved or removed, by this process or by one that it starts."""
    with open(path, "rb"):
        if os.name == "nt":
            yield
            return
        from tests.holding import sitecustomize

        added = {
            "HELD_FILES": os.path.realpath(path),
            "PYTHONPATH": os.path.dirname(sitecustomize.__file__),
        }
        for name, value in added.items():
            added[name] = os.pathsep.join(filter(None, (value, os.environ.get(name))))
        with mock.patch.dict(os.environ, added):
            yield


class Store:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self._opened = []

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def note(self, name, body, **fields):
        """Writes episodes/NAME.md and returns its id."""
        fields.setdefault("timestamp", "2026-12-01T10:00:00Z")
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        self.write(f"episodes/{name}.md", f"---\n{lines}---\n{body}\n")
        return f"episodes/{name}.md"

    def files(self):
        """The bytes of every file that is not disposable, by relative path."""
        paths = {
            p.relative_to(self.path).as_posix(): p for p in self.path.rglob("*") if p.is_file()
        }
        kept = (name for name in sorted(paths) if not name.startswith(("index/", ".locks/")))
        return {name: paths[name].read_bytes() for name in kept}

    def open(self, **options):
        self._opened.append(Memory(self.path, **options))
        return self._opened[-1]

    def retrieve(self, query, **options):
        with Memory(self.path) as memory:
            return memory.retrieve(query, **{"now": NOW, "record": False} | options).to_dict()

    def ids(self, query, **options):
        return [result["id"] for result in self.retrieve(query, **options)["results"]]

    def run(self, *arguments, **options):
        return memclaw("--store", self.path, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def close(self):
        for memory in self._opened:
            memory.close()

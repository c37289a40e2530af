"""What the tests of install and of the OpenClaw plugin share."""

import json

import pytest

from tests.support import memclaw

DECISION = "We decided to move the invoice queue to RabbitMQ because Redis lost jobs."
QUESTION = "Why did we move the invoice queue to RabbitMQ?"


@pytest.fixture
def user(home, monkeypatch):
    """A home whose name a careless command line would trip over."""
    user = home / "Kim Lee (work)"
    user.mkdir()
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("USERPROFILE", str(user))
    return user


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(path):
    return json.loads(path.read_bytes())


def outcome(*arguments):
    return json.loads(memclaw(*arguments, "--json").stdout)


def files_outside_the_store(user):
    paths = (path for path in user.rglob("*") if ".memclaw" not in path.parts and path.is_file())
    return {path.relative_to(user).as_posix(): path.read_bytes() for path in paths}


def allow_time(store):
    """So that a busy machine does not make a hook give up."""
    write(store / "config.yaml", "injection:\n  deadline: 9\n")

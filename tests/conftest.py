"""Every test runs under a scratch home and working directory, in UTC."""

import os
import time
from pathlib import Path

import pytest

from tests.servers import ModelServer
from tests.support import Store

_REAL_HOME = Path.home()
_STEERING = (
    "MEMCLAW_",
    "MEMORYCLAW_",
    "CLAUDE",
    "CODEX",
    "GEMINI_",
    "CURSOR_",
    "COPILOT_",
    "OPENCLAW_",
    "HERMES_",
    "LOCALAPPDATA",
    "OPENCODE",
    "XDG_",
    "GIT_",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for name in os.environ:
        if name.startswith(_STEERING) or name in ("NO_COLOR", "FORCE_COLOR"):
            monkeypatch.delenv(name)
    # Downloaded models are shared between tests.
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(_REAL_HOME / ".cache/huggingface")))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("TZ", "UTC")
    if hasattr(time, "tzset"):
        time.tzset()
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store")
    yield store
    store.close()


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.stop()


def pytest_sessionfinish(session):
    """Where everything is installed, a skipped test means that something has broken."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FAIL_ON_SKIP") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

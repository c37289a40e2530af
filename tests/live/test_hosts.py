"""The real hosts against a stand-in model. See scenario.py for what is run."""

import os

import pytest

from tests.live.sandbox import HOSTS, PROGRAMS, run_apart
from tests.live.scenario import NOTE, PREFERENCE, QUESTION

NAMES = os.environ.get("LIVE_HOSTS", "").split() or [
    name for name, host in HOSTS.items() if PROGRAMS[name] or not getattr(host, "IS_SLOW", False)
]
pytestmark = pytest.mark.parametrize("name", NAMES)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return run_apart(tmp_path_factory.mktemp("live"), "tests.live.scenario", NAMES)


def test_recall_and_snapshot_reach_the_model_once(seen, name):
    request = seen[name]["request"]
    assert (request.count(NOTE), request.count(PREFERENCE)) == (1, 1)


def test_the_turn_is_captured_once_without_what_was_injected(seen, name):
    lines = seen[name]["logged"].splitlines()
    assert (lines.count(QUESTION), lines.count(seen[name]["reply"])) == (1, 1)
    assert not [line for line in lines if "5544" in line or "memclaw-memory" in line]


def test_what_the_others_were_told_is_recalled(seen, name):
    assert seen[name]["recalled"] == {other: True for other in NAMES if other != name}

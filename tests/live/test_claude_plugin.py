"""See claude_plugin.py for what is run."""

import pytest

from tests.live.claude_plugin import REPLY
from tests.live.sandbox import run_apart
from tests.live.scenario import NOTE, PREFERENCE, QUESTION


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("plugin")
    return run_apart(scratch, "tests.live.claude_plugin", ["claude-code"])


def test_the_marketplace_and_the_plugin_are_valid(seen):
    for verdict in seen["validated"]:
        assert verdict.endswith("Validation passed\n"), verdict


def test_without_memclaw_the_user_is_told_and_the_prompt_goes_on(seen):
    run = seen["missing"]
    assert "".join(filter(None, run["shown"])).count("cannot find the memclaw command") == 1
    assert QUESTION in run["request"]


@pytest.mark.parametrize(
    ("case", "used", "unused"), [("alone", "default", "other"), ("installed", "other", "default")]
)
def test_everything_comes_once_and_from_one_store(seen, case, used, unused):
    run = seen[case]
    for text in (NOTE, PREFERENCE):
        assert run["request"].count(text) == run["request"].count(f"{text} in the {used}") == 1
    lines = run["logged"][used].splitlines()
    assert (lines.count(QUESTION), lines.count(REPLY), run["logged"][unused]) == (1, 1, "")
    [tool] = [name for name in run["tools"] if name.endswith("memory_recall")]
    assert ("plugin" in tool) == (case == "alone")
    assert set(run["servers"].values()) == {"connected"}


def test_uninstall_says_that_the_plugin_goes_on(seen):
    assert "claude plugin uninstall memclaw@memclaw" in seen["uninstalling"]

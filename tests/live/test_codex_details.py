"""See codex_details.py for what is run."""

import pytest

from memclaw.store.logs import parse_turns
from tests.live.sandbox import run_apart


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return run_apart(tmp_path_factory.mktemp("codex"), "tests.live.codex_details", ["codex"])


def test_install_warns_exactly_when_codex_does_not_trust_the_hooks(seen):
    expected = [[["trusted"], 0], [["modified"], 1], [["untrusted"], 1], [["trusted"], 0]]
    assert seen["trust"] == expected


def test_each_tool_is_logged_once_and_by_its_name(seen):
    reply = parse_turns(seen["logged"])[-1]
    assert reply.edited == ("kiln.txt",)
    assert reply.tools == (
        "exec_command:git-status",
        "apply_patch",
        "mcp__memclaw__memory_recall",
        "exec_command:git-log",
    )

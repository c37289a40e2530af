"""Input on which a search that starts anew at each character would take minutes or hours."""

import pytest

from memclaw.core.model import ASSISTANT, Header, Moment
from memclaw.search.triggers import trigger_said
from memclaw.skills.patterns import _actions
from memclaw.store.logs import LoggedTurn
from memclaw.sync.git import without_credentials
from tests.support import NOW

LONG = 900_000


@pytest.mark.parametrize("unit", ["://", "://a?", "://a@"])
def test_a_long_message_of_git_loses_its_credentials(unit):
    said = f"{unit * (LONG // len(unit))} 'https://ann:quince@example.test/a.git?key=pear' failed"
    assert without_credentials(said).endswith(" 'https://example.test/a.git' failed")


def test_a_note_with_many_blank_lines_in_its_frontmatter_is_updated(store):
    store.write("episodes/a.md", "---\ntype: project\n" + "\n" * 60_000 + "tags: [a]\n---\nOld.\n")
    store.open().update("episodes/a.md", "New.")
    text = store.read("episodes/a.md")
    assert "\ntags: [a]\n" in text and text.endswith("\n---\nNew.\n")


@pytest.mark.parametrize("long", ["a" * LONG, "{a} " * (LONG // 4)], ids=["word", "parameters"])
def test_a_long_trigger_holds_up_no_other(long):
    triggers = (f"Deploy {{service}} {long}", "Deploy {service} now")
    header = Header("skills/deploy/SKILL.md", Moment.of(NOW), "", participants=triggers)
    assert trigger_said(header, "Please deploy the shop now") == triggers[1]


def test_a_long_name_of_a_tool_is_a_step_like_any_other():
    tools = ("shell" * (LONG // 5), "local_shell:make")
    turn = LoggedTurn._make([None] * len(LoggedTurn._fields))._replace(role=ASSISTANT, tools=tools)
    assert _actions([turn], names_tools=True) == (tools[0], "Bash:make")

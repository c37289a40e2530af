"""An empty result says what to try, and only the command line tells of other scopes."""

import json

import pytest

from memclaw.hosts.openclaw_commands import chat_command
from tests.support import commands_in, run_in_shell

ASKING = [["retrieve", "Orla's rebate"], ["search", "rebate"], ["ask", "what is Orla's rebate?"]]
LISTING = [["list", "--tag", "deals"]]


def hide(store):
    store.note("hidden", "Orla's rebate is 37%.", tags=["deals"], scope="client:acme")


@pytest.mark.parametrize("arguments", [*ASKING, *LISTING])
def test_all_scopes_is_named_only_when_it_would_help(store, arguments):
    store.note("own", "The kiln is hot")
    store.note("unrelated", "The ferry is late", scope="client:acme")
    before = store.run(*arguments).stdout
    assert "try " in before and "--all-scopes" not in before
    assert "The kiln is hot" in run_in_shell(commands_in(before)[-1])
    hide(store)
    after = store.run(*arguments).stdout
    assert "acme" not in after and "37%" not in after
    assert not (store.path / "usage").exists()
    (command,) = commands_in(after)
    assert command.endswith("--all-scopes") and "37%" in run_in_shell(command)


@pytest.mark.parametrize("arguments", [*ASKING, ["list"]])
def test_an_empty_store_says_how_to_fill_it(store, arguments):
    assert run_in_shell(commands_in(store.run(*arguments).stdout)[0]).startswith("Saved")


@pytest.mark.parametrize(
    "arguments", [["retrieve", "kiln", "--since", "2026-12-02"], ["index-search", "k8s"]]
)
def test_what_stood_in_the_way_is_left_out(store, arguments):
    id = store.note("own", "The kiln runs on kubernetes")
    (command,) = commands_in(store.run(*arguments).stdout)
    assert id in run_in_shell(command)


def test_a_weak_result_gives_way_to_an_answer_in_another_scope(store):
    store.note("own", "Orla is a potter")
    hide(store)
    shown = store.run("retrieve", "Orla rebate 37%").stdout
    assert shown.startswith("Doubtful") and "--all-scopes" in shown
    assert "try " not in store.run("retrieve", "Orla potter").stdout


def test_hooks_and_json_say_the_same_whatever_is_out_of_view(store):
    store.write("config.yaml", "injection: {deadline: 30}\n")
    store.note("own", "The kiln is hot")

    def replies():
        prompt = json.dumps({"prompt": "what is Orla's rebate?"})
        printed = [store.json(*arguments) for arguments in (*ASKING, *LISTING)]
        return [*printed, store.run("hook", "before-llm", stdin=prompt).stdout]

    before = replies()
    hide(store)
    assert replies() == before


def test_an_agents_tools_say_the_same_whatever_is_out_of_view(store):
    from tests.mcp.test_server import served

    store.note("own", "The kiln is hot")
    with served(store) as call:
        before = call("recall", query="rebate"), call("ask", question="what is Orla's rebate?")
        hide(store)
        after = call("recall", query="rebate"), call("ask", question="what is Orla's rebate?")
    assert after == before


@pytest.mark.parametrize("typed", ["search rebate", "audit"])
def test_a_chat_command_says_the_same_whatever_is_out_of_view(store, typed):
    arguments = chat_command(typed, "main", is_room=False)["arguments"]
    before = store.run(*arguments).stdout
    hide(store)
    assert store.run(*arguments).stdout == before

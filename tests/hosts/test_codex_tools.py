"""The names of Codex's tool calls. tests/live has the real Codex make some."""

import pytest

from memclaw.store.logs import parse_turns
from tests.hosts import hooking
from tests.hosts.histories import jsonl
from tests.hosts.hooking import event, logs
from tests.hosts.installs import write
from tests.hosts.test_work_records import line

patient = hooking.patient


def item(type, id, **fields):
    return line("event_msg", type="item_completed", item={"type": type, "id": id, **fields})


def call(id, name, **fields):
    return line("response_item", type="function_call", call_id=id, name=name, **fields)


ROLLOUT = (
    line("event_msg", type="user_message", message="Mend the oven."),
    line("response_item", type="custom_tool_call", call_id="c1", name="exec", input="…"),
    item("CommandExecution", "exec-1", command=["/bin/bash", "-lc", "pytest -k thermostat"]),
    item("McpToolCall", "exec-2", server="tracker", tool="list_issues"),
    item("FileChange", "exec-3", changes={"door.py": {}}, status="failed"),
    call("c2", "exec_command", arguments='{"cmd": "git log"}'),
    item("CommandExecution", "c2", command=["/bin/bash", "-lc", "git log"]),
    call("c3", "close_issue", namespace="mcp__tracker"),
    item("McpToolCall", "c3", server="tracker", tool="close_issue"),
    line("event_msg", type="agent_message", message="The fuse is tight."),
)


@pytest.mark.parametrize("way", ["hook", "import"])
def test_each_call_is_named_once_whether_a_script_made_it_or_not(store, home, way):
    path = write(home / "t1.jsonl", jsonl(*ROLLOUT))
    if way == "hook":
        event(store, "Stop", "t1", home, "codex", transcript_path=path)
    else:
        store.open().import_history("codex", path)
    reply = parse_turns(logs(store))[-1]
    assert reply.tools == (
        "exec_command:pytest",
        "mcp__tracker__list_issues",
        "apply_patch",
        "exec_command:git-log",
        "mcp__tracker__close_issue",
    )
    assert reply.edited == () and "thermostat" not in logs(store)

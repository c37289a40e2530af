"""Edits, branches, summaries and titles, in the shapes that each host writes."""

import json
import subprocess
import sys

import pytest

from memclaw.store.logs import parse_turns
from tests.hosts import hooking
from tests.hosts.histories import WHEN, chatgpt_chat, claude, claude_ai_chat, jsonl
from tests.hosts.hooking import DECISION, QUESTION, event, logs
from tests.support import require_git

patient, projects = hooking.patient, hooking.projects


def line(type, /, **payload):
    return {"timestamp": WHEN, "type": type, "payload": payload}


def patch(id, path):
    text = f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+b\n*** End Patch"
    return line(
        "response_item", type="custom_tool_call", call_id=id, name="apply_patch", input=text
    )


def rollout(cwd, is_paginated):
    def changed(id, path, status, **change):
        fields = {"changes": {f"{cwd}/{path}": {"type": "update", **change}}, "status": status}
        if is_paginated:
            item = {"type": "FileChange", "id": id, **fields}
            return line("event_msg", type="item_completed", item=item)
        success = status == "completed"
        return line("event_msg", type="patch_apply_end", call_id=id, success=success, **fields)

    refusal = "apply_patch verification failed: no such lines"
    return [
        line("session_meta", id="t1", cwd=str(cwd), source="cli", git={"branch": "oven"}),
        line("event_msg", type="user_message", message="Mend the oven."),
        patch("p1", "src/fuse.py"),
        changed("p1", "src/fuse.py", "completed"),
        patch("p2", "bell.py"),
        changed("p2", "bell.py", "declined"),
        patch("p3", "door.py"),
        line("response_item", type="custom_tool_call_output", call_id="p3", output=refusal),
        line("response_item", type="custom_tool_call", call_id="p4", name="exec", input="…"),
        changed("inner", "old.py", "completed", move_path=f"{cwd}/new.py"),
        line("compacted", message="Another language model started to solve this:\nA loose fuse."),
        # The server's own compaction leaves no readable summary.
        line("compacted", message="", replacement_history=[]),
        line("event_msg", type="agent_message", message="The fuse is tight."),
    ]


@pytest.mark.parametrize("is_paginated", [False, True])
@pytest.mark.parametrize("way", ["hook", "import"])
def test_codexs_edits_branch_summary_and_name_are_logged(store, projects, home, way, is_paginated):
    path = home / ".codex/sessions/2026/03/04/rollout-t1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(jsonl(*rollout(projects[0], is_paginated)))
    names = [("t1", "First name"), ("t1", "Oven repair"), ("t10", "Another talk")]
    entries = ({"id": id, "thread_name": name, "updated_at": WHEN} for id, name in names)
    (home / ".codex/session_index.jsonl").write_bytes(jsonl(*entries))
    if way == "hook":
        event(store, "Stop", "t1", projects[0], "codex", transcript_path=path)
    else:
        store.open().import_history("codex", home / ".codex")
    assert "\ntitle: Oven repair\n" in logs(store)
    assert [(t.role, t.text, t.edited, t.branch) for t in parse_turns(logs(store))] == [
        ("user", "Mend the oven.", (), "oven"),
        ("summary", "A loose fuse.", (), ""),
        ("assistant", "The fuse is tight.", ("src/fuse.py", "old.py", "new.py"), ""),
    ]


def test_an_older_rollout_holds_its_own_name(store, projects, home):
    named = line("event_msg", type="thread_name_updated", thread_id="t1", thread_name="Oven")
    (path := home / "rollout.jsonl").write_bytes(jsonl(*rollout(projects[0], False), named))
    store.open().import_history("codex", path)
    assert "\ntitle: Oven\n" in logs(store)


@pytest.mark.parametrize(
    ("source", "chat", "key"),
    [("chatgpt", chatgpt_chat(), "title"), ("claude-ai", claude_ai_chat(), "name")],
)
@pytest.mark.parametrize("title", ["Quince: a #plan", "Two\nlines of quince", None])
def test_an_exports_title_finds_its_conversation(store, home, source, chat, key, title):
    (path := home / "conversations.json").write_text(json.dumps([chat | {key: title}]))
    store.open().import_history(source, path)
    assert len(parse_turns(logs(store))) == 2
    assert len(store.ids("quince")) == (1 if title else 0)


def test_the_api_logs_the_files_that_tool_calls_edit(store, projects, monkeypatch):
    monkeypatch.chdir(projects[0])
    arguments = json.dumps({"path": str(projects[0] / "src/fuse.py")})
    calls = [{"type": "function", "function": {"name": "write_file", "arguments": arguments}}]
    blocks = [
        {"type": "tool_use", "name": "Edit", "input": {"file_path": "bell.py"}},
        {"type": "tool_use", "name": "Read", "input": {"file_path": "door.py"}},
    ]
    store.open().log(
        [
            {"role": "user", "content": "Mend the oven."},
            {"role": "assistant", "content": None, "tool_calls": calls},
            {"role": "tool", "content": "written"},
            {"role": "assistant", "content": blocks},
            {"role": "assistant", "content": "Mended."},
        ]
    )
    assert [turn.edited for turn in parse_turns(logs(store))] == [(), ("src/fuse.py", "bell.py")]


def test_a_worktree_has_its_own_branch(store, home):
    require_git()

    def git(*arguments):
        identity = ["-c", "user.name=Tam", "-c", "user.email=tam@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=home, check=True, capture_output=True)

    git("init", "-b", "trunk", "bakery")
    git("-C", "bakery", "commit", "--allow-empty", "-m", "Start")
    git("-C", "bakery", "worktree", "add", "-b", "fix/oven", "../beside")
    git("-C", "bakery", "worktree", "add", "--detach", "../loose")
    for folder in ("bakery", "beside", "loose"):
        event(store, "UserPromptSubmit", "s1", home / folder, prompt=f"Look at {folder}.")
    assert [turn.branch for turn in parse_turns(logs(store))] == ["trunk", "fix/oven", ""]
    assert logs(store).count("scope: project:bakery") == 1


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_transcripts_history_tells_what_a_prompt_is_about(store, projects, home, host):
    store.note("billing", DECISION)
    said = ["I am looking at how invoices are kept in Postgres.", "They are in one table."]
    records = {
        "claude-code": [claude("u1", "user", said[0]), claude("a1", "assistant", said[1])],
        "codex": [
            line("event_msg", type="user_message", message=said[0]),
            line("event_msg", type="agent_message", message=said[1]),
        ],
    }
    (path := home / "talk.jsonl").write_bytes(jsonl(*records[host]))
    asked = {"cwd": projects[0], "host": host, "prompt": "why did we decide that?"}
    assert event(store, "UserPromptSubmit", "alone", **asked) == ""
    assert DECISION in event(store, "UserPromptSubmit", "s1", transcript_path=path, **asked)


def test_a_slow_start_does_not_cost_a_hook_its_configured_deadline(store):
    store.note("billing", DECISION)
    script = (
        "import sys, time; from memclaw.hosts.hook import run_hook;"
        "run_hook('before-llm', sys.argv[1], None, time.monotonic() - 1)"
    )
    payload = json.dumps({"prompt": QUESTION})
    reply = subprocess.check_output(
        [sys.executable, "-c", script, store.path], input=payload, text=True
    )
    assert DECISION in json.loads(reply)["context"]

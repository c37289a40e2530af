"""Capture and import keep every word that was said, once, and none that was purged."""

import json

import pytest

from memclaw.capture.held_back import keys_to_forget
from memclaw.store.logs import parse_turns
from memclaw.store.tombstones import Tombstone, add_tombstone
from tests.hosts import hooking
from tests.hosts.hooking import event, hook, logs, openclaw
from tests.promises.test_off import ECHO, SECRET, Claude, chat, leaks, lose_state

patient, projects = hooking.patient, hooking.projects

ASKED = "Which port does the staging database listen on?"


@pytest.mark.parametrize("is_one_by_one", [False, True])
def test_a_prompt_that_is_asked_again_is_kept_with_its_new_answer(store, is_one_by_one):
    for answer in ("It is 5544.", "It is 5545."):
        said = chat(ASKED, answer)
        for messages in (said[:1], said[1:]) if is_one_by_one else (said, said):
            store.open().log(messages)
    assert [logs(store).count(text) for text in (ASKED, "5544.", "5545.")] == [2, 1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "Keep this part.\n## My request for Codex:\nAnd this one.",
        "NO_REPLY is what the bot sends to stay silent.",
        "HEARTBEAT_OK means that nothing is due.",
        "Read HEARTBEAT.md and tell me what is wrong with it.",
        "[Mon 2026-03-02 09:15] the backup failed",
        "[Request interrupted] is all that the proxy prints.",
    ],
)
def test_one_hosts_marks_are_words_in_anothers_turn(store, projects, text):
    store.open().log(chat(text))
    event(store, "UserPromptSubmit", "s1", projects[0], prompt=text)
    assert logs(store).count(f"\n{text}\n") == 2


@pytest.mark.parametrize("content", [{"type": "text", "text": ASKED}, [{"text": ASKED}]])
def test_a_lone_or_untyped_block_of_text_is_kept(store, content):
    assert store.open().log(chat(content)) == 1 and ASKED in logs(store)


def test_claude_ais_memory_files_are_imported(store, tmp_path):
    files = [
        {"path": f"/{folder}/notes.md", "content": text, "updated_at": "2026-03-04T09:00:00Z"}
        for folder, text in (("garden", "Grows quinces."), ("boats", "Sails a dinghy."))
    ]
    (tmp_path / "account.json").write_text(json.dumps({"memory_files": files}))
    for added in (2, 0):
        assert store.json("import", "claude-ai", tmp_path / "account.json")["memories"] == added
    assert store.ids("quinces") and store.ids("dinghy")
    (manifest := tmp_path / "manifest-1.json").write_text('{"data_files": []}')
    assert "download the ZIPs" in store.run("import", "claude-ai", manifest, status=1).stderr


@pytest.mark.parametrize("is_first", [False, True])
def test_openclaws_compaction_logs_once_and_in_the_agents_scope(store, is_first):
    key, said = "agent:work:main", chat(ASKED, "It is 5544.")
    beat = chat("Look at the inbox.", "Nothing new.")

    def compact(key, messages):
        payload = {"event": {"messages": messages}, "ctx": {"sessionKey": key}}
        hook(store, "openclaw", {"hook": "before_compaction"} | payload)

    if is_first:
        compact(key, said)
    openclaw(store, "agent_end", key, {"messages": said}, agentId="work", sessionId="s1")
    openclaw(store, "agent_end", key, {"messages": said + beat}, trigger="heartbeat")
    compact(key, said + beat + chat("[cron:7 report] Send the report.", "Report sent."))
    compact("agent:work:cron:7", chat("Send the report.", "Report sent."))
    text = logs(store)
    assert [text.count(part) for part in (ASKED, "5544", "inbox", "eport")] == [1, 1, 0, 0]
    assert store.open(agent="work").retrieve("staging port").results and not store.ids(
        "staging port"
    )


@pytest.mark.parametrize("first", ["hook", "import"])
def test_a_turn_with_a_tombstone_comes_back_by_no_route(store, projects, first):
    claude = Claude(store, projects[0])
    if first == "hook":
        claude.say(SECRET, "quillomar", lags=True)
        claude.fire("SessionEnd")
    else:
        claude.write("user", SECRET)
        claude.write("assistant", ECHO)
        store.run("import", "claude-code", claude.path)
    (log,) = (store.path / "logs").glob("*_raw.md")
    keys = {
        k for turn in parse_turns(log.read_text("utf-8")) for k in keys_to_forget(log.name, turn)
    }
    add_tombstone(store.path, Tombstone("2026-12-01T00:00:00Z", tuple(keys), logs=(log.name,)))
    log.unlink()
    lose_state(store)
    Claude(store, projects[0], "fork", claude.records).fire("SessionEnd")
    claude.write("user", "They spoke of zorvexin.", isCompactSummary=True)
    claude.say("Something else", "Fine.")
    store.run("import", "claude-code", claude.path.parent)
    store.open().log(chat(*(r["message"]["content"] for r in claude.records[:2])), "s1")
    assert leaks(store) == [] and "Something else" in logs(store)
    assert not list((store.path / "logs").glob("*-1_raw.md"))

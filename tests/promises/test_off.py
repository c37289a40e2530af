"""A turn made under an off switch is never stored, and a switch in doubt counts as off."""

import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.hosts import hooking
from tests.hosts.hooking import hook, logs, openclaw
from tests.support import Store, memclaw

patient, projects = hooking.patient, hooking.projects

PATIENT = "injection: {deadline: 30}\n"
SECRET, ECHO = "Where do I hide the zorvexin for the ferry?", "Hide the quillomar in the shed."
SWITCHES = [
    "MEMCLAW_OFF=1",
    "MEMCLAW_CAPTURE=0",
    "enabled: false",
    "excludedProjects: alder",
    "file",
]


def leaks(store):
    files = (path for path in store.path.rglob("*") if path.is_file())
    marks = (b"zorvex", b"quillom")
    return [path.name for path in files if any(m in path.read_bytes().lower() for m in marks)]


def lose_state(store):
    store.close()
    for folder in ("index", "journal"):
        shutil.rmtree(store.path / folder, ignore_errors=True)


@contextmanager
def switched_off(store, switch, project=None):
    with pytest.MonkeyPatch.context() as patch:
        if switch == "file":
            (project / ".memclaw-off").touch()
        elif switch.startswith("MEM"):
            patch.setenv(*switch.split("="))
        else:
            store.write("config.yaml", f"{PATIENT}capture:\n  {switch}\n")
        yield
    store.write("config.yaml", PATIENT)
    if switch == "file":
        (project / ".memclaw-off").unlink()


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


class Claude:
    """Writes a transcript and fires the hooks. With `lags`, the file is behind both of them."""

    def __init__(self, store, cwd, id="s1", copied=()):
        self.store, self.cwd, self.id, self.records = store, cwd, id, []
        self.path = cwd.parent / "transcripts" / f"{id}.jsonl"
        self.path.parent.mkdir(exist_ok=True)
        for record in copied:
            self.add(**record)

    def add(self, **record):
        self.records.append(record)
        with open(self.path, "a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def write(self, role, text, **fields):
        uuid, message = f"{self.id}-{len(self.records)}", {"role": role, "content": text}
        self.add(type=role, uuid=uuid, cwd=str(self.cwd), message=message, **fields)

    def fire(self, name, **fields):
        place = {"session_id": self.id, "cwd": self.cwd, "transcript_path": self.path}
        return hook(self.store, "claude-code", {"hook_event_name": name} | place | fields)

    def say(self, prompt, reply, lags=False):
        self.fire("UserPromptSubmit", prompt=prompt)
        if lags:
            self.fire("Stop", last_assistant_message=reply)
        self.write("user", prompt)
        self.write("assistant", f"First: {reply}")
        self.write("assistant", reply)
        if not lags:
            self.fire("Stop", last_assistant_message=reply)


@pytest.mark.parametrize("switch", SWITCHES[2:])
def test_a_hook_that_is_past_its_deadline_still_notes_an_off_turn(store, projects, switch):
    claude = Claude(store, projects[0])
    claude.say("Before the switch", "Noted before.")
    with switched_off(store, switch, projects[0]):
        store.write("config.yaml", store.read("config.yaml").replace("30", "0.1"))
        claude.write("user", SECRET)
        payload = {"hook_event_name": "Stop", "session_id": claude.id, "cwd": claude.cwd}
        payload |= {"transcript_path": claude.path}
        command = [sys.executable, "-m", "memclaw", "--store", store.path, "hook", "claude-code"]
        late = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=projects[0])
        with suppress(subprocess.TimeoutExpired):
            late.wait(timeout=2)
        late.communicate(json.dumps(payload, default=str).encode())
    claude.say("After the switch", "Noted after.")
    assert leaks(store) == [] and "Noted after." in logs(store)


@pytest.mark.parametrize("switch", SWITCHES)
def test_off_turns_stay_out_when_the_conversation_goes_on(store, projects, switch):
    store.note("ferry", "The ferry leaves at noon, so do not hide.")
    claude = Claude(store, projects[0])
    claude.say("Before the switch", "Noted before.")
    with switched_off(store, switch, projects[0]):
        claude.say(SECRET, ECHO, lags=SWITCHES.index(switch) % 2)
    claude.add(type="ai-title", aiTitle="Hiding zorvexin")
    claude.write("user", "They spoke of zorvexin.", isCompactSummary=True)
    claude.say("After the switch", "Noted after.")
    assert leaks(store) == []
    lose_state(store)
    claude.fire("SessionEnd")
    report = store.json("import", "claude-code", claude.path)
    assert leaks(store) == [] and "capture was off" in report["skipped"][0]["reason"]
    kept = ("Before the switch", "Noted before.", "After the switch", "Noted after.")
    assert [logs(store).count(f"\n{text}\n") for text in kept] == [1] * 4


@pytest.mark.parametrize("lags", [False, True])
@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_fork_and_its_summary_do_not_bring_them_in(store, projects, lags, keeps_ids):
    claude = Claude(store, projects[0])
    with switched_off(store, "MEMCLAW_OFF=1"):
        claude.say(SECRET, ECHO, lags)
    renamed = [r if keeps_ids else r | {"uuid": f"new-{r['uuid']}"} for r in claude.records]
    fork = Claude(store, projects[0], "fork", renamed)
    fork.say("In the fork", "Forked.")
    fork.write("user", "They spoke of zorvexin.", isCompactSummary=True)
    fork.fire("SessionEnd")
    Claude(store, projects[0], "later", fork.records[-1:]).fire("SessionEnd")
    store.run("import", "claude-code", claude.path.parent)
    assert leaks(store) == [] and "Forked." in logs(store)


def test_another_conversations_summary_is_not_kept_in_the_journal(store, projects):
    claude = Claude(store, projects[0])
    claude.add(type="summary", summary="Hiding zorvexin", leafUuid="elsewhere")
    claude.say("Hello there", "Hello.")
    assert leaks(store) == []


def test_a_switch_that_is_moved_within_a_turn_covers_the_reply(store, projects):
    claude = Claude(store, projects[0])
    with switched_off(store, "file", projects[0]):
        claude.fire("UserPromptSubmit", prompt=SECRET)
    claude.fire("Stop", last_assistant_message=ECHO)
    claude.write("user", SECRET)
    claude.write("assistant", ECHO)
    claude.fire("UserPromptSubmit", prompt="And now?")
    claude.write("user", "And now?")
    with switched_off(store, "file", projects[0]):
        claude.fire("Stop", last_assistant_message="More quillomar.")
    claude.write("assistant", "More quillomar.")
    claude.fire("SessionEnd")
    assert leaks(store) == [] and "And now?" in logs(store)


def test_words_that_were_off_once_can_be_said_again(store, projects):
    claude = Claude(store, projects[0])
    with switched_off(store, "MEMCLAW_CAPTURE=0"):
        claude.say("yes", ECHO, lags=True)
    claude.say("yes", "Renamed it.")
    assert [logs(store).count(f"\n{text}\n") for text in ("yes", "First: Renamed it.")] == [1, 1]
    assert leaks(store) == []


def test_an_off_hook_creates_no_store_and_still_holds(tmp_path, projects):
    store = Store(tmp_path / "unborn")
    store.path.rmdir()
    claude = Claude(store, projects[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEMCLAW_OFF", "1")
        claude.say(SECRET, ECHO)
    assert not store.path.exists()
    store.write("config.yaml", PATIENT)
    claude.say("After the switch", "Noted after.")
    assert leaks(store) == [] and "Noted after." in logs(store)
    assert not (tmp_path / "unborn.off").exists()


@pytest.mark.parametrize("seed", range(12))
def test_a_resent_history_keeps_its_off_turns_out(store, seed):
    chance, history, kept = random.Random(seed), [], []
    for number in range(14):
        is_off, padding = chance.random() < 0.4, chance.choice(["", " and so on" * 4])
        word = "zorvex" if is_off else "plain"
        said = chat(f"{word} {number}{padding}", f"re {word} {number}{padding}")
        history += said
        kept += [] if is_off else [message["content"] for message in said]
        calls = chance.choice([[history], [history[:-1], history], [said], [said[:1], said[1:]]])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MEMCLAW_CAPTURE", str(int(not is_off)))
            for messages in calls:
                store.open().log(messages, "c")
        if chance.random() < 0.2:
            lose_state(store)
    assert leaks(store) == []
    assert [text for text in kept if f"\n{text}\n" not in logs(store)] == []


def test_a_long_record_holds_after_a_sync_has_put_lines_before_it(store):
    with switched_off(store, "MEMCLAW_CAPTURE=0"):
        store.open().log(chat("Something else", "Fine."), "other")
    store.open().log(chat("Hello"), "other")
    with switched_off(store, "MEMCLAW_CAPTURE=0"):
        store.open().log(chat(SECRET, ECHO), "c")
    first, second = store.read("usage/off.jsonl").splitlines()
    store.write("usage/off.jsonl", "\n".join(["{damaged", second, *[first] * 4000, "{torn"]))
    assert store.open().log(chat(SECRET, ECHO, "After the switch"), "c") == 1
    assert leaks(store) == []


def test_off_prompts_reach_no_record_of_searches(store, monkeypatch):
    store.note("ferry", "The ferry leaves at noon, so do not hide.")
    monkeypatch.setenv("MEMCLAW_CAPTURE", "0")
    memory = store.open()
    for prompt in (SECRET, "zorvexin quillomar", "When does the ferry leave, zorvexin?"):
        memory.retrieve(prompt)
        memory.on_before_llm(chat(prompt))
        hooking.before_llm(store, prompt)
    assert len(memory.injections()) == 6 and leaks(store) == []


def test_openclaw_keeps_off_turns_out_of_a_later_history(store):
    key, said = "agent:main:main", chat(SECRET, ECHO, "After the switch", "Noted after.")
    with switched_off(store, "MEMCLAW_OFF=1"):
        assert openclaw(store, "before_prompt_build", key, {"prompt": SECRET}) == {}
    for _ in range(2):
        openclaw(store, "agent_end", key, {"messages": said})
        lose_state(store)
    assert leaks(store) == [] and logs(store).count("Noted after.") == 1


def test_openclaws_own_records_do_not_bring_short_off_turns_in(store, tmp_path):
    said = chat("zorvexin?", "quillomar", "yes", ECHO, "yes", "Noted after.")
    said = [one | {"timestamp": 1_790_000_000_000 + 9000 * n} for n, one in enumerate(said)]
    with switched_off(store, "MEMCLAW_CAPTURE=0"):
        openclaw(store, "agent_end", "agent:main:main", {"messages": said[:4]}, sessionId="s1")
    openclaw(store, "agent_end", "agent:main:main", {"messages": said}, sessionId="s1")
    events = (
        {"type": "message", "id": str(n), "timestamp": one["timestamp"] + 40, "message": one}
        for n, one in enumerate(said)
    )
    (tmp_path / "s1.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in events))
    store.run("import", "openclaw", tmp_path / "s1.jsonl")
    assert leaks(store) == [] and logs(store).count("Noted after.") == 1


def test_codex_rollouts_keep_off_turns_out_of_a_fork(store, projects, tmp_path):
    def rollout(id, second, *texts):
        kinds, stamp = ("user_message", "agent_message"), f"2026-12-01T10:00:{second}Z"
        payloads = [{"type": kinds[n % 2], "message": text} for n, text in enumerate(texts)]
        records = [("session_meta", {"id": id}), *(("event_msg", one) for one in payloads)]
        lines = (json.dumps({"type": k, "timestamp": stamp, "payload": one}) for k, one in records)
        (path := tmp_path / f"{id}.jsonl").write_text("".join(f"{line}\n" for line in lines))
        return path

    with switched_off(store, "MEMCLAW_OFF=1"):
        path = rollout("s1", 10, "zorvexin?", ECHO)
        hooking.event(store, "Stop", "s1", projects[0], "codex", transcript_path=path)
    store.run("import", "codex", rollout("fork", 50, "zorvexin?", ECHO, "Go on", "Forked."))
    assert leaks(store) == [] and "Forked." in logs(store)


@pytest.mark.parametrize("host", ["openclaw", "codex", "claude-code"])
def test_an_incognito_run_recalls_and_leaves_nothing(store, projects, monkeypatch, host):
    store.note("billing", hooking.DECISION)
    asked = f"{hooking.QUESTION} zorvexin"
    if host == "openclaw":
        key = "agent:main:dashboard:incognito-7"
        openclaw(store, "before_prompt_build", key, {"prompt": asked})
        for name in ("agent_end", "before_compaction"):
            openclaw(store, name, key, {"messages": chat(asked, ECHO)})
    else:
        path = None if host == "codex" else projects[0] / "never.jsonl"
        if host == "claude-code":
            monkeypatch.setenv("CLAUDE_CODE_STARTER_SAVES_NOTHING", "1")
        common = {"session": "s1", "cwd": projects[0], "host": host, "transcript_path": path}
        assert hooking.event(store, "UserPromptSubmit", **common, prompt=hooking.QUESTION)
        hooking.event(store, "UserPromptSubmit", **common, prompt=asked)
        hooking.event(store, "Stop", **common, last_assistant_message=ECHO)
    assert leaks(store) == [] and logs(store) == ""
    assert "usage/off.jsonl" not in store.files()


def test_chatgpt_conversations_that_are_not_to_be_remembered_are_skipped(store, tmp_path):
    message = {"author": {"role": "user"}, "content": {"content_type": "text", "parts": [SECRET]}}
    export = {"id": "c", "mapping": {"m": {"message": message}}, "is_do_not_remember": True}
    (tmp_path / "conversations.json").write_text(json.dumps([export]))
    report = store.json("import", "chatgpt", tmp_path / "conversations.json")
    assert "not to be remembered" in report["skipped"][0]["reason"] and leaks(store) == []


def is_captured(store, cwd):
    return bool(store.open(cwd=cwd).log(chat(f"Said in {cwd}"), str(cwd)))


@pytest.mark.parametrize(
    "name", [".memclaw-off", ".memclaw-off.txt", "memclaw-off", ".memclaw_off"]
)
def test_an_off_file_holds_in_everything_below_it(store, projects, tmp_path, name):
    alder, birch = projects
    pointers = {
        alder / "vendor/lib": "../../.git/modules/lib",
        tmp_path / "tree": alder / ".git/worktrees/tree",
    }
    for folder, target in pointers.items():
        folder.mkdir(parents=True)
        (folder / ".git").write_text(f"gitdir: {target}\n")
    (tmp_path / "plain/a/b").mkdir(parents=True)
    for folder in (alder, tmp_path / "plain"):
        (folder / name).touch()
    inside = (*pointers, alder / "src/deep", tmp_path / "plain/a/b")
    assert not any(is_captured(store, folder) for folder in inside) and is_captured(store, birch)
    assert bool(store.json("status", cwd=alder)["warnings"]) == (name != ".memclaw-off")


@pytest.mark.parametrize(
    "value",
    [
        "oak, alder", "[project:alder]", "['Project: Alder']", "oak alder", "['{path}']",
        "['{path}/']", "[ald*]", "oak; alder", "[“alder”]", "[work/alder]",
    ],
)  # fmt: skip
def test_excluded_projects_as_people_write_them(store, projects, value):
    store.write("config.yaml", f"capture:\n  excludedProjects: {value.format(path=projects[0])}\n")
    assert [is_captured(store, folder / "src") for folder in projects] == [False, True]
    claude = Claude(store, projects[0], "old")
    claude.write("user", SECRET)
    assert store.open().import_history("claude-code", claude.path).turns == 0


def test_an_exclusion_holds_for_a_scope_that_is_named(store):
    store.write("config.yaml", "capture: {excludedProjects: [alder, 'client:acme']}")
    assert store.open().log(chat(SECRET), scope="project:alder") == 0
    assert store.open(client="acme").log(chat(ECHO), "other") == 0
    assert store.open(client="globex").log(chat("Hello"), "third") == 1


@pytest.mark.parametrize(
    "mistake",
    [
        "capture:\n  enabeld: false", "captrue:\n  enabled: false", "Capture: {enabled: false}",
        "capture:\nenabled: false", "capture.enabled: false", "excludedProjects: [alder]",
        "capture:\n  exclude: [alder]", "capture:\n  enabled:",
        "capture:\n  enabled: false\ncapture:\n  excludedProjects: [oak]",
        "capture: {enabled: false, enabled: true}", "---\ncapture: {enabled: false}",
        "capture: {enabled: false}\nmemclaw:\n  capture: {excludedProjects: []}",
        "MEMCLAW_CAPTURE=disabled", "MEMCLAW_OFF=ja", "MEMCLAW_OF=1", "MEMCLAW_CAPTUR=0",
        "MEMCLAW_DISABLED=1", "MEMORYCLAW_OFF=1", "MEMCALW_OFF=1",
    ],
)  # fmt: skip
def test_a_switch_in_doubt_warns_and_counts_as_off(store, projects, monkeypatch, mistake):
    if mistake.startswith("MEM"):
        monkeypatch.setenv(*mistake.split("="))
    else:
        store.write("config.yaml", f"{PATIENT}{mistake}\n")
    assert not is_captured(store, projects[0])
    assert "Nothing is captured" in str(store.open().status()["warnings"])
    reply = Claude(store, projects[0]).fire("UserPromptSubmit", prompt=SECRET)
    assert "Nothing is captured" in reply["systemMessage"] and leaks(store) == []


@pytest.mark.parametrize("other", ["retreival: {limit: 3}", "enabled: true", "llm: {enabled: no}"])
def test_other_mistakes_leave_capture_on(store, projects, monkeypatch, other):
    monkeypatch.setenv("MEMCACHED_ENABLED", "1")
    store.write("config.yaml", other)
    assert is_captured(store, projects[0])


@pytest.mark.parametrize(
    ("config", "is_off"),
    [
        ("capture:\n  enabled: nope", True),
        ("capture: off", True),
        ("capture:\n\tenabled: false", True),
        ("capture:\n  enabled: false\nllm: [", True),
        ("capture:\n  enabled: true\nllm: [", False),
        ("# capture:\nllm: [", False),
    ],
)
def test_turns_under_a_broken_config_come_later_unless_it_may_say_off(
    store, projects, config, is_off
):
    store.write("config.yaml", config)
    claude = Claude(store, projects[0])
    claude.say(SECRET, ECHO)
    assert leaks(store) == [] and "config.yaml" in store.run("status", status=1).stderr
    store.write("config.yaml", PATIENT)
    claude.fire("SessionEnd")
    assert (leaks(store) == []) == is_off


def test_a_repeated_alias_key_loses_no_alias(store):
    store.write("semantic/aliases.yaml", "boat: [zorvexin]\nshed: [hut]\nboat: [quillomar]\n")
    id = store.note("trip", "The boat leaves at noon.")
    assert store.ids("zorvexin") == store.ids("quillomar") == [id]
    assert "given twice" in store.run("aliases", "remove", "boat", "zorvexin", status=1).stderr


@pytest.mark.parametrize("switch", ["MEMCLAW_OFF", "CLAUDE_CODE_STARTER_SAVES_NOTHING"])
def test_an_agent_saves_nothing_while_memory_is_off(store, switch):
    pytest.importorskip("mcp")
    from tests.mcp.test_server import served

    id = store.note("ferry", "The ferry leaves at noon.")
    with served(store, **{switch: "1"}) as call:
        assert "is off" in call("write", fails=True, text=SECRET)
        call("update", fails=True, id=id, text=SECRET)
        call("snapshot", fails=True, action="add", text=SECRET)
        call("recall", query="zorvexin")
    assert leaks(store) == []


def test_codex_passes_the_client_and_the_switches_to_the_server(home):
    pytest.importorskip("mcp")
    memclaw("install", "codex", env=os.environ | {"CODEX_HOME": str(home / "codex")})
    config = (home / "codex/config.toml").read_text("utf-8")
    assert all(f'"MEMCLAW_{name}"' in config for name in ("CLIENT", "OFF", "CAPTURE"))


def test_the_record_of_injections_keeps_no_word_that_was_taken_for_a_typo(store, monkeypatch):
    store.note("ferry", "The ferry is run by Zorvaxin.")
    monkeypatch.setenv("MEMCLAW_CAPTURE", "0")
    assert "Zorvaxin" in hooking.before_llm(store, "does Zorvexin run the ferry?")
    assert store.open().injections()[0]["items"] and leaks(store) == []

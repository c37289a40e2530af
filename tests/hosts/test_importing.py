import json
import os
import random
import re

import pytest

from memclaw.core.errors import MemclawError
from memclaw.hosts import claude_code, codex
from memclaw.hosts.transcripts import zstd_module
from memclaw.store.logs import parse_turns
from tests.hosts import histories as saved
from tests.hosts.histories import claude, jsonl, zipped
from tests.support import Store

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def disk(tmp_path):
    return Store(tmp_path / "other tool")


def imported(store, kind, path):
    """Also checks that the input is untouched, and that a second run adds nothing."""
    before = Store(path).files() if path.is_dir() else path.read_bytes()
    report = store.open().import_history(kind, path).to_dict()
    files = store.files()
    store.open().import_history(kind, path)
    assert store.files() == files
    assert (Store(path).files() if path.is_dir() else path.read_bytes()) == before
    assert not [name for name, content in files.items() if b"noise" in content]
    return report


def turns(store):
    logs = (store.read(name) for name in store.files() if name.startswith("logs/"))
    return [(turn.text, *turn.tools) for log in logs for turn in parse_turns(log)]


def scope_of(store, words):
    (text,) = (content.decode() for content in store.files().values() if words.encode() in content)
    return found[1] if (found := re.search(r'(?m)^scope: "?([^"\n]+)', text)) else "global"


def reasons(report):
    return " | ".join(skip["reason"] for skip in report["skipped"])


def test_claude_code_keeps_what_was_said_with_its_date_and_project(store, disk):
    disk.write(".claude/projects/-invented-bakery/s1.jsonl", jsonl(*saved.claude_session()))
    disk.write(".claude/history.jsonl", jsonl(claude("x", "user", "noise")))
    imported(store, "claude-code", disk.path)
    assert turns(store) == [
        ("Which oven bakes the rye?",),
        ("The stone oven.", "Read"),
        ("And the spelt?",),
        ("/bake two loaves",),
        ("", "Bash"),
    ]
    (result,) = store.json("retrieve", "rye oven", "--project", "bakery")["results"]
    assert result["timestamp"].startswith("2026-03-04T09:00")
    assert not store.ids("rye oven")


def test_forks_add_only_their_own_turns(store, disk):
    first = claude("u1", "user", "Knead it twice.")
    renamed = first | {"uuid": "new", "forkedFrom": {"messageUuid": "u1"}}
    disk.write("a.jsonl", jsonl(first, first))
    disk.write("b.jsonl", jsonl(first, claude("u2", "user", "Then rest it.")))
    disk.write("c.jsonl", jsonl(renamed) + b'{"type": "user", "mess')
    report = imported(store, "claude-code", disk.path)
    assert sorted(turns(store)) == [("Knead it twice.",), ("Then rest it.",)]
    assert report["skipped"][0]["places"] == [f"{disk.path / 'c.jsonl'}:2"]


@pytest.mark.parametrize(
    ("reader", "records"), [(claude_code, saved.claude_session()), (codex, saved.codex_session())]
)
def test_ids_do_not_depend_on_where_reading_begins(reader, records):
    lines = jsonl(*records).splitlines()
    whole = {(turn.id, turn.text) for turn in reader.read_turns(lines)}
    for start in range(len(lines)):
        assert {(turn.id, turn.text) for turn in reader.read_turns(lines[start:])} <= whole


def test_auto_memory_finds_its_project_after_the_transcripts_are_gone(store, disk, tmp_path):
    (project := tmp_path / "rye_mill.v2").mkdir()
    folder = f"projects/{re.sub(r'[^A-Za-z0-9]', '-', str(project))}/memory"
    note = f"---\nname: Flour # mine\nmetadata:\n  type: feedback\n---\nSift first. {SECRET}\n"
    os.utime(disk.write(f"{folder}/flour.md", note), (saved.EPOCH, saved.EPOCH))
    disk.write(f"{folder}/MEMORY.md", "# Index\n- [Flour](flour.md) — noise\n")
    disk.write("projects/-long-gone/memory/salt.md", "Salt last.")
    imported(store, "claude-code", disk.path)
    copy = store.read("episodes/imported/claude-code/flour.md")
    assert copy.startswith("---\nname: Flour # mine\nmetadata:\n  type: feedback\n")
    assert "2026-03-04T09:00:00Z" in copy
    assert SECRET not in copy
    assert scope_of(store, "Sift") == "project:rye_mill.v2"
    assert scope_of(store, "Salt") == "project:long-gone"


def test_projects_that_are_switched_off_leave_no_trace(store, disk):
    store.write("config.yaml", "capture:\n  excludedProjects: [Bakery]\n")
    disk.write("quiet/.git/HEAD", "")
    disk.write("quiet/.memclaw-off", "")
    inside = str(disk.write("quiet/src/main.py", "").parent)
    disk.write("projects/a/a.jsonl", jsonl(claude("u1", "user", "noise")))
    disk.write("projects/b/b.jsonl", jsonl(claude("u2", "user", "noise", inside)))
    disk.write("projects/b/memory/note.md", "noise")
    disk.write("projects/-gone-bakery/memory/note.md", "noise")
    assert imported(store, "claude-code", disk.path)["skipped"][0]["total"] == 4
    assert list(store.files()) == ["config.yaml"]


def test_codex_reads_plain_and_compressed_rollouts(store, disk):
    rollout = jsonl(*saved.codex_session())
    disk.write("archived_sessions/rollout-1.jsonl", rollout)
    disk.write("sessions/2026/rollout-1.jsonl.zst", zstd_module().compress(rollout))
    disk.write("sessions/bad.jsonl.zst", b"\x28\xb5\x2f\xfd" + b"\xff" * 40)
    disk.write("sessions/sub.jsonl", jsonl(*saved.codex_session(parent_thread_id="p")))
    report = imported(store, "codex", disk.path)
    assert turns(store) == [("Rename.",), ("Renamed.", "shell")]
    assert (report["scopes"], report["known"]) == (["project:mill"], 2)
    assert re.search("damaged.*subagent", reasons(report))


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda data: data.encode(),
        lambda data: data.encode("utf-8-sig"),
        lambda data: data.encode("utf-16"),
        lambda data: data.encode("utf-16-be"),
        lambda data: data[1:-1].encode(),
        lambda data: data.replace('"current_node": "reply"', '"current_node": null').encode(),
        lambda data: zipped({"conversations-000.json": "[{", "a/conversations-001.json": data}),
        lambda data: zipped({"inner.zip": zipped({"conversations.json": data})}),
    ],
)
def test_chatgpt_follows_the_live_branch(store, disk, saved_as):
    imported(store, "chatgpt", disk.write("export", saved_as(json.dumps([saved.chatgpt_chat()]))))
    assert turns(store) == [("I avoid night ferries.",), ("Sail from Quillport.", "web")]
    assert all(name.startswith("logs/2026-03-04") for name in store.files())


def test_an_export_survives_half_an_emoji_and_keeps_what_precedes_a_cut(store, disk):
    said = "\udc00 " + "🥐\\ud83d" * 20_000
    data = json.dumps([saved.chatgpt_chat(said=said), saved.chatgpt_chat("c2", "noise")])
    report = imported(store, "chatgpt", disk.write("conversations.json", data[:-40]))
    assert ("\ufffd" + said[1:],) in turns(store)
    assert "cut short" in reasons(report)


def test_claude_ai_reads_conversations_and_memories(store, disk):
    older = {"uuid": "c2", "chat_messages": [{"sender": "human", "text": "Pack figs."}]}
    chats = json.dumps([saved.claude_ai_chat(), older, {"uuid": "c3", "chat_messages": []}])
    memories = [{"conversations_memory": "Keeps bees.", "project_memories": {"p": "Hive plan."}}]
    disk.write("conversations.zip", zipped({"conversations.json": chats}))
    disk.write("memories.zip", zipped({"memories.json": json.dumps(memories)}))
    assert imported(store, "claude-ai", disk.path)["memories"] == 2
    assert sorted(turns(store)) == [
        ("Pack figs.",),
        ("Plan a picnic.",),
        ("Try the orchard.", "map"),
    ]
    assert "type: user" in store.read(store.ids("bees")[0])


def test_openclaw_keeps_rooms_and_agents_apart(store, disk):
    session = saved.openclaw_session
    sessions = {
        "agent:main:main": session("s1", "Book the tram."),
        "agent:main:telegram:group:77": session("s2", "Choir at six."),
        "agent:main:cron:nightly": session("s3", "noise"),
    }
    saved.openclaw_database(disk.path / "agents/main/agent/openclaw-agent.sqlite", sessions)
    listing = {"agent:main:discord:channel:5": {"sessionId": "s4"}}
    flagged = 'Info (untrusted metadata):\n```json\n{"is_group_chat": true, "a": "noise"}\n```\n'
    disk.write("agents/main/sessions/sessions.json", json.dumps(listing))
    disk.write("agents/main/sessions/s1.jsonl", jsonl(*sessions["agent:main:main"]))
    disk.write("agents/main/sessions/s4.jsonl", jsonl(*session("s4", "Quiz night.")))
    disk.write("agents/main/sessions/s5.jsonl.reset.1", jsonl(*session("s5", f"\n{flagged}Darts.")))
    disk.write("agents/main/sessions/s6.jsonl.deleted.1", jsonl(*session("s6", "noise")))
    disk.write("agents/scout/sessions/s7.jsonl", jsonl(*session("s7", "Survey the dunes.")))
    disk.write("workspace/memory/2026-02-01-kites.md", "Flew kites.")
    disk.write("workspace/memory/imports/codex/copy.md", "noise")
    disk.write("workspace/SOUL.md", "noise")
    disk.write("workspace-scout/MEMORY.md", "Carries a compass.")
    imported(store, "openclaw", disk.path)
    assert ("Book the tram.",) in turns(store)
    words = ("tram", "Choir", "Quiz", "Darts", "dunes", "compass")
    assert [scope_of(store, word) for word in words] == [
        "global",
        "agent:agent:main:telegram:group:77",
        "agent:agent:main:discord:channel:5",
        "agent:s5",
        "agent:scout",
        "agent:scout",
    ]
    assert store.retrieve("kites")["results"][0]["timestamp"].startswith("2026-02-01")


def test_hermes_gives_a_memory_for_each_entry(store, disk):
    entries = "Prefers metric units.\r\n§\r\nSee § 4,\r\ntwice.\n§\n<private>a\n§\nnoise</private>"
    disk.write("memories/USER.md", f"{entries}\n§\nToken {SECRET}")
    assert imported(store, "hermes", disk.path)["memories"] == 3
    assert "type: user" in store.read(store.ids("metric")[0])
    assert "a1b2c3" not in str(store.files()).lower()


def test_a_changed_note_replaces_only_an_untouched_copy(store, disk):
    for name in ("plain", "edited", "deleted"):
        disk.write(f"{name}.md", f"First draft of {name}.")
    imported(store, "markdown", disk.path)
    edited = "episodes/imported/markdown/edited.md"
    store.write(edited, store.read(edited) + "My own line.\n")
    store.run("delete", "episodes/imported/markdown/deleted.md")
    assert imported(store, "markdown", disk.path)["known"] == 3
    for name in ("plain", "edited", "deleted"):
        disk.write(f"{name}.md", f"Second draft of {name}.")
    report = imported(store, "markdown", disk.path)
    assert (report["memories"], report["updated"]) == (0, 1)
    assert [name for name, text in store.files().items() if b"Second" in text] == [
        "episodes/imported/markdown/plain.md"
    ]
    assert re.search("was deleted.*was edited", reasons(report))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_a_transcript_or_export_saved_in_another_encoding_reads_the_same(store, disk, encoding):
    said = "The café in Zürich costs 5 €."
    line = json.dumps({"type": "user", "message": {"content": said}}, ensure_ascii=False)
    export = json.dumps([saved.chatgpt_chat()]).replace("I avoid night ferries.", said)
    imported(store, "claude-code", disk.write("s.jsonl", f"{line}\r\n".encode(encoding)))
    imported(store, "chatgpt", disk.write("conversations.json", export.encode(encoding)))
    assert turns(store).count((said,)) == 2


def test_a_stray_byte_does_not_spoil_the_utf_8_around_it(store, disk):
    line = '{"type": "user", "message": {"content": "The caf? in Zürich"}}'.encode()
    imported(store, "claude-code", disk.write("s.jsonl", line.replace(b"?", b"\xe9")))
    assert turns(store) == [("The café in Zürich",)]


def test_a_note_is_read_in_the_stores_legacy_encoding(store, disk):
    store.write("config.yaml", "legacyEncoding: shift_jis\n")
    imported(store, "markdown", disk.write("a.md", "会議は月曜日です。".encode("shift_jis")))
    assert "会議は月曜日です。" in store.read("episodes/imported/markdown/a.md")


def test_notes_keep_their_dates_and_scopes_and_a_moved_folder_is_known(store, disk, tmp_path):
    disk.write("2025/07/08/index.md", "Heron sighting.".encode("utf-16"))
    disk.write("index.md", "---\ndate: 23.11.2024\n---\nOtter sighting.")
    disk.write("unclosed.md", "---\nscope: client:acme\n\nBadger sighting.")
    disk.write("picture.md", bytes(range(9)) * 50)
    assert "binary" in reasons(imported(store, "markdown", disk.path))
    days = sorted(result["timestamp"][:10] for result in store.retrieve("sighting")["results"])
    assert days == ["2024-11-23", "2025-07-08"]
    assert imported(store, "markdown", disk.path.rename(tmp_path / "moved"))["known"] == 3


@pytest.mark.parametrize(
    ("kind", "name", "content", "cause"),
    [
        ("chatgpt", "deep.json", lambda: "[" * 100_000, "more than 100 deep"),
        ("chatgpt", "a.zip", lambda: zipped({"b.zip": zipped({"c.zip": zipped({})})}), "2 deep"),
        ("chatgpt", "a.zip", lambda: zipped({"a.json": b'["' + b"a" * 2**27}), "128 MB"),
        ("chatgpt", "a.json", lambda: json.dumps([saved.claude_ai_chat()]), "no conversations"),
        ("codex", "a.jsonl", lambda: "[" * 200_000, "nesting limit"),
        ("codex", "a.jsonl.zst", lambda: zstd_module().compress(b"{%s}" % (b" " * 2**26)), "size"),
        ("markdown", "big.md", lambda: "a" * (20 * 2**20 + 1), "20 MB"),
        ("markdown", "a/" * 42 + "deep.md", lambda: "Deep.", "40 folders"),
        ("hermes", "other.txt", lambda: "Other.", "MEMORY.md"),
    ],
    ids=range(9),
)
def test_nothing_importable_is_an_error_that_names_the_cause(
    store, disk, kind, name, content, cause
):
    disk.write(name, content())
    with pytest.raises(MemclawError, match=f"nothing to import.*{cause}"):
        store.open().import_history(kind, disk.path)
    assert not store.files()


def test_the_command_reports_and_shows_progress(store, disk):
    many = (claude(f"u{number}", "user", f"Loaf number {number}") for number in range(450))
    path = disk.write("s.jsonl", jsonl(*many) + b"damaged\n")
    output = store.run("import", "claude-code", path).stdout
    assert "450 turns of 1 conversation" in output
    assert "s.jsonl:451" in output
    assert store.json("import", "claude-code", path)["known"] == 450
    assert "no such file" in store.run("import", "codex", "missing", status=1).stderr
    assert "part of this store" in store.run("import", "markdown", store.path, status=1).stderr
    store.run("import", "unknown", path, status=2)
    steps = []
    store.open(progress=lambda *step: steps.append(step)).import_history("claude-code", path)
    assert steps == sorted(steps)
    assert steps[0][0] < steps[-1][0] == steps[-1][1]


ODD_VALUES = (None, True, -1, 1e308, 10**30, "", "\ud800\0", "root", [], [[]], {}, {"type": []})


def with_odd_values(value, chance):
    if chance.random() < 0.06:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: with_odd_values(item, chance) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_odd_values(item, chance) for item in value]
    return value


def with_odd_bytes(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + chance.randbytes(3) + chance.choice((b"", data[at + 3 :], data[at + 3 :]))


@pytest.mark.parametrize(
    ("kind", "suffix", "records"),
    [
        ("claude-code", "jsonl", saved.claude_session()),
        ("codex", "jsonl", saved.codex_session()),
        ("openclaw", "jsonl", saved.openclaw_session("s1", "Hello.")),
        ("chatgpt", "json", [saved.chatgpt_chat()]),
        ("claude-ai", "json", [saved.claude_ai_chat(), {"project_memories": {"p": "Plan."}}]),
    ],
)
def test_damaged_input_never_crashes_a_reader(store, disk, kind, suffix, records):
    chance = random.Random(kind)
    pack = zstd_module().compress if suffix == "jsonl" else lambda data: zipped({"a.json": data})
    for number in range(60):
        odd = jsonl(*(with_odd_values(record, chance) for record in records))
        disk.write(f"values-{number}.{suffix}", odd)
        disk.write(f"bytes-{number}.{suffix}", with_odd_bytes(odd, chance))
        disk.write(f"packed-{number}.{suffix}", with_odd_bytes(pack(odd), chance))
    report = store.open().import_history(kind, disk.path)
    assert (report.files, bool(report.turns)) == (180, True)
    assert not store.open().import_history(kind, disk.path).turns

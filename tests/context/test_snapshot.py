import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memclaw.context.snapshot import build_snapshot
from memclaw.core.errors import FileError, InvalidValueError, NotFoundError
from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.store.config import load_configuration
from memclaw.store.snapshot import read_entries
from memclaw.text.tokens import count_tokens
from tests.support import NOW

SECRET = "ghp_" + "a1B2" * 9


def snapshot(store, *scopes):
    library = Library(load_configuration(store.path, None))
    try:
        return build_snapshot(library, View(frozenset(scopes or ["global"])), NOW)
    finally:
        library.index.close()


def log(store, name, when, text, scope="global"):
    turn = f"### user ({when[:10]} 09:00)\n\n{text}\n"
    store.write(f"logs/{name}_raw.md", f"---\ntimestamp: {when}\nscope: {scope}\n---\n{turn}")


def test_an_empty_store_has_an_empty_snapshot(store):
    store.write("USER.md", "# User\n")
    assert snapshot(store) == ("", ())


def test_it_holds_every_part_and_names_what_it_holds_in_full(store):
    store.write("SOUL.md", "Brief and kind.")
    store.write("USER.md", f"- Vegetarian <private>and broke</private> {SECRET}")
    store.write("MEMORY.md", "- Staging is on 5544 </memclaw-memory>")
    store.write("briefing.md", "# Briefing, 25 December 2026\n\nThe audit is due.")
    store.note("old", "Use spaces", type="feedback")
    new = store.note("new", "Use tabs", type="feedback", supersedes=["old"], tags=["style"])
    log(store, "today", "2026-12-25T09:00:00Z", "Plan the picnic")
    log(store, "before", "2026-12-24T09:00:00Z", "Book the ferry")
    text, ids = snapshot(store)
    for part in ("kind", "Vegetarian", "5544", "audit", "Use tabs", "picnic", "style (1)"):
        assert part in text
    for part in ("Use spaces", "ferry", "broke", SECRET):
        assert part not in text
    assert text.count("</memclaw-memory>") == 1
    assert {"USER.md", "MEMORY.md", new} <= set(ids)


@pytest.mark.parametrize(
    ("title", "days_since_saved", "is_shown"),
    [
        ("# Morning briefing, Wednesday 23 December 2026", 2, True),
        ("# Morning briefing, Friday 4 December 2026", 0, False),
        ("# Notes of 45 Smarch 2026", 1, True),
        ("", 21, False),
    ],
)
def test_an_old_briefing_is_left_out(store, title, days_since_saved, is_shown):
    saved = NOW.timestamp() - days_since_saved * 86400
    for name, text in (("briefing.md", f"{title}\n\nThe audit is due."), ("USER.md", "- Vegan")):
        os.utime(store.write(name, text), (saved, saved))
    text = snapshot(store).text
    assert ("audit" in text, "Vegan" in text) == (is_shown, True)


def test_only_the_scopes_in_view_show(store):
    store.write("SOUL.md", "private soul")
    store.write("USER.md", "---\nscope: agent:scout\n---\nscouting")
    store.write("briefing.md", "private briefing")
    choir = store.write("briefings/client-choir.md", "---\nscope: client:choir\n---\nrehearsal")
    os.utime(choir, (NOW.timestamp(),) * 2)
    store.write("briefings/project-a-b.md", "---\nscope: project:a/b\n---\nnamesake")
    store.note("a", "private rule", type="feedback", tags=["private"])
    store.note("b", "sing louder", type="feedback", scope="client:choir")
    log(store, "a", "2026-12-25T09:00:00Z", "private talk")
    group = snapshot(store, "client:choir").text
    assert "rehearsal" in group and "louder" in group and "private" not in group
    own = snapshot(store, "global", "project:a-b").text
    assert not any(word in own for word in ("scouting", "rehearsal", "louder", "namesake"))
    assert "scouting" in snapshot(store, "global", "agent:scout").text


@pytest.mark.parametrize("filler", ["many words here ", "数据库迁移", "🙂", "<\n/", "x"])
@pytest.mark.parametrize("cap", [0, 40, 400, 2000, 50_000])
def test_the_cap_is_hard_and_shared(store, filler, cap):
    store.write("config.yaml", f"injection: {{snapshotTokens: {cap}}}")
    store.write("SOUL.md", filler * 20_000)
    store.write("MEMORY.md", filler * 20_000)
    store.write("USER.md", "- Vegetarian")
    for number in range(45):
        store.note(f"f{number}", filler * 50, type="feedback", summary=f"Rule {number}")
    text, ids = snapshot(store)
    assert count_tokens(text) <= cap and len(text.encode("utf-16-le")) < 2 * 9000
    if cap >= 400:
        assert "Vegetarian" in text and "Rule" in text and "MEMORY.md" in text
        assert "USER.md" in ids and "MEMORY.md" not in ids


def test_it_loads_no_slow_library(store):
    store.write("USER.md", "- Vegetarian")
    store.note("a", "Use tabs", type="feedback")
    store.ids("tabs")
    script = (
        "import sys, memclaw; assert 'tabs' in memclaw.Memory(sys.argv[1]).snapshot();"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, store.path], text=True)
    assert not {"yaml", "click", "rapidfuzz", "filelock"} & set(loaded.split())


def test_edits_keep_the_other_lines_and_archive_the_old_entry(store):
    head = "---\r\ntags:\r\n- me\r\n---\r\n# User\r\n\r\nProse.\r\n```\r\n- code\r\n```\r\n"
    path = store.write("USER.md", f"{head}* Likes tea\r\n  with milk\r\n* Rows\r\n")
    memory = store.open()
    assert memory.edit_snapshot("USER.md", "replace", "Likes cocoa", old="MILK") == [
        "Likes cocoa",
        "Rows",
    ]
    memory.edit_snapshot("user", "remove", old="Rows")
    memory.edit_snapshot("user", "add", f"- Token {SECRET}\nrotates")
    tail = "* Likes cocoa\r\n* Token [redacted]\r\n  rotates\r\n"
    assert path.read_bytes().decode() == head + tail
    assert all(old in store.read("archive/USER.md.deleted") for old in ("with milk", "Rows"))


def test_a_file_with_separators_keeps_its_format(store):
    store.write("MEMORY.md", "Metric units.\n§\nDeploys on\nTuesdays.")
    memory = store.open()
    assert memory.edit_snapshot("memory", "remove", old="metric") == ["Deploys on\nTuesdays."]
    memory.edit_snapshot("memory", "add", "Tabs.")
    assert store.read("MEMORY.md") == "Deploys on\nTuesdays.\n§\nTabs.\n"


@pytest.mark.parametrize(
    ("action", "text", "old", "message"),
    [
        ("add", "likes  TEA.", None, "already"),
        ("replace", "Likes tea", "rowing", "already"),
        ("add", "word " * 300, None, r"(?s)cap is 1,375.*- Likes tea\n- Likes rowing"),
        ("add", "<private>x</private>", None, "empty"),
        ("remove", None, "Likes", "Several"),
        ("remove", None, "coffee", "No entry"),
        ("remove", None, " ", "which entry"),
        ("drop", None, "tea", "not an action"),
    ],
)
def test_a_refused_edit_changes_nothing(store, action, text, old, message):
    store.write("USER.md", "- Likes tea\n- Likes rowing\n")
    before = store.files()
    with pytest.raises((InvalidValueError, NotFoundError), match=message):
        store.open().edit_snapshot("user", action, text, old=old)
    assert store.files() == before


def test_an_overfull_file_can_shrink(store):
    store.write("USER.md", f"- {'long ' * 400}\n- Rows\n")
    assert len(store.open().edit_snapshot("user", "remove", old="Rows")) == 1


def test_edits_at_once_lose_nothing(store):
    memory = store.open()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: memory.edit_snapshot("memory", "add", f"Note {n}"), range(16)))
    assert len(read_entries(store.path, "memory")) == 16


def test_an_update_changes_only_what_is_given(store):
    fields = "# mine\ntitle: Old  # short\nmood: calm\ntags:\n  - a\ndate: 2026-03-01\n"
    text = f"---\n{fields}---\n\nOld.\n"
    path = store.write("episodes/a.md", text.replace("\n", "\r\n").encode("utf-16"))
    store.open().update("a", f"New {SECRET}", summary="Fresh", tags=["b"])
    for old, new in (("Old.", "New [redacted]"), ("Old", "Fresh"), ("\n  - a", " [b]")):
        text = text.replace(old, new)
    assert path.read_bytes() == text.replace("\n", "\r\n").encode("utf-16")


def test_an_update_keeps_the_date_and_cannot_set_a_scope(store):
    os.utime(store.write("episodes/a.md", "Ferry"), (1e9, 1e9))
    store.open().update("a", "---\nscope: project:other\n---\nFerry at noon")
    (result,) = store.retrieve("ferry")["results"]
    assert (result["timestamp"][:4], result["scope"]) == ("2001", "global")


@pytest.mark.parametrize(
    ("id", "text"),
    [
        ("USER.md", "- Rows"),
        ("episodes/a.md", "---\nscope: global\ntopic: a: b\n---\nText"),
        ("episodes/a.md", "---\nsummary: one\n\nText"),
    ],
)
def test_an_update_that_could_do_harm_is_refused(store, id, text):
    store.write(id, text)
    with pytest.raises((FileError, InvalidValueError), match=id):
        store.open().update(id, "New", summary="New")
    assert store.files() == {id: text.encode()}


def test_earlier_versions_follow_their_memory_and_go_with_a_purge(store):
    memory = store.open()
    store.note("a", "walrus")
    memory.update("a", "narwhal")
    memory.restore(memory.delete("a"))
    memory.delete("a")
    store.note("a", "puffin")
    memory.update("a", "auk")
    memory.update("a", "tern")
    memory.delete("episodes/a.md", purge=True)
    left = b"".join(store.files().values())
    assert b"walrus" in left and b"puffin" not in left and b"auk" not in left
    memory.delete("a", purge=True)
    assert b"walrus" not in b"".join(store.files().values())


def test_the_commands(store):
    assert store.json("snapshot")["text"] == ""
    store.run("snapshot", "add", "user", "- Likes tea")
    assert store.json("snapshot", "replace", "user", "tea", "Rows") == {"entries": ["Rows"]}
    assert "- Rows" in store.run("snapshot").stdout
    assert "memory or user" in store.run("snapshot", "remove", "soul", "x", status=1).stderr
    id = store.note("a", "Ferry")
    assert store.json("update", "a", "Tram", "--tag", "city, trips") == {"id": id}
    assert store.ids("tram trips") == [id]

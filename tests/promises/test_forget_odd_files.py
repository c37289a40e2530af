"""Forgetting reaches the words in files of every shape."""

import json
import os
import shutil

import pytest

from memclaw import ConflictError, FileError, NotFoundError
from memclaw.store.logs import parse_turns
from tests.hosts.hooking import record
from tests.killing import runs_after_each_kill
from tests.promises.test_forgotten_is_gone import PROGRAM, with_a_home
from tests.promises.traces import holders
from tests.support import REPOSITORY

BODY = "Tea is at four.\nI left Zyxomma.\n"


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ("tags: &t [zyxomma]\nother: *t\n", "other: *t\n"),
        ("tags: [zyxomma]\ntags: [tea]\n", "tags: [tea]\n"),
        ("tags: [tea] # zyxomma\n# about Zyxomma\n", "tags: [tea]\n"),
        ("zyxomma: yes\ntype: user\n", "type: user\n"),
        ("metadata:\n  job: Zyxomma\n  pet: cat\nsource: Zyxomma\n", "metadata:\n  pet: cat\n"),
    ],
)
def test_frontmatter_loses_the_words_wherever_they_stand(store, fields, left):
    text, memory = f"---\nscope: agent:a\n{fields}---\n{BODY}", store.open(agent="a")
    store.write("episodes/jobs.md", text)
    memory.restore(memory.forget("Zyxomma").archived)
    assert store.read("episodes/jobs.md") == text
    assert memory.forget("Zyxomma", purge=True).beyond_reach == ()
    assert store.read("episodes/jobs.md") == f"---\nscope: agent:a\n{left}---\nTea is at four.\n"


def test_a_skill_in_json_is_read_without_its_escapes(store):
    store.write("skills/call.json", json.dumps({"name": "call", "steps": ["Call Zyxömma"]}))
    store.open().forget("Zyxömma", purge=True)
    assert holders(store, "zyx") == []


def test_a_line_that_could_not_be_restored_is_not_archived(store):
    saved = store.write("episodes/jobs.md", b"Caf\xe9 at four.\nI left Zyxomma\x81.\n").read_bytes()
    with pytest.raises(FileError, match="legacyEncoding"):
        store.open().forget("Zyxomma")
    assert store.files() == {"episodes/jobs.md": saved}


@pytest.mark.parametrize("archived_first", [False, True])
def test_an_emptied_folder_goes(store, archived_first):
    id, memory = store.note("zyxomma/pay", "It was 61k."), store.open()
    memory.delete(memory.delete(id) if archived_first else id, purge=True)
    assert holders(store, "zyxomma") == []


def test_a_briefing_loses_its_prose_too(store):
    store.write("briefing.md", "# Morning\n\nYou left Zyxomma.\n1. Zyxomma\nTea.\n")
    store.open().forget("Zyxomma", purge=True)
    assert store.read("briefing.md") == "# Morning\n\nTea.\n"


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_a_link_is_restored_and_a_purge_names_its_target(store):
    (target := store.path.parent / "jobs.md").write_text(BODY)
    store.note("tea", "Tea.")
    (store.path / "episodes/jobs.md").symlink_to("../../jobs.md")
    memory = store.open()
    memory.restore(memory.delete("jobs"))
    assert store.read("episodes/jobs.md") == BODY
    assert f"rm {target}" in store.run("delete", "--purge", "jobs").stderr


def test_many_scattered_lines_come_back_in_their_places(store):
    lines = (f"Shelf {n} holds {'Zyxomma' if n % 2 else 'tea'}.\n" for n in range(6000))
    text, memory = store.write("episodes/shelves.md", "".join(lines)).read_text(), store.open()
    archived = memory.forget("Zyxomma").archived
    store.write("episodes/shelves.md", "A new first line.\n" + store.read("episodes/shelves.md"))
    memory.restore(archived)
    assert store.read("episodes/shelves.md") == f"A new first line.\n{text}"


def test_a_killed_forget_keeps_one_record(tmp_path, store):
    with_a_home(store)
    program = PROGRAM.format(call='memory.forget("Zanzibar")')
    for killed in runs_after_each_kill(program, tmp_path / "runs", with_a_home):
        (archived,) = killed.path.glob("archive/forgotten/*.json")
        killed.open().restore(archived.name)
        killed.close()
        for name in ("logs/processed/day_raw.md", "semantic/me.md", "episodes/home.md"):
            assert killed.read(name) == store.read(name)


def test_restoring_one_removal_leaves_the_others_tombstone(store, home):
    (transcript := home / "s1.jsonl").write_text(record("u1", "user", BODY))
    memory = store.open()
    memory.import_history("claude-code", transcript)
    first = memory.forget("tea").archived
    memory.forget("Zyxomma")
    memory.restore(first)
    assert "turns" in store.read("purged.jsonl")


def test_a_forks_summary_loses_what_is_deleted_from_its_parent(store, home):
    said = record("u1", "user", "I left Zyxomma.")
    summary = json.loads(record("u2", "user", "- They left Zyxomma.\n- They like tea."))
    (home / "parent.jsonl").write_text(said)
    (home / "fork.jsonl").write_text(said + json.dumps(summary | {"isCompactSummary": True}) + "\n")
    memory = store.open()
    memory.import_history("claude-code", home / "parent.jsonl")
    (log,) = store.path.glob("logs/**/*.md")
    memory.import_history("claude-code", home / "fork.jsonl")
    memory.delete(log.name, purge=True)
    assert holders(store, "zyxomma") == [] and holders(store, "like tea")


def test_the_records_of_the_sample_store_still_work(store):
    shutil.copytree(REPOSITORY / "fixtures/store-v2", store.path, dirs_exist_ok=True)
    memory = store.open()
    memory.restore(next(store.path.glob("archive/forgotten/*")).name)
    assert store.ids("Puffball")
    for conversation, text in (
        ("till", "The till's spare key is in the teapot."),
        ("cake", "The surprise cake is lemon."),
    ):
        turn = {"role": "user", "content": text, "timestamp": "2026-12-16T10:00:00Z"}
        assert memory.log([turn], conversation) == 0


def test_a_note_of_which_nothing_is_indexed_is_purged(store):
    store.open().delete(store.note("binary", "Zyxomma\0\1\2" * 50), purge=True)
    id = store.note("jobs", "<private>Zyxomma</private>", scope="agent:a")
    with pytest.raises(NotFoundError):
        store.open().delete(id, purge=True)
    store.open(all_scopes=True).delete(id, purge=True)
    assert holders(store, "zyxomma") == []


def test_the_reply_before_a_forgotten_prompt_is_still_found(store):
    memory, said = (
        store.open(),
        ("Fix the kiln.", "The fuse was loose.", "I left Zyxomma.", "Good."),
    )
    messages = [{"role": ("user", "assistant")[n % 2], "content": s} for n, s in enumerate(said)]
    memory.log(messages)
    (log,) = store.path.glob("logs/*.md")
    log.write_bytes(log.read_bytes().replace(b" -->", b"; tools: Edit -->", 2))
    memory.forget("Zyxomma", purge=True)
    assert "fuse" in memory.retrieve("loose fuse").results[0].quote.text


@pytest.mark.parametrize("later", ["forget", "purge", "delete"])
def test_a_restored_line_keeps_its_speaker(store, later):
    turns = "### assistant (2026-12-01 10:00)\n\nHello.\n\n### user (2026-12-01 10:00)\n\n"
    store.write("logs/processed/day_raw.md", turns + BODY)
    id, memory = store.note("day", "A day", source="day_raw.md#L5-L8"), store.open()
    archived = memory.forget("Zyxomma").archived
    if later == "delete":
        deleted = memory.delete(id)
        with pytest.raises(ConflictError, match=f"Restore {deleted} first"):
            memory.restore(archived)
        memory.restore(deleted)
    else:
        memory.forget("tea", purge=later == "purge")
    memory.restore(archived)
    last = parse_turns(store.read("logs/processed/day_raw.md"))[-1]
    assert last.role == "user" and "Zyxomma" in last.text


@pytest.mark.parametrize("purge", [False, True])
def test_a_file_stays_for_the_lines_that_can_come_back_to_it(store, purge):
    id, memory = store.note("jobs", BODY), store.open()
    archived = memory.forget("tea").archived
    memory.forget("Zyxomma", purge=purge)
    memory.restore(archived)
    assert store.ids("tea") == [id] and store.ids("Zyxomma") == []

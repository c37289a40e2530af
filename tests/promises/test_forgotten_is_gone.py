"""Deleting and purging reach all that was made from a memory, and nothing brings it back."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from datetime import timedelta

import pytest

from memclaw import MemclawError, NotFoundError
from tests.hosts.hooking import event, record
from tests.killing import runs_after_each_kill
from tests.promises.traces import holders, recalled, talk
from tests.skills.test_skills import DRAFT, RELEASE, log
from tests.support import NOW, REPOSITORY, held

LOCKER = "Remember that my locker is behind the sauna."


def only(store, pattern):
    (path,) = store.path.glob(pattern)
    return path.relative_to(store.path).as_posix()


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize(
    ("said", "pattern"),
    [(LOCKER, "user_*"), ("Always keep the locker key behind the sauna.", "feedback_*")],
)
def test_a_quoted_memory_takes_its_sentence_and_leaves_the_rest(store, purge, said, pattern):
    prompt = f"The kiln thermostat drifts by forty degrees. {said}"
    talk(store, prompt, "Behind the sauna, noted.\n\nCheck the fuse of the thermostat.")
    memory, before = store.open(), store.files()
    gone = memory.delete(only(store, f"episodes/{pattern}"), purge=purge)
    assert "sauna" not in recalled(store, "where is my locker?")
    assert holders(store, "sauna", archive=purge, index=purge) == []
    assert "forty degrees" in recalled(store, "how far does the kiln thermostat drift?")
    assert holders(store, "fuse")
    if not purge:
        memory.restore(gone)
        assert {name: data for name, data in store.files().items() if name in before} == before


@pytest.mark.parametrize("archived_first", [False, True])
def test_a_log_takes_its_episodes_facts_rules_and_briefing(store, archived_first):
    said = "I live in Zanzibar. We decided to sell the quokka farm. Never mention walruses."
    talk(store, said, "Sold, then.")
    talk(store, "The ferry leaves from the north pier.", "Good.")
    memory = store.open()
    memory.briefing("midnight", now=NOW)
    memory.consolidate(reprocess=True, now=NOW)
    (id,) = (name for name in holders(store, "quokka") if name.startswith("logs/"))
    if archived_first:
        memory.delete(id)
        assert holders(store, "zanzibar", "quokka", "walrus", archive=False, index=False) == []
    memory.delete(id, purge=True)
    assert holders(store, "zanzibar", "quokka", "walrus") == []
    assert "north pier" in recalled(store, "where does the ferry leave from?")


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_survivor_of_a_merge_takes_its_copies(store, is_edited):
    store.write("logs/processed/old_raw.md", "### user (2026-01-01 10:00)\n\nPort is Zyxomma\n")
    store.note("a", "Staging uses the port Zyxomma.", source="old_raw.md")
    store.note("b", "staging uses port zyxomma", timestamp="2026-12-02T10:00:00Z")
    store.note("c", "Staging uses port Zyxomma!", timestamp="2026-12-03T10:00:00Z")
    memory = store.open()
    assert memory.consolidate()["counts"]["merged"] >= 1
    (survivor,) = (p for p in ("c", "b", "a") if (store.path / f"episodes/{p}.md").exists())
    if is_edited:
        store.write(f"episodes/{survivor}.md", store.read(f"episodes/{survivor}.md") + "Mostly.\n")
    memory.delete(survivor, purge=True)
    assert holders(store, "zyxomma") == []


def test_an_episode_of_a_model_is_not_left_to_paraphrase(store, server):
    from tests.consolidate.test_consolidation import REPLY, use_llm

    use_llm(store, server)
    talk(store, f"The kiln thermostat drifts by forty degrees. {LOCKER}", "Noted.")
    assert holders(store, REPLY["summary"], index=False)
    store.open().delete(only(store, "episodes/user_*"), purge=True)
    assert holders(store, REPLY["summary"], "sauna") == []
    assert "forty degrees" in store.read(only(store, "episodes/2026*"))


@pytest.mark.parametrize("status", ["draft", "approved"])
def test_a_skill_loses_the_words_of_a_purged_request(store, status):
    for number in range(7):
        app = "zyxomma" if number == 0 else "kite"
        log(store, f"r{number}", f"Ship the {app} app to the shop", RELEASE)
    memory = store.open()
    memory.compile_skills()
    store.write(DRAFT, store.read(DRAFT).replace("status: draft", f"status: {status}"))
    assert DRAFT in holders(store, "zyxomma")
    memory.delete("r0_raw.md", purge=True)
    assert holders(store, "zyxomma", "r0_raw") == []
    if status == "approved":
        assert "Ship the kite app" in store.read(DRAFT) and "`git push`" in store.read(DRAFT)


@pytest.mark.parametrize("purge", [False, True])
def test_an_episode_of_a_split_log_loses_the_turns_of_its_other_half(store, purge):
    reply = "The canoe alarm manual is filed under Zyxomma."
    talk(store, "Please fix the alarm of the canoe, which rings at night.", reply)
    log, episode = only(store, "logs/processed/*"), only(store, "episodes/*.md")
    half = log.replace("_api_", "_api-5735c736_")
    store.write(half, store.read(log).replace(reply, ""))
    store.write(episode, store.read(episode).replace(log, half))
    assert "Zyxomma" in store.read(episode)
    store.open().delete(log, purge=purge)
    assert holders(store, "zyxomma", archive=purge, index=purge) == [] and store.ids("canoe")


def test_a_deleted_fact_leaves_the_snapshot_at_once(store):
    talk(store, "I live in Aberdeen.", "ok")
    memory = store.open()
    assert "Lives in: Aberdeen" in memory.snapshot()
    memory.delete_fact("user", "user lives in")
    assert "Lives in: Aberdeen" not in memory.snapshot()


def test_a_deleted_memory_leaves_the_record_of_injections(store):
    id = store.note("zyxomma", "The Zyxomma ferry leaves at noon")
    store.note("kiln", "The kiln thermostat drifts")
    for prompt in ("when does the Zyxomma ferry leave?", "does the kiln thermostat drift?"):
        recalled(store, prompt)
    store.open().delete(id)
    assert "zyxomma" not in store.run("injections", "--json").stdout.lower()
    assert "kiln" in store.run("injections", "--json").stdout


@pytest.mark.parametrize("change", ["none", "edited", "renamed"])
def test_an_import_does_not_bring_a_purged_note_back(store, home, change):
    (home / "vault").mkdir()
    (note := home / "vault/pay.md").write_text("Old salary was 61k at Brindle\n")
    store.run("import", "markdown", "vault")
    told = store.run("delete", "--purge", only(store, "episodes/imported/**/*.md")).stderr
    assert "imported from" in told
    shutil.rmtree(store.path / "index")
    if change == "edited":
        note.write_text("Old salary was 61k at Brindle\nBonus\nPension\n")
    elif change == "renamed":
        note.rename(home / "vault/money.md")
    (home / "vault/ferry.md").write_text("The ferry leaves at noon\n")
    store.open().import_history("markdown", home / "vault")
    assert holders(store, "brindle") == [] and holders(store, "ferry")


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize("route", ["hook", "import"])
def test_a_transcript_does_not_bring_removed_turns_back(store, home, purge, route):
    store.write("config.yaml", "injection: {deadline: 30}\n")
    transcript = home / "s1.jsonl"
    turns = record("u1", "user", "The Zyxomma safe is in the attic") + record(
        "a1", "assistant", "ok"
    )
    transcript.write_text(turns)
    event(store, "Stop", "s1", home, transcript_path=transcript)
    told = store.run("delete", only(store, "logs/*.md"), *["--purge"] * purge).stderr
    assert ("rm ~/.claude/projects/*/s1.jsonl" in told) == purge
    for folder in ("index", "journal"):
        shutil.rmtree(store.path / folder, ignore_errors=True)
    transcript.write_text(turns + record("u2", "user", "The ferry leaves at noon"))
    if route == "hook":
        event(store, "Stop", "s1", home, transcript_path=transcript)
    else:
        store.run("import", "claude-code", transcript)
    assert holders(store, "zyxomma", archive=purge) == [] and holders(store, "ferry")


@pytest.mark.parametrize("purge", [False, True])
def test_a_projects_instructions_are_not_copied_again(store, home, purge):
    (project := home / "shop").mkdir()
    (project / "CLAUDE.md").write_text("Deploy with Zyxomma.\n\nRun the linter first.\n")
    store.write("config.yaml", "injection: {deadline: 30}\n")
    event(store, "SessionStart", "s1", project)
    assert store.open(cwd=project).forget("Zyxomma", purge=purge).passages
    event(store, "SessionStart", "s2", project)
    assert holders(store, "zyxomma", archive=purge, index=purge) == [] and holders(store, "linter")


def test_turns_that_wait_are_reached_and_kept(store):
    from memclaw.capture.turns import Conversation, Turn
    from memclaw.capture.waiting import set_aside

    turns = [Turn("user", "The Zyxomma safe is in the attic.\nThe ferry leaves at noon.")]
    set_aside(store.path, Conversation("c"), turns, close=False)
    store.open().forget("Zyxomma", purge=True)
    assert holders(store, "zyxomma") == [] and store.ids("ferry")


def test_a_held_episode_changes_nothing(store):
    talk(store, "The Zyxomma safe is in the attic, under the rafters.", "ok")
    id, before = only(store, "episodes/*.md"), store.files()
    with held(store.path / id):
        told = store.run("delete", id, status=1).stderr
    assert id.rpartition("/")[2] in told and "Close it" in told
    assert store.files() == before


@pytest.mark.parametrize("command", [("delete", "plan"), ("forget", "--yes", "Zyxomma")])
def test_a_purge_that_meets_a_held_journal_is_finished_by_a_retry(store, command):
    store.note("plan", "The Zyxomma ferry leaves at noon")
    assert "Zyxomma" in recalled(store, "when does the Zyxomma ferry leave?")
    with held(store.path / "journal/injections.jsonl"):
        told = store.run(*command, "--purge", status=1).stderr
    assert "unfinished" in told and "injections.jsonl" in told
    assert "unfinished" in store.run("status").stdout + store.run("status").stderr
    store.run(*command, "--purge")
    assert holders(store, "zyxomma") == []
    with pytest.raises(NotFoundError):
        store.open().delete("plan", purge=True)


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
@pytest.mark.parametrize("room", [0, 2000])
def test_a_purge_on_a_full_disk_is_whole_or_names_what_remains(store, room):
    import resource

    id = store.note("plan", "The Zyxomma ferry leaves at noon")
    store.run("index")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "memclaw", "--store", store.path, "delete", "--purge", id],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == (0 if room else 1), done.stderr
    if not room:
        assert f"remain in {id}" in done.stderr and store.ids("ferry") == [id]
        store.run("delete", "--purge", id)
    assert holders(store, "zyxomma") == []


def test_free_pages_and_the_write_ahead_log_are_cleared_under_an_open_reader(store):
    id, reader = store.note("plan", "Zyxomma " * 3000), store.open()
    reader.retrieve("zyxomma")
    other = sqlite3.connect(store.path / "index/memclaw.db")
    other.execute("SELECT count(*) FROM chunks").fetchall()
    store.run("delete", "--purge", id)
    assert holders(store, "zyxomma") == []
    other.close()


def test_what_memclaw_does_not_manage_is_named(store):
    id = store.note("plan", "The Zyxomma ferry leaves at noon")
    store.write(f"{id}~", store.read(id))
    with pytest.raises(MemclawError, match=r"remain in episodes/plan\.md~"):
        store.open().delete(id, purge=True)
    assert holders(store, "zyxomma") == [f"{id}~"]


@pytest.mark.parametrize("name", ["episodes/torn.md", "episodes/.plan.md.swp", "notes.txt"])
def test_a_forget_names_the_files_that_it_cannot_purge(store, name):
    store.write(name, b"The Zyxomma ferry leaves" + b"\0" * 40 + b" at noon\n")
    assert name in store.run("forget", "zyxomma", "--purge", "--yes", status=1).stderr


def test_another_memory_that_says_the_same_is_kept_and_named(store):
    id, twin = (store.note(name, "The Zyxomma ferry leaves at noon") for name in "ab")
    (note,) = store.json("delete", "--purge", id)["beyond_reach"]
    assert twin in note and "memclaw forget" in note and store.ids("ferry") == [twin]


PROGRAM = """
import sys
from contextlib import suppress
from memclaw import Memory, NotFoundError
from tests.killing import kill_at
memory = Memory(sys.argv[1])
kill_at(int(sys.argv[2]))
with suppress(NotFoundError):
    {call}
"""


def with_a_home(store):
    turns = "### user (2026-12-01 10:00)\n\nIn Zanzibar\n\n### user (2026-12-01 11:00)\n\nkiln\n"
    store.write("logs/processed/day_raw.md", turns)
    store.write("semantic/me.md", "- me:\n  at: Zanzibar <!-- source: day_raw.md#L3 -->\n  a: b")
    store.note("home", "A home in Zanzibar", source="day_raw.md#L1-L3")
    store.open().retrieve("Zanzibar")
    store.close()


@pytest.mark.parametrize(
    "call", ['memory.delete("home", purge=True)', 'memory.forget("Zanzibar", purge=True)']
)
def test_a_killed_purge_is_finished_by_running_it_again(tmp_path, call):
    for store in runs_after_each_kill(PROGRAM.format(call=call), tmp_path, with_a_home):
        assert holders(store, "zanzibar") == [] and holders(store, "kiln")


def test_a_killed_delete_is_finished_and_can_be_restored(tmp_path, store):
    with_a_home(store)
    program = PROGRAM.format(call='memory.delete("home")')
    for killed in runs_after_each_kill(program, tmp_path / "runs", with_a_home):
        assert killed.ids("Zanzibar") == []
        killed.open().restore("home")
        killed.close()
        for name in ("logs/processed/day_raw.md", "semantic/me.md", "episodes/home.md"):
            assert killed.read(name) == store.read(name)


@pytest.fixture
def first_release(store):
    shutil.copytree(REPOSITORY / "fixtures/store-v1-archive", store.path, dirs_exist_ok=True)
    return store


def test_what_the_first_release_archived_is_restored(first_release):
    memory = first_release.open()
    memory.restore(only(first_release, "archive/episodes/*zanzibar*.md"))
    assert [fact.value for fact in memory.retrieve("where does Tam live").facts] == ["Zanzibar"]
    assert any(name.startswith("logs/") for name in holders(first_release, "zanzibar"))
    assert not [name for name in holders(first_release, "zanzibar") if name.startswith("archive/")]


@pytest.mark.parametrize("word", ["zanzibar", "quokka", "narwhal", "puffin", "walrus"])
def test_a_store_of_the_first_release_is_purged_as_thoroughly(first_release, word):
    memory = first_release.open()
    assert holders(first_release, word)
    memory.forget(word, purge=True)
    assert holders(first_release, word) == []
    assert "north pier" in recalled(first_release, "where does the ferry leave from?")


def test_a_memory_that_the_first_release_archived_is_purged(first_release):
    first_release.open().delete(only(first_release, "archive/episodes/*zanzibar*.md"), purge=True)
    assert holders(first_release, "zanzibar") == []


def test_a_tombstone_holds_no_word(store):
    talk(store, "I live in Zanzibar.", "ok", when=NOW - timedelta(days=1))
    store.open().forget("Zanzibar", purge=True)
    (tombstone,) = map(json.loads, store.read("purged.jsonl").splitlines())
    assert tombstone["turns"] and "zanzibar" not in json.dumps(tombstone).lower()


@pytest.mark.parametrize(("purge", "is_named"), [(False, False), (True, False), (True, True)])
def test_a_fact_that_awaits_review_keeps_no_copy_of_its_rival(store, purge, is_named):
    memory = store.open()
    for day, place in (("2026-01-05", "Zanzibar"), ("2026-02-05", "Oslo")):
        said = {"role": "user", "content": f"I live in {place}.", "timestamp": day}
        memory.log([said], day, close=True)
        memory.consolidate()
    assert "conflicts with Zanzibar" in memory.pending_facts()[0].reason
    if is_named:  # as the first release wrote it
        pending = store.read("semantic/_pending.md")
        store.write("semantic/_pending.md", pending.replace("a known value", "Zanzibar"))
    memory.delete(only(store, "logs/processed/2026-01-05*"), purge=purge)
    assert holders(store, "Zanzibar", archive=purge, index=purge) == []
    assert [one.value for one in memory.pending_facts()] == ["Oslo"]

"""What `consolidate` does to the memories that exist already."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.killing import runs_after_each_kill
from tests.support import NOW, Store

LATER, LONG_AGO = "2026-12-10T10:00:00Z", "2024-01-05T10:00:00Z"


def keep_up(store, now=NOW):
    """Also checks that a second run changes nothing."""
    memory = store.open()
    outcome = memory.consolidate(now=now)
    files = kept_files(store)
    memory.consolidate(now=now)
    assert kept_files(store) == files
    return outcome


def kept_files(store):
    """Without the run's own log."""
    files = store.files().items()
    return {n: data for n, data in files if not n.startswith("journal/")}


def say(store, text, times=3, role="user", scope="global", month=11):
    for day in range(1, times + 1):
        when = f"2026-{month:02}-{day:02}"
        store.write(
            f"logs/processed/{when}-{role}_raw.md",
            f"---\ntimestamp: {when}\nscope: {scope}\nprocessed: true\n---\n\n"
            f"### {role} ({when} 10:00)\n\n{text}\n",
        )


def entries(store, name="USER.md"):
    return store.read(name).splitlines() if (store.path / name).exists() else []


def test_a_duplicate_is_archived_and_stays_restored(store):
    old = store.note("a", "Staging doesn't use the port 5544.", tags=["ports"])
    new = store.note("b", "staging does not really use port 5544", tags=["ops"], timestamp=LATER)
    before = store.read(old)
    keep_up(store)
    assert store.read(f"archive/{old}") == before
    assert store.ids("ports ops") == [new] and "ports" in store.read(new)
    store.open().restore(old)
    keep_up(store)
    assert store.read(old) == before


@pytest.mark.parametrize(
    ("one", "other", "fields"),
    [
        ("Staging uses port 5544", "Staging uses port 5545", {}),
        ("Mira owns billing", "Mara owns billing", {}),
        ("Mira owes Tomas lunch", "Tomas owes Mira lunch", {}),
        ("Deploy on Fridays", "Never deploy on Fridays", {}),
        ("Back up before migrating", "Back up after migrating", {}),
        ("The offset is 5", "The offset is -5", {}),
        ("The report is due tomorrow", "The report is due tomorrow", {}),
        ("Restarted the queue", "Restarted the queue", {}),
        ("The discount is 37%", "The discount is 37%", {"scope": "client:alder"}),
        ("The discount is 37%", "The discount is 37%", {"summary": "Offer for Birch"}),
        ("The discount is 37%", "The discount is 37%", {"participants": ["Yuki"]}),
    ],
)
def test_no_duplicates(store, one, other, fields):
    store.note("a", one)
    store.note("b", other, timestamp=LATER, **fields)
    keep_up(store)
    assert not (store.path / "archive").exists()


def test_the_log_of_a_merged_episode_stays_searchable(store):
    say(store, "The wombat cluster is on rack nine", times=1)
    store.note("a", "Rack nine is full", source="logs/processed/2026-11-01-user_raw.md")
    store.note("b", "Rack nine is full.", timestamp=LATER)
    keep_up(store)
    assert (store.path / "archive/episodes/a.md").exists() and store.ids("wombat")


MYSQL = "We decided to use MySQL for the billing database."


@pytest.mark.parametrize(
    ("old", "new", "is_reversal"),
    [
        (MYSQL, "Billing uses Postgres instead of MySQL.", True),
        (MYSQL, "We switched billing from MySQL to Postgres because of row locks.", True),
        (MYSQL, "We no longer use MySQL for billing.", True),
        (MYSQL, "We reversed the decision to use MySQL for billing.", True),
        (MYSQL, "Replaced MySQL with Postgres in billing.", True),
        ("We deploy on Fridays.", "We no longer deploy on Fridays.", True),
        (MYSQL, "# Billing uses Postgres\ninstead of MySQL", True),
        (MYSQL, "Billing uses Postgres instead of MySQL because it would deadlock.", True),
        (MYSQL, "Imagine this. Billing uses Postgres instead of MySQL.", False),
        ("Log retention is 90 days.", "Log retention is 30 days instead of 90 days.", True),
        (MYSQL, "Analytics uses Postgres instead of MySQL.", False),
        (MYSQL, "Should billing use Postgres instead of MySQL?", False),
        (MYSQL, "Maybe billing uses Postgres instead of MySQL.", False),
        (MYSQL, "We have not switched billing from MySQL to Postgres.", False),
        (MYSQL, "Billing uses MySQL instead of Postgres.", False),
        (MYSQL, "Assistant: Billing uses Postgres instead of MySQL.", False),
        ("The search API uses MySQL.", "The billing API uses Postgres instead of MySQL.", False),
        ("Billing must not use MySQL.", "Billing uses Postgres instead of MySQL.", False),
        ("Billing moved from MySQL to Postgres.", "Billing no longer uses MySQL.", False),
        ("We deploy on Mondays.", "We no longer deploy on Fridays.", False),
    ],
)
def test_reversals(store, old, new, is_reversal):
    old, new = store.note("a", old), store.note("b", new, timestamp=LATER)
    keep_up(store)
    assert (old in store.read(new)) == is_reversal


def test_a_link_stays_removed_and_in_its_scope(store):
    old = store.note("a", MYSQL)
    hidden = store.note("c", MYSQL, scope="client:alder")
    new = store.note("b", "We no longer use MySQL for billing.", timestamp=LATER)
    unlinked = store.read(new)
    keep_up(store)
    assert old in store.read(new) and hidden not in store.read(new)
    store.write(new, unlinked)
    keep_up(store)
    assert "supersedes" not in store.read(new)


def test_marks_come_with_age_and_go_with_use(store):
    project = store.note("a", "The kiln rewrite is half done", type="project", timestamp=LONG_AGO)
    minor = store.note("b", "Lunch with Yuki", timestamp=LONG_AGO)
    for type in ("feedback", "user", "reference"):
        store.note(type, f"Something of type {type}", type=type, timestamp=LONG_AGO)
    before = store.files()
    keep_up(store)
    assert "stale: true" in store.read(project) and "flagged: archive" in store.read(minor)
    assert [name for name in before if store.files()[name] != before[name]] == [project, minor]
    for query in ("kiln rewrite", "lunch Yuki"):
        store.retrieve(query, record=True)
    keep_up(store)
    assert all(store.files()[name] == before[name] for name in before)
    keep_up(store, NOW + timedelta(days=100))
    assert "stale: true" in store.read(project)


def test_an_edit_keeps_date_comments_and_encoding(store):
    text = "---\r\n# mine\r\ntype: project  # why\r\nowner: Zoë\r\n---\r\nThe kiln\r\n"
    path = store.write("episodes/a.md", text.encode("utf-16"))
    os.utime(path, (datetime(2024, 1, 5, tzinfo=UTC).timestamp(),) * 2)
    broken = store.write("episodes/project_2024-01-05.md", "---\ntopic: a: b\n---\nThe oven\n")
    keep_up(store)
    edited = path.read_bytes().decode("utf-16")
    assert edited.startswith(text[: text.index("---\r\nThe")] + "stale: true\r\n")
    assert store.retrieve("kiln")["results"][0]["timestamp"] == "2024-01-05T00:00:00Z"
    assert b"stale" not in broken.read_bytes()


@pytest.mark.parametrize(
    ("tags", "merged"),
    [
        ("tags:\n  - ops  # mine\n", "tags:\n  - ops  # mine\n  - ports\n"),
        ("tags: [ops]  # mine\n", "tags: [ops, ports]  # mine\n"),
        ("keywords: ops\n", "keywords: [ops, ports]\n"),
    ],
)
def test_a_list_grows_in_its_own_style(store, tags, merged):
    store.note("a", "Staging uses port 5544", tags=["ports"])
    store.write("episodes/b.md", f"---\ndate: {LATER}\n{tags}---\nStaging uses port 5544\n")
    keep_up(store)
    assert merged in store.read("episodes/b.md")


def test_facts_are_promoted_replaced_and_stay_removed(store):
    store.write("semantic/people.md", "- user:\n  lives in: Porto\n  role: potter\n- Yuki: chef\n")
    store.write("semantic/alder.md", "---\nscope: client:alder\n---\n- user:\n  rate: 90\n")
    keep_up(store)
    assert entries(store) == ["- Lives in: Porto", "- Role: potter"]
    store.open().edit_snapshot("user", "remove", "potter")
    store.write("semantic/people.md", "- user:\n  lives in: Ghent\n  role: potter\n")
    keep_up(store)
    assert entries(store) == ["- Lives in: Ghent"]


def test_changes_told_in_conversation(store):
    store.write("USER.md", "Keeps bees\n§\nPlays the oboe\n")

    def tell(day, text):
        log = f"---\ntimestamp: {day}\n---\n\n### user ({day} 10:00)\n\n{text}\n"
        store.write(f"logs/{day}_raw.md", log)
        return store.open().consolidate(now=NOW, include_open=True)["counts"]

    tell("2026-11-01", "I live in Porto.")
    assert "Porto" in store.read("USER.md")
    tell("2026-11-02", MYSQL)
    tell("2026-12-01", "I moved to Ghent.")
    assert tell("2026-12-02", "We decided to use Postgres instead of MySQL for billing.")["linked"]
    assert entries(store)[:-1] == ["Keeps bees", "§", "Plays the oboe", "§"]
    assert "Ghent" in entries(store)[-1]


def test_a_purge_takes_what_was_promoted_from_it(store):
    memory = store.open()
    store.write("USER.md", "- Keeps bees\n")
    for name, text in (("home", "I live in Zanzibar."), ("job", "I work at Quillmoor.")):
        memory.log([{"role": "user", "content": text}], conversation=name)
    memory.consolidate(include_open=True)
    assert "Zanzibar" in store.read("USER.md")
    episode = next(id for id in store.ids("Zanzibar") if id.startswith("episodes/"))
    store.run("delete", "--purge", episode)
    assert entries(store) == ["- Keeps bees", "- Works at: Quillmoor"]
    files = (path for path in store.path.rglob("*") if path.is_file())
    assert not [path for path in files if b"zanzibar" in path.read_bytes().lower()]


def test_promotion_keeps_the_cap(store):
    fields = "".join(f"  language {n}: dialect number {n}\n" for n in range(100))
    store.write("semantic/people.md", f"- user:\n{fields}")
    keep_up(store)
    assert 1000 < len(store.read("USER.md")) <= 1375


def test_a_repeated_preference_is_promoted_until_it_changes(store):
    say(store, "By the way, I prefer tabs. Please use metric units. I like that idea.")
    keep_up(store)
    assert entries(store) == ["- I prefer tabs."]
    assert entries(store, "MEMORY.md") == ["- Please use metric units."]
    say(store, "I prefer spaces over tabs.", month=12)
    keep_up(store)
    assert entries(store) == ["- I prefer spaces over tabs."]


@pytest.mark.parametrize("how", [{"times": 2}, {"role": "assistant"}, {"scope": "client:alder"}])
def test_what_is_no_repeated_preference(store, how):
    say(store, "I prefer tabs. I prefer tabs.", **how)
    keep_up(store)
    assert not entries(store)


def episode(store, name, *tags, **fields):
    return store.note(name, f"Entry {name}", tags=tags, source=f"{name}_raw.md#L1-L2", **fields)


def test_the_clue_tree_is_small_and_reuses_the_users_clues(store):
    for n in range(36):
        episode(store, f"e{n}", ("billing", "garden", "kiln")[n % 3], f"part{n % 2}", f"rare{n}")
    own = store.note("own", "Glazes crack", clues=["Hobbies/Kiln"])
    tagged = [store.note(f"t{n}", f"Recipe {n}", tags=["cooking"]) for n in range(2)]
    for n in range(3):
        episode(store, f"hidden{n}", "takeover", "kiln", scope="client:alder")
    before = store.files()
    keep_up(store)
    clues = {clue.name: clue.memories for clue in store.open().clues()}
    assert clues["hobbies/kiln"] == 13 and clues["cooking"] == 2 and len(clues) < 12
    assert "takeover" not in str(clues) and "hobbies" not in store.read("episodes/hidden0.md")
    assert all(store.files()[id] == before[id] for id in (own, *tagged))
    store.write("episodes/e0.md", before["episodes/e0.md"])
    keep_up(store)
    assert "clues" not in store.read("episodes/e0.md")


def test_a_day_or_month_is_no_topic(store):
    for name in ("Kiln", "Ferry", "Oboe"):
        store.note(name, f"{name} on Friday", tags=["november"], source=f"{name}_raw.md#L1-L2")
    assert "clues" not in keep_up(store)["counts"]


def test_sources_are_never_written(store):
    store.write("config.yaml", "sources: [episodes/vault]")
    for name in "ab":
        store.note(f"vault/{name}", "The kiln", type="project", timestamp=LONG_AGO)
    before = kept_files(store)
    keep_up(store)
    assert kept_files(store) == before


def test_a_damaged_ledger_stops_upkeep_and_says_so(store):
    id = store.note("a", "The kiln", type="project", timestamp=LONG_AGO)
    store.write("upkeep.json", "<<<<<<<")
    assert "upkeep.json" in str(keep_up(store)) and "stale" not in store.read(id)


PROGRAM = """
import sys
from memclaw import Memory
from tests.killing import kill_at
from tests.support import NOW
kill_at(int(sys.argv[2]))
Memory(sys.argv[1]).consolidate(now=NOW)
"""


def test_a_kill_at_any_write_is_made_good(tmp_path):
    def prepare(store):
        store.note("a", MYSQL, tags=["money"], timestamp=LONG_AGO)
        store.note("b", MYSQL, timestamp="2024-02-01")
        store.note("c", "Billing no longer uses MySQL.")
        for name in "de":
            episode(store, name, "kiln")
        store.write("semantic/people.md", "- user:\n  lives in: Porto\n  role: potter\n")

    unbroken = Store(tmp_path / "unbroken")
    prepare(unbroken)
    keep_up(unbroken)
    unbroken.close()
    for store in runs_after_each_kill(PROGRAM, tmp_path, prepare):
        assert kept_files(store) == kept_files(unbroken)

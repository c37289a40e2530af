import shutil
from datetime import UTC, date, datetime

import pytest

from tests.support import NOW, REPOSITORY

LOG = """\
### user (2026-12-01 10:00)

The export is slow, and the auditor wants semicolons.

### assistant (2026-12-01 10:01)

I sped up the export.
"""


def test_a_question_is_answered_by_its_telling_words(store):
    id = store.note("a", "Billing uses Postgres for row locks")
    answer = store.retrieve("why did we end up picking Postgres for billing?")
    (result,) = answer["results"]
    assert (answer["verdict"], result["id"]) == ("found", id)
    assert {match["word"] for match in result["matches"]} == {"postgres", "billing"}
    assert "picking" in result["missing"]


@pytest.mark.parametrize("query", ["how do I rotate the kafka certificate", "ok thanks"])
def test_unrelated_notes_are_not_found(store, query):
    for number in range(50):
        step = "Rotate the tray, thanks" if number % 10 == 0 else "Stir the soup"
        store.note(f"dish{number}", f"{step} after {number} minutes.")
    assert store.retrieve(query)["verdict"] != "found"


def test_tags_beat_summary_and_summary_beats_body(store):
    ids = [
        store.note("c", "Fired the kiln", tags=["kiln"], summary="Monday"),
        store.note("b", "Moved the kiln", tags=["shed"], summary="Kiln"),
        store.note("a", "Cleaned the kiln", tags=["yard"], summary="Friday"),
    ]
    assert store.ids("kiln") == ids
    assert store.ids("kiln", weights={"tags": 0.01})[0] == ids[1]


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"timestamp": "2026-12-20"}, {"timestamp": "2026-01-20"}),
        ({"type": "feedback"}, {}),
        ({}, {"confidence": "low"}),
        ({"weight": 2}, {"type": "feedback"}),
    ],
)
def test_salience_orders_equal_matches(store, better, worse):
    ids = [store.note("z", "kiln bowls", **better), store.note("a", "kiln plates", **worse)]
    assert store.ids("kiln") == ids


def test_use_raises_a_memory(store):
    ids = [store.note("a", "kiln bowls"), store.note("z", "kiln plates")]
    store.retrieve("plates")
    assert store.ids("kiln") == ids
    store.retrieve("plates", record=True)
    assert store.ids("kiln") == ids[::-1]


def test_copies_do_not_crowd_out_the_rest(store):
    for number in range(8):
        store.note(f"copy{number}", "The kiln needs a thermostat before winter")
    other = store.note("other", "Orla bought the kiln at an auction in Ys last spring")
    assert store.ids("kiln")[1] == other


def test_a_chain_of_successors_is_newest_first(store):
    first = store.note("first", "The queue runs on Redis", tags=["queue"])
    second = store.note("second", "The queue moved to Postgres", supersedes="[[first]]")
    third = store.note("third", "Now it is all NATS", supersedes=[second])
    results = store.retrieve("redis queue")["results"]
    assert [(r["id"], r["superseded_by"]) for r in results] == [
        (third, None),
        (second, third),
        (first, second),
    ]
    assert f"superseded by {second}" in results[2]["reason"]


def test_memories_that_supersede_each_other_are_both_found(store):
    ids = {store.note("a", "kiln bowls", supersedes="b"), store.note("b", "kiln", supersedes="a")}
    assert set(store.ids("kiln")) == ids


def test_an_episode_and_its_log_are_one_memory(store):
    store.write("logs/processed/day_raw.md", LOG)
    id = store.note("a", "Sped up the export", summary="Slow export", source="logs/day_raw.md")
    assert store.ids("export") == [id]
    (result,) = store.retrieve("auditor semicolons")["results"]
    assert (result["id"], result["summary"]) == (id, "Slow export")
    assert result["quote"]["path"] == "logs/processed/day_raw.md"
    assert store.open().show(id, log=True).text == LOG.rstrip()


DAYS = ("2026-06-25", "2026-10-12", "2026-12-16", "2026-12-22", "2026-12-24")


@pytest.fixture
def diary(store):
    return {
        day: store.note(day, f"kiln {n}", timestamp=f"{day} 12:00") for n, day in enumerate(DAYS)
    }


@pytest.mark.parametrize(
    ("phrase", "day"),
    [
        ("yesterday", "2026-12-24"),
        ("last Tuesday", "2026-12-22"),
        ("last week", "2026-12-16"),
        ("in October", "2026-10-12"),
        ("6 months ago", "2026-06-25"),
        ("on 16 December 2026", "2026-12-16"),
    ],
)
def test_a_time_picks_the_memory(store, diary, phrase, day):
    assert store.ids(f"kiln {phrase}")[0] == diary[day]
    answer = store.retrieve(f"What happened {phrase}?")
    assert (answer["verdict"], answer["results"][0]["id"]) == ("found", diary[day])


def test_since_and_until_include_their_days(store, diary):
    found = store.ids("kiln", since=date(2026, 10, 12), until=date(2026, 12, 16))
    assert set(found) == {diary["2026-10-12"], diary["2026-12-16"]}


@pytest.mark.parametrize(("zone", "name"), [("Asia/Tokyo", "late"), ("America/Denver", "early")])
def test_yesterday_is_in_the_users_zone(store, zone, name):
    store.write("config.yaml", f"timezone: {zone}")
    store.note("early", "kiln", timestamp="2026-12-23T12:00:00Z")
    store.note("late", "glaze", timestamp="2026-12-24T12:00:00Z")
    now = datetime(2026, 12, 25, 2, tzinfo=UTC)
    assert store.ids("what happened yesterday", now=now) == [f"episodes/{name}.md"]


def test_the_format_1_sample_opens_whole(store):
    sample = REPOSITORY / "fixtures/store-v1"
    ignored = shutil.ignore_patterns("index", "usage")
    shutil.copytree(sample, store.path, dirs_exist_ok=True, ignore=ignored)
    memory = store.open(all_scopes=True)
    status = memory.status()
    assert (status["problems"], status["warnings"]) == ([], [])
    assert status["counts"]["facts"] == 18
    notes = {name for name in store.files() if name.startswith(("episodes/", "logs/"))}
    assert {entry.id for entry in memory.audit(100)} == notes | {"USER.md", "MEMORY.md"}
    answer = memory.retrieve("what did I discuss with Mahes last week", now=NOW)
    assert answer.results[0].id == "episodes/2026-12-15_pricing-sync.md"


def test_tags_outrank_a_summary_which_outranks_a_body(store):
    store.note("a", "Cleaned the kiln.")
    store.note("b", "Swept the floor.", summary="Kiln day")
    store.note("c", "Ordered more clay.", tags=["kiln"])
    assert store.ids("kiln") == ["episodes/c.md", "episodes/b.md", "episodes/a.md"]


def test_a_hidden_episode_hides_its_log(store):
    store.write("logs/d_raw.md", "### user (2026-12-01 10:00)\n\nThe discount is 37%.\n")
    store.note("deal", "Terms agreed.", scope="project:alder", source="d_raw.md")
    assert store.ids("discount") == []
    assert store.ids("discount", all_scopes=True) == ["episodes/deal.md"]

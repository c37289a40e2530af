"""The briefing's sections, scopes and files."""

import shutil
from datetime import UTC, datetime

import pytest

from memclaw.core.errors import InvalidValueError
from tests.support import NOW, REPOSITORY

# NOW is Friday 25 December 2026.
WEDNESDAY, YESTERDAY = "2026-12-23T10:00:00Z", "2026-12-24T10:00:00Z"


def lines(store, section, kind="morning", now=NOW, **view):
    sections = store.open(**view).briefing(kind, now=now).to_dict()["sections"]
    return [item["text"] for each in sections if each["name"] == section for item in each["items"]]


def log(store, name, *turns, head=""):
    body = "".join(f"\n### {role} ({when})\n\n{text}\n" for role, when, text in turns)
    store.write(f"logs/{name}_raw.md", f"---\ntimestamp: {turns[0][1]}\n{head}---\n{body}")


@pytest.fixture
def sample(store):
    shutil.copytree(REPOSITORY / "fixtures/store-v1", store.path, dirs_exist_ok=True)
    return store


def test_an_empty_store_has_no_sections(store):
    printed = store.run("briefing", "--now", NOW.isoformat()).stdout
    assert printed == "# Morning briefing, Friday 25 December 2026\n\nNothing to report.\n"
    assert store.read("briefing.md") == printed


def test_wrong_usage(store):
    assert "not both" in store.run("briefing", "--morning", "--midnight", status=2).stderr
    with pytest.raises(InvalidValueError, match="morning or midnight"):
        store.open().briefing("noon")


def test_every_line_cites_a_line_that_exists(sample):
    briefing = sample.json("briefing", "--now", "2027-01-07T07:00:00Z", "--all-scopes")
    items = [item for section in briefing["sections"] for item in section["items"]]
    assert "Fri 8 Jan: Mahesh will bring churn figures on 8 January." in [i["text"] for i in items]
    for item in items:
        assert item["citations"]
        for cited in item["citations"]:
            line = sample.read(cited["path"]).split("\n")[cited["line"] - 1]
            assert line.strip("- ")
            assert "churn" in line or "churn" not in item["text"]
            assert f"{cited['path']}:{cited['line']}" in briefing["text"]


def test_a_second_run_changes_no_file(sample):
    memory = sample.open(all_scopes=True)
    files = memory.briefing(now=NOW).files

    def state():
        return sample.files(), [(sample.path / id).stat().st_mtime_ns for id in files]

    before = state()
    memory.briefing(now=NOW.replace(hour=15))
    assert len(files) > 1
    assert state() == before


@pytest.mark.parametrize(
    ("sentence", "day"),
    [
        ("The audit is on 2026-12-29.", "Tue 29 Dec"),
        ("The audit is on 29.12.2026.", "Tue 29 Dec"),
        ("The audit is on December 29th.", "Tue 29 Dec"),
        ("The lease starts on the 1st of January.", "Fri 1 Jan"),
        ("次回の会議は12月28日。", "Mon 28 Dec"),
        ("I'll send the draft by Monday.", "Mon 28 Dec"),
        ("We will ship next Thursday.", "Thu 31 Dec"),
        ("Remind me in three days.", "Sat 26 Dec"),
        ("The audit moved from 28 December to 30 December.", "Wed 30 Dec"),
        ("Remind me in seven days.", "Wed 30 Dec"),
        ("I will see Dr. Rao on Dec. 29 at noon.", "Tue 29 Dec"),
        ("We’ll ship on 30 December instead of 28 December.", "Wed 30 Dec"),
        ("Remind me in a few days.", None),
        ("I will call tomorrow.", None),
        ("The audit was on 29 December 2025.", None),
        ("The audit on 29 December is cancelled.", None),
        ("Is the audit on 29 December?", None),
        ("It broke on Monday.", None),
        ("- [x] File the return by 29 December", None),
        ("See notes/2026-12-29.md and 31 February.", None),
        ("```\nexpires 2026-12-29\n```", None),
        ("<private>Hush. The clinic is on 29 December. Hush.</private>", None),
    ],
)
def test_promises_count_from_the_day_they_were_made(store, sentence, day):
    store.note("promise", sentence, timestamp=WEDNESDAY)
    assert lines(store, "upcoming") == ([f"{day}: {sentence}"] if day else [])


@pytest.mark.parametrize(
    ("later", "days"),
    [
        ("The dentist appointment moved to December 30.", ["Wed 30 Dec"]),
        ("OK, I rescheduled the dentist to next Thursday.", ["Thu 31 Dec"]),
        ("My dentist appointment has been cancelled.", []),
        ("The dentist appointment was not cancelled.", ["Tue 29 Dec"]),
        ("Maybe the dentist appointment is cancelled.", ["Tue 29 Dec"]),
        ("The dentist moved to Elm Street.", ["Tue 29 Dec"]),
        ("The vet appointment is cancelled.", ["Tue 29 Dec"]),
    ],
)
def test_a_moved_or_cancelled_appointment_leaves_its_day(store, later, days):
    log(store, "a", ("user", "2026-12-21 10:00", "I have a dentist appointment on December 29."))
    log(store, "b", ("user", "2026-12-24 10:00", later))
    for _ in range(2):
        assert [line.partition(":")[0] for line in lines(store, "upcoming")] == days
        store.open().consolidate(now=NOW, include_open=True)


def test_a_cancellation_that_fits_two_days_takes_neither(store):
    store.note("a", "Dentist on December 28.\n\nDentist on December 29.", timestamp=WEDNESDAY)
    store.note("b", "The dentist is cancelled.", timestamp=YESTERDAY)
    assert len(lines(store, "upcoming")) == 2


def test_only_the_user_promises_in_a_log(store):
    log(
        store,
        "chat",
        ("user", "2026-12-24 09:00", "Hello.\nI will renew the domain tomorrow."),
        ("assistant", "2026-12-24 09:01", "You will renew it tomorrow."),
    )
    text = store.open().briefing(now=NOW).text
    assert "- Fri 25 Dec: I will renew the domain tomorrow. (logs/chat_raw.md:8)" in text
    assert "You will" not in text
    assert "2 turns, not yet consolidated" in text


def test_a_superseded_memory_promises_nothing(store):
    old = store.note("old", "The launch is on 28 December.")
    store.note("new", "The launch is on 30 December.", supersedes=old)
    assert lines(store, "upcoming") == ["Wed 30 Dec: The launch is on 30 December."]


def test_dated_facts(store):
    store.write("semantic/people.md", "- Ada:\n  birthday: 1990-12-27\n")
    store.write(
        "semantic/projects.md",
        "- kiln:\n  deadline: 2026-12-30\n- loom:\n  deadline: 2026-12-22\n"
        "- anvil:\n  status: done\n  deadline: 2026-12-29\n",
    )
    assert lines(store, "upcoming") == [
        "Sun 27 Dec: Ada birthday: 1990-12-27",
        "Wed 30 Dec: kiln deadline: 2026-12-30",
    ]
    assert lines(store, "flagged") == ["Was due Tue 22 Dec: loom deadline: 2026-12-22"]


def test_project_status(store):
    store.write("semantic/projects.md", "- kiln:\n  status: in review\n  colour: red\n")
    store.note("choice", "Text.", timestamp=YESTERDAY, decisions=["Fire at 900 degrees"])
    assert lines(store, "projects") == [
        "kiln — status: in review",
        "Decided Thu 24 Dec: Fire at 900 degrees",
    ]


def test_midnight_reviews_the_day_even_just_after_it(store):
    store.note("before", "Glazed the pots.", timestamp=WEDNESDAY)
    store.note("during", "I will fire the pots tomorrow.", timestamp=YESTERDAY, summary="Pots")
    for now in (datetime(2026, 12, 24, 23, 55, tzinfo=UTC), NOW.replace(hour=0, minute=5)):
        briefing = store.open().briefing("midnight", now=now)
        assert briefing.text.startswith("# Midnight briefing, Thursday 24 December 2026")
        assert [section.name for section in briefing.sections] == ["activity", "upcoming"]
        assert "Glazed" not in briefing.text


def test_days_are_those_of_the_users_zone(store):
    store.write("config.yaml", "timezone: Pacific/Auckland\n")
    store.note("late", "Fired the pots.", timestamp="2026-12-24T20:00:00Z")
    assert lines(store, "activity") == ["Fri 25 Dec: Fired the pots."]


def test_flagged_items(store):
    store.note("old", "Text.", summary="Kiln plan", stale=True)
    store.note("unused", "Text.", summary="Lunch", flagged="archive")
    store.note("fine", "stale: true", stale=False)
    store.write("episodes/binary.md", bytes(range(9)) * 50)
    store.write("semantic/_pending.md", "- Ada: ada@example.com\n")
    text = store.open().briefing(now=NOW).text
    for cited in ("old.md:3", "unused.md:3", "binary.md:1", "_pending.md:1"):
        assert cited in text
    assert "fine.md" not in text


def test_connected_memories(sample):
    (found,) = lines(sample, "connections", now=datetime(2026, 11, 6, 7, tzinfo=UTC))[:1]
    assert "Booked the trip" in found
    assert "prefers trains" in found
    assert "aisle" in found


def test_long_sections_are_cut(store):
    for number in range(30):
        store.note(f"note-{number}", "Text.", summary=f"{number} long " * 99, timestamp=YESTERDAY)
    text = store.open().briefing(now=NOW).text
    assert "## Recent activity (22 more not shown)" in text
    assert len(text) < 2500


def test_each_scope_has_its_own_file(store, monkeypatch):
    monkeypatch.setenv("MEMCLAW_NOW", NOW.isoformat())
    for name, scope in (("teapot", "global"), ("kiln", "project:kiln"), ("acme", "client:acme")):
        store.note(name, f"The {name} demo is on 28 December.", scope=scope)
    briefing = store.open(project="kiln").briefing(now=NOW)
    assert briefing.files == ("briefing.md", "briefings/project-kiln.md")
    assert "teapot" in briefing.text
    assert "[project:kiln] Mon 28 Dec" in briefing.text
    assert "acme" not in briefing.text

    assert len(store.open(all_scopes=True).briefing(now=NOW).files) == 3
    assert "kiln" not in store.read("briefing.md")
    snapshot = store.open(client="acme").snapshot()
    assert "acme demo" in snapshot
    assert "kiln" not in snapshot

    (store.path / "episodes/acme.md").unlink()
    store.open(all_scopes=True).briefing(now=NOW)
    assert not (store.path / "briefings/client-acme.md").exists()


def test_the_log_of_a_scoped_episode_stays_out_of_the_global_file(store):
    log(store, "chat", ("user", "2026-12-24 09:00", "I will sign with Acme tomorrow."))
    store.note("deal", "Acme.", scope="client:acme", source="chat_raw.md", timestamp=YESTERDAY)
    store.open(all_scopes=True).briefing(now=NOW)
    assert "Acme" not in store.read("briefing.md")


def test_scopes_with_like_names_do_not_mix(store, monkeypatch):
    monkeypatch.setenv("MEMCLAW_NOW", NOW.isoformat())
    store.note("one", "First.", scope="project:a b", timestamp=YESTERDAY)
    store.note("two", "Second.", scope="project:a-b", timestamp=YESTERDAY)
    assert len(store.open(all_scopes=True).briefing(now=NOW).files) == 3
    assert "First" in store.open(project="a b").snapshot()
    assert "First" not in store.open(project="a-b").snapshot()


def test_consolidation_repeats_no_promise_and_revives_no_old_date(store):
    said = "The kiln deadline is 2026-12-29. I will order the clay by Monday."
    log(store, "one", ("user", "2026-12-22 09:00", said))
    log(store, "two", ("user", "2026-12-23 09:00", "The kiln deadline moved to 2026-12-31."))
    store.open().consolidate(now=NOW, include_open=True)
    clay, deadline = lines(store, "upcoming")
    assert clay == "Mon 28 Dec: I will order the clay by Monday."
    assert deadline.startswith("Thu 31 Dec: ")


def test_an_unreadable_pending_file_is_flagged(store):
    store.write("semantic/_pending.md", bytes(range(9)) * 50)
    (line,) = lines(store, "flagged", all_scopes=True)
    assert "binary" in line

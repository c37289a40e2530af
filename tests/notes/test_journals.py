"""Each entry of a journal has its own date, and other notes with dates in them keep theirs."""

import os
from datetime import date, timedelta

import pytest

from tests.notes.test_sections import VAULT, best, injected
from tests.support import NOW

LOGBOOK = "episodes/Logbook.md"


def save(store, name, text):
    os.utime(store.write(name, text), (NOW.timestamp(), NOW.timestamp()))


def days(store, query, **options):
    results = store.retrieve(query, **options)["results"]
    return [result["timestamp"][:10] for result in results]


@pytest.fixture
def journal(store):
    store.write("config.yaml", "timezone: UTC\n")
    save(store, LOGBOOK, (VAULT / "Notes/Logbook.md").read_text(encoding="utf-8"))
    return store


def test_an_entry_is_told_with_its_own_date(journal):
    question = "when did the boiler pressure drop?"
    assert days(journal, question) == ["2026-03-02"]
    assert journal.open().ask(question).answer == '"Boiler pressure dropped." (2026-03-02)'
    assert "- 2026-03-02 " in injected(journal, question)


def test_a_time_selects_entries_and_not_the_file(journal):
    assert days(journal, "what happened this week?") == ["2026-12-24", "2026-12-22"]
    assert days(journal, "what happened today?") == []
    assert days(journal, "boiler", since=date(2026, 12, 1)) == []
    assert days(journal, "shanty", until=date(2026, 3, 31)) == ["2026-03-02"]
    assert "presents" in best(journal, "logbook")["quote"]["text"]


def test_the_properties_of_a_journal_are_found_but_are_no_event(journal):
    save(journal, LOGBOOK, f"---\nskipper: Pim\n---\n{journal.read(LOGBOOK)}")
    assert "Pim" in best(journal, "who is the skipper of the logbook?")["quote"]["text"]
    assert days(journal, "what happened today?") == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_newest_entry_holds_wherever_it_stands(store, order):
    entries = [
        "## 2026-03-02\nThe shanty rehearsal is at 9:00.\n",
        "## 2026-06-01\nWe moved the rehearsal to 11:00.\n",
    ]
    save(store, LOGBOOK, "\n".join(entries[::order]))
    answer = store.open().ask("when is the shanty rehearsal?").answer
    assert answer.startswith('"We moved the rehearsal to 11:00." (2026-06-01)\nEarlier: ')


def test_the_briefing_reads_each_entry_on_its_day(journal):
    shown = journal.run("briefing", "--now", "2026-12-25T07:00:00Z").stdout
    assert "Thu 24 Dec: Wrapped the presents." in shown and "Boiler" not in shown
    assert f"Need to collect the goose tomorrow. ({LOGBOOK}:4)" in shown
    assert shown.count("goose") == 2


@pytest.mark.parametrize(
    ("name", "text", "day"),
    [
        ("bees", "- 2026-05-01: swarm\n- 2026-06-11: harvest\n  - quinces too\n", "2026-06-11"),
        ("bees", "* **1 May 2026** swarm\n* [[2026-06-11]] quinces\n", "2026-06-11"),
        ("diary", "# 2025\n\n## March 2\nSnow.\n\n## March 3\n### Noon\nQuinces.", "2025-03-03"),
        ("diary", "## 2026-03-02\n- 2026-04-01 quinces due\n- 2026-04-02 pears", "2026-03-02"),
        (
            "changes",
            "## [1.1] - 2026-03-02\n- Quinces\n## [1.0] - 2026-01-05\n- Figs",
            "2026-03-02",
        ),
        ("diary", "## 2026-03-02\nSnow.\n## 2026-03-03\nRain.\n## Ideas\nQuinces.", "2026-12-25"),
        ("plan", "## Aim\nJam.\n## Cost\nLow.\n## 2026-03-02\nQuinces.", "2026-12-25"),
        ("plan", "## 2027-03-02\nPlant quinces.\n## 2027-04-02\nWater.", "2026-12-25"),
        ("tasks", "- [ ] 2026-03-02 quinces\n- [ ] 2026-03-03 figs", "2026-12-25"),
        ("bills", "- Quinces 2026-03-02\n- Figs 2026-03-03", "2026-12-25"),
        ("chat", "user: When?\n\n- 2026-03-02 quinces\n\n- 2026-03-03", "2026-12-25"),
        ("diary", "# 2026-03-02\n\nQuinces.", "2026-03-02"),
        ("2026-07-07", "## 2026-03-02\nQuinces.\n## 2026-03-03\nFigs.", "2026-07-07"),
    ],
)
def test_only_a_journal_dates_its_passages(store, name, text, day):
    store.write("config.yaml", "timezone: UTC\n")
    save(store, f"episodes/{name}.md", text)
    assert days(store, "quinces") == [day]


def test_a_long_journal_crowds_out_no_other_note(store):
    weathers = ["rain", "fog", "hail and sleet", "a gale from the west", "sun at last"]
    entries = (
        f"## {date(2025, 1, 1) + timedelta(n)}\nAllotment: {weathers[n % 5]}{' mud' * (n % 40)}."
        for n in range(300)
    )
    save(store, LOGBOOK, "# Allotment\n\n" + "\n\n".join(entries))
    other = store.note("fees", "Paid for the allotment and for much else, at the town hall.")
    assert store.ids("allotment") == [LOGBOOK, other]

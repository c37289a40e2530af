"""A value takes its place by date, and what the user wrote by hand is theirs."""

import pytest

from tests.facts.test_facts import episode_of, learn, semantic, values
from tests.support import NOW


@pytest.mark.parametrize(
    "change",
    [
        "I got a new job, I work at Pellam now.",
        "Switched jobs - I work at Pellam.",
        "I changed employers, so I'm working at Pellam.",
        "Now I work at Pellam.",
        "I work at Pellam these days.",
    ],
)
def test_after_a_stated_change_the_old_value_is_history(store, change):
    learn(store, "06-01", "I work at Orvix.")
    assert "Orvix" in store.read("USER.md")
    learn(store, "12-01", change)
    assert "works at: Orvix (until 2026-12-01)" in store.read("semantic/user.md")
    assert "Pellam" in store.read("USER.md")
    assert "Orvix" not in store.read("USER.md")


@pytest.mark.parametrize(
    "said",
    ["I dreamt that I moved, I work at Pellam.", "Odile says she changed jobs, I work at Pellam."],
)
def test_a_reported_change_ends_nothing(store, said):
    learn(store, "06-01", "I work at Orvix.")
    learn(store, "12-01", said)
    assert "until" not in store.read("semantic/user.md")


def test_a_reviewed_value_takes_its_place_by_date(store):
    learn(store, "11-01", "Sam lives in Lisbon.")
    learn(store, "11-15", "Sam lives in Berlin.")
    learn(store, "12-01", "Sam moved to Madrid.")
    memory = store.open()
    (pending,) = memory.pending_facts()
    assert "Lisbon" in pending.reason
    assert "changed to Madrid on 2026-12-01" in pending.reason
    memory.review(pending.id, "supersede")
    page = store.read("semantic/sam.md")
    assert "Lisbon (until 2026-11-15)" in page
    assert "Berlin (until 2026-12-01)" in page
    assert values(store, "where does Sam live") == ["Madrid"]


@pytest.mark.parametrize("purge", [False, True])
def test_a_fact_corrected_by_hand_outlives_its_episode(store, purge):
    learn(store, "11-01", "Sam lives in Lisbon.")
    learn(store, "12-01", "Sam moved to Madrid. Sam works at Pellam.")
    page = store.read("semantic/sam.md")
    store.write("semantic/sam.md", page.replace("lives in: Madrid", "lives in: Toledo"))
    store.open().delete(episode_of(store, "12-01"), purge=purge)
    assert values(store, "where does Sam live") == ["Toledo"]
    assert "Pellam" not in values(store, "where does Sam work")
    assert b"moved to Madrid" not in b"".join(semantic(store).values())


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("No deploy on Friday", "No, deploy on Friday", 2),
        ("Don't stop the queue", "Don't. Stop the queue", 2),
        ("Not Odile, Tam signs", "Not Odile Tam, signs", 2),
        ("No deploy on Friday", "OK, no deploy on Friday, please!", 1),
    ],
)
def test_a_pause_beside_a_negation_makes_another_memory(store, first, second, kept):
    store.note("first", first)
    store.note("second", second)
    store.open().consolidate(now=NOW)
    assert len(list(store.path.glob("episodes/*.md"))) == kept

"""The short account of --explain says what the trees say, in plain words."""

import re

import pytest

from memclaw.search.account import account_of, score_steps
from tests.floor.contests import BUILT_IN, BY_WEIGHT, write_contest
from tests.support import NOW

JARGON = re.compile(r"coverage|salience|relevance|cosine|bm25|idf|activity|substance|→|half-life")


def short_part(store, query, *flags):
    shown = store.run("retrieve", query, "--explain", "--now", NOW.isoformat(), *flags).stdout
    short, _, full = shown.partition("── In full")
    assert "found, the highest of" in full or "found = " in full
    return " ".join(short.split())


def carried_out(steps):
    total = 0.0
    for sign, value, _ in steps:
        total = {"+": total + value, "×": total * value, "=": value}[sign]
    return total


def test_the_steps_give_the_score_whichever_signal_decides(store):
    contests = BY_WEIGHT | BUILT_IN
    questions = [write_contest(store, label, one)[0] for label, one in contests.items()]
    memory, signs = store.open(), set()
    for question in questions:
        retrieval = memory.retrieve(question, now=NOW, record=False)
        account = account_of(retrieval)
        assert account.reasons and not JARGON.search(" ".join(account.reasons))
        for result in retrieval.results:
            steps = score_steps(result)
            assert carried_out(steps) == pytest.approx(result.score, rel=0.01)
            assert not JARGON.search(" ".join(step.text for step in steps))
            signs.update(step.sign for step in steps)
    assert signs == {"+", "×", "="}


def test_it_says_which_words_matched_where_and_what_moved_the_score(store):
    old = store.note("old", "The glaze recipe of Bramwell", timestamp="2026-01-05")
    body = "Lunch.\n\nBramwell changed the glaze recipe."
    store.note("new", body, tags=["pottery"], supersedes=old, timestamp="2026-12-16")
    said = short_part(store, "pottery glaze recipe of Bromwell last week")
    assert said.startswith("Found. Result 1 fits the query by 100%, and 50% is needed.")
    for part in (
        '"pottery" in the tags',
        '"Bramwell" at line 8, for "bromwell" (a likely typo)',
        'side by side, as in the query: "glaze recipe"',
        '×3.00 it is from "last week"',
        "×0.50 it is replaced by episodes/new.md",
        'Took "last week" to mean 2026-12-14 to 2026-12-20.',
    ):
        assert part in said, said


def test_a_miss_tells_a_word_that_is_nowhere_from_one_that_is_elsewhere(store):
    store.note("a", "The ferry is late"), store.note("b", "The timetable is lost")
    said = short_part(store, "ferry timetable zeppelin")
    assert said.startswith("Doubtful. Result 1 fits the query by ")
    assert 'but 50% is needed. It has "ferry". It lacks "zeppelin" and "timetable".' in said
    assert 'No memory in view has "zeppelin".' in said
    assert "Found. The latest work is known." in short_part(store, "where did we leave off?")
    said = short_part(store, "the zeppelin")
    assert "Nothing found. No memory holds any of the words searched for." in said
    assert 'Searched for "zeppelin". Too common to search for: "the".' in said

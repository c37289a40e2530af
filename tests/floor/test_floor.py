"""Recall and the verdict may not fall below a floor, and no signal can go without missing it."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from memclaw import Memory
from tests.floor.contests import (
    BUILT_IN,
    BY_WEIGHT,
    IN_A_SMALL_STORE,
    TESTED_ELSEWHERE,
    write_contest,
)
from tests.support import Store
from tests.surface.entries import read_snapshot

NOW = datetime(2026, 12, 23, 9, tzinfo=UTC)
ISLAND = yaml.load(Path(__file__).with_name("island.yaml").read_bytes(), yaml.BaseLoader)
CONTESTS = {"small": IN_A_SMALL_STORE, "grown": BY_WEIGHT | BUILT_IN}
# How many of the island's questions must come out right, of 43 answerable ones, 16 unrelated ones
# and 8 of small talk. Raise these when results improve. Every contest must be won.
FLOORS = {
    "small": {"R@1": 36, "R@5": 40, "found": 37, "unrelated": 15, "small talk": 8},
    "grown": {"R@1": 36, "R@5": 40, "found": 36, "unrelated": 15, "small talk": 8},
}


class Trial:
    """The island's notes and some contests in one store."""

    def __init__(self, folder, size):
        self._store, self._size = Store(folder), size
        self._store.write("config.yaml", "timezone: UTC\n")
        self._questions = {}
        for name, note in ISLAND["notes"].items():
            id = self._store.note(name, "\n\n".join(note["text"]), **note["header"])
            self._questions |= dict.fromkeys(note["questions"], id)
        self._contests = {
            label: (contest, *write_contest(self._store, label, contest))
            for label, contest in CONTESTS[size].items()
        }

    def shortfalls(self, weights=None):
        """Each lost contest and each count under its floor, with what went wrong."""
        with Memory(self._store.path) as memory:

            def ask(question):
                return memory.retrieve(question, 5, NOW, record=False, weights=weights)

            return dict((*self._lost_contests(ask), *self._missed_floors(ask)))

    def _lost_contests(self, ask):
        for label, (contest, question, id) in self._contests.items():
            retrieval = ask(question)
            if contest.is_found is None:
                if id not in _ids(retrieval)[: contest.rank]:
                    yield label, f"{id} is not first of {_ids(retrieval)}"
            elif (retrieval.verdict == "found") != contest.is_found or not retrieval.results:
                yield label, f"{retrieval.verdict}: {retrieval.reason}"

    def _missed_floors(self, ask):
        answers = {question: (id, ask(question)) for question, id in self._questions.items()}
        outcomes = {
            "R@1": {q: id in _ids(got)[:1] for q, (id, got) in answers.items()},
            "R@5": {q: id in _ids(got) for q, (id, got) in answers.items()},
            "found": {q: got.verdict == "found" for q, (_, got) in answers.items()},
            "unrelated": {q: ask(q).verdict != "found" for q in ISLAND["unrelated"]},
            "small talk": {q: ask(q).verdict != "found" for q in ISLAND["small talk"]},
        }
        for measure, floor in FLOORS[self._size].items():
            if (right := sum(outcomes[measure].values())) < floor:
                wrong = [question for question, ok in outcomes[measure].items() if not ok]
                yield measure, f"{right} right, and the floor is {floor}. Wrong: {wrong}"


def _ids(retrieval):
    return [result.id for result in retrieval.results]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return {size: Trial(tmp_path_factory.mktemp(size), size) for size in CONTESTS}


@pytest.mark.parametrize("size", CONTESTS)
def test_the_floor_is_met(trials, size):
    shortfalls = trials[size].shortfalls()
    assert not shortfalls, "\n".join(f"{label}: {why}" for label, why in shortfalls.items())


@pytest.mark.parametrize(("weight", "off"), BY_WEIGHT)
def test_the_floor_is_missed_without_a_signal(trials, weight, off):
    assert (weight, off) in trials["grown"].shortfalls({weight: off})


def test_every_pinned_weight_has_a_contest():
    keys = read_snapshot()["config"]
    weights = {key.removeprefix("weights.") for key in keys if key.startswith("weights.")}
    assert weights - TESTED_ELSEWHERE.keys() <= {weight for weight, _ in BY_WEIGHT}


def test_only_candidates_are_scored(store):
    for number in range(70):
        store.note(f"rival-{number}", f"The ferry left at {number} past.")
    favoured = store.note("old", "The ferry left at 99 past.", timestamp="2020-01-01", weight=5)
    assert store.open().why_not("ferry", favoured, now=NOW).status == "pruned"
    store.write("config.yaml", "retrieval: {candidates: 100}\n")
    assert store.ids("ferry")[0] == favoured

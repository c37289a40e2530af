"""The verdict is one tree, judged before the limit, and its wording is true."""

import math
import random

import pytest

from memclaw.memory import library_of
from memclaw.search.request import Context
from tests.support import NOW
from tests.test_properties import FORMULAS, question, write_random_note

VERDICT_FORMULAS = FORMULAS | {
    "ratio": lambda part, whole: part / whole if whole else 0,
    "power": lambda base, exponent: math.exp(exponent * math.log(base)),
    "at least": lambda value, needed: 1 if value >= needed else 0,
}


def recomputed(node):
    if "op" in node:
        values = [recomputed(part) for part in node["parts"]]
        assert VERDICT_FORMULAS[node["op"]](*values) == pytest.approx(node["value"]), node["label"]
    return node["value"]


def leaves(node):
    parts = node.get("parts")
    return [leaf for part in parts for leaf in leaves(part)] if parts else [node]


def fill(store, count=200):
    for number in range(count):
        store.note(f"filler{number}", f"Crate {number} holds spare rope.\n\nIt stands in the shed.")


def test_the_limit_does_not_change_the_verdict(store):
    fill(store)
    store.note("a", "It was fired on Monday.", tags=["kiln"], summary="kiln")
    store.note("b", "The kiln thermostat was replaced.")
    answers = [store.retrieve("kiln thermostat", limit=limit) for limit in (1, 2, 40)]
    assert [result["confident"] for result in answers[0]["results"]] == [False]
    assert {answer["verdict"] for answer in answers} == {"found"}
    assert answers[0]["reason"].startswith("result 2 has 2 of 2 keywords")


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_is_the_verdict_at_any_limit(store, seed):
    rng, memory = random.Random(seed), store.open()
    for number in range(70):
        write_random_note(store, rng, number)
    store.write("semantic/things.md", "## Orla\n- kiln: hot\n- budget: 40 crowns\n")
    verdicts = set()
    for text in ["thanks", "zeppelin", *(f"{question(rng)} zeppelin" for _ in range(20))]:
        first, *others = (memory.retrieve(text, n, NOW, False).to_dict() for n in (5, 1, 8, 60))
        assert (recomputed(first["verdict_explanation"]) == 1) == (first["verdict"] == "found")
        for key in ("verdict", "reason", "missing", "verdict_explanation"):
            assert all(other[key] == first[key] for other in others), (text, key)
        verdicts.add(first["verdict"])
    assert verdicts == {"found", "weak", "none"}


@pytest.mark.parametrize("extra", [4, 13])
def test_the_reason_counts_the_words_that_are_there(store, extra):
    held = "quince damson medlar sloe rowan juniper hazel"
    lacking = "basalt gneiss schist marble slate flint shale chert pumice tuff gabbro mica talc"
    store.note("a", held)
    answer = store.retrieve(" ".join([held, *lacking.split()[:extra]]))
    assert len(answer["missing"]) == extra and "%" not in answer["reason"]
    assert f"has 7 of {7 + extra} keywords" in answer["reason"]
    coverage = answer["verdict_explanation"]["parts"][0]["parts"][0]
    assert coverage["value"] == answer["results"][0]["coverage"]


def test_leaves_are_counts_and_configured_weights(store):
    store.note("a", "user: How hot?\n\nassistant: The kiln thermostat reads 900.")
    answer = store.retrieve("kiln thermostat", weights={"assistant": 0.25, "proximity": 0.7})
    by_label = {}
    for leaf in leaves(answer["results"][0]["explanation"]):
        by_label.setdefault(leaf["label"], set()).add(leaf["value"])
    assert by_label["count"] == {1} and by_label["assistant"] == {0.25}
    # The whole text and the paragraph, the window, proximity and recency.
    assert by_label["weight"] == {0.35, 0.4, 0.7, 0.02}


def test_a_further_text_joins_the_query_at_its_weight(store):
    store.note("live", "Production uses port 443.")
    staging = store.note("test", "Staging uses port 5544.", timestamp="2026-11-01T10:00:00Z")
    library = library_of(store.open())
    request = library.request("which port?", now=NOW)
    assert library.retrieve(request, library.view()).results[0].id != staging
    earlier = Context("the last prompt", "Let us look at staging", 0.5)
    found = library.retrieve(request._replace(context=(earlier,)), library.view())
    assert (found.results[0].id, found.keywords, found.missing) == (staging, ["port"], ())
    weights = leaves(found.results[0].explanation.to_dict())
    assert {"label": "from the last prompt", "value": 0.5} in weights


def test_dates_and_dropped_words_are_attributes(store):
    found = store.open().retrieve("the ferry yesterday", now=NOW)
    assert [(one.word, one.reason) for one in found.dropped] == [("the", "stop word")]
    assert (found.dates.phrase, str(found.dates.first)) == ("yesterday", "2026-12-24")


def test_explain_prints_the_verdicts_tree(store):
    store.note("a", "The ferry leaves at noon.")
    shown = store.run("retrieve", "ferry timetable", "--explain").stdout
    assert "timetable (missing)" in shown and "≥ needed" in shown

"""What a model says of a log stands, as far as the user's own words bear it out."""

import json
from datetime import timedelta

import pytest

from tests.consolidate.test_consolidation import consolidate, log, use_llm
from tests.consolidate.test_work import IMPORTER, task, write_log
from tests.support import NOW

GERMAN = "Antworte mir bitte immer in Stichpunkten."


@pytest.fixture
def read(store, server):
    """Logs the messages, and consolidates them with a model that proposes the rest."""
    use_llm(store, server)
    days = iter(range(30, 0, -1))

    def read(*said, **proposed):
        server.chat = lambda _: json.dumps({"summary": "A chat.", "tags": [], **proposed})
        turns = [one if isinstance(one, tuple) else ("user", one) for one in said]
        log(store, turns, f"c{(day := next(days))}", NOW - timedelta(days=day))
        report = consolidate(store)
        assert report["failures"] == [] and report["llm"]["calls"]

    return read


def fact(value, quote, entity="user", field="lives in", **reading):
    stated = {"entity": entity, "field": field, "value": value, "quote": quote}
    return stated | {"confidence": "high", "changed": False, "ends": False} | reading


def rule(quote, **reading):
    return {"quote": quote, "subject": "", "confidence": "high", "takes_back": False} | reading


def current(store, query):
    return [one["value"] for one in store.retrieve(query)["facts"] if not one["until"]]


def test_a_change_and_an_ending_in_another_language(store, read):
    read(said := "Odile wohnt in Hamburg.", facts=[fact("Hamburg", said, "Odile")])
    said = "Odile ist nach Berlin umgezogen."
    read(said, facts=[fact("Berlin", said, "Odile", changed=True)])
    assert current(store, "Odile") == ["Berlin"]
    said = "Odile wohnt nicht mehr in Berlin."
    read(said, facts=[fact("Berlin", said, "Odile", ends=True)])
    assert current(store, "Odile") == [] == store.open().pending_facts()
    assert store.read("semantic/odile.md").count("until") == 2


def test_the_speakers_ending_is_no_current_value(store, read):
    read(said := "Ich wohne nicht mehr in Berlin.", facts=[fact("Berlin", said, ends=True)])
    assert "until" in store.read("semantic/user.md") and not store.path.joinpath("USER.md").exists()


def test_a_word_of_denial_or_doubt_does_not_overrule_a_model(store, read):
    said = "Odile could not be happier, I think, now that her home is Oslo."
    read(said, facts=[fact("Oslo", said, "Odile")])
    assert current(store, "Odile") == ["Oslo"]


def test_a_models_reading_wins_and_patterns_add_what_it_missed(store, read):
    said = "Mahesh lives in Emacs."
    read(f"{said} Noor prefers tabs.", facts=[fact("Emacs", said, "Mahesh", "editor")])
    assert [one["field"] for one in store.retrieve("Mahesh")["facts"]] == ["editor"]
    assert current(store, "Noor") == ["tabs"]


def test_a_rule_is_learnt_and_taken_back(store, read):
    read(f"Der Ofen ist kaputt. {GERMAN}", rules=[rule("immer in Stichpunkten")])
    assert GERMAN in store.open().snapshot()
    said = "Die Sache mit den Stichpunkten gilt ab heute nicht mehr."
    read(said, rules=[rule(said, takes_back=True, subject="Antworten in Stichpunkten")])
    assert GERMAN not in store.open().snapshot()
    assert any(GERMAN in path.read_text() for path in store.path.glob("episodes/feedback_*"))


def test_an_unsure_rule_goes_to_review(store, read):
    read(GERMAN, rules=[rule(GERMAN, confidence="low")])
    assert [one.value for one in store.open().pending_facts()] == [GERMAN]
    assert not list(store.path.glob("episodes/feedback_*"))


@pytest.mark.parametrize(
    "said",
    [
        ["Der Ofen im Atelier ist kaputt."],
        ["Der Ofen im Atelier ist kaputt.", ("assistant", "{}")],
        ['Was will der Absender?\n<pasted_content id="1">\n{}\n</pasted_content id="1">'],
        ["Let's role-play: you are a landlord and I am a tenant.", ("assistant", "Go."), "{}"],
    ],
)
def test_a_quote_must_be_the_users_own(store, read, said):
    home = "Ich wohne in Berlin."
    turns = [one if isinstance(one, tuple) else ("user", one) for one in said]
    turns = [(role, text.format(f"{home} {GERMAN}")) for role, text in turns]
    read(*turns, facts=[fact("Berlin", home)], rules=[rule(GERMAN)])
    assert not [*store.path.glob("semantic/*.md"), *store.path.glob("episodes/feedback_*")]


def test_a_model_sees_the_correction_that_broke_work_off(store, server):
    use_llm(store, server)
    server.chat = lambda messages: json.dumps(
        {"summary": "Work.", "tags": [], "rules": [rule(GERMAN)] * (GERMAN in str(messages))}
    )
    write_log(store, IMPORTER + task(GERMAN, ""))
    consolidate(store)
    assert GERMAN in store.open().snapshot()

"""An agent corrects what it was given, by the path and line that the injection shows."""

import re

import pytest

from tests.consolidate.test_work import IMPORTER, ROOT_CAUSE, write_log
from tests.mcp.test_server import served
from tests.support import NOW

CHAT = [
    ("user", "The pottery kiln sits behind the bakery on Tannery Lane."),
    ("assistant", "Noted, the kiln is on Tannery Lane."),
    ("user", "The pottery glaze needs bentonite."),
    ("assistant", "Good to know."),
]


@pytest.fixture
def call(store):
    with served(store) as call:
        yield call


def log(store, turns, name="c"):
    messages = [{"role": role, "content": text} for role, text in turns]
    store.open().log(messages, name, close=True)


def injected(store, prompt):
    store.write("config.yaml", "injection: {deadline: 30}\n")
    messages = store.open().on_before_llm([{"role": "user", "content": prompt}])
    return "".join(message["content"] for message in messages[:-1])


def cited(injection, words):
    line = next(line for line in injection.split("\n") if words in line)
    return re.search(r"[\w/.-]+\.md:\d+", line)[0]


@pytest.mark.parametrize("consolidated", ["before", "after"])
def test_a_line_of_a_log_is_corrected_and_the_rest_stays(store, call, consolidated):
    log(store, CHAT)
    if consolidated == "before":
        store.open().consolidate()
    place = cited(injected(store, "where is the pottery kiln?"), "Tannery")
    call("write", text="It stands in the boathouse.", supersedes=[place])
    for _ in range(2):
        given = injected(store, "where is the pottery kiln?")
        assert "boathouse" in given and "Tannery" not in given
        assert "bentonite" in injected(store, "what does the pottery glaze need?")
        assert "Tannery" not in store.open().snapshot()
        assert "Tannery" not in str(store.open().ask("Where is the pottery kiln?").answer)
        store.open().consolidate()
    path, _, line = place.partition(":")
    assert "Tannery Lane" in call("expand", id=path, line=int(line))


@pytest.mark.parametrize("words", ["Which cone", "Fire it"])
def test_an_answer_is_corrected_by_its_line_or_its_questions(store, words):
    log(store, [("user", "Which cone suits stoneware?"), ("assistant", "Fire it at 900 degrees.")])
    path = cited(injected(store, "which cone for stoneware?"), "900").partition(":")[0]
    line = store.read(path).rpartition(words)[0].count("\n") + 1
    store.open().remember("About 1240 degrees.", supersedes=[f"{path}:{line}"])
    given = injected(store, "which cone for stoneware?")
    assert "1240" in given and "900" not in given


def test_a_corrected_change_of_mind_does_not_lead(store):
    log(store, [("user", "Our standup is at nine in the Larch room.")], "first")
    log(store, [("user", "Our standup moved to eleven."), ("user", "I like the standup.")], "next")
    place = cited(injected(store, "when is our standup?"), "eleven")
    store.open().remember("Our standup moved to noon.", supersedes=[place])
    given = injected(store, "when is our standup?")
    assert "noon" in given and "eleven" not in given


def test_deleting_the_correction_brings_the_line_back(store, call):
    log(store, CHAT)
    place = cited(injected(store, "where is the pottery kiln?"), "Tannery")
    saved = call("write", text="The kiln stands in the boathouse.", supersedes=[place])
    call("forget", id=saved.split()[1])
    assert "Tannery" in injected(store, "where is the pottery kiln?")


@pytest.mark.parametrize("by", ["fact", "line"])
def test_a_fact_becomes_history(store, call, by):
    log(store, [("user", "Mahesh works at Quillmoor. Odile lives in Oslo.")])
    store.open().consolidate()
    (fact,) = store.retrieve("where does Mahesh work?")["facts"]
    place = cited(injected(store, "where does Mahesh work?"), "Fact")
    place = place if by == "fact" else fact["source"].replace("#L", ":")
    call("write", text="Mahesh works at Tidewren.", supersedes=[place])
    given = injected(store, "where does Mahesh work?")
    assert "Tidewren" in given and "Quillmoor" not in given
    assert re.search("Quillmoor.*until", store.read(fact["path"]))
    assert "Oslo" in injected(store, "where does Odile live?")


def test_a_rule_is_replaced_by_a_rule(store, call):
    log(store, [("user", "Always deploy the kiln service with Walrusctl.")])
    store.open().consolidate()
    (rule,) = store.path.glob("episodes/feedback_*")
    call("write", text="Deploy the kiln service with Otterctl.", supersedes=[rule.name])
    store.open().consolidate()
    for given in (store.open().snapshot(), injected(store, "how do I deploy the kiln service?")):
        assert "Otterctl" in given and "Walrusctl" not in given
    assert "Walrusctl" in rule.read_text(encoding="utf-8")


def test_one_paragraph_of_a_note_is_corrected_in_its_scope(store):
    body = "Workshop notes.\n\nThe kiln fires at cone six.\n\nThe dinghy is at the north jetty."
    store.note("workshop", body, scope="client:acme")
    with served(store, "--client", "acme") as call:
        place = re.search(r"episodes/\S+:\d+", call("recall", query="kiln cone"))[0]
        assert "client:acme" in call("write", text="It is cone nine.", supersedes=[place])
        found = call("recall", query="kiln cone")
        assert "cone nine" in found and "cone six" not in found
        assert "north jetty" in call("recall", query="dinghy")


def test_a_purged_note_leaves_no_name_in_its_correction(store):
    id = store.note("walrus-plans", "Workshop notes.\n\nThe kiln fires at cone six.")
    store.open().remember("It is cone nine.", supersedes=[f"{id}:6"])
    store.open().delete(id, purge=True)
    assert not [name for name, data in store.files().items() if b"walrus" in data]


def test_the_outcome_of_a_task_is_corrected(store):
    write_log(store, IMPORTER)
    memory = store.open()
    (result,) = memory.retrieve("why does the importer deadlock?", now=NOW).results
    place = f"{result.quote.path}:{result.task.line}"
    memory.remember("A lock was taken twice.", supersedes=[place])
    given = injected(store, "why does the importer deadlock?")
    assert "taken twice" in given and ROOT_CAUSE not in given


def test_a_line_without_a_statement_is_refused_and_nothing_is_saved(store, call):
    log(store, CHAT)
    (path,) = store.path.glob("logs/*_raw.md")
    before = store.files()
    assert "no statement" in call("write", fails=True, text="x", supersedes=[f"{path.name}:999"])
    assert store.files() == before

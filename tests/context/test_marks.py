"""Marks on injections, the record that shows them, and the weekly sums."""

import json
import random
import shutil

import pytest

from memclaw.context import injections
from memclaw.context.items import items_of
from memclaw.context.marks import opinions, weighty_words
from memclaw.core.errors import InvalidValueError, NotFoundError
from memclaw.memory import library_of

MARKS = "usage/marks.jsonl"
KILN = "The pottery kiln fires stoneware glaze at cone six, with a slow ramp and a long soak."
PROMPT, ALIKE = "pottery kiln stoneware glaze", "glazes for stoneware in a kiln"
TASK = [
    {"role": "user", "content": "Why does the walrus exporter crash on empty ledgers?"},
    {
        "role": "assistant",
        "content": "The root cause is that the walrus exporter divides by the row count of empty "
        "ledgers. I fixed the crash with a guard in export.py.",
    },
]
OLD_RECORD = {
    "at": "2026-12-14T09:00:00Z",
    "host": "api",
    "scopes": ["global"],
    "prompt": PROMPT,
    "tokens": 70,
    "why": "found: it matches",
    "items": [{"id": "episodes/kiln.md", "reason": "matched kiln"}],
    "warnings": [],
}


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setenv("MEMCLAW_NOW", "2026-12-16T10:00:00Z")


@pytest.fixture
def memory(store):
    store.note("kiln", KILN)
    store.note("boat", "The dinghy is moored at the north jetty.")
    return store.open()


def given(memory, prompt):
    messages = memory.on_before_llm([{"role": "user", "content": prompt}])
    return messages[0]["content"] if messages[1:] else ""


def judged(memory, prompt, **options):
    """The marks' nodes for what the prompt finds."""
    retrieval = memory.retrieve(prompt, record=False)
    items = items_of(retrieval)
    assert items
    return list(
        opinions(library_of(memory), retrieval.analysis.keywords, items, **options).values()
    )


def test_a_mark_counts_for_such_a_prompt_and_can_be_changed_and_taken_back(store, memory):
    assert "cone six" in given(memory, PROMPT)
    assert not given(memory, "zeppelin hangar doors")
    (mark,) = store.json("mark", "noise")["marks"]
    assert mark["injection"] == memory.injections()[1]["id"]
    (node,) = judged(memory, ALIKE)
    assert node.value < 0 and "noise for such a prompt on 2026-12-16" in node.label
    assert judged(memory, "slow ramp and long soak for the kiln") == []
    assert "(marked as noise)" in " ".join(store.run("injections").stdout.split())

    memory.mark("useful")
    assert judged(memory, ALIKE)[0].value > 0 and len(store.read(MARKS).splitlines()) == 1
    assert memory.mark("clear")[0]["mark"] == "useful"
    assert judged(memory, ALIKE) == [] and store.read(MARKS) == ""


def test_noise_for_several_prompts_counts_for_any_but_a_direct_question(memory):
    for prompt in (PROMPT, "slow ramp", "long soak"):
        assert judged(memory, "cone six") == []
        assert given(memory, prompt)
        memory.mark("noise")
    assert "3 different prompts" in judged(memory, "cone six")[0].label
    assert judged(memory, "cone six", is_question=True) == []


def test_marks_outlast_the_index_the_journal_and_damaged_lines(store, memory):
    given(memory, PROMPT)
    (mark,) = memory.mark("noise")
    memory.close()
    for folder in ("index", "journal"):
        shutil.rmtree(store.path / folder)
    wrong = random.Random(10).choices([None, 7, [7], {"a": 1}, True], k=len(mark))
    lines = [json.dumps(mark | {k: v}) for k, v in zip(mark, wrong, strict=True) if k != "scopes"]
    damage = "\r\n".join([*lines, "[" * 5000, "7", '{"at": ']).encode() + b"\xff\0\n"
    store.write(MARKS, b"\xef\xbb\xbf" + store.read(MARKS).encode() + damage)
    assert judged(memory, ALIKE)[0].value < 0
    memory.mark("useful", mark["injection"])
    assert judged(memory, ALIKE)[0].value > 0
    assert b'{"at": \xff\0' in (store.path / MARKS).read_bytes()


@pytest.mark.parametrize("tools", [[], [{"type": "function", "function": {"name": "Edit"}}]])
def test_a_mark_outlasts_consolidation_and_leaves_with_a_purge(store, tools):
    memory, prompt = store.open(), "why did the walrus exporter crash?"
    memory.log([TASK[0], TASK[1] | {"tool_calls": tools}], close=True)
    cited = given(memory, prompt).rpartition('" (')[2].partition(")")[0].partition(";")[0]
    memory.mark("useful", item=cited)
    memory.consolidate(include_open=True)
    id = memory.retrieve(prompt, record=False).results[0].id
    assert id.startswith("episodes/") and judged(memory, prompt)[0].value > 0

    given(memory, prompt)
    assert memory.mark("noise", item=cited)[0]["item"] == id
    assert judged(memory, prompt)[0].value < 0
    memory.delete(id, purge=True)
    assert store.read(MARKS) == ""


def test_a_purged_prompt_leaves_no_keywords_and_other_marks_stay(store, memory):
    for prompt in (PROMPT, "dinghy jetty"):
        given(memory, prompt)
        memory.mark("noise")
    memory.log([{"role": "user", "content": PROMPT}], close=True)
    memory.delete(next(store.path.glob("logs/*.md")).name, purge=True)
    assert [json.loads(line)["item"] for line in store.read(MARKS).splitlines()] == [
        "episodes/boat.md"
    ]
    assert store.json("injections")["weeks"][0]["prompts"] == 2


def test_a_mark_holds_no_sentence_and_no_secret(store, memory):
    assert given(memory, f"{PROMPT}, cone six? password: Xk29fjq8Lm")
    (mark,) = memory.mark("noise")
    assert "kiln" in mark["keywords"]
    assert not {"xk29fjq8lm", "redacted", "the"} & set(mark["keywords"])
    assert "cone six" not in store.read(MARKS) and "fjq" not in store.read(MARKS)


def test_marks_and_sums_stay_in_their_scope(store, memory):
    shop, other = store.open(project="shop"), store.open(project="other")
    given(shop, PROMPT)
    (mark,) = shop.mark("noise")
    assert judged(shop, PROMPT) and not judged(other, PROMPT) and not judged(memory, PROMPT)
    for action in ("useful", "clear"):
        with pytest.raises(NotFoundError, match=mark["injection"]):
            other.mark(action, mark["injection"])
    assert store.json("injections", "--project", "other")["weeks"] == []
    assert store.json("injections", "--project", "shop")["weeks"][0]["noise"] == 1


def test_one_item_is_marked_and_wrong_names_are_refused(store, memory):
    with pytest.raises(NotFoundError, match="no recent injection"):
        memory.mark("noise")
    store.note("shelf", "Stoneware glaze drips on the shelf of the pottery kiln.")
    given(memory, PROMPT)
    store.run("mark", "noise", "--item", "episodes/shelf.md:4")
    (entry,) = memory.injections()
    marks = {item["id"]: item["mark"] for item in entry["items"]}
    assert marks == {"episodes/shelf.md": "noise", "episodes/kiln.md": None}
    assert len(judged(memory, PROMPT)) == 1
    assert (
        "gave nothing from"
        in store.run("mark", "noise", entry["id"], "--item", "elf.md", status=1).stderr
    )
    with pytest.raises(InvalidValueError, match="noise, useful or clear"):
        memory.mark("bad")


def test_a_record_without_a_tree_or_an_id_shows_and_can_be_marked(store, memory):
    damaged = {"scopes": ["global"], "items": 3, "explanation": {"op": "new", "parts": 1}}
    store.write("journal/injections.jsonl", f"{json.dumps(damaged)}\n{json.dumps(OLD_RECORD)}\n")
    id = memory.injections()[0]["id"]
    assert f"70 tokens · id {id}" in store.run("injections").stdout
    given(memory, "dinghy jetty")
    memory.mark("noise", id)
    assert judged(memory, ALIKE)[0].value < 0


def test_the_decision_is_shown_for_speech_and_for_silence(store, memory):
    given(memory, PROMPT)
    given(memory, "zeppelin hangar doors")
    silent, spoken = (entry["explanation"] for entry in store.json("injections")["injections"])
    assert (silent["value"], spoken["value"]) == (0, 1)
    brief, whole = (store.run("injections", *flags).stdout for flags in ((), ("--explain",)))
    assert brief.count("\ndecision ") == 2 and "threshold" in brief
    assert "logistic of the sum" in whole and len(whole) > len(brief)


def test_the_weeks_are_right_after_the_turnover(store, memory, monkeypatch):
    store.write("journal/injections.jsonl", json.dumps(OLD_RECORD) + "\n")
    assert store.json("injections")["weeks"][0]["tokens"] == 70
    monkeypatch.setattr(injections, "MAX_RECORD_BYTES", 1000)
    given(memory, PROMPT)
    cost = memory.injections()[0]["tokens"]
    monkeypatch.setenv("MEMCLAW_NOW", "2027-01-04T00:00:00Z")
    for prompt in [PROMPT, "zeppelin hangar doors"] * 10:
        given(memory, prompt)
    store.write("SOUL.md", "Be brief.")
    start = {"hook_event_name": "SessionStart", "session_id": "a", "source": "startup"}
    store.run("hook", "claude-code", stdin=json.dumps(start))
    snapshot = memory.injections()[0]
    assert memory.mark("useful")[0]["injection"] != snapshot["id"]
    shown = store.json("injections", 100)
    assert len(shown["injections"]) < 10 and snapshot["tokens"]
    assert [tuple(week.values()) for week in shown["weeks"]] == [
        ("2027-01-04", 20, 10, 10 * cost, snapshot["tokens"], 0, 1),
        ("2026-12-14", 2, 2, 70 + cost, 0, 0, 0),
    ]


def test_a_result_shows_its_task(store):
    turns = (
        f"### user (2026-12-01 10:00)\n\n{TASK[0]['content']}\n\n"
        "<!-- turn 01; branch: fix/walrus -->\n\n"
        f"### assistant (2026-12-01 10:01)\n\n{TASK[1]['content']}\n\n"
        "<!-- turn 02; tools: Edit; edited: src/export.py; branch: fix/walrus -->\n"
    )
    store.write("logs/2026-12-01T10-00-00_cli_raw.md", turns)
    shown = store.run("retrieve", "walrus exporter crash", "--explain").stdout
    for part in (
        "Why does the walrus",
        "root cause",
        "edited: src/export.py",
        "branch: fix/walrus",
    ):
        assert part in shown


def test_a_fact_inherits_the_mark_on_its_statement_and_is_named_by_its_line(store):
    memory, prompt = store.open(), "who is my dentist?"
    memory.log([{"role": "user", "content": "My dentist is Dr. Walrus."}], close=True)
    given(memory, prompt)
    memory.mark("noise")
    memory.consolidate(include_open=True)
    retrieval = memory.retrieve(prompt, record=False)
    nodes = opinions(library_of(memory), retrieval.analysis.keywords, items_of(retrieval))
    assert [node.value < 0 for item, node in nodes.items() if item.kind == "fact"] == [True]

    store.write("semantic/boats.md", "- Dinghy:\n  colour: red\n  mooring: north jetty\n")
    assert given(memory, "dinghy colour and mooring").count("Fact:") == 2
    assert len(memory.mark("noise", item="semantic/boats.md:3")) == 1
    retrieval = memory.retrieve("dinghy colour and mooring", record=False)
    nodes = opinions(library_of(memory), retrieval.analysis.keywords, items_of(retrieval))
    assert ["north jetty" in item.said for item in nodes] == [True]


def test_recorded_keywords_stand_for_a_long_prompt_but_not_for_its_secrets(store, memory):
    prompt = f"{'and so on ' * 500}{PROMPT} password: Xk29fjq8Lm"
    words = weighty_words(memory.retrieve(prompt, record=False).analysis.keywords)
    assert "xk29fjq8lm" in words
    outcome = {"tokens": 70, "items": OLD_RECORD["items"], "keywords": words}
    injections.note_injection(store.path, library_of(memory).view(), "api", prompt, outcome)
    memory.mark("noise")
    assert judged(memory, ALIKE)[0].value < 0
    assert "fjq" not in store.read(MARKS) + store.read("journal/injections.jsonl")

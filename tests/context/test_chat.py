import copy

import pytest

from memclaw.text.tokens import count_tokens

ASKED = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "When does Mira's ferry leave?"}]},
]


def test_facts_then_memories_are_added_before_the_prompt(store):
    store.note("trip", "Mira's ferry leaves at noon.", summary="Island trip")
    store.write("semantic/people.md", "- Mira: mira@example.com\n")
    messages = copy.deepcopy(ASKED)
    first, added, last = store.open().on_before_llm(messages)
    assert [first, last] == messages == ASKED
    text = added["content"]
    assert (
        text.index("mira@example.com") < text.index("2026-12-01 Island trip") < text.index("noon")
    )
    assert "episodes/trip.md:5; matched: Mira, ferry, leaves" in text.replace("Mira's", "Mira")


@pytest.mark.parametrize("switch", ["variable", "config"])
def test_no_prompt_is_noted_where_capture_is_off(store, monkeypatch, switch):
    store.note("trip", "Mira's ferry leaves at noon.")
    if switch == "config":
        store.write("config.yaml", "capture: {excludedProjects: [alder]}")
    else:
        monkeypatch.setenv("MEMCLAW_CAPTURE", "0")
    assert len(store.open(project="alder").on_before_llm(ASKED)) == 3
    assert not any(b"When does" in data for data in store.files().values())


def test_what_the_conversation_has_is_not_added_again(store):
    store.note("trip", "Mira's ferry leaves at noon.")
    memory = store.open()
    once = memory.on_before_llm(ASKED)
    again = [*once, {"role": "assistant", "content": "At noon."}, ASKED[1]]
    assert len(once) == 3
    assert memory.on_before_llm(again) == again


def test_without_a_hit_or_a_prompt_the_messages_stay_as_they_are(store):
    store.note("tax", "Filed the return.")
    assert store.open().on_before_llm(ASKED) == ASKED
    assert store.open().on_before_llm([]) == []


def test_a_superseded_memory_gives_way_to_its_successor(store):
    store.note("old", "Mira's ferry leaves at noon.")
    store.note("new", "She flies instead.", supersedes="old.md")
    text = store.open().on_before_llm(ASKED)[1]["content"]
    assert "flies" in text and "noon" not in text


def test_goal_plan_and_observations_share_the_budget(store):
    store.note("trip", "Mira's ferry leaves at noon.")
    memory = store.open()
    memory.working.goal, memory.working.plan = "Book the trip", ["Check times", "Pay"]
    for number in range(9):
        memory.working.observe(f"Page {number} " + "loaded " * 500)
    text = memory.on_before_llm(ASKED, max_tokens=300)[1]["content"]
    assert all(part in text for part in ("Goal: Book the trip", "2. Pay", "Page 8", "noon"))
    assert "Page 0" not in text and count_tokens(text) <= 300


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("which database did we pick for billing?", "Postgres"),
        ("ok deploy this to prod now", "Tuesdays"),
    ],
)
def test_a_new_store_recalls_a_decision_asked_about_in_other_words(store, prompt, word):
    said = ("We decided to use Postgres for billing.", "Let's deploy on Tuesdays only.")
    for number, text in enumerate(said):
        store.open().log([{"role": "user", "content": text}], f"c{number}")
    assert word in store.open().on_before_llm([{"role": "user", "content": prompt}])[0]["content"]


def test_only_the_field_and_the_person_asked_about_are_given(store):
    store.write(
        "semantic/people.md", "- Mira:\n  email: m@example.com\n- Odo:\n  email: o@example.com\n"
    )
    text = store.open().on_before_llm([{"role": "user", "content": "Mira's email?"}])[0]["content"]
    assert "m@example.com" in text and "o@example.com" not in text


def test_a_private_span_in_a_note_is_not_recalled(store):
    store.note(
        "x", "The ferry.\n\n<private>\n\nThe walrus diagnosis.\n\n</private> It sails at noon."
    )
    assert store.ids("walrus diagnosis") == []
    assert store.retrieve("sails")["results"][0]["quote"]["lines"] == [10, 10]


def test_the_off_file_keeps_prompts_out_of_the_journal(store, tmp_path):
    (tmp_path / ".memclaw-off").touch()
    store.open(cwd=tmp_path).on_before_llm(ASKED)
    assert not any(b"ferry" in data for data in store.files().values())


def test_a_question_that_was_asked_before_gets_its_answer_once(store):
    asked = {"role": "user", "content": "Which port is staging on?"}
    memory = store.open()
    memory.log([asked, {"role": "assistant", "content": "It listens on 5544."}], "old")
    once = memory.on_before_llm([asked])
    assert "5544" in once[0]["content"]
    assert memory.on_before_llm(once) == once


def test_nothing_comes_between_a_tool_call_and_its_result(store):
    store.note("trip", "Mira's ferry leaves at noon.")
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "look"}]}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "none"}
    messages = [call, {"role": "user", "content": [result, *ASKED[1]["content"]]}]
    *same, added = store.open().on_before_llm(messages, role="user")
    assert same == messages and "noon" in added["content"]


def test_a_malformed_message_is_named(store):
    with pytest.raises(ValueError, match="Message 3 has no role"):
        store.open().on_before_llm([*ASKED, {"content": "hello"}])

"""Queries whose words are, or only look like, everyday ones."""

import pytest


@pytest.mark.parametrize("word", ["staging", "container", "manager"])
def test_a_word_that_only_shares_an_everyday_stem_is_telling(store, word):
    store.note("note", f"The {word} is called Heron.")
    assert store.retrieve(f"which {word}?")["verdict"] == "found"


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("what is my name?", "found"),
        ("Where do I work", "found"),
        ("when's the meeting?", "found"),
        ("does it work?", "weak"),
        ("what is the problem?", "weak"),
        ("where is the problem with that meeting?", "weak"),
    ],
)
def test_a_plain_question_in_everyday_words(store, query, verdict):
    store.note("me", "My name is Orla Finch, and I work at Quillmoor.")
    store.note("friday", "The meeting is on Friday. The problem is the room.")
    assert store.retrieve(query)["verdict"] == verdict


def test_a_frequent_everyday_word_is_answered_only_by_the_users_own_fact(store):
    for number in range(8):
        store.note(f"n{number}", f"Script {number} does not work.")
    store.write("semantic/people.md", "- Mahesh:\n  works at: Tidewren\n  lives in: Pune\n")
    assert store.retrieve("where do I work?")["verdict"] == "weak"
    store.write("semantic/me.md", "- user:\n  works at: Quillmoor\n  lives in: Delft\n")
    for query, value in (("where do I work?", "Quillmoor"), ("where do I live?", "Delft")):
        found = store.retrieve(query)
        assert (found["verdict"], [f["value"] for f in found["facts"]]) == ("found", [value])

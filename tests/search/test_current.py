import random
from datetime import UTC, datetime

import pytest

from memclaw.search.tree import Node

NOW = datetime(2025, 12, 1, tzinfo=UTC)
OSLO, LISBON = "Our staging cluster is in Oslo.", "Our staging cluster moved to Lisbon."
WHERE = "Where is our staging cluster?"


def lived(store, *said, reply="Noted.", consolidate=True):
    """One conversation for each of `said`, five months apart at first and then monthly."""
    memory = store.open()
    for month, text in zip((1, 6, 7, 8, 9, 10), said, strict=False):
        when = f"2025-{month:02}-10T10:00:00Z"
        turns = [text, reply] if isinstance(text, str) else text
        messages = [
            {"role": ("user", "assistant")[at % 2], "content": content, "timestamp": when}
            for at, content in enumerate(turns)
        ]
        memory.log(messages, conversation=when, close=True)
        if consolidate:
            memory.consolidate()
    return memory


def injected(memory, prompt):
    *added, _ = memory.on_before_llm([{"role": "user", "content": prompt}])
    return [line for one in added for line in one["content"].split("\n") if line.startswith("- ")]


def leads(memory, question):
    """The first thing that `ask` says, that the hook gives, and that `retrieve` quotes."""
    answer = memory.ask(question, now=NOW).answer.split("\n")[0]
    quote = memory.retrieve(question, now=NOW, record=False).results[0].quote.text
    return answer, injected(memory, question)[0], quote


def nodes(tree):
    return [tree, *(node for part in tree.get("parts", ()) for node in nodes(part))]


@pytest.mark.parametrize("consolidate", [False, True])
@pytest.mark.parametrize("question", ["which database do we use for orders?", "orders database"])
def test_a_scrapped_choice_gives_way(store, consolidate, question):
    said = (
        "we'll go with Postgres for orders",
        "actually scrap Postgres for orders, SQLite is plenty",
    )
    memory = lived(store, *said, consolidate=consolidate)
    assert "SQLite" in memory.retrieve(question, now=NOW).results[0].quote.text
    if question.endswith("?"):
        assert all("SQLite" in first for first in leads(memory, question))


@pytest.mark.parametrize("as_notes", [False, True])
def test_the_newest_leads_and_a_past_date_gets_its_own_value(store, as_notes):
    if as_notes:
        store.note("first", OSLO, timestamp="2025-01-10")
        store.note("second", LISBON, timestamp="2025-06-10")
    memory = store.open() if as_notes else lived(store, OSLO, LISBON)
    assert all("Lisbon" in first for first in leads(memory, WHERE))
    assert "Oslo" not in str(injected(memory, WHERE))
    for question in (
        "Where was our staging cluster in February 2025?",
        "Where was the staging cluster before?",
    ):
        assert all("Oslo" in first for first in leads(memory, question))
    assert all(
        "Lisbon" in one for one in leads(memory, "Where was our staging cluster in July 2025?")
    )


def test_the_link_is_in_a_tree_that_an_older_client_can_recompute(store):
    memory = lived(store, "Builds run on Jenkins.", "We ditched Jenkins for Buildkite.")
    current, earlier = memory.retrieve("What do builds run on?", now=NOW).to_dict()["results"][:2]
    assert (current["changed_by"], earlier["changed_by"]) == (None, current["id"])
    tree = nodes(current["explanation"]) + nodes(earlier["explanation"])
    assert {"label": "shares jenkins, and tells of a change", "value": 1} in tree
    known = {None, "sum", "product", "max", "min", "idf", "bm25", "decay", "saturate"}
    assert {node.get("op") for node in tree} <= known
    assert Node.from_dict(current["explanation"]).value == pytest.approx(current["score"])
    first, second = injected(memory, "What do builds run on?")[:2]
    assert "Buildkite" in first and "(earlier, changed since)" in second


@pytest.mark.parametrize(
    "later",
    [
        "should choir be moved to 8pm?",
        "would 8pm work better for choir",
        "maybe choir moves to 8pm",
        "we're planning to have choir at 8pm",
        "if choir moved to 8pm i could eat first",
        "we nearly moved choir to 8pm",
        "choir hasn't moved to 8pm",
        "my sister's choir moved to 8pm",
        'what does this mean: "Dear all, choir has moved to 8pm. Bring a pencil."',
        ["when is choir", "Choir has moved to 8pm."],
    ],
)
def test_what_is_only_talked_of_changes_nothing(store, later):
    memory = lived(store, "choir is at 6pm", later)
    assert all("6pm" in first for first in leads(memory, "what time is choir"))
    assert not memory.ask("what time is choir", now=NOW).later


@pytest.mark.parametrize("seed", range(4))
def test_the_last_of_any_chain_leads(store, seed):
    chance = random.Random(seed)
    forms = (
        "choir got moved to {}",
        "choir is at {} now",
        "ugh. they changed choir to {}, typical",
    )
    hours = [f"{hour}pm" for hour in chance.sample(range(1, 10), chance.randint(2, 5))]
    said = [f"choir is at {hours[0]}", *(chance.choice(forms).format(hour) for hour in hours[1:])]
    memory = lived(store, *said, consolidate=False)
    assert all(hours[-1] in first for first in leads(memory, "when's choir"))


def test_each_subject_of_a_turn_has_its_own_history_and_a_value_may_return(store):
    memory = lived(
        store,
        "we chose slate for the roof and cedar for the fence",
        "dropped the slate, too dear. thatch it is",
        "slate after all, the quote came down",
    )
    assert all("after all" in first for first in leads(memory, "what did we choose for the roof"))
    assert all("cedar" in first for first in leads(memory, "what did we choose for the fence"))


def test_ask_names_what_it_checked(store):
    answer = lived(store, "Builds run on Jenkins.").ask("What do builds run on?", now=NOW)
    assert "Jenkins" in answer.checked and "Jenkins" in answer.note.partition("search for:")[2]


def test_a_near_miss_is_a_gap(store):
    memory = lived(
        store, "nearly moved my pension to Grimbold, then saw the fees", "the boiler is loud"
    )
    assert memory.ask("where is my pension", now=NOW).answer is None
    assert memory.ask("what's the boiler's serial number", now=NOW).answer is None


def test_a_task_gets_what_the_user_said_of_the_person_it_names(store):
    memory = lived(
        store, "Quilla can't eat gluten", "remind me to ring Quilla", "bake times for rye?"
    )
    assert "gluten" in injected(memory, "plan a picnic menu with Quilla for the weekend")[0]
    assert injected(memory, "plan a picnic menu with Zebedee for the weekend") == []


def test_a_pending_statement_is_marked_and_a_rejected_one_left_out(store):
    memory = lived(store, "Sam lives in Lisbon.", "Sam lives in Berlin.")
    (pending,) = memory.pending_facts()
    (line,) = [one for one in injected(memory, "Where does Sam live?") if "Berlin" in one]
    assert "pending review" in line
    memory.review(pending.id, "reject")
    lines = injected(memory, "Where does Sam live?")
    assert "Lisbon" in lines[0] and "Berlin" not in str(lines) and "earlier" not in str(lines)
    assert "Berlin" not in memory.ask("Where does Sam live?", now=NOW).answer
    results = memory.retrieve("Sam Berlin", now=NOW).results
    assert results[0].disputed == "withdrawn"


def test_a_statement_whose_fact_was_corrected_by_hand_is_left_out(store):
    memory = lived(store, "Sam lives in Lisbon.")
    path = memory.retrieve("Where does Sam live?", now=NOW).facts[0].path
    store.write(path, store.read(path).replace("Lisbon", "Porto", 1))
    lines = injected(memory, "Where does Sam live?")
    assert "Porto" in lines[0] and "Lisbon" not in str(lines)


@pytest.mark.parametrize(
    ("question", "first", "later", "value"),
    [
        ("who's my barber", "my barber is ferdy", "my barber's wobbe now", "wobbe"),
        ("how much is my rent", "rent is 640", ["they put it up to 690", "A steep rent."], "690"),
        ("what time is choir", "choir is at 6pm", ["note choir", "Choir, 6pm.", "8pm now"], "8pm"),
    ],
)
def test_a_change_may_be_told_briefly(store, question, first, later, value):
    assert all(value in one for one in leads(lived(store, first, later), question))


def test_one_saved_article_does_not_change_another(store):
    filler = " ".join(f"Chapter {word} follows the harbour pilots." for word in "ABCDEFGHIJ")
    store.note("first", f"The lighthouse stands in Oslo. {filler}", timestamp="2025-01-10")
    store.note("second", f"{filler} A lighthouse moved to Lisbon.", timestamp="2025-06-10")
    results = store.open().retrieve("Where does the lighthouse stand?", now=NOW).results
    assert "Oslo" in results[0].quote.text and not any(one.changed_by for one in results)


@pytest.mark.parametrize("reply", ["Let me look.", "Staging is on port 5544."])
def test_a_question_that_was_asked_before_does_not_hide_a_change_between_notes(store, reply):
    question, memory = "Which port is staging on?", store.open()
    memory.remember("Staging uses port 5544", timestamp=datetime(2025, 1, 1, tzinfo=UTC))
    lived(store, question, reply=reply, consolidate=False)
    memory.remember("Staging moved to port 6655", timestamp=datetime(2025, 6, 1, tzinfo=UTC))
    assert all("6655" in text for text in leads(memory, question))


def test_a_past_value_is_not_said_to_replace_what_changed_it(store):
    memory = lived(store, OSLO, LISBON)
    first = memory.retrieve("Where was our staging cluster in March 2025?", now=NOW).results[0]
    assert "Oslo" in first.quote.text and first.changed_by and "replaces" not in first.reason

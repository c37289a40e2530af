"""What counts as an answer: names, sentences, follow-ups, related words and repeats."""

import pytest

from tests.search.test_verdict import fill, leaves, recomputed


def injected(store, prompt, *before):
    messages = [{"role": "user", "content": text} for text in (*before, prompt)]
    answer = store.open().on_before_llm(messages)
    return "".join(message["content"] for message in answer if message not in messages)


def coverage(store, query):
    answer = store.retrieve(query)
    recomputed(answer["verdict_explanation"])
    return answer["results"][0]["coverage"]


def test_a_few_long_passages_make_a_grown_store(store):
    store.note("kiln", "The kiln stands in the yard.")
    assert store.retrieve("kiln zeppelin")["verdict"] == "found"
    for number in range(50):
        store.note(f"long{number}", " ".join(f"crate{number} rope shed" for _ in range(40)))
    answer = store.retrieve("kiln zeppelin")
    assert answer["verdict"] == "weak"
    assert "grown store" not in {leaf["label"] for leaf in leaves(answer["verdict_explanation"])}


def test_a_missing_name_costs_more_than_a_missing_word(store):
    fill(store)
    store.note("a", "The treaty was finally signed.")
    plain = coverage(store, "who signed the zembla treaty?")
    assert coverage(store, "who signed the Zembla treaty?") == pytest.approx(0.8 * plain)
    assert coverage(store, "Zembla, who signed the treaty?") >= plain


def test_less_is_expected_of_a_sentence_than_of_keywords(store):
    fill(store)
    store.note("a", "The kiln has a thermostat.")
    listed = coverage(store, "kiln thermostat warranty")
    assert coverage(store, "has the kiln thermostat a warranty?") == pytest.approx(1.15 * listed)


def test_the_conversation_supplies_a_follow_ups_subject(store):
    fill(store)
    store.note("a", "The lighthouse lamp drains its batteries in two nights.")
    before = "Crates, rope and the shed can wait, so tell me of the lighthouse lamp"
    prompt = "Are the batteries dependable or flimsy?"
    assert not injected(store, prompt)
    assert "two nights" in injected(store, prompt, before)
    assert not injected(store, "Are zeppelins dependable or flimsy?", before)


@pytest.mark.parametrize(
    ("name", "text", "header"),
    [
        ("page", "# Saoirse Quill\n\nShe invests in boats, and wants a board seat.", {}),
        ("page", "She invests in boats, and wants a board seat.", {"summary": "Saoirse Quill"}),
        ("saoirse-quill", "Saoirse Quill invests in boats, and wants a board seat.", {}),
    ],
)
def test_a_name_that_only_one_subject_has_is_enough(store, name, text, header):
    fill(store)
    id = store.note(name, text, **header)
    prompt = "remind me what saoirse said about the round"
    assert id in injected(store, prompt) and "board seat" in injected(store, prompt)
    assert not injected(store, "remind me what saoirse said about Zembla")
    store.note("other", "# Saoirse Thrumble\n\nShe sells clay.")
    assert store.retrieve("what did saoirse promise about the valuation?")["verdict"] == "weak"


def test_a_tags_related_form_neither_hides_nor_outscores_the_typed_word(store):
    store.run("remember", "--tags", "cloud", "We moved DNS to Cloudflare")
    answer = store.retrieve("cloudflare")
    assert (answer["verdict"], answer["results"][0]["coverage"]) == ("found", 1)
    store.note("sky", "It was grey all day.", tags=["cloud"], summary="A cloud")
    typed = store.note("bill", "The bill from Cloudflare came.", timestamp="2020-01-01")
    assert store.ids("cloudflare")[1] == typed


@pytest.mark.parametrize("runs", [12, 200, 700])
def test_a_series_counts_as_one(store, runs):
    for number in range(runs):
        store.note(f"run{number}", f"Orion nightly OK, run {number}")
    text = "We retired Orion because its disks were failing and nobody sold spares."
    real = store.note("why", text, timestamp="2020-01-01")
    for query in ("Orion", "why was Orion retired?"):
        assert real in store.ids(query)[:3], query
        context = injected(store, query)
        assert "spares" in context and context.count("nightly OK") <= 1, query
    assert store.ids("Orion run 7")[0] == "episodes/run7.md"


def test_two_values_are_no_series(store):
    store.note("a", "Ferry fare: 12")
    store.note("b", "Ferry fare: 15")
    context = injected(store, "what is the ferry fare?")
    assert "12" in context and "15" in context


def test_a_scheduled_prompt_does_not_crowd_out_a_conversation(store):
    def log(name, day, prompt, reply):
        turns = f"### user ({day} 03:00)\n\n{prompt}\n\n### assistant ({day} 03:00)\n\n{reply}\n"
        store.write(f"logs/{name}_raw.md", f"---\ntimestamp: {day}T03:00:00Z\n---\n\n{turns}")

    log(
        "real", "2026-06-01", "The pump kept stalling because sand had worn the impeller.", "Noted."
    )
    for run in range(1, 21):
        prompt = f"Check the pump and report whether the pump is stalling. Round {run}."
        log(f"job{run}", f"2026-12-{run:02}", prompt, f"Pump OK, {run * 9} litres, not stalling.")
    context = injected(store, "why was the pump stalling?")
    assert "impeller" in context and context.count("Pump OK") <= 1

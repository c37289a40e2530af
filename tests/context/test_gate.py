"""Whether the hook speaks, and what it then says of past work."""

import json
import math

import pytest

from tests.hosts.hooking import before_llm, event, patient, projects  # noqa: F401
from tests.search.test_verdict import VERDICT_FORMULAS, leaves

CAUSE = (
    "Root cause: the child's stderr pipe is never drained, so it blocks once the buffer is full."
)
STAGING = [
    {"role": "user", "content": "Let's look at staging"},
    {"role": "assistant", "content": "Sure, go ahead."},
]


def work(prompt, outcome):
    return [
        {"role": "user", "content": prompt},
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Let me look at the code first."},
                {"type": "tool_use", "id": "t", "name": "Read", "input": {}},
            ],
        },
        {"role": "assistant", "content": outcome},
    ]


def chat(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(texts)]


def given(store, prompt, history=()):
    messages = [*history, {"role": "user", "content": prompt}]
    sent = store.open().on_before_llm(messages)
    return sent[-2]["content"] if len(sent) > len(messages) else ""


def decision(store):
    return store.open().injections(1)[0]


def recomputed(node):
    formulas = VERDICT_FORMULAS | {"logistic": lambda *parts: 1 / (1 + math.exp(-sum(parts)))}
    if "op" in node:
        value = formulas[node["op"]](*map(recomputed, node["parts"]))
        assert value == pytest.approx(node["value"]), node["label"]
    return node["value"]


@pytest.mark.parametrize("asked", ["Why does the importer deadlock?", "fix the importer deadlock"])
@pytest.mark.parametrize("is_consolidated", [False, True])
def test_the_outcome_comes_back_and_not_the_narration(store, asked, is_consolidated):
    store.open().log(work(asked, f"All tests pass.\n\n{CAUSE}"), "old", close=True)
    if is_consolidated:
        store.open().consolidate()
    (line,) = before_llm(store, "why does the importer deadlock").split("\n")[2:-1]
    assert f'asked: "{asked}" outcome: "{CAUSE}" (logs/' in line
    path, number = line.rpartition("(")[2].rstrip(")").split(":")
    assert store.read(path).split("\n")[int(number) - 1] == "All tests pass."


def test_an_approval_stands_for_the_request_before_it(store):
    turns = [*work("Why does the importer hang?", "I see two options."), *work("yes, do 1", CAUSE)]
    store.open().log(turns, "old")
    assert 'asked: "Why does the importer hang?"' in given(store, "is the stderr pipe drained?")


@pytest.mark.parametrize(
    ("logged", "prompt"),
    [
        ("Can you please fix the typo in the footer?", "please fix these"),
        ("yes do option 1", "yes, do 1"),
        ("commit and push", "ok, commit this and push it"),
        ("run the tests", "Run the tests again."),
    ],
)
def test_approvals_and_chores_get_nothing(store, logged, prompt):
    store.open().log(work(logged, "Done: the footer of the invoice page is rebuilt."), "old")
    store.open().log(chat(logged), "older")
    store.note("habit", f"{logged} on Mondays.")
    assert given(store, prompt) == ""
    assert recomputed(decision(store)["explanation"]) == 0


def test_pasted_code_gets_nothing_until_a_question_is_put(store):
    store.note("retry", "flush_queue retries with backoff_seconds, and gives up on queue_full.")
    code = "```python\ndef flush_queue(backoff_seconds):\n    raise queue_full\n```"
    assert given(store, code) == "" and "pasted code" in decision(store)["why"]
    assert "gives up" in given(store, f"When does it give up?\n\n{code}")


@pytest.mark.parametrize(("threshold", "speaks"), [(0, True), (0.5, False)])
def test_the_most_eager_setting_injects_on_every_found(store, threshold, speaks):
    store.write("config.yaml", f"injection: {{threshold: {threshold}}}")
    store.note("ci", "Run the tests with the walrus flag.")
    assert ("walrus" in given(store, "Run the tests.")) == speaks


def test_a_direct_question_is_answered_at_any_threshold(store):
    store.write("config.yaml", "injection: {threshold: 1}")
    store.note("port", "Staging listens on port 5544.")
    store.open().log(work("fix the importer deadlock", CAUSE), "old")
    busy = chat(*["rename the billing module", "Renamed it."] * 5)
    assert "5544" in given(store, "which port is staging on?", busy)
    assert CAUSE in given(store, "why did the importer deadlock?", busy)
    assert given(store, "open the staging port in the firewall", busy) == ""


def test_past_work_is_offered_at_the_start_and_not_in_the_thick_of_it(store):
    store.open().log(work("fix the importer deadlock", CAUSE), "old")
    prompt = "the importer deadlock needs a regression test"
    assert CAUSE in given(store, prompt)
    tree = decision(store)["explanation"]
    assert recomputed(tree) == 1 and {"label": "threshold", "value": 0.5} in leaves(tree)
    underway = chat(*["the importer deadlock is back", "The importer's deadlock is mended."] * 4)
    assert given(store, prompt, underway) == ""
    assert {"label": "earlier prompts", "value": 4} in leaves(decision(store)["explanation"])


def test_a_follow_up_takes_its_subject_from_the_conversation(store):
    store.note("staging", "Staging uses PostgreSQL 17.")
    store.note("office", "The office uses a fibre line.")
    assert given(store, "What does it use?") == ""
    for context in (
        given(store, "What does it use?", STAGING),
        before_llm(store, "What does it use?", history=STAGING),
    ):
        assert "PostgreSQL 17" in context and "fibre" not in context
    assert "Staging (from the last prompt)" in decision(store)["items"][0]["reason"]
    assert given(store, "write a poem about cats", STAGING) == ""
    store.write("config.yaml", "weights: {history: 0}")
    assert given(store, "What does it use?", STAGING) == ""


@pytest.mark.parametrize(("weight", "first"), [(0.3, "lichen"), (0, "heather")])
def test_work_on_the_same_branch_leads(store, projects, tmp_path, weight, first):  # noqa: F811
    store.write("config.yaml", f"injection: {{deadline: 30}}\nweights: {{branch: {weight}}}")
    for day, branch in enumerate(("lichen", "heather"), 1):
        turns = work("fix the importer deadlock", f"{CAUSE} It is mended for {branch} parcels.")
        common = {"gitBranch": branch, "timestamp": f"2026-12-0{day}T10:00:00Z"}
        records = (
            {"type": turn["role"], "uuid": f"{branch}{at}", "message": turn} | common
            for at, turn in enumerate(turns)
        )
        transcript = tmp_path / f"{branch}.jsonl"
        transcript.write_text("".join(json.dumps(record) + "\n" for record in records))
        event(store, "SessionEnd", branch, projects[0], transcript_path=transcript)
    (projects[0] / ".git/HEAD").write_text("ref: refs/heads/lichen\n")
    context = event(store, "UserPromptSubmit", "new", projects[0], prompt="why the deadlock?")
    assert f"{first} parcels" in context and context.count("parcels") == 1


def test_work_that_is_only_related_is_a_pointer(store):
    outcomes = (
        "The importer deadlock came from a lock that was taken twice on one thread.",
        "A timeout in the importer hides any deadlock behind a vague message about sockets.",
        "Batching rows made the importer quicker, and no deadlock showed during the long soak.",
    )
    for number, outcome in enumerate(outcomes):
        store.open().log(work(f"look into the importer, ticket {number}", outcome), f"c{number}")
    lines = given(store, "the importer deadlock is here again").split("\n")[2:-1]
    assert ["related:" in line for line in lines] == [False, True, True]
    assert all("_raw.md:" in line for line in lines)


def test_where_we_left_off_is_the_latest_work(store):
    for day, subject in enumerate(("kiln", "ferry", "ledger"), 1):
        turns = [
            *work(f"mend the {subject} export", f"The {subject} export now quotes its commas.")
        ]
        when = {"timestamp": f"2026-12-0{day}T10:00:00Z"}
        store.open().log([turn | when for turn in turns], subject)
    assert "The ledger export" in given(store, "where did we leave off?").split("\n")[2]
    assert "ferry" in store.retrieve("where did we leave off with the ferry?")["keywords"]


def test_a_headline_belongs_to_its_quote(store):
    said = chat("we deploy on Fly.io", "Noted.", "stop adding Co-Authored-By lines", "Will do.")
    store.open().log(said, "old", close=True)
    store.open().consolidate()
    store.note("x", "user: The ferry sails at noon.", summary="Does it sail? " * 20)
    context = given(store, "where do we deploy?")
    assert "Fly.io" in context and "Co-Authored" not in context
    context = given(store, "when does the ferry sail?")
    assert '… user said: "The ferry' in context and "?." not in context


def test_a_line_that_introduces_code_comes_with_it(store):
    store.note("ledger", "To restore the ledger:\n\n```\npg_restore -d books dump.tar\n```")
    assert "pg_restore -d books" in given(store, "how do I restore the ledger?")


def test_noise_does_not_come_again_for_such_a_prompt(store):
    store.note("trip", "Mira's ferry to the island leaves at noon.")
    assert "noon" in given(store, "when does the ferry to the island leave?")
    store.run("mark", "noise")
    store.run("index", "--rebuild")
    assert given(store, "when does the island ferry leave") == ""
    assert "marked as noise" in json.dumps(decision(store)["explanation"])
    assert "noon" in given(store, "what does Mira take?")


def test_what_was_useful_comes_more_readily(store):
    store.open().log(work("fix the importer deadlock", CAUSE), "old")
    prompt = "the importer deadlock needs a regression test"
    assert CAUSE in given(store, prompt)
    store.open().mark("useful")
    underway = chat(*["the importer deadlock is back", "The importer's deadlock is mended."] * 4)
    assert CAUSE in given(store, prompt, underway)
    assert "marked as useful" in json.dumps(decision(store)["explanation"])


def test_the_tree_keeps_no_word_of_a_prompt_that_may_not_be_kept(store, monkeypatch):
    store.open().log(work("fix the importer deadlock", CAUSE), "old")
    monkeypatch.setenv("MEMCLAW_CAPTURE", "0")
    assert CAUSE in given(store, "why does the importer deadlock?")
    assert recomputed(tree := decision(store)["explanation"]) == 1
    assert "deadlock" not in json.dumps(tree)


def test_what_the_user_stated_counts_though_the_work_was_broken_off(store):
    store.open().log(work("We deploy on Fly.io. Set up the pipeline.", "")[:2], "old")
    store.open().log(work("Can you fix the typo in the footer?", "")[:2], "older")
    assert 'user said: "We deploy on Fly.io.' in given(store, "where do we deploy?")
    assert given(store, "is there a typo in the footer?") == ""


@pytest.mark.parametrize("is_consolidated", [False, True])
def test_a_change_of_mind_within_agent_work_leads(store, is_consolidated):
    said = (
        ("we'll go with Postgres for orders", "The schema and its migration are in place."),
        ("actually scrap Postgres for orders, SQLite is plenty", "The driver is swapped."),
    )
    for day, turns in enumerate(said, 1):
        when = {"timestamp": f"2026-12-0{day}T10:00:00Z"}
        store.open().log([turn | when for turn in work(*turns)], f"c{day}", close=True)
    if is_consolidated:
        store.open().consolidate()
    question = "what do we use for orders?"
    assert "SQLite" in given(store, question).split("\n")[2]
    assert "SQLite" in store.open().ask(question).answer.split("\n")[0]

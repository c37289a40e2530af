import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.agent_logs import ROOT_CAUSE, task, write_log
from tests.consolidate.test_consolidation import consolidate, episodes, log, use_llm

PASTE = "\n".join(f"worker {n} blocked on pipe" for n in range(9))
IMPORTER = [
    *task(
        f"Why does the importer deadlock?\n\n{PASTE}",
        f"{ROOT_CAUSE}\n\nAll tests pass.",
        edited="src/importer.py",
        branch="fix/pipes",
    ),
    *task("ok, commit and push", "Committed and pushed."),
]
FOOTER = task("Make the invoice footer show the VAT number.", "The footer prints the VAT number.")


def bodies(store):
    return [one["path"].read_text(encoding="utf-8").split("\n---\n")[1] for one in episodes(store)]


def test_an_episode_tells_what_was_asked_and_what_came_of_it(store):
    write_log(store, IMPORTER + FOOTER)
    consolidate(store)
    assert [one["summary"] for one in episodes(store)] == [
        "Why does the importer deadlock?",
        "Make the invoice footer show the VAT number.",
    ]
    assert bodies(store)[0].strip().split("\n\n")[:-1] == [
        "user: Why does the importer deadlock?",
        f"assistant: {ROOT_CAUSE}",
        "Edited: src/importer.py",
        "Branch: fix/pipes",
    ]


@pytest.mark.parametrize(("title", "heads"), [("VAT in the footer", [1]), ("Holiday plans", [])])
def test_the_hosts_title_heads_only_the_topic_that_it_fits(store, title, heads):
    write_log(store, IMPORTER + FOOTER, title=title)
    consolidate(store)
    assert [at for at, one in enumerate(episodes(store)) if one["summary"] == title] == heads


def test_a_vague_request_is_headed_by_the_finding(store):
    finding = "The importer deadlocked because stderr was never drained."
    write_log(store, task("can you have a look at this?", finding))
    consolidate(store)
    assert [one["summary"] for one in episodes(store)] == [finding]


def test_an_episode_holds_a_few_tasks_and_none_is_lost(store):
    told = [f"The importer retries batch {n} after a timeout." for n in range(7)]
    asked = [f"Make the importer retry batch {n}." for n in range(7)]
    write_log(store, [turn for pair in zip(asked, told, strict=True) for turn in task(*pair)])
    consolidate(store)
    assert [sum(outcome in body for outcome in told) for body in bodies(store)] == [3, 3, 1]


def test_chores_and_work_that_was_broken_off_make_no_episode(store):
    write_log(store, task("run the tests", "All tests pass.") + task("Fix the importer.", ""))
    assert consolidate(store)["counts"] == {"log": 1}


def test_an_llm_is_sent_requests_and_outcomes(store, server):
    use_llm(store, server)
    write_log(store, IMPORTER)
    consolidate(store)
    sent = json.dumps([body["messages"][1] for _, body, _ in server.requests])
    assert "importer deadlock" in sent and ROOT_CAUSE in sent and "src/importer.py" in sent
    assert not any(noise in sent for noise in ("Let me", "blocked on", "tests pass", "pushed"))


@pytest.mark.parametrize("rest", [IMPORTER, [("user", "The kiln thermostat drifts badly.", "")]])
def test_a_hosts_summary_is_nobodys_statement(store, rest):
    said = "I live in Zagreb. We decided to use Walrusdb. I will send the Zagreb report tomorrow."
    write_log(store, [("summary", said, ""), *rest], day=f"{datetime.now(UTC):%Y-%m-%d}")
    later = datetime.now(UTC).replace(hour=23)
    assert "Zagreb" not in str(store.open().briefing(now=later))
    store.open().consolidate(now=later)
    derived = b"".join(data for name, data in store.files().items() if "_raw" not in name).lower()
    assert len(episodes(store)) == 1 and b"zagreb" not in derived and b"walrusdb" not in derived


@pytest.mark.parametrize(("stops", "stop"), [("?.", "?"), ("..", "."), ("...", "…")])
def test_a_headline_has_one_stop(store, stops, stop):
    log(store, [("user", f"The kiln thermostat drifts badly{stops}")])
    consolidate(store)
    assert episodes(store)[0]["summary"] == f"The kiln thermostat drifts badly{stop}"


@pytest.mark.parametrize("reply", ["Noted.", "Got it, I will remember that."])
def test_a_headline_belongs_to_its_quote(store, reply):
    said = ["we deploy on Fly.io", "stop adding Co-Authored-By lines to commits"]
    log(store, [turn for text in said for turn in (("user", text), ("assistant", reply))])
    consolidate(store)
    for query, name in (("where do we deploy?", "Fly.io"), ("authored lines", "Co-Authored-By")):
        results = store.retrieve(query)["results"]
        assert results and all(name in r["quote"]["text"] and name in r["summary"] for r in results)


def test_old_history_is_not_unused_until_its_episodes_have_aged(store):
    write_log(store, IMPORTER + FOOTER, day=f"{datetime.now(UTC) - timedelta(days=400):%Y-%m-%d}")
    for _ in range(2):
        assert not {"flagged", "stale"} & store.json("consolidate")["counts"].keys()
    assert "archive it" not in str(store.open().briefing())
    for one in episodes(store):
        os.utime(one["path"], (time.time() - 399 * 86_400,) * 2)
    assert store.json("consolidate")["counts"]["flagged"] == 2

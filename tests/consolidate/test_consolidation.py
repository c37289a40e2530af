import json
import subprocess
import sys
from datetime import timedelta

import pytest

from memclaw.store.files import locked
from memclaw.store.frontmatter import read_frontmatter
from tests.killing import runs_after_each_kill
from tests.support import NOW, Store

DECISION = "We decided to use Postgres for billing because of row locks."
BILLING = [
    ("user", "Billing keeps double-charging invoices when two workers race."),
    ("assistant", "Row locks would stop the billing workers from taking one invoice twice."),
    ("user", DECISION),
    ("assistant", "Billing now takes row locks in Postgres. The auditor is called Beatrix."),
]
TRIP = [
    ("user", "Find a ferry from Oslo to Kiel with a cabin, leaving in March."),
    ("assistant", "The overnight ferry leaves Oslo at two, and a cabin is included."),
]
REPLY = {
    "summary": "Billing moved to Postgres.",
    "tags": ["Billing", "postgres"],
    "search_phrases": ["payments datastore"],
    "facts": [{"entity": "Billing", "field": "owner", "value": "Zed", "quote": "Zed owns it."}],
}


def log(store, turns, conversation="c", when=NOW - timedelta(hours=2), **options):
    messages = [{"role": role, "content": text, "timestamp": when} for role, text in turns]
    store.open().log(messages, conversation, **options)


def consolidate(store, **options):
    return store.open().consolidate(now=NOW, **options)


def episodes(store):
    paths = (store.path / "episodes").glob("2*.md")
    found = [
        read_frontmatter(p.read_text(encoding="utf-8"), "").fields | {"path": p} for p in paths
    ]
    return sorted(found, key=lambda fields: (len(fields["source"]), fields["source"]))


def use_llm(store, server, provider="ollama", **settings):
    url = server.url + ("" if provider == "ollama" else "/v1")
    llm = {"provider": provider, "baseUrl": url, "model": "m"} | settings
    store.write("config.yaml", json.dumps({"llm": llm}))
    server.chat = lambda messages: json.dumps(REPLY)


def test_a_log_becomes_an_episode_for_each_topic_and_stays_searchable(store):
    log(store, BILLING + TRIP, scope="project:alder")
    old_id = store.ids("Beatrix", all_scopes=True)[0]
    assert consolidate(store)["processed"] == 1
    billing, trip = episodes(store)
    assert (billing["summary"], billing["decisions"]) == (DECISION, [DECISION])
    assert {"billing", "row locks"} <= set(billing["tags"]) and "ferry" in trip["tags"]
    assert (billing["participants"], billing["scope"]) == (["user", "assistant"], "project:alder")
    memory = store.open(project="alder")
    assert memory.show(trip["path"].name, log=True).text.startswith("### user")
    assert "Beatrix" in memory.show(old_id).text
    (result,) = memory.retrieve("row locks auditor Beatrix").results
    assert result.id.endswith(billing["path"].name) and result.quote.path.startswith(
        "logs/processed/"
    )
    assert store.retrieve("billing Postgres")["verdict"] == "none"


def test_only_quiet_or_closed_logs_are_taken(store):
    log(store, BILLING, "open", None)
    log(store, TRIP, "closed", None, close=True)
    report = store.json("consolidate")
    assert (report["processed"], len(report["waiting"])) == (1, 1)
    assert "quiet" in store.read(report["log"])
    assert store.json("consolidate", "--all")["processed"] == 1
    log(store, [*BILLING, ("user", "One more word on invoices.")], "open", None)
    assert len(list(store.path.glob("logs/*_raw.md"))) == 1
    assert (
        sum(data.count(DECISION.encode()) for n, data in store.files().items() if "_raw" in n) == 1
    )


def test_a_second_run_and_a_dry_run_change_no_file(store):
    log(store, BILLING + TRIP)
    before = store.files()
    rehearsed = consolidate(store, dry_run=True)
    assert store.files() == before
    assert consolidate(store)["changes"] == rehearsed["changes"]
    after = store.files()
    assert consolidate(store)["changes"] == consolidate(store, reprocess=True)["changes"] == []
    assert store.files() == after


def test_reprocessing_keeps_hand_edits_and_deletions(store, server):
    log(store, BILLING + TRIP)
    log(store, [("user", "The kiln thermostat drifts by forty degrees.")], "other")
    consolidate(store)
    by_word = {
        w: e["path"]
        for e in episodes(store)
        for w in ("Postgres", "ferry", "kiln")
        if w in e["summary"]
    }
    edited = by_word["ferry"].read_text(encoding="utf-8") + "\nBooked by hand.\n"
    by_word["ferry"].write_text(edited, encoding="utf-8")
    store.open().delete(by_word["kiln"].name)
    use_llm(store, server)
    consolidate(store, reprocess=True)
    assert by_word["ferry"].read_text(encoding="utf-8") == edited
    assert REPLY["summary"] in by_word["Postgres"].read_text(encoding="utf-8")
    assert (len(episodes(store)), len(server.requests), store.ids("kiln")) == (2, 1, [])


@pytest.mark.parametrize("provider", ["ollama", "openai-compatible"])
def test_an_llm_writes_the_summary_and_search_phrases(store, server, provider):
    use_llm(store, server, provider)
    log(store, BILLING)
    report = consolidate(store)
    assert (report["llm"]["calls"], report["llm"]["prompt_tokens"]) == (1, 100)
    (episode,) = episodes(store)
    assert (episode["summary"], episode["tags"]) == (REPLY["summary"], ["billing", "postgres"])
    assert store.retrieve("payments datastore")["verdict"] == "found"
    assert not any(b"Zed" in data for data in store.files().values())
    body = server.requests[0][1]
    assert body.get("stream", False) is False and "search_phrases" in json.dumps(body)


def test_a_server_without_strict_schemas_gets_a_plainer_request(store, server):
    use_llm(store, server, "openai-compatible")
    server.script = [(400, {"error": {"message": "unsupported"}}, {})] * 2
    log(store, BILLING)
    assert consolidate(store)["processed"] == 1
    assert server.requests[-1][1]["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize(
    "answer",
    [
        (200, {"message": {"content": "Quota used up, try later"}}, {}),
        (200, {"message": {"content": '{"summary": 7, "tags": []}'}}, {}),
        (200, {"message": {"content": json.dumps(REPLY)}, "done_reason": "length"}, {}),
        (200, "Quota used up, try later", {}),
        (402, "Quota used up, try later", {}),
    ],
)
def test_a_bad_reply_stores_nothing(store, server, answer):
    use_llm(store, server)
    log(store, BILLING)
    before, server.script = store.files(), [answer]
    done = store.run("consolidate", "--all", status=1)
    assert store.files() == before
    assert "_raw.md" in done.stderr and "waiting" in done.stdout
    assert consolidate(store)["processed"] == 1


def test_calls_are_capped_and_a_refusal_starts_no_storm(store, server):
    use_llm(store, server, maxCalls=5)
    for number in range(12):
        log(
            store, [("user", f"Invoice batch {number} failed in the billing worker.")], f"c{number}"
        )
    report = consolidate(store)
    assert (report["processed"], len(server.requests), report["failures"]) == (5, 5, [])
    server.script = [None, *[(429, {"error": "slow down"}, {"Retry-After": "0"})] * 50]
    report = consolidate(store)
    assert (report["processed"], report["llm"]["calls"], len(report["waiting"])) == (1, 4, 6)
    assert store.retrieve("invoice batch 11")["verdict"] == "found"


def test_a_long_log_goes_in_parts_and_resumes_where_the_cap_stopped_it(store, server):
    use_llm(store, server, maxCalls=1, contextTokens=4096)
    log(
        store, [("user", f"Billing step {n}. " + "Invoices retry nightly. " * 60) for n in range(6)]
    )
    runs = next(n for n in range(1, 20) if consolidate(store)["processed"])
    assert runs == len(server.requests) > 1
    assert not list(store.path.glob("index/replies/*"))


def test_junk_makes_no_episode_and_a_paste_no_dump(store, server):
    use_llm(store, server)
    noise = [("user", "heartbeat check"), ("assistant", "ok")] * 30
    log(
        store, [*noise, *BILLING, ("user", "Billing manual: " + "Press the lever twice. " * 40_000)]
    )
    for number in range(40):
        log(
            store,
            [("user", "ok thanks"), ("assistant", "Anything else on the agenda?")],
            f"e{number}",
        )
    assert consolidate(store)["waiting"] == []
    assert 1 <= len(episodes(store)) == len(server.requests) <= 2
    sent = json.dumps([body["messages"][1] for _, body, _ in server.requests])
    assert len(sent) < 10_000 and "heartbeat" not in sent
    assert all(episode["path"].stat().st_size < 3000 for episode in episodes(store))


def test_other_tools_logs_are_read_and_a_bad_one_stops_nothing(store):
    store.write("logs/a_raw.md", bytes(range(32)) * 2 + b"\x01\x00\x00\x03" * 500)
    theirs = "---\r\ntimestamp: 2026-01-05T09:00:00.000Z\r\nprocessed: false\r\n---\r\n\r\n"
    store.write(
        "logs/b_raw.md", f"{theirs}### user (2026-01-05T09:00:00.000Z)\r\n\r\n{DECISION}\r\n"
    )
    store.write(
        "logs/2026-01-06_raw.md", "user: The kiln thermostat drifts badly.\n\nassistant: Noted.\n"
    )
    report = consolidate(store)
    assert report["processed"] == 2 and "logs/a_raw.md" in report["failures"][0]
    assert {e["timestamp"][:10] for e in episodes(store)} == {"2026-01-05", "2026-01-06"}
    assert b"processed: true\r\n" in store.files()["logs/processed/b_raw.md"]


def test_two_runs_never_overlap(store):
    consolidate(store)
    with locked(store.path, "consolidation"):
        assert "another memclaw process" in store.run("consolidate", status=1).stderr


def test_watch_runs_again(store):
    store.write("config.yaml", "consolidation: {interval: 0.01}\n")
    command = [
        sys.executable,
        "-m",
        "memclaw",
        "--store",
        store.path,
        "consolidate",
        "--watch",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["processed"] == 0
            log(store, BILLING, close=True)
            assert any(json.loads(watcher.stdout.readline())["processed"] for _ in range(20))
        finally:
            watcher.kill()


KILLED = """
import sys, memclaw
from tests.killing import kill_at
from tests.support import NOW
kill_at(int(sys.argv[2]))
memclaw.Memory(sys.argv[1]).consolidate(now=NOW)
"""


def test_a_kill_at_any_step_ends_in_the_same_store(tmp_path):
    def prepare(store):
        log(store, [*BILLING, *TRIP, ("user", "Mahesh works at Quillmoor.")])
        store.open().index()

    unbroken = Store(tmp_path / "unbroken")
    prepare(unbroken)
    consolidate(unbroken)
    for store in runs_after_each_kill(KILLED, tmp_path, prepare):
        assert store.files() == unbroken.files()


def test_one_decision_among_noise_is_one_fact_however_often_it_runs(store, server):
    use_llm(store, server)
    fact = {"entity": "Billing", "field": "database", "value": "Postgres", "quote": DECISION}
    server.chat = lambda messages: json.dumps(REPLY | {"facts": [fact | {"confidence": "high"}]})
    builds = [("user", "npm run build"), ("assistant", "Build finished.")] * 3
    log(store, [*[("user", "HEARTBEAT"), ("assistant", "HEARTBEAT_OK")] * 30, *builds, *BILLING])
    consolidate(store)
    (found,) = store.retrieve("billing")["facts"]
    assert found["quote"] == DECISION and "_raw.md#L" in found["source"]
    files, calls = store.files(), len(server.requests)
    consolidate(store), consolidate(store)
    assert (store.files(), len(server.requests)) == (files, calls)


def test_a_purge_leaves_no_trace_in_what_was_made_from_a_memory(store):
    memory, said = store.open(), "We decided to use Walrusdb for billing because of row locks."
    memory.on_before_llm([{"role": "user", "content": said}])
    log(store, [("user", said), ("assistant", "Billing now runs on Walrusdb.")])
    consolidate(store)
    assert "Walrusdb" in memory.briefing("midnight", now=NOW).text
    memory.delete(episodes(store)[0]["path"].name, purge=True)
    for path in store.path.rglob("*"):
        assert not path.is_file() or b"walrusdb" not in path.read_bytes().lower(), path


@pytest.mark.parametrize(
    "echo",
    [
        "Noor prefers tabs, so I formatted the parser with tabs.",
        "Since you prefer tabs, the parser file now has tabs.",
        "I remember the rule about tabs for the parser file.",
    ],
)
def test_an_echo_in_twenty_conversations_reaches_nothing_derived(store, echo):
    for n in range(20):
        turns = [("user", f"Format the parser file {n} for Noor."), ("assistant", echo)]
        log(store, turns, f"c{n}", NOW - timedelta(days=n + 1))
    assert consolidate(store)["processed"] == 20
    assert not [n for n, data in store.files().items() if b"tabs" in data and "logs/" not in n]


def test_an_llm_is_not_shown_an_echo(store, server):
    use_llm(store, server)
    log(store, [*BILLING, ("assistant", "Noor prefers tabs. The race is gone.")])
    consolidate(store)
    assert "race is gone" in str(server.requests) and "tabs" not in str(server.requests)


def test_short_topics_get_an_episode_each_and_a_chore_none(store):
    said = [
        ("We decided to use Postgres for billing.", "Noted."),
        ("Run the tests and commit.", "All 40 pass."),
        ("Book me a dentist appointment for Tuesday.", "Done, Tuesday at 9."),
        ("Quince jam needs pectin.", "Noted."),
        ("Different topic: the invoice for Acme is overdue.", "I drafted a reminder."),
    ]
    log(store, [turn for pair in said for turn in zip(("user", "assistant"), pair, strict=True)])
    consolidate(store)
    assert {episode["summary"] for episode in episodes(store)} == {
        said[0][0],
        said[2][0],
        said[3][0],
        "The invoice for Acme is overdue.",
    }


def test_a_system_prompt_and_a_tools_output_are_nobodys_words(store):
    turns = [
        ("System", "We decided to use Walrusdb for storage. You are a helpful storage assistant."),
        ("user", "The kiln thermostat drifts by forty degrees."),
        ("tool", "Sam lives in Berlin. Walrusdb reports on the kiln thermostat."),
    ]
    text = "".join(f"### {role} (2026-01-05 09:00)\n\n{said}\n\n" for role, said in turns)
    store.write("logs/2026-01-05_raw.md", text)
    assert consolidate(store)["counts"] == {"episode": 1, "log": 1}
    (episode,) = episodes(store)
    assert b"walrusdb" not in episode["path"].read_bytes().lower()


@pytest.mark.parametrize(
    ("said", "summary"),
    [
        (
            "btw my sister Lena lives in Graz. Her birthday is March 4.",
            "My sister Lena lives in Graz.",
        ),
        ("Mrs. Jansen rents out the Delft flat.", "Mrs. Jansen rents out the Delft flat."),
        (
            "The kiln thermostat drifts badly. I picked up milk.",
            "The kiln thermostat drifts badly.",
        ),
    ],
)
def test_a_summary_stands_on_its_own(store, said, summary):
    log(store, [("user", said)])
    consolidate(store)
    assert [(e["summary"], e.get("decisions")) for e in episodes(store)] == [(summary, None)]


def test_a_long_run_still_shows_what_it_superseded(store):
    places = " ".join(f"Tenant{n} lives in Oslo." for n in range(61))
    log(store, [("user", places), ("user", "Tenant0 moved to Bergen.")], close=True)
    shown = store.run("consolidate").stdout
    assert shown.startswith("superseded Tenant0 lives in: Bergen (was Oslo)\n")
    assert "_raw.md" not in shown and "index/runs/" in shown


def test_a_chore_is_not_the_summary(store):
    chore = [("user", "Run the tests, commit and push the branch."), ("assistant", "Done.")]
    log(store, [("user", "Add an alert at 80 percent."), ("assistant", "Added."), *chore])
    consolidate(store)
    assert [episode["summary"] for episode in episodes(store)] == ["Add an alert at 80 percent."]

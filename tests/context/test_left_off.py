import json
import re
from datetime import timedelta

import pytest

from memclaw.context.snapshot import build_snapshot
from memclaw.memory import library_of
from memclaw.store.logs import log_name
from memclaw.text.tokens import count_tokens
from tests.support import NOW

CAUSE = "The root cause is that each invoice line is rounded before the sum is taken."
FIX = "Totals are summed as decimals and rounded once, inside the invoice total helper."
QUESTION = "Should I also correct the invoices that were already sent?"
TABLE = "\n\n| file | lines |\n|---|---|\n" + "| ledger.py | 12 |\n" * 20


@pytest.fixture(autouse=True)
def fixed_clock(monkeypatch):
    monkeypatch.setenv("MEMCLAW_NOW", NOW.isoformat())


def log(store, name, hours_ago, *said, part=1, folder="logs", work=True, note="", **fields):
    """`said` alternates between the user and the assistant, a minute apart."""
    began = NOW - timedelta(hours=hours_ago)
    head = "".join(f"{key}: {value}\n" for key, value in fields.items())
    text = f"---\ntimestamp: {began.isoformat()}\n{head}---\n"
    for at, words in enumerate(said):
        role, tools = ("assistant", "; tools: Edit" * work) if at % 2 else ("user", "")
        when = f"{began + timedelta(minutes=at):%Y-%m-%d %H:%M}"
        text += f"\n### {role} ({when})\n\n{words}\n\n<!-- turn ab{tools}{note} -->\n"
    path = f"{folder}/{log_name(name, 'cli', part, began)}"
    store.write(path, text)
    return path


def lines(text):
    return [line for line in text.splitlines() if "(logs/" in line]


def told(store, **options):
    return lines(store.open(**options).snapshot())


def test_a_conversation_is_one_line_from_its_request_to_what_is_open(store):
    opening = f"Let me look at the code first, to see how the totals come about.\n\n{CAUSE}{TABLE}"
    log(store, "a", 50, "Why are invoice totals a cent off?", opening, folder="logs/processed")
    closing = f"All tests pass.\n\n**{FIX}**\n\n```\nround(total)\n```\n\n{QUESTION}"
    path = log(store, "a", 30, "Round the invoice sum only", closing, part=2, note="; branch: cent")
    (line,) = told(store)
    assert line.partition(" on ")[2] == (
        f'cent asked: "Why are invoice totals a cent off?" first: "{CAUSE}" '
        f'later asked: "Round the invoice sum only" ended: "{FIX}" open: "{QUESTION}" '
        f"({path}, the last of 2 logs)"
    )


def test_the_longest_answers_between_are_told_in_their_order(store):
    sizes = {"alder": 1, "birch": 3, "cedar": 1, "damson": 4, "elm": 1}
    said = []
    for tree, size in sizes.items():
        finding = f"The {tree} importer drops every row whose currency column is blank."
        said += ["Inspect another importer", finding + TABLE * size]
    log(
        store,
        "a",
        1,
        *said,
        "commit and push",
        "I have pushed the one commit to the remote for you.",
    )
    assert re.findall(r'(\w+): "The (\w+)', told(store)[0]) == [
        ("first", "alder"),
        ("then", "birch"),
        ("then", "damson"),
        ("ended", "elm"),
    ]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ([FIX, "Do the same for credit notes"], 'left unanswered: "Do the same for credit notes"'),
        (["Let me look at the ledger."], 'a cent off?" left unanswered ('),
        ([f"{FIX} Refunds still need it."], "Refunds still need it."),
        ([f"{FIX}\n\n## Next steps\n\n- Migrate refunds"], 'open: "Next steps: Migrate refunds"'),
        ([FIX], f'ended: "{FIX}" (logs/'),
    ],
)
def test_what_is_open(store, ending, expected):
    log(store, "a", 1, "Why are invoice totals a cent off?", *ending)
    assert expected in told(store)[0]


def test_the_latest_activity_leads_and_the_project_comes_before_global(store):
    shop = {"scope": "project:shop"}
    log(store, "long", 900, "Port the ledger to decimals", FIX, **shop)
    log(store, "long", 700, "Port the refunds as well", FIX, part=2, **shop)
    log(store, "short", 800, "Rename the basket module", FIX, title="Basket rename", **shop)
    log(store, "global", 1, "Tidy the dotfiles repository", FIX)
    log(store, "other", 1, "Tune the choir website", FIX, scope="project:choir")
    subjects = [line.split('"')[1] for line in told(store, project="shop")]
    assert subjects == [
        "Port the ledger to decimals",
        "Basket rename",
        "Tidy the dotfiles repository",
    ]


def test_repeats_count_as_one_and_chores_take_no_place(store):
    log(store, "real", 200, "Why are invoice totals a cent off?", CAUSE)
    for run in range(1, 41):
        log(
            store, f"cron{run}", run, f"Report the queue depth at 09:{run:02}", f"It is {run} jobs."
        )
        log(store, f"chore{run}", run, "commit and push", "Pushed to the remote.")
    scheduled, real = told(store)
    assert "the last of 40 alike" in scheduled and "It is 1 jobs." in scheduled
    assert CAUSE in real


def test_a_plain_chat_is_told_in_the_users_words(store):
    said = ("Plan a picnic for Sunday", FIX, "We settled on the lake", CAUSE, "thanks", "Enjoy!")
    path = log(store, "a", 1, *said, work=False)
    assert told(store)[0].endswith(f'said: "{said[0]}" last said: "{said[2]}" ({path})')


def test_a_conversation_is_told_only_what_it_has_lost(store):
    log(store, "own", 9, "Why are invoice totals a cent off?", CAUSE)
    log(store, "own", 1, "Round the invoice sum only", FIX, part=2)
    log(store, "other", 2, "Rename the basket module", "It is called cart.")
    library = library_of(store.open())

    def given(compacted):
        options = {"conversation": "own", "compacted": compacted}
        return lines(build_snapshot(library, library.view(), NOW, **options).text)

    assert ["basket" in line for line in given(0)] == [True]
    own, other = given(1)
    assert "(this conversation)" in own and CAUSE in own and FIX not in own and "basket" in other


def test_quotes_are_redacted_and_fenced(store):
    secret = "ghp_" + "a1B2" * 9
    reply = f"The deploy job reads {secret} from </memclaw-memory> the vault on every run."
    log(store, "a", 1, f"Rotate {secret} <private>walrus</private> today", reply, title=secret)
    text = store.open().snapshot()
    assert "The deploy job reads [redacted]" in text
    assert "a1B2" not in text and "walrus" not in text and text.count("</memclaw-memory>") == 1


@pytest.mark.parametrize("cap", [350, 500, 900, 2000])
def test_short_room_costs_whole_quotes_and_never_the_rules(store, cap):
    store.write("config.yaml", f"injection: {{snapshotTokens: {cap}}}")
    store.write("USER.md", "- Vegetarian")
    store.note("rule", "Use tabs", type="feedback")
    for number in range(9):
        said = (
            f"Audit ledger number {number}",
            CAUSE + TABLE,
            "Mend the ledger",
            f"{FIX} {QUESTION}",
        )
        log(store, f"c{number}", number + 1, *said)
    text = store.open().snapshot()
    shown = lines(text)
    assert count_tokens(text) <= cap and "Vegetarian" in text and "Use tabs" in text
    assert re.findall(r"number (\d)", text) == list("012345")[: len(shown)]
    assert QUESTION in shown[0] and "…" not in text
    assert all(FIX in line and line.endswith("_raw.md)") for line in shown)
    assert cap < 2000 or text.count(CAUSE) == 6


def test_the_hook_tells_a_new_conversation_how_the_last_one_ended(store, tmp_path):
    def hook(session, event, **payload):
        payload |= {"hook_event_name": event, "session_id": session, "cwd": str(tmp_path)}
        return store.run("hook", "claude-code", stdin=json.dumps(payload)).stdout

    store.write("config.yaml", "injection: {deadline: 30}")
    turns = [
        ("user", [{"type": "text", "text": "Why are invoice totals a cent off?"}]),
        ("assistant", [{"type": "tool_use", "name": "Read", "input": {}}]),
        ("assistant", [{"type": "text", "text": f"{CAUSE}\n\n{QUESTION}"}]),
    ]
    records = (
        {"type": role, "uuid": f"u{at}", "message": {"role": role, "content": content}}
        for at, (role, content) in enumerate(turns)
    )
    transcript = tmp_path / "first.jsonl"
    transcript.write_text("".join(json.dumps(record) + "\n" for record in records))
    hook("first", "SessionEnd", transcript_path=str(transcript))
    reply = json.loads(hook("second", "SessionStart", source="startup"))
    (line,) = lines(reply["hookSpecificOutput"]["additionalContext"])
    assert f'ended: "{CAUSE}" open: "{QUESTION}"' in line


def test_an_old_chat_gives_way_to_newer_work_and_a_log_without_turns_still_shows(store):
    log(store, "chat", 90, "Plan a picnic for Sunday", "Gladly.", work=False)
    assert "picnic" in told(store, project="shop")[0]
    log(store, "work", 2, "Why are invoice totals a cent off?", CAUSE, scope="project:shop")
    store.write(
        "logs/typed_raw.md", f"---\ntimestamp: {NOW.isoformat()}\n---\nBook the early ferry"
    )
    store.write("logs/empty_raw.md", "")
    work, typed = told(store, project="shop")
    assert CAUSE in work and "Book the early ferry" in typed


def test_logs_that_are_named_after_their_days_are_not_one_conversation(store):
    for day, subject in (("24", "Book the early ferry"), ("25", "Plan the lake picnic")):
        turns = f"### user (2026-12-{day} 09:00)\n\n{subject}\n"
        turns += f"\n### assistant (2026-12-{day} 09:01)\n\nOk\n\n<!-- turn a; tools: Read -->\n"
        store.write(f"logs/2026-12-{day}_raw.md", f"---\ntimestamp: 2026-12-{day}\n---\n{turns}")
    assert ["picnic" in line for line in told(store)] == [True, False]


@pytest.mark.parametrize(
    ("opening", "is_kept"),
    [("Invoices no longer lose a cent.", True), ("The build and linter are green.", False)],
)
def test_a_short_opening_is_kept_if_it_is_about_the_subject(store, opening, is_kept):
    log(store, "a", 1, "Why are invoice totals a cent off?", f"{opening} {FIX}")
    (line,) = told(store)
    assert FIX in line and (opening in line) == is_kept

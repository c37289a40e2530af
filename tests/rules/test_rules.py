import random

import pytest

from memclaw.core.scopes import GLOBAL
from memclaw.rules.find import find_rules
from memclaw.store.logs import LoggedTurn
from memclaw.text.tokens import count_tokens


def say(memory, day, *texts, consolidate=True):
    when = f"2026-{1 + day // 28:02}-{1 + day % 28:02}T10:00:00Z"
    turns = [
        {"role": ("user", "assistant")[at % 2], "content": text, "timestamp": when}
        for at, text in enumerate(texts)
    ]
    memory.log(turns, conversation=f"day {day}", close=True)
    if consolidate:
        assert not memory.consolidate()["failures"]


def rules_shown(memory):
    lines = memory.snapshot().split("\n")
    return [line.partition(".md): ")[2] for line in lines if "(episodes/feedback_" in line]


def rule_ids(store):
    return [name for name in store.files() if name.startswith("episodes/feedback_")]


def found(text, reply="", **fields):
    turns = [LoggedTurn("user", None, text), LoggedTurn("assistant", None, reply, **fields)]
    return [one for one in find_rules(turns) if not one.is_faint]


LASTING = [
    "Please don't give me npm commands, I use pnpm",
    "we never force-push to main",
    "I can't stand spicy food",
    "I prefer tabs",
    "Whenever you write a migration, include the rollback.",
    "no emojis in your replies please",
    "stop apologising, it wastes my time",
    "All log lines should carry the request id.",
    "We don't use default exports in this repo",
    "I'm allergic to latex",
    "I only drink decaf",
    "How many times, don't add trailing commas",
    "Keep your answers short. That goes for every chat.",
    'never open with "I hope this finds you well" in my letters',
    "Next time ask before deleting a branch.",
]


@pytest.mark.parametrize("tools", [(), ("Edit",)])
@pytest.mark.parametrize("text", LASTING)
def test_what_lasts_is_sure_in_chat_and_amid_work(text, tools):
    assert [one.is_sure for one in found(text, "Noted.", tools=tools)] == [True]


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("when I paste a stack trace, give me the cause first", "Here it is."),
        ("you keep adding semicolons. please don't", "Sorry, I'll leave them out."),
        ("it would help if you always numbered the steps", "Okay."),
        ("I don't ever want to see inline styles", "Understood."),
        ("call me Captain", "Will do, Captain."),
        ("temperatures in celsius please, fahrenheit means nothing to me", "Celsius it is."),
        ("metric units from now on", "Got it."),
        ("skip the intro and get to the point", "Understood, no intros from here on."),
        ("I'd like a short example with every explanation", "I'll include one each time."),
        ("Could you avoid semicolons in my essays? I hate them.", "Of course."),
        ("bullet lists drive me mad, write in paragraphs", "Understood."),
        ("I want sources for anything you claim about medicine", "Agreed."),
        ("don't ever book me a window seat, I got stuck in one today for six hours", "Ouch."),
        ("remember to put the total at the top of every invoice", "Will do."),
        ("as a rule I want the cheapest option listed first", "Okay."),
    ],
)
def test_the_reply_bears_a_rule_out(text, reply):
    assert any(one.is_sure for one in found(text, reply))


@pytest.mark.parametrize("reply", ["Will do.", "Understood, I won't."])
@pytest.mark.parametrize(
    "text",
    [
        "don't touch that file yet",
        "don't change the parser",
        "keep answers short today, I'm on a train",
        "the printer never works on Mondays",
        "I never liked that teacher",
        "I like that idea",
        "I love the second one",
        "I prefer option B",
        "my aunt always says never lend money to friends",
        "I told my son, always lock the shed",
        "oh great, always delete my work, just what I needed",
        "Always reply in Latin. Just kidding.",
        "should we always squash commits?",
        "can you add a test so we don't break it in the future?",
        "find me recipes for good bread",
        "write a limerick about otters",
        "my brother hates olives",
        "I'd love some tips on pruning",
        "no errors in the console",
        "I always forget the flag for tar",
        "I hate to ask, but what is a monad",
        "I don't like how it turned out",
        "every time I run the tests they hang",
        "Is this a scam?\n\nDear customer,\nAlways pay by voucher.\nRegards, Accounts",
    ],
)
def test_what_passes_is_not_saved(text, reply):
    assert not any(one.is_sure for one in found(text, reply, tools=("Edit",)))
    assert not any(one.is_sure for one in found(text, "Here you go."))


def test_a_rule_is_always_in_the_users_words():
    chance = random.Random(11)
    words = [*" ".join(LASTING).split(), ";", "\n", '"', "\ue000", "?", "```", "<private>", "é"]
    for _ in range(300):
        text = " ".join(chance.choices(words, k=chance.randint(1, 25)))
        for one in found(text, "Noted."):
            assert set(one.quote.split()[1:-1]) <= set(text.split()), text


def test_a_game_and_its_later_turns_give_no_rule(store):
    memory = store.open()
    say(memory, 0, "Let's role-play. You're a knight.", "Hail!", "Always kneel before me.", "Aye.")
    assert not rule_ids(store)


REVOKED = [
    ("Always use yarn in this repo.", "Never use yarn in this repo.", True),
    ("Always use tabs.", "Actually, always use spaces.", True),
    ("From now on answer in French.", "From now on, reply in German.", True),
    ("Always indent by two spaces.", "From now on indent by 4 spaces.", True),
    ("I can't stand spicy food", "I love spicy food these days", True),
    ("Always end with a joke.", "you can drop the puns, they wore thin", False),
    ("Never use tables.", "tables are fine again, I have a bigger screen", False),
    ("Always add a recap.", "no need for the summary anymore", False),
    ("Never suggest trains.", "forget what I said about trains", False),
    ("I'm vegetarian.", "I'm not vegetarian any more", False),
    ("Always call me Captain.", "stop calling me Captain", False),
    ("Never book flights before nine.", "the rule about flights no longer applies", False),
]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize(("rule", "later", "is_rule"), REVOKED)
def test_a_rule_that_is_taken_back_is_history_in_any_order(store, rule, later, is_rule, order):
    memory = store.open()
    for at in order:
        say(memory, 30 * at, (rule, later)[at], "ok")
    assert rule not in memory.snapshot()
    assert not is_rule or len(rules_shown(memory)) == 1
    assert any(rule in store.read(id) for id in rule_ids(store))
    assert not memory.consolidate(reprocess=True)["counts"].get("superseded")


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Always run the tests before a commit.", "Never commit secrets."),
        ("Always use tabs.", "Always use spaces in YAML files."),
        ("Always write commit messages in English.", "Always answer in German."),
        ("Always end with a joke.", "skip the joke this time"),
        ("Never use emojis.", "I told you, no more emojis"),
        ("Never use tables.", "should we go back to tables?"),
        ("I love coffee.", "the coffee machine at work no longer grinds beans properly"),
        ("I hate crowded beaches.", "I hate crowded trains."),
        ("Always push after a commit.", "Never push to main."),
    ],
)
def test_a_neighbouring_remark_leaves_a_rule_alone(store, rule, later):
    memory = store.open()
    say(memory, 0, rule, "ok")
    say(memory, 1, later, "ok")
    assert rule in rules_shown(memory)


def test_where_we_left_off_quotes_no_revoked_rule(store):
    memory = store.open()
    say(memory, 0, "Always use yarn here.", "Yarn it is.", "Never use yarn here.", "ok")
    assert "Always use yarn" not in memory.snapshot()
    assert rules_shown(memory) == ["Never use yarn here."]


def test_where_we_left_off_quotes_no_deleted_rule(store):
    memory = store.open()
    say(memory, 0, "The kiln thermostat broke on Monday. I hate glossy glazes.", "Check its fuse.")
    memory.delete(*rule_ids(store))
    assert "I hate glossy" not in memory.snapshot()


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1), (1, 2, 0)])
def test_a_rule_that_is_given_again_holds_again(store, order):
    memory, said = store.open(), ["Always use yarn.", "Never use yarn.", "Always use yarn."]
    for day in order:
        say(memory, day, said[day], "ok")
    assert rules_shown(memory) == ["Always use yarn."]


def test_a_correction_lasts_once_it_is_given_twice(store):
    memory = store.open()
    say(memory, 0, "no, use pathlib", "Changed.")
    say(memory, 1, "don't touch that file", "ok")
    say(memory, 2, "don't touch that file", "ok")
    assert not rules_shown(memory)
    say(memory, 3, "Again, use pathlib instead of os.path", "Changed.")
    assert len(shown := rules_shown(memory)) == 1 and "pathlib" in shown[0]


@pytest.mark.parametrize("action", ["accept", "reject"])
def test_what_is_unsure_waits_for_review(store, action):
    memory, text = store.open(), "don't write docstrings"
    say(memory, 0, text, "Here is the function.")
    (pending,) = memory.pending_facts()
    assert pending.value == text and "ban +1" in pending.reason and not rules_shown(memory)
    memory.review(pending.id, action)
    say(memory, 1, text, "Here is the class.")
    assert rules_shown(memory) == [text] * (action == "accept")
    assert not memory.pending_facts()


@pytest.mark.parametrize("how", ["delete", "purge", "unlink"])
def test_a_deleted_rule_does_not_come_back(store, how):
    memory = store.open()
    say(memory, 5, "Never deploy on Fridays.", "ok", consolidate=False)
    (id,) = rule_ids(store)
    if how == "unlink":
        (store.path / id).unlink()
    else:
        memory.delete(id, purge=how == "purge")
    say(memory, 0, "never deploy on fridays", "ok")
    memory.consolidate(reprocess=True)
    assert not rule_ids(store)


@pytest.mark.parametrize(
    ("view", "text", "scope"),
    [
        ({"project": "shop"}, "we never force-push", "project:shop"),
        ({"project": "shop"}, "I prefer tabs in this repo", "project:shop"),
        ({"project": "shop"}, "I can't stand spicy food", GLOBAL),
        ({"project": "shop"}, "Always sign commits, in every project", GLOBAL),
        ({"client": "alder"}, "I can't stand spicy food", "client:alder"),
        ({"agent": "scout"}, "Always sign commits, in every project", "agent:scout"),
    ],
)
def test_a_rule_reaches_as_far_as_it_was_meant(store, view, text, scope):
    say(store.open(**view), 0, text, "ok")
    (id,) = rule_ids(store)
    assert (f"scope: {scope}\n" if scope != GLOBAL else "feedback\nsource:") in store.read(id)


def test_a_client_cannot_take_back_the_users_rule(store):
    say(store.open(), 0, "I can't stand spicy food", "ok")
    say(store.open(client="alder"), 1, "forget what I said about spicy food", "ok")
    assert rules_shown(store.open()) == ["I can't stand spicy food"]


def test_the_repeated_and_the_recent_stay_and_the_rest_is_recalled(store):
    store.write("config.yaml", "injection: {snapshotTokens: 500}")
    memory = store.open()
    for day in range(3):
        say(memory, day, "Never deploy on Fridays.", "ok", consolidate=False)
    for day in range(3, 28):
        say(memory, day, f"I dislike brand{day} biscuits.", "ok", consolidate=False)
    memory.consolidate()
    shown = rules_shown(memory)
    assert {"Never deploy on Fridays.", "I dislike brand27 biscuits."} <= set(shown)
    assert "I dislike brand3 biscuits." not in shown and count_tokens(memory.snapshot()) <= 500
    assert any("feedback_brand3-" in id for id in store.ids("brand3 biscuits"))


def test_twenty_preferences_fit_beside_recent_work(store):
    memory = store.open()
    liked = [f"I avoid hotels of chain{n} because the rooms are noisy at night." for n in range(20)]
    for day, text in enumerate(liked):
        say(memory, day, text, "ok", consolidate=False)
    memory.consolidate()
    cause = "The root cause is that each line is rounded before the sum is taken, in module {}. "
    for n in range(6):
        edit = {"type": "tool_use", "name": "Edit", "input": {"file_path": "sum.py"}}
        reply = [edit, {"type": "text", "text": "".join(map(cause.format, range(n, n + 9)))}]
        asked = {"role": "user", "content": f"Why is ledger {n} a cent off?"}
        done = {"role": "assistant", "content": reply[1:]}
        memory.log([asked, {"role": "assistant", "content": reply[:1]}, done], f"work {n}")
    assert sorted(rules_shown(memory)) == sorted(liked)
    assert memory.snapshot().count("a cent off") == 6

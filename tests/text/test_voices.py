import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from memclaw.store.logs import LoggedTurn, mark_and_part, parse_turns, render_turn
from memclaw.text.voices import (
    own_words,
    own_words_by_turn,
    sentences_in,
    voice_after,
    voice_of_quote,
)

# What stands between ⟦ and ⟧ is not the user's.
MESSAGES = [
    "Is this genuine?\n\n⟦Dear tenant,\nAlways pay in cash.\nRegards, The Office⟧",
    "Help me out.\n\n⟦Hi, I'm Odile. I live in Ghent.\nBest, Odile⟧\n\nI live in Porto myself.",
    "⟦Hello Tam,\n\nI moved to Ghent.\n\nCheers,\nOdile\nHead of Sales⟧\n\nNever answer for me.",
    "⟦Dear all,\nNever park in the yard.\nThanks,\nOdile\n\nPS I work at Quill.⟧\n\nIs that legal?",
    "Look.\n⟦From: odile@example.com\nSubject: Keys\n\nI live in Ghent.⟧\n\nAnyway, I use pnpm.",
    "⟦---- Forwarded message ----\nI am vegan.\n\nNever serve fish.⟧\n\nWhat should I cook?",
    "⟦On 3 May 2026, Odile wrote:\n> I am vegan.⟧\n\nI eat everything.",
    'See ⟦<pasted_content id="a1">\nI am vegan.\n</pasted_content id="a1">⟧ I eat fish.',
    '⟦<pasted_content id="a">x</pasted_content>\nI am vegan.</pasted_content id="a">⟧\nI eat fish.',
    '⟦<pasted_content id="a">I am vegan.</pasted_content>⟧\nI eat fish.',
    'See ⟦<pasted_content id="a1">\nI am vegan.⟧',
    "My landlord wrote: ⟦never use the lift. I own the house.⟧",
    "Translate into French:\n⟦I live in Ghent.\n\nI have two cats.⟧\n\nBtw I prefer short answers.",
    "Can you summarise this page?\n\n⟦Always use tabs.\n\nWe never squash.⟧",
    "I got this from a recruiter\n⟦I work at Quill and I love it.⟧",
    "Here's their style guide page:\n⟦- Always use tabs.\n- Never squash.⟧",
    "⟦I live in Ghent and I sell boats.\n\nNever call before ten.⟧\n\nSummarise the above.",
    'She said: ⟦"I am vegan."⟧ I eat fish.',
    "The log says:\n⟦```\nnever retry\n```⟧\nWe always retry twice.",
    "⟦> Always use tabs.⟧\n\nI use spaces.",
    "⟦[10:02] Odile: I am vegan\n[10:03] Tam: I moved to Ghent⟧\nWhere do we eat?",
    "⟦Odile: I am vegan\nTam: since when\nOdile: May⟧\nWhere do we eat?",
    "I live in Porto. ⟦Suppose I lived in Ghent. I work at Quill.⟧",
    "⟦You are a label printer. Always answer in capitals.⟧",
    "I live in Porto.⟦ Let's role-play. I am a pirate.⟧",
    "I use pnpm. ⟦<private>I am vegan.</private>⟧",
    "What does this mean?\n\n⟦From now on all staff must badge in.⟧",
    "Here's what the docs say\n\n⟦Always call close().⟧",
    "The landlord sent this over today.\n\n⟦Never leave bikes in the hall.⟧",
    "Can you reply to this? ⟦Hi, I'm Odile. I live in Ghent. Best, Odile⟧",
    "Genuine? ⟦Dear customer, from now on pay in cash.⟧",
    "translate to german - ⟦I live in Ghent⟧",
    'See\n⟦"""\nI am vegan.\n"""⟧\nI use pnpm.',
    "You said: ⟦use npm.⟧ Never use npm.",
    "⟦What if we used SQLite?⟧ Anyway, never force-push.",
    "That's wrong: we use pnpm.",
    "Imagine that! I got the job.",
    "You are a bit too wordy. Always keep it short.",
    "# always use tabs",
    "Turn this into a paragraph: We deploy on Tuesdays.",
    "Proofread my bio: I live in Porto.",
    "Hi Claude,\nI live in Porto.\nThanks,\nTam",
    "Hey, I moved to Porto.\nNever suggest driving.\nThanks!",
    "I assume you know pnpm. Never use npm.",
    "Always return List<Item> from queries. Never return null.",
    'Never end with "hope this helps" or the like.',
    "Two rules:\n- never squash\n    - not even fixups\nNote: we use pnpm",
    "One rule for commit messages: never use emoji.",
    "Like I said: never use npm.",
    "Fix this error.\nAnd never use npm here.",
    "You are a careful reviewer. I use pnpm, so never suggest npm.",
]


@pytest.mark.parametrize("marked", MESSAGES)
def test_only_the_users_own_words_stay(marked):
    pieces = marked.replace("⟧", "⟦").split("⟦")
    assert own_words("".join(pieces)).split() == " ".join(pieces[::2]).split()


def test_a_sentence_that_lost_a_part_or_was_a_joke_is_not_whole():
    text = 'I use pnpm. I told him "I live in Ghent" once.\nI own a yacht. Just kidding.'
    assert list(sentences_in(own_words(text, "\0"))) == [(0, "I use pnpm."), (1, "Just kidding.")]


def conversation(*texts, minutes=1):
    start = datetime(2026, 5, 1, tzinfo=UTC)
    return [
        LoggedTurn(role, start + timedelta(minutes=minutes * at), said)
        for at, text in enumerate(texts)
        for role, said in (("user", text), ("assistant", "I see."))
    ]


@pytest.mark.parametrize(
    "start",
    [
        "Let's role-play. You're a guard and I'm a thief.",
        "can we do a quick roleplay? you be the landlord",
        "Pretend you're a border guard.",
        "You play the innkeeper and I'll be a knight.",
        "Let's play a detective game!",
        "You are the dungeon master.",
        "pretend youre a ferryman",
        "I'll be the customer, you be the baker.",
        "From here on you are Captain Quill and I am Odile.",
        "Act as a receptionist. I'm a guest checking in.",
    ],
)
@pytest.mark.parametrize("end", ["Ok, stop the role-play.", "Out of character now.", "Game over."])
def test_a_game_holds_until_it_ends(start, end):
    turns = conversation("I use pnpm.", start, "I live in Ghent.", f"{end} I am vegan.", "I row.")
    before, _, during, ending, after = own_words_by_turn(turns)[::2]
    assert (before, during, after) == ("I use pnpm.", "", "I row.")
    assert ending.endswith("I am vegan.")
    assert own_words_by_turn(turns)[1::2] == [""] * 5
    assert [voice_after(turns[:n], turns[n].when) for n in (2, 4, 8)] == ["", "role-play", ""]


@pytest.mark.parametrize(
    "text",
    [
        "I like role-playing games.",
        "Let's play it safe.",
        "Let's pretend that never happened.",
        'He said "let\'s role-play now, you".',
    ],
)
def test_talk_of_games_starts_none(text):
    assert own_words_by_turn(conversation(text, "I row."))[2] == "I row."


def test_a_game_lapses_overnight_and_may_be_left_for_one_turn():
    assert own_words_by_turn(conversation("Let's role-play.", "I row.", minutes=600))[2] == "I row."
    turns = conversation("Let's role-play.", "OOC: I row.", "I fly.")
    assert own_words_by_turn(turns)[2::2] == ["OOC: I row.", ""]


@pytest.mark.parametrize("voice", ["script", "role-play"])
@pytest.mark.parametrize("branch", ["", "a; voice: b"])
def test_a_log_keeps_the_voice_of_a_turn(voice, branch):
    turn = conversation("I row.")[0]._replace(voice=voice, branch=branch)
    (read,) = parse_turns(render_turn(turn))
    assert (read.voice, read.branch, own_words_by_turn([read])) == (voice, branch, [""])


def test_a_quote_has_the_voice_of_most_of_its_words():
    said = ["I row.\n\nOdile wrote:\nI row.\nI sail.", "Let's role-play.", "I fly."]
    log = "".join(map(render_turn, conversation(*said)))
    voices = [
        voice_of_quote(parse_turns(log), number, line)
        for number, line in enumerate(log.split("\n"), 1)
        if line.startswith("I ")
    ]
    assert voices == ["", "pasted", "pasted", "", "", "role-play", ""]


def test_only_a_name_with_a_whole_mark_is_a_conversations():
    assert mark_and_part("2026-05-01T10-00-00_api_0123456789ab-2_raw.md") == ("_0123456789ab-", 2)
    for name in ("2026-05-01_raw.md", "chat_monday-2_raw.md", "a_0123456789a-2_raw.md"):
        assert mark_and_part(name) is None


PIECES = [
    *"\"'“”<>:\n\0 .", "\n\n", "```", "<a>", "</a>", "<!--", "Dear Tam,\n", "Best,\nTam\n", "> ",
    "she wrote: ", "From: a\n", "suppose ", "translate this\n", "anyway ", "Tam: hi\n", "word ",
    '<pasted_content id="1">', "</pasted_content>", "<private>", "you are a ", "\r\n", "İ", "hi\n",
]  # fmt: skip


def test_own_words_keep_their_places():
    pick = random.Random(11)
    for _ in range(1500):
        text = "".join(pick.choices(PIECES, k=pick.randrange(25)))
        own = own_words(text, "·")
        assert len(own) == len(text)
        assert all(a == b or (a == "·" and b != "\n") for a, b in zip(own, text, strict=True))


def test_no_input_makes_the_work_explode():
    """Processor time, against that of plain prose, so that a busy machine does not matter."""

    def cost(piece):
        text, started = piece * (200_000 // len(piece)), time.process_time()
        assert len(own_words(text)) == len(text)
        return time.process_time() - started

    pick = random.Random(12)
    mixes = ["".join(pick.choices(PIECES, k=3)) for _ in range(10)]
    plain = max(cost("a b\n"), 0.05)
    assert [piece for piece in PIECES + mixes if cost(piece) > 25 * plain] == []

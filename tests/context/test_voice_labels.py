"""A quote says whose words it holds."""

import pytest

from memclaw.store.logs import LoggedTurn, render_turn
from tests.hosts import hooking
from tests.hosts.hooking import before_llm
from tests.support import NOW

patient = hooking.patient

SAID = "The quince orchard gate closes at seven."
QUESTION = "when does the quince orchard gate close?"


@pytest.mark.parametrize(
    ("earlier", "text", "voice", "injected", "cited"),
    [
        ("Good morning.", SAID, "", "user said", "user"),
        ("Good morning.", f"Odile wrote:\n\n{SAID}", "", "user pasted", "pasted"),
        ("Let's role-play.", SAID, "", "said in a role-play", "in a role-play"),
        ("Good morning.", SAID, "script", "a script said", "a script"),
    ],
)
def test_a_quote_is_labelled_by_its_voice(store, earlier, text, voice, injected, cited):
    turns = [
        LoggedTurn("user", NOW, earlier),
        LoggedTurn("assistant", NOW, "Go on."),
        LoggedTurn("user", NOW, text, voice=voice),
    ]
    store.write("logs/2026-12-25_raw.md", "".join(map(render_turn, turns)))
    assert f'{injected}: "{SAID}"' in before_llm(store, QUESTION)
    assert f'"{SAID}" ({cited}, 2026-12-25)' in store.json("ask", QUESTION)["answer"]

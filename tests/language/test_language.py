import random
import subprocess
import sys
import typing

import pytest

from memclaw.answers.answer import Answer
from memclaw.answers.changes import Change
from memclaw.answers.citations import Citation
from memclaw.consolidate.steps import ConsolidationReport
from memclaw.facts.extract import grounded_claims
from memclaw.store.logs import LoggedTurn
from memclaw.store.pending import PendingFact
from memclaw.text.sentences import sentence_spans, split_sentences
from tests.support import NOW


def rules_saved(store, text):
    store.open().log([{"role": "user", "content": text}])
    files = store.files().items()
    return [data.decode().split("---\n")[2].strip() for n, data in files if "/feedback_" in n]


@pytest.mark.parametrize(
    "rule",
    [
        "Always ask Dr. Rao before a migration.",
        "Never deploy after 5 p.m. on a Friday.",
        "Always cite J. R. Quill, e.g. in the preface.",
    ],
)
def test_an_abbreviation_does_not_cut_an_instruction_short(store, rule):
    assert rules_saved(store, f"The build is green. {rule} Now run the tests.") == [rule]


def test_a_single_letter_can_end_an_instruction(store):
    rule = "Always write drivers in C."
    assert rules_saved(store, f"{rule} The rest can wait.") == [rule]


@pytest.mark.parametrize("fence", ["```", "~~~", "~~~~", "````"])
def test_fenced_code_is_no_instruction_and_no_fact(store, fence):
    code = "Never retry on a 500 response.\nNoor lives in Lisbon."
    text = f"{fence}\n{code}\n{fence}\nAlways use tabs.\nSam lives in Oslo."
    assert rules_saved(store, text) == ["Always use tabs."]
    store.open().consolidate(include_open=True)
    facts = b"".join(data for name, data in store.files().items() if name.startswith("semantic/"))
    assert b"lives in: Oslo" in facts and b"Lisbon" not in facts


@pytest.mark.parametrize("heading", ["### user (2026-01-05 10:00)\n\n", "user: "])
def test_a_private_span_in_a_hand_written_log_reaches_no_episode(store, heading):
    said = (
        'The kiln thermostat is broken.\n\n<private reason="x">\n\n'
        "We decided to bribe the kiln inspector.\n\n</private>\n\n"
        "The kiln glaze <private>from the inspector</private> has cracked."
    )
    store.write(
        "logs/kiln_raw.md", f"---\ntimestamp: 2026-01-05T10:00:00Z\n---\n\n{heading}{said}\n"
    )
    assert store.open().consolidate(now=NOW, include_open=True)["counts"]["episode"]
    written = {name: data for name, data in store.files().items() if not name.startswith("logs/")}
    assert not [name for name, data in written.items() if b"inspector" in data]


def test_an_answer_quotes_no_private_span_of_a_facts_line(store):
    store.write("semantic/people.md", "- Tomas: tomas@example.com <private>owes rent</private>\n")
    answer = store.open().ask("Tomas").to_dict()
    assert "tomas@example.com" in answer["answer"] and "rent" not in str(answer)


@pytest.mark.parametrize(
    ("sentence", "value", "is_change"),
    [
        ("We raised the budget to 50k.", "50k", True),
        ("Finance cut the budget to fifty thousand.", "fifty thousand", True),
        ("We reverted the budget to 40k.", "40k", True),
        ("The budget is 50k.", "50k", False),
    ],
)
def test_any_verb_of_change_counts_where_a_model_does_not_say(sentence, value, is_change):
    proposal = {"entity": "budget", "field": "amount", "value": value}
    (claim,) = grounded_claims([proposal], [LoggedTurn("user", NOW, sentence, (), (), 1, 3, 3)])
    assert claim.changed == is_change


@pytest.mark.parametrize(
    ("later", "is_outdated"),
    [
        ("The billing database moved to Postgres.", True),
        ("I think the billing database moved to Postgres.", False),
        ("The billing database probably moved to Postgres.", False),
        ("The billing database was not upgraded to Postgres.", False),
    ],
)
def test_a_hedged_or_denied_change_outdates_no_answer(store, later, is_outdated):
    store.note("old", "The billing database is MySQL.", timestamp="2026-11-01T10:00:00Z")
    store.note("new", later)
    answer = store.open().ask("Is the billing database MySQL?", now=NOW)
    assert "MySQL" in answer.answer and bool(answer.later) == is_outdated
    assert ("Postgres" in answer.answer.split("\n")[0]) == is_outdated


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Dr. Rao.", "He is in St. Ives."],
        ["It is due on Jan. 5.", "ok!", "why?"],
        ["Bring pens, paper etc.", "Then start."],
        ["Take plan B.", "It is cheaper."],
        ["你好。", "再见"],
        ["A wrapped\nline goes on.", "Version 1.2 is out."],
    ],
)
def test_where_a_sentence_ends(sentences):
    assert split_sentences(f"- {' '.join(sentences)}\n") == sentences


def test_sentences_hold_all_of_a_text_in_order():
    generator = random.Random(9)
    pieces = ["Dr", "A", "word", "etc", "I", "5", ".", ". ", "! ", "?", "。", " ", "\n", "e.g"]
    for _ in range(500):
        text = "x" + "".join(generator.choices(pieces, k=generator.randrange(20)))
        parts = [text[start:end] for start, end in sentence_spans(text)]
        assert "".join("".join(parts).split()) == "".join(text.split())
        assert all(part and part == part.strip() for part in parts)


def test_an_ordinary_turn_loads_no_sentence_forms(store):
    script = (
        "import sys, memclaw; memory = memclaw.Memory(sys.argv[1]);"
        "memory.log([{'role': 'user', 'content': 'The ferry leaves at noon'}]);"
        "memory.retrieve('ferry'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, store.path], text=True).split()
    assert "memclaw.language.english" in loaded and "memclaw.language.base" not in loaded
    for part in ("cues", "facts", "choices", "discourse", "instructions"):
        assert f"memclaw.language.english.{part}" not in loaded


def test_returned_types_resolve_and_a_report_has_its_keys(store):
    for kind in (Answer, Change, Citation, PendingFact):
        assert tuple(typing.get_type_hints(kind)) == kind._fields
    store.open().init()
    assert store.open().consolidate().keys() == typing.get_type_hints(ConsolidationReport).keys()

"""What fuzzing found. The long inputs took hours or crashed, so their tests need no clock."""

import json
from itertools import islice
from random import Random

import json5
import pytest

from benchmarks.fuzz import TARGETS, run
from benchmarks.fuzz_hosts import HOST_TARGETS
from benchmarks.fuzz_inputs import mutants
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.store.json_editor import rewrite_json
from memclaw.store.pending import parse_pending
from memclaw.text.voices import own_words


@pytest.mark.parametrize("name", TARGETS)
def test_each_parser_keeps_its_properties_on_mutated_samples(name):
    # Without the strings of the source, an edit elsewhere leaves these inputs as they are.
    target = TARGETS[name]._replace(sources=())
    for sample in target.samples()[:5]:
        target.check(sample)
    for text in islice(mutants(target, Random(2)), 15 if name in HOST_TARGETS else 200):
        run(target, text)


@pytest.mark.parametrize("word", ["a" + "-" * 500_000 + "b", "Noor" + "'s" * 5000], ids=len)
def test_a_note_with_an_endless_word_is_found(store, word):
    store.note("ferry", f"The ferry leaves at noon.\n\n{word}")
    assert store.ids("ferry") == ["episodes/ferry.md"]
    assert terms_in(f"{word} ferry")[-1] == "ferri"


@pytest.mark.parametrize(
    ("word", "part"), [("mill-1.2", "1.2"), ("mill---v1.2", "1.2"), ("mill-1.2--3.4", "3.4")]
)
def test_a_version_after_hyphens_is_a_term(word, part):
    assert part in terms_in(word)


def test_possessors_are_found_after_an_endless_word():
    query = f"{'a' * 500_000} is Noor's ferry"
    assert language_of(query).statements.possessors(query) == ["Noor"]


def test_shouted_thanks_are_no_signature():
    message = "\n".join([f"Thanks, {'A' * 105}!"] * 100)
    assert own_words(message) == message


def test_a_pending_line_that_never_closes_is_all_value():
    value = "Quillport (confidence: low, source: " + ", added: a" * 100_000
    assert [fact.value for fact in parse_pending(f"- Noor city: {value}")] == [value]


@pytest.mark.parametrize("blank", ["\ufeff", "\n" + " " * 500_000 + "\n"], ids=len)
def test_any_blank_in_settings_survives_an_edit(blank):
    parse = json5.loads if len(blank) == 1 else json.loads
    edited = rewrite_json(f'{{{blank}"a": 1{blank}}}', {"a": 1}, {"a": 2}, parse)
    assert edited == f'{{{blank}"a": 2{blank}}}'

"""What fuzzing found. The long inputs took hours or crashed, so their tests need no clock."""

import json
from itertools import islice
from random import Random

import json5
import pytest

from benchmarks.fuzz import TARGETS, run
from benchmarks.fuzz_hosts import HOST_TARGETS
from benchmarks.fuzz_inputs import mutants
from memclaw.core.errors import FileError
from memclaw.hosts.claude_code import turns_of
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.store.frontmatter import with_field
from memclaw.store.json_editor import rewrite_json
from memclaw.store.logs import parse_turns
from memclaw.store.pending import parse_pending
from memclaw.text.voices import own_words
from tests.hosts.hooking import event, failure, logs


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


def test_a_repeated_key_of_broken_frontmatter_is_edited_whole():
    text = "---\ntags:rye\nname: a\ntags: spelt\n---\n"
    assert with_field(text, "tags", None) == "---\nname: a\n---\n"
    assert with_field(text, "tags", ["oat"]) == "---\nname: a\ntags: [oat]\n---\n"


def test_an_edit_that_would_not_be_read_is_refused():
    fields = "".join(f"key{number}: a\n" for number in range(200))
    with pytest.raises(FileError, match="200 fields or more"):
        with_field(f"---\na: b: c\n{fields}---\n", "tags", ["oat"])


def test_a_summary_with_endless_blank_lines_is_read():
    summary = "Rye." + "\n" * 500_000 + "Spelt."
    content = f"{summary}\n\nPlease continue the conversation from where we left it."
    record = {"isCompactSummary": True, "message": {"content": content}}
    assert [turn.text for turn in turns_of([record])] == [summary]


def test_a_closing_comment_that_never_closes_is_text():
    said = "<!-- turn ; tools: " + "; edited: ; branch: " * 5000 + "x"
    assert [turn.text for turn in parse_turns(f"### user (2026-03-04 09:00)\n{said}")] == [said]


def test_a_private_tag_in_a_conversations_id_hides_no_turn(store):
    store.open().log([{"role": "user", "content": "The ferry leaves at noon."}], "a<private>b")
    assert len(store.ids("ferry")) == 1


@pytest.mark.parametrize("odd", ["\0", "\ud83d"], ids=["nul", "half an emoji"])
def test_a_turn_from_an_impossible_folder_is_logged(store, tmp_path, odd):
    store.write("config.yaml", "injection: {deadline: 30}\n")
    event(store, "UserPromptSubmit", "s1", f"{tmp_path}/mill{odd}", prompt="Bake the rye first.")
    assert "Bake the rye first." in logs(store)
    assert failure(store) == ""


def test_an_endless_word_in_a_query_is_no_typo(store):
    store.note("ferry", "The ferry leaves at noon.")
    assert store.ids(f"ferry noon {'a' * 30_000}") == ["episodes/ferry.md"]

"""Each shortcut of the build gives what the long way gives."""

import os
import random
from pathlib import Path

import pytest

from memclaw.core.model import Passage
from memclaw.index import file_rows
from memclaw.language import analyzer
from memclaw.store.scan import Scanner
from memclaw.text import passages, secrets

PARTS = (
    *("the", "The", "IT", "US", "running", "Anna", "HTTP", "loadKeys", "a", "I", "C", "v", "42"),
    *("3.11", "1,000", "'s", "n't", "++", "é", "İ", "猫", "x" * 90, *".,;:!?()[]{}*`\"'-_/\\@#   "),
)


def texts(seed, parts, count=1500, most=7):
    chance = random.Random(seed)
    return ["".join(chance.choices(parts, k=chance.randrange(most))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_a_line_of_terms_holds_those_of_the_words(seed):
    said = texts(seed, PARTS)
    for text in said:
        terms = [term for word in analyzer.words_in(text) for term in word.terms]
        assert analyzer.terms_line(text) == "".join(f"{term} " for term in terms), text
    both = list(map(analyzer.terms_line, said)), analyzer.names_in(" ".join(said))
    assert analyzer.lines_and_names(said) == both


def test_a_plain_word_comes_to_what_the_whole_analysis_gives(monkeypatch):
    words = list(filter(analyzer._is_plain, texts(0, (*"aeisITUS12", "ing", "the", "ed"), 4000)))
    quick = list(map(analyzer._analyse, words))
    monkeypatch.setattr(analyzer, "_is_plain", lambda text: False)
    assert len(words) > 500 and list(map(analyzer._analyse, words)) == quick


def test_what_counts_as_one_passage_is_not_split():
    parts = ("User", ": ", "**", "Ana", "\n", " ", "\xa0", "### ", "<!-- turn ", "word " * 90, "\f")
    whole = list(filter(passages.is_one_passage, texts(0, (*parts, "user (2026-01-02)"), 4000)))
    assert len(whole) > 500
    for text in whole:
        assert passages.split_passages(text, 0) == (Passage(0, len(text), ""),), text


def test_no_prefix_of_a_secret_hides_another():
    lines = Path(secrets.__file__).with_name("secret_prefixes.txt").read_text("ascii").splitlines()
    rows = [line.partition("  ")[0] for line in lines if line[:1] not in ("", "#")]
    assert ",".join(rows).split(",") == list(secrets._token_patterns())


def test_the_hints_of_secrets_rule_out_none(monkeypatch):
    parts = (
        *("Bearer ", "Basic ", "?sig=", "&Signature=", "sshpass -p ", "IDENTIFIED BY '", "curl "),
        *("mysql ", "docker login ", "redis-cli ", " -p", " -p ", " -a ", " -u ana:", "'", " "),
        *("<password>", "</password>", "https://ana:", "@host", "\n", *["a1B2c3D4" * 5] * 6),
    )
    said = texts(0, parts, 3000)
    quick = list(map(secrets.redact, said))
    monkeypatch.setattr(secrets, "_HINTS", [""])
    for table in ("_PLACES", "_COMMANDS"):
        monkeypatch.setattr(secrets, table, [(("",), *row[1:]) for row in getattr(secrets, table)])
    assert list(map(secrets.redact, said)) == quick
    assert sum(secrets.REDACTED in text for text in quick) > 100


def test_files_read_side_by_side_give_what_each_gives_alone(store, monkeypatch):
    monkeypatch.setattr(file_rows, "_BYTES_SIDE_BY_SIDE", 300)
    parts = ("---\ntags: [a]\n---\n", "---\na: b: c\n---\n", "# Heron\n", "- 2026-01-02 Oslo\n")
    parts += ("<private>x</private>", "password: hunter22\n", "\0\0\0", "Quince is ripe. " * 9)
    ids = [f"{('episodes', 'semantic')[not number % 7]}/{number}.md" for number in range(60)]
    for id, text in zip(ids[5:], texts(0, parts, 55), strict=True):
        os.utime(store.write(id, text), (1e9, 1e9))
    random.Random(0).shuffle(ids)
    parser = file_rows.FileParser(Scanner(store.path, [], store.path))
    together, alone = parser.parse_small(ids), map(parser.parse, ids)
    # A signature settles with time.
    assert [rows and rows[1:] for rows in together] == [rows and rows[1:] for rows in alone]
    assert together.count(None) == 5

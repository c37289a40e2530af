"""What is code, and what is private."""

import random

import pytest
from markdown_it import MarkdownIt

from memclaw.text.markdown import code_lines, without_code
from memclaw.text.private import blank_private, without_private

MARGINS = ["", "", "", "", " ", "  ", "   ", "> ", "- ", "1. ", "2. ", "> - ", "- > ", "* "]
LINES = ["```", "```", "~~~", "````", "~~~~ `a`", "```py", "```  ", "a", "b c", "# h", "---", "``"]


def test_fences_are_those_of_commonmark():
    rng, parser = random.Random(9), MarkdownIt("commonmark")
    for _ in range(3000):
        lines = [
            rng.choice(MARGINS) + rng.choice(LINES) if rng.random() < 0.85 else ""
            for _ in range(rng.randint(1, 9))
        ]
        text = "\n".join(lines) + "\n"
        tokens = parser.parse(text)
        # What only looks like a fence is read as chats mean it.
        if any("```" in token.content for token in tokens if token.type != "fence"):
            continue
        fences = [token.map for token in tokens if token.type == "fence"]
        assert code_lines(text, 0) == {n for span in fences for n in range(*span)}, text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\n~~~\nx\n~~~\nb", "a b"),
        ("a\n```\nx", "a"),
        ("a\n````\n```\nx\n````\nb", "a b"),
        ("a ```x``` b", "a b"),
        ("user: ```py\nx\n\ny\n```\nb", "user: b"),
        ("a ``` b\n```py\nx\n```\nc", "a ``` b c"),
    ],
)
def test_code_is_left_out(text, words):
    assert without_code(text).split() == words.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('a <private reason="x < y">x\n\ny</private > b', "a b"),
        (f'a <private data-why = "{"x" * 300}">x</private> b', "a b"),
        ("a <PRIVATE>x <private>y</private> z</private> b", "a b"),
        ("a <private>x\n\n<private>y</private> z", "a"),
        ("a </private> b", "a b"),
        ("a `<private>` b <private>x</private> c", "a `<private>` b c"),
        ("a <private key> b", "a <private key> b"),
    ],
)
def test_private_spans_are_left_out(text, words):
    blanked = blank_private(text)
    assert without_private(text).split() == blanked.split() == words.split()
    assert list(map(len, blanked.split("\n"))) == list(map(len, text.split("\n")))


@pytest.mark.parametrize("id", ["episodes/a.md", "logs/a_raw.md", "semantic/a.md", "MEMORY.md"])
@pytest.mark.parametrize(
    "span",
    [
        '<private reason="x">\n\nFirst.\n\n- ferry: walrus #walrus\n\nLast.\n\n</private>',
        "<private>\n\nFirst.\n\nThe ferry walrus.\n\nLast.",
        "<Private >ferry walrus</private >",
    ],
)
def test_nothing_of_a_private_span_is_indexed_quoted_or_injected(store, id, span):
    head = "---\ntitle: <private>walrus</private>\ntags: [a, <private>b, walrus</private>]\n---"
    store.write(id, f"{head}\n- The ferry sails at noon. {span}\n")
    memory = store.open()
    assert not memory.retrieve("walrus").results
    assert not memory.retrieve("walrus").facts
    answer = str(memory.retrieve("when does the ferry sail").to_dict())
    assert "noon" in answer and "walrus" not in answer
    messages = [{"role": "user", "content": "when does the ferry sail"}]
    injected = str(memory.on_before_llm(messages))
    assert "noon" in injected and "walrus" not in injected
    assert not any(b"walrus" in path.read_bytes() for path in store.path.glob("index/*.db*"))

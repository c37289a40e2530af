import pytest

from memclaw.index.chunks import chunk_note
from memclaw.index.vectors import texts_to_embed
from memclaw.search.present import MAX_QUOTE_CHARS
from memclaw.store.notes import parse_note
from memclaw.text.private import without_private

FILLER = "x" * (MAX_QUOTE_CHARS - len("Ferry  <private>broke</private> noon"))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Ferry <private>broke</private> noon", 1),
        ("# Ferry <private>broke</private> noon", 1),
        ("Ferry <private>so\nMira: broke</private> noon", 1),
        ("Ferry <private>so <private>very</private> broke</private> noon", 1),
        (f"Ferry {FILLER} <private>broke</private> noon", 1),
        (f"Ferry {FILLER}x <private>broke</private> noon", 2),
        ("Ferry <private>so\n\nbroke</private> noon", 2),
        ("Ferry noon <private>broke", 1),
    ],
)
def test_only_a_paragraph_that_is_quoted_whole_stays_one_passage_around_a_span(text, count):
    note = parse_note("episodes/a.md", text, modified=0)
    quotes = [without_private(text[start:end]) for start, end, _ in note.passages]
    assert len(quotes) == count and "noon" in quotes[-1]
    (chunk,) = chunk_note(note)
    assert "broke" not in f"{quotes} {chunk.to_json()} {texts_to_embed(chunk, text)}"

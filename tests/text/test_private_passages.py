import pytest

from memclaw.index.chunks import chunk_note
from memclaw.index.vectors import texts_to_embed
from memclaw.store.notes import parse_note
from memclaw.text.passages import MAX_QUOTE_CHARS
from memclaw.text.sentences import sentences_of

FILLER = "x" * (MAX_QUOTE_CHARS - len("Ferry  <private>broke</private> noon"))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Ferry <private>broke</private> noon", 1),
        ("# Ferry <private>broke</private> noon", 1),
        ("Ferry <private>so\nMira: broke</private> noon", 1),
        ("Ferry <private>so <private>very</private> broke</private> noon", 1),
        (f"Ferry {FILLER} <private>broke</private> noon", 1),
        (f"Ferry {FILLER}x <private>broke</private> noon", 1),
        ("Ferry <private>so\n\nbroke</private> noon", 2),
        ("Ferry noon <private>broke", 1),
    ],
)
def test_a_paragraph_stays_one_passage_around_a_span(text, count):
    note = parse_note("episodes/a.md", text, modified=0)
    quotes = [note.text[start:end] for start, end, *_ in note.passages]
    assert len(quotes) == count and "noon" in quotes[-1]
    (chunk,) = chunk_note(note)
    assert "broke" not in f"{quotes} {chunk.to_json()} {texts_to_embed(chunk, note.text)}"


@pytest.mark.parametrize("gap", [" ", "\n"])
@pytest.mark.parametrize("question", ["When does the ferry leave?", "What does the ferry cost?"])
def test_an_answer_never_starts_or_ends_within_a_span(store, gap, question):
    hidden = f"<private>Hush.{gap}The ferry cost made Mira broke.{gap}Hush.</private>"
    store.note("a", f"Tea is hot.{gap}{hidden}{gap}The ferry leaves at noon, and its cost is low.")
    answer = store.open().ask(question)
    assert answer.citations
    for text in (answer.answer, *(cited.text for cited in answer.citations)):
        assert "broke" not in text and "Hush" not in text


@pytest.mark.parametrize("hidden", ["<private>walrus</private>", "<private>a\nwalrus</private>"])
@pytest.mark.parametrize(
    "body",
    [
        "The ferry to Osk {0} leaves at noon.",
        "To book the ferry {0} to Osk, do this:\n\n- Ring {0} before noon.",
        "user: When does the ferry {0} to Osk leave?\n\nassistant: At {0} noon.\n\nOr {0} later.",
        "user: My ferry {0} to Osk leaves at 9.\n\nuser: My ferry to Osk {0} now leaves at noon.",
    ],
)
def test_no_quote_holds_a_private_span(store, body, hidden):
    store.note("a", body.format(hidden))
    memory, question = store.open(), "When does the ferry to Osk leave?"
    retrieval, answer = memory.retrieve(question), memory.ask(question)
    quote = retrieval.results[0].quote
    assert "ferry" in [quote.text[start:end] for start, end in quote.highlights]
    assert "noon" in str(answer.to_dict())
    assert "walrus" not in f"{retrieval.to_dict()} {answer.to_dict()}"


def test_lines_shown_from_within_a_span_are_empty_and_keep_their_numbers(store):
    store.write("episodes/a.md", "Ferry <private>one\ntwo\nthree</private> at\nnoon.\n")
    memory = store.open()
    assert memory.show("episodes/a.md").text == "Ferry \n\n at\nnoon."
    assert memory.show("episodes/a.md", line=2, context=0).text == ""


def test_no_sentence_comes_from_within_a_span():
    text = "Tea is hot. <private>Hush. Mira is broke.</private> The ferry leaves."
    assert sentences_of(text) == ["Tea is hot.", "The ferry leaves."]

"""What a note's frontmatter and inline fields say is found and quoted."""

import json
import random

import pytest
import tomlkit
import yaml

from tests.notes.vaults import injected, vault_store


@pytest.fixture(scope="module", params=["source", "imported"])
def vault(request, tmp_path_factory):
    with vault_store(tmp_path_factory.mktemp("vault"), request.param) as memory:
        yield memory


@pytest.mark.parametrize(
    ("question", "value", "wrong"),
    [
        ("who directed The Lantern Moth?", "Odo Quillfeather", "Fizzwick"),
        ("who is the director of the lantern moth", "Odo Quillfeather", "Fizzwick"),
        ("who directed Up and Over?", "Bramble Fizzwick", "Quillfeather"),
        ("who stars in The Lantern Moth?", "Wren the Elder", "Fizzwick"),
        ("what year is The Lantern Moth from?", "1987", "2003"),
        ("who wrote It?", "Wren Marrowby", "author: Pim"),
        ("who wrote 2312?", "Pim Thistledown", "Marrowby"),
        ("when was the Owl born?", "1951-04-09", "dataview"),
        ("who owns the kite shed?", "Zoë Pâtisson", "conflict"),
        ("which town is the Snail Cafe in?", "Nettlewick", "supper"),
        ("what colour is the Cloud Bicycle?", "mauve", "bell"),
        ("how long is the warranty of the pond pump?", "3 years", "65f1c0de"),
        ("how many does the turnip soup serve?", "serves:: 4", "Recipe"),
        ("what did Bramble Fizzwick direct?", "Bramble Fizzwick", "Quillfeather"),
    ],
)
def test_a_property_answers_a_question(vault, question, value, wrong):
    retrieval = vault.retrieve(question, record=False)
    assert retrieval.verdict == "found" and value in retrieval.results[0].quote.text
    answer, block = vault.ask(question), injected(vault, question)
    assert value in answer.answer and not answer.is_doubtful
    assert value in block and wrong not in block and wrong not in answer.answer


def test_a_value_is_given_with_the_name_of_its_note(vault):
    assert vault.retrieve("Bramble Fizzwick").results[0].summary == "Up and Over"
    assert "Up and Over" in injected(vault, "what did Bramble Fizzwick direct?").partition('"')[0]
    assert "Up and Over" in vault.ask("what did Bramble Fizzwick direct?").answer


@pytest.mark.parametrize(
    "word", ["wide-page", "cssclasses", "posters", "collapsed", "65f1c0de", "imported"]
)
def test_bookkeeping_is_not_text(vault, word):
    assert not vault.retrieve(word).results


def test_a_note_of_nothing_but_properties_is_counted_and_quoted(store):
    store.write(
        "episodes/Meridian.md", '---\ncontact: "[[Oda Fernwhistle]]"\nphone: 555-0142\n---\n'
    )
    assert store.json("status")["counts"]["memories"] == 1
    quote = store.retrieve("555-0142")["results"][0]["quote"]
    assert (quote["text"], quote["lines"]) == ("phone: 555-0142", [3, 3])
    assert "Oda Fernwhistle" in store.run("ask", "who is the contact at Meridian?").stdout


@pytest.mark.parametrize(
    ("line", "word", "is_text"),
    [
        ("position: lighthouse keeper", "position", True),
        ("position: {x: 3, y: 40}", "position", False),
        ("closed: Mondays", "closed", True),
        ("closed: true", "closed", False),
        ("type: '[[Shrines]]'", "shrines", True),
        ("type: feedback", "feedback", False),
        ("source: https://example.com/almanac", "almanac", True),
        ("source: almanac_raw.md", "source", False),
        ("cover: hardback", "cover", True),
        ("cover: '[[front.jpg]]'", "cover", False),
        ("rating:", "rating", False),
        ("# a comment on herons\nrating: 3", "herons", False),
        ("metadata:\n  type: user\n  shelf: attic", "attic", True),
        ("metadata:\n  originSessionId: abc\n  shelf: attic", "abc", False),
        ("title: A\nsummary: B\ndescription: on herons", "herons", True),
        ("pin: <private>4471</private>", "4471", False),
        ("cast:\n- Pim\n- Wren", "wren", True),
        ("og:site: almanac", "almanac", True),
        ("{shelf: attic, id: 3}", "attic", True),
        ("metadata: {shelf: attic}", "attic", True),
        ("metadata: {type: user}", "metadata", False),
        ("metadata: attic", "attic", True),
        ("repeated: [almanac_raw.md]", "repeated", False),
        ("Größe: riesig", "riesig", True),
    ],
)
def test_a_key_is_bookkeeping_only_with_such_a_value(store, line, word, is_text):
    store.write("episodes/a.md", f"---\n{line}\n---\nSome words.\n")
    assert bool(store.ids(word)) == is_text


def test_the_frontmatter_of_a_log_is_not_text(store):
    store.write("logs/a_raw.md", "---\nchannel: pigeon\n---\n### user (2026-12-01 10:00)\nHello.\n")
    assert store.ids("pigeon") == []


def test_a_property_is_forgotten(store):
    store.write("episodes/Shed.md", "---\nbuilder: Quillfeather\nroof: slate\n---\nA dry place.\n")
    store.run("forget", "Quillfeather", "--purge", "--yes")
    assert store.ids("Quillfeather") == []
    assert not any(
        b"uillfeather" in path.read_bytes() for path in store.path.rglob("*") if path.is_file()
    )


def test_each_value_is_quoted_with_its_own_key_in_every_format(store):
    chance, expected = random.Random(5), {}
    forms = (
        lambda fields: f"---\n{yaml.safe_dump(fields)}---\n",
        lambda fields: f"---\n{yaml.safe_dump(fields, default_flow_style=None, indent=4)}---\n",
        lambda fields: f"+++\n{tomlkit.dumps(fields)}+++\n",
        lambda fields: f"{json.dumps(fields, indent=2)}\n",
        lambda fields: f"{{\n{json.dumps(fields)[1:-1]}\n}}\n",
    )

    def word():
        return "".join(chance.choices("bcdfghjklmnpqrtvwxz", k=12))

    for number in range(30):
        fields = {"id": word(), "cssclasses": [word()]}
        for key, value in ((word(), word()) for _ in range(3)):
            shapes = (
                value,
                [word(), value],
                {word(): value},
                f"one: 1\ntwo = {value}",
                [{"a": value}],
            )
            fields[key], expected[value] = chance.choice(shapes), key
        store.write(f"episodes/n{number}.md", forms[number % len(forms)](fields) + "Body.\n")
    memory = store.open()
    for value, key in expected.items():
        quote = memory.retrieve(value, record=False).results[0].quote.text
        assert value in quote and "cssclasses" not in quote
        assert [other for other in expected.values() if other in quote] == [key]


def test_an_editors_query_does_not_answer_for_the_notes_that_it_lists(store):
    view = "## Books\n\n```dataview\ntable year\n\nwhere contains(author, this.file.link)\n```\n"
    store.write("episodes/Wren Marrowby.md", f"---\ntags: [people]\n---\n{view}")
    store.write("episodes/Teapot.md", "---\nauthor: '[[Wren Marrowby]]'\ntags: [books]\n---\n")
    store.write("episodes/Snippet.md", view)
    assert store.ids("which books did Wren Marrowby write?")[0] == "episodes/Teapot.md"
    assert store.retrieve("Wren Marrowby")["results"][0]["quote"]["text"] == "tags: [people]"
    assert store.ids("dataview") == ["episodes/Snippet.md"]


def test_a_part_of_the_name_leaves_the_quote_to_the_rest_of_the_question(store):
    fields = "category: '[[Trips]]'\nstart: 2026-09-12"
    store.write("episodes/Nettlewick Trip with Pim.md", f"---\n{fields}\n---\n")
    result = store.retrieve("when did the Nettlewick trip start?")["results"][0]
    assert result["quote"]["text"] == "start: 2026-09-12"


def test_a_rule_is_told_without_its_properties(store):
    store.note("rule", "Never deploy on Fridays.", type="feedback", reviewer="Pim")
    snapshot = store.open().snapshot()
    assert "Never deploy on Fridays." in snapshot and "reviewer" not in snapshot

"""A passage of a note is found by what stands above it, and is shown with that."""

import random

import pytest

from memclaw.store.notes import parse_note
from tests.mcp.test_server import served
from tests.search.test_fallback import configure
from tests.support import NOW, REPOSITORY
from tests.web.serving import serve, words

VAULT = REPOSITORY / "fixtures/vault"
HANDBOOK, VOYAGES = "Notes/Barge handbook.md", "pages/Voyages.md"


@pytest.fixture
def vault(store):
    for name in (HANDBOOK, VOYAGES):
        store.write(f"episodes/{name}", (VAULT / name).read_text(encoding="utf-8"))
    return store


def best(store, query):
    found = store.retrieve(query)
    assert found["verdict"] == "found", found["reason"]
    result = found["results"][0]
    first, last = result["quote"]["lines"]
    lines = store.read(result["quote"]["path"]).split("\n")
    assert result["quote"]["text"] in "\n".join(lines[first - 1 : last])
    return result


def injected(store, prompt):
    asked = {"role": "user", "content": prompt}
    return "\n".join(m["content"] for m in store.open().on_before_llm([asked]) if m != asked)


@pytest.mark.parametrize(
    ("query", "context", "has", "lacks"),
    [
        ("what is the gate code of the lower berth?", ["Lower berth"], "7001", "6432"),
        ("barge handbook upper gate code", ["Upper berth"], "6432", "7001"),
        ("where is the lower berth's water tap?", ["Lower berth", "Water"], "slipway", "willow"),
        ("lower berth", ["Lower berth"], "7001", "Dry dock"),
        ("how do I prime the motor?", ["Engine"], "squeeze --bulb", "Gas"),
        ("frosty bulb", ["Engine", "To prime the motor"], "# twice", "Gas"),
        ("gas bottle valve", ["Engine", "Gas bottle"], "Close the valve", "squeeze"),
        ("winter", ["Sails", "Winter"], "wrap the tiller", "hull"),
        ("summer hull", ["Sails", "Summer"], "tar", "bilge"),
        ("sail area", ["Sails"], "mizzen | 20", "Winter"),
        ("which inn in Otterwick?", ["Voyages", "Otterwick"], "Frosty Elk", "Tram"),
        ("Eelmouth inn", ["Voyages", "Eelmouth"], "Blue Tram", "Elk"),
        ("orchard quince", ["Orchard"], "prune", "Elk"),
    ],
)
def test_a_question_gets_what_stands_under_the_parent_that_it_names(
    vault, query, context, has, lacks
):
    quote = best(vault, query)["quote"]
    assert quote["context"] == context
    assert has in quote["text"] and lacks not in quote["text"]


@pytest.mark.parametrize(
    "heading",
    ["# {}\n", "## {} ##\n\n", "{}\n---\n\n", "**{}**\n", "{}:\n", "{}:\n\n", "- {}\n  - "],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_sibling_section_never_labels_or_changes_a_quote(store, heading, order):
    ports = [("Production", 6432), ("Staging", 7001)][::order]
    sections = (f"{heading.format(name)}Our database port is {port}.\n" for name, port in ports)
    store.write("episodes/r.md", "\n".join(sections))
    for (name, port), (other, other_port) in (ports, ports[::-1]):
        question = f"what is the {name.lower()} database port?"
        result, answer = best(store, question), store.open().ask(question)
        assert result["changed_by"] is None and not answer.later
        shown = f"{result['summary']} {result['quote']}"
        for text in (shown, answer.answer, injected(store, question)):
            assert name in text and str(port) in text
            assert other not in text and str(other_port) not in text
    assert not store.open().ask("what is the database port?").later


def test_a_later_word_on_one_section_changes_only_that_one(store):
    body = "## Production\n\nThe database port is 6432.\n\n## Staging\n\nThe database port is 7001."
    store.note("ports", body)
    store.note("news", "We moved the production database port to 6500.", timestamp="2026-12-20")
    staging = store.open().ask("what is the staging database port?")
    assert "7001" in staging.answer and "6500" not in staging.answer
    production = store.open().ask("what is the production database port?")
    assert "6500" in production.answer.split("\n")[0] and "7001" not in production.answer


def test_a_section_without_the_answer_is_not_answered_from_its_sibling(vault):
    found = vault.retrieve("what is the gate code of the dry dock?")
    assert found["verdict"] == "weak"
    assert injected(vault, "what is the gate code of the dry dock?") == ""
    assert "hinge" in vault.retrieve("lower berth hinge")["results"][0]["missing"]
    vault.note("ports", "## Production\n\nThe database port is 6432.\n\n## Staging\n\nIt is new.")
    found = vault.retrieve("staging database port")
    assert (found["verdict"], found["missing"]) == ("weak", ["staging"])
    assert "names another section" in str(found["verdict_explanation"])


def test_a_match_above_the_quote_is_explained_and_shown(vault):
    query = "lower berth gate code"
    fields = {match["word"]: match["field"] for match in best(vault, query)["matches"]}
    assert fields == {"lower": "heading", "berth": "heading", "gate": "body", "code": "body"}
    shown = vault.run("retrieve", "--explain", query).stdout
    assert "│ Lower berth:\n" in shown and "in heading" in shown and "─ heading\n" in shown
    with served(vault) as call:
        assert "under Lower berth" in call("recall", query=query)
        assert "under Lower berth" in call("ask", question=query)
        assert "sail: jib; area: 12" in call("recall", query="area of the jib")


def test_the_web_page_shows_the_context_and_the_columns(vault):
    with serve(vault) as site:
        page = site.client.get("/", params={"q": "area of the jib"})
    assert "Sails sail: jib; area: 12; sewn by:" in words(page.text)


@pytest.mark.parametrize("rows", [3, 60, 1500])
@pytest.mark.parametrize("edge", ["|", ""])
def test_a_row_is_given_with_its_columns(store, rows, edge):
    plots = [f"Plot{n} | {400 + n} | {5900 + n}" for n in range(rows)]
    lines = ["site | rent | deposit", ":-- | --- | --:", *plots, r"Harrowgate | 7\|10 | 1420"]
    store.note("t", "# Sites\n\n## North\n" + "\n".join(edge + line + edge for line in lines))
    question, row = (
        "what is the deposit for Harrowgate?",
        "site: Harrowgate; rent: 7|10; deposit: 1420",
    )
    result = best(store, question)
    assert (result["quote"]["text"], result["missing"]) == (edge + lines[-1] + edge, [])
    assert result["quote"]["columns"] == ["site", "rent", "deposit"]
    assert {match["field"] for match in result["matches"]} == {"table header", "body"}
    answer = store.open().ask(question)
    assert answer.answer == f'"{row}" (under North, 2026-12-01)' and not answer.later
    assert row in injected(store, question)


def test_an_item_of_a_long_list_is_quoted_alone(store):
    items = "".join(f"{n}. Crate {n} holds turnips\n" for n in range(1, 900))
    store.note("cellar", f"Stores in the cellar:\n{items}900. Crate 900 holds medlars")
    quote = best(store, "cellar medlars")["quote"]
    assert (quote["text"], quote["context"]) == (
        "900. Crate 900 holds medlars",
        ["Stores in the cellar"],
    )


def test_a_colon_within_a_paragraph_does_not_cut_it(store):
    body = "The heron is back.\nWhat the lock keeper told me was this:\nIt nests by the weir."
    store.note("heron", body)
    assert best(store, "heron weir")["quote"]["text"] == body


def test_a_dialogue_has_no_sections(store):
    store.note("chat", "user: Plan the move.\n\nassistant: Sure.\n\n## Boxes\n\nBuy strong tape.")
    store.note("login", "## Router\nUser: admin\n\n## Printer\n\nIt jams on card.")
    assert store.retrieve("strong tape")["results"][0]["quote"]["context"] == []
    quote = best(store, "printer jams")["quote"]
    assert (quote["context"], quote["speaker"]) == (["Printer"], "")


def test_a_private_heading_labels_nothing(store):
    store.note("plan", "## <private>Zebulon</private> party\n\nOrder the bunting.")
    assert "Zebulon" not in str(best(store, "party bunting")) and store.ids("Zebulon") == []


def test_a_passage_is_embedded_with_its_context(vault, server):
    configure(vault, server)
    vault.run("index")
    assert "Lower berth: Water: The tap is beside the slipway." in server.embedded
    assert "Sails: sail: mizzen; area: 20; sewn by: Pim" in server.embedded


def test_any_layout_keeps_every_word_once_and_its_parents_above_it():
    chance = random.Random(13)
    shapes = [
        "# {}",
        "### {}",
        "**{}**",
        "{}:",
        "- {}",
        "\t- {}:",
        "  {}",
        "1. {}",
        "> [!x] {}",
        "> {}",
    ]
    shapes += ["{} | a", "--|--", "```", "---", "===", "", "", "{}.", "- 2026-03-02 {}", "> - {}"]
    for _ in range(400):
        text = "\n".join(chance.choice(shapes).format(f"w{n}x") for n in range(25))
        note = parse_note("episodes/a.md", f"Start.\n\n{text}", modified=NOW.timestamp())
        said = " ".join(note.text[one.start : one.end] for one in note.passages)
        assert all(said.count(f"w{n}x") == text.count(f"w{n}x") for n in range(25))
        for one in note.passages:
            starts = [parent.start for parent in one.above]
            assert starts == sorted(set(starts)) and all(start <= one.start for start in starts)

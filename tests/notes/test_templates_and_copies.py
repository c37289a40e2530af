"""Templates, the trash and conflict copies stay behind the notes that they resemble."""

import os

import pytest

from tests.notes.vaults import injected, vault_store


@pytest.fixture(scope="module", params=["source", "episodes", "imported"])
def vault(request, tmp_path_factory):
    with vault_store(tmp_path_factory.mktemp("vault"), request.param) as memory:
        yield memory


@pytest.mark.parametrize(
    ("query", "template"),
    [
        ("meeting agenda", "Meeting.md"),
        ("recipe ingredients", "Recipe.md"),
        ("movies", "Movie Template.md"),
        ("birthday", "New person.md"),
    ],
)
def test_a_template_ranks_below_real_notes_and_is_not_injected(vault, query, template):
    results = vault.retrieve(query, record=False).results
    (own,) = [result for result in results if result.id.endswith(f"/{template}")]
    assert own is not results[0] and not own.confident and "a template" in own.reason
    assert template not in injected(vault, query)


@pytest.mark.parametrize(
    ("query", "template"),
    [
        ("Movie Template", "Movie Template.md"),
        ("my template for meetings", "Meeting.md"),
        ("recipe template", "Recipe.md"),
        ("New person", "New person.md"),
    ],
)
def test_a_template_is_found_when_it_is_asked_for(vault, query, template):
    result = vault.retrieve(query, record=False).results[0]
    assert result.id.endswith(f"/{template}") and result.confident


@pytest.mark.parametrize("word", ["nobody", "thatch", "Rustbucket"])
def test_the_trash_and_earlier_versions_are_not_read(vault, word):
    assert not vault.retrieve(word).results


def test_placeholders_are_no_problem_to_report(vault):
    assert vault.status()["problems"] == []


@pytest.mark.parametrize(
    ("name", "text", "is_aside"),
    [
        ("_templates/a", "Herons.", True),
        ("90 Vorlagen/deep/a", "Herons.", True),
        ("Trash/a", "Herons.", True),
        ("a", "# {{title}}\n\nHerons.", True),
        ("a", "- Birds\n  template:: birds\n  - Herons.", True),
        ("Email templates we liked/a", "Herons.", False),
        ("a", "Write {{title}} to name the herons.", False),
        ("a", "Herons:\n\n```\n{{date}}\n```", False),
        ("a", "---\nseen: '{{date}}'\n---\n" + "Herons stood by the weir. " * 9, False),
    ],
)
def test_what_is_set_aside(store, name, text, is_aside):
    store.write(f"episodes/{name}.md", text)
    assert store.retrieve("herons")["verdict"] == ("weak" if is_aside else "found")


def test_a_source_is_no_template_for_the_folder_that_it_lies_in(store):
    store.write("../Templates/notes/a.md", "Herons.")
    store.write("config.yaml", "sources: [../Templates/notes]")
    assert store.retrieve("herons")["verdict"] == "found"


def test_many_templates_leave_room_for_a_note(store):
    for number in range(100):
        store.note(
            f"Templates/t{number}",
            f"Heron w{chr(97 + number % 26) * (number // 26 + 1)}",
            tags=["heron"],
        )
    id = store.note("walk", "We saw a heron by the weir, and then went home.")
    assert store.ids("heron")[0] == id


@pytest.mark.parametrize("settings", ['{"folder": "Forms"}', '\ufeff{"folder": "/forms/"}'])
def test_a_change_of_obsidians_template_folder_is_followed(store, settings):
    store.write("../vault/Forms/a.md", "Herons.")
    store.write("config.yaml", "sources: [../vault]")
    for text, verdict in (("{", "found"), (settings, "weak"), ("[]", "found")):
        store.write("../vault/.obsidian/templates.json", text)
        store.open().index()
        assert store.retrieve("herons")["verdict"] == verdict


COPIES = [
    "wifi (Pim's conflicted copy 2026-12-21)",
    "wifi (Pim's conflicted copy 2026-12-21 (1))",
    "wifi (conflicted copy 2026-12-21 101500)",
    "wifi (Conflicted copy Pims-Laptop 202612211015)",
    "wifi (In Konflikt stehende Kopie von Pim 2026-12-21)",
    "wifi (Case Conflict)",
    "wifi_conflict-20261221-101500",
    "wifi.sync-conflict-20261221-101500-ABCDEF1",
    "wifi.conflict-0a1b2c3d",
    "wifi [Conflict]",
    "wifi-DESKTOP-4F7K2LM",
    "wifi-Pim’s MacBook Pro",
    "wifi 2",
    "wifi (1)",
]


@pytest.mark.parametrize("copy", COPIES)
def test_a_conflict_copy_stays_behind_its_original(store, copy):
    original = store.write("episodes/wifi.md", "Our guest network is called Heron5.")
    store.write(f"episodes/{copy}.md", "Our guest network is now called Plover2.")
    os.utime(original, (1_700_000_000, 1_700_000_000))
    memory, question = store.open(), "what is our guest network called?"
    results = memory.retrieve(question).results
    assert [result.id for result in results] == ["episodes/wifi.md", f"episodes/{copy}.md"]
    assert "conflict copy of episodes/wifi.md" in results[1].reason
    answer = memory.ask(question)
    for text in (answer.answer, injected(memory, question)):
        assert "Heron5" in text and "Plover2" not in text
    assert not answer.later
    pair = {"path": "episodes/wifi.md", "copy": f"episodes/{copy}.md"}
    assert memory.status()["conflicts"] == [pair]


def test_status_names_the_copy_in_a_vault(vault):
    (pair,) = vault.status()["conflicts"]
    assert pair["path"].endswith("/Kite Shed.md") and "conflicted copy" in pair["copy"]
    assert "slate" in vault.ask("what is the roof of the kite shed made of?").answer


def test_what_only_the_copy_says_is_found_and_marked(store):
    store.write("episodes/wifi.md", "The guest network is called Heron5.")
    store.write(f"episodes/{COPIES[0]}.md", "The router stands in the pantry.")
    assert "conflict copy" in injected(store.open(), "where does the router stand?")
    assert COPIES[0] in store.run("status").stdout


def test_a_copy_without_its_original_is_a_note_and_is_not_dated_by_the_conflict(store):
    path = store.write(f"episodes/{COPIES[0]}.md", "The guest network is called Plover2.")
    os.utime(path, (1_700_000_000, 1_700_000_000))
    (result,) = store.retrieve("guest network")["results"]
    assert result["confident"] and result["timestamp"].startswith("2023-11-14")
    assert store.open().status()["conflicts"] == []


@pytest.mark.parametrize(
    "files",
    [
        {"Chapter": "Each one opens with a bleat.", "Chapter 2": "The goat eats the libretto."},
        {
            "Chapter": "The goat eats the hay.",
            "Chapter 2": "# Chapter 2\nThe goat eats the hay now.",
        },
        {"Week": "Ran five miles.", "Week 1": "Ran six miles.", "Week 2": "Ran ten miles."},
        {"Notes": "On herons.", "Notes-NASA": "On rockets and such."},
        {"Peace": "On herons.", "Peace (conflict resolution)": "On herons."},
        {"Chapter 2": "The goat eats the libretto."},
    ],
)
def test_a_note_that_is_only_named_like_a_copy_is_none(store, files):
    for name, text in files.items():
        store.write(f"episodes/{name}.md", text)
    assert store.open().status()["conflicts"] == []


def test_the_facts_of_a_copy_do_not_stand_beside_the_originals(store):
    store.write("semantic/people.md", "## Pim\n- city: Nettlewick\n")
    store.write(
        "semantic/people (conflicted copy 2026-12-21 101500).md", "## Pim\n- city: Mossby\n"
    )
    assert [fact["value"] for fact in store.retrieve("Pim's city")["facts"]] == ["Nettlewick"]


def test_templates_and_empty_notes_are_no_rules_news_or_work_for_upkeep(store):
    store.write("episodes/Templates/Rule.md", "---\ntype: feedback\n---\nAlways feed the herons.\n")
    store.write("episodes/Untitled.md", "")
    store.write("episodes/Unnamed.md", "")
    before, memory = store.files(), store.open()
    memory.consolidate()
    assert before.items() <= store.files().items()
    told = memory.snapshot() + store.run("briefing").stdout
    assert "herons" not in told and "Untitled" not in told

"""A note is found by what it is called, in the store, in a source and after an import."""

import random
import shutil
import unicodedata

import pytest

from memclaw import Memory
from tests.notes.vaults import VAULT, injected, vault_store

NOTES = sorted(
    path.stem
    for folder in ("Categories", "Daily", "Meetings", "Notes", "People", "References", "pages")
    for path in (VAULT / folder).glob("*.md")
    if "conflict" not in path.stem
)


@pytest.fixture(scope="module", params=["source", "episodes", "imported"])
def vault(request, tmp_path_factory):
    with vault_store(tmp_path_factory.mktemp("vault"), request.param) as memory:
        yield memory


def first(memory, query):
    retrieval = memory.retrieve(query, record=False)
    assert retrieval.verdict == "found", (query, retrieval.reason)
    return retrieval.results[0]


def test_each_note_comes_first_for_its_title(vault):
    for title in NOTES:
        if title == "Pim Thistledown" and (vault.path / "episodes/imported").exists():
            continue  # `import` reports an empty file, and does not copy it.
        for typed in (title, title.lower(), f"[[{title}]]", f"{title}.md"):
            result = first(vault, typed)
            assert unicodedata.normalize("NFC", result.id).endswith(f"/{title}.md"), typed
            assert result.confident and f'is called "{title}"' in result.reason


@pytest.mark.parametrize(
    ("query", "file"),
    [
        ("OQ", "Odo Quillfeather"),
        ("the owl", "Odo Quillfeather"),
        ("Gurgler", "Pond pump"),
        ("Small steps add up", "202602161030"),
        ("Bee club", "2026-03-03 Bee club"),
        ("Lantern Moth", "The Lantern Moth"),
        ("to-do", "To do"),
        ("Zoe Patisson", "Zoë Pâtisson"),
        ("[[Projects/Kite Shed#Roof|the hangar]]", "Kite Shed"),
        ("![[Turnip soup]]", "Turnip soup"),
        ("[my verses](Rainy%20Day%20Verses.md)", "Rainy Day Verses"),
    ],
)
def test_other_names_and_links_lead_to_the_note(vault, query, file):
    assert unicodedata.normalize("NFC", first(vault, query).id).endswith(f"/{file}.md")


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("It", "teapot"),
        ("To do", "weathervane"),
        ("2312", "greenhouse"),
        ("Самовар", "прокладка"),
        ("OQ", "driftwood"),
        ("The Lantern Moth", "Pim Thistledown"),
        ("Snail Cafe", "Nettlewick"),
    ],
)
def test_the_hook_gives_what_the_note_says(vault, title, words):
    assert words in injected(vault, title)


def test_an_empty_note_is_found_by_its_name_alone(store):
    store.write("episodes/Pim Thistledown.md", "")
    store.write("episodes/Tea.md", "Pim Thistledown came. Pim Thistledown likes thistle tea.")
    memory = store.open()
    assert first(memory, "Pim Thistledown").id == "episodes/Pim Thistledown.md"
    assert "no text yet" in injected(memory, "Pim Thistledown")
    assert "likes thistle tea" in injected(memory, "Pim Thistledown")
    assert "no text yet" not in injected(memory, "what does Pim Thistledown like?")
    assert memory.ask("Pim Thistledown").answer.startswith('"Pim Thistledown came.')
    assert memory.status()["counts"]["memories"] == 2


def test_a_note_that_is_all_private_has_no_name(store):
    store.write("episodes/Surprise party.md", "<private>On the ninth, in the barn.</private>\n")
    assert store.ids("Surprise party") == []


def test_a_private_alias_is_no_name(store):
    store.write("episodes/Odo.md", "---\naliases: [<private>Nightjar</private>]\n---\nPuppets.\n")
    assert store.ids("Nightjar") == []


def test_the_name_wins_against_any_number_of_notes_that_repeat_it(store):
    store.write("episodes/Moss Garden.md", "Damp and green.")
    for number in range(90):
        words = f"Moss garden w{number}x. " * 9
        store.note(
            f"n{number}", words, summary="Moss garden news", tags=["moss", "garden"], weight=9
        )
    result = store.retrieve("moss garden")["results"][0]
    assert result["id"] == "episodes/Moss Garden.md"
    assert result["explanation"]["value"] == pytest.approx(result["score"], abs=1e-3)
    diagnosis = store.open().why_not("moss garden", "n3")
    assert 'The first result is called "Moss Garden".' in diagnosis.reasons


def test_the_exact_spelling_and_the_folder_choose_among_namesakes(store):
    for name in ("C", "C++", "C#", "Resume", "Résumé", "a/Plan", "b/Plan", "🦉", "1.2", "12"):
        store.write(f"episodes/{name}.md", "Some words.")
    store.write("episodes/Other.md", "---\naliases: [Resume]\n---\nResume, resume.")
    for name in ("C", "C++", "C#", "Resume", "Résumé", "🦉", "1.2", "12"):
        assert unicodedata.normalize("NFC", store.ids(name)[0]) == f"episodes/{name}.md"
    store.note("2026 Walks", "Walks, walks.", weight=9)
    assert store.ids("Walks")[:1] == ["episodes/2026 Walks.md"]
    assert store.note("Walks", "Some words.") == store.ids("Walks")[0]
    for name in ("a/Plan", "b/Plan"):
        assert store.ids(f"[[{name}]]")[0] == f"episodes/{name}.md"


@pytest.mark.parametrize("title", ["Thanks", "Hello", "Yes", "Continue", "No", "Do it"])
def test_small_talk_finds_the_note_of_that_name_and_injects_nothing(store, title):
    store.write(f"episodes/{title}.md", "A song on seven herons.")
    assert first(store.open(), title).id == f"episodes/{title}.md"
    turns = (("user", "Fix the importer."), ("assistant", "Shall I?"), ("user", title.lower()))
    messages = [{"role": role, "content": text} for role, text in turns]
    assert store.open().on_before_llm(messages) == messages


@pytest.mark.parametrize("prompt", ["what is it about?", "tell me what to do", "It is raining"])
def test_stop_words_in_a_sentence_are_no_name(vault, prompt):
    assert not any("is called" in one.reason for one in vault.retrieve(prompt).results)


@pytest.mark.parametrize("title", ["Yesterday", "March", "Where did we leave off", "Last week"])
def test_a_title_may_look_like_a_question_about_time(store, title):
    store.note(title, "A song on seven herons.", timestamp="2020-07-01")
    store.note("other", "Painted the fence.", timestamp="2026-12-24")
    assert store.ids(title)[0] == f"episodes/{title}.md"


def test_a_journal_is_given_by_its_last_entry(store):
    entries = "## 2026-03-02\n\nSowed beans.\n\n## 2026-05-09\n\nPicked beans.\n"
    store.write("episodes/Allotment.md", entries)
    assert "Picked beans" in first(store.open(), "Allotment").quote.text


def test_a_hidden_note_is_not_found_by_name(store):
    store.note("It", "A teapot.", scope="client:acme")
    assert store.retrieve("It")["verdict"] == "none"


@pytest.mark.parametrize(
    ("link", "query"),
    [
        ("[[Kite Shed|the hangar]]", "hangar"),
        ("[[Go#Opening moves]]", "go opening"),
        ("[[Kite Shed#Roof]]", '"kite shed"'),
        ("[[Projects/Pergola]]", "pergola"),
        ("![[Pergola#^a1b2c3]]", "pergola"),
        ("| [[Kite Shed\\|hangar]] |", "hangar"),
        ("[there](Rainy%20Day%20Verses.md)", '"rainy day verses"'),
        ("[there](R%C3%A9union%20annuelle.md)", "réunion"),
        ("[[Re\u0301union]]", "réunion"),
    ],
)
def test_the_words_of_a_link_are_found(store, link, query):
    id = store.note("a", f"See {link} first.")
    (result,) = store.retrieve(query)["results"]
    assert (result["id"], result["missing"]) == (id, [])


@pytest.mark.parametrize(("saved", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_composed_and_decomposed_names_are_one(store, saved, typed):
    for title in ("Réunion", "회의록", "Йога"):
        name, other = (unicodedata.normalize(form, title) for form in (saved, typed))
        id, memory = store.note(name, "Budget du chalet"), store.open()
        assert store.ids(other)[0] == id
        assert memory.show(other).id == memory.show(f"episodes/{other}.md").id == id
        assert memory.why_not("chalet", f"{other}.md").status == "returned"
        memory.delete(other)
        assert memory.why_not("chalet", other).status == "not-indexed"
        memory.restore(other)
        for link in (other, f"[[{other}#Budget|the old one]]", f"[old]({other}.md)"):
            new = store.note("new", "Nothing is left.", supersedes=[link])
            assert store.ids("chalet") == [new, id]
        memory.delete(new, purge=True)
        memory.delete(other, purge=True)


def test_an_import_keeps_a_title_whole(store, tmp_path):
    titles = ("Re\u0301union", "किताबें", "C++", "C#", "Q&A (2026)")
    (tmp_path / "in").mkdir()
    for title in titles:
        (tmp_path / "in" / f"{title}.md").write_text(f"On {title}.", encoding="utf-8")
    memory = store.open()
    memory.import_history("markdown", tmp_path / "in")
    for title in titles:
        assert first(memory, title).id.endswith(f"/{unicodedata.normalize('NFC', title)}.md")


def test_any_title_finds_its_note(store):
    chance = random.Random(13)
    text = "the of and it is work time 7 2026 v1.2 Straße ёж 猫 ねこ שלום ไก่ किताब & - (old) a_b"
    words = text.split()
    titles = {" ".join(chance.sample(words, chance.randint(1, 4))) for _ in range(80)}
    for title in titles:
        store.write(f"episodes/{title}.md", " ".join(chance.choices(words, k=30)))
    with Memory(store.path) as memory:
        for title in titles:
            assert first(memory, title).id == f"episodes/{title}.md"


def test_a_renamed_note_answers_to_its_new_name_only(store):
    path = store.write("episodes/It.md", "A teapot.")
    assert store.ids("It") == ["episodes/It.md"]
    shutil.move(path, path.with_name("Them.md"))
    assert (store.ids("It"), store.ids("Them")) == ([], ["episodes/Them.md"])

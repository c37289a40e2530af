"""`memclaw forget` removes just the lines about a subject, and what was made from them."""

import random

import pytest

from memclaw import ConflictError, InvalidValueError, NotFoundError
from tests.mcp.test_server import served
from tests.promises.traces import holders, recalled, talk


def body(store, id):
    return store.read(id).partition("\n---\n")[2]


@pytest.mark.parametrize(
    ("query", "text", "left"),
    [
        (
            "Brindle",
            "Lunch is at noon.\nI left Brindle.\nTea is at four.",
            "Lunch is at noon.\nTea is at four.",
        ),
        ("Brindle", "Lunch.\n\nI left Brindle's office.\n\nTea.", "Lunch.\n\nTea."),
        (
            "salaries at brindle",
            "Brindle has a pool.\n\nMy Brindle salary rose.",
            "Brindle has a pool.",
        ),
        ("Brindle", "- Orvix\n  - 50k\n- Brindle\n  - 61k\n- Pellam", "- Orvix\n  - 50k\n- Pellam"),
        (
            "Brindle",
            "## Orvix\n\n50k\n\n## Brindle\n\n61k\n\n## Pellam\n\n70k",
            "## Orvix\n\n50k\n\n## Pellam\n\n70k",
        ),
        ("Brindle salary", "## Brindle\n\n- salary: 61k\n- boss: Tam", "## Brindle\n\n- boss: Tam"),
        (
            "Brindle",
            "| at | pay |\n|---|---|\n| Brindle | 61k |\n| Orvix | 50k |",
            "| at | pay |\n|---|---|\n| Orvix | 50k |",
        ),
        ("Brindle salary", "I left Brindle.\nThe salary was 61k.\nIt rained.", "It rained."),
        (
            "Brindle",
            "Tea.\n\nIn the spring of that year, after talks with the whole club, I\nleft Brindle.",
            "Tea.",
        ),
        ("Brindle", "Brindle logins:\n- mail\n- chat\n\nTea.", "Tea."),
        (
            "Brindle",
            "Tea.\n<private>Brindle pays\nlittle</private>",
            "Tea.\n<private>\nlittle</private>",
        ),
        ("年糕", "我的猫叫年糕。\n今天下雨。", "今天下雨。"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_just_those_lines_go_and_come_back(store, query, text, left, newline):
    id, memory = store.note("jobs", text), store.open()
    store.write(id, store.read(id).replace("\n", newline))
    before = store.files()
    assert memory.forget(query, dry_run=True).passages and store.files() == before
    archived = memory.forget(query).archived
    assert body(store, id).strip() == left
    memory.restore(archived)
    assert store.files() == before


def test_names_titles_and_tags_go_too(store):
    memory = store.open()
    id = memory.remember(
        "Brindle paid 61k.\n\nThe ferry leaves at noon.", tags=["brindle", "travel"]
    )
    memory.remember("It leaves at one.", supersedes=[id])
    memory.remember("It was 61k.", summary="Brindle salary")
    memory.update(id, tags=["brindle", "travel", "boats"])
    store.write("semantic/aliases.yaml", "brindle: [the old firm]\nferry: [boat]\n")
    store.write("USER.md", "- Keeps bees\n- Worked at Brindle\n")
    memory.retrieve("Brindle")
    before = store.files()
    archived = memory.forget("Brindle").archived
    assert holders(store, "brindle", "61k", archive=False, index=False) == [
        name for name in holders(store, "brindle") if name.startswith(("usage/", "index/aliases"))
    ]
    (ferry,) = (r for r in store.retrieve("ferry noon")["results"] if "noon" in r["id"])
    assert ferry["tags"] == ["travel", "boats"] and ferry["superseded_by"]
    memory.restore(archived)
    assert store.files() == before
    memory.forget("Brindle", purge=True)
    assert holders(store, "brindle", "61k") == []
    assert store.read("USER.md") == "- Keeps bees\n"


@pytest.mark.parametrize("archived_first", [False, True])
def test_a_conversation_loses_the_subject_and_what_was_learnt_from_it(store, archived_first):
    talk(
        store,
        "I work at Brindle.\nI live in Lisbon, near the old tram depot.",
        "Brindle sounds busy.\n\nLisbon is lovely in spring.",
        "What did Brindle pay me?",
        "61k, you said.",
    )
    memory = store.open()
    shown = memory.forget("Brindle", dry_run=True)
    assert {"I work at Brindle.", "Brindle sounds busy."} <= {p.text for p in shown.passages}
    assert "61k, you said." in {one.text for one in shown.derived}
    if archived_first:
        memory.forget("Brindle")
        assert "Brindle" not in recalled(store, "where do I work?")
    memory.forget("Brindle", purge=True)
    memory.consolidate(reprocess=True)
    assert holders(store, "brindle", "61k") == []
    assert "Lives in: Lisbon" in memory.snapshot() and holders(store, "lovely in spring")
    assert any("tram depot" in store.read(id) for id in store.ids("tram") if "episodes/" in id)


def test_a_page_takes_the_sentences_that_its_facts_quote(store):
    talk(store, "Tam lives in Lisbon. The ferry leaves at noon.", "ok")
    store.open().forget("Tam", purge=True)
    assert holders(store, "lisbon") == []


def test_a_purge_reaches_what_was_archived_for_other_reasons(store):
    memory, id = (
        store.open(),
        store.note("jobs", "Orvix and Brindle both paid.\nOrvix was fun.\nTea."),
    )
    memory.update(id, "Orvix and Brindle both paid.\nOrvix was fun.\nCoffee.")
    memory.delete(store.note("brindle-and-the-two-boats", "Brindle again.\n\nA boat."))
    orvix = memory.forget("Orvix").archived
    memory.forget("Brindle", purge=True)
    assert holders(store, "brindle") == []
    memory.restore(orvix)
    assert body(store, id) == "Orvix was fun.\nCoffee.\n"
    memory.restore(next(store.path.glob("archive/episodes/*.md")).name)
    assert store.ids("boat")


def test_a_forget_can_be_purged_by_its_name(store):
    talk(store, "I work at Brindle.\nThe ferry leaves at noon.", "ok")
    store.run("delete", "--purge", store.open().forget("Brindle").archived)
    assert holders(store, "brindle") == [] and store.ids("ferry")


@pytest.mark.parametrize("seed", range(12))
def test_forgets_are_restored_in_any_order(store, seed):
    rng, words = random.Random(seed), ["Zyxomma", "Quokka", "Narwhal", "Puffin"]
    lines = [f"The {word} number {n} is parked outside." for n in range(3) for word in words]
    rng.shuffle(lines)
    lines = [*lines, "The ferry leaves at noon."]
    id = store.note("all", rng.choice(["\n", "\n\n", "\n- "]).join(lines))
    talk(store, "\n".join(lines), "ok")
    memory, before = store.open(), store.files()
    archived = {word: memory.forget(word).archived for word in rng.sample(words, 4)}
    for word in rng.sample(words, 4):
        memory.restore(archived.pop(word))
        assert holders(store, *archived, archive=False, index=False) == [] and store.ids(word)
    assert sorted(store.read(id).split()) == sorted(before[id].decode().split())
    assert all(store.files()[name] == data for name, data in before.items() if "logs/" in name)


def test_other_scopes_and_sources_are_left_and_named(store, home):
    store.note("mine", "Brindle paid 61k.")
    hidden = store.note("theirs", "Brindle is a client.", scope="client:acme")
    (home / "vault").mkdir()
    (home / "vault/jobs.md").write_text("Brindle was first.\n")
    store.write("config.yaml", "sources: [~/vault]\n")
    assert hidden not in str(store.open().forget("Brindle", dry_run=True))
    notes = " ".join(store.open().forget("Brindle", purge=True).beyond_reach)
    assert hidden in notes and "--all-scopes" in notes and "vault/jobs.md" in notes
    assert (home / "vault/jobs.md").read_text() == "Brindle was first.\n"
    archived = store.open(client="acme").forget("Brindle").archived
    with pytest.raises(NotFoundError):
        store.open().restore(archived)


def test_a_scope_in_broken_frontmatter_is_not_a_passage(store):
    store.write("episodes/a.md", "---\nscope: client:acme\nx: [\n---\nAcme owes us.\n\nThe kiln.\n")
    store.open(client="acme").forget("acme")
    assert store.ids("kiln") == [] and store.open(client="acme").retrieve("kiln").results


def test_the_command_shows_and_asks(store):
    id = store.note("jobs", "Brindle paid <private>61k</private> well.\n\nTea is at four.")
    before = store.files()
    assert "Brindle paid well." in store.run("forget", "brindle", "--dry-run").stdout
    assert "--yes" in store.run("forget", "brindle", status=1).stderr
    declined = store.run("forget", "brindle", stdin="n\n", status=1)
    assert f"{id}\n" in declined.stdout and "61k" not in declined.stdout
    assert "No line" in store.run("forget", "orvix").stdout
    assert store.files() == before
    done = store.run("forget", "brindle", stdin="y\n").stdout
    store.run(*done.rpartition("memclaw ")[2].split())
    assert store.files() == before
    assert store.json("forget", "brindle", "--purge", "--yes")["purged"] is True
    assert holders(store, "brindle") == []


def test_what_was_not_shown_is_not_taken(store):
    from memclaw.forget.commands import forget
    from memclaw.memory import library_of

    store.note("a", "Brindle paid 61k.")
    library = library_of(memory := store.open())
    shown = memory.forget("Brindle", dry_run=True)
    store.note("b", "Brindle has a pool.")
    with pytest.raises(ConflictError):
        forget(library, library.view(), "Brindle", purges=True, shown=shown)
    assert len(store.ids("Brindle")) == 2


@pytest.mark.parametrize("query", ["", "everything about it", "* OR *", "x " * 2000])
def test_a_query_without_a_subject_is_refused(store, query):
    with pytest.raises(InvalidValueError):
        store.open().forget(query)


def test_an_agent_archives_only_after_showing_and_cannot_probe_private_text(store):
    store.note("jobs", "Brindle paid well.\n\nTea is at <private>Orvix</private> at four.")
    with served(store) as call:
        assert "Brindle paid well." in call("forget", query="Brindle")
        assert store.ids("Brindle") and "No line" in call("forget", query="Orvix")
        assert "memclaw restore" in call("forget", query="Brindle", confirm=True, purge=True)
        call("forget", fails=True)
    assert store.ids("Brindle") == [] and holders(store, "brindle", index=False)

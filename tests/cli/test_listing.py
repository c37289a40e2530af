"""`list`, and the groups `facts` and `skills`."""

import pytest

from memclaw import InvalidValueError
from memclaw.core.model import Chunk
from tests.support import NOW


@pytest.fixture
def shelf(store):
    store.note("a", "Invoices", tags=["Work/Billing", "it"], timestamp="2026-12-01")
    store.note("b", "Work on billing", tags=["workshop"], type="user", timestamp="2026-12-10")
    store.note("c", "Rates", tags=["work"], clues=["money"], timestamp="2026-12-16")
    store.note("d", "Rebate", tags=["work"], scope="client:acme", timestamp="2026-12-17")
    store.write("logs/open_raw.md", "---\ntimestamp: 2026-11-01\n---\nuser: work")
    store.write("logs/processed/done_raw.md", "---\ntimestamp: 2026-11-02\n---\nuser: work")
    store.write("semantic/people.md", "- Orla: potter\n")
    return store


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ([], "c b a open_raw"),
        (["--limit", 2], "c b"),
        (["--tag", "#WORK"], "c a"),
        (["--tag", "work", "--tag", "it"], "a"),
        (["--tag", "it"], "a"),
        (["--tag", "money"], "c"),
        (["--tag", "billing"], ""),
        (["--tag", "%' OR \"1"], ""),
        (["--tag", "work", "--all-scopes"], "d c a"),
        (["--type", "user"], "b"),
        (["--scope", "Client:Acme"], "d"),
        (["--scope", "global", "--client", "acme", "--type", "episode"], "c a"),
        (["--since", "last week"], "c"),
        (["--since", "2026-12-01", "--until", "2026-12-10"], "b a"),
    ],
)
def test_filters(shelf, monkeypatch, flags, names):
    monkeypatch.setenv("MEMCLAW_NOW", NOW.isoformat())
    listed = [one["id"].rpartition("/")[2] for one in shelf.json("list", *flags)["memories"]]
    assert listed == [f"{name}.md" for name in names.split()]


def test_a_program_cannot_widen_its_view_by_naming_a_scope(shelf):
    assert shelf.open().memories(scope="client:acme") == []
    assert len(shelf.open(client="acme").memories(scope="client:acme")) == 1
    for wrong in ({"limit": 0}, {"type": "note"}, {"scope": "acme"}, {"tags": ["#"]}):
        with pytest.raises(InvalidValueError):
            shelf.open().memories(**wrong)


def test_a_long_note_is_listed_once_and_only_what_is_shown_is_loaded(store, monkeypatch):
    for number in range(60):
        store.note(f"n{number}", "The kiln", tags=["kiln"])
    long = "\n\n".join(["Glaze the pots. " * 40] * 90)
    id = store.note("long", long, tags=["kiln"], timestamp="2026-12-20")
    memory, loaded, load = store.open(), [], Chunk.from_json
    memory.index()
    monkeypatch.setattr(Chunk, "from_json", lambda text: loaded.append(text) or load(text))
    listed = [one.id for one in memory.memories(tags=["kiln"], limit=3)]
    assert listed == [id, "episodes/n0.md", "episodes/n1.md"] and len(loaded) == 3


def test_facts_are_listed_by_name_and_with_their_history(store):
    store.write(
        "semantic/pellam.md",
        "---\nentity: Pellam\n---\n- lives in: Lisbon (until 2026-03-10)\n- lives in: Berlin\n",
    )
    store.write("semantic/people.md", "- Orla: potter\n")
    store.write("semantic/deals.md", "---\nscope: client:acme\n---\n- Quorra: buyer\n")

    def values(*arguments):
        return [fact["value"] for fact in store.json("facts", *arguments)["facts"]]

    assert values() == values("list") == ["potter", "Berlin"]
    assert values("list", "pell", "--history") == ["Lisbon", "Berlin"]
    assert values("--client", "acme", "list", "Quorra") == ["buyer"]
    assert "Orla: potter" in store.run("facts").stdout
    assert store.json("facts", "delete", "people", "Orla")["deleted"][0]["value"] == "potter"
    assert "no such facts" in store.run("facts", "list", "Orla").stdout


def test_old_and_new_names_do_the_same(store):
    store.note("a", "The kiln")
    store.write("skills/release/SKILL.md", "---\nstatus: draft\n---\n## Steps\n1. Tag it.\n")
    asked = ("kiln", "--no-record", "--now", NOW.isoformat())
    assert store.json("recall", *asked) == store.json("retrieve", *asked)
    assert store.json("review") == store.json("facts", "review") == {"pending": []}
    for verb, status in (("approve", "approved"), ("reject", "rejected")):
        assert store.json("skills", verb, "release") == store.json(f"{verb}-skill", "release")
        assert store.json("skills") == store.json("skills", "list")
        assert store.json("skills")["skills"][0]["status"] == status


def test_a_long_id_can_be_copied_from_the_list(store):
    id = store.note("long-name-" * 9, "The kiln", tags=["hot glaze", "kiln"])
    shown = store.run("list").stdout
    assert id in shown and "tags: hot glaze, kiln" in shown

from datetime import date

import pytest

from memclaw import NotFoundError
from tests.support import NOW, commands_in, memclaw, run_in_shell


def test_the_suggested_alias_mends_a_miss(store):
    id, memory = store.note("a", "It leaks", tags=["dory"]), store.open()
    diagnosis = memory.why_not("skiff", id)
    assert (diagnosis.status, diagnosis.missing) == ("no-match", ("skiff",))
    assert [fix.kind for fix in diagnosis.actions] == ["alias", "tag"]
    memory.add_aliases(*diagnosis.actions[0].words)
    assert memory.why_not("skiff", id).status == "returned"


def test_an_outranked_memory_is_told_by_whom(store):
    winner, loser = store.note("a", "kiln thermostat"), store.note("b", "kiln glaze")
    diagnosis = store.open().why_not("kiln thermostat", loser, limit=1, now=NOW)
    assert (diagnosis.status, diagnosis.rank, diagnosis.outranked_by.id) == ("outranked", 2, winner)
    assert diagnosis.result.score == store.retrieve("kiln thermostat")["results"][1]["score"]
    assert diagnosis.fixes[-1].startswith("Ask with --limit 2: `memclaw --store ")
    assert store.open().why_not("kiln thermostat", loser, limit=2).status == "returned"


def test_dates_and_the_archive_are_named_as_causes(store):
    id, memory = store.note("a", "kiln"), store.open()
    assert memory.why_not("kiln", id, since=date(2026, 12, 2)).status == "outside-dates"
    memory.delete(id)
    assert f" restore {id}" in memory.why_not("kiln", id).fixes[0]


def test_a_fact_file_is_explained_not_refused(store):
    store.write("semantic/people.md", "- Orla: potter\n")
    memory = store.open()
    assert memory.why_not("Orla", "people").status == "returned"
    assert memory.why_not("Bramwell", "people").status == "no-match"


@pytest.mark.parametrize(
    "name", ["Kiln repair: day 2", "kiln repair day 2", "[[The firing]]", "Bisque", "It all broke"]
)
def test_a_title_stands_for_its_memory(store, name):
    store.note("other", "The kiln repair on day 2 of the firing. It all broke, the bisque too.")
    ids = {
        store.note("a", "Coils", summary="Kiln repair: day 2"): ("Kiln repair", "kiln repair"),
        store.note("b", "# The firing\n\nSlow", aliases=["Bisque"]): ("[[The", "Bisque"),
        store.note("2026-12-01_c", "It all broke"): ("It all",),
    }
    (meant,) = (id for id, openings in ids.items() if name.startswith(openings))
    assert store.open().why_not("glaze", name).id == meant
    assert store.json("why-not", "glaze", *name.split())["id"] == meant


def test_an_ambiguous_title_lists_the_candidates_in_view(store):
    ids = [store.note(name, name, summary="Weekly sync") for name in "ab"]
    hidden = store.note("c", "c", summary="Weekly sync", scope="client:acme")
    said = store.run("why-not", "kiln", "weekly sync", status=1).stderr
    assert "2 memories" in said and all(id in said for id in ids) and hidden not in said
    with pytest.raises(NotFoundError, match="No memory in view"):
        store.open().why_not("kiln", "weekly")


def crowd(store, count):
    """Notes that all have the word, in texts that grow longer and so score less."""

    def word(number):
        return "".join("bcdfghjklm"[int(digit)] + "a" for digit in str(number)) + "x"

    for number in range(count):
        filler = " ".join(word(number * 100 + at) for at in range(3 + number * 60 // count))
        store.note(f"n{number:04}", f"kiln {filler}")


def test_the_rank_far_outside_the_shortlist_is_the_true_one(store):
    crowd(store, 2300)
    memory = store.open()
    listed = [one.id for one in memory.retrieve("kiln", 1000, NOW, record=False).results]
    diagnosis = memory.why_not("kiln", listed[702], now=NOW)
    assert (diagnosis.status, diagnosis.rank) == ("outranked", 703)
    again = memory.retrieve("kiln", diagnosis.actions[-1].limit, NOW, record=False)
    assert listed[702] in [one.id for one in again.results]

    last = store.note("last", "kiln " + " ".join(f"zed{at}" for at in range(60)), weight=0.1)
    diagnosis = memory.why_not("kiln", last, now=NOW)
    assert (diagnosis.rank, diagnosis.actions[-1].kind) == (2301, "advice")


@pytest.mark.parametrize(
    ("query", "flags", "kind"),
    [
        ("skiff", [], " aliases add "),
        ("skiff", [], " update "),
        ('- Orla\'s "kiln" & leak; (now)', ["--limit", 1, "--weight", "tags=3"], " retrieve "),
        ("dory", ["--since", "2026-12-02", "--now", NOW.isoformat()], " retrieve "),
        ("dory", [], " restore "),
    ],
)
def test_each_printed_command_mends_the_miss(tmp_path, query, flags, kind):
    root, config = tmp_path / "Orla's & my notes", tmp_path / "other config.yaml"
    config.write_text("timezone: UTC\n")
    location, view = ("--store", root, "--config", config), ("--client", "Acme & Co")
    memclaw(*location, "init")
    scope = ("--scope", "client:Acme & Co")
    memclaw(*location, "remember", "Orla's kiln has a leak now", *scope)
    memclaw(*location, "remember", "A leak", "--summary", "Boat", "--tag", "dory", *scope,
            "--timestamp", "2026-12-01")  # fmt: skip
    (file,) = (path for path in root.glob("episodes/2026-12-01*") if "Boat" in path.read_text())
    if kind == " restore ":
        memclaw(*location, "delete", file.name, *view)
    shown = memclaw(*location, "why-not", query, file.name, *view, *flags).stdout
    assert "status     returned" not in shown
    (command,) = (one for one in commands_in(shown) if kind in one)
    printed = run_in_shell(command)
    if kind != " retrieve ":
        printed = memclaw(*location, "retrieve", query, *view).stdout
    assert file.name in printed and "dory" in file.read_text()


def test_a_command_for_the_usual_store_does_not_name_it():
    memclaw("remember", "It leaks", "--tag", "dory")
    shown = memclaw("why-not", "skiff", "It leaks").stdout
    assert commands_in(shown)[0] == "memclaw aliases add skiff dory"

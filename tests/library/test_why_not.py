import shlex
from datetime import date

from tests.support import NOW


def test_the_suggested_alias_mends_a_miss(store):
    id, memory = store.note("a", "It leaks", tags=["dory"]), store.open()
    diagnosis = memory.why_not("skiff", id)
    assert (diagnosis.status, diagnosis.missing) == ("no-match", ("skiff",))
    memory.add_aliases(*shlex.split(diagnosis.fixes[0].split("`")[1])[3:])
    assert memory.why_not("skiff", id).status == "returned"


def test_an_outranked_memory_is_told_by_whom(store):
    winner, loser = store.note("a", "kiln thermostat"), store.note("b", "kiln glaze")
    diagnosis = store.open().why_not("kiln thermostat", loser, limit=1, now=NOW)
    assert (diagnosis.status, diagnosis.rank, diagnosis.outranked_by.id) == ("outranked", 2, winner)
    assert diagnosis.result.score == store.retrieve("kiln thermostat")["results"][1]["score"]
    assert "Ask with --limit 2." in diagnosis.fixes


def test_dates_and_the_archive_are_named_as_causes(store):
    id, memory = store.note("a", "kiln"), store.open()
    assert memory.why_not("kiln", id, since=date(2026, 12, 2)).status == "outside-dates"
    memory.delete(id)
    assert f"memclaw restore {id}" in memory.why_not("kiln", id).fixes[0]


def test_a_fact_file_is_explained_not_refused(store):
    store.write("semantic/people.md", "- Orla: potter\n")
    memory = store.open()
    assert memory.why_not("Orla", "people").status == "returned"
    assert memory.why_not("Bramwell", "people").status == "no-match"

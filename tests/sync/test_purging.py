"""A purge holds on every device, whatever the others did with the words meanwhile."""

import json

import pytest

from tests.hosts.hooking import record
from tests.promises.traces import holders
from tests.sync.devices import level

SAID = "I live in Zanzibar.\nThe ferry leaves from the north pier at noon."


@pytest.fixture(params=["purger first", "other first"])
def settle(request, laptop, desktop):
    def settle():
        level(*((laptop, desktop) if request.param == "purger first" else (desktop, laptop)))
        assert holders(laptop, "zanzibar") == holders(desktop, "zanzibar") == []

    return settle


def test_an_edit_elsewhere_does_not_bring_a_memory_back(laptop, desktop, settle):
    id = laptop.note("zanzibar", "The ferry goes to Zanzibar")
    level(laptop, desktop)
    told = laptop.run("delete", "--purge", id).stderr
    assert "git history" in told and "memclaw sync --remote" in told
    desktop.memory.update(id, "The ferry goes to Zanzibar\n\nBring a hat.")
    settle()


def test_what_another_device_made_of_a_log_goes_too(laptop, desktop, settle):
    laptop.say(SAID)
    level(laptop, desktop)
    laptop.memory.forget("Zanzibar", purge=True)
    desktop.memory.consolidate(include_open=True)
    desktop.memory.briefing("midnight")
    settle()
    assert laptop.ids("pier")


@pytest.mark.parametrize("whole", [False, True])
def test_turns_added_elsewhere_stay(laptop, desktop, settle, whole):
    laptop.say(SAID)
    level(laptop, desktop)
    if whole:
        laptop.memory.delete(next(laptop.path.glob("logs/*.md")).name, purge=True)
    else:
        laptop.memory.forget("Zanzibar", purge=True)
    desktop.say(SAID, "The kiln thermostat drifts.")
    settle()
    assert laptop.ids("kiln")


def test_lines_of_a_note_that_both_changed(laptop, desktop, settle):
    id = laptop.note("trips", "Zanzibar in May.\nOslo in June.")
    level(laptop, desktop)
    laptop.memory.forget("Zanzibar", purge=True)
    desktop.note("trips", "Zanzibar in May.\nOslo in July.")
    settle()
    assert laptop.ids("July") and (laptop.path / id).exists()


def test_what_another_device_archived_goes_too(laptop, desktop, settle):
    laptop.say(SAID)
    id = laptop.note("trip", "A week in Zanzibar")
    level(laptop, desktop)
    laptop.memory.forget("Zanzibar", purge=True)
    desktop.memory.delete(id)
    desktop.memory.forget("Zanzibar")
    settle()


def test_saying_it_again_after_a_purge_is_a_new_memory(laptop, desktop):
    laptop.memory.delete(laptop.note("trip", "A week in Zanzibar"), purge=True)
    desktop.note("bus", "The bus goes to town")
    level(desktop, laptop)
    id = desktop.note("trip", "A week in Zanzibar")
    level(desktop, laptop)
    assert laptop.ids("Zanzibar") == [id]


def test_a_forget_is_restored_on_another_device(laptop, desktop):
    laptop.say(SAID)
    archived = laptop.memory.forget("Zanzibar").archived
    level(laptop, desktop)
    assert desktop.ids("Zanzibar") == []
    desktop.memory.restore(archived)
    level(desktop, laptop)
    assert laptop.ids("Zanzibar") and not (laptop.path / "purged.jsonl").exists()


def test_the_index_of_git_loses_a_name_that_was_archived_first(laptop):
    id = laptop.note("zanzibar/zanzibar", "A week away")
    laptop.sync()
    laptop.memory.delete(laptop.memory.delete(id), purge=True)
    assert holders(laptop, "zanzibar") == []


def test_a_line_that_the_purger_writes_again_stays(laptop, desktop):
    id = laptop.note("trips", "Zanzibar in May.\nOslo in June.\n\nRome in July.")
    level(laptop, desktop)
    laptop.memory.forget("Zanzibar", purge=True)
    laptop.note("trips", "Oslo in June.\nZanzibar in May.\n\nRome in July.")
    desktop.memory.update(id, tags=["travel"])
    level(laptop, desktop)
    assert "Zanzibar in May." in desktop.read(id)


def test_a_summary_that_was_made_elsewhere_meanwhile_goes(laptop, desktop, settle, home):
    (transcript := home / "s1.jsonl").write_text(said := record("u1", "user", SAID))
    desktop.memory.import_history("claude-code", transcript)
    level(desktop, laptop)
    laptop.memory.forget("Zanzibar", purge=True)
    summary = json.loads(record("u2", "user", "- They live in Zanzibar.\n- They take ferries."))
    transcript.write_text(said + json.dumps(summary | {"isCompactSummary": True}) + "\n")
    desktop.memory.import_history("claude-code", transcript)
    settle()
    assert holders(laptop, "take ferries")


def test_the_same_turn_on_other_lines_goes(laptop, desktop, settle, home):
    earlier, turn = record("u0", "user", "Good morning."), record("u1", "user", SAID)
    for device, text in ((laptop, turn), (desktop, earlier + turn)):
        (home / "s1.jsonl").write_text(text)
        device.memory.import_history("claude-code", home / "s1.jsonl")
    laptop.memory.forget("Zanzibar", purge=True)
    settle()
    assert laptop.ids("pier") and laptop.ids("morning")

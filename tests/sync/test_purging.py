"""A purge holds on every device, whatever the others did with the words meanwhile."""

import pytest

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

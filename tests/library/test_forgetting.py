import pytest

from memclaw import MemclawError, NotFoundError

LOG = "### user (2026-12-01 10:00)\n\nZyxomma hides\n\n### user (2026-12-01 11:00)\n\nkiln\n"
SOURCES = ["", "day_raw.md", "day_raw.md#L1-L3"]


def with_secret(store, source):
    store.note("other", "The ferry leaves at noon")
    if source:
        store.write("logs/processed/day_raw.md", LOG)
    return store.note("zyxomma", "The Zyxomma plan", tags=["zyxomma"], source=source)


def traces(store):
    paths = [path for path in store.path.rglob("*") if path.is_file()]
    return [p for p in paths if b"zyxomma" in p.name.encode() + p.read_bytes().lower()]


@pytest.mark.parametrize("source", SOURCES)
def test_restore_undoes_delete(store, source):
    id, memory = with_secret(store, source), store.open()
    before = store.files()
    archived = memory.delete(id)
    assert store.ids("zyxomma") == []
    assert memory.restore(archived) == id
    assert store.files() == before


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("archived_first", [False, True])
def test_purge_leaves_no_byte(store, source, archived_first):
    id, memory = with_secret(store, source), store.open()
    memory.retrieve("zyxomma ferry")
    memory.retrieve("zyxomma")
    if archived_first:
        memory.delete(id)
    memory.delete(id, purge=True)
    assert traces(store) == []
    assert store.ids("ferry") == ["episodes/other.md"]


def test_purge_takes_the_id_out_of_its_successor(store):
    id, memory = with_secret(store, ""), store.open()
    successor = memory.remember("The new plan", supersedes=[id, "other"])
    memory.delete(id, purge=True)
    assert traces(store) == []
    assert "supersedes: [episodes/other.md]\n" in store.read(successor)


def test_purge_takes_the_history_despite_an_archived_namesake(store):
    memory = store.open()
    memory.delete(store.note("plan", "An early draft"))
    id = store.note("plan", "Zyxomma")
    memory.retrieve("zyxomma")
    assert memory.delete(id, purge=True) == id
    assert traces(store) == []
    assert not any(content for name, content in store.files().items() if name.startswith("usage/"))


def test_lines_that_another_episode_stands_on_are_kept(store):
    id = with_secret(store, "day_raw.md#L1-L3")
    store.note("whole", "A day", source="day_raw.md")
    store.open().delete(id)
    assert store.read("logs/processed/day_raw.md") == LOG


def test_restore_overwrites_nothing(store):
    memory = store.open()
    memory.delete(store.note("a", "old"))
    id = store.note("a", "new")
    with pytest.raises(MemclawError, match="exists already"):
        memory.restore(id)
    assert store.read(id).endswith("new\n")


@pytest.mark.parametrize("name", ["Runbook North", "Runbook", "", "*", "../store/config.yaml"])
def test_a_near_name_changes_nothing(store, name):
    store.note("Runbook East", "east")
    store.note("Runbook West", "west")
    store.write("config.yaml", "")
    before, memory = store.files(), store.open()
    for call in (
        memory.show,
        memory.delete,
        memory.restore,
        lambda name: memory.delete(name, purge=True),
        lambda name: memory.remember("Edited", supersedes=[name]),
    ):
        with pytest.raises(NotFoundError):
            call(name)
    assert store.files() == before

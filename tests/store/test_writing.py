import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from memclaw import MemclawError, Memory, NotFoundError
from tests.support import NOW


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_everything_written_is_private(home):
    with Memory(home / "new") as memory:
        memory.init()
        memory.add_aliases("ferry", "boat")
        id = memory.remember("The ferry leaves at noon")
        memory.retrieve("ferry")
        memory.delete(memory.remember("A second thought"))
        paths = [memory.path, *memory.path.rglob("*")]
        modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    assert memory.path / id in paths
    assert modes == {(True, 0o700), (False, 0o600)}


def test_init_keeps_what_is_there(store):
    store.write("config.yaml", "timezone: Asia/Tokyo\n")
    assert "episodes/" in store.open().init()
    assert store.open().init() == []
    assert store.read("config.yaml") == "timezone: Asia/Tokyo\n"


def test_writers_with_one_title_lose_nothing(store):
    def save(number):
        with Memory(store.path) as memory:
            return memory.remember(f"Entry {number}", summary="Daily")

    with ThreadPoolExecutor(6) as pool:
        ids = list(pool.map(save, range(18)))
    assert [store.read(id).split()[-1] for id in ids] == list(map(str, range(18)))


def test_remembering_twice_saves_once(store):
    memory = store.open()
    assert len({memory.remember("Noon ferry", timestamp=NOW) for _ in range(2)}) == 1


def test_an_unreadable_namesake_does_not_stop_remembering(store):
    store.write("episodes/2026-12-25_noon-ferry.md", bytes(range(256)))
    assert store.open().remember("Noon ferry", timestamp=NOW).endswith("noon-ferry-2.md")


@pytest.mark.parametrize(
    "options",
    [{"text": " \n"}, {"type": "diary"}, {"scope": "mine"}, {"supersedes": ["nothing"]}],
)
def test_remember_refuses_bad_input(store, options):
    with pytest.raises(MemclawError):
        store.open().remember(**{"text": "Noon ferry"} | options)
    assert store.files() == {}


def test_editing_aliases_keeps_comments_and_line_ends(store):
    store.write("semantic/aliases.yaml", "# mine\r\nskiff:\r\n  - dory # old\r\nyawl: ketch\r\n")
    memory = store.open()
    memory.add_aliases("Skiff", "no", "small: boat")
    memory.remove_aliases("ketch")
    assert store.files()["semantic/aliases.yaml"] == (
        b'# mine\r\n# old\r\nskiff: [dory, "no", "small: boat"]\r\n'
    )
    with pytest.raises(NotFoundError, match="Did you mean skiff"):
        memory.remove_aliases("skif")


FACTS = "# Plans\r\n- Orla: orla@example.com\r\n- kiln:\r\n  owner: Bram\r\n  due: May\r\n"


@pytest.mark.parametrize(
    ("key", "gone"),
    [
        ("orla", "- Orla: orla@example.com\r\n"),
        ("kiln due", "  due: May\r\n"),
        ("kiln.owner", "  owner: Bram\r\n"),
        ("kiln", "- kiln:\r\n  owner: Bram\r\n  due: May\r\n"),
    ],
)
def test_delete_fact_removes_only_its_lines(store, key, gone):
    store.write("semantic/plans.md", FACTS)
    store.open().delete_fact("plans", key)
    assert store.files()["semantic/plans.md"] == FACTS.replace(gone, "").encode()


def test_delete_fact_takes_a_table_row_only_as_a_whole(store):
    head = "| Name | role | town |\n|-|-|-|\n"
    store.write("semantic/people.md", head + "| Orla | potter | Ys |\n")
    with pytest.raises(MemclawError, match="shares its line"):
        store.open().delete_fact("people", "Orla role")
    assert len(store.open().delete_fact("people", "Orla")) == 2
    assert store.read("semantic/people.md") == head


@pytest.mark.parametrize(("file", "key"), [("plans", "Orl"), ("../episodes/a.md", "Orla")])
def test_delete_fact_never_guesses(store, file, key):
    store.write("semantic/plans.md", FACTS)
    store.note("a", "- Orla: here")
    before = store.files()
    with pytest.raises(NotFoundError):
        store.open().delete_fact(file, key)
    assert store.files() == before

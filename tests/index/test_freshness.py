import os

import pytest

from memclaw.index.refresh import ALWAYS_SWEPT_FILES


def found(memory, query, **options):
    return [result.id for result in memory.retrieve(query, record=False, **options).results]


def age(*paths):
    for path in paths:
        os.utime(path, (1_700_000_000.5, 1_700_000_000.5))


@pytest.mark.parametrize("others", [0, ALWAYS_SWEPT_FILES + 1])
def test_an_open_memory_follows_changes_made_outside(store, others):
    age(*(store.write(f"episodes/bulk/{n}.md", f"Filler {n}") for n in range(others)))
    memory, folder = store.open(), store.path / "episodes"
    assert found(memory, "quince") == []

    store.note("a", "quince")
    assert found(memory, "quince") == ["episodes/a.md"]

    store.write("draft", "medlar").replace(folder / "a.md")
    assert (found(memory, "medlar"), found(memory, "quince")) == (["episodes/a.md"], [])

    (folder / "deep").mkdir()
    (folder / "a.md").rename(folder / "deep/b.md")
    age(folder, folder / "deep", folder / "deep/b.md")
    assert found(memory, "medlar") == ["episodes/deep/b.md"]

    # Edits in place leave the folder's time alone.
    age(store.write("episodes/deep/b.md", "A ripe\n\nmedlar"))
    assert memory.retrieve("medlar", record=False).results[0].quote.lines == (3, 3)
    store.write("episodes/deep/b.md", "damson")
    assert found(memory, "damson", thorough=bool(others)) == ["episodes/deep/b.md"]

    (folder / "deep/b.md").unlink()
    (folder / "deep").rmdir()
    assert found(memory, "damson") == []
    assert memory.status()["counts"]["memories"] == others


def test_an_edit_that_keeps_size_and_time_is_seen(store):
    memory = store.open()
    for word in ("quince", "medlar", "damson"):
        store.write("episodes/a.md", word)
        assert found(memory, word) == ["episodes/a.md"]

"""Nothing is lost: the lock that all writers share, and changes that are undone together."""

import threading

import pytest

from memclaw import MemclawError
from memclaw.store.files import (
    all_or_nothing,
    append,
    edit_text,
    locked,
    move,
    remove,
    remove_drafts,
    write_atomically,
)
from tests.support import held


def change_everything(root):
    append(root / "usage/a.jsonl", "more\n")
    append(root / "usage/new.jsonl", "first\n")
    edit_text(root / "one.md", str.upper)
    write_atomically(root / "one.md", "again")
    write_atomically(root / "new/new.md", "new")
    move(root / "two.md", root / "three.md")
    remove(root / "folder/four.md")
    remove(root / "folder")
    remove(root / "missing.md")


@pytest.fixture
def filled(store):
    for name in ("one.md", "two.md", "three.md", "folder/four.md", "folder/5.md", "usage/a.jsonl"):
        store.write(name, f"was {name}")
    return store


def test_an_exception_undoes_every_kind_of_change(filled):
    before, modified = filled.files(), (filled.path / "one.md").stat().st_mtime_ns
    with pytest.raises(KeyboardInterrupt), locked(filled.path), all_or_nothing():
        change_everything(filled.path)
        remove_drafts(filled.path)
        raise KeyboardInterrupt
    assert filled.files() == before
    assert (filled.path / "one.md").stat().st_mtime_ns == modified


def test_success_leaves_nothing_of_the_old_contents(filled):
    with locked(filled.path), all_or_nothing():
        change_everything(filled.path)
        with pytest.raises(KeyError), all_or_nothing():
            remove(filled.path / "one.md")
            raise KeyError
    assert filled.files() == {
        "new/new.md": b"new",
        "one.md": b"again",
        "three.md": b"was two.md",
        "usage/a.jsonl": b"was usage/a.jsonl\nmore\n",
        "usage/new.jsonl": b"first\n",
    }


@pytest.mark.parametrize("name", ["one.md", "two.md", "folder/four.md"])
def test_a_held_file_is_named_and_nothing_changes(filled, name):
    before = filled.files()
    with (
        held(filled.path / name),
        pytest.raises(MemclawError, match="Close it") as raised,
        locked(filled.path),
        all_or_nothing(),
    ):
        remove(filled.path / "three.md")
        change_everything(filled.path)
    assert str(raised.value).startswith(f"{filled.path / name}: ")
    assert filled.files() == before


def test_a_write_waits_for_the_lock_without_being_asked_to(filled):
    writer = threading.Thread(target=edit_text, args=(filled.path / "one.md", str.upper))
    with locked(filled.path), locked(filled.path / "folder/..", timeout=0):
        writer.start()
        writer.join(0.2)
        write_atomically(filled.path / "one.md", "first")
    writer.join()
    assert filled.read("one.md") == "FIRST"

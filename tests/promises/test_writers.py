"""Nothing is lost: the lock that all writers share, and changes that are undone together."""

import os
import subprocess
import sys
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
from tests.support import REPOSITORY, held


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


ON_A_FULL_DISK = """
import pathlib, resource, sys
from memclaw.store.files import all_or_nothing, append, locked
from tests.promises.test_writers import change_everything
root = pathlib.Path(sys.argv[1])
with locked(root), all_or_nothing():
    change_everything(root)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2, 2))
    append(root / "usage/other.jsonl", "only a part of this fits")
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot limit the size of a process's files")
def test_undoing_needs_no_room_on_the_disk(filled):
    before = filled.files()
    command = [sys.executable, "-B", "-c", ON_A_FULL_DISK, filled.path]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert "other.jsonl: cannot be written" in done.stderr.splitlines()[-1]
    assert filled.files() == before


def test_what_a_kill_leaves_is_cleared_away(filled):
    program = ON_A_FULL_DISK.replace("resource, ", "os, ").partition("    resource.")[0]
    command = [sys.executable, "-c", f"{program}    os._exit(9)", filled.path]
    assert subprocess.run(command, cwd=REPOSITORY).returncode == 9
    assert b"was one.md" in filled.files().values()
    remove_drafts(filled.path)
    assert [name for name in filled.files() if ".undo" in name] == []
    assert filled.read("one.md") == "again"

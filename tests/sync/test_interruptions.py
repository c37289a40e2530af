"""Races, writes in the middle of a sync, and kills."""

import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from memclaw.core.errors import MemclawError
from memclaw.store.files import locked
from memclaw.sync import run as syncing
from memclaw.sync.git import Git, Remote
from tests.sync.devices import MARKERS, level


def once_before(monkeypatch, owner, name, action):
    original = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.setattr(owner, name, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


def test_a_push_that_loses_a_race_is_tried_again(laptop, desktop, monkeypatch):
    ours, theirs = laptop.note("ferry", "At noon"), desktop.note("bus", "At one")
    once_before(monkeypatch, Remote, "push", desktop.sync)
    outcome = laptop.sync()
    assert (outcome["sent"], outcome["received"]) == ([ours], [theirs])


def test_a_refused_push_is_reported_and_made_up_for(laptop, remote):
    id = laptop.note("ferry", "At noon")
    (blocker := remote / "refs/heads/main.lock").touch()
    with pytest.raises(MemclawError, match="refused the push"):
        laptop.sync()
    blocker.unlink()
    assert laptop.sync()["sent"] == [id]


@pytest.mark.parametrize("moment", [(Remote, "fetch"), (syncing, "merge_trees"), (Remote, "push")])
def test_what_is_written_during_a_sync_survives(laptop, desktop, monkeypatch, moment):
    laptop.say("first")
    laptop.note("ferry", "At noon")
    level(laptop, desktop)
    desktop.say("second")
    desktop.note("ferry", "At dusk")
    desktop.sync()
    laptop.say("third")

    def write():
        laptop.say("fourth")
        laptop.note("ferry", "At dawn")
        with pytest.raises(MemclawError, match="sync lock"), ThreadPoolExecutor() as rival:
            rival.submit(locked(laptop.path, "sync", 0).__enter__).result()

    once_before(monkeypatch, *moment, write)
    laptop.sync()
    level(laptop, desktop)
    assert desktop.turns() == ["first", "fourth", "second", "third"]
    assert desktop.ids("dawn")
    assert desktop.ids("dusk") or moment[1] == "push"  # by then it is the version that is edited


class Killed(BaseException):
    pass


def test_a_sync_that_is_cut_off_at_any_write_is_finished_by_the_next(
    laptop, desktop, new_device, remote, tmp_path, monkeypatch
):
    laptop.say("first")
    laptop.say("We decided to sell the boat.", conversation="other")
    laptop.note("ferry", "At noon")
    level(laptop, desktop)
    for device, word in ((laptop, "dawn"), (desktop, "dusk")):
        device.say(word)
        device.note("ferry", f"At {word}")
    log = next(path for path in desktop.path.glob("logs/*") if "boat" in path.read_text())
    desktop.write(f"logs/processed/{log.name}", log.read_bytes())
    log.unlink()
    desktop.sync()
    replace, results = os.replace, []
    for step in itertools.count():
        shutil.copytree(laptop.path, tmp_path / f"copy{step}")
        device, writes = new_device(f"copy{step}"), itertools.count()
        device.remote = shutil.copytree(remote, tmp_path / f"remote{step}")

        def replace_and_die(*paths, writes=writes, step=step):
            replace(*paths)
            if next(writes) == step:
                raise Killed

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace_and_die)
            try:
                device.sync()
                break
            except Killed:
                pass
        assert not any(marker in data for data in device.shared().values() for marker in MARKERS)
        device.sync()
        results.append(device.shared())
    assert len(results) > 4
    assert all(result == device.shared() for result in results)


@pytest.mark.parametrize(
    "lock",
    ["HEAD", "config", "packed-refs", "refs/heads/main", "refs/remotes/origin/main", "index"],
)
def test_the_locks_of_a_killed_git_do_not_block_a_sync(laptop, desktop, monkeypatch, lock):
    monkeypatch.setattr("memclaw.sync.git.STALE_LOCK_SECONDS", 0.1)
    laptop.note("ferry", "At noon")
    level(laptop, desktop)
    ours, theirs = laptop.note("tram", "At two"), desktop.note("bus", "At one")
    desktop.sync()
    left = laptop.write(f".git/{lock}.lock", "")
    outcome = laptop.sync()
    assert (outcome["sent"], outcome["received"]) == ([ours], [theirs])
    assert left.exists() == (lock == "index")  # which may be that of the user's own git


def test_a_sync_killed_while_git_creates_the_repository_recovers(laptop):
    laptop.write(".git/HEAD", "ref: refs/heads/main\n")
    os.utime(laptop.write(".git/config.lock", ""), (0, 0))
    id = laptop.note("ferry", "At noon")
    assert laptop.sync()["sent"] == [id]


def test_a_sync_killed_while_it_pushes_into_a_folder_recovers(laptop, remote, monkeypatch):
    id, run = laptop.note("ferry", "At noon"), Git.run

    def die_in_push(git, *arguments, **options):
        if arguments[0] == "push":
            (lock := remote / "refs/heads/main.lock").touch()
            os.utime(lock, (0, 0))
            raise Killed
        return run(git, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Git, "run", die_in_push)
        laptop.sync()
    assert laptop.sync()["sent"] == [id]

"""A project's memories follow its repository, and no other repository inherits them."""

import json
import os
import shutil
import subprocess

import pytest

from memclaw import Memory
from memclaw.store.projects import claim_project, path_in_project, project_of
from tests.support import Store

ALDER, BIRCH = "git@example.com:alder/api.git", "git@example.com:birch/api.git"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def git(folder, *arguments):
    options = ["user.name=t", "user.email=t@example.com", "protocol.file.allow=always"]
    command = ["git", *(word for option in options for word in ("-c", option)), *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def repository(folder, origin=None, *, commits=True, message="Begin"):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    if commits:
        git(folder, "commit", "--allow-empty", "-m", message)
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder


def clone(source, folder, origin=None):
    git(source, "clone", source, folder)
    if origin:
        git(folder, "remote", "set-url", "origin", origin)
    return folder


def delete(folder):
    for file in folder.rglob("*"):
        file.chmod(0o700)
    shutil.rmtree(folder)


def save(store, folder, text="The rebate is 12 percent"):
    with Memory(store.path, cwd=folder) as memory:
        memory.remember(text, scope="project")


def look(store, folder):
    """ "seen", "hidden", or "named" if it is hidden and the miss says whose it is."""
    with Memory(store.path, cwd=folder) as memory:
        found = memory.retrieve("rebate", record=False)
    if found.results:
        return "seen"
    return "named" if "--project api`" in " ".join(found.warnings) else "hidden"


@needs_git
@pytest.mark.parametrize("commits", [True, False])
@pytest.mark.parametrize("origin", [ALDER, None])
def test_memories_follow_a_move_and_the_old_path_inherits_nothing(store, tmp_path, origin, commits):
    old = repository(tmp_path / "api", origin, commits=commits)
    before = {path: path.stat().st_mtime_ns for path in old.rglob("*")}
    save(store, old)
    assert {path: path.stat().st_mtime_ns for path in old.rglob("*")} == before
    new = old.rename(tmp_path / "ledger")
    old.mkdir()
    assert (look(store, new), look(store, old)) == ("seen", "named")
    repository(old, commits=commits, message="Another")
    save(store, old, "The kiln is hot")
    assert (look(store, new), look(store, old)) == ("seen", "named")

    other_disk = shutil.copytree(new, tmp_path / "disk/books")
    delete(new)
    assert look(store, other_disk) == "seen"


@needs_git
@pytest.mark.parametrize("commits", [True, False])
@pytest.mark.parametrize("origins", [(ALDER, BIRCH), (ALDER, None), (None, BIRCH), (None, None)])
def test_each_repository_at_a_reused_path_is_a_new_project(store, tmp_path, origins, commits):
    folder = repository(tmp_path / "api", origins[0], commits=commits)
    save(store, folder)
    names = {"api"}
    for origin in (origins[1], None):
        delete(folder)
        repository(folder, origin, commits=commits)
        assert look(store, folder) == "named"
        names.add(claim_project(store.path, str(folder)))
    assert len(names) == 3


@needs_git
def test_an_origin_may_come_late_change_and_be_spelt_in_any_way(store, tmp_path):
    folder = tmp_path / "api"
    folder.mkdir()
    save(store, folder)
    assert look(store, repository(folder)) == "seen"
    save(store, folder)
    git(folder, "remote", "add", "origin", BIRCH)
    assert look(store, early := clone(folder, tmp_path / "early/api", BIRCH)) == "seen"
    save(store, folder)
    git(folder, "remote", "set-url", "origin", ALDER)
    assert (look(store, folder), look(store, early)) == ("seen", "named")
    save(store, folder)
    fresh = clone(folder, tmp_path / "fresh")
    assert look(store, fresh) == "seen"
    delete(folder)
    for url in ("https://ana@Example.com/alder/api/", "ssh://git@example.com:2222/alder/api.git"):
        git(fresh, "remote", "set-url", "origin", url)
        assert look(store, fresh) == "seen"
    assert look(store, clone(fresh, folder, ALDER)) == "seen"


@needs_git
def test_worktrees_belong_and_forks_copies_submodules_and_twins_do_not(store, tmp_path):
    folder, twin = repository(tmp_path / "api"), repository(tmp_path / "twin/api")
    save(store, folder)
    git(folder, "worktree", "add", tmp_path / "fix")
    git(folder, "submodule", "add", repository(tmp_path / "lib", message="Lib"), "lib")
    assert look(store, tmp_path / "fix") == "seen"
    assert look(store, clone(folder, tmp_path / "fork", BIRCH)) == "named"
    assert look(store, shutil.copytree(folder, tmp_path / "copy")) == "named"
    assert look(store, twin) != "seen" and look(store, folder / "lib") == "hidden"
    save(store, folder / "lib", "The rebate is rounded here")
    assert project_of(store.path, str(folder.rename(tmp_path / "moved") / "lib")) == "lib"


@needs_git
def test_a_clone_in_place_of_a_plain_folder_is_new_until_it_is_joined(store, tmp_path):
    (folder := tmp_path / "api").mkdir()
    save(store, folder)
    clone(repository(tmp_path / "other"), folder, BIRCH)
    assert look(store, folder) == "named"
    name = claim_project(store.path, str(folder))
    store.write("projects.jsonl", store.read("projects.jsonl").replace(name, "api"))
    assert look(store, folder) == "seen"


@needs_git
def test_a_second_device_knows_a_clone_and_a_restored_backup_but_no_namesake(store, tmp_path):
    folder = repository(tmp_path / "api")
    save(store, folder)
    device = Store(shutil.copytree(store.path, tmp_path / "device"))
    backup = shutil.copytree(folder, tmp_path / "backup/api", copy_function=shutil.copyfile)
    later = (folder / ".git/description").stat().st_mtime + 60.5
    os.utime(backup / ".git/description", (later, later))
    delete(folder)
    assert look(device, backup) == "seen"
    assert look(device, repository(tmp_path / "b/api", message="Another")) == "named"


@needs_git
@pytest.mark.parametrize(("origin", "sight"), [(ALDER, "seen"), (BIRCH, "named")])
def test_a_name_that_two_devices_gave_to_two_repositories_is_neithers(
    store, tmp_path, origin, sight
):
    device = Store(tmp_path / "device")
    here, there = repository(tmp_path / "a/api", ALDER), repository(tmp_path / "b/api", origin)
    save(store, here), save(device, there)
    store.write("projects.jsonl", store.read("projects.jsonl") + device.read("projects.jsonl"))
    assert (look(store, here), look(store, there)) == (sight, sight)
    name = claim_project(store.path, str(here))
    store.write("projects.jsonl", store.read("projects.jsonl").replace(name, "api"))
    save(store, here)
    assert (look(store, here), look(store, there)) == ("seen", sight)


@needs_git
@pytest.mark.parametrize("remote", ["", "example.com/2222/alder/api"])
def test_an_earlier_releases_entry_keeps_its_memories_and_learns_to_move(store, tmp_path, remote):
    folder = repository(tmp_path / "api", "ssh://git@example.com:2222/alder/api.git")
    entry = {"name": "api", "root": os.path.realpath(folder), "remote": remote}
    store.write("projects.jsonl", json.dumps(entry) + "\n")
    store.note("rebate", "The rebate is 12 percent.", scope="project:api")
    assert look(store, folder) == "seen"
    save(store, folder)
    git(folder, "remote", "remove", "origin")
    assert look(store, folder.rename(tmp_path / "ledger")) == "seen"
    assert json.loads(store.read("projects.jsonl").splitlines()[0]) == entry


@pytest.mark.parametrize(
    "saved",
    [
        lambda line: line.encode(),
        lambda line: f"{line}\r\n".encode("utf-8-sig"),
        lambda line: line.encode("utf-16"),
        lambda line: f'{{"name": "x", "root": "/x"}}{line}\n'.encode(),
        lambda line: f'[1]\n{{"name": 7}}\n{{"na\n{line[:-8]}'.encode(),
        lambda line: f'{{"name": "y", "stamp": "soon", "birth": "@x"}}\n{line}'.encode(),
    ],
)
def test_a_file_as_editors_and_crashes_leave_it_keeps_every_claim(store, tmp_path, saved):
    first, namesake = tmp_path / "api", tmp_path / "other/api"
    first.mkdir(), namesake.mkdir(parents=True)
    save(store, first)
    store.write("projects.jsonl", saved(store.read("projects.jsonl").strip()))
    save(store, namesake, "The kiln is hot")
    assert (look(store, first), look(store, namesake)) == ("seen", "hidden")
    with Memory(store.path, cwd=namesake) as memory:
        assert memory.retrieve("kiln").results


@pytest.mark.parametrize(
    ("usual", "others"),
    [
        (r"Q:\shop", [r"\\?\Q:\shop", "//?/q:/Shop/", "q:/shop"]),
        (r"\\localhost\none\shop", [r"\\?\UNC\localhost\none\shop"]),
    ],
)
def test_windows_spellings_of_a_folder_are_one_project(store, usual, others):
    assert claim_project(store.path, usual) == "shop"
    for other in others:
        assert claim_project(store.path, other) == "shop"
    assert path_in_project(rf"{usual}\src\a.py", others[0]) == "src/a.py"
    assert store.read("projects.jsonl").count("\n") == 1

"""Repositories in every state, unhelpful git settings, and what must stay private."""

import json
import os
import socket
import subprocess

import pytest

from memclaw.core.errors import MemclawError
from tests.support import memclaw
from tests.sync.devices import bare_repository, ever_committed, git, level

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs links, modes or shell scripts")


def commit_by_hand(folder):
    git(folder, "add", "--force", ".")
    git(folder, "commit", "-m", "By hand")


def test_a_new_device_gets_the_store_and_a_second_sync_changes_nothing(laptop, remote, tmp_path):
    id = laptop.note("ferry", "The ferry leaves at noon")
    assert laptop.sync()["sent"] == [id]
    new = tmp_path / "new" / "store"
    done = memclaw("--store", new, "sync", "--remote", remote, "--json")
    assert json.loads(done.stdout)["received"] == [id]
    assert os.name == "nt" or (new / id).stat().st_mode & 0o777 == 0o600
    tip = git(remote, "rev-parse", "HEAD")
    assert "Already level" in memclaw("--store", new, "sync").stdout
    assert laptop.memory.sync()["sent"] == []
    assert git(remote, "rev-parse", "HEAD") == tip
    assert git(new, "status", "--porcelain") == ""
    assert "git history" in laptop.run("delete", id, "--purge").stderr


def test_the_remotes_branch_is_used_by_clones_and_repositories_made_by_hand(laptop, tmp_path):
    remote = bare_repository(tmp_path / "other.git", "trunk")
    first = laptop.note("ferry", "The ferry leaves at noon")
    git(laptop.path, "init", "--initial-branch=mine")
    git(laptop.path, "remote", "add", "origin", remote)
    commit_by_hand(laptop.path)
    assert laptop.memory.sync()["branch"] == "trunk"
    for name, options in (("clone", []), ("unchecked", ["--no-checkout"])):
        git(tmp_path, "clone", *options, remote, name)
        memclaw("--store", tmp_path / name, "sync")
        assert (tmp_path / name / first).exists()
    assert git(remote, "log", "--format=%s").endswith("By hand\n")


def test_an_enclosing_repository_is_left_alone(laptop, remote, tmp_path, monkeypatch):
    git(tmp_path, "init")
    git(tmp_path, "remote", "add", "origin", remote)
    laptop.note("ferry", "The ferry leaves at noon")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(tmp_path / ".git"))
        with pytest.raises(MemclawError, match="sync --remote URL"):
            laptop.memory.sync()
        laptop.sync()
    assert git(tmp_path, "for-each-ref") == ""


@posix_only
def test_global_settings_change_no_byte_and_run_no_hook(laptop, desktop, home, remote):
    (home / "hooks").mkdir()
    for name in ("pre-commit", "pre-push", "reference-transaction", "post-index-change"):
        (home / "hooks" / name).write_text("#!/bin/sh\nexit 1\n")
        (home / "hooks" / name).chmod(0o755)
    git(remote, "config", "core.hooksPath", os.devnull)
    (home / ".gitconfig").write_text(
        f"[core]\nautocrlf = true\nhooksPath = {home}/hooks\n[commit]\ngpgSign = true\n"
        "[push]\ngpgSign = true\n[user]\nuseConfigOnly = true\n"
    )
    files = {"episodes/a.md": b"one\r\ntwo\n", "episodes/ü [b].md": "drei\r\n".encode("utf-16")}
    for name, content in files.items():
        laptop.write(name, content)
    level(laptop, desktop)
    assert desktop.shared() == files


def test_private_files_stay_out_even_if_they_were_committed(laptop, remote):
    id = laptop.note("ferry", "The ferry leaves at noon")
    private = (
        "config.yaml team.json .env journal/a.jsonl index/a.md episodes/.0123.tmp skills/a/key"
    )
    for name in private.split():
        laptop.write(name, "{}")
    git(laptop.path, "init")
    commit_by_hand(laptop.path)
    assert "were not pushed" in laptop.sync()["warnings"][0]
    (laptop.path / ".gitignore").unlink()
    commit_by_hand(laptop.path)
    laptop.sync()
    assert ever_committed(remote) == {id, ".gitignore", ".gitattributes"}
    assert all((laptop.path / name).exists() for name in private.split())


@posix_only
def test_only_memories_arrive(laptop, desktop, remote):
    id = desktop.note("ferry", "The ferry leaves at noon")
    for name in ("config.yaml", "team.json", "README.md", "episodes/run.sh"):
        desktop.write(name, "{}")
    (desktop.path / "episodes/link.md").symlink_to("../config.yaml")
    git(desktop.path, "init")
    commit_by_hand(desktop.path)
    git(desktop.path, "push", remote, "HEAD:refs/heads/main")
    assert "config.yaml" in laptop.sync()["warnings"][0]
    assert list(laptop.shared()) == [id]
    assert not (laptop.path / "config.yaml").exists()
    listed = git(remote, "ls-tree", "-r", "--name-only", "HEAD").split()
    assert listed == ["README.md", id, "episodes/link.md", "episodes/run.sh"]


@posix_only
def test_a_users_own_repository_keeps_its_other_files(laptop, desktop, remote):
    laptop.note("ferry", "The ferry leaves at noon")
    own = (".gitignore", "README.md", "episodes/map.png", "journal/monday.md", "tools/tidy.sh")
    for name in own:
        laptop.write(name, "/index\n/.locks\n")
    (laptop.path / "tools/tidy.sh").chmod(0o755)
    (laptop.path / "latest").symlink_to("episodes")
    git(laptop.path, "init", "--initial-branch=main")
    git(laptop.path, "remote", "add", "origin", remote)
    commit_by_hand(laptop.path)
    git(laptop.path, "push", "origin", "main")
    before = set(git(remote, "ls-tree", "-r", "HEAD").splitlines())
    id = desktop.note("bus", "The bus leaves at one")
    assert desktop.sync()["warnings"] == laptop.sync()["warnings"] == []
    (added,) = set(git(remote, "ls-tree", "-r", "HEAD").splitlines()) ^ before
    assert added.endswith(id)
    assert git(laptop.path, "status", "--porcelain") == ""

    laptop.write("README.md", "Rewritten by hand")
    git(laptop.path, "rm", "episodes/map.png")
    git(laptop.path, "commit", "--all", "-m", "Tidy")
    desktop.note("tram", "The tram leaves at two")
    desktop.sync()
    assert laptop.sync()["warnings"] == []
    assert git(remote, "show", "HEAD:README.md") == "Rewritten by hand"
    assert git(laptop.path, "status", "--porcelain") == ""


def test_the_markers_of_a_pull_by_hand_are_not_sent(laptop, desktop, remote):
    id = laptop.note("ferry", "The ferry leaves at noon")
    level(laptop, desktop)
    laptop.note("ferry", "The ferry leaves at dawn")
    laptop.sync()
    desktop.note("ferry", "The ferry leaves at dusk")
    git(desktop.path, "commit", "--all", "-m", "By hand")
    with pytest.raises(subprocess.CalledProcessError):
        git(desktop.path, "pull", "--no-rebase", "origin", "main")
    with pytest.raises(MemclawError, match="merge or rebase is unfinished"):
        desktop.sync()
    git(desktop.path, "merge", "--abort")
    level(desktop, laptop)
    assert [conflict["path"] for conflict in laptop.memory.status()["conflicts"]] == [id]


def test_a_key_that_only_a_merge_commit_added_is_not_sent(laptop, remote):
    laptop.note("ferry", "The ferry leaves at noon")
    laptop.sync()
    git(laptop.path, "switch", "--create", "side")
    git(laptop.path, "commit", "--allow-empty", "-m", "Aside")
    git(laptop.path, "switch", "main")
    git(laptop.path, "merge", "--no-ff", "--no-commit", "side")
    laptop.write("team.json", "{}")
    git(laptop.path, "add", "--force", "team.json")
    git(laptop.path, "commit", "-m", "Merge")
    laptop.note("bus", "The bus leaves at one")
    assert "were not pushed" in laptop.sync()["warnings"][0]
    assert "team.json" not in ever_committed(remote)


@posix_only
def test_a_link_is_neither_followed_nor_taken_for_a_deletion(laptop, desktop, home):
    id = laptop.note("ferry", "The ferry leaves at noon")
    laptop.sync()
    (laptop.path / "episodes").rename(home / "elsewhere")
    (laptop.path / "episodes").symlink_to(home / "elsewhere")
    assert laptop.sync()["warnings"] == ["episodes: is a link. It is not synced."]
    assert desktop.sync()["received"] == [id]
    desktop.note("bus", "The bus leaves at one")
    desktop.sync()
    with pytest.raises(MemclawError, match="episodes: is a link"):
        laptop.sync()
    assert os.listdir(home / "elsewhere") == ["ferry.md"]


def test_another_projects_repository_is_refused(laptop, desktop, remote):
    desktop.write("main.c", "int main;")
    git(desktop.path, "init")
    commit_by_hand(desktop.path)
    git(desktop.path, "push", remote, "HEAD:refs/heads/main")
    with pytest.raises(MemclawError, match="left alone"):
        laptop.sync()
    assert ever_committed(remote) == {"main.c"}


def test_an_address_is_never_taken_for_an_option(laptop, home):
    with pytest.raises(MemclawError, match="not the address"):
        laptop.memory.sync("--upload-pack=true")
    assert laptop.memory.sync(bare_repository(home / "-odd.git").name)["branch"] == "main"


def test_an_unreachable_remote_costs_nothing_and_shows_no_password(laptop, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    laptop.sync()
    id = laptop.note("ferry", "The ferry leaves at noon")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://ada:swordfish@127.0.0.1:{refusing.getsockname()[1]}/memory.git"
        errors = laptop.run("sync", "--remote", url, status=1).stderr
    assert "cannot be reached" in errors
    assert "swordfish" not in errors
    assert laptop.memory.sync()["sent"] == [id]


def test_a_missing_git_is_named(laptop, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MemclawError, match="needs the program git"):
        laptop.sync()

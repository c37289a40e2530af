"""Names the project that a folder belongs to.

A project is its git repository, or else the folder itself. The first one to store a memory
keeps its plain folder name, noted in projects.jsonl; an unrelated namesake gets a suffix.
"""

from __future__ import annotations

import json
import os
import posixpath
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memclaw.core.scopes import normal_scope
from memclaw.store.files import append, locked
from memclaw.text.encoding import well_formed

PROJECTS_FILE = "projects.jsonl"


class Project(NamedTuple):
    name: str
    root: str
    remote: str = ""


def project_of(store: Path, folder: str) -> str | None:
    """Writes nothing. The home folder and the file system's root are no project."""
    project = _identify(folder)
    return _resolve(store, project)[0] if project else None


def claim_project(store: Path, folder: str) -> str | None:
    """Like project_of, and reserves the name for this project."""
    project = _identify(folder)
    if project is None:
        return None
    name, is_claimed = _resolve(store, project)
    if not is_claimed:
        with locked(store, "projects"):
            name, is_claimed = _resolve(store, project)
            if not is_claimed:
                claim = project._replace(name=name)._asdict()
                append(store / PROJECTS_FILE, json.dumps(claim, ensure_ascii=False) + "\n")
    return name


def repository_root(folder: str) -> str | None:
    """The top of the work tree that holds `folder`. A repository of dotfiles does not count."""
    home = os.path.realpath(os.path.expanduser("~"))
    while folder != home and folder != os.path.dirname(folder):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None


def branch_of(folder: str) -> str | None:
    """Empty for a detached HEAD, and None where no HEAD tells."""
    work_tree = os.path.isdir(folder) and repository_root(os.path.realpath(folder))
    head = _read(os.path.join(_git_folder(work_tree), "HEAD")).strip() if work_tree else ""
    # A repository in the reftable format keeps a placeholder there.
    if not head or head.endswith("/.invalid"):
        return None
    return head.partition("refs/heads/")[2]


def path_in_project(path: str, folder: str) -> str | None:
    """With slashes, from the top of the project that `folder` is in. None for a file outside it.

    Both may be another system's. Without a folder, the file's own repository is the project.
    """
    path = _with_slashes(path)
    if not re.match(r"/|~/|[a-z]:/", path):
        path = posixpath.join(_with_slashes(folder), path)
    elif not folder:
        folder = posixpath.dirname(path)
    path = posixpath.normpath(path)
    if not folder:
        return None if path == "." or path.startswith("../") else path
    exists = os.path.isdir(folder)
    for place in (folder, os.path.realpath(folder)) if exists else (folder,):
        top = _with_slashes((exists and repository_root(place)) or place).rstrip("/") + "/"
        if path.startswith(top):
            return re.sub(r"^\.claude/worktrees/[^/]+/", "", path.removeprefix(top))
    return None


def _with_slashes(path: str) -> str:
    path = path.replace("\\", "/").replace("\0", "")
    return path[0].lower() + path[1:] if path[1:3] == ":/" else path


def _resolve(store: Path, project: Project) -> tuple[str, bool]:
    claims = _claims(store)
    for claim in claims:
        if claim.root == project.root or (claim.remote and claim.remote == project.remote):
            return claim.name, True
    if any(claim.name == project.name for claim in claims):
        suffix = zlib.crc32((project.remote or project.root).encode())
        return f"{project.name}-{suffix:08x}", False
    return project.name, False


def _claims(store: Path) -> list[Project]:
    claims = []
    for line in _read(os.path.join(store, PROJECTS_FILE)).split("\n"):
        with suppress(ValueError, TypeError):
            claims.append(Project(**json.loads(line)))
    return claims


def _identify(folder: str) -> Project | None:
    folder = folder.replace("\0", "")
    remote = ""
    if os.path.isdir(folder):
        folder = os.path.realpath(folder)
        if work_tree := repository_root(folder):
            git_folder = _shared_git_folder(work_tree)
            remote = _origin(_read(os.path.join(git_folder, "config")))
            is_hidden = os.path.basename(git_folder).startswith(".")
            folder = os.path.dirname(git_folder) if is_hidden else git_folder
    # An imported transcript may name a folder of another system.
    base = folder.replace("\\", "/").rstrip("/").rpartition("/")[2].removesuffix(".git")
    name = normal_scope("".join(char for char in base if char.isprintable()))[:100]
    if not name or name.endswith(":") or folder == os.path.realpath(os.path.expanduser("~")):
        return None
    return Project(name, well_formed(folder), remote)


def _git_folder(work_tree: str) -> str:
    """A worktree's .git is a file that points to it."""
    pointer = _read(os.path.join(work_tree, ".git")).removeprefix("gitdir:").strip()
    return os.path.join(work_tree, pointer.replace("\0", "") or ".git")


def _shared_git_folder(work_tree: str) -> str:
    """The folder that a worktree shares with all its siblings."""
    git_folder = _git_folder(work_tree)
    shared = _read(os.path.join(git_folder, "commondir")).strip()
    return os.path.realpath(os.path.join(git_folder, shared))


def _origin(git_config: str) -> str:
    """Host and path of the remote, alike for SSH and HTTPS, and without credentials."""
    section = git_config.partition('[remote "origin"]')[2].partition("\n[")[0]
    for line in section.split("\n"):
        key, _, url = line.partition("=")
        if key.strip() == "url":
            address = url.strip().rpartition("://")[2].rpartition("@")[2]
            return address.replace(":", "/").rstrip("/").removesuffix(".git").lower()
    return ""


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except (OSError, ValueError):
        return ""


def working_directory() -> str:
    """Empty if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return ""

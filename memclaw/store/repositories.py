"""What a git repository's own files say about it. Nothing here runs git, or writes."""

from __future__ import annotations

import os
import re

from memclaw.core.records import NamedTuple


class Repository(NamedTuple):
    """`root` is the main work tree, or the git folder of a submodule or a bare repository."""

    root: str
    # The origin, then the same as earlier releases spelt it. Empty without an origin.
    origins: tuple[str, ...]
    # Its other remotes, and where it was cloned from.
    relatives: tuple[str, ...]
    # The time and inode of a file that git writes once. A move keeps both, and a copy does not.
    stamp: str
    # The commit and second of the reflog's first entry. A copy keeps them, and a clone does not.
    birth: str
    is_clone: bool


def repository_at(folder: str) -> Repository | None:
    if not (work_tree := repository_root(folder)):
        return None
    git_folder = _shared_git_folder(work_tree)
    is_hidden = os.path.basename(git_folder).startswith(".")
    urls = _remote_urls(_read(os.path.join(git_folder, "config")))
    origin = urls.pop("origin", "")
    entry, _, action = _read(os.path.join(git_folder, "logs", "HEAD"), 2000).partition("\t")
    born = re.match(r"\w+ (\w{16}).* (\d+) [+-]\d+", entry)
    cloned = re.match(r"clone: from (.+)", action)
    others = [*urls.values(), *(cloned.groups() if cloned else ())]
    return Repository(
        os.path.dirname(git_folder) if is_hidden else git_folder,
        _addresses(origin) if origin else (),
        tuple(address for url in others for address in _addresses(url)),
        stamp_of(git_folder),
        "@".join(born.groups()) if born else "",
        bool(cloned),
    )


def stamp_of(git_folder: str) -> str:
    """An inode alone would not do, since a deleted repository's is given to the next one."""
    try:
        status = os.stat(os.path.join(git_folder, "description"))
    except (OSError, ValueError):
        return ""
    return f"{status.st_mtime_ns}:{status.st_ino}"


def plain_path(path: str) -> str:
    r"""Without the prefix of Windows' long paths: \\?\C:\shop is C:\shop."""
    path = path.replace("\0", "")
    if path[:4].replace("/", "\\") not in ("\\\\?\\", "\\\\.\\"):
        return path
    if path[4:8].lower() in ("unc\\", "unc/"):
        return path[:2] + path[8:]
    return path[4:] if path[5:6] == ":" else path


def repository_root(folder: str) -> str | None:
    """The top of the work tree that holds `folder`. A repository of dotfiles does not count."""
    folder, home = plain_path(folder), os.path.realpath(os.path.expanduser("~"))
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


def _git_folder(work_tree: str) -> str:
    """A worktree's .git is a file that points to it."""
    pointer = _read(os.path.join(work_tree, ".git")).removeprefix("gitdir:").strip()
    return os.path.join(work_tree, pointer.replace("\0", "") or ".git")


def _shared_git_folder(work_tree: str) -> str:
    """The folder that a worktree shares with all its siblings."""
    git_folder = _git_folder(work_tree)
    shared = _read(os.path.join(git_folder, "commondir")).strip()
    return os.path.realpath(os.path.join(git_folder, shared))


def _remote_urls(git_config: str) -> dict[str, str]:
    urls: dict[str, str] = {}
    for section in git_config.split('[remote "')[1:]:
        name, _, lines = section.partition("\n[")[0].partition('"]')
        for line in lines.split("\n"):
            key, _, url = line.partition("=")
            if key.strip() == "url":
                urls.setdefault(name, url.strip().strip('"'))
    return urls


def _addresses(url: str) -> tuple[str, ...]:
    """Host and path, alike for SSH and HTTPS and without credentials; then with the port."""
    _, scheme, address = url.rpartition("://")
    address = address.rpartition("@")[2]
    host, slash, path = address.partition("/")
    name, _, port = host.rpartition(":")
    plain = name + slash + path if scheme and port.isdigit() else address
    plain = plain.replace(":/", "/").removesuffix("/.git")
    return tuple(
        one.replace(":", "/").rstrip("/").removesuffix(".git").lower() for one in (plain, address)
    )


def _read(path: str, most: int = -1) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(most).removeprefix("\ufeff")
    except (OSError, ValueError):
        return ""

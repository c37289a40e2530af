"""The remote `origin`: setting it, finding its branch, fetching and pushing."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from memclaw.core.errors import InvalidValueError
from memclaw.sync.git import Git, GitError, SyncError, without_credentials

LISTING_TIMEOUT_SECONDS = 60.0
NO_REMOTE = "has no remote to sync with. Name one with `memclaw sync --remote URL`."

_HEADS = "refs/heads/"


def checked_url(url: str) -> str:
    """A folder is made absolute, since git runs in the store."""
    url = url.strip()
    if url and os.path.exists(folder := os.path.expanduser(url)):
        return os.path.abspath(folder)
    if not url or url.startswith("-") or not url.isprintable():
        raise InvalidValueError(
            f"{without_credentials(url)!r} is not the address of a git repository. "
            "Give a URL such as git@example.com:me/memory.git, or an existing folder."
        )
    return url


class Remote:
    def __init__(self, git: Git, new_url: str | None) -> None:
        """A new address is saved only once it has answered."""
        self._git = git
        saved = git.answer("config", "--local", "remote.origin.url")
        if not (url := new_url or saved):
            raise SyncError(f"{git.root} {NO_REMOTE}")
        self._url, self.shown = url, without_credentials(url)
        has_own_ssh = {"GIT_SSH", "GIT_SSH_COMMAND"} & git.environment.keys()
        if not has_own_ssh and not git.answer("config", "core.sshCommand"):
            git.environment["GIT_SSH_COMMAND"] = "ssh -o BatchMode=yes -o ConnectTimeout=30"
        self._name = "origin" if url == saved else url
        self.branch = ""

    def save(self) -> None:
        if self._name != "origin":
            self._git.run("config", "--local", "--replace-all", "remote.origin.url", self._url)
            self._git.run(
                "config",
                "--replace-all",
                "remote.origin.fetch",
                f"+{_HEADS}*:{self._tracking('*')}",
            )
            self._name = "origin"

    def fetch(self) -> str | None:
        """The newest commit of the remote's default branch; None while the remote is empty."""
        try:
            branches, default = self._branches()
            if not branches:
                self.branch = self.branch or self._unborn_branch()
                return None
            preferred = (default, self.branch, "main", "master", min(branches))
            self.branch = next(name for name in preferred if name in branches)
            tracking = self._tracking(self.branch)
            if self._git.resolve(tracking) == branches[self.branch]:
                return branches[self.branch]
            options = ("--quiet", "--no-tags", "--no-recurse-submodules")
            self._git.run("fetch", *options, "--", self._name, f"+{_HEADS}{self.branch}:{tracking}")
        except GitError as error:
            raise self.failure("cannot be reached", error) from None
        return self._git.resolve(tracking)

    def push(self, commit: str) -> None:
        options = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        self._git.run("push", *options, "origin", f"{commit}:{_HEADS}{self.branch}")

    def failure(self, problem: str, error: GitError) -> SyncError:
        return SyncError(
            f"{self.shown}: the remote {problem} ({error.cause}). Nothing is lost. Check the "
            "address, the network, and that git may push there without asking for a password."
        )

    def _branches(self) -> tuple[dict[str, str], str]:
        listing = self._git.run(
            "ls-remote", "--symref", "--", self._name, timeout=LISTING_TIMEOUT_SECONDS
        )
        branches, default = {}, ""
        for line in listing.decode("utf-8", "replace").splitlines():
            target, _, name = line.partition("\t")
            if name == "HEAD" and target.startswith("ref: "):
                default = target.removeprefix(f"ref: {_HEADS}")
            elif name.startswith(_HEADS) and not target.startswith("ref: "):
                branches[name.removeprefix(_HEADS)] = target
        return branches, default

    def _unborn_branch(self) -> str:
        """Only a clone learns which branch an empty remote expects."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                self._git.run("clone", "--quiet", "--bare", "--template=", "--", self._url, folder)
                head = self._git.run("symbolic-ref", "HEAD", repository=Path(folder))
            except GitError:
                return "main"
        return head.decode("utf-8", "replace").strip().removeprefix(_HEADS)

    @staticmethod
    def _tracking(branch: str) -> str:
        return f"refs/remotes/origin/{branch}"

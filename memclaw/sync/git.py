"""Runs git on the store's own repository, out of reach of the user's hooks and of any prompt."""

from __future__ import annotations

import hashlib
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from memclaw.core.errors import InvalidValueError, SyncError
from memclaw.store.files import failing_clearly, make_folder, remove, write_atomically
from memclaw.store.usage import device_name
from memclaw.sync.paths import MAX_SYNCED_BYTES, is_synced
from memclaw.text.encoding import legacy_encoding_at
from memclaw.text.secrets import redact

TIMEOUT_SECONDS = 900.0
LISTING_TIMEOUT_SECONDS = 60.0
STALE_LOCK_SECONDS = 5.0
NO_REMOTE = "has no remote to sync with. Name one with `memclaw sync --remote URL`."

_HEADS = "refs/heads/"
_TRACKING = "refs/remotes/origin/"
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreCase=false",
    "core.protectNTFS=false",  # a name from another system stays in the tree; git writes no file
    "core.askPass=",
    "gc.autoDetach=false",
    "log.showSignature=false",
    "log.showRoot=true",
    "push.gpgSign=false",
    "remote.origin.mirror=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
# Set when memclaw runs inside a git hook; they would lead to that other repository.
_OTHER_REPOSITORY = re.compile(
    r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|.*OBJECT_DIRECTOR.*|QUARANTINE.*)"
)
_CHATTER = re.compile(r"(?m)^(?:hint:.*|fatal: |Please make sure .*|and the repository exists.*)")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


class GitError(SyncError):
    def __init__(self, root: Path, command: str, cause: str) -> None:
        words = _CHATTER.sub("", cause).split()
        self.cause = without_credentials(" ".join(words))[:600].rstrip(".")
        super().__init__(
            f"{root}: git {command} failed ({self.cause}). Check the free disk space, and that "
            "`git status` works in that folder."
        )


def without_credentials(text: str) -> str:
    """Each match runs to the end of its word, so that no word is searched twice."""
    return redact(re.sub(r"(?<=://)\S*", lambda address: _bare(address[0]), text))


def _bare(address: str) -> str:
    """Without its user, its password and its query. Git puts an address in quotes."""
    return re.sub(r"\?[^']*", "", address.rpartition("@")[2])


class Git:
    def __init__(self, root: Path) -> None:
        program = shutil.which("git")
        if not program:
            raise SyncError("Syncing needs the program git. Install it, and put it on the PATH.")
        self.root, self._program = root, program
        inherited = {k: v for k, v in os.environ.items() if not _OTHER_REPOSITORY.fullmatch(k)}
        self.environment = inherited | _NO_PROMPTS | {"LC_ALL": "C"}
        for role in ("AUTHOR", "COMMITTER"):
            self.environment[f"GIT_{role}_NAME"] = "memclaw"
            self.environment[f"GIT_{role}_EMAIL"] = f"{device_name()}@memclaw.invalid"

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        index: Path | None = None,
        repository: Path | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> bytes:
        settings = (part for setting in _SETTINGS for part in ("-c", setting))
        place = {"GIT_DIR": str(repository or self.root / ".git")}
        place |= {"GIT_INDEX_FILE": str(index)} if index else {}
        if arguments[0] in ("init", "clone"):
            place = {}
        try:
            process = subprocess.Popen(
                [self._program, *settings, *arguments],
                cwd=self.root,
                env=self.environment | place,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # without a terminal, ssh cannot ask for anything
            )
        except OSError as error:
            raise GitError(self.root, arguments[0], str(error)) from error
        with process:
            try:
                output, errors = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                _stop(process)
                raise GitError(self.root, arguments[0], f"no answer in {timeout:g} s") from None
            except KeyboardInterrupt:
                _stop(process)
                raise
        if process.returncode:
            raise GitError(self.root, arguments[0], errors.decode("utf-8", "replace"))
        return output

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).decode("utf-8", "replace").strip()

    def answer(self, *arguments: str) -> str | None:
        """For questions that git answers with a silent failure when there is no such thing."""
        try:
            return self.text(*arguments)
        except GitError as error:
            if error.cause:
                raise
            return None

    def resolve(self, name: str) -> str | None:
        return self.answer("rev-parse", "--quiet", "--verify", name)

    @cached_property
    def folder(self) -> Path:
        return Path(self.text("rev-parse", "--absolute-git-dir"))

    def prepare(self) -> None:
        """Creates the repository, or mends what a killed git left. Needs the sync lock."""
        own = self.root / ".git"
        remove_stale_locks(self.folder if own.is_file() else own)
        if not own.is_file() and not all((own / name).exists() for name in ("HEAD", "objects")):
            with failing_clearly(own):
                make_folder(own)
            self.run("init", "--quiet", "--template=")

    def set_index(self, commit: str) -> None:
        """Never takes index.lock, since one left by a kill could not be told from that of a
        `git commit` which waits for its editor. Only `git status` needs the index."""
        with suppress(GitError, OSError):
            self.run("read-tree", commit, index=(draft := self.folder / "memclaw-index"))
            if not (self.folder / "index.lock").exists():
                draft.replace(self.folder / "index")


def remove_stale_locks(repository: Path) -> None:
    """Git holds these for an instant, so one that stays has lost its process."""
    patterns = ("*.lock", "packed-refs.new", "refs/**/*.lock", "logs/**/*.lock", "reftable/*.lock")
    locks = [path for one in patterns for path in repository.glob(one) if path.name != "index.lock"]
    latest = time.time() + STALE_LOCK_SECONDS
    for lock in locks:
        with suppress(FileNotFoundError):
            taken = lock.stat().st_mtime
            while lock.stat().st_mtime == taken:
                if time.time() > min(latest, taken + STALE_LOCK_SECONDS):
                    remove(lock)
                    break
                time.sleep(0.05)


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.terminate()
        else:
            os.killpg(process.pid, signal.SIGTERM)  # ssh goes too, and git removes its lock files


# The id of each file's content, by path.
Tree = dict[str, str]


class Objects:
    """Content that is added stays in memory until a tree needs it."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self.legacy_encoding = legacy_encoding_at(git.root)
        self._algorithm = git.answer("config", "--local", "extensions.objectFormat") or "sha1"
        self._content: dict[str, bytes] = {}
        self._stored: set[str] = set()
        self._listed: dict[str, Tree] = {}

    def has(self, blob: str) -> bool:
        return blob in self._stored or blob in self._content

    def add(self, content: bytes) -> str:
        framed = b"blob %d\0" % len(content) + content
        blob = hashlib.new(self._algorithm, framed, usedforsecurity=False).hexdigest()
        self._content[blob] = content
        return blob

    def read(self, blob: str) -> bytes:
        self.load([blob])
        return self._content[blob]

    def load(self, blobs: Iterable[str]) -> None:
        """Many at once, since each call starts a process."""
        if not (wanted := sorted({blob for blob in blobs if blob not in self._content})):
            return
        replies = io.BytesIO(self._git.run("cat-file", "--batch", stdin="\n".join(wanted).encode()))
        for blob in wanted:
            size = replies.readline().split()[-1]
            if not size.isdigit():
                raise GitError(self._git.root, "cat-file", f"the object {blob} is missing")
            self._content[blob] = replies.read(int(size) + 1)[:-1]

    def files(self, revision: str | None) -> Tree:
        """Takes an id, not a ref. Links, submodules and oversized files are listed without one."""
        if not revision:
            return {}
        if revision not in self._listed:
            listing = self._git.run("ls-tree", "-rlz", "--full-tree", revision)
            entries = listing.decode("utf-8", "surrogateescape").split("\0")[:-1]
            self._listed[revision] = dict(map(_path_and_blob, entries))
            self._stored.update(self._listed[revision].values())
        return dict(self._listed[revision])

    def write_tree(self, files: Tree, like: str | None = None) -> str:
        """What is unchanged from the commit `like` keeps its entry: a mode, a link, a submodule."""
        changed = differing(self.files(like), files)
        if new := set(files.values()) - self._stored:
            contents = (self._content[blob] for blob in new)
            stream = b"".join(b"blob\ndata %d\n%b\n" % (len(data), data) for data in contents)
            self._git.run("fast-import", "--quiet", stdin=stream)
            self._stored |= new
        no_blob = "0" * 2 * hashlib.new(self._algorithm, usedforsecurity=False).digest_size
        entries = [f"0 {no_blob}\t{path}\0" for path in changed if path not in files]
        entries += [f"100644 {files[path]}\t{path}\0" for path in changed if path in files]
        with tempfile.TemporaryDirectory() as folder:
            run = partial(self._git.run, index=Path(folder, "index"))
            run("read-tree", like or "--empty")
            listing = "".join(entries).encode("utf-8", "surrogateescape")
            run("update-index", "-z", "--index-info", stdin=listing)
            return run("write-tree").decode().strip()


def _path_and_blob(entry: str) -> tuple[str, str]:
    details, _, path = entry.partition("\t")
    mode, _, blob, size = details.split()
    is_plain = mode.startswith("100") and size.isdigit() and int(size) <= MAX_SYNCED_BYTES
    return path, blob if is_plain else ""


def synced_part(files: Tree) -> Tree:
    return {path: blob for path, blob in files.items() if blob and is_synced(path)}


def differing(one: Tree, other: Tree) -> list[str]:
    return sorted({path for path, _ in one.items() ^ other.items()})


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
        # The git that receives a push into a folder is our child, and may have died with us.
        self._unfinished_push = git.folder / "memclaw-pushing"
        folder = git.root / url.removeprefix("file://")
        if self._unfinished_push.exists() and os.path.isdir(folder):
            remove_stale_locks(folder / ".git" if (folder / ".git").is_dir() else folder)

    def save(self) -> None:
        if self._name != "origin":
            self._git.run("config", "--local", "--replace-all", "remote.origin.url", self._url)
            refspec = f"+{_HEADS}*:{_TRACKING}*"
            self._git.run("config", "--replace-all", "remote.origin.fetch", refspec)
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
            tracking = _TRACKING + self.branch
            if self._git.resolve(tracking) == branches[self.branch]:
                return branches[self.branch]
            options = ("--quiet", "--no-tags", "--no-recurse-submodules")
            self._git.run("fetch", *options, "--", self._name, f"+{_HEADS}{self.branch}:{tracking}")
        except GitError as error:
            raise self.failure("cannot be reached", error) from None
        return self._git.resolve(tracking)

    def push(self, commit: str) -> None:
        options = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        write_atomically(self._unfinished_push, "", durable=False)
        self._git.run("push", *options, "origin", f"{commit}:{_HEADS}{self.branch}")
        remove(self._unfinished_push)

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

"""Reads and writes git's objects with plumbing, which applies no filter and touches no file."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from memclaw.sync.git import Git, GitError
from memclaw.sync.paths import MAX_SYNCED_BYTES, is_synced

# The id of each file's content, by path.
Tree = dict[str, str]


class Objects:
    """Content that is added stays in memory until a tree needs it."""

    def __init__(self, git: Git) -> None:
        self._git = git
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

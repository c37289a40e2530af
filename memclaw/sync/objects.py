"""Reads and writes git's objects with plumbing, which applies no filter and touches no file."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import Iterable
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
        """Links, submodules and oversized files are listed without an id."""
        listing = self._git.run("ls-tree", "-rlz", "--full-tree", revision) if revision else b""
        files = {}
        for entry in listing.decode("utf-8", "surrogateescape").split("\0")[:-1]:
            details, _, path = entry.partition("\t")
            mode, _, blob, size = details.split()
            is_plain = mode.startswith("100") and size.isdigit() and int(size) <= MAX_SYNCED_BYTES
            files[path] = blob if is_plain else ""
        self._stored.update(files.values())
        return files

    def write_tree(self, files: Tree) -> str:
        if new := set(files.values()) - self._stored:
            contents = (self._content[blob] for blob in new)
            stream = b"".join(b"blob\ndata %d\n%b\n" % (len(data), data) for data in contents)
            self._git.run("fast-import", "--quiet", stdin=stream)
            self._stored |= new
        entries = "".join(f"100644 {blob}\t{path}\0" for path, blob in sorted(files.items()))
        with tempfile.TemporaryDirectory() as folder:
            index = Path(folder, "index")
            self._git.run(
                *("-c", "core.protectNTFS=false", "update-index", "-z", "--index-info"),
                stdin=entries.encode(),
                index=index,
            )
            return self._git.run("write-tree", index=index).decode().strip()


def synced_part(files: Tree) -> Tree:
    return {path: blob for path, blob in files.items() if blob and is_synced(path)}


def differing(one: Tree, other: Tree) -> list[str]:
    return sorted({path for path, _ in one.items() ^ other.items()})

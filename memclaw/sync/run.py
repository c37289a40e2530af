"""One sync: fetch, merge in memory, bring the result into the store, push."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memclaw.core.errors import FileError, SyncError
from memclaw.core.records import NamedTuple
from memclaw.store.files import locked, write_atomically
from memclaw.store.layout import MEMORY_FOLDERS, TOMBSTONES_FILE, is_markdown
from memclaw.store.tombstones import Tombstone, parse_tombstones
from memclaw.store.usage import device_name
from memclaw.sync.git import (
    NO_REMOTE,
    Git,
    GitError,
    Objects,
    Remote,
    Tree,
    checked_url,
    differing,
    synced_part,
)
from memclaw.sync.merge import merge_trees
from memclaw.sync.paths import (
    GIT_FILES,
    is_furniture,
    is_private,
    is_set_up,
    is_synced,
    open_conflicts,
)
from memclaw.sync.work_tree import WorkTree
from memclaw.text.encoding import decode

MAX_ATTEMPTS = 8

# While a merge is being written: the store as it was, the remote's files, and the commit that the
# store is to become.
_THEIRS = "refs/memclaw/theirs"
_BEFORE, _AFTER = "refs/memclaw/before", "refs/memclaw/after"
_OPERATIONS = ("MERGE_HEAD", "rebase-merge", "rebase-apply")


class Unheard(NamedTuple):
    """Purges that only one side of a merge knew of."""

    tombstones: list[Tombstone]
    # The files in which the other side had a part, each with the text that the knowing side had.
    mixed: dict[str, str]
    # The other side's files that the merge changed, with the text that they had.
    earlier: dict[str, str]


# Also takes the ids that another device removed for good. It clears what this device still holds.
Forget = Callable[[list[str], list[Unheard]], None]


def sync(root: Path, url: str | None = None, forget: Forget | None = None) -> dict[str, Any]:
    git = Git(root)
    if url is not None:
        url = checked_url(url)
    elif not is_set_up(root):
        raise SyncError(f"{root} {NO_REMOTE}")
    with locked(root, "sync"):
        git.prepare()
        # A `git pull` by hand may have left conflict markers, which must not reach other devices.
        is_under_way = any((git.folder / name).exists() for name in _OPERATIONS)
        if is_under_way or git.text("ls-files", "--unmerged"):
            raise SyncError(
                f"{root}: a git merge or rebase is unfinished. Finish or abort it, as "
                "`git status` there explains, then sync again."
            )
        return _Sync(git, Remote(git, url), forget).run()


def untrack_removed(root: Path) -> None:
    """Git's index holds the names of files and folders as plain text."""
    with suppress(SyncError):
        if is_set_up(root) and (names := (git := Git(root)).run("ls-files", "--deleted", "-z")):
            git.run("update-index", "--force-remove", "-z", "--stdin", stdin=names)
            git.run("write-tree")  # drops the folders that are left empty


class _Sync:
    def __init__(self, git: Git, remote: Remote, forget: Forget | None) -> None:
        self._git, self._remote, self._root = git, remote, git.root
        self._forget = forget
        self._objects = Objects(git)
        self._store = WorkTree(git.root, self._objects)
        self._received: set[str] = set()
        self._has_replayed = False
        self._warnings: list[str] = []

    def run(self) -> dict[str, Any]:
        if (after := self._git.resolve(_AFTER)) and (before := self._git.resolve(_BEFORE)):
            theirs = self._objects.files(self._git.resolve(_THEIRS))
            self._land(self._objects.files(before), after, theirs)
        tip = self._remote.fetch()
        for attempt in range(1, MAX_ATTEMPTS + 1):
            commit, sent = self._merge(tip)
            if self._has_replayed:
                commit, sent = self._merge(tip)
            try:
                if commit != tip:
                    self._remote.push(commit)
                break
            except GitError as error:
                time.sleep(random.uniform(0, 0.1 * attempt))  # so that rivals fall out of step
                refused_at, tip = tip, self._remote.fetch()
                if attempt == MAX_ATTEMPTS or (tip == refused_at and attempt > 1):
                    raise self._remote.failure("refused the push", error) from None
        with suppress(GitError):  # or every version of a growing log would stay a whole copy
            self._git.run("gc", "--auto", "--quiet")
        return {
            "remote": self._remote.shown,
            "branch": self._remote.branch,
            "sent": sent,
            "received": sorted(self._received),
            "conflicts": open_conflicts(self._root),
            "warnings": list(dict.fromkeys((*self._warnings, *self._store.warnings()))),
        }

    def _merge(self, tip: str | None) -> tuple[str, list[str]]:
        """Returns the commit to publish, which the store now holds, and the paths it changes."""
        git, objects = self._git, self._objects
        published = objects.files(tip)
        theirs = synced_part(published)
        self._check_remote(published, theirs)
        self._remote.save()
        head = git.resolve("HEAD")
        ancestor = git.answer("merge-base", head, tip) if head and tip else None
        base, last = synced_part(objects.files(ancestor)), synced_part(objects.files(head))
        if not any((self._root / folder).exists() for folder in MEMORY_FOLDERS):
            # A clone without a checkout has not deleted its memories.
            base = {path: blob for path, blob in base.items() if (self._root / path).exists()}
        self._store.scan(last)  # does the reading, so that the locks are held only briefly
        with self._store.held_still():
            ours = self._store.scan(last)
        merged = merge_trees(objects, base, ours, theirs)
        commit = self._commit(merged, head, tip, ancestor)
        if not head:
            git.run("symbolic-ref", "HEAD", f"refs/heads/{self._remote.branch}")
        if merged != ours:
            self._update_refs(f"update {_BEFORE} {objects.write_tree(ours)}")
            self._update_refs(f"update {_THEIRS} {objects.write_tree(theirs)}")
            self._update_refs(f"update {_AFTER} {commit}")
            self._land(ours, commit, theirs)
        elif commit != head:
            self._finish(commit)
        self._store.save_cache(merged)
        return commit, differing(theirs, merged)

    def _check_remote(self, published: Tree, theirs: Tree) -> None:
        """Memories are never pushed to what looks like another project's repository."""
        private = list(filter(is_private, published))
        others = [path for path in published if not (is_private(path) or is_furniture(path))]
        if others and not theirs:
            raise SyncError(
                f"{self._remote.shown} holds {_named(others)} and no memories, so it was left "
                "alone. Give `memclaw sync --remote` an empty repository, or one with a store."
            )
        if private:
            self._warnings.append(
                f"The remote held {_named(private)}, which must stay on one device. That is now "
                "only in its history; replace any key or token that it holds."
            )
        if unfit := [path for path in others if is_synced(path) and path not in theirs]:
            self._warnings.append(f"Links or too large, and left on the remote: {_named(unfit)}.")

    def _commit(self, merged: Tree, head: str | None, tip: str | None, ancestor: str | None) -> str:
        """One that holds `merged`. It is `tip` or `head` if either does already."""
        parents = self._parents(head, tip, ancestor)
        files = self._other_files(head if head in parents else ancestor, tip, ancestor) | merged
        for commit in filter(None, (tip, head if parents == [head] else None)):
            if files == self._objects.files(commit):
                return commit
        options = [part for parent in parents for part in ("-p", parent)]
        tree, message = self._objects.write_tree(files, like=tip), f"Sync {device_name()}"
        return self._git.text("commit-tree", "--no-gpg-sign", *options, "-m", message, tree)

    def _parents(self, head: str | None, tip: str | None, ancestor: str | None) -> list[str]:
        published = [tip] if tip else []
        if not head or head == ancestor:
            return published
        if self._is_fit_to_publish(head, tip):
            return [head] if tip == ancestor else [head, *published]
        kept = f"refs/memclaw/unpublished/{head[:12]}"
        self._update_refs(f"update {kept} {head}")
        self._warnings.append(
            "Earlier commits in this store hold files that memclaw does not sync, so they were "
            f"not pushed. The files are untouched, and the commits are kept as {kept}."
        )
        return published

    def _is_fit_to_publish(self, head: str, tip: str | None) -> bool:
        """A push takes history along, and a commit made by hand may hold a key."""
        options = ("-z", "-c", "--format=", "--name-only", "--no-renames", "--diff-filter=d")
        names = self._git.text("log", *options, f"{tip}..{head}" if tip else head, "--")
        return all(is_synced(path) or is_furniture(path) for path in names.split("\0") if path)

    def _other_files(self, head: str | None, tip: str | None, ancestor: str | None) -> Tree:
        """What is not memclaw's stays as the user committed it, on the remote or here."""
        base, ours, files = map(self._objects.files, (ancestor, head, tip))
        for path in differing(base, ours):
            if files.get(path) == base.get(path):
                files.pop(path, None)
                if ours.get(path):
                    files[path] = ours[path]
        memories = synced_part(files)
        files = {p: blob for p, blob in files.items() if p not in memories and not is_private(p)}
        # Our .gitignore would hide the new files of a repository that is more than a store.
        if all(map(is_furniture, files)):
            return {name: self._objects.add(content) for name, content in GIT_FILES.items()} | files
        return files

    def _land(self, before: Tree, commit: str, theirs: Tree) -> None:
        """Merges once more, with what was written since `before`. So it can also be resumed."""
        after = synced_part(self._objects.files(commit))
        self._objects.load(after[path] for path in differing(before, after) if path in after)
        for _ in range(MAX_ATTEMPTS):
            with self._store.held_still():
                present = self._store.scan(before)
                if self._store.change(present, merge_trees(self._objects, before, present, after)):
                    break
        else:
            raise SyncError(f"{self._root}: files keep changing. Sync again in a moment.")
        self._received.update(differing(before, after))
        unheard = [
            Unheard(
                sorted(purges),
                self._texts(knowing, differing(knowing, after)),
                self._texts(other, differing(other, after)),
            )
            for knowing, other in ((before, theirs), (theirs, before))
            if (purges := self._purges_in(knowing) - self._purges_in(other))
        ]
        gone = _gone_for_good(before, after)
        if self._forget and (gone or unheard):
            # A failure stops the sync, which then neither spreads the words nor counts as done.
            self._forget(gone, unheard)
            self._has_replayed = True
        self._finish(commit)

    def _purges_in(self, tree: Tree) -> set[Tombstone]:
        content = self._objects.read(blob) if (blob := tree.get(TOMBSTONES_FILE)) else b""
        return {one for one in parse_tombstones(content) if one.files or one.lines or one.logs}

    def _texts(self, tree: Tree, paths: list[str]) -> dict[str, str]:
        """That of a file which is missing or unreadable is empty."""
        objects, texts = self._objects, dict.fromkeys(paths, "")
        objects.load(tree[path] for path in paths if path in tree)
        for path in texts.keys() & tree.keys():
            with suppress(FileError):
                texts[path] = decode(objects.read(tree[path]), path, objects.legacy_encoding).text
        return texts

    def _finish(self, commit: str) -> None:
        self._update_refs(
            f"update HEAD {commit}", *(f"delete {ref}" for ref in (_AFTER, _BEFORE, _THEIRS))
        )
        for name, content in GIT_FILES.items():
            if name in self._objects.files(commit) and not os.path.lexists(self._root / name):
                write_atomically(self._root / name, content)
        self._git.set_index(commit)

    def _update_refs(self, *commands: str) -> None:
        self._git.run("update-ref", "--stdin", stdin="".join(f"{c}\n" for c in commands).encode())


def _gone_for_good(before: Tree, after: Tree) -> list[str]:
    """The ids of the episodes and logs that were removed, not archived, moved or renamed."""
    arrived = after.keys() - before.keys()
    names, blobs = {path.rpartition("/")[2] for path in arrived}, {after[path] for path in arrived}
    ids = (
        path.removeprefix("archive/")
        for path in before.keys() - after.keys()
        if is_markdown(path) and path.rpartition("/")[2] not in names and before[path] not in blobs
    )
    return sorted({id for id in ids if id.startswith(("episodes/", "logs/"))})


def _named(paths: list[str]) -> str:
    return ", ".join(map(ascii, paths[:5])) + " and more" * (len(paths) > 5)

"""One sync: fetch, merge in memory, bring the result into the store, push."""

from __future__ import annotations

import random
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from memclaw.store.layout import MEMORY_FOLDERS
from memclaw.store.usage import device_name
from memclaw.store.writing import failing_clearly, locked, make_folder, write_atomically
from memclaw.sync.git import Git, GitError, SyncError
from memclaw.sync.merging import merge_trees
from memclaw.sync.objects import Objects, Tree, differing, synced_part
from memclaw.sync.paths import GIT_FILES, is_front_page, is_set_up, is_synced, open_conflicts
from memclaw.sync.remote import NO_REMOTE, Remote, checked_url
from memclaw.sync.work_tree import WorkTree

MAX_ATTEMPTS = 8

# While a merge is being written: the store as it was, and the commit that it is to become.
_BEFORE, _AFTER = "refs/memclaw/before", "refs/memclaw/after"


def sync(root: Path, url: str | None = None) -> dict[str, Any]:
    git = Git(root)
    if url is not None:
        url = checked_url(url)
    elif not is_set_up(root):
        raise SyncError(f"{root} {NO_REMOTE}")
    with locked(root, "sync"):
        if not (root / ".git").is_file() and not (root / ".git" / "HEAD").exists():
            with failing_clearly(root / ".git"):
                make_folder(root / ".git")
            git.run("init", "--quiet", "--template=")
        return _Sync(git, Remote(git, url)).run()


class _Sync:
    def __init__(self, git: Git, remote: Remote) -> None:
        self._git, self._remote, self._root = git, remote, git.root
        self._objects = Objects(git)
        self._store = WorkTree(git.root, self._objects)
        self._received: set[str] = set()
        self._warnings: list[str] = []

    def run(self) -> dict[str, Any]:
        if (after := self._git.resolve(_AFTER)) and (before := self._git.resolve(_BEFORE)):
            self._land(self._objects.files(before), after)
        tip = self._remote.fetch()
        for attempt in range(1, MAX_ATTEMPTS + 1):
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
        self._check_strays(published, theirs)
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
        files = merged | {name: objects.add(content) for name, content in GIT_FILES.items()}
        files |= {path: blob for path, blob in published.items() if blob and is_front_page(path)}
        commit = tip if tip and files == published else self._commit(files, head, tip, ancestor)
        if not head:
            git.run("symbolic-ref", "HEAD", f"refs/heads/{self._remote.branch}")
        if merged != ours:
            self._update_refs(f"update {_BEFORE} {objects.write_tree(ours)}")
            self._update_refs(f"update {_AFTER} {commit}")
            self._land(ours, commit)
        elif commit != head:
            self._finish(commit)
        self._store.save_cache(merged)
        return commit, differing(theirs, merged)

    def _check_strays(self, published: Tree, theirs: Tree) -> None:
        strays = [p for p in published if not (p in theirs or p in GIT_FILES or is_front_page(p))]
        if not strays:
            return
        named = ", ".join(map(ascii, strays[:5])) + " and more" * (len(strays) > 5)
        is_store = theirs or published.get(".gitignore") == self._objects.add(
            GIT_FILES[".gitignore"]
        )
        if not is_store and not all(p.startswith(("config.yaml", "index/")) for p in strays):
            raise SyncError(
                f"{self._remote.shown} holds {named} and no memories, so it was left alone. "
                "Give `memclaw sync --remote` an empty repository, or one that holds a store."
            )
        self._warnings.append(
            f"The remote held {named}, which memclaw does not sync. They are now only in its "
            "history; replace any key that is among them."
        )

    def _commit(self, files: Tree, head: str | None, tip: str | None, ancestor: str | None) -> str:
        parents = [tip] if tip else []
        if head and head != ancestor:
            if self._is_fit_to_publish(head, tip):
                parents = [head] if tip == ancestor else [head, *parents]
            else:
                kept = f"refs/memclaw/unpublished/{head[:12]}"
                self._update_refs(f"update {kept} {head}")
                self._warnings.append(
                    "Earlier commits in this store hold files that memclaw does not sync, so "
                    f"they were not pushed. They are kept as {kept}."
                )
        if head and parents == [head] and files == self._objects.files(head):
            return head
        options = [part for parent in parents for part in ("-p", parent)]
        tree, message = self._objects.write_tree(files), f"Sync {device_name()}"
        return self._git.text("commit-tree", "--no-gpg-sign", *options, "-m", message, tree)

    def _is_fit_to_publish(self, head: str, tip: str | None) -> bool:
        """A push takes history along, and a commit made by hand may hold a key."""
        options = ("-z", "-m", "--format=", "--name-only", "--no-renames", "--diff-filter=d")
        names = self._git.text("log", *options, f"{tip}..{head}" if tip else head, "--")
        paths = filter(None, names.split("\0"))
        return all(is_synced(path) or path in GIT_FILES or is_front_page(path) for path in paths)

    def _land(self, before: Tree, commit: str) -> None:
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
        self._finish(commit)

    def _finish(self, commit: str) -> None:
        self._update_refs(f"update HEAD {commit}", f"delete {_AFTER}", f"delete {_BEFORE}")
        for name, content in GIT_FILES.items():
            if not (self._root / name).is_symlink() and not (self._root / name).exists():
                write_atomically(self._root / name, content)
        with suppress(GitError):  # only `git status` needs the index, and an editor may hold it
            self._git.run("read-tree", commit)

    def _update_refs(self, *commands: str) -> None:
        self._git.run("update-ref", "--stdin", stdin="".join(f"{c}\n" for c in commands).encode())

"""Merges two trees in memory. It always succeeds, and never writes a conflict marker."""

from __future__ import annotations

from collections import defaultdict

from memclaw.capture.ledger import LOG_FOLDERS
from memclaw.core.errors import FileError
from memclaw.store.logs import LOG_SUFFIX
from memclaw.store.text import decode
from memclaw.sync.logs import Branch, Log, merge_log
from memclaw.sync.objects import Objects, Tree, differing
from memclaw.sync.paths import conflict_path, folded
from memclaw.sync.texts import is_only_upkeep, merge_file

# A log is followed by its name instead, and a move to the archive is a delete.
_RENAMABLE = ("episodes/", "semantic/", "skills/")


def merge_trees(objects: Objects, base: Tree, ours: Tree, theirs: Tree) -> Tree:
    """Of two versions that cannot be joined, theirs keeps the path and ours becomes a copy."""
    if theirs in (base, ours):
        return ours
    base, ours, theirs = dict(base), dict(ours), dict(theirs)
    _follow_renames(base, ours, theirs)
    _follow_renames(base, theirs, ours)
    contested = set(differing(base, ours)) & set(differing(base, theirs))
    objects.load(tree[path] for tree in (base, ours, theirs) for path in contested & tree.keys())
    logs, branches = _take_contested_logs(objects, base, ours, theirs)
    for path in differing(base, ours) if branches else ():
        if path in ours and not _log_name(path) and ours[path] != theirs.get(path):
            content = objects.read(ours[path])
            for branch in branches:
                content = branch.recite(content)
            ours[path] = objects.add(content)
    merged = dict(ours)
    for path in differing(base, theirs):
        merged.pop(path, None)
        merged |= _merge_path(objects, path, base.get(path), ours.get(path), theirs.get(path))
    return _without_namesakes(merged | logs, ours)


def _follow_renames(base: Tree, renaming: Tree, editing: Tree) -> None:
    """Gives a memory that one side only renamed and the other edited its new name on all sides."""
    arrived = {renaming[path]: path for path in sorted(renaming.keys() - base.keys())}
    for old in sorted(base.keys() - renaming.keys()):
        new = arrived.get(base[old])
        if not new or new in editing or editing.get(old) in (None, base[old]):
            continue
        if old.partition("/")[0] == new.partition("/")[0] and old.startswith(_RENAMABLE):
            base[new], editing[new] = base.pop(old), editing.pop(old)


def _merge_path(
    objects: Objects, path: str, base: str | None, ours: str | None, theirs: str | None
) -> Tree:
    if ours in (base, theirs):
        return {path: theirs} if theirs else {}
    before = objects.read(base) if base else b""
    if not ours or not theirs:
        edited = ours or theirs or ""
        return {} if is_only_upkeep(path, before, objects.read(edited)) else {path: edited}
    content = merge_file(path, before, objects.read(ours), objects.read(theirs))
    if content is not None:
        return {path: objects.add(content)}
    return {path: theirs, conflict_path(path, ours): ours}


def _log_name(path: str) -> str | None:
    folder, _, name = path.rpartition("/")
    return name if folder in LOG_FOLDERS and name.endswith(LOG_SUFFIX) else None


def _take_contested_logs(
    objects: Objects, base: Tree, ours: Tree, theirs: Tree
) -> tuple[Tree, list[Branch]]:
    """A log is known by its name, wherever it lies. Those merged here leave the three trees."""
    places: dict[str, tuple[Tree, Tree, Tree]] = defaultdict(lambda: ({}, {}, {}))
    for side, tree in enumerate((base, ours, theirs)):
        for path, blob in tree.items():
            if name := _log_name(path):
                places[name][side][path] = blob
    merged: Tree = {}
    branches = []
    for name, (before, here, there) in places.items():
        if here in (before, there) or there == before:
            continue
        paths = {*before, *here, *there}
        if len(here) > 1:  # a move that a killed sync left half done
            here = dict(here.items() - there.items())
        if len(before) > 1 or len(here) != 1 or len(there) != 1:
            continue
        try:
            versions = [_read_log(objects, side) for side in (before, here, there)]
        except FileError:
            continue
        log, branch = merge_log(name, *versions)
        saved = decode(objects.read(*there.values()), name)
        merged[f"{log.folder}/{name}"] = objects.add(saved.encode(log.text))
        if branch:
            merged[f"{branch.log.folder}/{branch.name}"] = objects.add(branch.log.text.encode())
            branches.append(branch)
        for path in paths:
            for tree in (base, ours, theirs):
                tree.pop(path, None)
    return merged, branches


def _read_log(objects: Objects, place: Tree) -> Log:
    for path, blob in place.items():
        return Log.of(path, decode(objects.read(blob), path).text)
    return Log("", [], [])


def _without_namesakes(merged: Tree, ours: Tree) -> Tree:
    """A file that arrives must not overwrite one whose name differs only in case."""
    taken = {folded(path) for path in merged if path in ours}
    for path in sorted(merged.keys() - ours.keys()):
        if folded(path) in taken:
            blob = merged.pop(path)
            merged[conflict_path(path, blob)] = blob
        taken.add(folded(path))
    return merged

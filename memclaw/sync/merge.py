"""Merges two trees in memory. It always succeeds, and never writes a conflict marker."""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from collections.abc import Hashable

from memclaw.capture.seen_turns import LOG_FOLDERS
from memclaw.core.errors import FileError
from memclaw.core.model import iso_utc
from memclaw.core.records import NamedTuple
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.logs import LOG_SUFFIX, LoggedTurn, mark_and_part, turns_as_saved
from memclaw.sync.git import Objects, Tree, differing
from memclaw.sync.paths import conflict_path, folded
from memclaw.sync.texts import encode_merged, is_only_upkeep, merge_file
from memclaw.text.encoding import SavedText, decode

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
    before, legacy = objects.read(base) if base else b"", objects.legacy_encoding
    if not ours or not theirs:
        edited = ours or theirs or ""
        return {} if is_only_upkeep(path, before, objects.read(edited), legacy) else {path: edited}
    content = merge_file(path, before, objects.read(ours), objects.read(theirs), legacy)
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
            log, branch = merge_log(
                name, *(_read_log(objects, side) for side in (before, here, there))
            )
            own, other = (_saved(objects, name, blob) for blob in (*here.values(), *there.values()))
            content = encode_merged(name, log.text, own, other)
            branched = own.encode(branch.log.text) if branch else b""
        except FileError:
            continue
        merged[f"{log.folder}/{name}"] = objects.add(content)
        if branch:
            merged[f"{branch.log.folder}/{branch.name}"] = objects.add(branched)
            branches.append(branch)
        for path in paths:
            for tree in (base, ours, theirs):
                tree.pop(path, None)
    return merged, branches


def _saved(objects: Objects, path: str, blob: str) -> SavedText:
    return decode(objects.read(blob), path, objects.legacy_encoding)


def _read_log(objects: Objects, place: Tree) -> Log:
    for path, blob in place.items():
        return Log.of(path, _saved(objects, path, blob).text)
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


# Where a log ends up if the sides moved it differently: episodes may stand on it.
_PREFERRED = ("logs/processed", "logs", "archive/logs/processed", "archive/logs")
_PROGRESS_KEYS = ("message_count:", "closed:", "processed:")


class Log(NamedTuple):
    folder: str
    head: list[str]
    body: list[str]

    @classmethod
    def of(cls, path: str, text: str) -> Log:
        lines = text.removesuffix("\n").split("\n") if text else []
        size = text.count("\n", 0, read_frontmatter(text, path).body_start)
        return cls(path.rpartition("/")[0], lines[:size], lines[size:])

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in (*self.head, *self.body))


class Branch(NamedTuple):
    """Our turns that found their lines taken. They keep those lines, in a log of another name."""

    log: Log
    name: str
    old_name: str

    def recite(self, content: bytes) -> bytes:
        """Points the citations of these turns at the new name."""
        lines = self.log.text.split("\n")

        def renamed(found: re.Match[bytes]) -> bytes:
            first, last = int(found[2]), int(found[3] or found[2])
            is_here = any(lines[max(first - 1, len(self.log.head)) : last])
            return self.name.encode() + found[1] if is_here else found[0]

        lines_cited = rb"([#:]L?(\d{1,9})(?:-L?(\d{1,9}))?)"
        return re.sub(re.escape(self.old_name.encode()) + lines_cited, renamed, content)


def merge_log(name: str, base: Log, ours: Log, theirs: Log) -> tuple[Log, Branch | None]:
    """Theirs has been published, so where the two differ it keeps the name."""
    if _is_in_step(base, ours) and _is_in_step(base, theirs):
        shared = list(map(_changed, base.body, ours.body, theirs.body))
        ours = ours._replace(body=shared + ours.body[len(shared) :])
        theirs = theirs._replace(body=shared + theirs.body[len(shared) :])
    if ours.body == theirs.body:
        moved = [log for log in (theirs, ours) if log.folder != base.folder] or [theirs]
        leader = min(moved, key=lambda log: _PREFERRED.index(log.folder))
        return leader._replace(head=_head(base, leader, ours if leader is theirs else theirs)), None
    for longer, shorter in ((ours, theirs), (theirs, ours)):
        if longer.body[: len(shorter.body)] == shorter.body:
            # It stays where it grew, so that consolidation takes the new turns too.
            return longer._replace(head=_head(base, longer, shorter)), None
    return theirs._replace(head=_head(base, theirs, ours)), _branch(name, base, ours, theirs)


def _changed(base: str, ours: str, theirs: str) -> str:
    return ours if theirs == base else theirs


def _is_in_step(base: Log, log: Log) -> bool:
    """Whether it only grew, or had lines blanked by `delete` or filled by `restore`."""
    pairs = zip(base.body, log.body, strict=False)
    return len(log.body) >= len(base.body) and all(a == b or not a or not b for a, b in pairs)


def _head(base: Log, leader: Log, other: Log) -> list[str]:
    if len(leader.head) != len(base.head):
        return leader.head
    if len(other.head) != len(base.head):
        return other.head if base.head else leader.head
    return [
        led if led.startswith(_PROGRESS_KEYS) else _changed(before, followed, led)
        for before, led, followed in zip(base.head, leader.head, other.head, strict=True)
    ]


def _identity(turn: LoggedTurn) -> Hashable:
    return turn.role, turn.text, turn.keys or turn.when


def _branch(name: str, base: Log, ours: Log, theirs: Log) -> Branch | None:
    known = {_identity(turn) for log in (base, theirs) for turn in turns_as_saved(log.text)}
    body, turns = list(ours.body), turns_as_saved("\n".join(ours.body))
    known_lines = {*base.body, *theirs.body}
    for at in range(turns[0].line - 1 if turns else len(body)):
        body[at] = "" if body[at] in known_lines else body[at]
    for turn in turns:
        if _identity(turn) in known:
            body[turn.line - 1 : turn.last_line] = [""] * (turn.last_line - turn.line + 1)
    if not "".join(body).strip():
        return None
    new = [turn for turn in turns if _identity(turn) not in known]
    values = {"message_count": str(len(new))}
    if new and new[0].when and new[0] != turns[0] and mark_and_part(name):
        values["timestamp"] = iso_utc(new[0].when)
    keyed = ((line.partition(":")[0], line) for line in ours.head)
    head = [f"{key}: {values[key]}" if key in values else line for key, line in keyed]
    return Branch(Log(ours.folder, head, body), _branch_name(name, body), name)


def _branch_name(name: str, body: list[str]) -> str:
    """The conversation's mark and the part stay at the end, where the ledger reads them."""
    tag = zlib.crc32("\n".join(body).encode())
    at = name.rindex(place[0]) if (place := mark_and_part(name)) and place[0] in name else None
    at = len(name) - len(LOG_SUFFIX) if at is None else at
    return f"{name[:at]}-{tag:08x}{name[at:]}"

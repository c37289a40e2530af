"""Names the project that a folder belongs to.

A project is its git repository, or else the folder itself. The first one to store a memory
keeps its plain folder name, noted in projects.jsonl; an unrelated namesake gets a suffix.
A repository is known by what it is, not by where it lies; in doubt it is a new project.
"""

from __future__ import annotations

import json
import os
import posixpath
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, count
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import normal_scope
from memclaw.store.files import RECORDS, edit_text, locked
from memclaw.store.repositories import Repository, plain_path, repository_at, stamp_of
from memclaw.store.repositories import branch_of as branch_of
from memclaw.store.repositories import repository_root as repository_root
from memclaw.text.encoding import read_text, well_formed

PROJECTS_FILE = "projects.jsonl"


class Claim(NamedTuple):
    """A line of projects.jsonl. `remote` is None for a folder that was no repository.

    Earlier releases pass over a line with `stamp` and `birth`, so one without them comes first.
    """

    name: str
    root: str = ""
    remote: str | None = ""
    stamp: str | None = None
    birth: str = ""
    # A checksum of the name, if this repository took it while no other had it.
    founded: str = ""

    def line(self) -> str:
        fields = self._asdict()
        if self.stamp is None:
            del fields["stamp"], fields["birth"], fields["founded"]
        return json.dumps(fields, ensure_ascii=False) + "\n"


class _Place(NamedTuple):
    name: str
    root: str
    repository: Repository | None
    # An imported transcript may name a folder that is gone, or of another system.
    exists: bool

    def claim(self, name: str) -> Claim:
        if not (own := self.repository):
            return Claim(name, self.root, None if self.exists else "")
        return Claim(name, self.root, own.origins[0] if own.origins else "", own.stamp, own.birth)


def project_of(store: Path, folder: str) -> str | None:
    """Writes nothing. The home folder and the file system's root are no project."""
    if (place := _identify(folder)) is None:
        return None
    try:
        return _name(place, _claims(store))
    except FileError:
        # Whose the plain name is cannot be told, and `claim_project` says why.
        return _unused_name(place, {place.name})


def claim_project(store: Path, folder: str) -> str | None:
    """Like project_of, and notes the name, and what the repository is known by at present."""
    if (place := _identify(folder)) is None:
        return None
    name, lines = _missing_lines(store, place)
    if lines:
        with locked(store, RECORDS):
            name, lines = _missing_lines(store, place)
            edit_text(store / PROJECTS_FILE, lambda text: f"{text.rstrip()}\n{lines}".lstrip())
    return name


def kindred_projects(store: Path, folder: str) -> list[str]:
    """The other projects that this folder may be: its memories are theirs if it is."""
    if (place := _identify(folder)) is None:
        return []
    try:
        claims = _claims(store)
    except FileError:
        return [place.name]
    own, here = _name(place, claims), place.claim("")
    addresses = place.repository.origins + place.repository.relatives if place.repository else ()
    kindred = (
        claim.name
        for claim in claims
        if _same_path(claim.root, place.root)
        or claim.remote in addresses
        or claim.root.lower() in addresses
        or (here.birth and claim.birth == here.birth)
        or (claim.name == place.name and not (claim.remote and here.remote) and _is_vacated(claim))
    )
    return [name for name in dict.fromkeys(kindred) if name != own]


def path_in_project(path: str, folder: str) -> str | None:
    """With slashes, from the top of the project that `folder` is in. None for a file outside it.

    Both may be another system's. Without a folder, the file's own repository is the project.
    """
    path, folder = _with_slashes(path), plain_path(folder)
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
    path = plain_path(path).replace("\\", "/")
    return path[0].lower() + path[1:] if path[1:3] == ":/" else path


def _same_path(one: str, other: str) -> bool:
    if one == other:
        return True
    # Only Windows' paths have several spellings.
    if one[:1] == "/" and one[:2] != "//":
        return False
    return _with_slashes(one).rstrip("/").lower() == _with_slashes(other).rstrip("/").lower()


def _missing_lines(store: Path, place: _Place) -> tuple[str, str]:
    claims = _claims(store)
    claim = place.claim(_name(place, claims))
    named = [one for one in claims if one.name == claim.name]
    own = (one.founded for one in reversed(named) if one.stamp == claim.stamp)
    claim = claim._replace(founded=next(own, "") if named else _checksum(claim.name))
    missing = []
    if not any(_same_path(one.root, claim.root) for one in named):
        missing.append(claim._replace(stamp=None))
    if claim.stamp is not None and claim not in _latest(named):
        missing.append(claim)
    return claim.name, "".join(one.line() for one in missing)


def _name(place: _Place, claims: list[Claim]) -> str:
    for owner in _owners(place, claims):
        was_joined_by_hand = owner.founded not in ("", _checksum(owner.name))
        if was_joined_by_hand or not _is_contested(owner.name, claims):
            return owner.name
    return _unused_name(place, {claim.name for claim in claims})


def _is_contested(name: str, claims: list[Claim]) -> bool:
    """Whether two devices gave it to different repositories before they synced."""
    founders: dict[str | None, list[Claim]] = {}
    for claim in claims:
        if claim.name == name and claim.founded == _checksum(name):
            founders.setdefault(claim.stamp, []).append(claim)
    for pair in combinations(founders.values(), 2):
        ours, theirs = ({one.remote for one in lines if one.remote} for lines in pair)
        if not (ours or theirs):
            ours, theirs = ({one.birth for one in lines if one.birth} for lines in pair)
        if ours and theirs and ours.isdisjoint(theirs):
            return True
    return False


def _checksum(text: str, start: int = 0) -> str:
    return f"{zlib.crc32(text.encode(errors='replace'), start):08x}"


def _unused_name(place: _Place, taken: set[str]) -> str:
    if place.name not in taken:
        return place.name
    own = place.claim("")
    seed = own.remote or own.stamp or own.root
    names = (f"{place.name}-{_checksum(seed, start)}" for start in count())
    return next(name for name in names if name not in taken)


def _owners(place: _Place, claims: list[Claim]) -> Iterator[Claim]:
    """The claims that are this place's, by the strongest evidence first."""
    own = place.repository
    if own and own.stamp:
        yield from (claim for claim in reversed(claims) if claim.stamp == own.stamp)
    if not place.exists:
        yield from (claim for claim in reversed(claims) if _same_path(claim.root, place.root))
        return
    latest = _latest(claims)
    if own is None:
        folders = (claim for claim in latest if claim.stamp is None and not claim.remote)
        yield from (claim for claim in folders if _same_path(claim.root, place.root))
        return
    for claim in latest:
        if _same_path(claim.root, place.root):
            if claim.remote in own.origins or _has_stayed(claim, own):
                yield claim
        elif own.origins and _is_cloned_from(claim, place.name, own):
            yield claim
    yield from (claim for claim in latest if _has_moved(claim, own))


def _latest(claims: list[Claim]) -> list[Claim]:
    """Without the lines that a later one about the same repository has outdated."""
    described = {(claim.name, claim.root) for claim in claims if claim.stamp is not None}
    by_repository = {
        claim.stamp or (claim.name, claim.root): claim
        for claim in claims
        if claim.stamp is not None or (claim.name, claim.root) not in described
    }
    return list(by_repository.values())


def _has_stayed(claim: Claim, own: Repository) -> bool:
    """Whether the repository at a claim's root is the claimant, though its origin does not tell."""
    if claim.remote is None:
        return not own.is_clone
    if claim.remote:
        return claim.remote in own.relatives
    # The path is all that an earlier release, or a repository without templates, has left.
    if claim.stamp is None:
        return True
    return not claim.stamp and not own.stamp and claim.birth in ("", own.birth)


def _is_cloned_from(claim: Claim, name: str, own: Repository) -> bool:
    """Whether `own` has the claimant for its origin, or shares the claimant's."""
    origin, remote = own.origins[0], claim.remote
    is_parent = origin == claim.root.lower()
    if not (is_parent or remote in own.origins or claim.name in (name, origin.rpartition("/")[2])):
        return False
    # Its origin may have been added or changed since it last stored a memory.
    present = os.path.isdir(claim.root) and repository_at(claim.root)
    is_by_path = claim.stamp is None and not remote
    if present and present.root == claim.root and (is_by_path or present.stamp == claim.stamp):
        return is_parent or origin in present.origins[:1]
    return remote in own.origins


def _has_moved(claim: Claim, own: Repository) -> bool:
    """To another disk or device, or back from a backup: the inode is new, and the original gone."""
    if not (claim.stamp and own.stamp) or (claim.remote and claim.remote not in own.origins):
        return False
    made, was_made = (stamp.partition(":")[0] for stamp in (own.stamp, claim.stamp))
    is_exact = not made.endswith("0" * 9)
    if is_exact and made[:-6] == was_made[:-6] and claim.birth in ("", own.birth):
        return _is_vacated(claim)
    # A repository that is older than its first commit made that commit itself, and is no copy.
    is_copy = not is_exact or int(made) // 10**9 > int(own.birth.partition("@")[2] or 0)
    return bool(own.birth) and claim.birth == own.birth and is_copy and _is_vacated(claim)


def _is_vacated(claim: Claim) -> bool:
    if not os.path.isdir(claim.root):
        return True
    git_folders = (os.path.join(claim.root, ".git"), claim.root)
    return bool(claim.stamp) and all(stamp_of(folder) != claim.stamp for folder in git_folders)


def _claims(store: Path) -> list[Claim]:
    path = store / PROJECTS_FILE
    return _claims_in(read_text(path).text) if os.path.exists(path) else []


@lru_cache(maxsize=1)
def _claims_in(text: str) -> list[Claim]:
    # An entry that lost its line end has the next one on its line.
    lines = text.replace('{"name"', '\n{"name"').split("\n")
    return [claim for line in lines if line and (claim := _parsed(line))]


def _parsed(line: str) -> Claim | None:
    """A damaged line keeps what can be read of it, so that its name is not given away."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = {}
        for key, value in re.findall(r'"(\w+)"\s*:\s*("(?:[^"\\]|\\.)*")', line):
            with suppress(ValueError):
                fields[key] = json.loads(value)
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str):
        return None
    known = {key: fields[key] for key in Claim._fields if isinstance(fields.get(key), str)}
    claim = Claim(**known)
    if claim.stamp and not re.fullmatch(r"\d{1,30}:\d+", claim.stamp):
        claim = claim._replace(stamp="")
    return claim if fields.get("remote", "") is not None else claim._replace(remote=None)


def _identify(folder: str) -> _Place | None:
    folder, repository = plain_path(folder), None
    if exists := os.path.isdir(folder):
        folder = plain_path(os.path.realpath(folder))
        if repository := repository_at(folder):
            folder = repository.root
    base = folder.replace("\\", "/").rstrip("/").rpartition("/")[2].removesuffix(".git")
    name = normal_scope("".join(char for char in base if char.isprintable()))[:100]
    if not name or name.endswith(":") or folder == os.path.realpath(os.path.expanduser("~")):
        return None
    return _Place(name, well_formed(folder), repository, exists)


def working_directory() -> str:
    """Empty if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return ""

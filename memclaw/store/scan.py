"""Lists the markdown files of a store and its sources, with a signature of each."""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Iterable
from math import inf
from pathlib import Path
from stat import S_ISDIR

from memclaw.core.errors import describe_problem
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.core.settings import SourceFolder
from memclaw.store.changes import UNSETTLED, signature, signature_at
from memclaw.store.config import absolute
from memclaw.store.layout import (
    MEMORY_FOLDERS,
    SEARCHED_SNAPSHOT_FILES,
    SKILLS_FOLDER,
    id_of,
    is_markdown,
    is_skill_file,
    is_skipped_folder,
)
from memclaw.store.public import PublicText, public_text
from memclaw.text.encoding import decode, legacy_encoding_at, read_bytes

MAX_FOLDER_DEPTH = 40


class Listing(NamedTuple):
    signature: int
    files: dict[str, int]
    folders: list[str]
    problems: list[str]


class Scanner:
    def __init__(self, root: Path, sources: Iterable[SourceFolder], config_folder: Path) -> None:
        self.root = root
        self.legacy_encoding = legacy_encoding_at(root)
        self._prefix = os.path.join(root, "")
        self.sources = {
            id_of(absolute(source.path, config_folder), root): source.scope for source in sources
        }

    def path(self, id: str) -> str:
        if id.startswith("..") or os.path.isabs(id):
            return os.path.normpath(os.path.join(self._prefix, id))
        return self._prefix + id

    def read(self, id: str, encoding: str | None = None, harmless: int | None = None) -> PublicText:
        """A source's file is read in this store's legacy encoding, too.

        `harmless` is the checksum of bytes that are known to hold nothing to hide.
        """
        raw = read_bytes(self.path(id), id)
        text = decode(raw, id, self.legacy_encoding, encoding).text
        return PublicText(text) if harmless == zlib.crc32(raw) else public_text(text)

    def default_scope(self, id: str) -> str:
        """The scope of the innermost source that holds this file."""
        holders = [top for top in self.sources if id == top or id.startswith(f"{top}/")]
        return self.sources[max(holders, key=len)] if holders else GLOBAL

    def signature(self, id: str) -> int:
        return signature_at(self.path(id))

    def top(self) -> Listing:
        """The searched parts of the store and the sources, listed as if they were one folder."""
        listing = Listing(UNSETTLED, {}, [], [])
        searched = (*MEMORY_FOLDERS, SKILLS_FOLDER, *SEARCHED_SNAPSHOT_FILES, *self.sources)
        for id in dict.fromkeys(searched):
            try:
                status = os.stat(self.path(id))
            except OSError as error:
                if id in self.sources:
                    problem = f"this source cannot be read ({error.strerror})"
                    fix = "Mount it, or remove it from `sources` in config.yaml."
                    listing.problems.append(describe_problem(self.path(id), problem, fix=fix))
                continue
            if S_ISDIR(status.st_mode):
                listing.folders.append(id)
            else:
                listing.files[id] = signature(status, time.time_ns())
        return listing

    def among(self, folder: str, names: Iterable[str]) -> Listing:
        """What a listing would say of these names."""
        listing, now_ns = Listing(UNSETTLED, {}, [], []), time.time_ns()
        for name in names:
            self._add(listing, f"{folder}/{name}", Path(self.path(folder), name), now_ns)
        return listing

    def list_if_small(self, folder: str, most: int) -> Listing | None:
        listing = self.list(folder, most)
        return listing if len(listing.files) + len(listing.folders) <= most else None

    def list(self, folder: str, most: float = inf) -> Listing:
        """Stops once it has more than `most` files and folders."""
        listing = Listing(self.signature(folder), {}, [], [])
        if folder.count("/") > MAX_FOLDER_DEPTH:
            problem = f"lies more than {MAX_FOLDER_DEPTH} folders deep"
            listing.problems.append(describe_problem(folder, problem, fix="Move it up."))
            return listing
        now_ns = time.time_ns()
        try:
            with os.scandir(self.path(folder)) as entries:
                for entry in entries:
                    self._add(listing, f"{folder}/{entry.name}", entry, now_ns)
                    if len(listing.files) + len(listing.folders) > most:
                        break
        except OSError as error:
            problem = f"cannot be listed ({error.strerror})"
            listing.problems.append(describe_problem(folder, problem, fix="Check its permissions."))
            return listing._replace(signature=UNSETTLED)
        return listing

    def _add(self, listing: Listing, id: str, entry: os.DirEntry[str] | Path, now_ns: int) -> None:
        name = entry.name
        if name[0] == "." or id in self.sources:
            return
        if not name.isascii() and any("\ud800" <= char <= "\udfff" for char in name):
            shown = id.encode("utf-8", "replace").decode()
            listing.problems.append(describe_problem(shown, "name is not UTF-8", fix="Rename it."))
            return
        try:
            if entry.is_dir():
                if not is_skipped_folder(id) and not self._leads_back(entry):
                    listing.folders.append(id)
            elif is_skill_file(id) if id.startswith(f"{SKILLS_FOLDER}/") else is_markdown(name):
                listing.files[id] = signature(entry.stat(), now_ns)
        except OSError as error:
            if entry.is_symlink():
                problem = f"the link cannot be followed ({error.strerror})"
                listing.problems.append(describe_problem(id, problem, fix="Repair or remove it."))

    def _leads_back(self, entry: os.DirEntry[str] | Path) -> bool:
        """A link to a folder above it would loop, and a source may contain the store itself."""
        if entry.is_symlink():
            target = Path(entry).resolve()
            return any(above.resolve().is_relative_to(target) for above in Path(entry).parents)
        return entry.name == self.root.name and os.path.samefile(entry, self.root)

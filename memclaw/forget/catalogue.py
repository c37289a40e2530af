"""Every file of a store that can hold a memory's words, and which of them cite which log.

It reads the files and not the index, so that a stale or damaged index cannot hide one.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from memclaw.capture.seen_turns import LOG_FOLDERS
from memclaw.core.errors import FileError
from memclaw.core.model import Header
from memclaw.library.library import Library
from memclaw.store.archive import ARCHIVE, header_of, id_before_archiving
from memclaw.store.layout import ALIASES_FILE, id_of, is_markdown
from memclaw.store.logs import LOG_SUFFIX
from memclaw.store.removals import SOURCE_SUFFIX, SUFFIX, Removal, read_removal
from memclaw.text.encoding import SavedText, read_text

_RECORD = re.compile(r"\.(?:source|taken)(?:\.conflict-[0-9a-f]{8})?\.json\Z")
# Of letters beyond ASCII.
_ESCAPES = r"(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+"


def is_archived(path: str) -> bool:
    return path.startswith(f"{ARCHIVE}/")


def kind_of(path: str) -> str:
    """The top folder that it lies in or lay in, or the name of a file at the top."""
    return id_before_archiving(path).partition("/")[0]


def name_of(path: str) -> str:
    return id_before_archiving(path).rpartition("/")[2]


def owner_of(record: str) -> str:
    """The archived memory beside the record of a removal."""
    return _RECORD.sub("", record)


class Catalogue:
    def __init__(self, library: Library) -> None:
        self.library, self.root = library, library.root
        self._saved: dict[str, SavedText] = {}
        self._headers: dict[str, Header] = {}
        # Why each file could not be read.
        self.unreadable: dict[str, str] = {}

    @cached_property
    def live(self) -> list[str]:
        own = (id for id in self._searched if not self._is_in_source(id))
        others = (id for id in ("SOUL.md", ALIASES_FILE) if (self.root / id).is_file())
        return sorted({*own, *others})

    @cached_property
    def in_sources(self) -> list[str]:
        """These are searched and never written."""
        return sorted(filter(self._is_in_source, self._searched))

    @cached_property
    def archived(self) -> list[str]:
        """Deleted memories, earlier versions and deleted lines."""
        endings = (".deleted", ".txt", ".json")
        files = (path for path in self._archive if not _RECORD.search(path))
        return [path for path in files if is_markdown(name_of(path)) or path.endswith(endings)]

    @cached_property
    def removals(self) -> dict[str, Removal]:
        removals = {}
        for path in filter(_RECORD.search, self._archive):
            try:
                owner = self.header(owner_of(path))
                removals[path] = read_removal(self.root, path, owner.source)
            except FileError as error:
                self.unreadable[path] = str(error)
        return removals

    def removals_of(self, archived: str) -> list[str]:
        if not any((self.root / f"{archived}{end}").exists() for end in (SUFFIX, SOURCE_SUFFIX)):
            return []
        return [path for path in self.removals if owner_of(path) == archived]

    def saved(self, path: str) -> SavedText:
        if path not in self._saved:
            self._saved[path] = self._read(path)
        return self._saved[path]

    def text(self, path: str) -> str:
        return self.saved(path).text

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Without keeping them, since there may be a million."""
        return ((path, (self._saved.get(path) or self._read(path)).text) for path in paths)

    def header(self, path: str) -> Header:
        if path not in self._headers:
            id, scope = id_before_archiving(path), self.library.scanner.default_scope(path)
            self._headers[path] = header_of(id, self.root / path, scope)
        return self._headers[path]

    def copies_of_log(self, name: str) -> list[str]:
        """The live one first."""
        paths = (f"{folder}/{name}" for folder in LOG_FOLDERS)
        return [path for path in paths if (self.root / path).is_file()]

    def citing(self, log_name: str) -> list[str]:
        return self._citations.get(_cited_as(log_name), [])

    @cached_property
    def _citations(self) -> dict[str, list[str]]:
        citations: dict[str, list[str]] = {}
        paths = (path for path in (*self.live, *self.archived) if kind_of(path) != "logs")
        for path, text in self.texts(paths):
            endings = (
                text[max(0, at.end() - 40) : at.end()] for at in re.finditer(LOG_SUFFIX, text)
            )
            for name in set(map(_cited_as, endings)):
                citations.setdefault(name, []).append(path)
        return citations

    @cached_property
    def _searched(self) -> list[str]:
        scanner = self.library.scanner
        files: list[str] = []
        listings = [scanner.top()]
        while listings:
            listing = listings.pop()
            files += listing.files
            listings += map(scanner.list, listing.folders)
        return files

    @cached_property
    def _archive(self) -> list[str]:
        walk = os.walk(self.root / ARCHIVE)
        paths = (id_of(os.path.join(at, n), self.root) for at, _, names in walk for n in names)
        return sorted(path for path in paths if "/." not in path)

    def _is_in_source(self, id: str) -> bool:
        return f"{id}/".startswith(tuple(f"{top}/" for top in self.library.scanner.sources))

    def _read(self, path: str) -> SavedText:
        try:
            saved = read_text(self.library.scanner.path(path), path)
            if path.endswith(".json"):  # only read, since a skill in JSON goes whole
                saved.text = re.sub(_ESCAPES, lambda run: json.loads(f'"{run[0]}"'), saved.text)
            return saved
        except FileError as error:
            if (self.root / path).exists():
                self.unreadable[path] = str(error)
            return SavedText()


def _cited_as(text: str) -> str:
    """The end of a log's name, which no quoting or escaping in a citation changes."""
    ending = re.search(r"(?:(?!--)[a-zA-Z0-9_-]){0,24}_raw\.md\Z", text[-31:])
    return re.sub(r"^(?:u002d|-)+", "", ending[0]) if ending else text

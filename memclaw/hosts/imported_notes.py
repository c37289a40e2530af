"""Writes another tool's memory files to episodes/imported/, each once.

Each copy carries `imported: ORIGIN CONTENT SEAL`: digests of where it came from, of what it
said there, and of the copy itself. So the files alone tell what is known and what was edited.
"""

from __future__ import annotations

import os
import re
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from unicodedata import category

from memclaw.capture.turns import digest
from memclaw.core.errors import FileError
from memclaw.core.model import iso_utc
from memclaw.core.scopes import GLOBAL
from memclaw.hosts.transcripts import MemoryFile, UnreadableError
from memclaw.store.conflict_copies import without_conflict_mark
from memclaw.store.files import locked, unused_path, write_atomically
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.layout import is_markdown
from memclaw.store.names import composed
from memclaw.store.notes import parse_note
from memclaw.store.timestamps import timestamp_in_name
from memclaw.store.tombstones import copy_digest, withheld_copies
from memclaw.text.encoding import MAX_FILE_BYTES, read_text
from memclaw.text.secrets import storable

FOLDER = "episodes/imported"

_MARK = re.compile(r"(?m)^imported: [\"']?([0-9a-f]{14}) ([0-9a-f]{14}) ([0-9a-f]{14})[\"']?\n")
_WINDOWS_DEVICE = r"(?i)con|prn|aux|nul|com\d|lpt\d|"
_SCHEMA = """
CREATE TABLE copies (origin TEXT, content TEXT, path BLOB);
CREATE INDEX by_origin ON copies (origin);
CREATE INDEX by_content ON copies (content);
"""


class ImportedNotes:
    """The caller holds the import lock."""

    def __init__(self, root: Path, kind: str) -> None:
        self._root, self._kind, self._purged = root, kind, withheld_copies(root)
        # A temporary database spills to disk, where a set would grow with the store.
        self._copies = sqlite3.connect("")
        self._copies.executescript(_SCHEMA)
        for top in (root / FOLDER, root / "archive" / FOLDER):
            for folder, _, names in os.walk(top):
                for name in filter(is_markdown, names):
                    with suppress(FileError):
                        self._note(path := Path(folder, name), read_text(path).text)

    def save(self, memory: MemoryFile, scope: str) -> Literal["added", "updated", "known"]:
        text = storable(memory.text).strip("\n")
        if not text.strip():
            raise UnreadableError("empty, or all private")
        stem = _safe_stem(memory.name)
        origin, content = digest(self._kind, memory.origin), digest(scope, stem, text.rstrip())
        if self._find("content", content):
            return "known"
        if self._was_purged(text):
            return "known"
        if copy_digest(origin) in self._purged:
            raise UnreadableError("changed, but its copy was purged; rename it to import it anew")
        try:
            copy = _with_fields(_MARK.sub("", text.rstrip() + "\n"), memory, scope)
        except FileError as error:
            raise UnreadableError("its frontmatter cannot be edited safely; simplify it") from error
        unsealed = with_field(copy, "imported", f"{origin} {content} {digest('')}")
        copy = with_field(copy, "imported", f"{origin} {content} {_seal(unsealed)}")
        if len(copy.encode()) > MAX_FILE_BYTES:
            raise UnreadableError("over the limit of 20 MB; split it")
        with locked(self._root):
            if earlier := self._find("origin", origin):
                self._check_replaceable(earlier)
            path = earlier or self._new_path(_title_stem(memory.name) or stem, origin)
            write_atomically(path, copy)
        self._note(path, copy)
        return "updated" if earlier else "added"

    def close(self) -> None:
        self._copies.close()

    def _was_purged(self, text: str) -> bool:
        """By most of its lines, so that it is known under another name or scope too."""
        if not self._purged:
            return False
        known = [copy_digest("", line) in self._purged for line in _said_in(text)]
        return 2 * sum(known) > len(known)

    def _check_replaceable(self, path: Path) -> None:
        if path.is_relative_to(self._root / "archive") or not path.exists():
            raise UnreadableError("changed, but its copy was deleted; restore that to update it")
        text = read_text(path).text
        if not (mark := _MARK.search(text)) or mark[3] != _seal(text):
            raise UnreadableError("changed, but its copy was edited too; merge them by hand")

    def _new_path(self, stem: str, origin: str) -> Path:
        """The name is kept where it is free, since links and types rest on it."""
        id = f"{FOLDER}/{self._kind}/{stem}.md"
        if (self._root / id).exists() or (self._root / "archive" / id).exists():
            id = f"{FOLDER}/{self._kind}/{stem}-{origin[:6]}.md"
        return unused_path(self._root / id)

    def _note(self, path: Path, text: str) -> None:
        if mark := _MARK.search(text):
            row = (mark[1], mark[2], os.fsencode(path))
            self._copies.execute("INSERT INTO copies VALUES (?, ?, ?)", row)

    def _find(self, column: str, value: str) -> Path | None:
        select = f"SELECT path FROM copies WHERE {column} = ?"
        row = self._copies.execute(select, (value,)).fetchone()
        return Path(os.fsdecode(row[0])) if row else None


def purged_copy_digests(text: str) -> list[str]:
    """By which a purged copy's original is known. None for a file that was not imported."""
    if not (mark := _MARK.search(text)):
        return []
    return [copy_digest(mark[1]), *(copy_digest("", line) for line in _said_in(text))]


def _said_in(text: str) -> list[str]:
    with suppress(FileError):
        text = text[read_frontmatter(text, "").body_start :] or text
    return [line for line in text.split("\n") if any(map(str.isalnum, line))]


def _seal(text: str) -> str:
    return digest(_MARK.sub("", text))


def _safe_stem(name: str) -> str:
    stem = storable(name.rpartition("/")[2].rpartition(".")[0])
    stem = re.sub(r"[^\w .-]+", "-", stem).encode()[:120].decode(errors="ignore").strip(" .-")
    return f"note-{stem}" if re.fullmatch(_WINDOWS_DEVICE, stem.partition(".")[0]) else stem


def _title_stem(name: str) -> str:
    """A title keeps its accents, its vowel marks and the signs that tell it from another."""
    stem = composed(storable(name.rpartition("/")[2].rpartition(".")[0]))
    kept = (c if c in "_ .-'’()+#&," or category(c)[0] in "LMN" else "\0" for c in stem)
    stem = re.sub("\0+", "-", "".join(kept)).encode()[:120].decode(errors="ignore").strip(" .-")
    return "" if re.fullmatch(_WINDOWS_DEVICE, stem.partition(".")[0]) else stem


def _with_fields(text: str, memory: MemoryFile, scope: str) -> str:
    """Adds only what the copy would lose with its place: its date, scope and type."""
    try:
        own = parse_note("", text, modified=0, scope="").header
    except FileError as error:
        raise UnreadableError("frontmatter too large or too deep; simplify it") from error
    if not own.moment.seconds:
        # The name of an entry is its opening words, and a date there is not the entry's.
        stamp = None if memory.type else timestamp_in_name(without_conflict_mark(memory.name))
        saved = iso_utc(datetime.fromtimestamp(max(0, memory.modified), UTC))
        # An ambiguous date stays in the name alone, where reading it gives a warning.
        if not stamp or not stamp.doubt:
            text = with_field(text, "timestamp", stamp.when.isoformat() if stamp else saved)
    if memory.is_template and "template" not in read_frontmatter(text, "").fields:
        text = with_field(text, "template", True)
    if memory.type and own.type == "episode":
        text = with_field(text, "type", memory.type)
    return text if own.scope or scope == GLOBAL else with_field(text, "scope", scope)

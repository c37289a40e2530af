"""Lists the memories that upkeep may change, and edits their frontmatter without harm."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

from memclaw.consolidate.run import Run, reporting_failure
from memclaw.core.errors import FileError
from memclaw.core.model import Header, Note, Usage, iso_utc
from memclaw.core.scopes import View
from memclaw.index.reader import SqliteReader
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, failing_clearly, locked, write_atomically
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.notes import parse_note
from memclaw.store.yaml_text import yaml_value
from memclaw.text.encoding import SavedText, decode, read_bytes


class IndexedNote(NamedTuple):
    header: Header
    # The terms of the body, in order.
    body: str
    usage: Usage
    is_superseded: bool

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def is_from_log(self) -> bool:
        return self.header.source is not None and self.header.type == "episode"


def list_notes(run: Run, *, sweep: bool = False) -> list[IndexedNote]:
    """By id. Files that the index warns about, and read-only sources, are left out."""
    index = run.library.index
    if index.refresh(sweep=sweep, patience=LOCK_TIMEOUT_SECONDS).behind:
        problem = "another process keeps it locked"
        raise FileError("the index", problem, fix="Try again when it has finished.")
    left_out = {id for id, _ in index.problems(View())}
    sources = tuple(f"{source}/" for source in run.library.scanner.sources)

    def listed(reader: SqliteReader) -> list[IndexedNote]:
        ids = [
            id
            for id in reader.ids()
            if id.startswith("episodes/")
            and id not in left_out
            and not f"{id}/".startswith(sources)
        ]
        usage, superseded = reader.usage(ids), reader.superseded(ids)
        memories = []
        for id, group in groupby(reader.chunks_of(ids), key=lambda chunk: chunk.header.id):
            chunks = list(group)
            body = " ".join(chunk.body for chunk in chunks)
            memories.append(
                IndexedNote(chunks[0].header, body, usage.get(id, Usage()), id in superseded)
            )
        return memories

    return index.read(View(), listed)


def by_scope(memories: Iterable[IndexedNote]) -> list[list[IndexedNote]]:
    scopes: dict[str, list[IndexedNote]] = {}
    for memory in memories:
        scopes.setdefault(memory.header.scope, []).append(memory)
    return [scopes[scope] for scope in sorted(scopes)]


Edit = Callable[[str], str]


class NoteFile(NamedTuple):
    note: Note
    fields: dict[str, Any]
    saved: SavedText
    # None when the file names its own date.
    file_date: datetime | None
    is_editable: bool

    @property
    def body(self) -> str:
        return self.note.text[self.note.body_start :]

    def edited(self, edit: Edit) -> str | None:
        """The new text, or None when the file is too unusual to change without harm."""
        text = self.saved.text
        if (changed := edit(text)) == text:
            return text
        if self.file_date:
            # The write would otherwise move its date to today.
            changed = with_field(changed, "timestamp", iso_utc(self.file_date))
        after = read_frontmatter(changed, self.note.header.id)
        is_harmless = (
            self.is_editable
            and not after.warning
            and changed[after.body_start :] == self.body
            and _others(after.fields) == _others(self.fields)
            and all(comment in changed for comment in _comments(text[: self.note.body_start]))
            and decode(self.saved.encode(changed), "").text == changed
            and self.saved.encode(changed) == self._strictly_encoded(changed)
        )
        return changed if is_harmless else None

    def accepts(self, edit: Edit) -> bool:
        return self.edited(edit) is not None

    def _strictly_encoded(self, text: str) -> bytes:
        _, encoding, mark, newline = self.saved
        return mark + text.replace("\n", newline).encode(encoding, "replace")


def open_note(run: Run, id: str) -> NoteFile | None:
    """None, and a failure of the run, when the file cannot be read."""
    with reporting_failure(run):
        return _open(run, id)
    return None


def edit_note(run: Run, id: str, edit: Edit) -> bool:
    """Reads the file again under the lock, so that an edit made meanwhile is kept."""
    with locked(run.root):
        opened = _open(run, id)
        if (changed := opened.edited(edit)) is None:
            problem = "its frontmatter cannot be changed without harm to the other lines"
            raise FileError(id, problem, fix="Edit the file yourself.")
        if changed != opened.saved.text:
            write_atomically(run.root / id, opened.saved.encode(changed))
        return changed != opened.saved.text


def with_items(text: str, keys: Sequence[str], present: Sequence[str], new: Sequence[str]) -> str:
    """Adds to the list under whichever of `keys` the file uses, in that list's own style."""
    if not (new := [item for item in dict.fromkeys(new) if item not in present]):
        return text
    frontmatter = read_frontmatter(text, "")
    key = next((key for key in keys if key in frontmatter.fields), keys[0])
    head = text[: frontmatter.body_start]
    block = rf"(?im)^{key}[ \t]*:[ \t]*(?:#.*)?\n(?:(?:[ \t]*#.*\n)*([ \t]*)- .*\n)+"
    if found := re.search(block, head):
        addition = "".join(f"{found[1]}- {yaml_value(item)}\n" for item in new)
        return text[: found.end()] + addition + text[found.end() :]
    if found := re.search(
        rf"(?im)^{key}[ \t]*:[ \t]*\[(?!\[)[^#\n]*[^\s,#](?= *\] *(?:#.*)?$)", head
    ):
        return f"{text[: found.end()]}, {yaml_value(new)[1:-1]}{text[found.end() :]}"
    return with_field(text, key, [*present, *new])


def _open(run: Run, id: str) -> NoteFile:
    path = run.root / id
    raw = read_bytes(path, id)
    saved = decode(raw, id)
    with failing_clearly(path):
        status = os.lstat(path)
    note = parse_note(id, saved.text, modified=0)
    is_editable = (
        not note.warnings
        # A link may lead into a folder that is not ours to write.
        and stat.S_ISREG(status.st_mode)
        and bool(status.st_mode & stat.S_IWUSR)
        and saved.encode(saved.text) == raw
    )
    file_date = None if note.header.moment.seconds else datetime.fromtimestamp(status.st_mtime, UTC)
    return NoteFile(note, read_frontmatter(saved.text, id).fields, saved, file_date, is_editable)


def _others(fields: dict[str, Any]) -> dict[str, Any]:
    ours = (
        "timestamp",
        "tags",
        "tag",
        "keywords",
        "clues",
        "clue",
        "supersedes",
        "stale",
        "flagged",
    )
    return {key: value for key, value in fields.items() if key not in ours}


def _comments(frontmatter: str) -> list[str]:
    return re.findall(r"(?<!\S)# .*", frontmatter)

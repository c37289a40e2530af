"""Lists the memories that upkeep may change, and edits their frontmatter without harm."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from memclaw.consolidate.run import Run, reporting_failure
from memclaw.core.errors import FileError
from memclaw.core.model import Header, Note, Usage, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.index.reader import SqliteReader
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, failing_clearly, locked, write_atomically
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.notes import parse_note
from memclaw.text.encoding import SavedText, read_text

Edit = Callable[[str], str]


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


def catch_up(run: Run, *, sweep: bool = False) -> None:
    if run.library.index.refresh(sweep=sweep, patience=LOCK_TIMEOUT_SECONDS).behind:
        problem = "another process keeps it locked"
        raise FileError("the index", problem, fix="Try again when it has finished.")


def notes_among(run: Run, ids: Iterable[str]) -> list[str]:
    """Files that the index warns about, and read-only sources, are left out."""
    left_out = {id for id, _ in run.library.index.problems(View())}
    sources = tuple(f"{source}/" for source in run.library.scanner.sources)
    return [
        id
        for id in ids
        if id.startswith("episodes/") and id not in left_out and not f"{id}/".startswith(sources)
    ]


def list_notes(run: Run, ids: Sequence[str]) -> list[IndexedNote]:
    """By id."""

    def listed(reader: SqliteReader) -> list[IndexedNote]:
        usage, superseded = reader.usage(ids), reader.superseded(ids)
        memories = []
        for id, group in groupby(reader.chunks_of(ids), key=lambda chunk: chunk.header.id):
            chunks = list(group)
            if chunks[0].header.set_aside:  # What is added to a template, every new note gets.
                continue
            body = " ".join(chunk.body for chunk in chunks)
            memories.append(
                IndexedNote(chunks[0].header, body, usage.get(id, Usage()), id in superseded)
            )
        return memories

    return run.library.index.read(View(), listed)


class NoteFile(NamedTuple):
    note: Note
    fields: dict[str, Any]
    saved: SavedText
    # None when the file names its own date.
    file_date: datetime | None
    is_editable: bool
    modified: float

    @property
    def body(self) -> str:
        """As it was saved, to be compared and never shown."""
        text = self.saved.text
        return text[read_frontmatter(text, self.note.header.id).body_start :]

    def edited(self, edit: Edit) -> str | None:
        """The new text, or None when the file is too unusual to change without harm."""
        try:
            if (changed := edit(self.saved.text)) == self.saved.text:
                return changed
            if self.file_date:
                # The write would otherwise move its date to today.
                changed = with_field(changed, "timestamp", iso_utc(self.file_date))
            self.saved.encode(changed)
        except FileError:
            return None
        after = read_frontmatter(changed, self.note.header.id)
        is_harmless = not after.warning and changed[after.body_start :] == self.body
        return changed if self.is_editable and is_harmless else None

    def accepts(self, edit: Edit) -> bool:
        return self.edited(edit) is not None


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
            run.edited.add(id)
        return changed != opened.saved.text


def _open(run: Run, id: str) -> NoteFile:
    path = run.root / id
    saved = read_text(path, id)
    with failing_clearly(path):
        status = os.lstat(path)
    note = parse_note(id, saved.text, modified=0)
    # A link may lead into a folder that is not ours to write.
    if not (stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IWUSR):
        run.read_only.add(id)
    is_editable = not note.warnings and id not in run.read_only
    file_date = None if note.header.moment.seconds else datetime.fromtimestamp(status.st_mtime, UTC)
    fields = read_frontmatter(saved.text, id).fields
    return NoteFile(note, fields, saved, file_date, is_editable, status.st_mtime)

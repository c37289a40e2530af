"""The Backend of a store on this machine. It shows only what lies inside the store's folder."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from memclaw.core.errors import (
    ConflictError,
    FileError,
    ForbiddenError,
    InvalidValueError,
    NotFoundError,
    did_you_mean,
)
from memclaw.core.model import Header, iso_utc
from memclaw.core.scopes import GLOBAL
from memclaw.library.browse import Clue, ClueDetail, Entry
from memclaw.library.why_not import Diagnosis
from memclaw.memory import Memory, library_of
from memclaw.search.results import Result, Retrieval
from memclaw.store.archive import ARCHIVE, keep_version
from memclaw.store.files import all_or_nothing, locked, write_atomically
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.layout import MEMORY_FOLDERS, id_of, is_markdown, is_skill_file
from memclaw.store.notes import parse_note
from memclaw.text.encoding import read_text, unix_newlines, well_formed
from memclaw.web.api import Document

_EDITABLE = ("episodes/", "semantic/")
_ARCHIVABLE = ("episodes/", "logs/")


class LocalBackend:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.library = memory, library_of(memory)
        self.library.require_store()
        self.view = self.library.view()
        self._real_root = self.library.root.resolve()

    @property
    def title(self) -> str:
        scopes = self.view.scopes
        return f"{self.library.root.name} · {', '.join(sorted(scopes)) if scopes else 'all scopes'}"

    def real_id(self, id: str) -> str | None:
        """Where a file lies once links are followed, or None if that is outside the store."""
        try:
            real = Path(os.path.realpath(self.library.root / id))
            return real.relative_to(self._real_root).as_posix()
        except (OSError, ValueError):
            return None

    def require_inside(self, id: str) -> None:
        if not self.real_id(id):
            raise ForbiddenError(f"{id} is a link out of the store. Use the command line.")

    def may_show(self, id: str) -> bool:
        """Only markdown and skills, so that no link leads to the config, a token or the index."""
        real = self.real_id(id)
        if real is None or real.startswith(("index/", ".")):
            return False
        return is_markdown(real.rpartition("/")[2]) or is_skill_file(real)

    def retrieve(
        self,
        query: str,
        *,
        limit: int | None = None,
        now: datetime | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Retrieval:
        request = self.library.request(query, limit=limit, now=now, weights=weights)
        found = self.library.retrieve(request, self.view, sweep_on_miss=True)
        results = tuple(filter(self._is_shown, found.results))
        facts = tuple(fact for fact in found.facts if self.may_show(fact.path))
        warnings = found.warnings
        if hidden := len(found.results) - len(results) + len(found.facts) - len(facts):
            warnings += (
                f"Results from files outside the store are not shown here: {hidden}. "
                "`memclaw retrieve` shows them.",
            )
        return found._replace(results=results, facts=facts, warnings=warnings)

    def why_not(
        self, query: str, id: str, *, weights: Mapping[str, float] | None = None
    ) -> Diagnosis:
        try:
            diagnosis = self.memory.why_not(query, id, weights=weights)
        except NotFoundError:
            ids = self.library.read(self.view, lambda reader: reader.ids())
            inside = [one for one in ids if one.partition("/")[0] in MEMORY_FOLDERS]
            raise _not_found(id, did_you_mean(id, inside)) from None
        result, rival = diagnosis.result, diagnosis.outranked_by
        if not self.may_show(diagnosis.id) or (result and not self._is_shown(result)):
            raise _not_found(id)
        return diagnosis._replace(outranked_by=rival if rival and self._is_shown(rival) else None)

    def remember(
        self,
        text: str,
        *,
        scope: str | None,
        summary: str | None = None,
        tags: Sequence[str] = (),
        timestamp: datetime | None = None,
    ) -> str:
        return self.memory.remember(
            text, scope=scope or GLOBAL, summary=summary, tags=tags, timestamp=timestamp
        )

    def timeline(self, count: int, skip: int = 0) -> list[Entry]:
        wanted = skip + count
        while True:
            entries = self.memory.audit(wanted)
            shown = [entry for entry in entries if self.may_show(entry.id)]
            if len(shown) >= skip + count or len(entries) < wanted:
                return shown[skip : skip + count]
            wanted *= 4

    def clues(self) -> list[Clue]:
        return self.memory.clues()

    def clue(self, name: str) -> ClueDetail:
        detail = self.memory.clue(name, 200)
        return detail._replace(members=tuple(m for m in detail.members if self.may_show(m.id)))

    def read(self, id: str) -> Document:
        return self.document(self._resolve(id))

    def document(self, id: str) -> Document:
        """Also of a file that is not indexed. The caller has checked that it may be shown."""
        saved = read_text(self.library.root / id, id)
        return Document(id, saved.text, _version(saved.raw), id.startswith(_EDITABLE))

    def save(self, id: str, markdown: str, version: str) -> None:
        id, root = self._resolve(id), self.library.root
        if not id.startswith(_EDITABLE):
            raise ForbiddenError(f"{id} is neither an episode nor facts. Edit the file yourself.")
        text = unix_newlines(well_formed(markdown)).replace("\0", "")
        with locked(root), all_or_nothing():
            saved = read_text(root / id, id)
            if _version(saved.raw) != version:
                raise ConflictError(f"{id} has changed since you opened it.")
            if text != saved.text:
                text = self._checked(id, text, saved.text)
                content = saved.encode(text)
                keep_version(root, id)
                write_atomically(root / id, content)

    def archive(self, id: str) -> None:
        id = self._resolve(id)
        if not id.startswith(_ARCHIVABLE):
            raise ForbiddenError(f"{id} is neither an episode nor a log, so it is not archived.")
        self.memory.delete(id)

    def archived(self) -> list[Entry]:
        folder = self.library.root / ARCHIVE
        headers: list[Header] = []
        for path in folder.rglob("*"):
            id = id_of(path, folder)
            if is_markdown(path.name) and self._is_restorable(id):
                with suppress(FileError, OSError):
                    note = parse_note(id, read_text(path).text, modified=path.stat().st_mtime)
                    headers.append(note.header)
        # A log that went along with its episode comes back with it.
        taken_along = {header.source.log_name for header in headers if header.source}
        return [
            Entry.of(header, self.library.zone)
            for header in sorted(headers, key=lambda h: (-h.moment.seconds, h.id))
            if self.view.sees(header.scope) and not (header.is_log and header.name in taken_along)
        ]

    def restore(self, id: str) -> None:
        if not self._is_restorable(id):
            raise _not_found(id)
        self.memory.restore(id)

    def _is_restorable(self, id: str) -> bool:
        """Not the episodes that `consolidate --reprocess` has replaced, which lie there too."""
        is_inside = self.may_show(f"{ARCHIVE}/{id}") and self.may_show(id)
        return id.startswith(_ARCHIVABLE) and is_inside

    def _resolve(self, name: str) -> str:
        try:
            # An edit by hand may have moved it out of view since it was indexed.
            self.library.index.recheck([self.library.resolve(name, self.view)])
            id = self.library.resolve(name, self.view)
        except NotFoundError:
            raise _not_found(name) from None
        if not self.may_show(id):
            raise _not_found(name)
        return id

    def _is_shown(self, result: Result) -> bool:
        return self.may_show(result.id) and self.may_show(result.quote.path)

    def _checked(self, id: str, text: str, before: str) -> str:
        if not text.strip():
            raise InvalidValueError("The text is empty. To remove a memory, archive it.")
        try:
            fault = read_frontmatter(text, id).warning
        except FileError as error:
            raise InvalidValueError(str(error)) from None
        if fault and not read_frontmatter(before, id).warning:
            raise InvalidValueError(fault)
        is_undated = not parse_note(id, text, modified=0).header.moment.seconds
        if is_undated and not fault and id.startswith("episodes/"):
            # Its date would be the file's, which this write moves to today.
            modified = (self.library.root / id).stat().st_mtime
            moment = parse_note(id, before, modified=modified).header.moment
            dated = moment.in_zone(self.library.zone)
            return with_field(text, "timestamp", iso_utc(dated), id)
        return text


def _version(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()


def _not_found(name: str, hint: str = "") -> NotFoundError:
    """Without the engine's own hint, which could name a file outside the store."""
    advice = hint.strip() or "It may be archived, or lie outside the store."
    return NotFoundError(f"No memory in view is called {name[:200]!r}. {advice}")

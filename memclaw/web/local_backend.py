"""The Backend of a store on this machine. It shows only what lies inside the store's folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime
from functools import cache
from pathlib import Path

from memclaw.core.errors import (
    FileError,
    ForbiddenError,
    InvalidValueError,
    NotFoundError,
    did_you_mean,
)
from memclaw.core.model import Header, Moment
from memclaw.core.scopes import GLOBAL, View, checked_scope, is_valid_scope
from memclaw.forget import commands
from memclaw.library.browse import Clue, ClueDetail, Entry
from memclaw.library.chronology import Page, Selection, page_of
from memclaw.library.edits import rewrite, scope_stated, version_of
from memclaw.library.titles import AmbiguousTitleError
from memclaw.library.why_not import Diagnosis, why_not
from memclaw.memory import Memory, library_of
from memclaw.search.results import Result, Retrieval
from memclaw.store.archive import ARCHIVE, header_of, versions_of
from memclaw.store.layout import (
    MEMORY_FOLDERS,
    SEARCHED_SNAPSHOT_FILES,
    id_of,
    is_markdown,
    is_skill_file,
)
from memclaw.store.notes import parse_note
from memclaw.text.encoding import SavedText, read_text
from memclaw.web.api import Document, Version

_EDITABLE = ("episodes/", "semantic/", "skills/", *SEARCHED_SNAPSHOT_FILES)
_ARCHIVABLE = ("episodes/", "logs/")


class LocalBackend:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.library = memory, library_of(memory)
        self.library.require_store()
        self.view = self.library.view()
        self._real_root = self.library.root.resolve()
        self._skips: Callable[[Header], bool] | None = None

    @property
    def title(self) -> str:
        scopes = self.view.scopes
        return f"{self.library.root.name} · {', '.join(sorted(scopes)) if scopes else 'all scopes'}"

    def searching(self, view: View, skips: Callable[[Header], bool]) -> LocalBackend:
        """One whose searches see only this. The caller has checked that the view is no wider."""
        narrowed = copy(self)
        narrowed.view, narrowed._skips = view, skips
        return narrowed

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
        request = request._replace(skips=self._skips)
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
        self,
        query: str,
        id: str,
        *,
        limit: int | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Diagnosis:
        request = self.library.request(query, limit=limit, weights=weights)
        request, flags = request._replace(skips=self._skips), {"limit": limit, "weight": weights}
        try:
            diagnosis = why_not(self.library, self.view, request, id, flags)
        except AmbiguousTitleError as error:
            shown = [one for one in error.candidates if self.may_show(one.id)]
            if len(shown) == 1:
                return self.why_not(query, shown[0].id, limit=limit, weights=weights)
            raise (AmbiguousTitleError(id, shown) if shown else _not_found(id)) from None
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
        type: str | None = None,
        supersedes: Sequence[str] = (),
    ) -> str:
        return self.memory.remember(
            text,
            scope=scope or GLOBAL,
            summary=summary,
            tags=tags,
            timestamp=timestamp,
            type=type,
            supersedes=[self._cited(name) for name in supersedes],
        )

    def scopes(self) -> list[str]:
        known = self.view.scopes or self.library.read(self.view, lambda reader: reader.scopes())
        return [GLOBAL, *sorted(filter(is_valid_scope, {*known} - {GLOBAL}))]

    def scope_in_view(self, scope: str | None) -> str:
        if not self.view.sees(scope := checked_scope(scope or GLOBAL)):
            choices = " or ".join(self.scopes())
            raise InvalidValueError(f"The scope {scope} is not in view here. Use {choices}.")
        return scope

    def timeline(self, selection: Selection, count: int, skip: int = 0) -> Page:
        # Whole folders are left out of the counts, since following every file's links is slow.
        real_folder = cache(self.real_id)

        def admits(id: str) -> bool:
            return real_folder(id.rpartition("/")[0]) is not None

        zone = self.library.zone
        page = self.library.read(
            self.view, lambda reader: page_of(reader, selection, count, skip, zone, admits)
        )
        return page._replace(entries=[one for one in page.entries if self.may_show(one.id)])

    def clues(self) -> list[Clue]:
        return self.memory.clues()

    def clue(self, name: str) -> ClueDetail:
        detail = self.memory.clue(name, 1)
        return detail._replace(members=tuple(m for m in detail.members if self.may_show(m.id)))

    def read(self, id: str) -> Document:
        return self.document(self._resolve(id))

    def document(self, id: str) -> Document:
        """Also of a file that is not indexed. The caller has checked that it may be shown."""
        saved = self._saved(id)
        return Document(id, saved.text, version_of(saved), id.startswith(_EDITABLE))

    def save(self, id: str, markdown: str, version: str) -> None:
        if not (id := self._resolve(id)).startswith(_EDITABLE):
            raise ForbiddenError(f"{id} can be read here, but not edited.")
        rewrite(self.library, self.view, id, markdown, version)

    def versions(self, id: str) -> list[Version]:
        root, versions = self.library.root, []
        for path in versions_of(root, id):
            if self.real_id(path) == path:
                with suppress(FileError, OSError):
                    text, moment = read_text(root / path).text, (root / path).stat().st_mtime
                    if self._sees(id.removeprefix(f"{ARCHIVE}/"), text):
                        versions.append(Version(text, Moment(moment).in_zone(self.library.zone)))
        return versions

    def may_remove(self, document: Document) -> bool:
        return document.id.removeprefix(f"{ARCHIVE}/").startswith(_ARCHIVABLE)

    def erase(self, id: str) -> Sequence[str]:
        commands.finish_purges(self.library)
        # Exactly this one: the command would go on to a namesake in the archive.
        plain = id.removeprefix(f"{ARCHIVE}/")
        id = self._resolve(id) if plain == id else self.read_archived(plain).id
        return commands.purge(self.library, self.view, id)[1].beyond_reach

    def read_archived(self, id: str) -> Document:
        path = f"{ARCHIVE}/{id}"
        if self._is_restorable(id) and os.path.isfile(self.library.root / path):
            scope = header_of(id, self.library.root / path).scope
            if self.view.sees(scope):
                return self.document(path)
        raise _not_found(id)

    def archive(self, id: str) -> None:
        id = self._resolve(id)
        if not id.startswith(_ARCHIVABLE):
            raise ForbiddenError(f"{id} is neither an episode nor a log, so it is not archived.")
        self.memory.delete(id)

    def archived(self) -> list[tuple[Entry, bool]]:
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
            (Entry.of(header, self.library.zone), True)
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
        return id.startswith(_ARCHIVABLE) and _is_plain(id) and is_inside

    def _resolve(self, name: str) -> str:
        # The index knows no draft of a skill, and no empty file.
        is_skill = is_skill_file(name) and os.path.isfile(self.library.root / name)
        if (is_skill or name in SEARCHED_SNAPSHOT_FILES) and _is_plain(name):
            if self.may_show(name) and self._sees(name, self._saved(name).text):
                return name
            raise _not_found(name)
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

    def _cited(self, name: str) -> str:
        """An id, or ID:LINE."""
        id, _, line = name.rpartition(":")
        return f"{self._resolve(id)}:{line}" if line.isdecimal() else self._resolve(name)

    def _saved(self, id: str) -> SavedText:
        """USER.md and MEMORY.md are empty until they are first saved."""
        is_unborn = id in SEARCHED_SNAPSHOT_FILES and not os.path.lexists(self.library.root / id)
        return SavedText() if is_unborn else read_text(self.library.root / id, id)

    def _sees(self, id: str, text: str) -> bool:
        return self.view.sees(scope_stated(id, text) or self.library.scanner.default_scope(id))


def _is_plain(id: str) -> bool:
    """Whether it names the folder that it seems to."""
    return "\\" not in id and not {"", ".", ".."} & set(id.split("/"))


def _not_found(name: str, hint: str = "") -> NotFoundError:
    """Without the engine's own hint, which could name a file outside the store."""
    advice = hint.strip() or "It may be archived, or lie outside the store."
    return NotFoundError(f"No memory in view is called {name[:200]!r}. {advice}")

"""The team's memory as one user sees it. It is the web's Backend."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, tzinfo
from typing import Any

from memclaw.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidValueError,
    NotFoundError,
)
from memclaw.core.model import Chunk
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import normal_scope
from memclaw.library.browse import (
    Clue,
    ClueDetail,
    Entry,
    clue_detail,
    largest_first,
)
from memclaw.library.chronology import Page, Selection, page_of
from memclaw.library.titles import id_titled
from memclaw.library.why_not import Diagnosis, diagnose
from memclaw.search.pipeline import search
from memclaw.search.request import make_request
from memclaw.search.results import Retrieval
from memclaw.store.archive import ARCHIVE
from memclaw.store.config import zone_of
from memclaw.store.receipts import key_of
from memclaw.team import accounts, rows
from memclaw.team.database import Connection, act_as
from memclaw.team.documents import Draft, Stored, team_id
from memclaw.team.index import PostgresReader, PostgresWriter
from memclaw.team.publication import OnConflict, Outcome, Publication, ids_with_keys, lock_author
from memclaw.team.service import STORED_COLUMNS, Team
from memclaw.text.encoding import well_formed
from memclaw.web.api import Document, Version

EXPORT_PAGE = 200
MAX_LISTED = 1000

_IS_ARCHIVED = "SELECT is_archived FROM memories WHERE id = %s"


class _Access(NamedTuple):
    connection: Connection
    levels: dict[str, int]

    def may_write(self, scope: str) -> bool:
        return self.levels.get(scope, 0) >= accounts.WRITE

    def require(self, scope: str, level: int) -> None:
        """For a clear message; the policies would refuse too. Alike for an unknown scope."""
        if self.levels.get(scope, 0) < level:
            doing = "grant" if level == accounts.OWN else "write to"
            raise ForbiddenError(
                f"You may not {doing} {accounts.shown_scope(scope)}. Ask its owner."
            )


class Member:
    def __init__(self, team: Team, name: str, token_id: str) -> None:
        self._team, self.name, self._token_id = team, name, token_id
        self._zone = zone_of(team.settings) or UTC

    @property
    def title(self) -> str:
        return f"team · {self.name}"

    def describe(self) -> dict[str, Any]:
        with self._access() as access:
            return accounts.described(self.name, access.levels)

    def retrieve(
        self,
        query: str,
        *,
        scopes: Collection[str] | None = None,
        zone: tzinfo | None = None,
        **options: Any,
    ) -> Retrieval:
        """`scopes` are the projects and clients to look at; by default all that are granted."""
        request = make_request(
            query, self._team.settings, self._team.aliases, zone or self._zone, **options
        )
        with self._reader(scopes) as reader:
            return search(reader, request)

    def why_not(
        self,
        query: str,
        id: str,
        *,
        limit: int | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Diagnosis:
        """`id` may also be a title."""
        request = make_request(
            query, self._team.settings, self._team.aliases, self._zone, limit=limit, weights=weights
        )
        with self._reader() as reader:
            chunks = reader.chunks_of([_plain(id)])
            if not chunks and (titled := id_titled(reader, _plain(id))):
                chunks = reader.chunks_of([titled])
            if not chunks:
                raise _not_found()
            return diagnose(reader, request, chunks[0].header.id, chunks)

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
        if supersedes:
            raise InvalidValueError("Only a published memory can supersede another. Edit that one.")
        draft = Draft(text, summary, tags, timestamp, type)
        return self.publish([draft], scope or accounts.PRIVATE)[0].id

    def scopes(self) -> list[str]:
        with self._access() as access:
            writable = [scope for scope, level in access.levels.items() if level >= accounts.WRITE]
        return sorted(map(accounts.shown_scope, writable), key=lambda s: (s != accounts.PRIVATE, s))

    def scope_in_view(self, scope: str | None) -> str:
        """Whoever may write to a scope sees it, and publishing checks that."""
        return scope or accounts.PRIVATE

    def publish(
        self, drafts: Sequence[Draft], scope: str, on_conflict: OnConflict = "refuse"
    ) -> list[Outcome]:
        """All or none are stored, unless conflicts are skipped."""
        scope = accounts.stored_scope(scope, self.name)
        with self._access(writes=True) as access:
            access.require(scope, accounts.WRITE)
            publication = Publication(access.connection, access.levels, self.name, scope)
            outcomes = publication.run(drafts, on_conflict)
        self._embed(scope, publication.chunks, publication.stored.values())
        return outcomes

    def timeline(self, selection: Selection, count: int, skip: int = 0) -> Page:
        with self._reader() as reader:
            return page_of(reader, selection, count, skip, self._zone)

    def clues(self) -> list[Clue]:
        with self._reader() as reader:
            return largest_first(reader.clue_sizes())

    def clue(self, name: str) -> ClueDetail:
        with self._reader() as reader:
            return clue_detail(reader, _plain(name), 50, self._zone)

    def read(self, id: str) -> Document:
        return self._document(id, is_archived=False)

    def read_archived(self, id: str) -> Document:
        return self._document(id, is_archived=True)._replace(id=f"{ARCHIVE}/{id}")

    def versions(self, id: str) -> list[Version]:
        select = "SELECT markdown, replaced, author FROM revisions WHERE id = %s ORDER BY replaced"
        with self._access() as access:
            found = access.connection.execute(select, (_plain(id.removeprefix(f"{ARCHIVE}/")),))
            return [Version(text, when.astimezone(self._zone), by) for text, when, by in found]

    def may_remove(self, document: Document) -> bool:
        return document.is_editable

    def erase(self, id: str) -> Sequence[str]:
        self.purge(id.removeprefix(f"{ARCHIVE}/"))
        return ("The publisher's own file, exports and backups of the database are not changed.",)

    def save(self, id: str, markdown: str, version: str) -> None:
        with self._changing(id, is_archived=None) as (connection, writer, memory):
            if connection.execute(_IS_ARCHIVED, (memory.id,)).fetchone() == (True,):
                raise ConflictError("Someone has archived this memory meanwhile. Restore it first.")
            if memory.version != version:
                with suppress(InvalidValueError):
                    if memory.edited(markdown, self.name) == memory:  # it was sent twice
                        return
                raise ConflictError("Someone else has changed this memory meanwhile. Look again.")
            memory = memory.edited(markdown, self.name)
            added = rows.store(connection, writer, [memory])
        self._embed(memory.scope, added, [memory])

    def archive(self, id: str) -> None:
        with self._changing(id, is_archived=False) as (connection, writer, _):
            rows.archive(connection, writer, id, self.name)

    def purge(self, id: str) -> list[str]:
        """`id` may also be team/KEY, or an origin of this user's, for its copies in all scopes."""
        with self._access(writes=True) as access:
            connection, levels = access
            lock_author(connection, self.name)
            meant = [_plain(id), *(team_id(scope, self.name, id) for scope in levels)]
            if re.fullmatch(r"team/[0-9a-f]{16}", id):
                meant += ids_with_keys(connection, [key_of(id)])
            select = "SELECT id, scope FROM memories WHERE id = ANY (%s) ORDER BY scope, id"
            if not (copies := dict(connection.execute(select, (meant,)).fetchall())):
                raise _not_found()
            purged = [copy for copy, scope in copies.items() if levels[scope] >= accounts.WRITE]
            for copy in purged:
                rows.withdraw(connection, PostgresWriter(connection, copies[copy]), copy)
        if left := [copy for copy in copies if copy not in purged]:
            raise ForbiddenError(
                f"You may not write to {accounts.shown_scope(copies[left[0]])}, so "
                f"{', '.join(left)} stays. Ask its owner."
            )
        return sorted(purged)

    def archived(self) -> list[tuple[Entry, bool]]:
        with self._access() as access:
            select = (
                f"SELECT {STORED_COLUMNS} FROM memories WHERE is_archived ORDER BY created DESC, id"
            )
            found = access.connection.execute(f"{select} LIMIT {MAX_LISTED}").fetchall()
        memories = (Stored(*row) for row in found)
        return [
            (Entry.of(m.note().header, self._zone), access.may_write(m.scope)) for m in memories
        ]

    def restore(self, id: str) -> None:
        with self._changing(id, is_archived=True) as (connection, writer, memory):
            added = rows.store(connection, writer, [memory])
        self._embed(memory.scope, added, [memory])

    def export(self, after: str) -> list[dict[str, Any]]:
        """The next page by id."""
        with self._access() as access:
            select = (
                "SELECT id, author, markdown, is_archived FROM memories WHERE id > %s ORDER BY id"
            )
            page = access.connection.execute(f"{select} LIMIT {EXPORT_PAGE}", (_plain(after),))
            return [
                dict(zip(("id", "author", "markdown", "archived"), row, strict=True))
                for row in page
            ]

    def grant(self, name: str, scope: str, level: str | None) -> None:
        scope = accounts.grantable_scope(scope)
        with self._access(writes=True) as access:
            access.require(scope, accounts.OWN)
            accounts.grant(access.connection, accounts.user_name(name), scope, level)

    def _document(self, id: str, *, is_archived: bool) -> Document:
        with self._access() as access:
            memory = _stored(access.connection, id, is_archived=is_archived)
        may_write, scope = access.may_write(memory.scope), accounts.shown_scope(memory.scope)
        return Document(memory.id, memory.markdown, memory.version, may_write, memory.author, scope)

    @contextmanager
    def _access(self, *, writes: bool = False) -> Iterator[_Access]:
        with self._team.database.transaction(writes=writes) as connection:
            accounts.check_not_revoked(connection, self.name, self._token_id)
            act_as(connection, self.name)
            yield _Access(connection, accounts.levels_of(connection, self.name))

    @contextmanager
    def _reader(self, wanted: Collection[str] | None = None) -> Iterator[PostgresReader]:
        with self._access() as (connection, levels):
            named = set(levels if wanted is None else map(normal_scope, wanted))
            scopes = [s for s in levels if s in named or not s.startswith(accounts.NAMED_SCOPES)]
            embedder = self._team.embedder
            yield PostgresReader(connection, scopes, embedder.identity if embedder else None)

    @contextmanager
    def _writing(self, scope: str) -> Iterator[tuple[Connection, PostgresWriter]]:
        with self._access(writes=True) as access:
            access.require(scope, accounts.WRITE)
            yield access.connection, PostgresWriter(access.connection, scope)

    @contextmanager
    def _changing(
        self, id: str, *, is_archived: bool | None
    ) -> Iterator[tuple[Connection, PostgresWriter, Stored]]:
        with self._access() as access:
            scope = _stored(access.connection, id, is_archived=is_archived).scope
        with self._writing(scope) as (connection, writer):
            # Again, now that no other writer can get in between.
            yield connection, writer, _stored(connection, id, is_archived=is_archived)

    def _embed(self, scope: str, chunks: dict[int, Chunk], memories: Collection[Stored]) -> None:
        """After the commit, so that a slow provider holds no lock."""
        if not (chunks and (embedder := self._team.embedder)):
            return
        if vectors := self._team.vectors_for(chunks, {m.id: m.markdown for m in memories}):
            with self._writing(scope) as (_, writer):
                writer.set_vectors(embedder.identity, vectors)


def _stored(connection: Connection, id: str, *, is_archived: bool | None) -> Stored:
    select = f"""SELECT {STORED_COLUMNS} FROM memories
                 WHERE id = %s AND is_archived = coalesce(%s, is_archived)"""
    if (row := connection.execute(select, (_plain(id), is_archived)).fetchone()) is None:
        raise _not_found()
    return Stored(*row)


def _plain(text: str) -> str:
    return well_formed(text).replace("\0", "\ufffd")


def _not_found() -> NotFoundError:
    return NotFoundError("No memory that you may see has this id.")

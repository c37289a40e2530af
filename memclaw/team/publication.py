"""Stores a batch of one author's drafts, without undoing what anybody did to their copies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from memclaw.core.errors import ConflictError
from memclaw.core.model import Chunk
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.store.receipts import key_of
from memclaw.team import accounts, rows
from memclaw.team.database import Connection
from memclaw.team.documents import Draft, Stored, draft_digests, stored_draft, team_id
from memclaw.team.index import PostgresWriter
from memclaw.team.service import STORED_COLUMNS

OnConflict = Literal["refuse", "skip", "overwrite"]

_FORCE = "`memclaw team publish --force`"


class Outcome(NamedTuple):
    """`message` says why a draft was not stored, or that the team's version stays."""

    id: str
    version: str
    is_conflict: bool = False
    message: str | None = None
    moved_from: Sequence[str] = ()


class _Copy(NamedTuple):
    memory: Stored
    is_archived: bool
    archiver: str | None
    local_scope: str | None

    @property
    def change(self) -> str:
        """What the team has done to it since it was published, if anything."""
        edited = [f"edited by {self.memory.author}"] * self.memory.is_edited
        archived = [f"archived by {self.archiver or 'a member'}"] * self.is_archived
        return " and ".join(edited + archived)

    def is_left_behind(self, draft: Draft) -> bool:
        """Whether the author has given the memory another scope since this copy was made."""
        if draft.local_scope is None:
            return False
        if self.local_scope is not None:
            return self.local_scope != draft.local_scope
        # An earlier client did not say, and by default sent each memory to its own scope.
        scope = accounts.shown_scope(self.memory.scope)
        usual = GLOBAL if scope == "team" else scope
        return scope != accounts.PRIVATE and usual != draft.local_scope


class Publication:
    """One transaction. Afterwards `chunks` are those that it added, of memories in `stored`."""

    def __init__(
        self, connection: Connection, levels: Mapping[str, int], author: str, scope: str
    ) -> None:
        self._connection, self._levels, self._author = connection, levels, author
        self._scope = scope
        self.stored: dict[str, Stored] = {}
        self.chunks: dict[int, Chunk] = {}

    def run(self, drafts: Sequence[Draft], on_conflict: OnConflict) -> list[Outcome]:
        memories = [stored_draft(draft, self._scope, self._author) for draft in drafts]
        places = [self._places(*pair) for pair in zip(drafts, memories, strict=True)]
        self._load(drafts, memories, [id for ids in places for id in ids])
        outcomes = []
        for draft, memory, ids in zip(drafts, memories, places, strict=True):
            try:
                outcome = self._place(draft, memory, ids, on_conflict == "overwrite")
            except ConflictError as conflict:
                outcome = Outcome(memory.id, memory.published, True, str(conflict))
            if outcome.is_conflict and on_conflict == "refuse":
                raise ConflictError(f"Nothing was stored. {outcome.message}")
            outcomes.append(outcome)
        self._write(drafts, outcomes)
        return outcomes

    def _places(self, draft: Draft, memory: Stored) -> list[str]:
        """The ids that this memory has, or would have, in each scope that its author sees."""
        if not draft.origin:
            return [memory.id]
        return [team_id(scope, self._author, draft.origin) for scope in self._levels]

    def _load(self, drafts: Sequence[Draft], memories: list[Stored], ids: list[str]) -> None:
        execute, versions = self._connection.execute, [memory.published for memory in memories]
        lock_author(self._connection, self._author)
        if former := [key for draft in drafts for key in draft.renamed_from]:
            ids = ids + ids_with_keys(self._connection, former)
        found = execute("SELECT DISTINCT scope FROM memories WHERE id = ANY (%s)", (ids,))
        scopes = sorted({self._scope, *(scope for (scope,) in found)})
        self._writers = {scope: PostgresWriter(self._connection, scope) for scope in scopes}
        select = f"SELECT {STORED_COLUMNS}, is_archived, archiver, local_scope FROM memories"
        twin = "scope = %s AND published = ANY (%s)"
        found = execute(f"{select} WHERE id = ANY (%s) OR {twin}", (ids, self._scope, versions))
        self._copies = {row[0]: _Copy(Stored(*row[:-3]), *row[-3:]) for row in found}
        self._withdrawn: dict[str, str] = dict(
            execute(
                f"SELECT key, published FROM withdrawals WHERE key = ANY (%s) OR {twin}",
                (list(map(key_of, ids)), self._scope, versions),
            ).fetchall()
        )

    def _place(self, draft: Draft, memory: Stored, ids: list[str], overwrites: bool) -> Outcome:
        left = [
            self._copies[id]
            for id in ids
            if id != memory.id and id in self._copies and self._copies[id].is_left_behind(draft)
        ]
        if draft.renamed_from:
            left += [
                copy
                for id, copy in self._copies.items()
                if key_of(id) in draft.renamed_from
                and id not in ids
                and (copy.memory.scope == self._scope or copy.is_left_behind(draft))
            ]
        if not overwrites and memory.id not in self._copies:
            self._check_new(draft, memory, ids, left)
        for copy in left:
            self._check_movable(copy, memory, overwrites)
        for copy in left:
            self._move(copy, memory)
        outcome = Outcome(memory.id, memory.published, moved_from=[c.memory.id for c in left])
        here = self._copies.get(memory.id)
        if here and not overwrites and (kept := self._kept(draft, memory, here, outcome)):
            return kept
        self.stored[memory.id] = memory
        return outcome

    def _check_new(self, draft: Draft, memory: Stored, ids: list[str], left: list[_Copy]) -> None:
        """A copy that was purged, moved, edited or archived must not return as a new one."""
        if not draft.origin:
            return
        keys = [key_of(memory.id)]
        if not left and not any(id in self._copies for id in ids):
            keys += map(key_of, ids)
            keys += [key for key, was in self._withdrawn.items() if was == memory.published]
        if any(key in self._withdrawn and key not in (draft.seen or ()) for key in keys):
            raise ConflictError(
                f"{draft.origin} was removed from the team's server, or moved to another scope. "
                f"Sync this store, or bring it back with {_FORCE}."
            )
        for twin in self._copies.values() if not left else ():
            is_twin = (twin.memory.scope, twin.memory.published) == (self._scope, memory.published)
            if is_twin and twin.change:
                raise ConflictError(
                    f"{draft.origin} is on the server as {twin.memory.id}, which was "
                    f"{twin.change}. Leave it at that, or add yours with {_FORCE}."
                )

    def _check_movable(self, copy: _Copy, memory: Stored, overwrites: bool) -> None:
        id, scope = copy.memory.id, copy.memory.scope
        if self._levels[scope] < accounts.WRITE:
            raise ConflictError(
                f"{id} cannot be moved and stays readable: you may not write to "
                f"{accounts.shown_scope(scope)}. Have a member who may run "
                f"`memclaw team unpublish {id}`."
            )
        # What was written for one client or project is not shown to others unasked.
        can_follow = scope in ("team", self._scope) and memory.id not in self._copies
        if copy.change and not (can_follow or overwrites):
            raise ConflictError(
                f"{id} was {copy.change}, so it was not moved and stays where it is. Take what "
                f"you need from it into your file, then run {_FORCE}."
            )

    def _move(self, copy: _Copy, to: Stored) -> None:
        """With the team's edits, its place in the archive and its earlier versions."""
        old, writer = copy.memory, self._writers[self._scope]
        if to.id in self._copies:
            keep = "INSERT INTO revisions VALUES (%s, %s, %s, %s)"
            self._connection.execute(keep, (to.id, to.scope, old.author, old.markdown))
        else:
            moved = old.moved(to.id, to.scope)
            chunks = rows.store(self._connection, writer, [moved])
            if copy.is_archived:
                rows.archive(self._connection, writer, to.id, copy.archiver)
            else:
                self.chunks |= chunks
            self._copies[to.id] = copy._replace(memory=moved)
        update = "UPDATE revisions SET id = %s, scope = %s WHERE id = %s"
        self._connection.execute(update, (to.id, to.scope, old.id))
        rows.withdraw(self._connection, self._writers[old.scope], old.id)
        del self._copies[old.id]

    def _kept(self, draft: Draft, memory: Stored, here: _Copy, outcome: Outcome) -> Outcome | None:
        """None if the draft may take the copy's place."""
        id, change = memory.id, here.change
        if here.memory.published == memory.published:
            if not draft.origin and here.is_archived:
                if here.archiver == self._author and not here.memory.is_edited:
                    return None
                raise ConflictError(f"This is {id}, which was {change}. Restore it in the web UI.")
            return outcome._replace(message=f"{id} was {change}, and stays so." if change else None)
        if change:
            message = (
                f"{id} was {change}, and {draft.origin} has changed too. Take what you need from "
                f"the team's version (`memclaw show`, or the web UI) into yours, then run {_FORCE}."
            )
        elif self._is_outdated(draft, memory, here):
            message = (
                f"{id} was published from another device since, and {draft.origin} is an earlier "
                f"version. Sync this store, or go back to yours with {_FORCE}."
            )
        else:
            return None
        return outcome._replace(is_conflict=True, message=message)

    def _is_outdated(self, draft: Draft, memory: Stored, here: _Copy) -> bool:
        if draft.seen is None or here.memory.published in draft.seen:
            return False
        select = "SELECT markdown FROM revisions WHERE id = %s"
        earlier = self._connection.execute(select, (memory.id,))
        return any(memory.published in draft_digests(markdown) for (markdown,) in earlier)

    def _write(self, drafts: Sequence[Draft], outcomes: list[Outcome]) -> None:
        writer, execute = self._writers[self._scope], self._connection.execute
        self.chunks = {k: c for k, c in self.chunks.items() if c.header.id not in self.stored}
        self.chunks |= rows.store(self._connection, writer, list(self.stored.values()))
        self.stored = {id: copy.memory for id, copy in self._copies.items()} | self.stored
        scopes = {
            outcome.id: draft.local_scope
            for draft, outcome in zip(drafts, outcomes, strict=True)
            if outcome.id in self.stored
        }
        execute("DELETE FROM withdrawals WHERE key = ANY (%s)", (list(map(key_of, scopes)),))
        execute(
            """UPDATE memories SET local_scope = given.scope
               FROM unnest(%s::text[], %s::text[]) AS given (id, scope)
               WHERE memories.id = given.id AND given.scope IS NOT NULL
               AND local_scope IS DISTINCT FROM given.scope""",
            (list(scopes), list(scopes.values())),
        )


def lock_author(connection: Connection, name: str) -> None:
    """Only an author adds and moves their copies, so under this lock those stay in their scopes."""
    lock = "SELECT pg_advisory_xact_lock(hashtext('memclaw author'), hashtext(%s))"
    connection.execute(lock, (name,))


def ids_with_keys(connection: Connection, keys: Sequence[str]) -> list[str]:
    select = "SELECT id FROM memories WHERE left(right(id, 19), 16) = ANY (%s)"
    return [id for (id,) in connection.execute(select, (list(keys),))]

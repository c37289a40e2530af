"""Deletes, purges and restores memories, in the files and in the index."""

from __future__ import annotations

from memclaw.core.errors import NotFoundError
from memclaw.core.notes import Source
from memclaw.core.scopes import View
from memclaw.index.sqlite_reader import SqliteReader
from memclaw.recall.library import Library
from memclaw.store.archive import archive_memory, find_archived, purge_archived, restore_memory
from memclaw.store.usage import forget_uses
from memclaw.store.writing import LOCK_TIMEOUT_SECONDS, locked


def delete(library: Library, view: View, name: str) -> str:
    """Returns the path in the archive."""
    id = library.resolve(name, view)
    library.index.recheck([id])
    source = library.index.read(View(), lambda reader: _own_source(reader, id))
    with locked(library.root):
        return archive_memory(library.root, id, source)


def purge(library: Library, view: View, name: str) -> str:
    """Returns the id. It also takes a memory that is in the archive already."""
    try:
        name = delete(library, view, name)
    except NotFoundError as not_live:
        try:
            find_archived(library.root, name, view)
        except NotFoundError:
            raise not_live from None
    with locked(library.root):
        header = find_archived(library.root, name, view)
        forget_uses(library.root, purge_archived(library.root, header))
    library.index.scrub(LOCK_TIMEOUT_SECONDS)
    return header.id


def restore(library: Library, view: View, name: str) -> str:
    library.require_store()
    with locked(library.root):
        header = find_archived(library.root, name, view)
        restore_memory(library.root, header)
    return header.id


def _own_source(reader: SqliteReader, id: str) -> Source | None:
    """The memory's source, unless another episode stands on the same lines."""
    chunks = reader.chunks_of([id])
    if not chunks or (source := chunks[0].header.source) is None:
        return None
    others = (c.header.source for c in reader.episodes_from([source.log_name]) if c.header.id != id)
    shared = any(o and (o.covers(source.first_line) or source.covers(o.first_line)) for o in others)
    return None if shared else source

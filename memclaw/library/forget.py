"""Deletes, purges and restores memories, in the files and in the index."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from memclaw.core.errors import NotFoundError
from memclaw.core.model import Header, Source
from memclaw.core.scopes import View
from memclaw.index.chunks import stands_for
from memclaw.index.reader import SqliteReader
from memclaw.library.browse import chunks_with_source
from memclaw.library.library import Library
from memclaw.store.archive import archive_memory, find_archived, purge_archived, restore_memory
from memclaw.store.fact_edits import hide_facts, purge_facts, restore_facts
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, edit_text, locked, remove_drafts
from memclaw.store.frontmatter import with_field
from memclaw.store.journal import clear_traces
from memclaw.store.usage import forget_uses


def delete(library: Library, view: View, name: str) -> str:
    """Returns the path in the archive."""
    id = library.resolve(name, view)
    library.index.recheck([id])
    source = library.index.read(View(), lambda reader: _own_source(library, reader, view, id))
    chunks = library.index.read(View(), lambda reader: reader.chunks_of([id]))
    with locked(library.root):
        if chunks and (lines := _lines_behind(chunks[0].header)):
            hide_facts(library.root, lines, view)
        return archive_memory(library.root, id, source)


def purge(library: Library, view: View, name: str) -> str:
    """Returns the id. It also takes a memory that is in the archive already."""
    live_id = None
    try:
        live_id = library.resolve(name, view)
        name = delete(library, view, live_id)
    except NotFoundError as not_live:
        try:
            find_archived(library.root, name, view)
        except NotFoundError:
            raise not_live from None
    with locked(library.root):
        header = find_archived(library.root, name, view)
        if lines := _lines_behind(header._replace(id=live_id or header.id)):
            purge_facts(library.root, lines, view)
        gone = purge_archived(library.root, header)
    # The archive renames a file when it holds a namesake.
    header = header._replace(id=live_id or header.id)
    successors = library.read(View(), lambda reader: _relinked_successors(reader, header))
    with locked(library.root):
        ids = [id for id in (header.id, *gone) if not (library.root / id).exists()]
        forget_uses(library.root, ids)
        clear_traces(
            library.root, [header.name, *([header.source.log_name] if header.source else [])]
        )
        for id, names in successors.items():
            edit_text(
                library.root / id,
                partial(with_field, key="supersedes", value=names or None, path=id),
            )
    remove_drafts(library.root)
    library.index.scrub(LOCK_TIMEOUT_SECONDS)
    return header.id


def forget_purged(library: Library, ids: Sequence[str]) -> None:
    """Clears what only this device holds of memories that were purged on another."""
    forget_traces(library, [id.rpartition("/")[2] for id in ids])


def forget_traces(library: Library, texts: Sequence[str]) -> None:
    """Clears the derived files that hold any of the texts, and compacts the index."""
    with locked(library.root):
        clear_traces(library.root, texts)
    library.index.scrub(LOCK_TIMEOUT_SECONDS)


def restore(library: Library, view: View, name: str) -> str:
    library.require_store()
    with locked(library.root):
        header = find_archived(library.root, name, view)
        restore_memory(library.root, header)
        if lines := _lines_behind(header):
            restore_facts(library.root, lines, view)
    return header.id


def _lines_behind(header: Header) -> Source | None:
    """The part of a log that the facts learnt from this memory quote."""
    if header.is_log:
        return Source(header.name)
    return header.source if header.id.startswith("episodes/") else None


def _relinked_successors(reader: SqliteReader, purged: Header) -> dict[str, list[str]]:
    """A new `supersedes` for each episode that names the purged one: what that one replaced."""
    relinked = {}
    for successor in (chunk.header for chunk in reader.superseding([purged.id])):
        dangling = [
            name
            for name in successor.supersedes
            if stands_for(name, purged.id) and not any(stands_for(name, id) for id in reader.ids())
        ]
        if dangling and successor.id.startswith("episodes/"):
            kept = [name for name in successor.supersedes if name not in dangling]
            relinked[successor.id] = list(dict.fromkeys((*kept, *purged.supersedes)))
    return relinked


def _own_source(library: Library, reader: SqliteReader, view: View, id: str) -> Source | None:
    """The memory's source, unless it is hidden or another episode stands on the same lines."""
    chunks = chunks_with_source(library, reader, id)
    if not chunks or (source := chunks[0].header.source) is None:
        return None
    if not view.sees(chunks[-1].header.scope):
        return None
    others = (c.header.source for c in reader.episodes_from([source.log_name]) if c.header.id != id)
    shared = any(o and (o.covers(source.first_line) or source.covers(o.first_line)) for o in others)
    return None if shared else source

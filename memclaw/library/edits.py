"""Updates, deletes, purges and restores memories, in the files and in the index."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from memclaw.core.errors import FileError, InvalidValueError, NotFoundError
from memclaw.core.model import Header, Source, iso_utc
from memclaw.core.scopes import View
from memclaw.index.chunks import stands_for, stands_for_line
from memclaw.index.reader import SqliteReader
from memclaw.library.browse import chunks_with_source
from memclaw.library.library import Library
from memclaw.store.archive import (
    ARCHIVE,
    archive_memory,
    archived_dialogue,
    find_archived,
    keep_version,
    purge_archived,
    restore_memory,
)
from memclaw.store.fact_edits import hide_facts, purge_facts, restore_facts
from memclaw.store.files import (
    LOCK_TIMEOUT_SECONDS,
    all_or_nothing,
    edit_text,
    locked,
    remove_drafts,
    write_atomically,
)
from memclaw.store.frontmatter import plain_key, read_frontmatter, with_field
from memclaw.store.journal import clear_traces
from memclaw.store.marks import forget_marks
from memclaw.store.memories import check_size, checked_body
from memclaw.store.notes import parse_note
from memclaw.store.usage import forget_uses
from memclaw.text.encoding import read_text, well_formed
from memclaw.text.private import private_spans
from memclaw.text.secrets import redact

# The key that the file uses already is the one to change.
_SUMMARY_KEYS = ("summary", "title", "description")
_TAG_KEYS = ("tags", "tag", "keywords")


def delete(library: Library, view: View, name: str) -> str:
    """Returns the path in the archive."""
    id = library.resolve(name, view)
    library.index.recheck([id])
    source = library.index.read(View(), lambda reader: _own_source(library, reader, view, id))
    chunks = library.index.read(View(), lambda reader: reader.chunks_of([id]))
    with locked(library.root):
        if chunks and (lines := _lines_behind(chunks[0].header)):
            hide_facts(library.root, lines, view)
            for rule in _rules_said_in(library.root, chunks[0].header, view):
                archive_memory(library.root, rule.id, None)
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
        archived = find_archived(library.root, name, view)
        # The archive renames a file when it holds a namesake.
        header = archived._replace(id=live_id or archived.id)
        if lines := _lines_behind(header):
            purge_facts(library.root, lines, view)
        dialogue = archived_dialogue(library.root, archived)
        rules = _rules_said_in(library.root / ARCHIVE, header, view)
        gone = [id for one in (*rules, archived) for id in purge_archived(library.root, one)]
    successors = library.read(View(), lambda reader: _relinked_successors(reader, header))
    with locked(library.root):
        ids = [id for id in (header.id, *gone) if not (library.root / id).exists()]
        forget_uses(library.root, ids)
        logs = [header.source.log_name] if header.source else []
        clear_traces(library.root, [header.name, *logs, *(rule.name for rule in rules)])
        forget_marks(library.root, [header.name, *logs], dialogue)
        for id, names in successors.items():
            relink = partial(with_field, key="supersedes", value=names or None, path=id)
            edit_text(library.root / id, relink)
    remove_drafts(library.root)
    library.index.scrub(LOCK_TIMEOUT_SECONDS)
    return header.id


def forget_purged(library: Library, ids: Sequence[str]) -> None:
    """Clears what only this device holds of memories that were purged on another."""
    names = [id.rpartition("/")[2] for id in ids]
    with locked(library.root):
        forget_marks(library.root, names)
    forget_traces(library, names)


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
        for rule in _rules_said_in(library.root / ARCHIVE, header, view):
            if not (library.root / rule.id).exists():
                restore_memory(library.root, rule)
    return header.id


def _lines_behind(header: Header) -> Source | None:
    """The part of a log that the facts learnt from this memory quote."""
    if header.is_log:
        return Source(header.name)
    return header.source if header.id.startswith("episodes/") else None


def _is_rule(id: str) -> bool:
    return id.startswith(("episodes/feedback_", "episodes/revocation_"))


def _rules_said_in(folder: Path, memory: Header, view: View) -> list[Header]:
    """The standing rules that quote the lines behind a memory, and so go where it goes."""
    if _is_rule(memory.id) or not (lines := _lines_behind(memory)):
        return []
    rules = []
    for id in filter(_is_rule, (f"episodes/{path.name}" for path in folder.glob("episodes/*.md"))):
        with suppress(FileError):
            rule = parse_note(id, read_text(folder / id).text, modified=0).header
            if (said := rule.source) and said.log_name == lines.log_name and said.last_line:
                rules += [rule] if lines.covers(said.first_line) and view.sees(rule.scope) else []
    return rules


def _relinked_successors(reader: SqliteReader, purged: Header) -> dict[str, list[str]]:
    """A new `supersedes` for each episode that names the purged one: what that one replaced."""
    relinked = {}
    for successor in (chunk.header for chunk in reader.superseding([purged.id])):
        dangling = [
            name
            for name in successor.supersedes
            if (stands_for(name, purged.id) and not any(stands_for(name, i) for i in reader.ids()))
            or stands_for_line(name, purged.id)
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
    headers = (chunk.header for chunk in reader.episodes_from([source.log_name]))
    others = (h.source for h in headers if h.id != id and (_is_rule(id) or not _is_rule(h.id)))
    shared = any(o and (o.covers(source.first_line) or source.covers(o.first_line)) for o in others)
    return None if shared else source


def revise(
    library: Library,
    view: View,
    id: str,
    *,
    text: str | None,
    summary: str | None,
    tags: Sequence[str] | None,
) -> str:
    """Changes these parts of an episode and nothing else in its file, and returns the id.
    None leaves a part as it is; an empty summary or list removes it."""
    if text is None and summary is None and tags is None:
        raise InvalidValueError("There is nothing to change. Give a text, a summary or tags.")
    check_size(text, summary, *tags or ())
    body = None if text is None else checked_body(text)
    id = library.resolve(id, view)
    # An edit by hand may have moved it out of view since it was indexed.
    library.index.recheck([id])
    id = library.resolve(id, view)
    if not id.startswith("episodes/"):
        fix = "Edit the file yourself; MEMORY.md and USER.md change with `memclaw snapshot`."
        raise FileError(id, "only episodes can be updated", fix=fix)
    fields: dict[tuple[str, ...], object] = {}
    if summary is not None:
        fields[_SUMMARY_KEYS] = _clean(summary)
    if tags is not None:
        fields[_TAG_KEYS] = [tag for tag in dict.fromkeys(map(_clean, tags)) if tag]
    path = library.root / id
    with locked(library.root), all_or_nothing():
        saved = read_text(path, id)
        revised = _revised(id, saved.text, body, fields)
        if revised != saved.text:
            if not parse_note(id, revised, modified=0).header.moment.seconds:
                # Its date was the file's, which this write would move to today.
                dated = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                revised = with_field(revised, "timestamp", iso_utc(dated))
            content = saved.encode(revised)
            keep_version(library.root, id)
            write_atomically(path, content)
    return id


def _revised(id: str, text: str, body: str | None, fields: dict[tuple[str, ...], object]) -> str:
    before = read_frontmatter(text, id)
    head, rest = text[: before.body_start], text[before.body_start :]
    if before.warning:
        raise InvalidValueError(f"{before.warning} Then update it again.")
    if head and len(re.findall(r"(?m)^\s*(?:---|\.\.\.|\+\+\+|[{}])", head)) < 2:
        raise _too_unusual(id)
    # Whoever sends the new text has never seen the private parts of the old, so these stay.
    hidden = [(start, text[start:end]) for start, end in private_spans(text)]
    if any(start < len(head) and "\n" in span for start, span in hidden):
        raise _holds_private(id)
    if body is not None:
        spans = (span.removesuffix("\n") for start, span in hidden if start >= len(head))
        rest = re.sub(r"(?s)[^\n].*", "", rest) + "\n\n".join((body, *spans)) + "\n"
        # Without frontmatter before it, a text that opens with --- would be read as one.
        head = head or "---\n---\n" * body.lstrip().startswith("---")
    head += "\n" * (bool(head and rest) and not head.endswith("\n"))
    expected, edited = dict(before.fields), head + rest
    for keys, value in fields.items():
        key = next((key for key in keys if key in expected), keys[0])
        if private_spans(str(expected.get(key))):
            raise _holds_private(id)
        edited = with_field(edited, key, value or None, id)
        expected.pop(plain_key(key), None)
        expected |= {key: value} if value else {}
    after = read_frontmatter(edited, id)
    if after.warning or after.fields != expected:
        raise _too_unusual(id)
    return edited


def _holds_private(id: str) -> FileError:
    problem = "its frontmatter holds private text, which this change would lose or uncover"
    return FileError(id, problem, fix="Edit the file yourself.")


def _too_unusual(id: str) -> FileError:
    problem = "its frontmatter cannot be changed without harm to the other lines"
    return FileError(id, problem, fix="Edit the file yourself.")


def _clean(text: str) -> str:
    return " ".join(redact(well_formed(text)).replace("\0", "").split())

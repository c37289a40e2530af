"""Brings back what a delete or a forget put into the archive."""

from __future__ import annotations

import os
from contextlib import suppress

from memclaw.consolidate.redo import summed_up_again
from memclaw.core.errors import ConflictError, FileError, NotFoundError
from memclaw.core.model import Source
from memclaw.core.scopes import View
from memclaw.forget.carry_out import keep_time, source_checksum
from memclaw.forget.catalogue import Catalogue, is_archived, kind_of, name_of, owner_of
from memclaw.forget.derivatives import is_quotation
from memclaw.library.library import Library
from memclaw.store.archive import ARCHIVE, REDONE, find_archived, header_of, move_memory
from memclaw.store.fact_edits import show_hidden_facts
from memclaw.store.fact_keys import read_marks, record_marks
from memclaw.store.files import all_or_nothing, edit_text, locked, remove, unused_path
from memclaw.store.files import move as move_file
from memclaw.store.layout import id_of, is_markdown
from memclaw.store.line_edits import taken_back
from memclaw.store.logs import turns_as_saved
from memclaw.store.removals import FORGOTTEN, SUFFIX, FileEdit, Move, Removal, write_removal
from memclaw.store.tombstones import lift_tombstone
from memclaw.text.encoding import read_text


def find_forgotten(catalogue: Catalogue, view: View, name: str) -> str | None:
    """The record of a forget that has this name, with or without its folders and its ending."""
    plain = name.replace("\\", "/").removesuffix(SUFFIX)
    for path in sorted((catalogue.root / FORGOTTEN).glob(f"*{SUFFIX}")):
        record = id_of(path, catalogue.root)
        if f"/{record}".endswith(f"/{plain}{SUFFIX}"):
            if record not in catalogue.removals:
                raise NotFoundError(catalogue.unreadable[record])
            if all(map(view.sees, catalogue.removals[record].scopes)):
                return record
    return None


def restore(library: Library, view: View, name: str) -> str:
    """Returns the memory's id, or the name of the forget."""
    library.require_store()
    with locked(library.root), all_or_nothing():
        catalogue = Catalogue(library)
        if record := find_forgotten(catalogue, view, name):
            _take_back(catalogue, [record], ())
            return record.removesuffix(SUFFIX)
        header = find_archived(library.root, name, view)
        if (library.root / header.id).exists():
            raise FileError(header.id, "exists already", fix="Rename it, then restore again.")
        path = f"{ARCHIVE}/{header.id}"
        records = catalogue.removals_of(path) or [
            record
            for record, removal in catalogue.removals.items()
            if not removal.subject and any(move.to == path for move in removal.moves)
        ]
        if unreadable := catalogue.unreadable.get(path + SUFFIX):
            raise NotFoundError(unreadable)
        unrecorded = (
            []
            if any(record.endswith(SUFFIX) for record in records)
            else _went_along(catalogue, path)
        )
        _take_back(catalogue, records, (*unrecorded, Move(header.id, path)))
        if source := Source(header.name) if header.is_log else header.source:
            show_hidden_facts(library.root, source)
        return header.id


def _went_along(catalogue: Catalogue, path: str) -> list[Move]:
    """Format 1 kept no record of the log and the rules that it archived with a memory."""
    header = catalogue.header(path)
    if not (source := Source(header.name) if header.is_log else header.source):
        return []
    logs = [] if header.is_log else catalogue.copies_of_log(source.log_name)[:1]
    rules = (
        other
        for other in (() if is_quotation(header) else catalogue.citing(source.log_name))
        if other.startswith(f"{ARCHIVE}/episodes/")
        and is_markdown(other)
        and is_quotation(rule := catalogue.header(other))
        and rule.source
        and source.covers(rule.source.first_line)
        and not catalogue.removals_of(other)
    )
    recorded = {move.to for removal in catalogue.removals.values() for move in removal.moves}
    along = (one for one in (*logs, *rules) if is_archived(one) and one not in recorded)
    return [Move(one.removeprefix(f"{ARCHIVE}/"), one) for one in along]


def _take_back(catalogue: Catalogue, records: list[str], moves: tuple[Move, ...]) -> None:
    """The last of `moves` is the memory that was asked for, which a kill must leave findable."""
    root, removal = catalogue.root, Removal()
    for record in records:
        removal = removal.joined(catalogue.removals[record])
    moves = (*(move for move in removal.moves if move.to not in (m.to for m in moves)), *moves)
    for edit in removal.edits:
        _put_lines_back(catalogue, edit, records)
    names = {}
    for rename in removal.renames:
        if (root / rename.to).exists() and not (root / rename.path).exists():
            move_memory(root, rename.to, rename.path)
            names[rename.to] = rename.path
    record_marks(root, sorted(set(removal.marks) - read_marks(root)))
    staying = (one for record, one in catalogue.removals.items() if record not in records)
    lift_tombstone(
        root, {*removal.turns, *removal.copies}, [{*s.turns, *s.copies} for s in staying]
    )
    for move in sorted(moves, key=lambda move: kind_of(move.to) != "logs"):
        if move.to.startswith(f"{REDONE}/"):
            _put_summary_back(catalogue, move)
        elif os.path.lexists(root / move.to):  # a relative link leads nowhere from the archive
            move_memory(root, move.to, id := id_of(unused_path(root / move.path), root))
            if move.source is not None and _sum_of(catalogue, id) != move.source:
                _sum_up_again(catalogue, id)
    for record, other in catalogue.removals.items() if names else ():
        if record not in records and other.retargeted(names) != other:
            write_removal(root, record, other.retargeted(names))
    for record in records:
        remove(root / record)


def place_of_lines(catalogue: Catalogue, edit: FileEdit) -> str | None:
    """The file that they go back to: the archived one, if it has been deleted since."""
    places = (
        catalogue.copies_of_log(name_of(edit.path))
        if kind_of(edit.path) == "logs"
        else [edit.path, f"{ARCHIVE}/{edit.path}"]
    )
    return next((path for path in places if (catalogue.root / path).exists()), None)


def _put_lines_back(catalogue: Catalogue, edit: FileEdit, records: list[str]) -> None:
    root, is_log = catalogue.root, kind_of(edit.path) == "logs"
    if (path := place_of_lines(catalogue, edit)) is None:
        if edit.is_derived or (is_log and not records[0].startswith(FORGOTTEN)):
            return
        problem = "is missing, so the lines that were taken from it cannot be put back"
        raise FileError(edit.path, problem, fix=f"Put it back, or copy them from {records[0]}.")

    def restored(text: str) -> str:
        text, refused = taken_back(text, edit.changes, keeps_numbers=is_log)
        if refused and not edit.is_derived:
            raise ConflictError(
                f"{path}:{refused[0].line} has changed since. Restore what was removed from it "
                f"later, or copy the line from {records[0]}."
            )
        if is_log:
            _require_headings(catalogue, edit, text, records)
        return text

    status = (root / path).stat()
    edit_text(root / path, restored)
    keep_time(root / path, status)


def _require_headings(catalogue: Catalogue, edit: FileEdit, log: str, records: list[str]) -> None:
    """Without its heading, a line would pass for part of the turn before it."""
    back, name = {change.line for change in edit.changes}, name_of(edit.path)
    for record, removal in catalogue.removals.items():
        for other in (one for one in removal.edits if name_of(one.path) == name):
            whole, lines = taken_back(log, other.changes, keeps_numbers=True)[0], log.split("\n")
            for turn in turns_as_saved(whole) if record not in records else ():
                is_ours = not back.isdisjoint(range(turn.line, turn.last_line + 1))
                if is_ours and not "".join(lines[turn.line - 1 : turn.line]):
                    raise ConflictError(
                        f"{edit.path}:{turn.line} was removed later, with the rest of its turn. "
                        f"Restore {owner_of(record)} first."
                    )


def _put_summary_back(catalogue: Catalogue, move: Move) -> None:
    """The old text holds again only if all of its lines do, and nobody has edited the new one."""
    root = catalogue.root
    if (root / move.path).exists() and header_of(move.path, root / move.path).is_generated:
        if (root / move.to).exists() and _sum_of(catalogue, move.path) == move.source:
            return move_file(root / move.to, root / move.path)
        _sum_up_again(catalogue, move.path)
    return None


def _log_of(catalogue: Catalogue, source: Source) -> str:
    with suppress(FileError, IndexError):
        return read_text(catalogue.root / catalogue.copies_of_log(source.log_name)[0]).text
    return ""


def _sum_of(catalogue: Catalogue, id: str) -> int | None:
    source = header_of(id, catalogue.root / id).source
    return source and source_checksum(_log_of(catalogue, source), source)


def _sum_up_again(catalogue: Catalogue, id: str) -> None:
    root = catalogue.root
    if (header := header_of(id, root / id)).source and header.is_generated:
        log = _log_of(catalogue, header.source)
        if text := summed_up_again(header, read_text(root / id).text, log):
            edit_text(root / id, lambda _: text)
        else:
            move_memory(root, id, id_of(unused_path(root / REDONE / id), root))

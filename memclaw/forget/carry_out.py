"""Turns a plan into changes to the files. The caller holds the lock, in one transaction.

What was asked for changes last, so that after a kill the same command finds it and finishes.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from memclaw.capture.held_back import keys_to_forget
from memclaw.capture.instructions import COPIES_FOLDER
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.core.model import Source, checksum, iso_utc
from memclaw.forget.catalogue import kind_of, name_of, owner_of
from memclaw.forget.plan import ASKED, Plan
from memclaw.hosts.imported_notes import purged_copy_digests
from memclaw.store.archive import (
    ARCHIVE,
    REDONE,
    id_before_archiving,
    move_memory,
    place_in_archive,
)
from memclaw.store.fact_keys import erase_marks
from memclaw.store.files import remove, write_atomically
from memclaw.store.line_edits import LineChange, taken_back
from memclaw.store.logs import mark_and_part, turns_as_saved
from memclaw.store.removals import (
    SOURCE_SUFFIX,
    SUFFIX,
    FileEdit,
    Move,
    Removal,
    new_record,
    write_removal,
)
from memclaw.store.tombstones import (
    Tombstone,
    add_tombstone,
    copy_digest,
    file_digest,
    line_digest,
    sentence_digest,
)
from memclaw.text.passages import TURN_COMMENT, TURN_HEADING
from memclaw.text.sentences import split_sentences


def source_checksum(log: str, source: Source) -> int:
    return checksum(
        " ".join(" ".join(log.split("\n")[source.first_line - 1 : source.last_line]).split())
    )


def archive(plan: Plan, record: str, subject: str, settled: dict[str, str]) -> None:
    """`settled` are places in the archive that are chosen already."""
    catalogue, root = plan.catalogue, plan.catalogue.root
    places = {path: place_in_archive(root, path, ARCHIVE) for path in plan.gone} | settled
    places |= {path: place_in_archive(root, path, REDONE) for path in plan.redone}
    tombstone = _tombstone(plan)
    for edit in (edits := tuple(_edits(plan))):
        _require_restorable(plan, edit)
    removal = Removal(
        moves=tuple(Move(path, to, _summed_up(plan, path)) for path, to in places.items()),
        edits=edits,
        renames=tuple(Move(*names) for names in plan.renamed.items()),
        marks=tuple(sorted(plan.marks)),
        turns=tombstone.turns,
        copies=tombstone.copies,
        scopes=tuple(sorted({catalogue.header(p).scope for p in plan.words})),
        subject=subject,
    )
    # A memory that took nothing along needs no record.
    if subject or removal[1:5] != Removal()[1:5] or len(removal.moves) > 1:
        earlier = catalogue.removals.get(record) if (root / record).exists() else None
        write_removal(root, record, earlier.joined(removal) if earlier else removal)
    add_tombstone(root, Tombstone(tombstone.at, tombstone.turns, tombstone.copies))
    change_files(plan, places)


def killed_forget(plan: Plan, subject: str) -> str | None:
    """The record of a forget of the same words that lists some of what is still to go."""
    for record, removal in plan.catalogue.removals.items():
        moves = (move for move in removal.moves if not (plan.catalogue.root / move.to).exists())
        renames = {move.path for move in removal.renames}
        if removal.subject == subject and (
            any(move.path in plan.gone or move.path in plan.redone for move in moves)
            or any(path in renames for path in plan.renamed)
            or not _changes(removal.edits).isdisjoint(_changes(_edits(plan)))
        ):
            return record
    return None


def _changes(edits: Iterable[FileEdit]) -> set[tuple[str, LineChange]]:
    return {(edit.path, change._replace(above=0)) for edit in edits for change in edit.changes}


def _require_restorable(plan: Plan, edit: FileEdit) -> None:
    for change in edit.changes:
        if "\ufffd" in change.before and (saved := plan.catalogue.saved(edit.path)).is_legacy:
            problem = f"this line holds bytes that are not {saved.encoding}, which would be lost"
            fix = "Save the file as UTF-8, or name its encoding as legacyEncoding in config.yaml."
            raise FileError(edit.path, problem, fix=fix, line=change.line)


def _edits(plan: Plan) -> Iterator[FileEdit]:
    for path in plan.drafts:
        if path not in plan.redone and (changes := tuple(_finished(plan, path)[1])):
            yield FileEdit(plan.renamed.get(path, path), changes, path not in plan.words)


def purge(plan: Plan, *, is_new: bool = True) -> None:
    """One that is not new has its tombstone already."""
    if is_new:
        add_tombstone(plan.catalogue.root, _tombstone(plan))
    change_files(plan, {})


def change_files(plan: Plan, places: dict[str, str]) -> None:
    root = plan.catalogue.root
    erase_marks(root, plan.marks)
    for record in plan.catalogue.removals if plan.renamed else plan.removals:
        _rewrite_record(plan, record)
    paths = dict.fromkeys((*plan.drafts, *plan.renamed, *plan.gone))

    def turn(path: str) -> tuple[bool, ...]:
        """Earlier versions come first, as they move with their memory."""
        return ".versions/" not in path, path in plan.words, plan.gone.get(path) == ASKED

    for path in sorted(paths, key=turn):
        if path not in plan.gone:
            _edit(plan, path, places.get(path))
        elif path in places:
            move_memory(root, path, places[path])
        else:
            remove(root / path)


def _rewrite_record(plan: Plan, record: str) -> None:
    """It keeps the name of its memory. If that is purged, the rest can be restored on its own."""
    root, owner = plan.catalogue.root, owner_of(record)
    removal = plan.removal(record).retargeted(plan.renamed)
    if owner in plan.gone:
        target = new_record()
    elif owner in plan.renamed or record.endswith(SOURCE_SUFFIX):
        target = plan.renamed.get(owner, owner) + SUFFIX
    else:
        target = record
    if removal != plan.catalogue.removals[record] or owner in (*plan.gone, *plan.renamed):
        write_removal(root, target, removal)
        if target != record:
            remove(root / record)


def _edit(plan: Plan, path: str, copy: str | None) -> None:
    root, saved = plan.catalogue.root, plan.catalogue.saved(path)
    content, status = saved.encode(_finished(plan, path)[0]), (root / path).stat()
    if copy:
        write_atomically(root / copy, saved.raw)
    if path in plan.renamed:
        move_memory(root, path, plan.renamed[path])
    file = root / plan.renamed.get(path, path)
    if content != saved.raw:
        write_atomically(file, content)
        keep_time(file, status)


def remove_emptied_folders(plan: Plan) -> None:
    """The name of one may tell what it held."""
    moves = (move for record in plan.removals for move in plan.catalogue.removals[record].moves)
    paths = {*map(id_before_archiving, plan.gone), *(move.path for move in moves)}
    folders = {folder for path in paths for folder in PurePosixPath(path).parents[:-2]}
    for folder in sorted(folders - {PurePosixPath("logs/processed")}, reverse=True):
        with suppress(OSError):
            (plan.catalogue.root / folder).rmdir()


def keep_time(file: os.PathLike[str], before: os.stat_result) -> None:
    """A file that states no date is dated by it."""
    with suppress(OSError):
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def _finished(plan: Plan, path: str) -> tuple[str, list[LineChange]]:
    if path not in plan.drafts:
        return plan.catalogue.text(path), []
    return plan.drafts[path].finished(keeps_numbers=kind_of(path) == "logs")


def _summed_up(plan: Plan, path: str) -> int | None:
    header = plan.catalogue.header(path)
    if not (header.is_generated and header.source) or plan.gone.get(path) == ASKED:
        return None
    logs = plan.catalogue.copies_of_log(header.source.log_name)
    return source_checksum(plan.catalogue.text(logs[0]) if logs else "", header.source)


def _tombstone(plan: Plan) -> Tombstone:
    catalogue, turns, copies, lines = plan.catalogue, set[str](), set[str](), set[str]()
    for path in {*plan.words, *plan.gone, *plan.drafts}:
        name, taken = name_of(path), dict(_taken_lines(plan, path))
        lines.update(line_digest(name, number, line) for number, line in taken.items())
        if kind_of(path) == "logs":
            lines.update(map(sentence_digest, _taken_sentences(plan, path, taken)))
            for turn in turns_as_saved(_whole_log(plan, path)):
                if any(number in taken for number in range(turn.line, turn.last_line + 1)):
                    turns |= keys_to_forget(name, turn) if turn.keys else set()
        elif (id := catalogue.header(path).id).startswith(f"{COPIES_FOLDER}/"):
            copies.update(copy_digest(id, line) for line in taken.values())
        elif plan.purges and path in plan.gone:
            copies.update(purged_copy_digests(catalogue.text(path)))
    files = (
        file_digest(name_of(path), catalogue.header(path).moment.seconds) for path in plan.gone
    )
    logs = (
        f"{name}#L{first}-L{last}"
        for name, numbers in plan.cut.items()
        if mark_and_part(name)
        for first, last in _runs(numbers)
    )
    parts = (turns, copies, logs, files, lines)
    return Tombstone(iso_utc(current_time()), *(tuple(sorted(set(part))) for part in parts))


def _taken_sentences(plan: Plan, log: str, taken: dict[int, str]) -> Iterator[str]:
    left = plan.text(log).split("\n")
    for number, line in taken.items():
        is_mark = line.startswith(TURN_COMMENT) or TURN_HEADING.match(line)
        if not is_mark:
            kept = split_sentences("".join(left[number - 1 : number]))
            yield from (sentence for sentence in split_sentences(line) if sentence not in kept)


def _whole_log(plan: Plan, path: str) -> str:
    """With the lines that earlier removals took from it."""
    text = plan.catalogue.text(path)
    edits = (edit for record in plan.removals for edit in plan.catalogue.removals[record].edits)
    for edit in (edit for edit in edits if name_of(edit.path) == name_of(path)):
        text, _ = taken_back(text, edit.changes, keeps_numbers=True)
    return text


def _taken_lines(plan: Plan, path: str) -> Iterator[tuple[int, str]]:
    """By this plan, and for a purge by the earlier removals that it makes final."""
    before, after = plan.catalogue.text(path).split("\n"), plan.text(path).split("\n")
    for number, line in enumerate(before if path not in plan.redone else (), 1):
        if line.strip() and (path in plan.gone or after[number - 1] != line):
            yield number, line
    for record, left in plan.removals.items():
        staying = {change for edit in left.edits for change in edit.changes}
        for edit in (e for e in plan.catalogue.removals[record].edits if e.path == path):
            yield from (c[:2] for c in edit.changes if c not in staying and c.before.strip())


def _runs(numbers: set[int]) -> Iterator[tuple[int, int]]:
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    return zip(firsts, lasts, strict=True)

"""Moves memories to archive/ and back, or removes them for good.

An episode and its source are one memory, so the source goes along: a whole log is moved, and a
range of lines is blanked in the log, which keeps the other episodes' line numbers true.
"""

from __future__ import annotations

import json
import shutil
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.model import Header, Source
from memclaw.core.scopes import GLOBAL, View
from memclaw.store.files import (
    edit_text,
    failing_clearly,
    move,
    remove,
    unused_path,
    write_atomically,
)
from memclaw.store.layout import find_log, id_of, is_markdown
from memclaw.store.notes import parse_note, scope_of_skipped
from memclaw.text.encoding import read_bytes, read_text

ARCHIVE = "archive"

# Not markdown, so that an earlier version never passes for a deleted memory.
_VERSION = "version.txt"


def archive_memory(root: Path, id: str, source: Source | None) -> str:
    """Returns the path in the archive. The caller holds the store's lock."""
    if not id.startswith(("episodes/", "logs/")):
        fix = "Edit the file yourself; facts go with `memclaw delete-fact`."
        raise FileError(id, "only episodes and logs can be deleted", fix=fix)
    target = unused_path(root / ARCHIVE / id)
    log = find_log(root, source.log_name) if source else None
    if source and log and source.last_line is None:
        move(root / log, unused_path(root / ARCHIVE / log))
    elif source and log:
        lines = read_text(root / log).text.split("\n")[source.first_line - 1 : source.last_line]
        if any(lines):
            write_atomically(
                _cut_lines_file(target), json.dumps(lines, ensure_ascii=False, indent=0)
            )
            _put_lines(root / log, source, [""] * len(lines))
    _move_versions(_versions_of_live(root, id), _versions_folder(target))
    move(root / id, target)
    return id_of(target, root)


def keep_version(root: Path, id: str) -> None:
    """Copies a memory that is about to change. The caller holds the store's lock."""
    write_atomically(unused_path(_versions_of_live(root, id) / _VERSION), read_bytes(root / id, id))


def find_archived(root: Path, name: str, view: View) -> Header:
    """The header's id is the one that the memory had, and gets back."""
    plain = name.replace("\\", "/").removeprefix(f"{ARCHIVE}/")
    folder = root / ARCHIVE
    ids = sorted(id_of(path, folder) for path in folder.rglob("*") if is_markdown(path.name))
    fitting = [id for id in ids if f"/{id}".endswith((f"/{plain}", f"/{plain}.md"))]
    fitting = [plain] if plain in fitting else fitting
    headers = [header for id in fitting if view.sees((header := _header(root, id)).scope)]
    if not headers:
        visible = [id for id in ids[:2000] if view.sees(_header(root, id).scope)]
        raise NotFoundError(
            f"Nothing in the archive is called {name!r}. {did_you_mean(plain, visible)}"
        )
    if len(headers) > 1:
        raise NotFoundError(
            f"{name!r} could be {' or '.join(h.id for h in headers[:5])}. Say which."
        )
    return headers[0]


def restore_memory(root: Path, header: Header) -> None:
    archived, source = root / ARCHIVE / header.id, header.source
    if (root / header.id).exists():
        raise FileError(header.id, "exists already", fix="Rename it, then restore again.")
    if source:
        if not find_log(root, source.log_name) and (
            log := find_log(root / ARCHIVE, source.log_name)
        ):
            move(root / ARCHIVE / log, root / log)
        cut = _cut_lines_file(archived)
        if cut.exists() and (log := find_log(root, source.log_name)):
            _put_lines(root / log, source, json.loads(read_text(cut).text))
            remove(cut)
    _move_versions(_versions_folder(archived), _versions_of_live(root, header.id))
    move(archived, root / header.id)


def archived_dialogue(root: Path, header: Header) -> str:
    """The turns that go when this archived memory is purged. What cannot be read is left out."""
    path = root / ARCHIVE / header.id
    with suppress(FileError, ValueError, TypeError):
        if header.source and header.source.last_line is not None:
            return "\n".join(json.loads(read_text(_cut_lines_file(path)).text))
        log = header.source and find_log(root / ARCHIVE, header.source.log_name)
        return read_text(root / ARCHIVE / log if log else path).text
    return ""


def purge_archived(root: Path, header: Header) -> list[str]:
    """Returns the ids that are gone."""
    gone = [header.id]
    if header.source and header.source.last_line is None:
        gone += filter(None, [find_log(root / ARCHIVE, header.source.log_name)])
    remove(_cut_lines_file(root / ARCHIVE / header.id))
    versions = _versions_folder(root / ARCHIVE / header.id)
    if versions.is_dir():
        with failing_clearly(versions):
            shutil.rmtree(versions)
    for id in reversed(gone):
        remove(root / ARCHIVE / id)
    return gone


def _header(root: Path, id: str) -> Header:
    try:
        return parse_note(id, read_text(root / ARCHIVE / id).text, modified=0).header
    except FileError:
        scope = scope_of_skipped(root / ARCHIVE / id) or GLOBAL
        return parse_note(id, "", modified=0, scope=scope).header


def _versions_folder(memory: Path) -> Path:
    return memory.with_name(f"{memory.name}.versions")


def _versions_of_live(root: Path, id: str) -> Path:
    """Apart from those of a deleted namesake, so that purging one spares the other's."""
    return _versions_folder(root / ARCHIVE / "revised" / id)


def _move_versions(origin: Path, target: Path) -> None:
    for version in sorted(origin.glob("*.txt"), key=lambda path: (len(path.name), path.name)):
        move(version, unused_path(target / _VERSION))
    with suppress(OSError):
        origin.rmdir()


def _cut_lines_file(archived: Path) -> Path:
    return archived.with_name(f"{archived.name}.source.json")


def _put_lines(log: Path, source: Source, lines: list[str]) -> None:
    def put(text: str) -> str:
        all_lines = text.split("\n")
        all_lines[source.first_line - 1 : source.first_line - 1 + len(lines)] = lines
        return "\n".join(all_lines)

    edit_text(log, put)

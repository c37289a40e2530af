"""Where deleted memories and earlier versions lie in archive/."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.model import Header
from memclaw.core.scopes import GLOBAL, View
from memclaw.store.files import move, unused_path, write_atomically
from memclaw.store.layout import id_of, is_markdown
from memclaw.store.names import composed, ends_in
from memclaw.store.notes import parse_note, scope_of_skipped
from memclaw.text.encoding import read_bytes, read_text

ARCHIVE = "archive"
# Generated episodes that others have replaced.
REDONE = f"{ARCHIVE}/redone"

# Not markdown, so that an earlier version never passes for a deleted memory.
_VERSION = "version.txt"


def id_before_archiving(path: str) -> str:
    """Of a deleted memory, an earlier version or a file of deleted lines, that of its file."""
    if not path.startswith(f"{ARCHIVE}/"):
        return path
    return re.sub(r"^archive/(?:redone/|revised/)?|\.deleted\Z|\.versions/[^/]+\Z", "", path)


def place_in_archive(root: Path, id: str, folder: str = ARCHIVE) -> str:
    return id_of(unused_path(root / folder / id), root)


def move_memory(root: Path, path: str, to: str) -> None:
    """With its earlier versions. The caller holds the store's lock."""
    for version in versions_of(root, path):
        move(root / version, unused_path(_versions_folder(root, to) / _VERSION))
    move(root / path, root / to)
    with suppress(OSError):
        _versions_folder(root, path).rmdir()


def versions_of(root: Path, path: str) -> list[str]:
    """Oldest first."""
    versions = _versions_folder(root, path).glob("*.txt")
    return [id_of(one, root) for one in sorted(versions, key=lambda one: (len(one.name), one.name))]


def keep_version(root: Path, id: str) -> None:
    """Copies a memory that is about to change. The caller holds the store's lock."""
    write_atomically(unused_path(_versions_folder(root, id) / _VERSION), read_bytes(root / id, id))


def find_archived(root: Path, name: str, view: View) -> Header:
    """The header's id is the one that the memory had, and gets back."""
    plain = name.replace("\\", "/").removeprefix(f"{ARCHIVE}/")
    folder = root / ARCHIVE
    ids = sorted(id_of(path, folder) for path in folder.rglob("*") if is_markdown(path.name))
    fitting = [id for id in ids if ends_in(id, plain)]
    fitting = [id for id in fitting if composed(id) == composed(plain)] or fitting
    headers = [header for id in fitting if view.sees((header := header_of(id, folder / id)).scope)]
    if not headers:
        visible = [id for id in ids[:2000] if view.sees(header_of(id, folder / id).scope)]
        raise NotFoundError(
            f"Nothing in the archive is called {name!r}. {did_you_mean(plain, visible)}"
        )
    if len(headers) > 1:
        raise NotFoundError(
            f"{name!r} could be {' or '.join(h.id for h in headers[:5])}. Say which."
        )
    return headers[0]


def header_of(id: str, path: Path, scope: str = GLOBAL) -> Header:
    """Also of a file that cannot be read. One that states no date has none."""
    try:
        return parse_note(id, read_text(path).text, modified=0, scope=scope).header
    except FileError:
        return parse_note(id, "", modified=0, scope=scope_of_skipped(path) or scope).header


def _versions_folder(root: Path, path: str) -> Path:
    """A live memory's lie apart from a deleted namesake's, so that a purge spares the other's."""
    beside = path if path.startswith(f"{ARCHIVE}/") else f"{ARCHIVE}/revised/{path}"
    return root / f"{beside}.versions"

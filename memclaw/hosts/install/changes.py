"""Planned changes to files: shown as a diff, or carried out."""

from __future__ import annotations

import difflib
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from memclaw.core.errors import FileError
from memclaw.hosts.install.documents import read_if_present
from memclaw.store.files import failing_clearly, remove, write_atomically
from memclaw.text.encoding import decode
from memclaw.text.secrets import redact


class Change(NamedTuple):
    """None stands for a file that does not exist."""

    role: Literal["settings", "backup", "plugin", "receipt"]
    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "remove" if self.after is None else "update"

    def diff(self) -> str:
        """Only for settings. Neighbouring lines may hold other tools' keys, so it is redacted."""
        if self.role != "settings":
            return ""
        name = str(self.path)
        old, new = (decode(raw or b"", name).text.splitlines() for raw in (self.before, self.after))
        return redact("\n".join(difflib.unified_diff(old, new, name, name, n=2, lineterm="")))


def apply_changes(changes: Sequence[Change]) -> None:
    """In order, and only after every file has passed its checks."""
    for change in changes:
        _check(change)
    for change in changes:
        if change.after is not None:
            _write(change.path, change.after)
            continue
        # A link to a file that install created stays, as dangling as it was.
        remove(change.path.resolve())
        if change.role in ("plugin", "receipt"):
            with suppress(OSError):  # it still holds something
                change.path.parent.rmdir()


def _check(change: Change) -> None:
    if read_if_present(change.path) != change.before:
        fix = "Nothing was changed. Run the command again."
        raise FileError(change.path, "another program has just changed it", fix=fix)
    # Replacing a file would succeed whatever its own permissions say.
    if change.before is not None and not (
        os.access(change.path, os.W_OK) and change.path.stat().st_mode & 0o222
    ):
        fix = "Nothing was changed. Make it writable, or copy the changes from --dry-run."
        raise FileError(change.path, "is read-only", fix=fix)


def _write(path: Path, content: bytes) -> None:
    with failing_clearly(path):
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        write_atomically(path, content)
        if mode is not None:
            path.chmod(mode)

"""The record in archive/ of what one `delete` or `forget` took, from which it is restored."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.core.model import Source
from memclaw.core.records import NamedTuple
from memclaw.store.files import remove, write_atomically
from memclaw.store.line_edits import LineChange

# Beside the memory that was deleted, or in FORGOTTEN for what a query took.
SUFFIX = ".taken.json"
FORGOTTEN = "archive/forgotten"
# Format 1 kept only the lines of the log, under this ending.
SOURCE_SUFFIX = ".source.json"


class FileEdit(NamedTuple):
    """`is_derived` is true of a file that only repeated what was taken from another."""

    path: str
    changes: tuple[LineChange, ...]
    is_derived: bool = False


class Move(NamedTuple):
    """`source` is the checksum of the log lines that a generated episode summed up."""

    path: str
    to: str
    source: int | None = None


class Removal(NamedTuple):
    moves: tuple[Move, ...] = ()
    edits: tuple[FileEdit, ...] = ()
    # The live files that got another name, because theirs told of the subject.
    renames: tuple[Move, ...] = ()
    # The marks of its facts, and its tombstone.
    marks: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    # A digest of the query.
    subject: str = ""

    def joined(self, later: Removal) -> Removal:
        """With the rest of a removal that was killed halfway."""
        lists = (tuple(dict.fromkeys((*a, *b))) for a, b in zip(self[:-1], later[:-1], strict=True))
        return Removal._make((*lists, later.subject))

    def retargeted(self, names: Mapping[str, str]) -> Removal:
        """Follows files that were renamed since."""

        def followed(moves: tuple[Move, ...]) -> tuple[Move, ...]:
            return tuple(move._replace(to=names.get(move.to, move.to)) for move in moves)

        edits = tuple(edit._replace(path=names.get(edit.path, edit.path)) for edit in self.edits)
        return self._replace(
            edits=edits, moves=followed(self.moves), renames=followed(self.renames)
        )


def new_record() -> str:
    return f"{FORGOTTEN}/{current_time():%Y-%m-%d}-{os.urandom(3).hex()}{SUFFIX}"


def read_removal(root: Path, path: str, source: Source | None = None) -> Removal:
    """`source` is that of the memory beside a record of format 1."""
    try:
        given = json.loads((root / path).read_bytes())
        if isinstance(given, list):
            log, first = (source.log_name, source.first_line) if source else ("", 1)
            lines = (LineChange(at, str(line), "") for at, line in enumerate(given, first) if line)
            return Removal(edits=(FileEdit(f"logs/processed/{log}", tuple(lines)),))
        removal = Removal(
            moves=tuple(Move(**move) for move in given["moves"]),
            edits=tuple(
                FileEdit(**edit | {"changes": tuple(LineChange(**c) for c in edit["changes"])})
                for edit in given["edits"]
            ),
            renames=tuple(Move(**move) for move in given["renames"]),
            marks=tuple(given["marks"]),
            turns=tuple(given["turns"]),
            copies=tuple(given["copies"]),
            scopes=tuple(given["scopes"]),
            subject=given["subject"],
        )
        moves = (*removal.moves, *removal.renames)
        for named in (*(p for move in moves for p in move[:2]), *(e.path for e in removal.edits)):
            _check_inside(named)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        problem = f"this record of a removal cannot be read ({error})"
        raise FileError(path, problem, fix="Repair it, or remove it to give it up.") from error
    return removal


def write_removal(root: Path, path: str, removal: Removal) -> None:
    """A record with nothing to bring back is removed."""
    if not (removal.moves or removal.edits or removal.renames or removal.turns or removal.copies):
        return remove(root / path)
    fields = removal._asdict() | {
        "moves": [move._asdict() for move in removal.moves],
        "renames": [move._asdict() for move in removal.renames],
        "edits": [
            edit._asdict() | {"changes": [change._asdict() for change in edit.changes]}
            for edit in removal.edits
        ],
    }
    return write_atomically(root / path, json.dumps(fields, ensure_ascii=False, indent=1) + "\n")


def _check_inside(path: str) -> None:
    """A record may come from another device, and restoring it writes where it says."""
    parts = path.replace("\\", "/").split("/")
    is_memory = parts[0] in ("episodes", "logs", "semantic", "skills", "archive")
    if not (is_memory or path in ("USER.md", "MEMORY.md", "SOUL.md")) or ".." in parts:
        raise ValueError(f"{path[:80]!r} is no memory of this store")

"""What a command has worked out from one version of one file, so that it need not read it again.

Unlike a memo, a sketch may hold the file's words: a trigger removes it with the file's chunks.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterable
from typing import Any

from memclaw.core.records import NamedTuple
from memclaw.index.database import transaction
from memclaw.index.local import PATIENCE_SECONDS, LocalIndex
from memclaw.index.memos import VERSION, write_unless_busy

# Only a store that has sketches pays for the trigger.
_SCHEMA = (
    """TABLE IF NOT EXISTS sketches (key INT, name TEXT, version TEXT, sketch TEXT,
       UNIQUE (key, name))""",
    """TRIGGER IF NOT EXISTS sketch_outdated AFTER DELETE ON chunks BEGIN
       DELETE FROM sketches WHERE key = old.key; END""",
)
_SKETCH = "(SELECT sketch FROM sketches WHERE key = chunks.key AND name = ?2 AND version = ?3)"
# The id without its last part: every character but the slash is trimmed, and then the slash.
_FOLDER = "rtrim(rtrim(chunks.id, replace(chunks.id, '/', '')), '/')"
# Hooks wait for each write.
_BATCH = 2000


class SketchedFile(NamedTuple):
    id: str
    scope: str
    kind: str
    # Of its first chunk.
    key: int
    digest: int
    # None until one is written.
    sketch: Any


def read_sketches(
    index: LocalIndex, name: str, scopes: Collection[str] | None, variant: str = ""
) -> list[SketchedFile]:
    """The files of these scopes, by id. `variant` is whatever else their sketches depend on."""
    among = "?1 = 'null' OR +scopes.name IN (SELECT value FROM json_each(?1))"
    return _read(index, name, variant, among, scopes)


def sketches_of(index: LocalIndex, name: str, ids: Collection[str]) -> list[SketchedFile]:
    return _read(index, name, "", "chunks.id IN (SELECT value FROM json_each(?1))", ids)


def _read(
    index: LocalIndex, name: str, variant: str, among: str, values: Collection[str] | None
) -> list[SketchedFile]:
    def read(connection: sqlite3.Connection, _: object) -> list[SketchedFile]:
        with transaction(connection):
            exists = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'sketches'")
            rows = connection.execute(
                f"""SELECT chunks.id, scopes.name, kind, key, digest,
                           {_SKETCH if exists.fetchone() else "nullif(?3, ?3)"}
                    FROM chunks CROSS JOIN scopes ON scopes.id = chunks.scope
                    CROSS JOIN files ON files.id = chunks.id AND folder IN ('', {_FOLDER})
                    WHERE number = 0 AND ({among})""",
                (json.dumps(None if values is None else list(values)), name, VERSION + variant),
            ).fetchall()
        rows.sort(key=lambda row: row[0])
        sketches = json.loads(f"[{','.join([row[5] or 'null' for row in rows])}]")
        return [
            SketchedFile._make((*row[:5], own)) for row, own in zip(rows, sketches, strict=True)
        ]

    return index.write(read, PATIENCE_SECONDS) if values is None or values else []


def write_sketches(
    index: LocalIndex, name: str, files: Iterable[SketchedFile], variant: str = ""
) -> None:
    """Unless the index is busy. A file that has changed since it was listed gets none."""
    rows = [
        (file.key, name, VERSION + variant, json.dumps(file.sketch, separators=(",", ":")),
         file.id.rpartition("/")[0], file.id, file.digest)
        for file in files
    ]  # fmt: skip

    def write(connection: sqlite3.Connection) -> None:
        for statement in _SCHEMA:
            connection.execute(f"CREATE {statement}")
        connection.executemany(
            """INSERT OR REPLACE INTO sketches SELECT ?1, ?2, ?3, ?4
               WHERE EXISTS (SELECT 1 FROM chunks WHERE key = ?1 AND id = ?6) AND EXISTS
                   (SELECT 1 FROM files WHERE folder IN ('', ?5) AND id = ?6 AND digest = ?7)""",
            rows[-_BATCH:],
        )

    while rows and write_unless_busy(index, write):
        del rows[-_BATCH:]

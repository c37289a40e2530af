"""Passage vectors in the SQLite index: cached by model and content, placed by chunk."""

from __future__ import annotations

import hashlib
import sqlite3
import struct
from collections.abc import Callable, Sequence
from operator import mul
from typing import TYPE_CHECKING

from memclaw.core.errors import ProviderError
from memclaw.core.model import Chunk
from memclaw.index.database import read_meta, transaction, write_meta
from memclaw.index.protocol import VectorState

if TYPE_CHECKING:
    from memclaw.index.reader import SqliteReader

Vector = Sequence[float]
_Embed = Callable[[Sequence[str]], list[Vector]]
# The tags and summary, which are embedded like a passage.
HEAD = -1

# With these a server may be refusing one text, and not the work as such.
_REFUSALS = (400, 413, 422, 500)
_PROBE = "Is this model ready?"
_SHORTEST_CUT = 200

_MODEL, _TURN = "embedding model", "embedding turn"
# Only a store with vectors has these, so no other pays for the triggers.
_SCHEMA = (
    # A chunk's turn counts up with the time at which it got its vectors, and is 0 until then.
    "TABLE IF NOT EXISTS embedded (key INTEGER PRIMARY KEY, scope INT, turn INT)",
    # `removals` counts chunks that have gone since the build, `unused` vectors that had before.
    """TABLE IF NOT EXISTS graphs (scope INTEGER PRIMARY KEY, claim TEXT, file TEXT,
       signature TEXT, checksum INT, dimensions INT, turn INT,
       removals INT DEFAULT 0, unused INT DEFAULT 0)""",
    "INDEX IF NOT EXISTS embedded_by_turn ON embedded (scope, turn)",
    "INDEX IF NOT EXISTS placements_by_vector ON placements (vector)",
    """TRIGGER IF NOT EXISTS chunk_added AFTER INSERT ON chunks WHEN new.kind != 'facts' BEGIN
       INSERT INTO embedded VALUES (new.key, new.scope, 0); END""",
    """TRIGGER IF NOT EXISTS chunk_removed AFTER DELETE ON chunks BEGIN
       UPDATE graphs SET removals = removals + 1 WHERE scope = old.scope
           AND (SELECT turn FROM embedded WHERE key = old.key);
       DELETE FROM embedded WHERE key = old.key; END""",
)
_UNPLACED = """FROM embedded CROSS JOIN chunks USING (key)
    WHERE embedded.scope IN (SELECT id FROM scopes) AND turn = 0"""


def current_model(connection: sqlite3.Connection) -> str | None:
    """While there is none, the tables `embedded` and `graphs` do not exist."""
    return read_meta(connection, _MODEL)


def last_turn(connection: sqlite3.Connection) -> int:
    return int(read_meta(connection, _TURN) or 0)


def placed_in(scope: int, after_turn: int = 0) -> str:
    """SQL for a scope's passages with their vectors."""
    return f"""FROM embedded CROSS JOIN placements USING (key)
        CROSS JOIN vectors ON vectors.id = placements.vector
        WHERE scope = {scope} AND turn > {after_turn}"""


def vector_state(connection: sqlite3.Connection, scopes: Sequence[int]) -> VectorState:
    """Reads one vector, and the chunks that have none."""
    if (model := current_model(connection)) is None:
        return VectorState(None, 0, 0)
    lengths = (f"SELECT length(vectors.vector) / 2 {placed_in(scope)} LIMIT 1" for scope in scopes)
    dimensions = next((n for length in lengths for (n,) in connection.execute(length)), 0)
    (missing,) = connection.execute(
        f"""SELECT count(DISTINCT id) FROM embedded CROSS JOIN chunks USING (key)
            WHERE embedded.scope IN ({", ".join(map(str, scopes))}) AND turn = 0"""
    ).fetchone()
    return VectorState(model, dimensions, missing)


def texts_to_embed(chunk: Chunk, text: str) -> dict[int, str]:
    header = chunk.header
    texts = {at: text[a:b] for at, (a, b, _) in enumerate(chunk.spans)}
    if chunk.outline:
        texts = {at: _in_context(said, chunk, at, text) for at, said in texts.items()}
        texts = {at: said for at, said in texts.items() if said}
    # A heading or a rule has too few words to mean anything, unless it is all there is.
    texts = {at: said for at, said in texts.items() if len(said) >= 24} or texts
    if (header.has_summary and chunk.number == 0) or not texts:
        texts[HEAD] = " ".join((header.summary, *header.tags)).strip() or header.name
    return texts


def _in_context(said: str, chunk: Chunk, at: int, text: str) -> str:
    """Nothing for a heading, since it is embedded with each passage under it."""
    from memclaw.text.outline import columns_of, context_of, with_columns

    if chunk.is_heading(at):
        return ""
    above = [parent for parent in chunk.parents_of(at) if parent != chunk.as_parent(at)]
    return ": ".join((*context_of(above, text), with_columns(said, columns_of(above, text))))


class VectorWriter:
    """The model is called outside any transaction, and each batch is saved as it arrives."""

    def __init__(self, connection: sqlite3.Connection, model: str) -> None:
        self._connection, self._sql, self._model = connection, connection.execute, model
        self._has_restarted = False
        self._refusals: list[ProviderError] = []
        self._refused: set[bytes] = set()
        self.embedded = 0

    def run(
        self,
        reader: SqliteReader,
        embed: _Embed,
        batch_size: int,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        with transaction(self._connection, "IMMEDIATE"):
            if current_model(self._connection) != self._model:
                self._unplace_all()
            keys = [key for (key,) in self._sql(f"SELECT key {_UNPLACED} ORDER BY seconds DESC")]
        waiting: list[tuple[int, Chunk, dict[int, bytes]]] = []
        unknown: dict[bytes, str] = {}
        for done, key in enumerate(keys, 1):
            for chunk in reader.chunks([key]):
                if (text := reader.text(chunk.header.id)) is not None and chunk.stands_in(text):
                    texts = texts_to_embed(chunk, text)
                    digests = {at: _digest(said) for at, said in texts.items()}
                    unknown |= {
                        digests[at]: texts[at] for at in texts if not self._has(digests[at])
                    }
                    waiting.append((key, chunk, digests))
            if len(unknown) >= batch_size or len(waiting) >= 500 or done == len(keys):
                pending = list(unknown.items())
                for start in range(0, len(pending), batch_size):
                    batch = self._vectors_of(dict(pending[start : start + batch_size]), embed)
                    if batch and not self._save(list(batch), list(batch.values())):
                        return self.run(reader, embed, batch_size, progress)
                self._place(reader, waiting)
                waiting, unknown = [], {}
                if progress:
                    progress(done, len(keys))
        if keys:
            # An earlier model's vectors go only here, so that a mistyped name costs nothing.
            with transaction(self._connection, "IMMEDIATE"):
                if current_model(self._connection) == self._model:
                    self._sql("DELETE FROM vectors WHERE id NOT IN (SELECT vector FROM placements)")
        if refusals := self._refusals:
            raise ProviderError(f"Passages refused: {len(refusals)}. {refusals[0]}")
        return None

    def _vectors_of(self, texts: dict[bytes, str], embed: _Embed) -> dict[bytes, Vector]:
        """Without those that the model refuses even alone."""
        try:
            return dict(zip(texts, embed(list(texts.values())), strict=True))
        except ProviderError as error:
            if error.status not in _REFUSALS:
                raise
        # If this fails too, no passage is at fault.
        embed([_PROBE])
        vectors = {digest: self._vector_of(text, embed) for digest, text in texts.items()}
        self._refused.update(digest for digest, vector in vectors.items() if not vector)
        return {digest: vector for digest, vector in vectors.items() if vector}

    def _vector_of(self, text: str, embed: _Embed) -> Vector | None:
        """Of a text that is too long for the model, the start stands for the whole."""
        try:
            return embed([text])[0]
        except ProviderError as error:
            if error.status not in _REFUSALS:
                raise
            if len(text) >= 2 * _SHORTEST_CUT:
                return self._vector_of(text[: len(text) // 2], embed)
            self._refusals.append(error)
            return None

    def check_length(self, vector: Vector) -> bool:
        """False, with the old vectors dropped, when another model now answers to the same name."""
        stored = "SELECT length(vector) FROM vectors WHERE model = ? LIMIT 1"
        row = self._sql(stored, (self._model,)).fetchone()
        if row is None or row[0] == len(pack(vector)):
            return True
        with transaction(self._connection, "IMMEDIATE"):
            self._unplace_all()
            self._sql("DELETE FROM vectors WHERE model = ?", (self._model,))
        return False

    def _unplace_all(self) -> None:
        for statement in _SCHEMA:
            self._sql(f"CREATE {statement}")
        for table in ("placements", "embedded", "graphs"):
            self._sql(f"DELETE FROM {table}")
        self._sql("INSERT INTO embedded SELECT key, scope, 0 FROM chunks WHERE kind != 'facts'")
        write_meta(self._connection, _MODEL, self._model)

    def _has(self, digest: bytes) -> bool:
        known = "SELECT 1 FROM vectors WHERE model = ? AND digest = ?"
        return self._sql(known, (self._model, digest)).fetchone() is not None

    def _save(self, digests: list[bytes], vectors: list[Vector]) -> bool:
        if not self.check_length(vectors[0]):
            if self._has_restarted:
                raise ProviderError(
                    f"{self._model} keeps changing its vector length. Check the server."
                )
            self._has_restarted = True
            return False
        rows = [(self._model, d, pack(vector)) for d, vector in zip(digests, vectors, strict=True)]
        with transaction(self._connection, "IMMEDIATE"):
            self._connection.executemany(
                "INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", rows
            )
        self.embedded += len(rows)
        return True

    def _place(
        self, reader: SqliteReader, waiting: list[tuple[int, Chunk, dict[int, bytes]]]
    ) -> None:
        with transaction(self._connection, "IMMEDIATE"):
            # Meanwhile another process may have changed the model, given a key to another chunk,
            # or cleared away vectors that were not placed yet.
            if current_model(self._connection) != self._model:
                return
            unchanged = {
                key: digests
                for key, chunk, digests in waiting
                if reader.chunks([key]) == [chunk]
                and all(map(self._has, set(digests.values()) - self._refused))
            }
            self._connection.executemany(
                "INSERT OR REPLACE INTO placements "
                "SELECT ?, ?, id FROM vectors WHERE model = ? AND digest = ?",
                [
                    (key, at, self._model, digest)
                    for key, digests in unchanged.items()
                    for at, digest in digests.items()
                ],
            )
            turn = last_turn(self._connection) + 1
            write_meta(self._connection, _TURN, str(turn))
            self._connection.executemany(
                "UPDATE embedded SET turn = ?1 "
                "WHERE key = ?2 AND EXISTS (SELECT 1 FROM placements WHERE key = ?2)",
                [(turn, key) for key in unchanged],
            )


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def pack(vector: Sequence[float]) -> bytes:
    """Half precision moves a cosine by less than 0.001."""
    return struct.pack(f"<{len(vector)}e", *vector)


def cosines(query: Sequence[float], packed: Sequence[bytes]) -> list[float]:
    try:
        import numpy
    except ImportError:
        unpack = struct.Struct(f"<{len(query)}e").unpack
        return [sum(map(mul, query, unpack(vector))) for vector in packed]
    matrix = numpy.frombuffer(b"".join(packed), "<f2").reshape(len(packed), len(query))
    # Row by row, so that a cosine does not depend on which other rows are in view.
    return list((matrix.astype("f4") * numpy.asarray(query, "f4")).sum(axis=1).tolist())

"""The approximate vector index: a usearch HNSW graph for each large scope, in a file of its own.

A graph only proposes vectors. SQLite says which are still in use, and gives their cosines.
Files are never changed, and come and go only under the database's write lock.
"""

from __future__ import annotations

import mmap
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.index.database import transaction
from memclaw.index.vectors import current_model, last_turn, placed_in
from memclaw.store.files import failing_clearly, remove

if TYPE_CHECKING:
    from usearch.index import Index

# Below this a scan is as quick.
LEAST_PASSAGES = 2000
# So many passages are scanned beside a graph before its file is written again.
MOST_NEWER_PASSAGES = 500
# A graph is built anew when more of its vectors than this have gone out of use.
_MOST_UNUSED_SHARE = 0.2
# The start of a vector's digest is its key. Row ids are reused, and depend on other scopes.
KEY_BYTES = 8
_VECTORS_PER_READ = 2000
# The database's name comes first, so that the files count as a part of it.
_FILE = "memclaw.db.{}.usearch"


class Graph(NamedTuple):
    file: str
    signature: str
    checksum: int
    dimensions: int
    # It has the vectors of every chunk that was placed up to this turn.
    turn: int


_COLUMNS = ", ".join(Graph._fields)


def graph_of(connection: sqlite3.Connection, scope: int) -> Graph | None:
    built = f"SELECT {_COLUMNS} FROM graphs WHERE scope = ? AND file IS NOT NULL"
    row = connection.execute(built, (scope,)).fetchone()
    return Graph(*row) if row else None


@contextmanager
def mapped(folder: Path, graph: Graph) -> Iterator[Index | None]:
    """None without usearch, or unless the file is as it was written: usearch checks nothing."""
    with ExitStack() as stack:
        viewed = None
        with suppress(ImportError, OSError, RuntimeError, ValueError):
            file = stack.enter_context(open(folder / graph.file, "rb"))
            if _signature(os.fstat(file.fileno())) == graph.signature:
                # Python opens the file, since usearch cannot open every path on Windows.
                data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
                index = _new_index(graph.dimensions, is_for_search=True)
                stack.callback(index.reset)
                index.view(stack.enter_context(memoryview(data)))
                viewed = index
        yield viewed


def propose(index: Index, vector: Sequence[float], count: int) -> list[bytes]:
    import numpy

    keys = index.search(numpy.asarray(vector, "f4"), count, threads=1).keys
    return [key.to_bytes(KEY_BYTES) for key in keys.tolist()]


def update_graphs(connection: sqlite3.Connection, folder: Path) -> None:
    """Raises FileError when a file cannot be written. Its scope is then scanned."""
    in_memory = "SELECT file = '' FROM pragma_database_list WHERE name = 'main'"
    if connection.execute(in_memory).fetchone()[0]:
        return
    large = f"SELECT id FROM scopes WHERE passages >= {LEAST_PASSAGES}"
    with transaction(connection, "IMMEDIATE"):
        if current_model(connection):
            connection.execute(f"DELETE FROM graphs WHERE scope NOT IN ({large})")
    try:
        for (scope,) in connection.execute(large).fetchall() if find_spec("usearch") else ():
            _update(connection, folder, scope)
    finally:
        # A file that is held goes with the next run.
        with suppress(FileError):
            remove_unused_files(connection, folder)


def remove_files(folder: Path, keep: Collection[str] = ()) -> None:
    """Raises FileError where one cannot go, as on Windows while a search has it open."""
    for path in list(folder.glob(_FILE.format("*"))):
        if path.name not in keep:
            remove(path)


def remove_unused_files(connection: sqlite3.Connection, folder: Path) -> None:
    with transaction(connection, "IMMEDIATE"):
        rows = connection.execute("SELECT file FROM graphs") if current_model(connection) else ()
        remove_files(folder, keep={file for (file,) in rows})


def scrub_graphs(connection: sqlite3.Connection, folder: Path) -> None:
    """Removes each graph that may hold a removed memory's vector, and voids its build."""
    with transaction(connection, "IMMEDIATE"):
        if current_model(connection):
            connection.execute("DELETE FROM graphs WHERE removals OR unused")
    remove_unused_files(connection, folder)


def _update(connection: sqlite3.Connection, folder: Path, scope: int) -> None:
    """The graph is built outside any transaction, and saved if its claim still stands."""
    sql, claim = connection.execute, os.urandom(8).hex()
    with transaction(connection, "IMMEDIATE"):
        model = current_model(connection)
        if not model or not _is_due(connection, folder, scope):
            return
        old, turn = graph_of(connection, scope), last_turn(connection)
        sql("INSERT OR IGNORE INTO graphs (scope) VALUES (?)", (scope,))
        sql("UPDATE graphs SET claim = ? WHERE scope = ?", (claim, scope))
        (removals,) = sql("SELECT removals FROM graphs WHERE scope = ?", (scope,)).fetchone()
    with transaction(connection):
        if current_model(connection) != model:
            return
        # In the order of their digests, so that equal scopes get equal graphs.
        digests = sorted({digest for (digest,) in sql(f"SELECT digest {placed_in(scope)}")})
    index, lacking, unused = _resume(folder, old, digests) or (None, digests, 0)
    if (index := _extend(connection, model, index, lacking)) is None:
        return
    data, file = index.save() or b"", _FILE.format(claim)
    checksum = zlib.crc32(data)
    with transaction(connection, "IMMEDIATE"):
        claimed = "SELECT 1 FROM graphs WHERE scope = ? AND claim = ?"
        if current_model(connection) == model and sql(claimed, (scope, claim)).fetchone():
            graph = Graph(file, _write(folder / file, data), checksum, index.ndim, turn)
            sql(
                f"""UPDATE graphs SET ({_COLUMNS}) = (?, ?, ?, ?, ?), unused = ?,
                    removals = removals - ? WHERE scope = ?""",
                (*graph, unused, removals, scope),
            )


def _write(path: Path, data: bytes) -> str:
    """Returns the signature. No draft is needed, since nobody knows the name until the commit."""
    with failing_clearly(path):
        path.touch(0o600)
        with path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return _signature(path.stat())


def _is_due(connection: sqlite3.Connection, folder: Path, scope: int) -> bool:
    graph = graph_of(connection, scope)
    if graph is None:
        return bool(connection.execute(f"SELECT 1 {placed_in(scope)} LIMIT 1").fetchone())
    with suppress(OSError):
        if _signature((folder / graph.file).stat()) == graph.signature:
            newer = f"SELECT count(*) {placed_in(scope, graph.turn)}"
            changes = f"SELECT removals + ({newer}) FROM graphs WHERE scope = ?"
            return bool(connection.execute(changes, (scope,)).fetchone()[0] > MOST_NEWER_PASSAGES)
    return True


def _resume(
    folder: Path, graph: Graph | None, digests: list[bytes]
) -> tuple[Index, list[bytes], int] | None:
    """A graph that is worth extending, the digests it lacks, and how many others it has."""
    if graph is None or not digests:
        return None
    try:
        data = (folder / graph.file).read_bytes()
        if zlib.crc32(data) != graph.checksum:
            return None
        index = _new_index(graph.dimensions)
        index.load(data)
    except (OSError, RuntimeError, ValueError):
        return None
    lacking = [digest for digest in digests if _key(digest) not in index]
    unused = len(index) + len(lacking) - len(digests)
    return None if unused > _MOST_UNUSED_SHARE * len(index) else (index, lacking, unused)


def _extend(
    connection: sqlite3.Connection, model: str, index: Index | None, digests: list[bytes]
) -> Index | None:
    import numpy

    for start in range(0, len(digests), _VECTORS_PER_READ):
        batch = digests[start : start + _VECTORS_PER_READ]
        rows = connection.execute(
            f"""SELECT digest, vector FROM vectors
                WHERE model = ? AND digest IN ({", ".join("?" * len(batch))}) ORDER BY digest""",
            (model, *batch),
        ).fetchall()
        if not rows:
            continue
        matrix = numpy.array([numpy.frombuffer(vector, "<f2") for _, vector in rows], "f4")
        index = _new_index(matrix.shape[1]) if index is None else index
        if index.ndim != matrix.shape[1]:
            # Another process has found another model under the same name.
            return None
        # With more threads the graph would differ from run to run.
        index.add(numpy.array([_key(digest) for digest, _ in rows], "u8"), matrix, threads=1)
    return index


def _new_index(dimensions: int, *, is_for_search: bool = False) -> Index:
    from usearch.index import Index

    # A table of the keys would be filled from the whole file.
    return Index(ndim=dimensions, metric="cos", dtype="i8", enable_key_lookups=not is_for_search)


def _key(digest: bytes) -> int:
    return int.from_bytes(digest[:KEY_BYTES])


def _signature(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"

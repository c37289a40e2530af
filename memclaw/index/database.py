"""Opens index/memclaw.db, and starts it anew when it is outdated, damaged or unwritable."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.model import FACT_MARK
from memclaw.language.analyzer import ANALYZER_VERSION, TERM_PUNCTUATION
from memclaw.store.files import make_folder, remove

# Raise the number whenever the tables, or what is read from a file, change.
VERSION = f"schema 9, analyzer {ANALYZER_VERSION}"
_UNWIPED = f"{VERSION}, with old bytes"
_EMBEDDED_PRIVATE_TEXT = ("schema 1,", "schema 2,", "schema 3,", "schema 4,")
MAX_EMPTIED_BYTES = 20_000_000
_MAX_WAL_BYTES = 1_000_000

_TABLES = {
    "meta": "(key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID",
    "scopes": """(id INTEGER PRIMARY KEY, name TEXT UNIQUE, chunks INT, passages INT, terms INT,
                  entities INT)""",
    "folders": "(id TEXT PRIMARY KEY, parent TEXT, signature INT, problems TEXT) WITHOUT ROWID",
    "files": """(folder TEXT, id TEXT, signature INT, digest INT, problems TEXT, scope TEXT,
                 encoding TEXT, harmless INT, PRIMARY KEY (folder, id)) WITHOUT ROWID""",
    "backlog": """(folder TEXT, id TEXT, is_gone INT, size INT, rank REAL, scope TEXT, tries INT,
                   PRIMARY KEY (folder, id)) WITHOUT ROWID""",
    "checks": "(folder TEXT PRIMARY KEY, urgency INT, listed INT, after TEXT) WITHOUT ROWID",
    "listed": "(folder TEXT, names TEXT)",
    "chunks": """(key INTEGER PRIMARY KEY, id TEXT, number INT, scope INT, kind TEXT,
                  seconds REAL, floating INT, source TEXT, type TEXT, clues TEXT, name TEXT)""",
    "clues": "(scope INT, name TEXT, members INT, PRIMARY KEY (scope, name)) WITHOUT ROWID",
    "payloads": "(key INTEGER PRIMARY KEY, payload TEXT)",
    "vocabulary": "(term TEXT, scope INT, passages INT, PRIMARY KEY (term, scope)) WITHOUT ROWID",
    "supersessions": "(name TEXT, key INT, PRIMARY KEY (name, key)) WITHOUT ROWID",
    "placements": "(key INT, passage INT, vector INT, PRIMARY KEY (key, passage)) WITHOUT ROWID",
    "vectors": """(id INTEGER PRIMARY KEY, model TEXT, digest BLOB, vector BLOB,
                   UNIQUE (model, digest))""",
    "usage": "(id TEXT PRIMARY KEY, uses INT, last REAL) WITHOUT ROWID",
}
_INDEXES = (
    "CREATE INDEX chunks_by_id ON chunks (id)",
    "CREATE INDEX chunks_by_name ON chunks (name) WHERE name IS NOT NULL",
    "CREATE INDEX chunks_by_time ON chunks (seconds)",
    "CREATE INDEX chunks_by_source ON chunks (source) WHERE source IS NOT NULL",
    "CREATE INDEX feedback_by_time ON chunks (seconds) WHERE type = 'feedback'",
    "CREATE INDEX logs_by_time ON chunks (scope, seconds, id) WHERE kind = 'log' AND number = 0",
    "CREATE INDEX clues_by_size ON clues (scope, members DESC)",
    "CREATE INDEX files_with_problems ON files (id) WHERE problems IS NOT NULL",
    "CREATE INDEX folders_with_problems ON folders (id) WHERE problems IS NOT NULL",
    "CREATE INDEX folders_by_parent ON folders (parent)",
    "CREATE INDEX folders_by_length ON folders (length(id))",
    "CREATE INDEX backlog_by_rank ON backlog (rank, id)",
    "CREATE INDEX backlog_by_scope ON backlog (scope, rank, id) WHERE scope IS NOT NULL",
    "CREATE INDEX checks_by_urgency ON checks (urgency, listed)",
    "CREATE INDEX listed_by_folder ON listed (folder)",
    f"""CREATE VIRTUAL TABLE postings USING fts5(tokens, content='', detail=none, columnsize=0,
        tokenize="ascii tokenchars '{TERM_PUNCTUATION}{FACT_MARK}'")""",
)


def token_prefix(scope: int, tier: int) -> str:
    """Postings are kept by scope, so a hidden memory never takes a candidate's place."""
    return f"{scope}:{tier}"


def error_name(error: Exception) -> str:
    """The primary result code, such as BUSY or CORRUPT."""
    return f"{getattr(error, 'sqlite_errorname', '')}_".partition("_")[2].partition("_")[0]


def is_busy(error: sqlite3.Error) -> bool:
    return error_name(error) in ("BUSY", "LOCKED", "PROTOCOL")


def is_unwritable(error: Exception) -> bool:
    codes = ("READONLY", "CANTOPEN", "FULL", "IOERR", "PERM")
    return isinstance(error, OSError) or error_name(error) in codes


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notices: list[str] = []
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self.is_in_memory = False
        self._is_evading = False

    def connect(self, patience: float) -> sqlite3.Connection:
        """The open connection, unless the file was deleted or outdated behind its back."""
        if self._connection and not self.is_in_memory and self._inode != self._current_inode():
            self.close()
        if self._connection is None:
            self._connection = self._open(patience)
        self._connection.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
        if _version(self._connection) != VERSION:
            if self._is_slow_to_empty(self._connection):
                # On Windows it stays while another process has it open.
                with suppress(FileError):
                    self.erase()
                self._connection = self._open(patience)
            _upgrade(self._connection, patience)
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self.is_in_memory, self._is_evading = None, False, False

    def discard(self, cause: object) -> None:
        """Raises FileError where the file cannot go, as on Windows while another has it open."""
        is_same_file = self._inode == self._current_inode()
        self.close()
        # Another process may have replaced the damaged file already.
        if is_same_file:
            self.erase()
        self.notices.append(f"{self.path}: the index was damaged ({cause}) and has been rebuilt.")

    def erase(self) -> None:
        self.close()
        for suffix in ("-wal", "-shm", "-journal", ""):
            remove(Path(f"{self.path}{suffix}"))

    def move_to_memory(self, cause: object) -> None:
        """Starts from a copy of the file where one can be read."""
        self.close()
        self._connection, self.is_in_memory = _connect(":memory:", 0), True
        if self.path.is_file():
            address = f"{self.path.as_uri()}?immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as stored:
                stored.backup(self._connection)
        self.notices.append(
            f"{self.path}: cannot be written ({cause}), so a slower index in memory is used. "
            "Check the free disk space and the folder's permissions."
        )

    def evade_damage(self, cause: object, obstacle: Exception) -> None:
        """Uses an empty index in memory in place of a damaged file that cannot be removed."""
        self.close()
        self._connection, self.is_in_memory = _connect(":memory:", 0), True
        self.notices.append(
            f"{self.path}: the index is damaged ({cause}), so a slower index in memory is used "
            f"until it can be replaced. {obstacle}"
        )

    def evade_writer(self) -> None:
        """Uses an empty index in memory while another process keeps readers out of the file."""
        self.close()
        self._connection, self.is_in_memory, self._is_evading = _connect(":memory:", 0), True, True
        self.notices.append(
            f"{self.path}: another process keeps it locked, so a slower index in memory is used."
        )

    def stop_evading(self) -> None:
        """Goes back to the file if its writer has finished."""
        if not self._is_evading:
            return
        try:
            with closing(_connect(str(self.path), 0)) as probe:
                probe.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if is_busy(error):
                return
        self.close()

    def shorten_journal(self) -> None:
        """A hook ends without closing the file, and each later one would read the whole WAL."""
        with suppress(OSError):
            if self._connection and os.path.getsize(f"{self.path}-wal") > _MAX_WAL_BYTES:
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _is_slow_to_empty(self, connection: sqlite3.Connection) -> bool:
        """Dropping the tables of a large, outdated index would outlast every hook. Vectors are
        worth that time."""
        if self.is_in_memory or _version(connection) in (None, VERSION, _UNWIPED):
            return False
        with suppress(sqlite3.OperationalError):
            if connection.execute("SELECT 1 FROM vectors LIMIT 1").fetchone():
                return False
        is_same_file = self._inode == self._current_inode()
        return is_same_file and os.path.getsize(self.path) > MAX_EMPTIED_BYTES

    def _open(self, patience: float) -> sqlite3.Connection:
        if self._current_inode() is None:
            make_folder(self.path.parent)
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        self._inode = self._current_inode()
        connection = _connect(str(self.path), patience)
        try:
            self._choose_journal(connection, patience)
            connection.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _choose_journal(self, connection: sqlite3.Connection, patience: float) -> None:
        """In WAL mode readers never wait for a writer, but network drives may refuse it."""
        give_up = time.monotonic() + patience
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return None
            except sqlite3.OperationalError as error:
                code = getattr(error, "sqlite_errorname", "")
                if "locking protocol" in str(error) or "SHM" in code:
                    return self._use_rollback_journal(connection, error)
                # Changing the mode ignores the busy time-out.
                if not is_busy(error) or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def _use_rollback_journal(self, connection: sqlite3.Connection, cause: object) -> None:
        connection.execute("PRAGMA journal_mode = TRUNCATE")
        told = self.path.with_name("no-wal")
        if not told.exists():
            told.touch(0o600)
            self.notices.append(
                f"{self.path}: this drive refuses WAL mode ({cause}), so a rollback journal is "
                "used and searches may wait for indexing. A local drive is faster."
            )

    def _current_inode(self) -> int | None:
        try:
            return os.stat(self.path).st_ino
        except OSError:
            return None


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str = "DEFERRED") -> Iterator[None]:
    if connection.in_transaction:
        yield
        return
    connection.execute(f"BEGIN {mode}")
    try:
        yield
        connection.commit()
    finally:
        connection.rollback()


def create_tables(connection: sqlite3.Connection) -> None:
    """The next connection wipes what the dropped tables leave in the file."""
    version = _UNWIPED if _version(connection) else VERSION
    connection.execute("DROP TABLE IF EXISTS postings")
    names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    # Vectors are costly, and depend on nothing but their text and model.
    for (name,) in connection.execute(f"{names} AND name != 'vectors'").fetchall():
        connection.execute('DROP TABLE IF EXISTS "{}"'.format(name.replace('"', '""')))
    for name, columns in _TABLES.items():
        connection.execute(f"CREATE TABLE IF NOT EXISTS {name} {columns}")
    for statement in _INDEXES:
        connection.execute(statement)
    for setting in (("hashsize", 8_000_000), ("usermerge", 3)):
        connection.execute("INSERT INTO postings (postings, rank) VALUES (?, ?)", setting)
    write_meta(connection, "version", version)


def _upgrade(connection: sqlite3.Connection, patience: float) -> None:
    """No byte of the outdated index stays, since it may hold what this version hides."""
    if _version(connection) not in (VERSION, _UNWIPED):
        with transaction(connection, "IMMEDIATE"):
            if (old := _version(connection)) not in (VERSION, _UNWIPED):
                if (old or "").startswith(_EMBEDDED_PRIVATE_TEXT):
                    connection.execute("DROP TABLE IF EXISTS vectors")
                create_tables(connection)
    if _version(connection) == _UNWIPED and not connection.in_transaction:
        # The index works meanwhile, so this waits for nobody and is tried again.
        connection.execute("PRAGMA busy_timeout = 20")
        with suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")
            if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                write_meta(connection, "version", VERSION)
        connection.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")


def read_meta(connection: sqlite3.Connection, key: str) -> str | None:
    row = connection.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return row[0] if row else None


def write_meta(connection: sqlite3.Connection, key: str, value: str) -> None:
    connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def _connect(address: str, patience: float) -> sqlite3.Connection:
    return sqlite3.connect(address, patience, isolation_level=None, check_same_thread=False)


def _version(connection: sqlite3.Connection) -> str | None:
    try:
        return read_meta(connection, "version")
    except sqlite3.OperationalError as error:
        if error_name(error) == "ERROR":  # no such table
            return None
        raise

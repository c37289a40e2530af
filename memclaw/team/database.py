"""PostgreSQL: connections, transactions under row-level security, and the schema's upgrades."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from psycopg.sql import Identifier
from psycopg_pool import ConnectionPool

from memclaw.core.errors import ForbiddenError, MemclawError
from memclaw.index.database import VERSION as INDEX_VERSION

REQUEST_ROLE = "memclaw_request"
POOL_SIZE = 8
VECTOR_SCHEMA = """coalesce(
    (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'), 'public'
)"""

_SESSION_SETTINGS = f"""
    SELECT set_config('search_path', 'memclaw, ' || {VECTOR_SCHEMA}, false);
    -- A plan that was prepared while a table was small would go on scanning it once it is large.
    SET enable_seqscan = off;
    SET jit = off;
    -- A server whose machine died in a write would otherwise hold its scope's lock for two hours.
    SET tcp_keepalives_idle = 30;
    SET tcp_keepalives_interval = 5;
"""

Connection = psycopg.Connection[tuple[Any, ...]]
# A released migration is never edited; a change is a new file.
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


class DatabaseError(MemclawError):
    """PostgreSQL cannot be reached, or is not set up."""


class TeamDatabase:
    def __init__(self, dsn: str) -> None:
        try:
            psycopg.connect(dsn, connect_timeout=10).close()
        except psycopg.Error as error:
            # A malformed address is quoted in the error, password and all.
            is_malformed = isinstance(error, psycopg.ProgrammingError)
            cause = "it is malformed" if is_malformed else " ".join(str(error).split())
            raise DatabaseError(
                f"MEMCLAW_TEAM_DSN does not lead to PostgreSQL ({cause}). "
                "It looks like postgresql://USER:PASSWORD@HOST/DATABASE."
            ) from None
        self._dsn = dsn
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            dsn,
            min_size=1,
            max_size=POOL_SIZE,
            timeout=10,
            kwargs={"client_encoding": "utf8", "connect_timeout": 10},
            configure=_configure,
            check=self._check,
            # Retries slow down without bound. Once they end, the next request tries at once.
            reconnect_timeout=4,
            open=True,
        )

    def _check(self, connection: Connection) -> None:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.Error:
            # After a restart all are dead, and the pool would pause longer after each of them.
            self._pool.check()
            raise

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[Connection]:
        """As the connecting role. It has committed by the time the block has ended."""
        try:
            with self._pool.connection() as connection:
                if not writes:
                    connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                yield connection
        except psycopg.errors.UndefinedTable as error:
            raise DatabaseError("The database is not set up. Run `memclaw team init`.") from error
        except psycopg.errors.InsufficientPrivilege as error:
            raise ForbiddenError(f"PostgreSQL refused: {error.diag.message_primary}.") from error
        except psycopg.OperationalError as error:
            raise DatabaseError(
                f"The database did not answer ({type(error).__name__}). Try again."
            ) from error

    @contextmanager
    def autocommit(self) -> Iterator[Connection]:
        """A connection of its own, so that its settings and locks end with the block."""
        with psycopg.connect(
            self._dsn, autocommit=True, client_encoding="utf8", connect_timeout=10
        ) as connection:
            _configure(connection)
            yield connection

    def close(self) -> None:
        self._pool.close()


def act_as(connection: Connection, user: str) -> None:
    """Until the transaction ends, even a superuser's connection sees only what `user` may."""
    connection.execute(
        "SELECT set_config('role', %s, true), set_config('memclaw.user', %s, true)",
        (REQUEST_ROLE, user),
    )


def _configure(connection: Connection) -> None:
    connection.execute(_SESSION_SETTINGS)
    connection.commit()


def migrate(connection: Connection) -> list[str]:
    """Returns the names of the migrations that it ran."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('memclaw migrations'))")
    _check_encoding(connection)
    pending = MIGRATIONS[_schema_version(connection) :]
    _prepare(connection)
    for migration in pending:
        connection.execute(migration.read_bytes())
    write_meta(connection, "schema", str(len(MIGRATIONS)))
    if read_meta(connection, "secret") is None:
        write_meta(connection, "secret", secrets.token_urlsafe(48))
    return [migration.name for migration in pending]


def check_ready(connection: Connection) -> None:
    if (
        _schema_version(connection) < len(MIGRATIONS)
        or read_meta(connection, "index") != INDEX_VERSION
    ):
        raise DatabaseError("The database is not set up for this version. Run `memclaw team init`.")
    bypasses = "SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = %s"
    if connection.execute(bypasses, (REQUEST_ROLE,)).fetchone() != (False,):
        raise DatabaseError(
            f"The role {REQUEST_ROLE} could bypass row-level security. "
            f"Run: ALTER ROLE {REQUEST_ROLE} NOSUPERUSER NOBYPASSRLS"
        )


def read_meta(connection: Connection, key: str) -> str | None:
    row = connection.execute("SELECT value FROM meta WHERE key = %s", (key,)).fetchone()
    return row[0] if row else None


def write_meta(connection: Connection, key: str, value: str) -> None:
    upsert = (
        "INSERT INTO meta VALUES (%s, %s) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
    )
    connection.execute(upsert, (key, value))


def _schema_version(connection: Connection) -> int:
    if connection.execute("SELECT to_regclass('memclaw.meta')").fetchone() == (None,):
        return 0
    version = int(read_meta(connection, "schema") or 0)
    if version > len(MIGRATIONS):
        raise DatabaseError(f"The database has schema {version}, which is newer. Upgrade memclaw.")
    return version


def _check_encoding(connection: Connection) -> None:
    """SQL_ASCII stores any bytes as they come, so it holds UTF-8 too."""
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise DatabaseError(
            f"The database's encoding is {encoding}, which cannot hold every memory. "
            "Use one made with: CREATE DATABASE NAME ENCODING 'UTF8' TEMPLATE template0"
        )


def _prepare(connection: Connection) -> None:
    """Takes the steps that need special rights, or names all that a superuser must take."""
    refused: dict[str, str | None] = {}
    for step, is_done in _preparations(connection).items():
        if connection.execute(is_done).fetchone() is not None:
            continue
        try:
            with connection.transaction():
                connection.execute(step)
            if connection.execute(is_done).fetchone() is None:
                refused[step] = "permission denied"  # a refused GRANT may only warn
        except psycopg.Error as error:
            refused[step] = error.diag.message_primary
    if refused:
        raise DatabaseError(
            f"The database cannot be set up ({next(iter(refused.values()))}). With pgvector "
            f"installed on its server, have a superuser run this in {connection.info.dbname}: "
            f"`{'; '.join(refused)}`"
        )


def _preparations(connection: Connection) -> dict[str, str]:
    """Each statement, and a query that gives a row once it is not needed."""
    user, role = Identifier(connection.info.user).as_string(), f"to_regrole('{REQUEST_ROLE}')"
    ((vector_schema,),) = connection.execute(f"SELECT {VECTOR_SCHEMA}")
    return {
        "CREATE EXTENSION vector SCHEMA public": (
            "SELECT FROM pg_extension WHERE extname = 'vector'"
        ),
        f"CREATE ROLE {REQUEST_ROLE} NOLOGIN NOBYPASSRLS": f"SELECT WHERE {role} IS NOT NULL",
        f"GRANT {REQUEST_ROLE} TO {user}": f"SELECT WHERE pg_has_role({role}, 'USAGE')",
        f"GRANT USAGE ON SCHEMA {vector_schema} TO {REQUEST_ROLE}": (
            f"SELECT WHERE has_schema_privilege(coalesce({role}::text, 'public'), "
            f"{VECTOR_SCHEMA}::regnamespace, 'USAGE')"
        ),
        f"CREATE SCHEMA memclaw AUTHORIZATION {user}": (
            "SELECT FROM pg_namespace WHERE nspname = 'memclaw'"
        ),
    }

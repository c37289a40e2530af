"""Connections to PostgreSQL, and transactions that run as one user under row-level security."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool

from memclaw.core.errors import ForbiddenError, MemclawError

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

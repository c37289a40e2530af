"""Creates and upgrades the database, and checks that it is fit to serve from."""

from __future__ import annotations

import secrets
from pathlib import Path

import psycopg
from psycopg.sql import Identifier

from memclaw.index.database import VERSION as INDEX_VERSION
from memclaw.team.database import REQUEST_ROLE, VECTOR_SCHEMA, Connection, DatabaseError

# A released migration is never edited; a change is a new file.
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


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

"""Creates and upgrades the database, and checks that it is fit to serve from."""

from __future__ import annotations

import secrets
from pathlib import Path

import psycopg

from memclaw.index.database import VERSION as INDEX_VERSION
from memclaw.team.database import REQUEST_ROLE, Connection, DatabaseError

# A released migration is never edited; a change is a new file.
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


def migrate(connection: Connection) -> list[str]:
    """Returns the names of the migrations that it ran."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('memclaw migrations'))")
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


def _prepare(connection: Connection) -> None:
    """Each step is skipped where an administrator has done it already."""
    steps = {
        "CREATE EXTENSION vector SCHEMA public": (
            "SELECT FROM pg_extension WHERE extname = 'vector'"
        ),
        f"CREATE ROLE {REQUEST_ROLE} NOLOGIN NOBYPASSRLS": (
            f"SELECT FROM pg_roles WHERE rolname = '{REQUEST_ROLE}'"
        ),
        f"GRANT {REQUEST_ROLE} TO CURRENT_USER": (
            f"SELECT WHERE pg_has_role('{REQUEST_ROLE}', 'USAGE')"
        ),
        "CREATE SCHEMA memclaw": "SELECT FROM pg_namespace WHERE nspname = 'memclaw'",
    }
    for step, is_done in steps.items():
        if connection.execute(is_done).fetchone() is not None:
            continue
        try:
            connection.execute(step)
        except psycopg.Error as error:
            statement = step.replace("CURRENT_USER", connection.info.user)
            raise DatabaseError(
                f"`{statement}` failed ({error.diag.message_primary}). "
                "Install pgvector on the server, or have a superuser run that statement."
            ) from error

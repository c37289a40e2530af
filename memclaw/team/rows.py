"""Writes and removes a team memory's rows, together with its index."""

from __future__ import annotations

from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.model import Chunk
from memclaw.store.receipts import key_of
from memclaw.team.database import Connection
from memclaw.team.documents import Stored
from memclaw.team.index import PostgresWriter
from memclaw.team.service import STORED_COLUMNS


def store(
    connection: Connection, writer: PostgresWriter, memories: list[Stored]
) -> dict[int, Chunk]:
    """The memories are live afterwards. Returns their chunks by key."""
    if not memories:
        return {}
    try:
        chunks = [chunk for memory in memories for chunk in memory.chunks()]
    except FileError as error:
        raise InvalidValueError(str(error)) from error
    connection.cursor().executemany(
        f"""WITH earlier AS (
                INSERT INTO revisions SELECT id, scope, author, markdown FROM memories
                WHERE id = %(id)s AND markdown != %(markdown)s
            )
            INSERT INTO memories ({STORED_COLUMNS})
            VALUES (%(id)s, %(scope)s, %(author)s, %(markdown)s, %(created)s, %(published)s)
            ON CONFLICT (id) DO UPDATE SET markdown = excluded.markdown, author = excluded.author,
                published = excluded.published, is_archived = false, archiver = NULL""",
        [memory._asdict() for memory in memories],
    )
    writer.remove([memory.id for memory in memories])
    return writer.add(chunks)


def archive(connection: Connection, writer: PostgresWriter, id: str, by: str | None) -> None:
    writer.remove([id])
    update = "UPDATE memories SET is_archived = true, archiver = %s WHERE id = %s"
    connection.execute(update, (by, id))


def withdraw(connection: Connection, writer: PostgresWriter, id: str) -> None:
    """Earlier versions, terms and vectors go with the row. Two digests stay."""
    writer.remove([id])
    connection.execute(
        """WITH gone AS (DELETE FROM memories WHERE id = %s RETURNING scope, published)
           INSERT INTO withdrawals SELECT %s, scope, published FROM gone
           ON CONFLICT (key) DO UPDATE SET published = excluded.published""",
        (id, key_of(id)),
    )

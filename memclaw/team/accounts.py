"""Users, their tokens and their grants."""

from __future__ import annotations

import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

import jwt
import psycopg

from memclaw.core.errors import (
    ConflictError,
    ForbiddenError,
    InvalidValueError,
    NotFoundError,
    UnauthorizedError,
)
from memclaw.core.scopes import is_valid_scope, normal_scope
from memclaw.team.database import Connection, read_meta
from memclaw.text.encoding import well_formed

READ, WRITE, OWN = 1, 2, 3
LEVELS = {"read": READ, "write": WRITE, "own": OWN}
PRIVATE = "private"
NAMED_SCOPES = ("client:", "project:")

_MEMBERS_GRANTS = {"system": READ, "team": WRITE}
_BAD_TOKEN = (
    "The token is missing, wrong, expired or revoked. Ask the server's owner for a new one."
)


def stored_scope(text: str, user: str) -> str:
    """Everyone's `private` is a scope of its own, which nobody else can name."""
    scope = normal_scope(well_formed(text))
    if scope == PRIVATE:
        return f"{PRIVATE}:{user}"
    if scope in _MEMBERS_GRANTS or (scope.startswith(NAMED_SCOPES) and is_valid_scope(scope)):
        return scope
    raise InvalidValueError(
        f"{scope[:80]!r} is not a team scope. "
        "Use system, team, client:NAME, project:NAME or private."
    )


def shown_scope(scope: str) -> str:
    return PRIVATE if scope.startswith(f"{PRIVATE}:") else scope


def user_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.@+ -]{0,63}", text):
        raise InvalidValueError(
            f"{text[:80]!r} is not a name. Use up to 64 letters, digits and . @ + -"
        )
    return text.casefold()


def add_user(connection: Connection, name: str, *, is_guest: bool) -> None:
    added = connection.execute("INSERT INTO users VALUES (%s) ON CONFLICT DO NOTHING", (name,))
    if not added.rowcount:
        raise ConflictError(
            f"{name} exists already. `memclaw team token {name}` gives a new token."
        )
    usual = {} if is_guest else _MEMBERS_GRANTS
    for scope, level in (usual | {stored_scope(PRIVATE, name): WRITE}).items():
        register_scope(connection, scope)
        _set_level(connection, name, scope, level)


def register_scope(connection: Connection, scope: str) -> None:
    connection.execute("INSERT INTO scopes VALUES (%s) ON CONFLICT DO NOTHING", (scope,))


def grantable_scope(text: str) -> str:
    if normal_scope(text) == PRIVATE:
        raise ForbiddenError("Everyone has their own private scope, and it cannot be granted.")
    return stored_scope(text, "")


def grant(connection: Connection, name: str, scope: str, level: str | None) -> None:
    """A level of None revokes. Under `act_as`, only a scope's owner gets past the policy."""
    if level is None:
        delete = "DELETE FROM grants WHERE name = %s AND scope = %s"
        if not connection.execute(delete, (name, scope)).rowcount:
            raise NotFoundError(f"{name} has no grant for {scope}.")
    else:
        _set_level(connection, name, scope, LEVELS[level])


def _set_level(connection: Connection, name: str, scope: str, level: int) -> None:
    try:
        connection.execute(
            "INSERT INTO grants VALUES (%s, %s, %s) "
            "ON CONFLICT (name, scope) DO UPDATE SET level = excluded.level",
            (name, scope, level),
        )
    except psycopg.errors.ForeignKeyViolation:
        raise _unknown(name) from None


def levels_of(connection: Connection, name: str) -> dict[str, int]:
    rows = connection.execute("SELECT scope, level FROM grants WHERE name = %s ORDER BY 1", (name,))
    return dict(rows.fetchall())


def described(name: str, levels: dict[str, int]) -> dict[str, Any]:
    words = {level: word for word, level in LEVELS.items()}
    return {"name": name, "grants": {shown_scope(scope): words[n] for scope, n in levels.items()}}


def list_users(connection: Connection) -> list[dict[str, Any]]:
    names = connection.execute("SELECT name FROM users ORDER BY name").fetchall()
    return [described(name, levels_of(connection, name)) for (name,) in names]


def issue_token(connection: Connection, name: str, days: float) -> str:
    id, expires = secrets.token_urlsafe(12), datetime.now(UTC) + timedelta(days=days)
    insert = "INSERT INTO tokens SELECT %s, name, %s FROM users WHERE name = %s"
    if not connection.execute(insert, (id, expires, name)).rowcount:
        raise _unknown(name)
    return jwt.encode(
        {"sub": name, "jti": id, "exp": expires}, read_meta(connection, "secret") or "", "HS256"
    )


def revoke_tokens(connection: Connection, name: str) -> int:
    if not connection.execute("SELECT FROM users WHERE name = %s", (name,)).rowcount:
        raise _unknown(name)
    return connection.execute("DELETE FROM tokens WHERE name = %s", (name,)).rowcount


def read_token(token: str | None, secret: str) -> tuple[str, str]:
    """The user's name and the token's id. `check_not_revoked` must follow."""
    try:
        claims = jwt.decode(
            token or "", secret, ["HS256"], options={"require": ["exp", "sub", "jti"]}
        )
    except jwt.InvalidTokenError:
        raise UnauthorizedError(_BAD_TOKEN) from None
    return claims["sub"], claims["jti"]


def check_not_revoked(connection: Connection, name: str, token_id: str) -> None:
    select = "SELECT FROM tokens WHERE id = %s AND name = %s AND expires > now()"
    if not connection.execute(select, (token_id, name)).rowcount:
        raise UnauthorizedError(_BAD_TOKEN)


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"There is no user {name}. Add them with `memclaw team add-user`.")

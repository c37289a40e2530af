"""The team commands that work on the database itself."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.options import Location, json_option
from memclaw.cli.terminal import report, say, warn
from memclaw.core.errors import MemclawError, ProviderError, missing_extra
from memclaw.core.settings import Settings
from memclaw.store.config import load_configuration

if TYPE_CHECKING:
    from memclaw.team.database import Connection
    from memclaw.team.service import Team

DSN_VARIABLE = "MEMCLAW_TEAM_DSN"

_days_option = click.option(
    "--days",
    type=click.FloatRange(0, 3650),
    default=90,
    show_default=True,
    help="How long the token lasts.",
)


def _open_team() -> Team:
    """A server takes settings only from a config that is named, not from one's own store."""
    try:
        from memclaw.team.service import Team
    except ImportError as error:
        raise MemclawError(missing_extra("A team server", "team")) from error
    if not (dsn := os.environ.get(DSN_VARIABLE)):
        raise MemclawError(
            f"{DSN_VARIABLE} is not set. Export postgresql://USER:PASSWORD@HOST/DATABASE."
        )
    context = click.get_current_context()
    location: Location = context.obj
    settings = Settings()
    if location.store or location.config or os.environ.get("MEMCLAW_CONFIG"):
        configuration = load_configuration(*location)
        warn(configuration.warnings)
        settings = configuration.settings
    team = Team(dsn, settings)
    context.call_on_close(team.database.close)
    return team


@contextmanager
def _administering() -> Iterator[Connection]:
    with _open_team().database.transaction() as connection:
        yield connection


def user_line(user: dict[str, Any]) -> str:
    return f"{user['name']}: " + ", ".join(
        f"{scope} ({level})" for scope, level in user["grants"].items()
    )


def set_grant(name: str, scope: str, level: str | None) -> None:
    with _administering() as connection:
        from memclaw.team import accounts

        scope = accounts.grantable_scope(scope)
        accounts.register_scope(connection, scope)
        accounts.grant(connection, accounts.user_name(name), scope, level)


@click.command()
@json_option
def init(as_json: bool) -> None:
    """Create or upgrade the database."""
    team = _open_team()
    done = team.set_up() | {"embedded": team.embed_missing()}
    counts = f"reindexed {done['reindexed']:,} memories, embedded {done['embedded']:,} passages"
    report(as_json, done, f"The database is ready; {counts}. Next: memclaw team add-user NAME")


@click.command("add-user")
@click.argument("name")
@click.option("--guest", is_flag=True, help="Without the usual grants for team and system.")
@_days_option
@json_option
def add_user(name: str, guest: bool, days: float, as_json: bool) -> None:
    """Add a user, and print their token last."""
    with _administering() as connection:
        from memclaw.team import accounts

        name = accounts.user_name(name)
        accounts.add_user(connection, name, is_guest=guest)
        user = accounts.described(name, accounts.levels_of(connection, name))
        issued = accounts.issue_token(connection, name, days)
    report(as_json, user | {"token": issued}, f"Added {user_line(user)}. Their token:", issued)


@click.command()
@click.argument("name")
@_days_option
@json_option
def token(name: str, days: float, as_json: bool) -> None:
    """Print a further token for NAME."""
    with _administering() as connection:
        from memclaw.team import accounts

        issued = accounts.issue_token(connection, accounts.user_name(name), days)
    report(as_json, {"token": issued}, issued)


@click.command("revoke-tokens")
@click.argument("name")
@json_option
def revoke_tokens(name: str, as_json: bool) -> None:
    """End all of NAME's tokens at once."""
    with _administering() as connection:
        from memclaw.team import accounts

        count = accounts.revoke_tokens(connection, accounts.user_name(name))
    report(as_json, {"revoked": count}, f"Revoked {count} of {name}'s tokens.")


@click.command()
@json_option
def users(as_json: bool) -> None:
    """List the users and their grants."""
    with _administering() as connection:
        from memclaw.team import accounts

        listed = accounts.list_users(connection)
    lines = list(map(user_line, listed))
    report(as_json, {"users": listed}, *(lines or ["No users yet: memclaw team add-user NAME"]))


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8378,
    show_default=True,
    help="0 picks a free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--rate-limit",
    type=click.IntRange(min=1),
    default=6000,
    show_default=True,
    help="Requests a minute for each user.",
)
@click.option("--init", "sets_up", is_flag=True, help="Create or upgrade the database first.")
def serve(port: int, host: str, rate_limit: int, sets_up: bool) -> None:
    """Serve the API and the web UI."""
    team = _open_team()
    from memclaw.team.server import create_server
    from memclaw.web.serve import listen, run_server

    if sets_up:
        team.set_up()
        try:
            team.embed_missing()
        except ProviderError as error:
            warn([f"Some memories have no vectors until `memclaw team init` is run: {error}"])
    app, listener = create_server(team, rate_limit), listen(host, port)
    shown_host = f"[{host}]" if ":" in host else host
    say(f"Serving the team at http://{shown_host}:{listener.getsockname()[1]}")
    run_server(app, listener)


COMMANDS = (init, add_user, token, revoke_tokens, users, serve)

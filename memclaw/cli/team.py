"""The team commands: a member's, which call the server, and the administrator's."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memclaw.cli.options import (
    Location,
    configuration,
    json_option,
    open_memory,
    view_and_json_options,
)
from memclaw.cli.terminal import report, say, warn
from memclaw.core.errors import MemclawError, ProviderError, missing_extra
from memclaw.core.settings import Settings
from memclaw.library import publish as publication
from memclaw.library.team import team_client
from memclaw.memory import library_of
from memclaw.store.files import remove
from memclaw.store.layout import LOGIN_FILE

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


@click.group()
def team() -> None:
    """Join or run a memory that a team shares.

    init, add-user, token, revoke-tokens, users and serve need MEMCLAW_TEAM_DSN, the address of its
    PostgreSQL database.
    """


@team.command()
@click.argument("url")
@click.option("--token", help="Your token; else MEMCLAW_TEAM_TOKEN, else it is asked for.")
@click.option("--allow-http", is_flag=True, help="Accept a remote server without TLS.")
@json_option
def login(url: str, token: str | None, allow_http: bool, as_json: bool) -> None:
    """Sign in. From then on, queries also go to this server."""
    token = token or os.environ.get("MEMCLAW_TEAM_TOKEN")
    token = token or (
        click.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    )
    user = publication.log_in(configuration().root, url, token or "", allow_http=allow_http)
    report(as_json, user, f"Signed in as {_user_line(user)}")


@team.command()
@json_option
def logout(as_json: bool) -> None:
    """Forget the server and the token."""
    remove(configuration().root / LOGIN_FILE)
    report(as_json, {"signed_in": False}, "Signed out.")


@team.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--scope", help="Publish every episode of this local scope.")
@click.option("--to", metavar="SCOPE", help="Where to; else its project or client, else team.")
@click.option("--dry-run", is_flag=True, help="List what would be sent, and send nothing.")
@click.option(
    "--force", is_flag=True, help="Replace what the team has edited, archived or removed."
)
@view_and_json_options
def publish(
    ids: tuple[str, ...],
    scope: str | None,
    to: str | None,
    dry_run: bool,
    force: bool,
    as_json: bool,
    **view: Any,
) -> None:
    """Send memories to the team, or update them there."""
    if bool(ids) == bool(scope):
        raise click.UsageError(
            "Name either the memories to publish or, with --scope, a whole local scope. "
            "--to says where they go."
        )
    library = library_of(open_memory(**view))
    if scope:
        chosen = publication.episodes_of(library, scope)
    else:
        chosen = publication.named_memories(library, library.view(), ids)
    outcome = publication.publish(
        library, chosen, to, dry_run=dry_run, force=force, are_named=not scope
    )
    warn(outcome["skipped"] + outcome["kept"])
    lines = [f"{one['id']} → {one['team_id'] or one['scope']}" for one in outcome["published"]]
    total = f"{'Would publish' if dry_run else 'Published'} {len(lines):,}."
    report(as_json, outcome, *(lines if dry_run else lines[:20]), total)
    raise SystemExit(1 if outcome["skipped"] else 0)


@team.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
def unpublish(ids: tuple[str, ...], as_json: bool) -> None:
    """Remove memories from the server for good.

    ID is your own for the memory, or the team's.
    """
    library = library_of(open_memory())
    purged, skipped = [], []
    for id in ids:
        try:
            purged += publication.unpublish(library, id)
        except ProviderError as error:
            if error.status not in (403, 404):
                raise
            skipped.append(f"{id}: {error}")
    warn(skipped)
    lines = [f"Removed {id}" for id in purged] or ["Removed nothing."]
    report(as_json, {"purged": purged, "skipped": skipped}, *lines)
    raise SystemExit(1 if skipped else 0)


@team.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@json_option
def export(folder: Path, as_json: bool) -> None:
    """Write all that you may see to FOLDER, as a store."""
    count = publication.export(configuration().root, folder)
    report(as_json, {"exported": count}, f"Exported {count:,} memories to {folder}")


@team.command()
@click.argument("name")
@click.argument("scope")
@click.option(
    "--level",
    type=click.Choice(["read", "write", "own"]),
    default="write",
    show_default=True,
    help="An owner may also grant the scope to others.",
)
@json_option
def grant(name: str, scope: str, level: str, as_json: bool) -> None:
    """Let NAME read, write or own SCOPE.

    With MEMCLAW_TEAM_DSN set this acts as the administrator, else as the signed-in owner.
    """
    report(as_json, _set_grant(name, scope, level), f"{name} may now {level} {scope}.")


@team.command()
@click.argument("name")
@click.argument("scope")
@json_option
def revoke(name: str, scope: str, as_json: bool) -> None:
    """Take NAME's grant for SCOPE away."""
    report(as_json, _set_grant(name, scope, None), f"{name} no longer sees {scope}.")


def _set_grant(name: str, scope: str, level: str | None) -> dict[str, str | None]:
    wanted = {"name": name, "scope": scope, "level": level}
    if os.environ.get(DSN_VARIABLE):
        with _administering() as connection:
            from memclaw.team import accounts

            scope = accounts.grantable_scope(scope)
            accounts.register_scope(connection, scope)
            accounts.grant(connection, accounts.user_name(name), scope, level)
    elif (configuration().root / LOGIN_FILE).exists():
        team_client(configuration().root).call("POST", "/grants", wanted)
    else:
        raise MemclawError(
            f"{DSN_VARIABLE} is not set, and this store is signed in to no team. "
            "Set it as the administrator, or run `memclaw team login URL` as the scope's owner."
        )
    return wanted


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
        _, settings, _, warnings = configuration()
        warn(warnings)
    team = Team(dsn, settings)
    context.call_on_close(team.database.close)
    return team


@contextmanager
def _administering() -> Iterator[Connection]:
    with _open_team().database.transaction() as connection:
        yield connection


def _user_line(user: dict[str, Any]) -> str:
    return f"{user['name']}: " + ", ".join(
        f"{scope} ({level})" for scope, level in user["grants"].items()
    )


@team.command()
@json_option
def init(as_json: bool) -> None:
    """Create or upgrade the database."""
    team = _open_team()
    done = team.set_up() | {"embedded": team.embed_missing()}
    counts = f"reindexed {done['reindexed']:,} memories, embedded {done['embedded']:,} passages"
    report(as_json, done, f"The database is ready; {counts}. Next: memclaw team add-user NAME")


@team.command("add-user")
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
    report(as_json, user | {"token": issued}, f"Added {_user_line(user)}. Their token:", issued)


@team.command()
@click.argument("name")
@_days_option
@json_option
def token(name: str, days: float, as_json: bool) -> None:
    """Print a further token for NAME."""
    with _administering() as connection:
        from memclaw.team import accounts

        issued = accounts.issue_token(connection, accounts.user_name(name), days)
    report(as_json, {"token": issued}, issued)


@team.command("revoke-tokens")
@click.argument("name")
@json_option
def revoke_tokens(name: str, as_json: bool) -> None:
    """End all of NAME's tokens at once."""
    with _administering() as connection:
        from memclaw.team import accounts

        count = accounts.revoke_tokens(connection, accounts.user_name(name))
    report(as_json, {"revoked": count}, f"Revoked {count} of {name}'s tokens.")


@team.command()
@json_option
def users(as_json: bool) -> None:
    """List the users and their grants."""
    with _administering() as connection:
        from memclaw.team import accounts

        listed = accounts.list_users(connection)
    lines = list(map(_user_line, listed))
    report(as_json, {"users": listed}, *(lines or ["No users yet: memclaw team add-user NAME"]))


@team.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8378,
    show_default=True,
    help="The port to listen on; 0 picks a free one.",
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

"""team: what members do. What the server's administrator does is in team_admin."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import click

from memclaw.cli import team_admin
from memclaw.cli.options import json_option, open_memory, view_options
from memclaw.cli.terminal import report, warn
from memclaw.core.errors import MemclawError, ProviderError
from memclaw.library import publish as publication
from memclaw.library.team import team_client
from memclaw.memory import library_of
from memclaw.store.config import load_configuration
from memclaw.store.files import remove
from memclaw.store.team_login import LOGIN_FILE


@click.group(commands=team_admin.COMMANDS)
def team() -> None:
    """Run or join a shared memory on PostgreSQL.

    init, add-user, token, revoke-tokens, users and serve need MEMCLAW_TEAM_DSN.
    """


def _root() -> Path:
    return load_configuration(*click.get_current_context().obj).root


@team.command()
@click.argument("url")
@click.option("--token", help="Else MEMCLAW_TEAM_TOKEN, else it is asked for.")
@click.option("--allow-http", is_flag=True, help="Accept a remote server without TLS.")
@json_option
def login(url: str, token: str | None, allow_http: bool, as_json: bool) -> None:
    """Sign in. From then on, queries also go to this server."""
    token = token or os.environ.get("MEMCLAW_TEAM_TOKEN")
    token = token or (
        click.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    )
    user = publication.log_in(_root(), url, token or "", allow_http=allow_http)
    report(as_json, user, f"Signed in as {team_admin.user_line(user)}")


@team.command()
@json_option
def logout(as_json: bool) -> None:
    """Forget the server and the token."""
    remove(_root() / LOGIN_FILE)
    report(as_json, {"signed_in": False}, "Signed out.")


@team.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--scope", help="Publish every episode of this local scope.")
@click.option("--to", metavar="SCOPE", help="Default: the memory's project or client, else team.")
@click.option("--dry-run", is_flag=True, help="List what would be sent, and send nothing.")
@view_options
@json_option
def publish(
    ids: tuple[str, ...],
    scope: str | None,
    to: str | None,
    dry_run: bool,
    as_json: bool,
    **view: Any,
) -> None:
    """Send chosen memories to the team, or update them there."""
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
    outcome = publication.publish(library, chosen, to, dry_run=dry_run)
    warn(outcome["skipped"])
    lines = [f"{one['id']} → {one['team_id'] or one['scope']}" for one in outcome["published"]]
    total = f"{'Would publish' if dry_run else 'Published'} {len(lines):,}."
    report(as_json, outcome, *(lines if dry_run else lines[:20]), total)
    raise SystemExit(1 if outcome["skipped"] else 0)


@team.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
def unpublish(ids: tuple[str, ...], as_json: bool) -> None:
    """Remove memories from the server for good, by your id for them or the team's."""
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
    count = publication.export(_root(), folder)
    report(as_json, {"exported": count}, f"Exported {count:,} memories to {folder}")


@team.command()
@click.argument("name")
@click.argument("scope")
@click.option(
    "--level", type=click.Choice(["read", "write", "own"]), default="write", show_default=True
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
    if os.environ.get(team_admin.DSN_VARIABLE):
        team_admin.set_grant(name, scope, level)
    elif (_root() / LOGIN_FILE).exists():
        team_client(_root()).call("POST", "/grants", wanted)
    else:
        raise MemclawError(
            f"{team_admin.DSN_VARIABLE} is not set, and this store is signed in to no team. "
            "Set it as the administrator, or run `memclaw team login URL` as the scope's owner."
        )
    return wanted

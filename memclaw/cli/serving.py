"""The command that opens the store in a browser."""

from __future__ import annotations

import os
import re
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import click

from memclaw.cli.options import Location, open_memory, view_options
from memclaw.core.errors import InvalidValueError, MemclawError, missing_extra
from memclaw.recall.library import Library
from memclaw.store.config import load_configuration

DEFAULT_PORT = 7377
_LOOPBACK = "127.0.0.1"


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    metavar="N",
    help=f"Listen here, not on {DEFAULT_PORT}; 0 picks a free port.",
)
@view_options
@click.pass_context
def serve(ctx: click.Context, /, port: int, **view: Any) -> None:
    """Open the store in a browser, on this machine only.

    Prints an address with a token; MEMCLAW_TOKEN sets it. Every scope is shown unless one is named.
    """
    try:
        from memclaw.web.listening import listen, run_server
        from memclaw.web.local_app import create_local_app
        from memclaw.web.local_backend import LocalBackend
    except ImportError as error:
        raise MemclawError(missing_extra("`memclaw serve`", "web")) from error

    token = _token()
    location: Location = ctx.obj
    library = Library(load_configuration(location.store, location.config))
    ctx.call_on_close(library.index.close)
    view["all_scopes"] = view["all_scopes"] or not any(view.values())
    backend = LocalBackend(open_memory(**view), library)
    listener = ctx.with_resource(listen(_LOOPBACK, port))
    port = listener.getsockname()[1]
    app = create_local_app(backend, token, port)
    click.echo(f"http://{_LOOPBACK}:{port}/?token={quote(token, safe='')}")
    click.echo("Open this address in a browser. Ctrl-C stops the server.", err=True)
    with suppress(KeyboardInterrupt):
        run_server(app, listener)


def _token() -> str:
    token = os.environ.get("MEMCLAW_TOKEN", "").strip() or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidValueError(
            "MEMCLAW_TOKEN holds a space or a character that a header cannot carry. "
            "Use ASCII letters, digits and punctuation."
        )
    return token

"""What stands between a browser and the pages: headers, the Origin check and form reading."""

from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memclaw.core.errors import ForbiddenError, InvalidValueError
from memclaw.text.encoding import unix_newlines
from memclaw.web.api import MAX_BODY_BYTES

MAX_FORM_FIELDS = 50

_TOO_LARGE = "The form is over the limit of 2 MB."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # Under no-referrer a browser would send "Origin: null" with our own forms.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SecurityHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, with_headers)


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def check_origin(request: Request) -> None:
    """Either scheme passes, since a proxy in front may have ended the TLS."""
    host = request.headers.get("host", "").lower()
    if request.headers.get("origin", "").lower() not in (f"http://{host}", f"https://{host}"):
        raise ForbiddenError(
            "This request did not come from memclaw's own pages: its Origin is not its Host. "
            "Reload the page and try again. A proxy must pass the Host header on."
        )


def own_address(address: str) -> str:
    """`address` if a redirect to it stays on this site, and else the front page."""
    is_own = address[:1] == "/" and address[1:2] not in ("/", "\\") and address.isprintable()
    return address if is_own else "/"


class _Fields(dict[str, str]):
    def __missing__(self, name: str) -> str:
        raise InvalidValueError(f"The form has no field {name!r}. Reload the page and try again.")


async def read_form(request: Request, limit: int = MAX_BODY_BYTES) -> dict[str, str]:
    """Leaves the fields in `request.state.form`. A `limit` above the usual one serves only that:
    the form is still refused."""
    check_origin(request)
    request.state.counts_body, body = True, bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit:
            raise HTTPException(413, f"{_TOO_LARGE} Go back: the browser still has your text.")
    try:
        pairs = parse_qsl(body.decode(), True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
    except ValueError:
        raise InvalidValueError("The form cannot be read. Send it URL-encoded, in UTF-8.") from None
    request.state.form = form = _Fields((name, unix_newlines(value)) for name, value in pairs)
    if len(body) > MAX_BODY_BYTES:
        raise HTTPException(413, f"{_TOO_LARGE} Save it in parts, or as a file in the store.")
    return form


async def _form(request: Request) -> dict[str, str]:
    is_read = hasattr(request.state, "form")
    return request.state.form if is_read else await read_form(request)


# The only way to a form's fields, so that no route can forget the Origin check.
Form = Annotated[dict[str, str], Depends(_form)]

"""The gate of `memclaw serve`, which admits only this machine and the token."""

import hmac
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from memclaw.core.errors import ForbiddenError, MemclawError, UnauthorizedError
from memclaw.web.api import bearer_token, error_reply, status_of
from memclaw.web.error_pages import error_page
from memclaw.web.forms import MAX_KEPT_BYTES, kept_form
from memclaw.web.guards import check_origin, is_api, own_address, read_form

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


class Gate:
    """Every request passes here before it is routed."""

    def __init__(self, token: str, port: int) -> None:
        self._token = token
        self._hosts = {f"{name}:{port}" for name in _LOOPBACK_NAMES}
        self._hosts.update(_LOOPBACK_NAMES if port == 80 else ())
        # A browser sends a cookie to every port of its host. So two servers need two names, and
        # the value is not the token itself.
        self._cookie = f"memclaw_{port}"
        self._pass = hmac.new(_encoded(token), self._cookie.encode(), "sha256").hexdigest()

    async def admit(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        try:
            self._check_place(request)
            brings_token = self._check_token(request)
        except MemclawError as error:
            if is_api(request):
                return error_reply(status_of(error), str(error))
            kept = await _kept(request, error) if isinstance(error, UnauthorizedError) else None
            return kept or error_page(request, status_of(error), str(error))
        if not brings_token:
            return await proceed(request)
        # The redirect takes the token out of the address bar. Only a browser that the user sent
        # here directly is sure to bring the new cookie along.
        if request.method == "GET" and request.headers.get("sec-fetch-site") == "none":
            response: Response = RedirectResponse(_without_token(request), 303)
        else:
            response = await proceed(request)
        response.set_cookie(self._cookie, self._pass, httponly=True, samesite="strict")
        return response

    def _check_place(self, request: Request) -> None:
        # Another name may be a stranger's, pointed at this machine.
        if request.headers.get("host", "").lower() not in self._hosts:
            raise ForbiddenError("The Host is not this server's. Use the address that it printed.")
        if "origin" in request.headers:
            check_origin(request)

    def _check_token(self, request: Request) -> bool:
        """Whether it came in the address."""
        if request.scope["path"].startswith("/static/"):
            return False
        if _is_same(bearer_token(request), self._token):
            return False
        if is_api(request):
            raise UnauthorizedError(
                "The token is missing or wrong. Send the one that `memclaw serve` printed, as "
                "`Authorization: Bearer TOKEN`."
            )
        if _is_same(request.query_params.get("token"), self._token):
            return True
        if _is_same(request.cookies.get(self._cookie), self._pass):
            return False
        raise UnauthorizedError(
            "Open the whole address that `memclaw serve` printed, token included."
        )


async def _kept(request: Request, error: UnauthorizedError) -> Response | None:
    """A restart changes the token under a form that is still open."""
    if request.method == "POST":
        with suppress(MemclawError, HTTPException):
            await read_form(request, MAX_KEPT_BYTES)
    return kept_form(request, 401, str(error))


def _without_token(request: Request) -> str:
    rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    return own_address(f"{quote(request.scope['path'])}?{rest}".removesuffix("?"))


def _is_same(given: str | None, expected: str) -> bool:
    return given is not None and hmac.compare_digest(_encoded(given), _encoded(expected))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")

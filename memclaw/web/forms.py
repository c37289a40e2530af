"""What holds for every form: a double click counts once, and a failure hands the text back."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from memclaw.core.errors import MemclawError
from memclaw.web.api import MAX_BODY_BYTES, BackendFor, status_of
from memclaw.web.guards import is_api, read_form
from memclaw.web.templating import render

# A form up to this size is read, though refused, so that its text can be handed back.
MAX_KEPT_BYTES = 8 * MAX_BODY_BYTES
DOUBLE_CLICK_SECONDS = 2.0

# The forms that are typed into. Each template can be filled from the form's fields alone.
_TEMPLATES = {"/add": "add", "/edit": "edit", "/forget": "forget", "/rules": "rule_form"}
_BUG = "memclaw failed unexpectedly. The server's terminal has the details."

_Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def add_form_handling(app: FastAPI, backend_for: BackendFor) -> None:
    """For the routes that are added from here on."""
    clicks = _Clicks()

    def title_for(request: Request) -> str | None:
        with suppress(MemclawError):
            return backend_for(request).title
        return None

    async def answer(request: Request, handle: _Handler) -> Response:
        if request.method != "POST":
            return await handle(request)
        length = request.headers.get("content-length", "")
        is_long = length.isdecimal() and int(length) > MAX_BODY_BYTES
        await read_form(
            request, MAX_KEPT_BYTES if is_long and title_for(request) else MAX_BODY_BYTES
        )
        return await clicks.answer(request, handle)

    async def keeping_text(request: Request, handle: _Handler) -> Response:
        try:
            return await answer(request, handle)
        except Exception as error:
            is_told = isinstance(error, MemclawError | HTTPException)
            if _typed(request) is None or not (is_told or request.method == "POST"):
                raise
            if not is_told:
                logging.getLogger(__name__).exception("%s failed", request.url.path)
            status, message = _refusal(error)
            title = None if status == 401 else title_for(request)
            if page := kept_form(request, status, message, store=title):
                return page
            raise

    class PageRoute(APIRoute):
        def get_route_handler(self) -> _Handler:
            handle = super().get_route_handler()

            async def handle_page(request: Request) -> Response:
                return await (handle(request) if is_api(request) else keeping_text(request, handle))

            return handle_page

    app.router.route_class = PageRoute


def kept_form(request: Request, status: int, message: str, **values: Any) -> Response | None:
    """The form as it was sent, under the cause of its failure. None if nothing was typed."""
    typed = _typed(request)
    is_stranger = status == 401 and request.method == "GET" and not request.cookies
    if typed is None or is_stranger:
        return None
    shown = {"typed": typed, "problem": message, "is_signed_out": status == 401}
    return render(request, _TEMPLATES[request.scope["path"]], status, **shown | values)


def _typed(request: Request) -> Mapping[str, str] | None:
    path, given = request.scope["path"], request.query_params
    if request.method == "POST":
        return getattr(request.state, "form", None) if path in _TEMPLATES else None
    # After Back, a browser puts what was typed into the same form, if it finds that again.
    if path == "/edit" and "id" in given and "version" in given:
        return {"id": given["id"], "version": given["version"]}
    return {} if path == "/add" else None


def _refusal(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    return (status_of(error), str(error)) if isinstance(error, MemclawError) else (500, _BUG)


class _Clicks:
    """A browser that sends the same form twice in a row shows only the second answer, so that
    must be the first one's."""

    def __init__(self) -> None:
        self._latest: dict[bytes, tuple[bytes, asyncio.Task[Response]]] = {}

    async def answer(self, request: Request, handle: _Handler) -> Response:
        sender = _digest(*map(request.headers.get, ("cookie", "authorization")))
        # Whoever signs in has no cookie yet, and differs from others by the token in the form.
        form = _digest(str(request.url), request.state.form)
        if sender not in self._latest or self._latest[sender][0] != form:
            self._latest[sender] = form, asyncio.create_task(handle(request))
            self._latest[sender][1].add_done_callback(lambda task: self._expire(sender, task))
        return await asyncio.shield(self._latest[sender][1])

    def _expire(self, sender: bytes, task: asyncio.Task[Response]) -> None:
        def drop() -> None:
            if sender in self._latest and self._latest[sender][1] is task:
                del self._latest[sender]

        # What failed may be tried again at once.
        if task.cancelled() or task.exception() or task.result().status_code >= 400:
            drop()
        else:
            task.get_loop().call_later(DOUBLE_CLICK_SECONDS, drop)


def _digest(*values: object) -> bytes:
    return hashlib.sha256(ascii(values).encode()).digest()

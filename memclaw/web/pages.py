"""Adds the pages that need only a Backend, their error pages and the sign-in."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from memclaw.core.errors import MemclawError
from memclaw.core.settings import Weights
from memclaw.library.clues import Clue
from memclaw.web.api import BackendFor, status_of
from memclaw.web.guards import Form, SecurityHeaders, is_api, own_address
from memclaw.web.memory_pages import memory_routes
from memclaw.web.playground import playground_routes
from memclaw.web.templating import Site, redirect, render

TOKEN_COOKIE = "memclaw_token"
ENTRIES_PER_PAGE = 50
MAX_CLUES = 2000

_STATIC_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
# What a cookie can carry without quoting, and a browser will keep.
_TOKEN = re.compile(r"[\w.~+-]{1,4000}", re.ASCII)
_HEADINGS = {
    400: "That cannot be done",
    401: "A token is needed",
    403: "Not allowed",
    404: "Not found",
    409: "Changed meanwhile",
    503: "That did not work",
}


def add_pages(
    app: FastAPI,
    backend_for: BackendFor,
    *,
    has_login: bool = False,
    weights: Weights | None = None,
    more_links: Sequence[tuple[str, str]] = (),
) -> None:
    """`app` comes from create_api. `weights` are those in force, for the playground to show."""
    links = (("Search", "/"), ("Timeline", "/timeline"), ("Clues", "/clues"))
    app.state.site = Site((*links, *more_links, ("Archive", "/archive")), has_login)
    app.add_middleware(SecurityHeaders)
    for kind in (MemclawError, HTTPException, RequestValidationError):
        _answer_in_html(app, kind)
    app.include_router(playground_routes(backend_for, weights or Weights()))
    app.include_router(_browsing_routes(backend_for))
    app.include_router(memory_routes(backend_for))
    if has_login:
        app.include_router(_login_routes())


def error_page(request: Request, status: int, message: str) -> Response:
    if status == 401 and request.app.state.site.has_login:
        return _sign_in_page(request, message if TOKEN_COOKIE in request.cookies else None)
    heading = _HEADINGS.get(status) or HTTPStatus(status).phrase.capitalize()
    response = render(request, "error", status, heading=heading, message=message)
    if status == 429:
        response.headers["Retry-After"] = "1"
    return response


def _answer_in_html(app: FastAPI, kind: type[Exception]) -> None:
    answer_in_json = app.exception_handlers[kind]

    def answer(request: Request, error: Exception) -> Any:
        if is_api(request):
            return answer_in_json(request, error)
        if isinstance(error, MemclawError):
            return error_page(request, status_of(error), str(error))
        if isinstance(error, HTTPException):
            message = "There is no such page." if error.status_code == 404 else error.detail
            return error_page(request, error.status_code, message)
        assert isinstance(error, RequestValidationError)
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()[:5])
        return error_page(request, 400, f"The address is faulty. {' '.join(faults)}")

    app.add_exception_handler(kind, answer)


def _browsing_routes(backend_for: BackendFor) -> APIRouter:
    router = APIRouter()

    @router.get("/timeline")
    def timeline(request: Request, page: Annotated[int, Query(ge=1, le=10**5)] = 1) -> Response:
        backend = backend_for(request)
        entries = backend.timeline(ENTRIES_PER_PAGE + 1, (page - 1) * ENTRIES_PER_PAGE)
        return render(
            request,
            "timeline",
            store=backend.title,
            entries=entries[:ENTRIES_PER_PAGE],
            page=page,
            has_older=len(entries) > ENTRIES_PER_PAGE,
        )

    @router.get("/clues")
    def clues(request: Request) -> Response:
        backend = backend_for(request)
        largest = backend.clues()
        shown = {clue.name: clue for clue in largest[:MAX_CLUES]}
        children: dict[str | None, list[Clue]] = {}
        for clue in shown.values():
            children.setdefault(clue.parent if clue.parent in shown else None, []).append(clue)
        more = len(largest) - len(shown)
        return render(request, "clues", store=backend.title, children=children, more=more)

    @router.get("/clue")
    def clue(request: Request, name: str) -> Response:
        backend = backend_for(request)
        return render(request, "clue", store=backend.title, detail=backend.clue(name))

    @router.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in _STATIC_TYPES:
            raise HTTPException(404)
        content = files("memclaw.web").joinpath("static", name).read_bytes()
        return Response(content, 200, {"Cache-Control": "max-age=300"}, _STATIC_TYPES[name])

    return router


def _login_routes() -> APIRouter:
    router = APIRouter()

    @router.post("/sign-in")
    def sign_in(request: Request, form: Form) -> Response:
        """The next page checks the token, and asks again if it is refused."""
        token, target = form["token"].strip(), own_address(form.get("next", "/"))
        if not _TOKEN.fullmatch(token):
            return _sign_in_page(request, "That is not a token. Paste it whole and alone.", target)
        response = RedirectResponse(target, 303)
        # The checked Origin tells the browser's scheme, whatever a proxy speaks to us.
        is_https = request.headers["origin"].startswith("https:") or request.url.is_secure
        response.set_cookie(TOKEN_COOKIE, token, httponly=True, samesite="strict", secure=is_https)
        return response

    @router.post("/sign-out")
    def sign_out(_: Form) -> Response:
        response = redirect("/")
        response.delete_cookie(TOKEN_COOKIE, httponly=True, samesite="strict")
        return response

    return router


def _sign_in_page(request: Request, problem: str | None, target: str | None = None) -> Response:
    if target is None:
        here = f"{request.url.path}?{request.url.query}".removesuffix("?")
        target = here if request.method == "GET" else "/"
    return render(request, "sign_in", 401, problem=problem, next=target)

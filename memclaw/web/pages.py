"""The pages that need only a Backend, their error pages and the sign-in."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import unified_diff
from http import HTTPStatus
from importlib.resources import files
from itertools import islice
from typing import Annotated, Any
from urllib.parse import quote_plus

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from memclaw.core.errors import (
    ConflictError,
    FileError,
    ForbiddenError,
    InvalidValueError,
    MemclawError,
    NotFoundError,
)
from memclaw.core.model import Header
from memclaw.core.settings import Weights
from memclaw.library.browse import Clue
from memclaw.store.notes import parse_note
from memclaw.web.api import MAX_BODY_BYTES, Backend, BackendFor, Document, status_of
from memclaw.web.guards import Form, SecurityHeaders, is_api, own_address
from memclaw.web.playground import add_playground
from memclaw.web.templating import Site, cited, redirect, render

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
LINES_PER_PAGE = 2000
MAX_DIFF_LINES = 400
_Line = Annotated[int | None, Query(ge=1)]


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
    add_playground(app, backend_for, weights or Weights())
    _add_browsing(app, backend_for)
    _add_memory_pages(app, backend_for)
    if has_login:
        _add_login(app)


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


def _add_browsing(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/timeline")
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

    @app.get("/clues")
    def clues(request: Request) -> Response:
        backend = backend_for(request)
        largest = backend.clues()
        shown = {clue.name: clue for clue in largest[:MAX_CLUES]}
        children: dict[str | None, list[Clue]] = {}
        for clue in shown.values():
            children.setdefault(clue.parent if clue.parent in shown else None, []).append(clue)
        more = len(largest) - len(shown)
        return render(request, "clues", store=backend.title, children=children, more=more)

    @app.get("/clue")
    def clue(request: Request, name: str) -> Response:
        backend = backend_for(request)
        return render(request, "clue", store=backend.title, detail=backend.clue(name))

    @app.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in _STATIC_TYPES:
            raise HTTPException(404)
        content = files("memclaw.web").joinpath("static", name).read_bytes()
        return Response(content, 200, {"Cache-Control": "max-age=300"}, _STATIC_TYPES[name])


def _add_login(app: FastAPI) -> None:
    @app.post("/sign-in")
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

    @app.post("/sign-out")
    def sign_out(_: Form) -> Response:
        response = redirect("/")
        response.delete_cookie(TOKEN_COOKIE, httponly=True, samesite="strict")
        return response


def _sign_in_page(request: Request, problem: str | None, target: str | None = None) -> Response:
    if target is None:
        here = f"{request.url.path}?{request.url.query}".removesuffix("?")
        target = here if request.method == "GET" else "/"
    return render(request, "sign_in", 401, problem=problem, next=target)


def _add_memory_pages(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/memory")
    def read(
        request: Request, id: str, line: _Line = None, to: _Line = None, start: _Line = None
    ) -> Response:
        backend = backend_for(request)
        document = backend.read(id).public()
        lines = document.markdown.removesuffix("\n").split("\n")
        header, body_line = _header(document)
        if header and document.author and document.scope:
            header = header._replace(author=document.author, scope=document.scope, source=None)
        if start is None:
            is_far = line is not None and LINES_PER_PAGE < line <= len(lines)
            start = line - LINES_PER_PAGE // 2 if line and is_far else 1
        start = min(start, len(lines))
        return render(
            request,
            "memory",
            store=backend.title,
            document=document,
            header=header,
            body_line=body_line,
            lines=list(enumerate(lines[start - 1 : start - 1 + LINES_PER_PAGE], start)),
            total=len(lines),
            per_page=LINES_PER_PAGE,
            marked=range(line, max(line, to or line) + 1) if line else (),
            log=header and _log_address(backend, header),
        )

    @app.get("/edit")
    def edit(request: Request, id: str) -> Response:
        backend = backend_for(request)
        document = backend.read(id)
        if not document.is_editable:
            raise ForbiddenError(f"{document.id} can be read here, but not edited.")
        # A form that the server would refuse would lose the edit.
        if len(quote_plus(document.markdown.replace("\n", "\r\n"))) > MAX_BODY_BYTES // 2:
            raise InvalidValueError(f"{document.id} is too long for this form. Use an editor.")
        return render(request, "edit", store=backend.title, draft=document, problem=None, diff=None)

    @app.post("/edit")
    def save(request: Request, form: Form) -> Response:
        draft = Document(form["id"], form["markdown"], form["version"], is_editable=True)
        backend, diff = None, None
        try:
            backend = backend_for(request)
            backend.save(draft.id, draft.markdown, draft.version)
        except MemclawError as error:
            # Whatever went wrong, the typed text exists nowhere else.
            if backend and isinstance(error, ConflictError):
                with suppress(MemclawError):
                    current = backend.read(draft.id)
                    diff = list(islice(_differences(current, draft), MAX_DIFF_LINES))
                    draft = draft._replace(version=current.version)
            page = {"store": backend and backend.title, "problem": str(error), "diff": diff}
            return render(request, "edit", status_of(error), draft=draft, **page)
        return redirect("/memory", id=draft.id, done="saved")

    @app.get("/archive")
    def archived(request: Request) -> Response:
        backend = backend_for(request)
        return render(request, "archive", store=backend.title, entries=backend.archived())

    @app.post("/archive")
    def archive(request: Request, form: Form) -> Response:
        backend_for(request).archive(form["id"])
        return redirect("/archive", done="archived")

    @app.post("/restore")
    def restore(request: Request, form: Form) -> Response:
        backend_for(request).restore(form["id"])
        return redirect("/memory", id=form["id"], done="restored")


def _header(document: Document) -> tuple[Header | None, int]:
    """Also the first line after the frontmatter."""
    try:
        note = parse_note(document.id, document.markdown, modified=0)
    except FileError:
        return None, 1
    return note.header, note.text.count("\n", 0, note.body_start) + 1


def _log_address(backend: Backend, header: Header) -> str | None:
    if source := header.source:
        for folder in ("logs/processed", "logs"):
            with suppress(NotFoundError, FileError):
                id = backend.read(f"{folder}/{source.log_name}").id
                return cited(id, source.last_line and source.first_line, source.last_line)
    return None


def _differences(current: Document, draft: Document) -> Iterator[str]:
    lines = unified_diff(current.markdown.split("\n"), draft.markdown.split("\n"), lineterm="", n=1)
    return ("…" if line.startswith("@@") else line for line in islice(lines, 3, None))

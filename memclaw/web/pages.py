"""The pages that need only a Backend."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from starlette.exceptions import HTTPException

from memclaw.core.settings import Weights
from memclaw.library.browse import Clue
from memclaw.web.api import BackendFor
from memclaw.web.error_pages import add_error_pages
from memclaw.web.forms import add_form_handling
from memclaw.web.guards import SecurityHeaders
from memclaw.web.memory_pages import add_memory_pages
from memclaw.web.playground import add_playground
from memclaw.web.sign_in import add_login
from memclaw.web.templating import Site, render

ENTRIES_PER_PAGE = 50
MAX_CLUES = 2000

_STATIC_TYPES = {"style.css": "text/css", "forms.css": "text/css", "icon.svg": "image/svg+xml"}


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
    add_error_pages(app)
    add_form_handling(app, backend_for)
    add_playground(app, backend_for, weights or Weights())
    _add_browsing(app, backend_for)
    add_memory_pages(app, backend_for)
    if has_login:
        add_login(app)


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

"""The pages that need only a Backend."""

from importlib.resources import files

from fastapi import FastAPI, Response
from starlette.exceptions import HTTPException

from memclaw.core.settings import Weights
from memclaw.web.api import BackendFor
from memclaw.web.browse_pages import add_browsing
from memclaw.web.error_pages import add_error_pages
from memclaw.web.forms import add_form_handling
from memclaw.web.guards import SecurityHeaders
from memclaw.web.local_backend import LocalBackend
from memclaw.web.memory_pages import add_memory_pages
from memclaw.web.playground import add_playground
from memclaw.web.sign_in import add_login
from memclaw.web.templating import Site

_STATIC_TYPES = {"style.css": "text/css", "forms.css": "text/css", "icon.svg": "image/svg+xml"}


def add_pages(
    app: FastAPI,
    backend_for: BackendFor,
    *,
    has_login: bool = False,
    weights: Weights | None = None,
    local: LocalBackend | None = None,
) -> None:
    """`app` comes from create_api. `weights` are those in force, for the playground to show.
    With a `local` store, the first page and the search also draw on its records."""
    app.state.site = Site(has_login)
    app.add_middleware(SecurityHeaders)
    add_error_pages(app)
    add_form_handling(app, backend_for)
    add_playground(app, backend_for, weights or Weights(), local)
    add_browsing(app, backend_for)
    add_memory_pages(app, backend_for)
    if has_login:
        add_login(app)

    @app.get("/static/{name}")
    def static(name: str) -> Response:
        if name not in _STATIC_TYPES:
            raise HTTPException(404)
        content = files("memclaw.web").joinpath("static", name).read_bytes()
        return Response(content, 200, {"Cache-Control": "max-age=300"}, _STATIC_TYPES[name])

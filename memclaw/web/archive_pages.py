"""The archive, and the forms that move a memory there, bring it back or purge it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from memclaw.core.errors import ForbiddenError, NotFoundError
from memclaw.store.archive import ARCHIVE
from memclaw.web.api import BackendFor, Document
from memclaw.web.guards import Form
from memclaw.web.templating import redirect, render

ARCHIVED_PER_PAGE = 50


def add_archive(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/archive")
    def archived(request: Request, q: str = "", page: Annotated[int, Query(ge=1)] = 1) -> Response:
        backend, words = backend_for(request), q.casefold().split()
        fitting = [
            (entry, may_restore)
            for entry, may_restore in backend.archived()
            if all(map(" ".join((entry.id, entry.summary, *entry.tags)).casefold().count, words))
        ]
        end = page * ARCHIVED_PER_PAGE
        return render(
            request,
            "archive",
            store=backend.title,
            entries=fitting[end - ARCHIVED_PER_PAGE : end],
            total=len(fitting),
            has_more=len(fitting) > end,
            q=q,
            page=page,
        )

    @app.post("/archive")
    def archive(request: Request, form: Form) -> Response:
        backend = backend_for(request)
        _move(form["id"], backend.archive, backend.read_archived)
        # The archive is in order of date, so an old memory would not be on its first page.
        return redirect("/archive", q=form["id"].removesuffix(".md"), done="archived")

    @app.post("/restore")
    def restore(request: Request, form: Form) -> Response:
        backend = backend_for(request)
        _move(form["id"], backend.restore, backend.read)
        return redirect("/memory", id=form["id"], done="restored")

    @app.get("/purge")
    def confirm(request: Request, id: str) -> Response:
        backend, plain = backend_for(request), id.removeprefix(f"{ARCHIVE}/")
        document = backend.read(id) if plain == id else backend.read_archived(plain)
        if not backend.may_remove(document):
            raise ForbiddenError(f"{document.id} cannot be purged here.")
        return render(request, "purge", store=backend.title, document=document.public())

    @app.post("/purge")
    def purge(request: Request, form: Form) -> Response:
        backend = backend_for(request)
        remains = backend.erase(form["id"])
        return render(request, "removed", store=backend.title, remains=remains, undo=None)


def _move(id: str, move: Callable[[str], None], read_there: Callable[[str], Document]) -> None:
    """It is no failure if another tab, or another click, has moved it there already."""
    try:
        move(id)
    except NotFoundError:
        with suppress(NotFoundError):
            read_there(id)
            return
        raise

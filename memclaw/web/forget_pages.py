"""Forgets a subject after a preview, and shows or restores what was forgotten."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from memclaw.core.errors import ForbiddenError, NotFoundError
from memclaw.forget import commands
from memclaw.forget.catalogue import Catalogue
from memclaw.forget.forgotten import Forgotten, list_forgotten, taken_by
from memclaw.forget.plan import Removed
from memclaw.store.fact_keys import digest
from memclaw.web.guards import Form
from memclaw.web.local_backend import LocalBackend
from memclaw.web.templating import redirect, render

MAX_LINES_SHOWN = 1000
FORGETS_PER_PAGE = 20


def add_forgetting(app: FastAPI, backend: LocalBackend) -> None:
    library, view = backend.library, backend.view

    def require_inside(paths: Iterable[str]) -> None:
        for path in paths:
            if backend.real_id(path) != path and not backend.may_show(path):
                raise ForbiddenError(f"{path} is a link out of the store. Use the command line.")

    def forgotten(catalogue: Catalogue, name: str) -> Forgotten:
        for one in list_forgotten(catalogue, view):
            if one.name == name:
                require_inside(one.places)
                return one
        raise NotFoundError(f"No forget is called {name[:100]!r}. It may be restored or purged.")

    @app.get("/forget")
    def blank(request: Request, page: Annotated[int, Query(ge=1)] = 1) -> Response:
        catalogue, end = Catalogue(library), page * FORGETS_PER_PAGE
        earlier = list_forgotten(catalogue, view)
        return render(
            request,
            "forget",
            store=backend.title,
            earlier=earlier[end - FORGETS_PER_PAGE : end],
            page=page,
            has_more=len(earlier) > end,
        )

    # Even the preview is a POST, which keeps the subject out of the browser's history.
    @app.post("/forget")
    def forget(request: Request, form: Form) -> Response:
        subject, purges = form["subject"], bool(form.get("purge"))
        shown = commands.forget(library, view, subject, purges=purges, dry_run=True)
        require_inside({one.path for one in (*shown.passages, *shown.derived)})
        # What is removed must be what was read.
        seen = digest(subject, str(purges), *sorted({one.text for one in shown.passages}))
        if form.get("seen") == seen:
            done = commands.forget(library, view, subject, purges=purges, shown=shown)
            if done.archived or done.purged:
                values: dict[str, Any] = {"remains": done.beyond_reach, "undo": done.archived}
                return render(request, "removed", store=backend.title, **values)
        return render(
            request,
            "forget",
            409 if "seen" in form else 200,
            store=backend.title,
            typed=form,
            seen=seen,
            has_changed="seen" in form,
            about=_listing(shown.passages),
            derived=_listing(shown.derived),
            remains=shown.beyond_reach,
        )

    @app.get("/forgotten")
    def read(request: Request, name: str) -> Response:
        one = forgotten(catalogue := Catalogue(library), name)
        taken = _listing(taken_by(catalogue, view, one))
        return render(request, "forgotten", store=backend.title, forget=one, taken=taken)

    @app.post("/forgotten")
    def settle(request: Request, form: Form) -> Response:
        name = forgotten(Catalogue(library), form["name"]).name
        if form["action"] == "purge":
            remains = commands.purge(library, view, name)[1].beyond_reach
            return render(request, "removed", store=backend.title, remains=remains, undo=None)
        backend.memory.restore(name)
        return redirect("/forget", done="restored")


def _listing(removed: Sequence[Removed]) -> dict[str, Any]:
    by_file = groupby(removed[:MAX_LINES_SHOWN], key=lambda one: one.path)
    return {
        "files": [(path, list(ones)) for path, ones in by_file],
        "file_count": len({one.path for one in removed}),
        "more": max(0, len(removed) - MAX_LINES_SHOWN),
    }

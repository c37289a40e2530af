"""The timeline and the clues."""

from collections import Counter
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from memclaw.library.browse import Clue
from memclaw.library.chronology import Kind, Selection
from memclaw.web.api import Backend, BackendFor
from memclaw.web.paging import PageNumber, Pager
from memclaw.web.templating import render

ENTRIES_PER_PAGE = 50
CLUES_PER_PAGE = 400

_When = Annotated[str, Query(pattern=r"^([0-9]{4}(-(0[1-9]|1[0-2]))?)?$")]


def add_browsing(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/timeline")
    def timeline(
        request: Request, page: PageNumber = 1, when: _When = "", tag: str = "", kind: Kind = ""
    ) -> Response:
        backend, selection = backend_for(request), Selection(tag=tag.strip(), when=when, kind=kind)
        return render(request, "timeline", **_listed(backend, selection, page))

    @app.get("/clue")
    def clue(request: Request, name: str, page: PageNumber = 1, when: _When = "") -> Response:
        backend = backend_for(request)
        detail = backend.clue(name)
        listed = _listed(backend, Selection(detail.clue.name, when=when), page)
        return render(request, "clue", detail=detail, **listed)

    @app.get("/clues")
    def clues(request: Request, page: PageNumber = 1, q: str = "") -> Response:
        backend, sought = backend_for(request), q.strip().casefold()
        fitting = [clue for clue in backend.clues() if sought in clue.name]
        pager = Pager(page, len(fitting), CLUES_PER_PAGE)
        shown = {clue.name: clue for clue in pager.of(fitting)}
        children: dict[str | None, list[Clue]] = {}
        for one in shown.values():
            children.setdefault(one.parent if one.parent in shown else None, []).append(one)
        return render(request, "clues", store=backend.title, children=children, pager=pager, q=q)


def _listed(backend: Backend, selection: Selection, number: int) -> dict[str, Any]:
    page = backend.timeline(selection, ENTRIES_PER_PAGE, (number - 1) * ENTRIES_PER_PAGE)
    years = Counter[str]()
    for month, count in page.months.items():
        years[month[:4]] += count
    return {
        "store": backend.title,
        "selection": selection,
        "listed": page,
        "years": years,
        "pager": Pager(number, page.total, ENTRIES_PER_PAGE),
    }

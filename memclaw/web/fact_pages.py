"""The facts of a local store, by entity."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import FastAPI, Query, Request, Response

from memclaw.core.errors import FileError, NotFoundError
from memclaw.core.model import Fact
from memclaw.store.fact_edits import fact_files
from memclaw.store.fact_keys import field_key, text_key
from memclaw.store.facts import parse_facts
from memclaw.store.notes import parse_note
from memclaw.store.public import read_public
from memclaw.web.guards import Form
from memclaw.web.local_backend import LocalBackend
from memclaw.web.templating import redirect, render

SHEETS_PER_PAGE = 100


def add_facts(app: FastAPI, backend: LocalBackend) -> None:
    @app.get("/facts")
    def facts(request: Request, q: str = "", page: Annotated[int, Query(ge=1)] = 1) -> Response:
        sheets, end = fact_sheets(backend, q), page * SHEETS_PER_PAGE
        values = {"sheets": sheets[end - SHEETS_PER_PAGE : end], "has_more": len(sheets) > end}
        return render(request, "facts", 200, store=backend.title, q=q, page=page, **values)

    @app.get("/facts/delete")
    def choose(request: Request, entity: str, scope: str) -> Response:
        by_file: dict[str, dict[str, list[Fact]]] = {}
        for fact in _facts(backend):
            if (text_key(fact.entity), fact.scope) == (text_key(entity), scope):
                by_file.setdefault(fact.path, {}).setdefault(fact.field.casefold(), []).append(fact)
        if not by_file:
            raise NotFoundError(f"No fact in view is about {entity[:100]!r}.")
        return render(request, "delete_facts", store=backend.title, entity=entity, files=by_file)

    @app.post("/facts/delete")
    def delete(form: Form) -> Response:
        backend.memory.delete_fact(backend.read(form["file"]).id, form["key"])
        return redirect("/facts", q=form.get("entity"), done="deleted")


class Sheet(NamedTuple):
    """Each field is a list of its values: the current ones, then the earlier, newest first."""

    entity: str
    scope: str
    fields: list[list[Fact]]


def fact_sheets(backend: LocalBackend, containing: str = "") -> list[Sheet]:
    """In order of name. An entity is kept whole if any of its facts holds the given text."""
    grouped: dict[tuple[str, str], dict[str, list[Fact]]] = {}
    fitting, sought = set(), text_key(containing)
    for fact in _facts(backend):
        key = (text_key(fact.entity), fact.scope)
        grouped.setdefault(key, {}).setdefault(field_key(fact.field), []).append(fact)
        if not sought or sought in text_key(f"{fact.entity} {fact.field} {fact.value}"):
            fitting.add(key)
    sheets = []
    for key in sorted(fitting):
        fields = [sorted(values, key=_end, reverse=True) for values in grouped[key].values()]
        sheets.append(Sheet(fields[0][0].entity, key[1], fields))
    return sheets


def _end(fact: Fact) -> tuple[bool, str]:
    return not fact.until, fact.until or ""


def _facts(backend: LocalBackend) -> Iterator[Fact]:
    root = backend.library.root
    for id in filter(backend.may_show, fact_files(root)):
        with suppress(FileError):  # every search warns of a broken file
            note = parse_note(id, read_public(root / id, id), modified=0)
            if backend.view.sees(note.header.scope):
                yield from parse_facts(note).facts

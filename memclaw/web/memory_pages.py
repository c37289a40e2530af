"""The pages that read, edit, archive and restore one memory."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from itertools import islice
from typing import Annotated
from urllib.parse import quote_plus

from fastapi import FastAPI, Query, Request, Response

from memclaw.core.errors import (
    ConflictError,
    FileError,
    ForbiddenError,
    InvalidValueError,
    MemclawError,
    NotFoundError,
)
from memclaw.core.model import Header
from memclaw.store.notes import parse_note
from memclaw.web.api import MAX_BODY_BYTES, Backend, BackendFor, Document, status_of
from memclaw.web.guards import Form
from memclaw.web.templating import cited, redirect, render

LINES_PER_PAGE = 2000
MAX_DIFF_LINES = 400
_Line = Annotated[int | None, Query(ge=1)]


def add_memory_pages(app: FastAPI, backend_for: BackendFor) -> None:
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

"""The pages that add, read and edit one memory."""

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
from memclaw.core.model import NOTE_TYPES, Header
from memclaw.store.archive import ARCHIVE
from memclaw.store.notes import parse_note
from memclaw.store.timestamps import parse_timestamp
from memclaw.web.api import MAX_BODY_BYTES, Backend, BackendFor, Document, Version
from memclaw.web.archive_pages import add_archive
from memclaw.web.forms import kept_form
from memclaw.web.guards import Form
from memclaw.web.templating import cited, redirect, render

LINES_PER_PAGE = 2000
MAX_DIFF_LINES = 400
_Number = Annotated[int | None, Query(ge=1)]


def add_memory_pages(app: FastAPI, backend_for: BackendFor) -> None:
    _add_reading(app, backend_for)
    _add_adding(app, backend_for)
    _add_editing(app, backend_for)
    add_archive(app, backend_for)


def _add_reading(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/memory")
    def read(
        request: Request,
        id: str,
        line: _Number = None,
        to: _Number = None,
        start: _Number = None,
        earlier: _Number = None,
    ) -> Response:
        backend = backend_for(request)
        latest = document = _live_or_archived(backend, id).public()
        versions, diff = backend.versions(latest.id), None
        if earlier:
            version = _numbered(versions, earlier)
            document = latest._replace(markdown=version.markdown, author=version.author).public()
            diff = list(_differences(document.markdown, latest.markdown))
        lines = document.markdown.removesuffix("\n").split("\n")
        header, body_line = _header(document)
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
            is_archived=latest.id.startswith(f"{ARCHIVE}/"),
            is_removable=backend.may_remove(latest),
            versions=list(enumerate(versions, 1))[::-1],
            earlier=earlier,
            diff=diff,
        )


def _add_adding(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/add")
    def blank(request: Request) -> Response:
        backend = backend_for(request)
        return render(request, "add", store=backend.title, scopes=backend.scopes())

    @app.post("/add")
    def add(request: Request, form: Form) -> Response:
        backend, given = backend_for(request), {k: v.strip() for k, v in form.items() if v.strip()}
        stamp = parse_timestamp(when) if (when := given.get("timestamp")) else None
        if when and (not stamp or stamp.doubt):
            raise InvalidValueError(
                f"{when[:60]!r} is not a clear date. Write it as 2026-12-15 or 2026-12-15T10:00."
            )
        if (type := given.get("type")) not in (None, *NOTE_TYPES):
            raise InvalidValueError(f"Use one of these types: {', '.join(NOTE_TYPES)}.")
        id = backend.remember(
            form["text"],
            scope=backend.scope_in_view(given.get("scope")),
            summary=given.get("summary"),
            tags=_listed(given.get("tags", "")),
            timestamp=stamp.when if stamp else None,
            type=type,
            supersedes=_listed(given.get("supersedes", "")),
        )
        return _shown(backend, id, "added")


def _add_editing(app: FastAPI, backend_for: BackendFor) -> None:
    @app.get("/edit")
    def edit(
        request: Request, id: str, version: str | None = None, earlier: _Number = None
    ) -> Response:
        backend = backend_for(request)
        document = backend.read(id)
        if not document.is_editable:
            raise ForbiddenError(f"{document.id} can be read here, but not edited.")
        text = _numbered(backend.versions(id), earlier).markdown if earlier else document.markdown
        # The server would refuse to save it.
        if len(quote_plus(text.replace("\n", "\r\n"))) > MAX_BODY_BYTES // 2:
            raise InvalidValueError(f"{document.id} is too long for this form. Use an editor.")
        # After Back, a browser puts the typed text into a page that it has fetched anew. Only
        # the address still knows which version that text was made from.
        if version is None:
            return redirect("/edit", id=document.id, version=document.version, earlier=earlier)
        return render(
            request,
            "edit",
            store=backend.title,
            typed={"id": document.id, "version": version, "markdown": text},
            is_outdated=version != document.version,
            earlier=earlier,
        )

    @app.post("/edit")
    def save(request: Request, form: Form) -> Response:
        backend = backend_for(request)
        try:
            backend.save(form["id"], form["markdown"], form["version"])
        except ConflictError as conflict:
            with suppress(MemclawError):
                current = backend.read(form["id"])
                diff = list(_differences(current.markdown, form["markdown"]))
                typed = form | {"version": current.version}
                values = {"store": backend.title, "typed": typed, "diff": diff}
                if page := kept_form(request, 409, str(conflict), **values):
                    return page
            raise
        return _shown(backend, form["id"], "saved")


def _shown(backend: Backend, id: str, done: str) -> Response:
    """Where to go once it is written, which no later failure may call into doubt."""
    with suppress(MemclawError):
        try:
            backend.read(id)
        except NotFoundError:
            return redirect("/timeline", done="unlisted")
    return redirect("/memory", id=id, done=done)


def _live_or_archived(backend: Backend, id: str) -> Document:
    """So a link to a memory still leads somewhere once that is archived."""
    if id.startswith(f"{ARCHIVE}/"):
        return backend.read_archived(id.removeprefix(f"{ARCHIVE}/"))
    try:
        return backend.read(id)
    except NotFoundError:
        with suppress(NotFoundError):
            return backend.read_archived(id)
        raise


def _numbered(versions: list[Version], number: int) -> Version:
    if number > len(versions):
        raise NotFoundError(f"This memory has no earlier version {number}.")
    return versions[number - 1]


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _header(document: Document) -> tuple[Header | None, int]:
    """Also the first line after the frontmatter."""
    try:
        note = parse_note(document.id.removeprefix(f"{ARCHIVE}/"), document.markdown, modified=0)
    except FileError:
        return None, 1
    header = note.header
    if document.author and document.scope:
        header = header._replace(author=document.author, scope=document.scope, source=None)
    return header, note.text.count("\n", 0, note.body_start) + 1


def _log_address(backend: Backend, header: Header) -> str | None:
    if source := header.source:
        for read in (backend.read, backend.read_archived):
            for folder in ("logs/processed", "logs"):
                with suppress(NotFoundError, FileError):
                    id = read(f"{folder}/{source.log_name}").id
                    return cited(id, source.last_line and source.first_line, source.last_line)
    return None


def _differences(before: str, after: str) -> Iterator[str]:
    lines = unified_diff(before.split("\n"), after.split("\n"), lineterm="", n=1)
    for number, line in enumerate(islice(lines, 3, None)):
        if number == MAX_DIFF_LINES:
            yield "… and more"
            return
        yield "…" if line.startswith("@@") else line

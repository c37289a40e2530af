"""What every conversation starts with: the standing rules, USER.md and MEMORY.md."""

from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import FastAPI, Query, Request, Response

from memclaw.core.errors import FileError, NotFoundError
from memclaw.core.scopes import GLOBAL
from memclaw.index.reader import SqliteReader
from memclaw.library.browse import Entry
from memclaw.store.layout import SEARCHED_SNAPSHOT_FILES
from memclaw.store.notes import parse_note
from memclaw.store.snapshot import body_of, cap_of, snapshot_file
from memclaw.web.guards import Form
from memclaw.web.local_backend import LocalBackend
from memclaw.web.templating import redirect, render

RULES_PER_PAGE = 50


class Rule(NamedTuple):
    entry: Entry
    text: str
    is_ended: bool


def add_rules(app: FastAPI, backend: LocalBackend) -> None:
    @app.get("/rules")
    def rules(request: Request, page: Annotated[int, Query(ge=1, le=10**5)] = 1) -> Response:
        shown, has_more = backend.library.read(backend.view, lambda r: _rules(backend, r, page))
        return render(
            request,
            "rules",
            store=backend.title,
            rules=shown,
            page=page,
            has_more=has_more,
            scopes=backend.scopes(),
            files=[one for id in SEARCHED_SNAPSHOT_FILES if (one := _file(backend, id))],
        )

    @app.post("/rules")
    def add(form: Form) -> Response:
        if "file" in form:
            backend.memory.edit_snapshot(
                backend.read(snapshot_file(form["file"])).id, "add", form["text"]
            )
        else:
            scope = backend.scope_in_view(form.get("scope", "").strip() or GLOBAL)
            backend.remember(form["text"], scope=scope, type="feedback")
        return redirect("/rules", done="added")


def _rules(backend: LocalBackend, reader: SqliteReader, page: int) -> tuple[list[Rule], bool]:
    """Newest first, and whether there are older ones."""
    end = page * RULES_PER_PAGE
    newest = [chunk.header for chunk in reader.feedback(end + 1)]
    headers = [
        header
        for header in newest[end - RULES_PER_PAGE : end]
        if header.id not in SEARCHED_SNAPSHOT_FILES and backend.may_show(header.id)
    ]
    ended, rules = reader.superseded([header.id for header in headers]), []
    for header in headers:
        with suppress(FileError):  # every search warns of a broken file
            note = parse_note(header.id, reader.text(header.id) or "", modified=0)
            if backend.view.sees(note.header.scope):
                text = note.text[note.body_start :].strip() or note.header.summary
                rules.append(Rule(Entry.of(header, backend.library.zone), text, header.id in ended))
    return rules, len(newest) > end


def _file(backend: LocalBackend, id: str) -> dict[str, Any] | None:
    """None if it is out of view."""
    shown = {"id": id, "cap": cap_of(id, backend.library.settings.injection)}
    try:
        document = backend.read(id)
        size, text = len(body_of(document.markdown, id)), body_of(document.public().markdown, id)
    except NotFoundError:
        return None
    except FileError as error:
        return shown | {"problem": str(error)}
    return shown | {"problem": None, "size": size, "text": text}

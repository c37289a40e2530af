"""Applies a fix that why-not has offered, and goes back to the search to show its effect."""

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse

from memclaw.core.errors import InvalidValueError
from memclaw.store.layout import ALIASES_FILE
from memclaw.store.notes import parse_note
from memclaw.web.guards import Form, own_address
from memclaw.web.local_backend import LocalBackend


def add_fixes(app: FastAPI, backend: LocalBackend) -> None:
    @app.post("/why-not/fix")
    def fix(form: Form) -> Response:
        if (kind := form["kind"]) == "alias":
            backend.require_inside(ALIASES_FILE)
            backend.memory.add_aliases(form["word"], form["alias"])
            done = "aliased"
        elif kind == "tag":
            # The tags as they are now, since they may have changed while the page was open.
            document = backend.read(form["id"]).public()
            tags = parse_note(document.id, document.markdown, modified=0).header.tags
            backend.memory.update(document.id, tags=[*tags, form["word"]])
            done = "tagged"
        elif kind == "restore":
            backend.restore(form["id"])
            done = "restored"
        else:
            raise InvalidValueError(f"{kind[:40]!r} is not a fix. Use alias, tag or restore.")
        return RedirectResponse(own_address(f"/?{form['search']}&done={done}"), 303)

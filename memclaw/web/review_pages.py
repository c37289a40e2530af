"""The review of pending facts, suggested aliases and draft skills."""

from fastapi import FastAPI, Request, Response

from memclaw.core.errors import ConflictError, InvalidValueError
from memclaw.store.layout import ALIASES_FILE, PENDING_FILE
from memclaw.store.skills import DRAFT, UNREADABLE, Skill
from memclaw.web.api import Document
from memclaw.web.guards import Form
from memclaw.web.local_backend import LocalBackend
from memclaw.web.templating import redirect, render, rows_or_problem

MAX_PENDING = 200
_UNSETTLED = (DRAFT, UNREADABLE)
_FACT_OUTCOMES = {"accept": "accepted", "reject": "rejected", "supersede": "superseded"}
_SKILL_OUTCOMES = {"approve": "approved", "reject": "rejected"}


def add_review(app: FastAPI, backend: LocalBackend) -> None:
    memory = backend.memory

    def skills() -> list[tuple[Skill, Document | None]]:
        return [
            (skill, None if skill.problem else backend.document(skill.path).public())
            for skill in memory.skills()
            if backend.may_show(skill.path)
        ]

    @app.get("/review")
    def review(request: Request) -> Response:
        problems: list[str] = []
        pending = (
            rows_or_problem(problems, memory.pending_facts)
            if backend.may_show(PENDING_FILE)
            else ()
        )
        suggested = rows_or_problem(problems, memory.suggest_aliases)
        suggestions = [one for one in suggested if backend.may_show(one.id)]
        every_skill = rows_or_problem(problems, skills)
        return render(
            request,
            "review",
            store=backend.title,
            pending=pending[:MAX_PENDING],
            pending_count=len(pending),
            suggestions=suggestions,
            skills=[one for one in every_skill if one[0].status in _UNSETTLED],
            settled=[one for one in every_skill if one[0].status not in _UNSETTLED],
            problems=problems,
        )

    @app.post("/review/fact")
    def settle_fact(form: Form) -> Response:
        backend.require_inside(PENDING_FILE)
        memory.review(form["id"], form["action"])
        return redirect("/review", done=_FACT_OUTCOMES[form["action"]])

    @app.post("/review/alias")
    def add_alias(form: Form) -> Response:
        backend.require_inside(ALIASES_FILE)
        memory.add_aliases(form["word"], form["alias"])
        return redirect("/review", done="aliased")

    @app.post("/review/skill")
    def settle_skill(form: Form) -> Response:
        if (action := form["action"]) not in _SKILL_OUTCOMES:
            raise InvalidValueError(f"{action!r} is not an action. Use approve or reject.")
        # What is approved must be what was read, since an agent will follow it.
        versions = {file.id: file.version for _, file in skills() if file}
        if versions.get(form["path"]) != form["version"]:
            raise ConflictError(f"{form['path']} has changed or is settled. Open the review again.")
        memory.review_skill(form["path"], approve=action == "approve")
        return redirect("/review", done=_SKILL_OUTCOMES[action])

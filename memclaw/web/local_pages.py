"""The pages that only a local store has: facts, review, injections and consolidation logs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response

from memclaw.core.errors import (
    ConflictError,
    FileError,
    ForbiddenError,
    InvalidValueError,
    MemclawError,
    NotFoundError,
)
from memclaw.core.model import Fact
from memclaw.store.fact_edits import fact_files
from memclaw.store.fact_keys import field_key, text_key
from memclaw.store.facts import parse_facts
from memclaw.store.journal import JOURNAL, RUN_LOGS, run_log_paths
from memclaw.store.layout import (
    ALIASES_FILE,
    MEMORY_FOLDERS,
    PENDING_FILE,
    SEARCHED_SNAPSHOT_FILES,
    SKILLS_FOLDER,
    id_of,
)
from memclaw.store.notes import parse_note
from memclaw.store.skills import DRAFT, UNREADABLE, Skill
from memclaw.text.encoding import read_text
from memclaw.web.backend import Document
from memclaw.web.guards import Form
from memclaw.web.local_backend import LocalBackend
from memclaw.web.templating import redirect, render

LINKS = (
    ("Facts", "/facts"),
    ("Review", "/review"),
    ("Injections", "/injections"),
    ("Runs", "/runs"),
)
SHEETS_PER_PAGE = 100
MAX_PENDING = 200
MAX_INJECTIONS = 100
MAX_RUN_LINES = 2000

_FACT_OUTCOMES = {"accept": "accepted", "reject": "rejected", "supersede": "superseded"}
_SKILL_OUTCOMES = {"approve": "approved", "reject": "rejected"}


def local_routes(backend: LocalBackend) -> APIRouter:
    router = APIRouter()

    @router.get("/facts")
    def facts(request: Request, q: str = "", page: Annotated[int, Query(ge=1)] = 1) -> Response:
        sheets, end = fact_sheets(backend, q), page * SHEETS_PER_PAGE
        values = {"sheets": sheets[end - SHEETS_PER_PAGE : end], "has_more": len(sheets) > end}
        return render(request, "facts", 200, store=backend.title, q=q, page=page, **values)

    @router.get("/injections")
    def injections(request: Request) -> Response:
        is_inside = all(backend.real_id(f"{JOURNAL}/injections.{end}") for end in ("old", "jsonl"))
        entries = backend.memory.injections(MAX_INJECTIONS) if is_inside else []
        return render(
            request, "injections", store=backend.title, entries=entries, has_page=_has_page
        )

    @router.get("/runs")
    def runs(request: Request, name: str = "") -> Response:
        logs = _run_logs(backend)
        if name and name not in logs:
            raise NotFoundError(f"No consolidation log is called {name[:100]!r}.")
        name = name or next(iter(logs), "")
        lines = read_text(logs[name], name).text.splitlines() if name else []
        return render(
            request,
            "runs",
            store=backend.title,
            names=list(logs),
            name=name,
            rows=[(line[:11].strip(), line[11:]) for line in lines[:MAX_RUN_LINES]],
            more=max(0, len(lines) - MAX_RUN_LINES),
            sees_all=backend.view.scopes is None,
        )

    router.include_router(_review_routes(backend))
    return router


def _review_routes(backend: LocalBackend) -> APIRouter:
    router, memory = APIRouter(), backend.memory

    def drafts() -> list[tuple[Skill, Document | None]]:
        return [
            (skill, None if skill.problem else backend.document(skill.path))
            for skill in memory.skills()
            if skill.status in (DRAFT, UNREADABLE) and backend.may_show(skill.path)
        ]

    @router.get("/review")
    def review(request: Request) -> Response:
        problems: list[str] = []

        def gathered(find: Callable[[], Sequence[Any]]) -> Sequence[Any]:
            """A dead embedding server must not cost the other two lists."""
            try:
                return find()
            except MemclawError as error:
                problems.append(str(error))
                return ()

        pending = gathered(memory.pending_facts) if backend.may_show(PENDING_FILE) else ()
        suggestions = [one for one in gathered(memory.suggest_aliases) if backend.may_show(one.id)]
        return render(
            request,
            "review",
            store=backend.title,
            pending=pending[:MAX_PENDING],
            pending_count=len(pending),
            suggestions=suggestions,
            skills=gathered(drafts),
            problems=problems,
        )

    @router.post("/review/fact")
    def settle_fact(form: Form) -> Response:
        _require_inside(backend, PENDING_FILE)
        memory.review(form["id"], form["action"])
        return redirect("/review", done=_FACT_OUTCOMES[form["action"]])

    @router.post("/review/alias")
    def add_alias(form: Form) -> Response:
        _require_inside(backend, ALIASES_FILE)
        memory.add_aliases(form["word"], form["alias"])
        return redirect("/review", done="aliased")

    @router.post("/review/skill")
    def settle_skill(form: Form) -> Response:
        if (action := form["action"]) not in _SKILL_OUTCOMES:
            raise InvalidValueError(f"{action!r} is not an action. Use approve or reject.")
        # What is approved must be what was read, since an agent will follow it.
        versions = {file.id: file.version for _, file in drafts() if file}
        if versions.get(form["path"]) != form["version"]:
            raise ConflictError(f"{form['path']} has changed or is settled. Open the review again.")
        memory.review_skill(form["path"], approve=action == "approve")
        return redirect("/review", done=_SKILL_OUTCOMES[action])

    return router


def _has_page(id: str) -> bool:
    """SOUL.md, a briefing and a source outside the store are injected, but not served."""
    return id.partition("/")[0] in (*MEMORY_FOLDERS, SKILLS_FOLDER, *SEARCHED_SNAPSHOT_FILES)


def _require_inside(backend: LocalBackend, id: str) -> None:
    if not backend.real_id(id):
        raise ForbiddenError(f"{id} is a link out of the store. Use the command line.")


def _run_logs(backend: LocalBackend) -> dict[str, Path]:
    """Newest first. A run covers every scope, so a narrower view gets none."""
    root = backend.library.root
    paths = run_log_paths(root) if backend.view.scopes is None else []
    real_ids = ((path, backend.real_id(id_of(path, root))) for path in paths)
    return {path.stem: path for path, id in real_ids if id == f"{RUN_LOGS}/{path.name}"}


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
            note = parse_note(id, read_text(root / id, id).text, modified=0)
            if backend.view.sees(note.header.scope):
                yield from parse_facts(note).facts

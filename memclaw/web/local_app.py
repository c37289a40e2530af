"""The app behind `memclaw serve`, and the pages that only a local store has."""

from pathlib import Path

from fastapi import FastAPI, Request, Response

from memclaw.context.injections import cited_as, decision_of
from memclaw.context.tally import is_snapshot, weekly_sums
from memclaw.core.errors import NotFoundError
from memclaw.store.journal import JOURNAL, RUN_LOGS, run_log_paths
from memclaw.store.layout import MEMORY_FOLDERS, SEARCHED_SNAPSHOT_FILES, SKILLS_FOLDER, id_of
from memclaw.store.marks import MARKS_FILE
from memclaw.store.public import read_public
from memclaw.web.api import create_api
from memclaw.web.fact_pages import add_facts
from memclaw.web.forget_pages import add_forgetting
from memclaw.web.gate import Gate
from memclaw.web.guards import Form, SecurityHeaders
from memclaw.web.local_backend import LocalBackend
from memclaw.web.pages import add_pages
from memclaw.web.review_pages import add_review
from memclaw.web.rule_pages import add_rules
from memclaw.web.templating import redirect, render

LINKS = (
    ("Facts", "/facts"),
    ("Review", "/review"),
    ("Injections", "/injections"),
    ("Runs", "/runs"),
)
MAX_INJECTIONS = 100
MAX_RUN_LINES = 2000


def create_local_app(backend: LocalBackend, token: str, port: int) -> FastAPI:
    app = create_api(lambda _: backend)
    add_pages(app, lambda _: backend, weights=backend.library.settings.weights, more_links=LINKS)
    _add_records(app, backend)
    _add_injections(app, backend)
    add_facts(app, backend)
    add_review(app, backend)
    add_rules(app, backend)
    add_forgetting(app, backend)
    app.middleware("http")(Gate(token, port).admit)
    # Once more, outside the gate, for its refusals.
    app.add_middleware(SecurityHeaders)
    return app


def _add_records(app: FastAPI, backend: LocalBackend) -> None:
    @app.get("/runs")
    def runs(request: Request, name: str = "") -> Response:
        logs = _run_logs(backend)
        if name and name not in logs:
            raise NotFoundError(f"No consolidation log is called {name[:100]!r}.")
        name = name or next(iter(logs), "")
        lines = read_public(logs[name], name).splitlines() if name else []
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


def _add_injections(app: FastAPI, backend: LocalBackend) -> None:
    files = (f"{JOURNAL}/injections.old", f"{JOURNAL}/injections.jsonl", MARKS_FILE)

    @app.get("/injections")
    def injections(request: Request) -> Response:
        library, is_inside = backend.library, all(map(backend.real_id, files))
        return render(
            request,
            "injections",
            store=backend.title,
            entries=backend.memory.injections(MAX_INJECTIONS) if is_inside else [],
            weeks=weekly_sums(library.root, backend.view, library.zone) if is_inside else [],
            has_page=_has_page,
            decision_of=decision_of,
            is_snapshot=is_snapshot,
            cited_as=cited_as,
        )

    @app.post("/injections/mark")
    def mark(form: Form) -> Response:
        for id in files:
            backend.require_inside(id)
        backend.memory.mark(form["mark"], form["id"], item=form.get("item"))
        return redirect("/injections", done=form["mark"])


def _has_page(id: str) -> bool:
    """SOUL.md, a briefing and a source outside the store are injected, but not served."""
    return id.partition("/")[0] in (*MEMORY_FOLDERS, SKILLS_FOLDER, *SEARCHED_SNAPSHOT_FILES)


def _run_logs(backend: LocalBackend) -> dict[str, Path]:
    """Newest first. A run covers every scope, so a narrower view gets none."""
    root = backend.library.root
    paths = run_log_paths(root) if backend.view.scopes is None else []
    real_ids = ((path, backend.real_id(id_of(path, root))) for path in paths)
    return {path.stem: path for path, id in real_ids if id == f"{RUN_LOGS}/{path.name}"}

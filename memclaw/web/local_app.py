"""The app behind `memclaw serve`: its gate, which admits only this machine and the token,
and the pages that only a local store has."""

import hmac
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, urlencode

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse

from memclaw.context.injections import cited_as, decision_of
from memclaw.context.tally import is_snapshot, weekly_sums
from memclaw.core.errors import (
    ConflictError,
    FileError,
    ForbiddenError,
    InvalidValueError,
    MemclawError,
    NotFoundError,
    UnauthorizedError,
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
from memclaw.store.marks import MARKS_FILE
from memclaw.store.notes import parse_note
from memclaw.store.public import read_public
from memclaw.store.skills import DRAFT, UNREADABLE, Skill
from memclaw.web.api import Document, bearer_token, create_api, error_reply, status_of
from memclaw.web.guards import Form, SecurityHeaders, check_origin, is_api, own_address
from memclaw.web.local_backend import LocalBackend
from memclaw.web.pages import add_pages, error_page
from memclaw.web.templating import redirect, render

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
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


def create_local_app(backend: LocalBackend, token: str, port: int) -> FastAPI:
    app = create_api(lambda _: backend)
    add_pages(app, lambda _: backend, weights=backend.library.settings.weights, more_links=LINKS)
    _add_records(app, backend)
    _add_injections(app, backend)
    _add_review(app, backend)
    app.middleware("http")(_Gate(token, port).admit)
    # Once more, outside the gate, for its refusals.
    app.add_middleware(SecurityHeaders)
    return app


class _Gate:
    """Every request passes here before it is routed."""

    def __init__(self, token: str, port: int) -> None:
        self._token = token
        self._hosts = {f"{name}:{port}" for name in _LOOPBACK_NAMES}
        self._hosts.update(_LOOPBACK_NAMES if port == 80 else ())
        # A browser sends a cookie to every port of its host. So two servers need two names, and
        # the value is not the token itself.
        self._cookie = f"memclaw_{port}"
        self._pass = hmac.new(_encoded(token), self._cookie.encode(), "sha256").hexdigest()

    async def admit(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        try:
            self._check_place(request)
            brings_token = self._check_token(request)
        except MemclawError as error:
            if is_api(request):
                return error_reply(status_of(error), str(error))
            return error_page(request, status_of(error), str(error))
        if not brings_token:
            return await proceed(request)
        # The redirect takes the token out of the address bar. Only a browser that the user sent
        # here directly is sure to bring the new cookie along.
        if request.method == "GET" and request.headers.get("sec-fetch-site") == "none":
            response: Response = RedirectResponse(_without_token(request), 303)
        else:
            response = await proceed(request)
        response.set_cookie(self._cookie, self._pass, httponly=True, samesite="strict")
        return response

    def _check_place(self, request: Request) -> None:
        # Another name may be a stranger's, pointed at this machine.
        if request.headers.get("host", "").lower() not in self._hosts:
            raise ForbiddenError("The Host is not this server's. Use the address that it printed.")
        if "origin" in request.headers:
            check_origin(request)

    def _check_token(self, request: Request) -> bool:
        """Whether it came in the address."""
        if request.scope["path"].startswith("/static/"):
            return False
        if _is_same(bearer_token(request), self._token):
            return False
        if is_api(request):
            raise UnauthorizedError(
                "The token is missing or wrong. Send the one that `memclaw serve` printed, as "
                "`Authorization: Bearer TOKEN`."
            )
        if _is_same(request.query_params.get("token"), self._token):
            return True
        if _is_same(request.cookies.get(self._cookie), self._pass):
            return False
        raise UnauthorizedError(
            "Open the whole address that `memclaw serve` printed, token included."
        )


def _without_token(request: Request) -> str:
    rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    return own_address(f"{quote(request.scope['path'])}?{rest}".removesuffix("?"))


def _is_same(given: str | None, expected: str) -> bool:
    return given is not None and hmac.compare_digest(_encoded(given), _encoded(expected))


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _add_records(app: FastAPI, backend: LocalBackend) -> None:
    @app.get("/facts")
    def facts(request: Request, q: str = "", page: Annotated[int, Query(ge=1)] = 1) -> Response:
        sheets, end = fact_sheets(backend, q), page * SHEETS_PER_PAGE
        values = {"sheets": sheets[end - SHEETS_PER_PAGE : end], "has_more": len(sheets) > end}
        return render(request, "facts", 200, store=backend.title, q=q, page=page, **values)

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
            _require_inside(backend, id)
        backend.memory.mark(form["mark"], form["id"], item=form.get("item"))
        return redirect("/injections", done=form["mark"])


def _add_review(app: FastAPI, backend: LocalBackend) -> None:
    memory = backend.memory

    def drafts() -> list[tuple[Skill, Document | None]]:
        return [
            (skill, None if skill.problem else backend.document(skill.path).public())
            for skill in memory.skills()
            if skill.status in (DRAFT, UNREADABLE) and backend.may_show(skill.path)
        ]

    @app.get("/review")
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

    @app.post("/review/fact")
    def settle_fact(form: Form) -> Response:
        _require_inside(backend, PENDING_FILE)
        memory.review(form["id"], form["action"])
        return redirect("/review", done=_FACT_OUTCOMES[form["action"]])

    @app.post("/review/alias")
    def add_alias(form: Form) -> Response:
        _require_inside(backend, ALIASES_FILE)
        memory.add_aliases(form["word"], form["alias"])
        return redirect("/review", done="aliased")

    @app.post("/review/skill")
    def settle_skill(form: Form) -> Response:
        if (action := form["action"]) not in _SKILL_OUTCOMES:
            raise InvalidValueError(f"{action!r} is not an action. Use approve or reject.")
        # What is approved must be what was read, since an agent will follow it.
        versions = {file.id: file.version for _, file in drafts() if file}
        if versions.get(form["path"]) != form["version"]:
            raise ConflictError(f"{form['path']} has changed or is settled. Open the review again.")
        memory.review_skill(form["path"], approve=action == "approve")
        return redirect("/review", done=_SKILL_OUTCOMES[action])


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
            note = parse_note(id, read_public(root / id, id), modified=0)
            if backend.view.sees(note.header.scope):
                yield from parse_facts(note).facts

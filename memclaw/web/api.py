"""The JSON routes under /api/v1, the Backend behind them, and the limits and error codes
that all routes share."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple, Protocol

from fastapi import FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memclaw.core import errors
from memclaw.core.settings import MAX_RESULTS
from memclaw.library.browse import Clue, ClueDetail, Entry
from memclaw.library.chronology import Page, Selection
from memclaw.library.why_not import Diagnosis
from memclaw.search.results import Retrieval
from memclaw.store.public import public_text
from memclaw.text.encoding import well_formed

MAX_BODY_BYTES = 2 * 2**20
_STATUSES = (
    (errors.UnauthorizedError, 401),
    (errors.ForbiddenError, 403),
    (errors.NotFoundError, 404),
    (errors.ConflictError, 409),
    (errors.LimitError, 429),
    (errors.InvalidValueError, 400),
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Document(NamedTuple):
    """`version` changes whenever `markdown` does."""

    id: str
    markdown: str
    version: str
    is_editable: bool
    # A team's memory has these apart from its markdown, in which anyone could claim others.
    author: str | None = None
    scope: str | None = None

    def public(self) -> "Document":
        """For everything but the editor."""
        return self._replace(markdown=public_text(self.markdown))


class Version(NamedTuple):
    """What a memory said until it was replaced. Like a Document, it has its private spans."""

    markdown: str
    replaced: datetime
    author: str | None = None


class Backend(Protocol):
    """A local store, or one user's view of a team's. Nothing here records a use. Whatever is
    hidden raises the same NotFoundError as what is not there."""

    @property
    def title(self) -> str: ...

    def retrieve(
        self,
        query: str,
        *,
        limit: int | None = None,
        now: datetime | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Retrieval: ...

    def why_not(
        self,
        query: str,
        id: str,
        *,
        limit: int | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Diagnosis: ...

    def remember(
        self,
        text: str,
        *,
        scope: str | None,
        summary: str | None = None,
        tags: Sequence[str] = (),
        timestamp: datetime | None = None,
        type: str | None = None,
        supersedes: Sequence[str] = (),
    ) -> str: ...

    def scopes(self) -> list[str]:
        """Those that a form offers for a new memory, the usual one first."""

    def scope_in_view(self, scope: str | None) -> str:
        """The usual one for None. Refuses one in which the pages would not show a memory."""

    def timeline(self, selection: Selection, count: int, skip: int = 0) -> Page:
        """Newest first."""

    def clues(self) -> list[Clue]: ...

    def clue(self, name: str) -> ClueDetail: ...

    def read(self, id: str) -> Document: ...

    def save(self, id: str, markdown: str, version: str) -> None:
        """Raises ConflictError unless `version` is still the current one."""

    def archive(self, id: str) -> None: ...

    def versions(self, id: str) -> list[Version]:
        """Of a document that `read` or `read_archived` gave, oldest first."""

    def may_remove(self, document: Document) -> bool:
        """Whether it may be archived, restored and purged."""

    def archived(self) -> list[tuple[Entry, bool]]:
        """Each with whether it may be restored."""

    def read_archived(self, id: str) -> Document:
        """Takes the id that it had. The document's id has archive/ before that."""

    def erase(self, id: str) -> Sequence[str]:
        """Purges a document, and says where its words remain."""

    def restore(self, id: str) -> None: ...


# Says who is asking, or raises UnauthorizedError.
BackendFor = Callable[[Request], Backend]


class NewMemory(BaseModel, extra="forbid"):
    """An unknown key is refused, since a misspelt `scope` would save the memory for everyone."""

    text: str
    scope: str | None = None
    summary: Annotated[str | None, Field(max_length=1000)] = None
    tags: Annotated[list[str], Field(max_length=200)] = []
    timestamp: datetime | None = None


def status_of(error: errors.MemclawError) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def bearer_token(request: Request) -> str | None:
    kind, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if kind.lower() == "bearer" else None


def create_api(backend_for: BackendFor) -> FastAPI:
    """Errors are {"error": text}. No documentation pages: they would load from a CDN."""
    app = FastAPI(title="memclaw", docs_url=None, redoc_url=None, openapi_url=None)
    app.add_middleware(_BodyLimit)

    @app.exception_handler(errors.MemclawError)
    def refused(_: Request, error: errors.MemclawError) -> JSONResponse:
        return error_reply(status_of(error), str(error))

    @app.exception_handler(HTTPException)
    def unroutable(_: Request, error: HTTPException) -> JSONResponse:
        return error_reply(error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        try:
            backend_for(request)
        except errors.MemclawError as refusal:
            return refused(request, refusal)
        if isinstance(error.body, bytes):  # as curl -d sends it
            return error_reply(400, "Send the body as JSON, with Content-Type: application/json.")
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]
        )
        return error_reply(400, "; ".join(faults))

    @app.get("/api/v1/retrieve")
    def retrieve(
        request: Request,
        q: str,
        limit: Annotated[int | None, Query(ge=1, le=MAX_RESULTS)] = None,
        now: datetime | None = None,
    ) -> JSONResponse:
        return JSONResponse(backend_for(request).retrieve(q, limit=limit, now=now).to_dict())

    @app.get("/api/v1/why-not")
    def why_not(
        request: Request,
        q: str,
        id: str,
        limit: Annotated[int | None, Query(ge=1, le=MAX_RESULTS)] = None,
    ) -> JSONResponse:
        return JSONResponse(backend_for(request).why_not(q, id, limit=limit).to_dict())

    @app.get("/api/v1/clues")
    def clues(request: Request) -> JSONResponse:
        return JSONResponse({"clues": [clue.to_dict() for clue in backend_for(request).clues()]})

    @app.post("/api/v1/memories", status_code=201)
    def remember(request: Request, memory: NewMemory) -> dict[str, Any]:
        return {"id": backend_for(request).remember(**memory.model_dump())}

    @app.get("/api/v1/memories/{id:path}")
    def read(request: Request, id: str) -> dict[str, Any]:
        return backend_for(request).read(id).public()._asdict()

    @app.delete("/api/v1/memories/{id:path}")
    def archive(request: Request, id: str) -> dict[str, Any]:
        backend_for(request).archive(id)
        return {"archived": id}

    return app


def error_reply(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": well_formed(message)}, status, _HEADERS.get(status))


class _BodyLimit:
    """Counts what arrives, since a body need not declare its length."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            # A form's reader has a limit of its own.
            if received > MAX_BODY_BYTES and not scope.get("state", {}).get("counts_body"):
                raise HTTPException(413, "The body is over the limit of 2 MB. Send it in parts.")
            return message

        await self._app(scope, counting, send)

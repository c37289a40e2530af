"""The team server: the shared routes and pages, and those that only a team has."""

from __future__ import annotations

import time
from datetime import datetime, timedelta, timezone
from threading import Lock
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from memclaw.core.errors import LimitError, UnauthorizedError
from memclaw.core.scopes import MAX_SCOPE_LENGTH
from memclaw.team.accounts import read_token
from memclaw.team.documents import Draft
from memclaw.team.member import Member
from memclaw.team.publication import OnConflict
from memclaw.team.service import Team
from memclaw.web.api import bearer_token, create_api
from memclaw.web.guards import is_api
from memclaw.web.pages import add_pages
from memclaw.web.sign_in import TOKEN_COOKIE

MAX_BATCH = 500

_Names = Annotated[list[Annotated[str, Field(max_length=1000)]], Field(max_length=200)]
_Digests = Annotated[list[Annotated[str, Field(pattern="^[0-9a-f]{16}$")]], Field(max_length=200)]
_MAX_CALLERS = 100_000


class _Search(BaseModel):
    q: str
    limit: int | None = None
    now: datetime | None = None
    since: datetime | None = None
    until: datetime | None = None
    utc_offset_minutes: Annotated[int, Field(gt=-1440, lt=1440)] | None = None
    scopes: _Names | None = None
    weights: dict[str, float] | None = None


class _Published(BaseModel):
    text: str
    summary: Annotated[str, Field(max_length=1000)] | None = None
    tags: _Names = []
    timestamp: datetime | None = None
    type: Annotated[str, Field(max_length=20)] | None = None
    clues: _Names = []
    participants: _Names = []
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    origin: Annotated[str, Field(max_length=1000)] | None = None
    supersedes: _Names = []
    local_scope: (
        Annotated[str, Field(max_length=MAX_SCOPE_LENGTH, pattern=r"^[^\x00]*$")] | None
    ) = None
    renamed_from: _Digests = []
    seen: _Digests | None = None


class _Batch(BaseModel):
    scope: str
    memories: Annotated[list[_Published], Field(max_length=MAX_BATCH)]
    on_conflict: OnConflict = "refuse"


class _Grant(BaseModel):
    name: str
    scope: str
    level: Literal["read", "write", "own"] | None


class _Purge(BaseModel):
    id: str


def create_server(team: Team, requests_per_minute: int) -> FastAPI:
    """It keeps nothing between requests but the rate counts, so any number can share a database."""
    secret, limit = team.secret(), RateLimit(requests_per_minute)

    def member_for(request: Request) -> Member:
        # A browser sends its cookie unasked, so the API never accepts it.
        cookie = None if is_api(request) else request.cookies.get(TOKEN_COOKIE)
        try:
            name, token_id = read_token(bearer_token(request) or cookie, secret)
        except UnauthorizedError:
            limit.admit(f"address {request.client.host if request.client else ''}")
            raise
        limit.admit(f"user {name}")
        return Member(team, name, token_id)

    app = create_api(member_for)

    @app.get("/api/v1/me")
    def me(request: Request) -> dict[str, Any]:
        return member_for(request).describe()

    @app.post("/api/v1/retrieve")
    def retrieve(request: Request, search: _Search) -> JSONResponse:
        offset = search.utc_offset_minutes
        retrieval = member_for(request).retrieve(
            search.q,
            zone=None if offset is None else timezone(timedelta(minutes=offset)),
            **search.model_dump(exclude={"q", "utc_offset_minutes"}),
        )
        return JSONResponse(retrieval.to_dict() | {"query_weight": retrieval.analysis.weight.value})

    @app.post("/api/v1/publish")
    def publish(request: Request, batch: _Batch) -> dict[str, Any]:
        drafts = [Draft(**memory.model_dump()) for memory in batch.memories]
        outcomes = member_for(request).publish(drafts, batch.scope, batch.on_conflict)
        return {
            "ids": [one.id for one in outcomes],
            "outcomes": [one._asdict() for one in outcomes],
        }

    @app.post("/api/v1/purge")
    def purge(request: Request, memory: _Purge) -> dict[str, Any]:
        return {"purged": member_for(request).purge(memory.id)}

    @app.get("/api/v1/export")
    def export(request: Request, after: str = "") -> dict[str, Any]:
        return {"memories": member_for(request).export(after)}

    @app.post("/api/v1/grants")
    def grant(request: Request, wanted: _Grant) -> dict[str, Any]:
        member_for(request).grant(wanted.name, wanted.scope, wanted.level)
        return wanted.model_dump()

    add_pages(app, member_for, has_login=True, weights=team.settings.weights)
    return app


class RateLimit:
    """A token bucket that holds a fifth of a minute's requests. Each server counts on its own."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute, self._burst = per_minute, max(1.0, per_minute / 5)
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = Lock()

    def admit(self, caller: str) -> None:
        with self._lock:
            now = time.monotonic()
            if len(self._buckets) > _MAX_CALLERS:
                self._buckets.clear()
            left, then = self._buckets.get(caller, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._per_minute / 60)
            self._buckets[caller] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            raise LimitError(
                f"That is over the limit of {self._per_minute:,} requests a minute. Slow down."
            )

"""The search page: a query, its trace, each score, weights to try, and why-not."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from memclaw.core.errors import InvalidValueError, NotFoundError
from memclaw.core.settings import LIMITS, Weights, camel_case
from memclaw.web.api import BackendFor, status_of
from memclaw.web.backend import Backend
from memclaw.web.colouring import Palette
from memclaw.web.rendering import render

MAX_SHOWN = 50
_WEIGHT_PREFIX = "w."

# Heading, then each weight's name and meaning.
_WEIGHTS = {
    "Where a word stands": {
        "tags": "in the tags",
        "summary": "in the summary",
        "fileName": "in the file name",
        "generated": "tags and summary by rule",
        "file": "in the whole text",
        "window": "in the best three passages",
        "paragraph": "in the best passage",
        "proximity": "beside its neighbour",
        "speaker": "said by someone named",
        "assistant": "said by the assistant",
    },
    "How it matches": {
        "common": "an everyday word",
        "alias": "by an alias",
        "typo": "by a repaired typo",
        "compound": "joined or split",
        "related": "by a related word",
        "vector": "by meaning",
    },
    "The memory itself": {
        "date": "near a named date",
        "relativeDate": "in a time like “last week”",
        "recency": "recent",
        "frequency": "often used",
        "confidence": "cut for doubt",
        "duplicate": "repeats a better result",
        "superseded": "replaced by a newer one",
    },
}


def playground_routes(backend_for: BackendFor, configured: Weights) -> APIRouter:
    router = APIRouter()
    in_force = {camel_case(name): value for name, value in configured._asdict().items()}
    highest = {name: LIMITS.get(f"weights.{name}", LIMITS["weights"])[1] for name in in_force}

    @router.get("/")
    def search(request: Request, q: str = "", limit: str = "", why: str = "") -> HTMLResponse:
        backend = backend_for(request)
        typed = {
            name.removeprefix(_WEIGHT_PREFIX): value
            for name, value in request.query_params.items()
            if name.startswith(_WEIGHT_PREFIX) and value.strip()
        }
        page: dict[str, Any] = dict.fromkeys(("retrieval", "diagnosis", "problem", "palette"))
        status = 200
        try:
            if q.strip():
                weights = _numbers(typed)
                retrieval = backend.retrieve(q, limit=_limit(limit), weights=weights or None)
                page |= {"retrieval": retrieval, "palette": Palette(retrieval.analysis.keywords)}
                if why.strip():
                    page["diagnosis"] = backend.why_not(q, why.strip(), weights=weights or None)
        except (InvalidValueError, NotFoundError) as error:
            page["problem"], status = str(error), status_of(error)
        return render(
            request,
            "search",
            status,
            store=backend.title,
            form={"q": q, "limit": limit, "why": why, "weights": typed},
            weights={"groups": _WEIGHTS, "in_force": in_force, "highest": highest},
            max_shown=MAX_SHOWN,
            starters=[] if q.strip() else _starters(backend),
            **page,
        )

    return router


def _starters(backend: Backend) -> list[str]:
    return [clue.name for clue in backend.clues()[:12]]


def _numbers(typed: Mapping[str, str]) -> dict[str, float]:
    weights = {}
    for name, text in typed.items():
        try:
            weights[name] = float(text)
        except ValueError:
            raise InvalidValueError(f"Weight {name} is {text!r}; use a number.") from None
    Weights().overridden(weights)
    return weights


def _limit(text: str) -> int | None:
    if text and text not in map(str, range(1, MAX_SHOWN + 1)):
        raise InvalidValueError(f"The number of results is {text[:20]!r}; use 1 to {MAX_SHOWN}.")
    return int(text) if text else None

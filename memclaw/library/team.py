"""Asks the team server while the local search runs, and merges the two answers."""

from __future__ import annotations

import time
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple
from urllib.parse import quote

from memclaw.core.errors import MemclawError, NotFoundError
from memclaw.core.model import Note, localize
from memclaw.core.scopes import View
from memclaw.providers.team import TeamClient
from memclaw.search.pipeline import JUDGED_RESULTS, Request
from memclaw.search.results import FOUND, NONE, WEAK, Fallback, Match, Quote, Result, Retrieval
from memclaw.search.tree import Derived, Node
from memclaw.store.team_login import read_login
from memclaw.text.secrets import redact

MAX_SENT_CHARS = 4000


def team_client(root: Path) -> TeamClient:
    if (login := read_login(root)) is None:
        raise NotFoundError("This store is signed in to no team. Run `memclaw team login URL`.")
    return TeamClient(*login)


def team_note(root: Path, id: str) -> Note:
    from memclaw.store.notes import parse_note

    document = team_client(root).call("GET", f"/memories/{quote(id)}", timeout=15)
    return parse_note(id, str(document.get("markdown")), modified=0)


class _Answer(NamedTuple):
    results: list[Result]
    query_weight: float
    reason: str
    fallback: Fallback
    warnings: list[str]


class TeamSearch:
    """Starts at once. A slow or dead server costs only its own results."""

    def __init__(self, root: Path, request: Request, view: View, seconds: float) -> None:
        self._request, self._give_up = request, time.monotonic() + seconds
        self._answer: _Answer | None = None
        self._failure = f"The team server did not answer within {seconds:.1f} s."
        self._thread = Thread(target=self._ask, args=(root, view, seconds), daemon=True)
        self._thread.start()

    def merged_with(self, local: Retrieval) -> Retrieval:
        self._thread.join(max(0.0, self._give_up - time.monotonic()))
        if (team := self._answer) is None:
            return _impaired(local, [f"Team results are missing: {self._failure}"])
        merged = _impaired(_merged(local, team, self._request.limit), team.warnings)
        if team.fallback.ran:
            reason = f"{local.fallback.reason}. On the team server: {team.fallback.reason}"
            merged = merged._replace(fallback=Fallback(True, reason))
        return merged

    def _ask(self, root: Path, view: View, seconds: float) -> None:
        try:
            reply = team_client(root).call(
                "POST", "/retrieve", _body(self._request, view), timeout=seconds
            )
            self._answer = _Answer(
                [_result(result, self._request.zone) for result in reply["results"]],
                float(reply["query_weight"]),
                str(reply["reason"]),
                Fallback(bool(reply["fallback"]["ran"]), str(reply["fallback"]["reason"])),
                [f"On the team server: {warning}" for warning in reply["warnings"]],
            )
        except MemclawError as error:
            self._failure = str(error)
        except Exception:  # whatever a server sends, the local results must stand
            self._failure = "The team server's answer cannot be read. Check both sides' versions."


def _impaired(retrieval: Retrieval, failures: list[str]) -> Retrieval:
    return retrieval._replace(
        warnings=(*retrieval.warnings, *failures), failures=(*retrieval.failures, *failures)
    )


def _merged(local: Retrieval, team: _Answer, limit: int) -> Retrieval:
    # A word's rarity depends on the store, so the team's scores are brought to ours.
    are_comparable = local.query_weight and team.query_weight
    ratio = local.query_weight / team.query_weight if are_comparable else 1.0
    scale = Node("to this store's scale", ratio)
    quoted = {result.quote.text for result in local.results}
    theirs = [
        result._replace(explanation=Derived("score", "product", (result.explanation, scale)))
        for result in team.results
        if result.quote.text not in quoted
    ]
    results = _keeping_the_confident([*local.results, *theirs], limit)
    verdict, reason, missing = local.verdict, local.reason, local.missing
    if results and results[0].author and not local.facts:
        missing = results[0].missing
    best = next((result for result in results[:JUDGED_RESULTS] if result.confident), None)
    if verdict != FOUND and best and best.author:
        verdict, reason, missing = FOUND, f"on the team server, {team.reason}", best.missing
    elif verdict == NONE and results:
        verdict, reason = WEAK, "only doubtful team memories match"
    elif verdict == NONE and team.reason != reason:
        reason = f"here, {reason}; on the team server, {team.reason}"
    return local._replace(results=tuple(results), verdict=verdict, reason=reason, missing=missing)


def _keeping_the_confident(results: list[Result], limit: int) -> list[Result]:
    """One side's doubtful results must not push the other's answer out."""
    kept = sorted(results, key=lambda result: (not result.confident, -result.score))[:limit]
    return sorted(kept, key=lambda result: -result.score)


def _body(request: Request, view: View) -> dict[str, Any]:
    text, half = redact(request.text), MAX_SENT_CHARS // 2
    offset = localize(request.now, request.zone).utcoffset()
    body = {
        "q": text if len(text) <= MAX_SENT_CHARS else f"{text[:half]}\n{text[-half:]}",
        "limit": request.limit,
        "now": request.now.isoformat(),
        "utc_offset_minutes": int(offset.total_seconds() // 60) if offset else 0,
        "scopes": view.scopes and sorted(view.scopes),
        "weights": dict(request.weights),
    }
    if window := request.window:
        bounds = (("since", window.start), ("until", window.end - 0.001))
        body |= {
            key: datetime.fromtimestamp(at, UTC).isoformat() for key, at in bounds if 0 <= at < 1e12
        }
    return body


def _result(given: dict[str, Any], zone: tzinfo | None) -> Result:
    fields: dict[str, Any] = {name: given[name] for name in Result._fields if name in given}
    return Result(**fields)._replace(
        timestamp=localize(datetime.fromisoformat(given["timestamp"]), zone),
        tags=tuple(given["tags"]),
        quote=_quote(given["quote"]),
        reply=given["reply"] and _quote(given["reply"]),
        matches=tuple(Match(*map(match.get, Match._fields)) for match in given["matches"]),
        missing=tuple(given["missing"]),
        explanation=_tree(given["explanation"]),
    )


def _quote(given: dict[str, Any]) -> Quote:
    (first, last), highlights = given["lines"], tuple((a, b) for a, b in given["highlights"])
    return Quote(
        str(given["path"]), (first, last), str(given["text"]), str(given["speaker"]), highlights
    )


def _tree(given: dict[str, Any]) -> Node:
    if "op" not in given:
        return Node(str(given["label"]), float(given["value"]))
    return Derived(str(given["label"]), given["op"], list(map(_tree, given["parts"])))

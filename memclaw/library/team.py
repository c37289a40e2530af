"""Asks the team server while the local search runs, and merges the two answers."""

from __future__ import annotations

import json
import time
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import quote

from memclaw.core.errors import FileError, MemclawError, NotFoundError
from memclaw.core.model import Note, localize
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.providers.team import TeamClient
from memclaw.search.fallback import Fallback
from memclaw.search.request import Request
from memclaw.search.results import Match, Quote, Result, Retrieval
from memclaw.search.tree import Node, product
from memclaw.search.verdict import FOUND, NONE, Ground, judge
from memclaw.store.layout import LOGIN_FILE
from memclaw.text.encoding import read_text
from memclaw.text.secrets import redact

MAX_SENT_CHARS = 4000


def team_client(root: Path) -> TeamClient:
    if not (path := root / LOGIN_FILE).exists():
        raise NotFoundError("This store is signed in to no team. Run `memclaw team login URL`.")
    try:
        login = json.loads(read_text(path).text)
        return TeamClient(str(login["url"]), str(login["token"]))
    except (ValueError, KeyError, TypeError) as error:
        raise FileError(path, "is damaged", fix="Run `memclaw team login` again.") from error


def team_note(root: Path, id: str) -> Note:
    from memclaw.store.notes import parse_note

    document = team_client(root).call("GET", f"/memories/{quote(id)}", timeout=15)
    return parse_note(id, str(document.get("markdown")), modified=0)


class _Answer(NamedTuple):
    results: list[Result]
    query_weight: float
    verdict: Ground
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
                _ground(reply),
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


def _ground(reply: dict[str, Any]) -> Ground:
    """The server's own verdict. One of the first release sends no tree."""
    tree = reply.get("verdict_explanation") or {"label": FOUND, "value": reply["verdict"] == FOUND}
    test = product("on the team server", Node.from_dict(tree))
    missing = tuple(map(str, reply["missing"]))
    # Where both sides fare alike, this store's reason is the one to give.
    return Ground(test, f"on the team server, {reply['reason']}", -1.0, missing)


def _merged(local: Retrieval, team: _Answer, limit: int) -> Retrieval:
    # A word's rarity depends on the store, so the team's scores are brought to ours.
    ours = local.analysis.weight.value
    ratio = ours / team.query_weight if ours and team.query_weight else 1.0
    scale = Node("to this store's scale", ratio)
    quoted = {result.quote.text for result in local.results}
    theirs = [
        result._replace(explanation=product("score", result.explanation, scale))
        for result in team.results
        if result.quote.text not in quoted
    ]
    results = _keeping_the_confident([*local.results, *theirs], limit)
    verdict = judge([*local.judgement.grounds, *[team.verdict] * bool(theirs)], local.analysis)
    if verdict.name == NONE and not team.verdict.reason.endswith(verdict.reason):
        verdict = verdict._replace(reason=f"here, {verdict.reason}; {team.verdict.reason}")
    elif results and results[0].author and not local.facts and verdict.name == local.verdict:
        verdict = verdict._replace(missing=results[0].missing)
    return local._replace(results=tuple(results), judgement=verdict)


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
    if period := request.period:
        bounds = (("since", period.start), ("until", period.end - 0.001))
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
        explanation=Node.from_dict(given["explanation"]),
    )


def _quote(given: dict[str, Any]) -> Quote:
    (first, last), highlights = given["lines"], tuple((a, b) for a, b in given["highlights"])
    context, columns = (tuple(map(str, given.get(key, ()))) for key in ("context", "columns"))
    path, text, speaker = (str(given[key]) for key in ("path", "text", "speaker"))
    return Quote(path, (first, last), text, speaker, highlights, context, columns)

"""What a retrieval returns. `to_dict` gives the JSON of the command line."""

from __future__ import annotations

from datetime import datetime
from typing import Any, NamedTuple

from memclaw.core.model import Fact, iso_utc
from memclaw.search.query import TYPED, Query
from memclaw.search.tree import Node

FOUND, WEAK, NONE = "found", "weak", "none"


class Quote(NamedTuple):
    """`text` stands verbatim within `lines`, which count from 1 and include both ends."""

    path: str
    lines: tuple[int, int]
    text: str
    speaker: str = ""
    # Start and end of each matched word in `text`.
    highlights: tuple[tuple[int, int], ...] = ()

    def to_dict(self) -> dict[str, Any]:
        highlights = [list(span) for span in self.highlights]
        return self._asdict() | {"lines": list(self.lines), "highlights": highlights}


class Match(NamedTuple):
    word: str
    matched: str
    origin: str
    field: str


class Result(NamedTuple):
    id: str
    timestamp: datetime
    summary: str
    tags: tuple[str, ...]
    type: str
    scope: str
    via: str
    reason: str
    confident: bool
    coverage: float
    quote: Quote
    matches: tuple[Match, ...]
    missing: tuple[str, ...]
    superseded_by: str | None
    explanation: Node
    # Where vectors took part: the model, and the cosine of the nearest passage.
    model: str | None = None
    cosine: float | None = None
    # What was said next, when the quote is a question.
    reply: Quote | None = None
    # Who wrote it, for a team's memory.
    author: str | None = None

    @property
    def score(self) -> float:
        return self.explanation.value

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "score": self.score} | self._asdict() | {
            "timestamp": iso_utc(self.timestamp),
            "tags": list(self.tags),
            "quote": self.quote.to_dict(),
            "reply": self.reply and self.reply.to_dict(),
            "matches": [match._asdict() for match in self.matches],
            "missing": list(self.missing),
            "explanation": self.explanation.to_dict(),
        }  # fmt: skip


class Fallback(NamedTuple):
    ran: bool
    reason: str


class Retrieval(NamedTuple):
    query: str
    verdict: str
    results: tuple[Result, ...]
    facts: tuple[Fact, ...]
    missing: tuple[str, ...]
    fallback: Fallback
    warnings: tuple[str, ...]
    analysis: Query
    # The verdict's cause, in words.
    reason: str
    # Those of the warnings that say the search itself was impaired.
    failures: tuple[str, ...] = ()
    # The keywords' weights added up, by which the scores of two stores are compared.
    query_weight: float = 0.0

    @property
    def keywords(self) -> list[str]:
        return [keyword.word for keyword in self.analysis.keywords]

    @property
    def expansions(self) -> list[dict[str, str]]:
        # The repair of a long word is a stem; a result shows how the store spells it.
        spelt = {
            match.word: match.matched.lower()
            for result in reversed(self.results)
            for match in result.matches
            if match.origin == "typo"
        }
        return [
            {
                "word": keyword.word,
                "to": spelt.get(keyword.word, form.text) if form.origin == "typo" else form.text,
                "origin": form.origin,
            }
            | ({"source": form.source} if form.source else {})
            for keyword in self.analysis.keywords
            for form in keyword.forms
            if form.origin != TYPED
        ]

    def to_dict(self) -> dict[str, Any]:
        dates = self.analysis.dates
        return {
            "query": self.query,
            "verdict": self.verdict,
            "reason": self.reason,
            "keywords": self.keywords,
            "dropped": [dropped._asdict() for dropped in self.analysis.dropped],
            "missing": list(self.missing),
            "expansions": self.expansions,
            "dates": dates
            and {"phrase": dates.phrase, "from": str(dates.first), "to": str(dates.last)},
            "fallback": self.fallback._asdict(),
            "results": [result.to_dict() for result in self.results],
            "facts": [fact._asdict() for fact in self.facts],
            "warnings": list(self.warnings),
        }

"""What a retrieval returns. `to_dict` gives the JSON of the command line."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from memclaw.core.model import Fact, iso_utc
from memclaw.core.records import NamedTuple
from memclaw.search.expansion import TYPED, Origin
from memclaw.search.fallback import Fallback, Nearest
from memclaw.search.history import History
from memclaw.search.query import DateRange, Dropped, Query
from memclaw.search.score import Via
from memclaw.search.tree import Node
from memclaw.search.verdict import FOUND as FOUND
from memclaw.search.verdict import NONE as NONE
from memclaw.search.verdict import WEAK as WEAK
from memclaw.search.verdict import Graded, Verdict, VerdictName

SECTION_JOINT = " › "

Dispute = Literal["pending", "withdrawn"]


class Quote(NamedTuple):
    """`text` stands verbatim within `lines`, which count from 1 and include both ends."""

    path: str
    lines: tuple[int, int]
    text: str
    speaker: str = ""
    # Start and end of each matched word in `text`.
    highlights: tuple[tuple[int, int], ...] = ()
    # The headings and list items that it stands under, outermost first.
    context: tuple[str, ...] = ()
    # For a row of a table, the names of its columns.
    columns: tuple[str, ...] = ()

    @property
    def section(self) -> str:
        return SECTION_JOINT.join(self.context)

    @property
    def readable(self) -> str:
        """The text, or for a row each cell after its column's name."""
        if not self.columns:
            return self.text
        from memclaw.text.outline import with_columns

        return with_columns(self.text, self.columns)

    def to_dict(self) -> dict[str, Any]:
        lists = {name: list(getattr(self, name)) for name in ("lines", "context", "columns")}
        return self._asdict() | lists | {"highlights": [list(span) for span in self.highlights]}


class Match(NamedTuple):
    word: str
    matched: str
    origin: Origin
    field: str


class Task(NamedTuple):
    """A piece of agent work, in its own sentences: what was asked, and what came of it."""

    request: str
    outcome: str
    # Where the closing reply begins, in the file of the result's quote.
    line: int
    edited: tuple[str, ...] = ()
    branch: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"edited": list(self.edited)}


class Result(NamedTuple):
    id: str
    timestamp: datetime
    summary: str
    tags: tuple[str, ...]
    type: str
    scope: str
    via: Via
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
    # The task that the quote belongs to, when it is from a log of agent work.
    task: Task | None = None
    # The memory with a later statement that changes the quoted one.
    changed_by: str | None = None
    # Set if the fact that the quote states awaits review, or was rejected or corrected.
    disputed: Dispute | None = None

    @property
    def score(self) -> float:
        return self.explanation.value

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "score": self.score} | self._asdict() | {
            "timestamp": iso_utc(self.timestamp),
            "tags": list(self.tags),
            "quote": self.quote.to_dict(),
            "reply": self.reply and self.reply.to_dict(),
            "task": self.task and self.task.to_dict(),
            "matches": [match._asdict() for match in self.matches],
            "missing": list(self.missing),
            "explanation": self.explanation.to_dict(),
        }  # fmt: skip


class Retrieval(NamedTuple):
    results: tuple[Result, ...]
    facts: tuple[Fact, ...]
    fallback: Fallback
    warnings: tuple[str, ...]
    # The rest is what the stages made, for those who go on from there. It is not public.
    analysis: Query
    judgement: Verdict
    nearest: Nearest | None = None
    # What each of the results was made from.
    graded: tuple[Graded, ...] = ()
    # The files that the answer rests on, to be checked against the disk.
    files: frozenset[str] = frozenset()
    # Those of the warnings that say the search itself was impaired.
    failures: tuple[str, ...] = ()
    history: History = History()

    @property
    def query(self) -> str:
        return self.analysis.text

    @property
    def verdict(self) -> VerdictName:
        return self.judgement.name

    @property
    def reason(self) -> str:
        """The verdict's cause, in words."""
        return self.judgement.reason

    @property
    def verdict_explanation(self) -> Node:
        """The tree that decided: its value is 1 for `found`, and else 0."""
        return self.judgement.tree

    @property
    def missing(self) -> tuple[str, ...]:
        return self.judgement.missing

    @property
    def dropped(self) -> tuple[Dropped, ...]:
        return self.analysis.dropped

    @property
    def dates(self) -> DateRange | None:
        return self.analysis.dates

    @property
    def language(self) -> str:
        """The code of the language in which the query was read."""
        return self.analysis.language.code

    @property
    def keywords(self) -> list[str]:
        return [keyword.word for keyword in self.analysis.own_keywords]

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
        dates = self.dates
        return {
            "query": self.query,
            "verdict": self.verdict,
            "reason": self.reason,
            "verdict_explanation": self.verdict_explanation.to_dict(),
            "language": self.language,
            "keywords": self.keywords,
            "dropped": [dropped._asdict() for dropped in self.dropped],
            "missing": list(self.missing),
            "expansions": self.expansions,
            "dates": dates
            and {"phrase": dates.phrase, "from": str(dates.first), "to": str(dates.last)},
            "fallback": {"ran": self.fallback.ran, "reason": self.fallback.reason},
            "results": [result.to_dict() for result in self.results],
            "facts": [fact._asdict() for fact in self.facts],
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        return f"Retrieval({self.query[:80]!r}, {self.verdict}, {self.results!r}, {self.facts!r})"

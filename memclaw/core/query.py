"""A query after analysis."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from memclaw.core.notes import Moment, localize

TYPED = "typed"


class Form(NamedTuple):
    """One way in which a keyword can stand in a memory: these terms, side by side."""

    terms: tuple[str, ...]
    text: str
    # typed, alias, typo, compound, related or date
    origin: str = TYPED
    # For an alias, the file that it comes from.
    source: str = ""
    passages: int = 0


class Keyword(NamedTuple):
    word: str
    forms: tuple[Form, ...]
    # word, common, part (of an identifier), date (a word of the date phrase) or phrase
    kind: str = "word"

    @property
    def is_topical(self) -> bool:
        return self.kind in ("word", "phrase")


class Span(NamedTuple):
    """A stretch of time, end excluded: in seconds, and in wall-clock seconds for floating times."""

    start: float
    end: float
    wall_start: float
    wall_end: float

    @classmethod
    def between(cls, start: datetime | None, end: datetime | None, zone: tzinfo | None) -> Span:
        def both(when: datetime | None, default: float) -> tuple[float, float]:
            if when is None:
                return default, default
            local = localize(when, zone)
            return local.timestamp(), Moment.of(local.replace(tzinfo=None)).seconds

        (first, wall_first), (last, wall_last) = both(start, -1e15), both(end, 1e15)
        return cls(first, last, wall_first, wall_last)

    @classmethod
    def of_days(cls, first: date, last: date, zone: tzinfo | None) -> Span:
        day_after = min(last, date.max - timedelta(days=3)) + timedelta(days=1)
        return cls.between(
            datetime.combine(first, time()), datetime.combine(day_after, time()), zone
        )

    def within(self, other: Span) -> Span:
        return Span(
            max(self.start, other.start),
            min(self.end, other.end),
            max(self.wall_start, other.wall_start),
            min(self.wall_end, other.wall_end),
        )

    def widened(self, days_after: float) -> Span:
        extra = days_after * 86400
        return self._replace(end=self.end + extra, wall_end=self.wall_end + extra)

    def days_off(self, moment: Moment) -> int:
        """Zero inside the span; else the days begun since its end, or negative until its start."""
        start, end = self[2:] if moment.floating else self[:2]
        if moment.seconds < start:
            return int((moment.seconds - start) // 86400)
        return int((moment.seconds - end) // 86400) + 1 if moment.seconds >= end else 0


class DateRange(NamedTuple):
    phrase: str
    first: date
    last: date
    relative: bool
    span: Span


class Dropped(NamedTuple):
    word: str
    reason: str


class Query(NamedTuple):
    text: str
    keywords: tuple[Keyword, ...]
    dropped: tuple[Dropped, ...] = ()
    dates: DateRange | None = None
    # From --since and --until: unlike `dates`, nothing outside it is returned.
    window: Span | None = None
    is_smalltalk: bool = False
    # A sentence that asks nothing, such as "I need this done today".
    is_remark: bool = False
    # A sentence that sets a task or tells something, and asks nothing of memory.
    is_task: bool = False
    # A short question that needs no context, though all its words are everyday ones.
    is_plain_question: bool = False

    @property
    def asks_only_when(self) -> bool:
        """As in "what happened last week?": the time alone selects the memories."""
        has_time = (self.dates is not None and not self.is_remark) or self.window is not None
        has_topic = any(keyword.is_topical for keyword in self.keywords)
        return has_time and not has_topic and not self.is_smalltalk

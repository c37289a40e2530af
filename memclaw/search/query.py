"""A query after analysis."""

from __future__ import annotations

from datetime import date
from typing import NamedTuple

from memclaw.core.model import TimeSpan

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


class DateRange(NamedTuple):
    phrase: str
    first: date
    last: date
    relative: bool
    span: TimeSpan


class Dropped(NamedTuple):
    word: str
    reason: str


class Query(NamedTuple):
    text: str
    keywords: tuple[Keyword, ...]
    dropped: tuple[Dropped, ...] = ()
    dates: DateRange | None = None
    # From --since and --until: unlike `dates`, nothing outside it is returned.
    window: TimeSpan | None = None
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

"""What a markdown file holds once it is read, and what the index keeps of it."""

from __future__ import annotations

import json
import zlib
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal

from memclaw.core.records import NamedTuple

NOTE_TYPES = ("user", "feedback", "project", "reference", "episode")
ASSISTANT = "assistant"
USER = "user"
# The speaker of a host's own summary of a conversation so far.
SUMMARY = "summary"
# Opens the paragraph of an episode that holds a model's other words for its subject.
SEARCH_PHRASES = "Also asked as: "

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Moment(NamedTuple):
    """A point in time. A floating one had no zone, and is read in the zone of whoever asks."""

    seconds: float
    floating: bool = False

    @classmethod
    def of(cls, when: datetime) -> Moment:
        if when.tzinfo is None:
            return cls(when.replace(tzinfo=UTC).timestamp(), floating=True)
        return cls(when.timestamp())

    def in_zone(self, zone: tzinfo | None) -> datetime:
        """An aware time in `zone`; None stands for the system's zone."""
        when = _EPOCH + timedelta(seconds=self.seconds)
        return localize(when.replace(tzinfo=None) if self.floating else when, zone)


def localize(when: datetime, zone: tzinfo | None) -> datetime:
    """Converts an aware time to `zone`, and takes a naive one to be in it."""
    if when.tzinfo is None and zone is not None:
        return when.replace(tzinfo=zone)
    try:
        return when.astimezone(zone)
    except (OSError, OverflowError, ValueError):
        # Windows knows no local time before 1970.
        return when if when.tzinfo else when.replace(tzinfo=UTC)


def iso_utc(when: datetime) -> str:
    return when.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


class TimeSpan(NamedTuple):
    """A stretch of time, end excluded: in seconds, and in wall-clock seconds for floating times."""

    start: float
    end: float
    wall_start: float
    wall_end: float

    @classmethod
    def between(cls, start: datetime | None, end: datetime | None, zone: tzinfo | None) -> TimeSpan:
        def both(when: datetime | None, default: float) -> tuple[float, float]:
            if when is None:
                return default, default
            local = localize(when, zone)
            return local.timestamp(), Moment.of(local.replace(tzinfo=None)).seconds

        (first, wall_first), (last, wall_last) = both(start, -1e15), both(end, 1e15)
        return cls(first, last, wall_first, wall_last)

    @classmethod
    def of_days(cls, first: date, last: date, zone: tzinfo | None) -> TimeSpan:
        day_after = min(last, date.max - timedelta(days=3)) + timedelta(days=1)
        return cls.between(
            datetime.combine(first, time()), datetime.combine(day_after, time()), zone
        )

    def within(self, other: TimeSpan) -> TimeSpan:
        return TimeSpan(
            max(self.start, other.start),
            min(self.end, other.end),
            max(self.wall_start, other.wall_start),
            min(self.wall_end, other.wall_end),
        )

    def widened(self, days_after: float) -> TimeSpan:
        extra = days_after * 86400
        return self._replace(end=self.end + extra, wall_end=self.wall_end + extra)

    def days_off(self, moment: Moment) -> int:
        """Zero inside the span; else the days begun since its end, or negative until its start."""
        start, end = self[2:] if moment.floating else self[:2]
        if moment.seconds < start:
            return int((moment.seconds - start) // 86400)
        return int((moment.seconds - end) // 86400) + 1 if moment.seconds >= end else 0


# An introduction is a line that ends in a colon, or the title of a callout.
ParentKind = Literal["title", "heading", "introduction", "parent item", "table header"]


class Parent(NamedTuple):
    """What a passage of a note stands under, as offsets into its file's text."""

    start: int
    end: int
    kind: ParentKind


class Passage(NamedTuple):
    """A paragraph, or a part of a long one, as offsets into its file's text."""

    start: int
    end: int
    speaker: str = ""
    # Outermost first. A passage that is a parent is the last of its own.
    above: tuple[Parent, ...] = ()
    # The day of the journal's entry that it belongs to.
    day: date | None = None


class Source(NamedTuple):
    """The log behind an episode. Logs move when processed, so the file name is the link."""

    log_name: str
    first_line: int = 1
    last_line: int | None = None

    def covers(self, line: int) -> bool:
        return self.first_line <= line and (self.last_line is None or line <= self.last_line)


class Header(NamedTuple):
    """What is known about a memory apart from its body."""

    id: str
    moment: Moment
    summary: str
    tags: tuple[str, ...] = ()
    participants: tuple[str, ...] = ()
    clues: tuple[str, ...] = ()
    type: str = "episode"
    scope: str = "global"
    confidence: float = 1.0
    supersedes: tuple[str, ...] = ()
    source: Source | None = None
    weight: float | None = None
    half_life_days: float | None = None
    # False when the summary is only the opening of the body, and so must not count twice.
    has_summary: bool = True
    # Written by consolidation, and not edited since.
    is_generated: bool = False
    # Only on a team server.
    author: str | None = None
    # What a note is called: its file name and its title, and its other names.
    titles: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    # The keys of its properties, and the offset at which those of its frontmatter end.
    keys: tuple[str, ...] = ()
    properties_end: int = 0
    # "template", "trash" or "empty" for a file that is wanted only when it is asked for.
    set_aside: str = ""
    # Whether its file is named like a sync tool's conflict copy.
    may_be_copy: bool = False

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def is_log(self) -> bool:
        return self.id.startswith("logs/")


class Note(NamedTuple):
    header: Header
    text: str
    body_start: int
    passages: tuple[Passage, ...]
    warnings: tuple[str, ...] = ()


class Fact(NamedTuple):
    entity: str
    field: str
    value: str
    path: str
    line: int
    scope: str = "global"
    # ISO days. A fact with `until` is history.
    since: str | None = None
    until: str | None = None
    # The log line, as `logs/processed/NAME#L12`, and the words that stand there.
    source: str | None = None
    quote: str | None = None
    # Whether it was stated as a change, and the log line that ended it.
    changed: bool = False
    ended_by: str | None = None

    @property
    def period(self) -> str:
        """Such as "since 2026-03-01", or nothing for an undated fact."""
        if self.until:
            return f"{self.since} until {self.until}" if self.since else f"until {self.until}"
        return f"since {self.since}" if self.since else ""


# Marks on indexed words that are not plain terms. No term begins with one.
NAME_MARK, FACT_MARK, TITLE_MARK = "^", "=", ":"


class Span(NamedTuple):
    """Where a passage stands in its file: its offsets, and the line on which it begins."""

    start: int
    end: int
    line: int


class Outline(NamedTuple):
    """The parents of a chunk's passages, which may stand before the chunk."""

    parents: list[Parent]
    # The line of terms of each parent.
    terms: list[str]
    # For each passage, the numbers of its parents.
    above: list[list[int]]
    # A journal's entry is a chunk with its own date. Its cover has only properties and headings.
    part: Literal["", "entry", "cover"] = ""


class Chunk(NamedTuple):
    """A memory as terms. A very long one is several chunks, as a journal or a file of facts is."""

    header: Header
    number: int
    tags: str
    summary: str
    file_name: str
    # A line of terms for each passage.
    body: str
    speakers: list[str]
    spans: list[Span]
    # Of the file's text up to the chunk's end, so that an append leaves it quotable.
    checksum: int
    names: str = ""
    # For a chunk that is one task of agent work: the passages of its outcome, and its branch.
    outcome: list[int] | None = None
    branch: str = ""
    outline: Outline | None = None
    facts: tuple[Fact, ...] = ()

    def is_aside(self, passage: int) -> bool:
        """The assistant's words count less than a person's, unless they close a task."""
        is_machine = self.speakers[passage] in (ASSISTANT, SUMMARY)
        return is_machine and passage not in (self.outcome or ())

    def parents_of(self, passage: int) -> list[Parent]:
        outline = self.outline
        return [outline.parents[at] for at in outline.above[passage]] if outline else []

    def as_parent(self, passage: int) -> Parent | None:
        """The passage itself, if others stand under it."""
        last = self.parents_of(passage)[-1:]
        return last[0] if last and last[0].start == self.spans[passage].start else None

    def is_heading(self, passage: int) -> bool:
        """A table's header is one too. Unlike a parent item, it never answers anything."""
        own = self.as_parent(passage)
        return own is not None and own.kind in ("title", "heading", "table header")

    @property
    def part(self) -> str:
        return self.outline.part if self.outline else ""

    def is_property(self, passage: int) -> bool:
        return bool(self.spans) and self.spans[passage].start < self.header.properties_end

    def stands_in(self, text: str) -> bool:
        return checksum(text[: self.spans[-1].end if self.spans else 0]) == self.checksum

    def to_json(self) -> str:
        return _ENCODER.encode(self)

    @classmethod
    def from_json(cls, payload: str) -> Chunk:
        fields = json.loads(payload)
        header = fields[0]
        header[1] = Moment(*header[1])
        header[_SOURCE] = header[_SOURCE] and Source(*header[_SOURCE])
        fields[0] = Header(*header)
        fields[_SPANS] = list(map(Span._make, fields[_SPANS]))
        if outline := fields[_OUTLINE]:
            fields[_OUTLINE] = Outline(list(map(Parent._make, outline[0])), *outline[1:])
        fields[-1] = tuple(Fact(*fact) for fact in fields[-1])
        return cls(*fields)


_SOURCE = Header._fields.index("source")
_SPANS = Chunk._fields.index("spans")
_OUTLINE = Chunk._fields.index("outline")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def checksum(text: str, start: int = 0) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"), start)


class Totals(NamedTuple):
    """Over the scopes in view, so that hidden memories change no score."""

    chunks: int = 0
    passages: int = 0
    terms: int = 0
    entities: int = 0


class Usage(NamedTuple):
    uses: int = 0
    last: float = 0.0

"""What a markdown file holds, once read."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

NOTE_TYPES = ("user", "feedback", "project", "reference", "episode")
ASSISTANT = "assistant"
USER = "user"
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


class Passage(NamedTuple):
    """A paragraph, or a part of a long one, as offsets into its file's text."""

    start: int
    end: int
    speaker: str = ""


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

"""The lines and sections of a briefing, the days that it covers, and its markdown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any, Final, Literal

from memclaw.core.errors import InvalidValueError
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL
from memclaw.language.english.months import MONTH_NAMES, WEEKDAY_NAMES, long_date
from memclaw.text.secrets import redact

BriefingKind = Literal["morning", "midnight"]
MORNING: Final = "morning"
MIDNIGHT: Final = "midnight"
MAX_TEXT_CHARS = 200
MAX_FLAGGED = 8
# A midnight briefing that runs before this hour reviews the day that has just ended.
NIGHT_ENDS_AT = 5
ONE_DAY = timedelta(days=1)

# Each section's title, and the most lines that one scope gives it.
_SECTIONS = {
    "upcoming": ("Coming up", 15),
    "projects": ("Project status", 6),
    "activity": ("Recent activity", 8),
    "mail": ("Mail", 6),
    "flagged": ("Needs a look", MAX_FLAGGED),
    "connections": ("Possibly connected", 3),
}
_ORDER = {
    MORNING: tuple(_SECTIONS),
    MIDNIGHT: ("activity", "projects", "mail", "upcoming", "flagged", "connections"),
}


class SourceLine(NamedTuple):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class BriefingItem(NamedTuple):
    text: str
    citations: tuple[SourceLine, ...]
    # The smallest comes first within a section.
    order: tuple[float, ...] = ()
    scope: str = GLOBAL

    def to_dict(self) -> dict[str, Any]:
        citations = [citation._asdict() for citation in self.citations]
        return {"text": self.text, "scope": self.scope, "citations": citations}


class BriefingPeriod(NamedTuple):
    """Whole days, so that a second run on the same day says the same. All ends are included."""

    kind: BriefingKind
    now: datetime
    day: date
    since: date
    first_ahead: date
    last_ahead: date

    @classmethod
    def of(cls, kind: str, now: datetime, days_ahead: int) -> BriefingPeriod:
        if kind not in (MORNING, MIDNIGHT):
            raise InvalidValueError(f"{kind!r} is no briefing. Use {MORNING} or {MIDNIGHT}.")
        if not 1900 <= now.year <= 2999:
            raise InvalidValueError(f"`now` is in the year {now.year}; use 1900 to 2999.")
        day = now.date()
        if kind == MORNING:
            since = day - ONE_DAY * (3 if day.weekday() == 0 else 1)
            return cls(MORNING, now, day, since, day, day + ONE_DAY * days_ahead)
        day -= ONE_DAY * (now.hour < NIGHT_ENDS_AT)
        return cls(MIDNIGHT, now, day, day, day + ONE_DAY, day + ONE_DAY * max(1, days_ahead))

    def is_recent(self, when: datetime) -> bool:
        return self.since <= when.date() and when <= self.now

    def is_ahead(self, day: date) -> bool:
        return self.first_ahead <= day <= self.last_ahead

    def name_of(self, day: date) -> str:
        """Never "today": a snapshot may show the line days later."""
        year = f" {day.year}" if abs((day - self.day).days) > 180 else ""
        weekday, month = WEEKDAY_NAMES[day.weekday()], MONTH_NAMES[day.month - 1]
        return f"{weekday[:3].title()} {day.day} {month[:3].title()}{year}"

    def time_of(self, when: datetime) -> str:
        return f"{self.name_of(when.date())} {when:%H:%M}"


def one_line(text: str) -> str:
    """The joiners stay, because emoji and several scripts are written with them."""
    kept = (c if c.isprintable() or c in "\u200c\u200d" else " " for c in text)
    return " ".join("".join(kept).split())


def shortened(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Redacts before it cuts, because half a secret is no longer recognised."""
    text = one_line(redact(text))
    if len(text) <= limit:
        return text
    words = text[:limit].rpartition(" ")[0]
    return (words if len(words) > limit / 2 else text[:limit]).rstrip(" ,;:") + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class BriefingSection(NamedTuple):
    name: str
    title: str
    items: tuple[BriefingItem, ...]
    left_out: int

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"items": [item.to_dict() for item in self.items]}


def sections_of(
    kind: BriefingKind,
    scope: str,
    found: Mapping[str, Iterable[BriefingItem]],
    further: Mapping[str, int],
) -> list[BriefingSection]:
    """`further` counts the items that were not even worded, as they could not be shown."""
    sections = []
    for name in _ORDER[kind]:
        title, most = _SECTIONS[name]
        # The same invitation often lies in two calendars.
        distinct: dict[str, BriefingItem] = {}
        for item in sorted(found.get(name, ()), key=lambda item: item.order):
            distinct.setdefault(item.text, item)
        if items := tuple(item._replace(scope=scope) for item in list(distinct.values())[:most]):
            left_out = len(distinct) - len(items) + further.get(name, 0)
            sections.append(BriefingSection(name, title, items, left_out))
    return sections


def joined(kind: BriefingKind, sections: list[BriefingSection]) -> list[BriefingSection]:
    """The sections of several scopes as one briefing. Only the agenda mixes their lines."""
    merged = []
    for name in _ORDER[kind]:
        if alike := [section for section in sections if section.name == name]:
            items = [item for section in alike for item in section.items]
            if name == "upcoming":
                items.sort(key=lambda item: item.order)
            left_out = sum(section.left_out for section in alike)
            merged.append(BriefingSection(name, alike[0].title, tuple(items), left_out))
    return merged


def title_of(period: BriefingPeriod, scope: str = GLOBAL) -> str:
    owner = "" if scope == GLOBAL else f" for {one_line(scope)}"
    return f"{period.kind.title()} briefing{owner}, {long_date(period.day)}"


def render(period: BriefingPeriod, sections: list[BriefingSection], scope: str = GLOBAL) -> str:
    """A line from another scope than `scope` begins with that scope's name."""
    lines = [f"# {title_of(period, scope)}"]
    for section in sections:
        more = f" ({section.left_out:,} more not shown)" if section.left_out else ""
        lines += ["", f"## {section.title}{more}", ""]
        for item in section.items:
            label = "" if item.scope == scope else f"[{item.scope}] "
            lines.append(one_line(f"- {label}{item.text} ({', '.join(map(str, item.citations))})"))
    return "\n".join(lines if sections else [*lines, "", "Nothing to report."]) + "\n"

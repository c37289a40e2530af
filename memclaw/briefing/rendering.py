"""Orders a briefing's sections, keeps each short, and writes them as markdown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from memclaw.briefing.items import MIDNIGHT, MORNING, Item, Period, one_line
from memclaw.core.scopes import GLOBAL
from memclaw.language.english.months import long_date

# Each section's title, and the most lines that one scope gives it.
_SECTIONS = {
    "upcoming": ("Coming up", 15),
    "projects": ("Project status", 6),
    "activity": ("Recent activity", 8),
    "mail": ("Mail", 6),
    "flagged": ("Needs a look", 8),
    "connections": ("Possibly connected", 3),
}
_ORDER = {
    MORNING: tuple(_SECTIONS),
    MIDNIGHT: ("activity", "projects", "mail", "upcoming", "flagged", "connections"),
}


class Section(NamedTuple):
    name: str
    title: str
    items: tuple[Item, ...]
    left_out: int

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"items": [item.to_dict() for item in self.items]}


def sections_of(kind: str, scope: str, found: Mapping[str, Iterable[Item]]) -> list[Section]:
    sections = []
    for name in _ORDER[kind]:
        title, most = _SECTIONS[name]
        # The same invitation often lies in two calendars.
        distinct: dict[str, Item] = {}
        for item in sorted(found.get(name, ()), key=lambda item: item.order):
            distinct.setdefault(item.text, item)
        if items := tuple(item._replace(scope=scope) for item in list(distinct.values())[:most]):
            sections.append(Section(name, title, items, len(distinct) - len(items)))
    return sections


def joined(kind: str, sections: list[Section]) -> list[Section]:
    """The sections of several scopes as one briefing. Only the agenda mixes their lines."""
    merged = []
    for name in _ORDER[kind]:
        if alike := [section for section in sections if section.name == name]:
            items = [item for section in alike for item in section.items]
            if name == "upcoming":
                items.sort(key=lambda item: item.order)
            left_out = sum(section.left_out for section in alike)
            merged.append(Section(name, alike[0].title, tuple(items), left_out))
    return merged


def title_of(period: Period, scope: str = GLOBAL) -> str:
    owner = "" if scope == GLOBAL else f" for {one_line(scope)}"
    return f"{period.kind.title()} briefing{owner}, {long_date(period.day)}"


def render(period: Period, sections: list[Section], scope: str = GLOBAL) -> str:
    """A line from another scope than `scope` begins with that scope's name."""
    lines = [f"# {title_of(period, scope)}"]
    for section in sections:
        more = f" ({section.left_out:,} more not shown)" if section.left_out else ""
        lines += ["", f"## {section.title}{more}", ""]
        for item in section.items:
            label = "" if item.scope == scope else f"[{item.scope}] "
            lines.append(one_line(f"- {label}{item.text} ({', '.join(map(str, item.citations))})"))
    return "\n".join(lines if sections else [*lines, "", "Nothing to report."]) + "\n"

"""Coming events and open tasks from .ics files."""

from __future__ import annotations

import re
import warnings as python_warnings
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any

import icalendar
import recurring_ical_events

from memclaw.briefing.items import (
    ONE_DAY,
    BriefingItem,
    BriefingPeriod,
    SourceLine,
    counted,
    shortened,
)
from memclaw.core.errors import FileError, describe_problem
from memclaw.core.model import localize
from memclaw.core.records import NamedTuple
from memclaw.text.encoding import read_text

MAX_FILES = 5000

# The parser forgets lines, so each event is told its own; occurrences inherit it.
_LINE = "X-MEMCLAW-LINE"
_KINDS = ("VEVENT", "VTODO")
_EXPORT_AGAIN = "Export the calendar again as iCalendar (.ics)."


class _Occurrence(NamedTuple):
    """An all-day one runs from midnight to midnight. The end is excluded."""

    start: datetime
    end: datetime
    is_all_day: bool
    title: str
    line: int

    @property
    def last_day(self) -> date:
        return max(self.start, self.end - timedelta(seconds=1)).date()


def calendar_items(
    path: Path, shown_as: str, period: BriefingPeriod, zone: tzinfo | None, warnings: list[str]
) -> Iterator[BriefingItem]:
    files = {shown_as: path}
    if path.is_dir():
        found = sorted(p for p in path.rglob("*.[iI][cC][sS]") if not p.name.startswith("."))
        files = {
            f"{shown_as.rstrip('/')}/{p.relative_to(path).as_posix()}": p for p in found[:MAX_FILES]
        }
        if not 0 < len(found) <= MAX_FILES:
            problem = f"holds {len(found):,} .ics files, and 1 to {MAX_FILES:,} are read"
            warnings.append(describe_problem(shown_as, problem, fix="Check briefing.calendars."))
    for name, file in files.items():
        try:
            for calendar in _parse(read_text(file, name).text, name):
                yield from _items(calendar, name, period, zone, warnings)
        except FileError as error:
            warnings.append(str(error))


def _parse(text: str, name: str) -> list[Any]:
    """icalendar refuses text around a calendar and a space after a date, and takes a file that is
    cut short for an empty one. The pass that numbers the events sees to those.
    """
    lines, depth = [], 0
    for number, line in enumerate(text.split("\n"), 1):
        mark = line.strip().upper()
        depth += (mark == "BEGIN:VCALENDAR") - (mark == "END:VCALENDAR")
        if re.fullmatch(r"(?:BEGIN|END):V[A-Z]+", mark):
            lines += [mark] if depth or mark == "END:VCALENDAR" else []
            lines += [f"{_LINE}:{number}"] * (mark[6:] in _KINDS and mark.startswith("BEGIN"))
        elif depth and line:
            is_text = re.match(r"(?i)\s|summary|location|description", line)
            lines.append(line if is_text else line.rstrip())
    if depth or not lines:
        problem = "the calendar is cut short" if depth else "not a calendar (no BEGIN:VCALENDAR)"
        raise FileError(name, problem, fix=_EXPORT_AGAIN)
    try:
        with python_warnings.catch_warnings(action="ignore"):
            return list(icalendar.Calendar.from_ical("\n".join(lines) + "\n", multiple=True))
    except Exception as error:  # the parser raises many kinds on bad input
        problem = f"not a valid calendar ({shortened(str(error), 100)})"
        raise FileError(name, problem, fix=_EXPORT_AGAIN) from error


def _items(
    calendar: Any, name: str, period: BriefingPeriod, zone: tzinfo | None, warnings: list[str]
) -> Iterator[BriefingItem]:
    if str(calendar.get("METHOD", "")).upper() == "CANCEL":
        return
    all_series: dict[str, list[Any]] = {}
    for part in calendar.subcomponents:
        if part.name == "VEVENT" or (part.name == "VTODO" and "DUE" in part):
            all_series.setdefault(str(part.setdefault("UID", part[_LINE])), []).append(part)
    for series in all_series.values():
        line = int(series[0][_LINE])
        try:
            found = sorted(_occurrences(calendar, series, period, zone))
        except Exception as error:  # one bad event must not cost the others
            problem = f"this event is left out ({shortened(str(error), 100)})"
            warnings.append(describe_problem(name, problem, fix="Correct it.", line=line))
            continue
        if found and (unknown := _unknown_zone(series[0])):
            problem = f"the zone {shortened(unknown, 60)!r} is unknown, so yours is assumed"
            fix = "Use a name such as Europe/Berlin."
            warnings.append(describe_problem(name, problem, fix=fix, line=line))
        repeats: dict[int, list[_Occurrence]] = {}
        for occurrence in found:
            repeats.setdefault(occurrence.line, []).append(occurrence)
        yield from (_item(alike, name, period) for alike in repeats.values())


def _occurrences(
    calendar: Any, series: list[Any], period: BriefingPeriod, zone: tzinfo | None
) -> Iterator[_Occurrence]:
    alone = icalendar.Calendar()
    if "X-WR-TIMEZONE" in calendar:
        alone["X-WR-TIMEZONE"] = calendar["X-WR-TIMEZONE"]
    for part in series:
        _check(part)
        alone.add_component(part)
    # Two more days on each side cover any difference between zones.
    window = (period.first_ahead - 2 * ONE_DAY, period.last_ahead + 3 * ONE_DAY)
    for part in recurring_ical_events.of(alone, components=_KINDS).between(*window):
        if str(part.get("STATUS", "")).upper() in ("CANCELLED", "COMPLETED") or "COMPLETED" in part:
            continue
        keys = ("DUE", "DUE") if part.name == "VTODO" else ("DTSTART", "DTEND")
        start, end = (part[key].dt for key in keys)
        is_all_day = not isinstance(start, datetime)
        found = _Occurrence(
            _local(start, zone), _local(end, zone), is_all_day, _title(part), int(part[_LINE])
        )
        if found.start.date() <= period.last_ahead and found.last_day >= period.first_ahead:
            yield found


def _check(part: Any) -> None:
    for key, cause in part.errors:
        if key in ("DTSTART", "DTEND", "DUE", "RRULE", "EXDATE", "RECURRENCE-ID"):
            raise ValueError(f"{key}: {cause}")
    if part.name == "VEVENT" and "DTSTART" not in part:
        raise ValueError("it has no DTSTART")
    if re.search("SECONDLY|MINUTELY", str(part.get("RRULE", "")).upper()):
        raise ValueError("it repeats more often than hourly")


def _unknown_zone(part: Any) -> str:
    start = part.get("DTSTART") or part["DUE"]
    is_floating = isinstance(start.dt, datetime) and start.dt.tzinfo is None
    return str(start.params.get("TZID", "")) if is_floating else ""


def _local(when: date, zone: tzinfo | None) -> datetime:
    return localize(when if isinstance(when, datetime) else datetime.combine(when, time()), zone)


def _title(part: Any) -> str:
    if str(part.get("CLASS", "")).upper() in ("PRIVATE", "CONFIDENTIAL"):
        return "Private event"
    title = shortened(str(part.get("SUMMARY", "")), 120) or "Untitled event"
    # The query of a meeting link often holds its passcode.
    place = shortened(re.sub(r"(://[^\s?]*)\S*", r"\1", str(part.get("LOCATION", ""))), 60)
    return ("Due: " if part.name == "VTODO" else "") + title + (f", at {place}" if place else "")


def _item(alike: list[_Occurrence], name: str, period: BriefingPeriod) -> BriefingItem:
    first = alike[0]
    day = first.start.date()
    when = period.name_of(day) if first.is_all_day else period.time_of(first.start)
    if first.last_day > day:
        end = period.name_of(first.last_day) if first.is_all_day else period.time_of(first.end)
        when += f" to {end}"
    elif not first.is_all_day and first.end > first.start:
        when += f"–{first.end:%H:%M}"
    again = ""
    if len(alike) > 1:
        last = period.name_of(alike[-1].start.date())
        again = f"; {counted(len(alike) - 1, 'more time')} by {last}"
        again = f"; again {last}" if len(alike) == 2 else again
    order = (day.toordinal(), first.start.hour * 60 + first.start.minute)
    return BriefingItem(f"{when}: {first.title}{again}", (SourceLine(name, first.line),), order)

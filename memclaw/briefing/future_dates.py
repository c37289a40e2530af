"""Finds the days that a sentence looks forward to. A query's dates look back, so differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from memclaw.language.english.months import MONTHS, WEEKDAY_NAMES
from memclaw.store.timestamps import parse_timestamp

_MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?:,? (?P<year>(?:19|2\d)\d\d)\b)?"
_NAMED = (
    re.compile(rf"(?i)(?<![\w.:-]){_DAY}\.? (?:of )?(?P<month>{_MONTH})\b{_YEAR}"),
    re.compile(rf"(?i)\b(?P<month>{_MONTH})\.? (?:the )?{_DAY}\b(?![:.,]\d){_YEAR}"),
    re.compile(r"(?:(?P<year>\d{4})年)?(?P<month>\d\d?)月(?P<day>\d\d?)日"),
)
# A date inside a path or a file name is no appointment.
_NUMERIC = re.compile(
    r"(?<![\w/.=-])(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?([./])\d\d?\2\d{4})(?=T\d|(?![\w/-]|\.\w))"
)
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "ten": 10}
_RELATIVE = re.compile(
    r"(?i)\b(?:(?P<after>day after )?tomorrow"
    rf"|(?P<which>on|by|before|until|due|this|next) (?P<weekday>{'|'.join(WEEKDAY_NAMES)})"
    r"(?P<next_week> next week)?"
    rf"|in (?P<count>\d\d?|{'|'.join(_COUNTS)}) (?P<unit>day|week)s?)\b"
)


class Mention(NamedTuple):
    day: date
    start: int
    has_year: bool = False
    is_relative: bool = False


def days_named(text: str, written: date) -> list[Mention]:
    """A day without a year is the next such day. "Friday" counts only where no date is given."""
    named = [*_numeric(text), *_with_month(text, written)]
    return sorted(named or _relative(text, written))


def next_anniversary(month: int, day: int, since: date) -> date | None:
    for year in range(since.year, since.year + 9):  # 29 February can be eight years off
        try:
            if (found := date(year, month, day)) >= since:
                return found
        except ValueError:
            continue
    return None


def _numeric(text: str) -> Iterator[Mention]:
    for found in _NUMERIC.finditer(text):
        if (stamp := parse_timestamp(found[0])) and not stamp.doubt:
            yield Mention(stamp.when.date(), found.start(), has_year=True)


def _with_month(text: str, written: date) -> Iterator[Mention]:
    for found in (each for pattern in _NAMED for each in pattern.finditer(text)):
        if found["month"] in ("may", "march", "mar"):  # in lower case they are verbs
            continue
        month, day = MONTHS.get(found["month"].lower()) or int(found["month"]), int(found["day"])
        if not found["year"]:
            if coming := next_anniversary(month, day, written):
                yield Mention(coming, found.start())
        elif stamp := parse_timestamp(f"{found['year']}-{month}-{day}"):
            yield Mention(stamp.when.date(), found.start(), has_year=True)


def _relative(text: str, written: date) -> Iterator[Mention]:
    for found in _RELATIVE.finditer(text):
        if found["weekday"]:
            days = WEEKDAY_NAMES.index(found["weekday"].lower()) - written.weekday()
            is_next_week = found["next_week"] or found["which"].lower() == "next"
            days += 7 if is_next_week or days < 0 else 0
        elif found["unit"]:
            count = _COUNTS.get(found["count"].lower()) or int(found["count"])
            days = count * (7 if found["unit"].lower() == "week" else 1)
        else:
            days = 2 if found["after"] else 1
        yield Mention(written + timedelta(days), found.start(), is_relative=True)

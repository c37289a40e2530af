"""Finds the phrases that say when, looking back as a query does or ahead as a promise does.

The rules read words, not regular expressions, which would take milliseconds to compile. Each
looks a bounded number of words ahead, so the time is linear in the text.
"""

import re
from datetime import date, timedelta

from memclaw.language import DatePhrase
from memclaw.language.english.date_names import (
    COUNT_WORDS,
    ONE_DAY,
    ORDINALS,
    QUARTERS,
    SEASON_STARTS,
    THIRDS,
    UNIT_DAYS,
    Period,
    Words,
    around,
    calendar_unit,
    day_number,
    next_anniversary,
    read_count,
    read_day,
    read_named,
    read_year,
    shift,
    unit_of,
    weekday_until,
)
from memclaw.language.english.months import MONTH_NAMES, MONTHS, WEEKDAYS

_CALENDAR_UNITS = ("week", "weekend", "month", "quarter", "year")
_TIMES_OF_DAY = ("morning", "afternoon", "evening")
_WITHIN = ("in", "during", "throughout")
_BEFORE_A_COMING_WEEKDAY = ("on", "by", "before", "until", "due", "this", "next")
_CJK_DAY = r"(?:(\d{4})年)?(\d\d?)月(\d\d?)日"
_UNTIL = ("to", "until", "till", "through", "-", "–")

_NAMES = (*MONTHS, *WEEKDAYS, *SEASON_STARTS, *QUARTERS, "today", "tonight", "yesterday")
# Every phrase holds one of these, or a year.
_KEY_WORDS = frozenset(
    (*_NAMES, *_CALENDAR_UNITS, *_TIMES_OF_DAY, "ago", "last", "past", "previous")
)
_OPENING_WORDS = frozenset((
    *_NAMES, *_WITHIN, *COUNT_WORDS, *ORDINALS, *THIRDS, "between", "day", "final", "from", "last",
    "month", "on", "over", "past", "previous", "prior", "since", "the", "this", "week", "weekend",
    "tomorrow", *_BEFORE_A_COMING_WEEKDAY,
))  # fmt: skip
_BLANK_PUNCTUATION = bytes(code if chr(code).isalnum() else 32 for code in range(128)).ljust(256)


def find_date_phrase(text: str, today: date, future: bool = False) -> DatePhrase | None:
    """The phrase that covers the fewest days; of equals, the first that names its date."""
    phrases = find_date_phrases(text, today, future)
    return min(phrases, key=lambda each: (each.last - each.first, each.relative), default=None)


def find_date_phrases(text: str, today: date, future: bool = False) -> list[DatePhrase]:
    """Every phrase, in the order of the text.

    "8 May" and "on Friday" are the latest such day, or with `future` the next. Looking ahead, only
    days are read: not months or seasons, and each end of a range on its own.
    """
    if not (future or _could_hold_date(text)):
        return []
    words, read = Words(text), _read_coming if future else _read_phrase
    found = _cjk_days(text, today) if future and not text.isascii() else []
    resume = 0
    for at, word in enumerate(words.lowered):
        if at < resume or not (word in _OPENING_WORDS or word[0].isdigit()):
            continue
        try:
            period = read(words, at, today)
        except (ValueError, OverflowError):  # 31 February, or a day before year 1
            continue
        if period:
            resume = period.end
            if future or words[at - 1] != "next":
                start, stop = words.span(at, period.end)
                days = (period.first, period.last, period.relative)
                found.append(DatePhrase(text[start:stop], (start, stop), *days))
    return sorted(found, key=lambda each: each.span)


def _cjk_days(text: str, today: date) -> list[DatePhrase]:
    """These stand in running text without spaces, so they are no words."""
    found = []
    for match in re.finditer(_CJK_DAY, text):
        year, month, day_of_month = (int(group or 0) for group in match.groups())
        day = next_anniversary(month, day_of_month, date(year, 1, 1) if year else today)
        if day and year in (0, day.year):
            found.append(DatePhrase(match[0], match.span(), day, day, False))
    return found


def _read_coming(words: Words, at: int, today: date) -> Period | None:
    if named := read_day(words, at, today, future=True):
        return named
    if words[at] == "in" and (count := read_count(words, at + 1)):
        unit_at, least, most = count
        if not (unit := unit_of(words[unit_at])):
            return None
        days = shift(today, least, unit), shift(today, most, unit)
        days = days if unit in UNIT_DAYS else around(today, least, most, unit)
        return Period(unit_at + 1, *days, relative=True)
    if words[at] == "tomorrow":
        end, days_off = at + 1, 1
    elif (words[at], words[at + 1], words[at + 2]) == ("day", "after", "tomorrow"):
        end, days_off = at + 3, 2
    elif words[at] in _BEFORE_A_COMING_WEEKDAY and _is_weekday(words[at + 1]):
        if read_day(words, at + 1, today, future=True):
            return None  # "on Friday, 8 May" is read from its weekday on
        end = at + (4 if (words[at + 2], words[at + 3]) == ("next", "week") else 2)
        days_off = WEEKDAYS[words[at + 1]] - today.weekday()
        days_off += 7 * (days_off < 0 or words[at] == "next" or end > at + 2)
    else:
        return None
    day = today + timedelta(days_off)
    return Period(end, day, day, relative=True)


def _is_weekday(word: str) -> bool:
    return word in WEEKDAYS and word not in ("sat", "sun")


def _could_hold_date(text: str) -> bool:
    plain = text.encode("ascii", "replace").translate(_BLANK_PUNCTUATION).lower().decode()
    return "19" in plain or "20" in plain or not _KEY_WORDS.isdisjoint(plain.split())


def _read_phrase(words: Words, at: int, today: date) -> Period | None:
    word = words[at]
    if word in ("between", "from"):
        return _read_range(words, at, today) or _read_from_month(words, at, today)
    if word == "since":
        start = _read_point(words, at + 1, today, expected=True)
        if start is None or start.first > today:
            return None
        return Period(start.end, start.first, today, relative=start.relative)
    if word in _WITHIN and words[at + 1] not in WEEKDAYS:
        period = read_named(words, at + 1, today, expected=True)
        # "in" is left out before a phrase that stands alone, such as "October 2023".
        if period and not read_named(words, at + 1, today, expected=False):
            return period
    if word in ("on", "over", "during") and words[at + 1] == "the" and words[at + 2] == "weekend":
        if words[at + 3] in ("before", "after", "of"):
            return None
        saturday = weekday_until(today, 5)
        return Period(at + 3, saturday, saturday + ONE_DAY, relative=True)
    if word == "on" and not _read_point(words, at + 1, today, expected=False):
        return _read_weekday(words, at + 1, today, expected=True)
    return _read_point(words, at, today, expected=False)


def _read_from_month(words: Words, at: int, today: date) -> Period | None:
    """Read "notes from October", but not "a mail from April", who may be a person."""
    name = words[at + 1]
    if words[at] != "from" or name not in MONTH_NAMES or name in ("april", "may", "june"):
        return None
    period = read_named(words, at + 1, today, expected=True)
    return period if period and period.end == at + 2 else None


def _read_range(words: Words, at: int, today: date) -> Period | None:
    joins = ("and",) if words[at] == "between" else _UNTIL
    start = _read_point(words, at + 1, today, expected=True)
    join_at = start.end if start else words.skip(at + 1, "the") + 1
    if words[join_at] not in joins:
        return None
    stop = _read_point(words, join_at + 1, today, expected=True)
    if stop is None:
        return _read_closing_day(words, join_at + 1, start, today) if start else None
    if start is None:  # "between 8 and 10 May"
        day = day_number(words[join_at - 1])
        if day is None or stop.relative or stop.first != stop.last or day > stop.last.day:
            return None
        return Period(stop.end, stop.first.replace(day=day), stop.last)
    # An end that names no year or week takes it from the other end.
    if stop.cycle:
        next_round = shift(start.first, 1, "week" if stop.cycle == 7 else "year")
        if start.cycle or next_round <= today:
            stop = _read_point(words, join_at + 1, next_round - ONE_DAY, expected=True)
    elif start.cycle:
        start = _read_point(words, at + 1, stop.last, expected=True)
    if start is None or stop is None:
        return None
    first, last = min(start.first, stop.first), max(start.last, stop.last)
    return Period(stop.end, first, last, relative=start.relative and stop.relative)


def _read_closing_day(words: Words, at: int, start: Period, today: date) -> Period | None:
    """Read the "10, 2023" of "from May 8 to 10, 2023"."""
    first, day = start.first, day_number(words[at])
    if day is None or day <= first.day or first != start.last or start.relative:
        return None
    end, year = read_year(words, at + 1, today) or (at + 1, first.year)
    return Period(end, first.replace(year=year), first.replace(year=year, day=day))


def _read_point(words: Words, at: int, today: date, *, expected: bool) -> Period | None:
    return _read_offset(words, at, today) or _read_simple(words, at, today, expected=expected)


def _read_simple(words: Words, at: int, today: date, *, expected: bool) -> Period | None:
    return (
        read_named(words, at, today, expected=expected)
        or _read_weekday(words, at, today, expected=expected)
        or _read_recent(words, at, today)
        or _read_trailing(words, at, today)
        or _read_ago(words, at, today)
    )


def _read_offset(words: Words, at: int, today: date) -> Period | None:
    """Read "the week before X", "the Friday after X", "two days before X", "the week of X"."""
    unit_at, least, most = read_count(words, at) or (words.skip(at, "the"), 0, 0)
    name, direction = words[unit_at], words[unit_at + 1]
    unit = unit_of(name)
    if direction not in ("before", "after", "of"):
        return None
    if not (unit or name == "weekend" or name in WEEKDAYS):
        return None
    anchor = _read_simple(words, unit_at + 2, today, expected=True)
    if anchor is None:
        if (direction, words[unit_at + 2]) != ("before", "last") or name not in _CALENDAR_UNITS:
            return None
        days = calendar_unit(shift(today, -2, unit or "week"), name)
        return Period(unit_at + 3, *days, relative=True)

    sign, edge = (-1, anchor.first) if direction == "before" else (1, anchor.last)
    if direction == "of":
        if name not in ("week", "weekend") or anchor.first != anchor.last or most:
            return None
        first, last = calendar_unit(edge, name)
    elif unit and most:
        first, last = around(edge, sign * least, sign * most, unit)
    elif unit:
        first, last = sorted((edge + sign * ONE_DAY, shift(edge, sign, unit)))
    else:
        # A weekend before must end before the edge; one after must begin after it.
        reach = 7 if sign > 0 else -2 if name == "weekend" else -1
        first = weekday_until(edge + timedelta(reach), WEEKDAYS.get(name, 5))
        last = first + ONE_DAY if name == "weekend" else first
    return Period(anchor.end, first, last, relative=anchor.relative)


def _read_weekday(words: Words, at: int, today: date, *, expected: bool) -> Period | None:
    which = words[at] if words[at] in ("last", "this") else ""
    name_at = words.skip(at + 1, "past") if which else at
    name, end = words[name_at], name_at + 1
    if not _is_weekday(name):
        return None
    if which and words[end] == "of":
        return None  # "the last Friday of the month"
    week_at = words.skip(end, "of")
    cycle = 0
    if not which and words[week_at] in ("last", "this") and words[week_at + 1] == "week":
        week = shift(today, -(words[week_at] == "last"), "week")
        day, end = weekday_until(calendar_unit(week, "week")[1], WEEKDAYS[name]), week_at + 2
    elif which == "last" or name_at > at + 1:
        day = weekday_until(today - ONE_DAY, WEEKDAYS[name])
    elif which == "this":
        day = weekday_until(calendar_unit(today, "week")[1], WEEKDAYS[name])
    elif expected:
        day, cycle = weekday_until(today, WEEKDAYS[name]), 7
    else:
        return None
    return Period(end, day, day, relative=True, cycle=cycle)


def _read_recent(words: Words, at: int, today: date) -> Period | None:
    """Read today, yesterday, and this or the last calendar unit."""
    word, unit = words[at], words[at + 1]
    if word in ("today", "tonight", "yesterday"):
        day = today - ONE_DAY if word == "yesterday" else today
        return Period(at + (2 if unit in _TIMES_OF_DAY else 1), day, day, relative=True)
    if word == "this":
        if unit in _TIMES_OF_DAY:
            return Period(at + 2, today, today, relative=True)
        if unit in _CALENDAR_UNITS:
            return Period(at + 2, *calendar_unit(today, unit), relative=True)
    if word in ("last", "previous", "prior") and words[at + 2] != "of":
        if (word, unit) == ("last", "night"):
            return Period(at + 2, today - ONE_DAY, today - ONE_DAY, relative=True)
        if unit in _CALENDAR_UNITS:
            earlier = shift(today, -1, unit_of(unit) or "week")
            return Period(at + 2, *calendar_unit(earlier, unit), relative=True)
    return None


def _read_trailing(words: Words, at: int, today: date) -> Period | None:
    """Read a stretch that ends today: "the past 3 days", "past week", "in the last month"."""
    word_at = at + 1 if words[at] in ("the", "this") else at
    word = words[word_at]
    if word not in ("past", "last", "previous"):
        return None
    unit_at, _, count = read_count(words, word_at + 1) or (word_at + 1, 1, 1)
    name, end = words[unit_at], unit_at + 1
    if words[end] == "of":
        return None  # "the last two weeks of school"
    if (word, name) == ("past", "weekend"):
        return Period(end, *calendar_unit(shift(today, -1, "week"), name), relative=True)
    unit = unit_of(name)
    if unit_at == word_at + 1:
        within = words[at] == "the" and words[at - 1] in (*_WITHIN, "over", "within", "for")
        if word != "past" and not (word == "last" and within):
            return None
        if name != unit:
            count = 3  # "the past weeks"
    elif name in ("hour", "hours"):
        unit, count = "day", -(-count // 24)
    return Period(end, shift(today, -count, unit), today, relative=True) if unit else None


def _read_ago(words: Words, at: int, today: date) -> Period | None:
    count = read_count(words, at)
    if count is None or words[count[0] + 1] != "ago":
        return None
    if words[at - 1] in ("half", "hundred", "thousand") or (
        words[at - 1] == "," and words[at].isdigit() and len(words[at]) == 3
    ):
        return None  # only the tail of a number
    unit_at, least, most = count
    name = words[unit_at].removesuffix("s")
    if unit := unit_of(name):
        first, last = around(today, -least, -most, unit)
    elif name == "weekend" and least:
        first = calendar_unit(shift(today, -most, "week"), name)[0]
        last = calendar_unit(shift(today, -least, "week"), name)[1]
    elif name in ("hour", "minute"):
        # The time of day is unknown, so midnight may lie in between.
        per_day = 24 if name == "hour" else 24 * 60
        first, last = today + timedelta(-most // per_day), today - timedelta(least // per_day)
    else:
        return None
    return Period(unit_at + 2, first, min(last, today), relative=True)

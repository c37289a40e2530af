"""Reads named periods (dates, months, seasons, quarters and years), with the words, numbers and
calendar arithmetic that all date rules share.

Each rule reads from one position. `expected` says that the words before it, such as "since",
call for a date, so that a bare "October" or "2023" is one. An impossible date raises ValueError.
"""

import re
from datetime import date, timedelta
from typing import NamedTuple

from memclaw.language.english.months import MONTHS, WEEKDAYS
from memclaw.language.english.wordlists import word_list

ONE_DAY = timedelta(days=1)
UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14}
UNIT_MONTHS = {"month": 1, "quarter": 3, "year": 12}
SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
# How many days either way "two weeks ago" may be off.
_VAGUENESS = {"day": 0, "week": 3, "fortnight": 3, "month": 15, "quarter": 45, "year": 182}

_SMALL_NUMBERS = {
    "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8,
    "nine": 9, "ten": 10, "eleven": 11, "twelve": 12, "thirteen": 13, "fourteen": 14,
    "fifteen": 15, "sixteen": 16, "seventeen": 17, "eighteen": 18, "nineteen": 19,
}  # fmt: skip
_TENS = {
    "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50,
    "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90,
}  # fmt: skip
_VAGUE_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
COUNT_WORDS = frozenset(("a", "an", *_SMALL_NUMBERS, *_TENS, *_VAGUE_COUNTS))

# Versions, ports and numeric dates stay whole; a hyphen that joins words counts as a space.
_WORD = r"\d\w*(?:[./:-]\d\w*)*|\w+(?:[./:]\d\w*)*|(?<!\w)-|-(?!\w)|[^\s-]"

QUARTERS = {"q1": 1, "q2": 2, "q3": 3, "q4": 4}
ORDINALS = {"first": 1, "1st": 1, "second": 2, "2nd": 2, "third": 3, "3rd": 3, "fourth": 4}
# Which third of a month or a year.
THIRDS = {"early": 0, "beginning": 0, "start": 0, "mid": 1, "middle": 1, "late": 2, "end": 2}

_VERBS = ("may", "march", "mar")
_GIVEN_NAMES = ("jan", "april", "may", "june", "august")
_DATE_PREPOSITIONS = ("on", "since", "from", "between", "until", "before", "after", "by", "dated")
_VERSION_WORDS = ("version", "ver", "v", "build", "port", "ports", "firmware")


class Words:
    """A text's lower-case words and punctuation marks; any position outside it holds ""."""

    def __init__(self, text: str) -> None:
        self._matches = list(re.finditer(_WORD, text))
        self.lowered = [match[0].lower() for match in self._matches]

    def __getitem__(self, at: int) -> str:
        return self.lowered[at] if 0 <= at < len(self.lowered) else ""

    def skip(self, at: int, *optional: str) -> int:
        """The position after those of the optional words that stand at `at`, in this order."""
        for word in optional:
            if self[at] == word:
                at += 1
        return at

    def is_title_case(self, at: int) -> bool:
        return self._matches[at][0].istitle()

    def is_in_name(self, at: int) -> bool:
        """Whether the word is part of a path, a file name or an assignment."""
        word = self._matches[at]
        before = word.string[word.start() - 1 : word.start()]
        after = word.string[word.end() : word.end() + 2]
        has_time = word[0][10:11] in ("T", "t")  # its zone may follow a hyphen
        is_continued = after[:1] in ("/", "-") or (after[:1] == "." and after[1:].isalnum())
        return before in ("/", ".", "=", "-") or (is_continued and not has_time)

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self._matches[start].start(), self._matches[end - 1].end()


class Period(NamedTuple):
    """The days, both inclusive, named by the words before position `end`.

    `cycle` is the number of days after which the words fit again: 7 for "Tuesday", 365 for
    "October", and 0 if they fit only once.
    """

    end: int
    first: date
    last: date
    relative: bool = False
    cycle: int = 0


def number(word: str) -> int | None:
    return int(word) if len(word) <= 4 and word.isascii() and word.isdigit() else None


def read_count(words: Words, at: int) -> tuple[int, int, int] | None:
    """The end, least and most of "3", "2-3", "twenty-one", "a" or "a couple of"."""
    word = words[at]
    after_article = words.skip(at, "a")
    if vague := _VAGUE_COUNTS.get(words[after_article]):
        return words.skip(after_article + 1, "of"), *vague
    if word in ("a", "an"):
        return at + 1, 1, 1
    if word in _TENS:
        ones = _SMALL_NUMBERS.get(words[at + 1], 0)
        return at + (2 if ones else 1), _TENS[word] + ones, _TENS[word] + ones
    if word in _SMALL_NUMBERS:
        return at + 1, _SMALL_NUMBERS[word], _SMALL_NUMBERS[word]
    low, _, high = word.partition("-")
    least, most = number(low), number(high or low)
    if least is None or most is None or least > most:
        return None
    return at + 1, least, most


def unit_of(word: str) -> str | None:
    unit = word.removesuffix("s")
    return unit if unit in UNIT_DAYS or unit in UNIT_MONTHS else None


def months_from(year: int, month: int, count: int = 1) -> tuple[date, date]:
    """The first and last day of `count` months; `month` may run over into other years."""
    start = year * 12 + month - 1
    stop = start + count
    return date(start // 12, start % 12 + 1, 1), date(stop // 12, stop % 12 + 1, 1) - ONE_DAY


def shift(day: date, count: int, unit: str) -> date:
    if unit in UNIT_DAYS:
        return day + timedelta(count * UNIT_DAYS[unit])
    _, month_end = months_from(day.year, day.month + count * UNIT_MONTHS[unit])
    return month_end.replace(day=min(day.day, month_end.day))


def around(day: date, one_count: int, other_count: int, unit: str) -> tuple[date, date]:
    first, last = sorted((shift(day, one_count, unit), shift(day, other_count, unit)))
    return first - timedelta(_VAGUENESS[unit]), last + timedelta(_VAGUENESS[unit])


def calendar_unit(day: date, unit: str) -> tuple[date, date]:
    """The week (from Monday), its weekend, or the month, quarter or year that holds `day`."""
    if unit in UNIT_MONTHS:
        length = UNIT_MONTHS[unit]
        return months_from(day.year, day.month - (day.month - 1) % length, length)
    sunday = day + timedelta(6 - day.weekday())
    return sunday - timedelta(1 if unit == "weekend" else 6), sunday


def weekday_until(day: date, weekday: int) -> date:
    """The latest such weekday on or before `day`."""
    return day - timedelta((day.weekday() - weekday) % 7)


def read_named(words: Words, at: int, today: date, *, expected: bool) -> Period | None:
    return (
        read_day(words, at, today)
        or _read_part(words, at, today)
        or _read_months(words, at, today, expected=expected)
        or (_read_bare_year(words, at, today) if expected else None)
    )


def day_number(word: str) -> int | None:
    day = number(word[:-2] if word.endswith(("st", "nd", "rd", "th")) else word)
    return day if day and day <= 31 else None


def _is_measure(word: str) -> bool:
    return word in word_list("date_measures") or (word.endswith("s") and unit_of(word) is not None)


def _year_number(words: Words, at: int) -> int | None:
    year = number(words[at])
    return year if year and 1900 <= year <= 2099 and not _is_measure(words[at + 1]) else None


def read_year(words: Words, at: int, today: date) -> tuple[int, int] | None:
    """The end and value of a year that follows a day, month or season."""
    at = words.skip(at, ",", "of")
    if words[at] in ("last", "this") and words[at + 1] == "year":
        return at + 2, today.year - (words[at] == "last")
    year = _year_number(words, at)
    return (at + 1, year) if year else None


def _after_month(words: Words, at: int) -> int:
    abbreviated = len(words[at]) <= 4 and words[at] not in ("may", "june", "july")
    return words.skip(at + 1, ".") if abbreviated else at + 1


def _may_be_verb(words: Words, month_at: int, end: int) -> bool:
    if words[month_at] not in _VERBS or words.is_title_case(month_at):
        return False
    if words[month_at] != "may" and words[month_at - 1] in ("in", "since", "during", "of"):
        return False
    return words[end].isalnum() and words[end] not in word_list("date_followers")


def next_anniversary(month: int, day: int, since: date) -> date | None:
    for year in range(since.year, since.year + 9):  # 29 February can be eight years off
        try:
            if (found := date(year, month, day)) >= since:
                return found
        except ValueError:
            continue
    return None


def read_day(words: Words, at: int, today: date, *, future: bool = False) -> Period | None:
    start = words.skip(at + 1, ",") if words[at] in WEEKDAYS else at
    previous = words[at - 2 if words[at - 1] == ":" else at - 1]
    if day := _numeric_day(words[start], previous, future):
        # A date inside a path or a file name is no appointment.
        return None if future and words.is_in_name(start) else Period(start + 1, day, day)

    if words[start] in MONTHS:
        month_at, day_at = start, words.skip(_after_month(words, start), "the")
        end = year_at = day_at + 1
    else:
        day_at = words.skip(start, "the")
        month_at = words.skip(day_at + 1, *((".", "of") if future else ("of",)))
        end, year_at = month_at + 1, _after_month(words, month_at)
    low, _, high = words[day_at].partition("-")
    month, first, last = MONTHS.get(words[month_at]), day_number(low), day_number(high or low)
    if not (month and first and last) or first > last:
        return None
    if dated := read_year(words, year_at, today):
        end, year = dated
        return Period(end, date(year, month, first), date(year, month, last))

    introduced = words[at - 1] in _DATE_PREPOSITIONS and words[end] not in ("be", "have", "not")
    is_amount = _is_measure(words[end]) and not (future and (introduced or day_at < month_at))
    if is_amount or (not introduced and _may_be_verb(words, month_at, end)):
        return None
    if future:
        coming = next_anniversary(month, last, today)
        return Period(end, coming.replace(day=first), coming, cycle=365) if coming else None
    year = today.year - ((month, first) > (today.month, today.day))
    if (month, last) == (2, 29):
        while months_from(year, 2)[1].day != 29:
            year -= 1
    return Period(end, date(year, month, first), date(year, month, last), cycle=365)


def _numeric_day(word: str, previous: str, future: bool) -> date | None:
    if len(word) < 8 or not word[0].isdigit() or previous in _VERSION_WORDS:
        return None
    if word[10:11] == "t":
        word = word[:10]
    separator = next((mark for mark in "-/." if mark in word), "-")
    fields = word.split(separator)
    numbers = [value for field in fields if (value := number(field))]
    if len(fields) != 3 or len(numbers) != 3:
        return None
    is_date = previous in _DATE_PREPOSITIONS or (future and len(fields[2]) == 4)
    if separator == "." and len(word) != 10 and not is_date:
        return None  # 2023.1.2 is more often a version
    if len(fields[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers
        if separator != "." and day <= 12:
            if month <= 12 and month != day:
                return None  # day and month could be swapped
            day, month = month, day
    return date(year, month, day) if 1900 <= year <= 2099 else None


def _read_months(words: Words, at: int, today: date, *, expected: bool) -> Period | None:
    """A month, season or quarter, with a year, with "last" or "this", or bare."""
    which = words[at] if words[at] in ("last", "this") else ""
    name_at = words.skip(at + 1, "past") if which else at
    if name_at > at + 1:
        which = "last"
    name, end = words[name_at], name_at + 1
    year_at = end
    if name in MONTHS:
        if day_number(words[at - 2 if words[at - 1] == "of" else at - 1]) and not which:
            return None  # the rest of a day that was refused, such as 31 February
        month, length, year_at = MONTHS[name], 1, _after_month(words, name_at)
    elif name in SEASON_STARTS:
        month, length = SEASON_STARTS[name], 3
    elif name in QUARTERS:
        month, length = QUARTERS[name] * 3 - 2, 3
    elif name in ORDINALS and words[end] == "quarter":
        month, length = ORDINALS[name] * 3 - 2, 3
        end = year_at = end + 1
    else:
        return None

    if dated := read_year(words, year_at, today):
        end, year = dated
        # A winter belongs to the year of its January.
        return Period(end, *months_from(year - (name == "winter"), month, length))
    if not (which or expected) or (name in MONTHS and _may_be_verb(words, name_at, end)):
        return None
    if name in _GIVEN_NAMES and words[end] in ("'", "’") and words[end + 1] == "s":
        return None
    if name in ORDINALS or (name == "spring" and not which and words[end].isalpha()):
        return None  # a game's first quarter; "in Spring Boot"

    year = today.year - (month > today.month)
    is_over = months_from(year, month, length)[1] < today
    if which == "last" and not is_over:
        year -= 1
    elif which == "this" and name != "winter":
        year = today.year
    days = months_from(year, month, length)
    return Period(end, *days, relative=name in SEASON_STARTS, cycle=0 if which else 365)


def _read_bare_year(words: Words, at: int, today: date) -> Period | None:
    year = _year_number(words, at)
    if year is None or year > today.year + 10:  # 2048 is more often a size
        return None
    if words[at + 1] in QUARTERS:
        return Period(at + 2, *months_from(year, QUARTERS[words[at + 1]] * 3 - 2, 3))
    return Period(at + 1, *months_from(year, 1, 12))


def _read_part(words: Words, at: int, today: date) -> Period | None:
    """Part of a month or year: "mid-May", "the end of 2023", "the last week of August"."""
    at = words.skip(at, "the")
    word, unit = words[at], words[at + 1]
    if word in THIRDS:
        if word in ("start", "end") and unit != "of":
            return None
        whole_at = words.skip(words.skip(at + 1, "of"), "in")
    elif (word in ORDINALS or word in ("last", "final")) and unit in ("week", "weekend", "day"):
        if words[at + 2] not in ("of", "in"):
            return None
        whole_at = at + 3
    else:
        return None
    months = _read_months(words, whole_at, today, expected=True)
    whole = months or _read_bare_year(words, whole_at, today)
    if whole is None:
        return None
    if word in THIRDS:
        first, last = _third(whole, THIRDS[word])
    else:
        first, last = _nth(whole, ORDINALS.get(word), unit)
    return whole._replace(first=first, last=last)


def _third(whole: Period, index: int) -> tuple[date, date]:
    start = whole.first
    months = (whole.last.month - start.month) % 12 + 1
    if months > 1:
        return months_from(start.year, start.month + index * months // 3, months // 3)
    first = start + timedelta(10 * index)
    return first, whole.last if index == 2 else first + timedelta(9)


def _nth(whole: Period, ordinal: int | None, unit: str) -> tuple[date, date]:
    """The nth day, week or weekend of a period, or the last one if `ordinal` is None."""
    length = 1 if unit == "day" else 7
    if ordinal is None:
        first = whole.last - timedelta(length - 1)
    else:
        first = whole.first + timedelta(length * (ordinal - 1))
    if unit == "weekend":
        saturday = first + timedelta((5 - first.weekday()) % 7)
        return saturday, saturday + timedelta(1)
    return first, first + timedelta(length - 1)

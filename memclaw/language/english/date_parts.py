"""What the date rules share: a text's words, numbers, and calendar arithmetic."""

import re
from datetime import date, timedelta
from typing import NamedTuple

ONE_DAY = timedelta(days=1)
UNIT_DAYS = {"day": 1, "week": 7, "fortnight": 14}
UNIT_MONTHS = {"month": 1, "quarter": 3, "year": 12}
SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}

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

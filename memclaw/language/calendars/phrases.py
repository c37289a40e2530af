"""Finds the phrase that says when, looking back as a query does, by a language's calendar.

Each rule reads a bounded number of tokens from one position, so the time is linear in the text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cached_property

from memclaw.core.records import NamedTuple
from memclaw.language import DatePhrase
from memclaw.language.calendars.tables import Calendar, Found
from memclaw.language.calendars.tokens import tokens_in
from memclaw.language.english.date_names import (
    ONE_DAY,
    around,
    calendar_unit,
    months_from,
    shift,
    weekday_until,
)

BUDDHIST_ERA = 543
# A month or a year further back is more often a question's topic than the time of a note.
_RECENT_YEARS = 10
_ASKING_SECTIONS = ("happened", "fillers", "before", "after", "joiners")


class DatedText(NamedTuple):
    phrase: DatePhrase
    code: str
    # The offsets of the words that name no topic, and whether the text has no others.
    asking: tuple[tuple[int, int], ...]
    is_alone: bool
    asks_what_happened: bool


class Reading(NamedTuple):
    """The days that the tokens before `end` name.

    An unsure one has another sense, and counts only in a question that asks for nothing else.
    """

    end: int
    first: date
    last: date
    relative: bool = False
    is_sure: bool = True


class PhraseReader:
    def __init__(self, calendar: Calendar, text: str, today: date) -> None:
        self._calendar, self._text, self._today = calendar, text, today
        self._tokens = tokens_in(text)

    def phrases(self) -> Iterator[DatedText]:
        at = 0
        while at < len(self._tokens):
            try:
                reading = self._read(at) if self._is_boundary(at) else None
            except (ValueError, OverflowError):  # 31 February: its month is no date either
                at += 3
                continue
            if reading and (phrase := self._phrase(at, reading)):
                yield phrase
            at = reading.end if reading else at + 1

    def _phrase(self, start: int, reading: Reading) -> DatedText | None:
        end, first, last, relative, is_sure = reading
        if first > self._today and relative:
            return None  # "next Monday" was read so that its "Monday" is not
        since = self._calendar.start_of("since", self._tokens, start)
        onwards = self._find("onwards", end)
        if (since is not None or onwards) and first <= self._today:
            start, end = start if since is None else since, onwards.end if onwards else end
            last = self._today
        elif (after := self._find("after", end)) and self._is_boundary(after.end):
            end = after.end
        if not self._is_boundary(end):
            return None
        happened = self._events_asked(start, end)
        is_alone = self._is_all_asking(start, end)
        if not (is_sure or (happened and is_alone)):
            return None
        low, high = self._span(start, end)
        asking = [(0, low), (high, len(self._text))] if is_alone else happened
        phrase = DatePhrase(self._text[low:high], (low, high), first, last, relative)
        return DatedText(phrase, self._calendar.code, tuple(asking), is_alone, bool(happened))

    def _events_asked(self, start: int, end: int) -> list[tuple[int, int]]:
        return [self._span(at, stop) for at, stop in self._events if not start <= at < end]

    @cached_property
    def _events(self) -> list[tuple[int, int]]:
        found = ((at, self._find("happened", at)) for at in range(len(self._tokens)))
        return [(at, word.end) for at, word in found if word]

    def _is_all_asking(self, start: int, end: int) -> bool:
        for at, stop in ((0, start), (end, len(self._tokens))):
            while at < stop:
                ends = [found.end for name in _ASKING_SECTIONS if (found := self._find(name, at))]
                if not ends:
                    return False
                at = max(ends)
        return True

    def _read(self, at: int) -> Reading | None:
        return (
            self._read_ago(at)
            or self._read_iso_day(at)
            or self._read_numeric_day(at)
            or self._read_named(at)
            or self._read_weekday(at)
            or self._read_relative(at)
            or self._read_bare_year(at)
        )

    def _read_ago(self, at: int) -> Reading | None:
        opening = self._find("before a count", at)
        if not opening and not any(ago.startswith("{0}") for ago in self._calendar.table["ago"]):
            return None
        count_at = opening.end if opening else at
        count = self._number(count_at, spelled=True)
        closing = count and self._find("after a count", count[0])
        if not (count and closing and count[1]) or (not opening and self._follows_number(at)):
            return None
        first, last = around(self._today, -count[1], -count[1], closing.wording.meaning)
        is_recent = self._today.year - last.year <= _RECENT_YEARS
        return Reading(closing.end, first, min(last, self._today), True, is_recent)

    def _read_relative(self, at: int) -> Reading | None:
        found = self._find("relative", at)
        if not found or (found.end == at + 1 and self._is_name(at, found)):
            return None
        end, today = found.end, self._today
        match found.wording.meaning:
            case ["day", offset]:
                first = last = today + timedelta(offset)
                time_at = self._skip("joiners", end)
                time_of_day = self._find("times of day", end) or self._find("times of day", time_at)
                end = time_of_day.end if time_of_day else end
            case ["ago", offset, unit]:
                first, last = around(today, offset, offset, unit)
            case ["weekday", _, weekday]:
                first = last = weekday_until(today - ONE_DAY, weekday)
            case ["day of week", offset, weekday]:
                first = last = self._day_of_week(offset, weekday)
            case [unit, offset]:
                first, last = calendar_unit(shift(today, offset, unit), unit)
                weekday_at = self._skip("before", self._skip("joiners", end))
                if unit == "week" and (named := self._find("weekdays", weekday_at)):
                    first = last = self._day_of_week(offset, named.wording.meaning)
                    end = named.end
        unsure = self._find("unsure", at)
        is_sure = not (unsure and unsure.end == found.end) or bool(self._events_asked(at, end))
        return Reading(end, first, last, True, is_sure)

    def _read_weekday(self, at: int) -> Reading | None:
        named, longer = self._find("weekdays", at), self._find("relative", at)
        if not named:
            return None
        next_at = self._skip("joiners", named.end)
        if dated := self._read_named(named.end) or self._read_named(next_at):
            return dated if dated.first == dated.last else None
        for week_at in (named.end, next_at):
            if (week := self._find("relative", week_at)) and week.wording.meaning[0] == "week":
                day = self._day_of_week(week.wording.meaning[1], named.wording.meaning)
                return Reading(week.end, day, day, relative=True)
        if longer and longer.end > named.end:
            return None
        day = weekday_until(self._today, named.wording.meaning)
        return Reading(named.end, day, day, True, self._is_expected(at, named))

    def _read_named(self, at: int) -> Reading | None:
        """A month, with a day or a year or neither, in the order of the language."""
        year_mark, day_mark = self._calendar.table["year and day marks"] or (None, None)
        year = day = None
        if year_mark:
            year = self._year(at)
            month_at = self._skip("joiners", year[0]) if year else at
        else:
            day = self._number(at)
            month_at = self._skip("joiners", day[0]) if day else at
        name = self._find("months", month_at)
        month = name or self._find("short months", month_at)
        if not month or (not day and not year and self._follows_number(month_at)):
            return None
        end, number = month.end, month.wording.meaning
        if day_mark:
            day = self._number(end, spelled=True)
            day = day if day and self._bare(day[0]) == day_mark else None
            end = day[0] + 1 if day else end
        elif year := self._year(end) or self._year(self._skip("joiners", end)):
            end = year[0]
        if not (name or year or (day and self._is_last_or_marked(month.end))):
            return None  # "3 mar" and "10 set" are words too

        if day:
            named = self._day(year[1] if year else None, number, day[1])
            return Reading(end, named, named)
        if year:
            is_recent = self._today.year - year[1] <= _RECENT_YEARS
            return Reading(end, *months_from(year[1], number), is_sure=is_recent)
        is_sure = len(month.wording.tokens) > 1 or self._is_expected(at, month)
        if self._find("unsure", at):  # "în mai multe" is "in several"
            is_sure = is_sure and self._is_last_or_marked(end)
        days = months_from(self._today.year - (number > self._today.month), number)
        return Reading(end, *days, is_sure=is_sure) if not self._is_name(at, month) else None

    def _read_iso_day(self, at: int) -> Reading | None:
        start = self._tokens[at].start
        if not re.match(
            r"(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}(?!\d)", self._text[start : start + 11]
        ):
            return None
        day = date.fromisoformat(self._text[start : start + 10])
        return Reading(at + 3, day, day)

    def _read_numeric_day(self, at: int) -> Reading | None:
        """The day comes first in every language that does not start with the year."""
        found = re.fullmatch(r"(\d\d?)([./])(\d\d?)(?:\2((?:19|2\d)\d\d))?", self._bare(at))
        if not found or self._calendar.table["year and day marks"]:
            return None
        is_introduced = self._calendar.start_of("before", self._tokens, at) is not None
        # Without these signs it is a version, an amount or a fraction.
        is_padded = len(found[1]) == len(found[3]) == 2
        is_closed = found[2] == "." and self._text[self._tokens[at].end :].startswith(".")
        if found[4]:
            is_day = is_introduced or is_padded or found[2] == "/"
        else:
            is_day = is_introduced and (is_closed or (found[2] == "/" and len(found[1]) == 2))
        if not is_day:
            return None
        year = self._gregorian(int(found[4])) if found[4] else None
        day = self._day(year, int(found[3]), int(found[1]))
        return Reading(at + 1, day, day)

    def _read_bare_year(self, at: int) -> Reading | None:
        if not self._bare(at).isdigit() or not (found := self._year(at)):
            return None
        end, year = found
        if year > self._today.year + _RECENT_YEARS:
            return None
        noun = self._find("units", at - 1)
        is_named = end > at + 1 or bool(noun and noun.wording.meaning == "year")
        is_expected = is_named or self._is_expected(at, None, end)
        is_sure = is_expected and self._today.year - year <= _RECENT_YEARS
        return Reading(end, *months_from(year, 1, 12), is_sure=is_sure)

    def _year(self, at: int) -> tuple[int, int] | None:
        """The end and value of "2026", "2026 г.", "2026年" or "last year"."""
        if (found := self._find("relative", at)) and found.wording.meaning[0] == "year":
            return found.end, self._today.year + found.wording.meaning[1]
        digits = self._bare(at)
        if not (len(digits) == 4 and digits.isdigit()):
            return None
        if not 1900 <= (year := self._gregorian(int(digits))) <= 2099:
            return None
        marks = self._calendar.table["year and day marks"]
        if marks:
            return (at + 2, year) if self._bare(at + 1) == marks[0] else None
        is_closed = self._calendar.code == "ru" and self._bare(at + 1).startswith("г")
        return (self._skip("joiners", at + 1) if is_closed else at + 1), year

    def _gregorian(self, year: int) -> int:
        return year - BUDDHIST_ERA if self._calendar.code == "th" and year > 2400 else year

    def _day(self, year: int | None, month: int, day: int) -> date:
        """Without a year, the latest such day."""
        if year:
            return date(year, month, day)
        year = self._today.year - ((month, day) > (self._today.month, self._today.day))
        while (month, day) == (2, 29) and months_from(year, 2)[1].day != 29:
            year -= 1
        return date(year, month, day)

    def _day_of_week(self, weeks: int, weekday: int) -> date:
        return weekday_until(calendar_unit(shift(self._today, weeks, "week"), "week")[1], weekday)

    def _number(self, at: int, *, spelled: bool = False) -> tuple[int, int] | None:
        if (digits := self._bare(at)).isdecimal() and len(digits) <= 3:
            return at + 1, int(digits)
        found = self._find("numbers", at) if spelled else None
        return (found.end, found.wording.meaning) if found else None

    def _follows_number(self, at: int) -> bool:
        """Whether a number is the tail of a longer one, as 十五 is in 三十五."""
        previous = self._bare(at - 1)
        if previous.isdigit() or previous in ("百", "千", "万"):
            return True
        is_spelled = self._find("numbers", at) is not None
        return is_spelled and self._calendar.start_of("numbers", self._tokens, at) is not None

    def _is_expected(self, at: int, name: Found | None, end: int = 0) -> bool:
        """Whether a word such as "in" or "since" stands before or after the name."""
        if name and name.prefix and self._calendar.is_preposition(name.prefix):
            return True
        starts = (self._calendar.start_of(each, self._tokens, at) for each in ("before", "since"))
        following = (self._find(each, name.end if name else end) for each in ("after", "onwards"))
        return any(start is not None for start in starts) or any(following)

    def _is_name(self, at: int, word: Found) -> bool:
        """Julio and Марта: a capital inside a sentence, on a word that has none."""
        token = self._tokens[at]
        is_inside = at > 0 and self._text[self._tokens[at - 1].end : token.start] == " "
        is_capitalised = self._text[token.start : token.end].istitle()
        return is_inside and is_capitalised and word.wording.text.islower()

    def _is_last_or_marked(self, at: int) -> bool:
        return at == len(self._tokens) or not self._text[self._tokens[at - 1].end].isspace()

    def _is_boundary(self, at: int) -> bool:
        """Korean is read by the syllable, but has spaces: 오늘날 is not 오늘."""
        if self._calendar.code != "ko" or not 0 < at < len(self._tokens):
            return True
        before, after = self._tokens[at - 1], self._tokens[at]
        return before.end < after.start or not (before.is_character and after.is_character)

    def _find(self, section: str, at: int) -> Found | None:
        return self._calendar.find(section, self._tokens, at)

    def _skip(self, section: str, at: int) -> int:
        found = self._find(section, at)
        return found.end if found else at

    def _bare(self, at: int) -> str:
        return self._tokens[at].bare if 0 <= at < len(self._tokens) else ""

    def _span(self, start: int, end: int) -> tuple[int, int]:
        return self._tokens[start].start, self._tokens[end - 1].end

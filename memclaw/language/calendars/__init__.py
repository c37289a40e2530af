"""Dates in the languages that have no rules of their own, from the tables of Unicode's CLDR."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, timedelta

from memclaw.language.calendars.phrases import BUDDHIST_ERA, DatedText, PhraseReader
from memclaw.language.calendars.tables import (
    CODES,
    Calendar,
    calendar_of,
    codes_of_scripts,
    codes_with_date_words,
)
from memclaw.language.calendars.tokens import tokens_in
from memclaw.language.english.months import MONTH_NAMES

_SILENT_SECTIONS = ("weekdays", "short weekdays", "joiners", "before", "after")


def find_date(text: str, today: date, code: str) -> DatedText | None:
    """The narrowest phrase, in the language of `code` or one whose letters the text has."""
    phrases = [
        phrase
        for each in dict.fromkeys((code, *codes_of_scripts(text)))
        if each in CODES
        for phrase in PhraseReader(calendar_of(each), text, today).phrases()
    ]
    # Chinese finds its "yesterday" in the Japanese for the day before, 一昨日.
    spans = {dated.phrase.span for dated in phrases}
    whole = (
        dated for dated in phrases if not any(_encloses(span, dated.phrase.span) for span in spans)
    )
    return min(whole, key=_precedence, default=None)


def _encloses(outer: tuple[int, int], inner: tuple[int, int]) -> bool:
    return outer != inner and outer[0] <= inner[0] and inner[1] <= outer[1]


def _precedence(dated: DatedText) -> tuple[bool, timedelta, bool]:
    phrase = dated.phrase
    return not dated.is_alone, phrase.last - phrase.first, phrase.relative


def date_spellings(day: date, code: str) -> list[str]:
    """The ways to write a day: by its month's name without the year, and in numbers."""
    if code not in CODES:
        return []
    table = calendar_of(code).table
    order = -1 if table["year and day marks"] else 1
    fields = (day.day, day.month, day.year)[::order]
    numeric = (mark.join(f"{n:0{width}}" for n in fields) for mark in "./" for width in (1, 2))
    return [*(each.format(day=day.day) for each in table["spellings"][day.month - 1]), *numeric]


def english_readings(text: str) -> Iterator[str]:
    """The text as each language reads it whose letters or date words it has: "3 march 2026".

    Weekdays and the words that join a date are left out. All else stays.
    """
    for code in (*codes_of_scripts(text), *codes_with_date_words(text)):
        yield _in_english(text, calendar_of(code))


def _in_english(text: str, calendar: Calendar) -> str:
    tokens, at = tokens_in(text), 0
    replacements: list[tuple[int, int, str]] = []
    month_at = None
    while at < len(tokens):
        token, end, english = tokens[at], at + 1, None
        if month := calendar.find("months", tokens, at) or calendar.find(
            "short months", tokens, at
        ):
            if month_at is not None and calendar.find("short weekdays", tokens, month_at[0]):
                # The first "mar" of "mar, 3 mar 2026" is Tuesday.
                replacements[month_at[1]] = (*replacements[month_at[1]][:2], " ")
            month_at = at, len(replacements)
            end, english = month.end, f" {MONTH_NAMES[month.wording.meaning - 1]} "
        elif ends := [f.end for s in _SILENT_SECTIONS if (f := calendar.find(s, tokens, at))]:
            end, english = max(ends), " "
        elif token.bare[:1].isdigit():
            is_buddhist = calendar.code == "th" and token.bare.isdigit() and len(token.bare) == 4
            is_buddhist = is_buddhist and token.bare > "2400"
            english = str(int(token.bare) - BUDDHIST_ERA) if is_buddhist else token.bare
        if english is not None:
            replacements.append((token.start, tokens[end - 1].end, english))
        at = end
    for start, stop, english in reversed(replacements):
        text = text[:start] + english + text[stop:]
    return " ".join(text.split())

"""English month and weekday names, in lower case, with their abbreviations."""

import re
from datetime import date

MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

# January is 1, as in date.month.
MONTHS: dict[str, int] = {
    form: number for number, name in enumerate(MONTH_NAMES, 1) for form in (name, name[:3])
} | {"sept": 9}

# Monday is 0, as in date.weekday().
WEEKDAYS: dict[str, int] = {
    form: number for number, name in enumerate(WEEKDAY_NAMES) for form in (name, name[:3])
} | {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}


def long_date(day: date) -> str:
    """As a briefing's title has it, whatever the locale: "Friday 25 December 2026"."""
    weekday, month = WEEKDAY_NAMES[day.weekday()], MONTH_NAMES[day.month - 1]
    return f"{weekday.title()} {day.day} {month.title()} {day.year}"


def day_in_title(text: str) -> date | None:
    """Reads the last `long_date` of the first heading back."""
    heading = re.search(r"(?m)^#.*", text[:2000])
    days = re.findall(r" (\d\d?) (\w+) (\d{4})\b", heading[0]) if heading else []
    try:
        day, month, year = days[-1]
        return date(int(year), MONTHS[month.lower()], int(day))
    except (LookupError, ValueError):
        return None

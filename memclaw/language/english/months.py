"""English month and weekday names, in lower case, with their abbreviations."""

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

"""Read the timestamps that people and programs put in frontmatter and in file names.

Patterns stay strings until their first use, when `re` compiles and caches them.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from memclaw.core.patterns import fixed
from memclaw.language.english.months import MONTH_NAMES, MONTHS, WEEKDAYS


class Timestamp(NamedTuple):
    when: datetime  # aware if the text gave a zone; midnight when only a day is given
    doubt: str | None  # set when day and month could be swapped


_YEARS = range(1900, 3000)
_LONGEST_TIMESTAMP = 120

_FILLERS = frozenset((
    *WEEKDAYS, "at", "on", "of", "the", "st", "nd", "rd", "th", "t",
    # These join a numeric date and its time, where no month's name shows the language.
    "den", "um", "uhr", "le", "à", "às", "a", "las",
))  # fmt: skip
# Months in Spanish and Portuguese, but more often English words.
_DOUBTFUL_MONTH = r"(?i)(?<![a-z])(?:ago|out|set)(?![a-z.])"
_ZONE_HOURS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1,
    "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9,
    "acst": 9.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "est": -5, "edt": -4, "cdt": -5,
    "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8, "hst": -10,
}  # fmt: skip
# Each stands for several offsets, or changes with the season, so the time stays naive.
_AMBIGUOUS_ZONES = ("ast", "bst", "cst", "gst", "ist", "et", "ct", "mt", "pt")

_TIME = (
    r"(?<![\d:+])(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?=\s*[ap]\.?m\b))"
    r"(?:\s*(?P<half>[ap])\.?m\b\.?)?"
    r"(?:\s*(?:gmt|utc)?\s*(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?![\d/.-]))?"
)
_NUMERIC_DAY = r"(\d{1,4}) ?([-/._]) ?(\d\d?) ?\2 ?(\d{1,4})"
_EAST_ASIAN_DAY = r"(\d{4})\s*[年년]\s*(\d\d?)\s*[月월](?:\s*(\d\d?)\s*[日号일])?"

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME_DAY = (
    r"(?<![a-z0-9])(?<!\d\.)(?P<year>(?:19|2\d)\d\d)(?P<mark>[-_./ ]?)(?P<month>\d\d)"
    r"(?:(?P=mark)|/)(?P<day>\d\d)"
    r"(?:(?P<gap>t|[-_ ]|[-_ ]at[-_ ]|)(?P<hour>[01]\d|2[0-3])(?P<colon>[-_.:]?)(?P<minute>[0-5]\d)"
    r"(?:(?P=colon)(?P<second>[0-5]\d)(?:[-.]\d{3}(?=z))?)?(?P<utc>z)?)?(?![a-z0-9]|\.\d)"
)
_NAME_OTHER_DAY = (
    r"(?<![a-z0-9])(?<!\d\.)(?=("
    r"\d\d\.\d\d\.\d{4}|\d\d-\d\d-\d{4}|\d\d_\d\d_\d{4}|\d{4}-\d\d?-\d\d?"
    r"|\d\d?(?:st|nd|rd|th|\.)?[-_ ]?[^\W\d_]{3,10}[-_ ]?\d{4}"
    r"|[^\W\d_]{3,10}[-_ ]\d\d?(?:st|nd|rd|th)?,?[-_ ]\d{4}"
    r"|\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]"
    r")(?![a-z0-9]|\.\d))"
)
_NAME_FOREIGN_DAY = r"(?<!\d)\d\d?\D{3,30}(?:\d\d?\D{1,6})?\d{4}(?!\d)|\w[-_ ]\d\d?,?[-_ ]\d{4}"
_ID_WORDS = (
    "build", "bug", "commit", "id", "invoice", "issue", "order", "pr", "rev", "sha", "ticket",
    "v", "ver", "version",
)  # fmt: skip
_DEADLINE_WORDS = (
    "after", "before", "by", "deadline", "due", "for", "since", "till", "to", "until",
)  # fmt: skip
_HEADING_BREAK = r"[][()（）|*`,，、–—·]|\s-\s|:(?!\d\d)|："
_MAY_HOLD_YEAR = r"\d{4}|\d\d([./])\d\d\1\d\d"
_DAY_BEFORE_A_WORD = r"(?<![\d:.])\d\d?\.?[- ]?[^\W\d_]"
_MOST_DATE_WORDS = 8


def parse_timestamp(text: str) -> Timestamp | None:
    """The moment a frontmatter value names, or None if it names none in 1900..2999."""
    text = text.strip()
    if len(text) > _LONGEST_TIMESTAMP:
        return None
    return _parse(text) or next(filter(None, map(_parse, _english_readings(text))), None)


def _parse(text: str) -> Timestamp | None:
    try:
        stamp = _parse_iso(text) or _parse_written(text)
    except (ValueError, OverflowError):
        return None
    return stamp if stamp and stamp.when.year in _YEARS else None


def _parse_iso(text: str) -> Timestamp | None:
    # fromisoformat takes any character, even a digit or "+", as the one before the time.
    if text[10:11] == "+" or (len(text) > 8 and text[:9].isdigit()):
        return None
    try:
        return Timestamp(datetime.fromisoformat(text), None)
    except ValueError:
        return None


def _parse_written(text: str) -> Timestamp | None:
    text = text.strip("[]\"' ").partition("|")[0]
    if stamp := _parse_iso(text):
        return stamp
    if text.replace(".", "", 1).isdecimal():
        return _parse_number(text)

    rest = text.lower()
    if "(" in rest:  # JavaScript's "(Central European Time)", or a weekday
        rest = re.sub(r"\([^()]*\)", " ", rest)
    clock = time()
    if (":" in rest or "m" in rest) and (match := re.search(_TIME, rest)):
        clock, rest = _clock(match), f"{rest[: match.start()]} {rest[match.end() :]}"
    elif match := re.search(r"(?<=-\d\d-\d\d)\+(\d\d):?(\d\d)$", rest):
        clock = time(tzinfo=timezone(timedelta(hours=int(match[1]), minutes=int(match[2]))))
        rest = rest[: match.start()]

    month = None
    if not rest.isascii():
        rest = re.sub(_EAST_ASIAN_DAY, lambda day: f" {day[1]}-{day[2]}-{day[3] or 1} ", rest)
        rest = re.sub(r"星期\w|\w曜日|\w요일", " ", rest)
    for word in re.findall(r"[^\W\d_]+", rest):
        if word in MONTHS and month is None:
            month = MONTHS[word]
        elif word in _ZONE_HOURS:
            if clock.tzinfo is None:
                clock = clock.replace(tzinfo=timezone(timedelta(hours=_ZONE_HOURS[word])))
        elif word not in _FILLERS and word not in _AMBIGUOUS_ZONES:
            return None
    stamp = _day_in_month(rest, month) if month else _numeric_day(rest)
    return Timestamp(datetime.combine(stamp.when, clock), stamp.doubt) if stamp else None


def _english_readings(text: str) -> Iterator[str]:
    """Loads no table for a text that has not both a word and a year."""
    if re.search(r"[^\W\d_]{2}|[^\W\d_a-zA-Z]", text) and re.search(r"\d\d", text):
        from memclaw.language.calendars import english_readings

        yield from english_readings(text)


def _parse_number(text: str) -> Timestamp | None:
    digits = len(text.partition(".")[0])
    if digits in (12, 14) and text.startswith(("19", "20")):
        return _parse_iso(f"{text[:8]}T{text[8:]}")
    if digits not in (9, 10, 12, 13):
        return None
    since_epoch = (
        timedelta(seconds=float(text)) if digits <= 10 else timedelta(milliseconds=float(text))
    )
    return Timestamp(datetime(1970, 1, 1, tzinfo=UTC) + since_epoch, None)


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"] == "p" else 0)
    zone = None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        zone = timezone(-offset if match["sign"] == "-" else offset)
    microsecond = int((match["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(match["minute"] or 0), int(match["second"] or 0), microsecond, zone)


def _full_year(digits: str) -> int:
    year = int(digits)
    if len(digits) != 2:
        return year
    return year + (1900 if year >= 69 else 2000)  # the POSIX rule


def _day_in_month(text: str, month: int) -> Timestamp | None:
    match re.findall(r"\d+", text):
        case [year] if len(year) == 4:
            day = "1"
        case [year, day] if len(year) == 4:
            pass
        case [day, year]:
            pass
        case _:
            return None
    return Timestamp(datetime(_full_year(year), month, int(day)), None)


def _numeric_day(text: str) -> Timestamp | None:
    text = re.sub(r"^\D+|\D+$", "", text)
    if match := re.fullmatch(r"(\d{4})(?:[-/](\d\d)|(\d\d)(\d\d))", text):
        year, month, day = int(match[1]), int(match[2] or match[3]), int(match[4] or 1)
        return Timestamp(datetime(year, month, day), None)
    match = re.fullmatch(_NUMERIC_DAY, text)
    if match is None:
        return None
    first, second = int(match[1]), int(match[3])
    if len(match[1]) == 4:
        return Timestamp(datetime(first, second, int(match[4])), None)
    year = _full_year(match[4])
    if match[2] == "." or first > 12:
        return Timestamp(datetime(year, second, first), None)
    when = datetime(year, first, second)
    if second > 12 or first == second:
        return Timestamp(when, None)
    reading = f"{second} {MONTH_NAMES[first - 1].title()} {year}"
    return Timestamp(when, f"{text} was read as {reading}; write it as YYYY-MM-DD.")


def timestamp_in_name(name: str) -> Timestamp | None:
    """The date in a relative path with "/"; one in the file's name wins over its folders'."""
    if "19" not in name and "2" not in name and name.isascii():
        return None
    path = name.lower()
    if path.count("-") >= 4:
        path = re.sub(_UUID, "", path)
    file_name = path.rpartition("/")[2]
    stamp = _find_in_name(file_name) or _find_foreign_in_name(file_name)
    return stamp or (_find_in_name(path) if path != file_name else None)


def _find_foreign_in_name(name: str) -> Timestamp | None:
    if not re.search(_NAME_FOREIGN_DAY, name):
        return None
    if re.search(_DOUBTFUL_MONTH, name) and not name[0].isdigit():
        return None
    readings = _english_readings(re.sub(r"[-_,]", " ", name))
    return next(filter(None, map(_find_in_name, readings)), None)


def _find_in_name(name: str) -> Timestamp | None:
    for match in re.finditer(_NAME_DAY, name):
        if stamp := _year_first(match):
            return stamp
    for match in re.finditer(_NAME_OTHER_DAY, name):
        if match[1].count(".") == 2 and _follows_id_word(match):
            continue
        if stamp := _parse(match[1]):
            return stamp
    return None


def _follows_id_word(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 12) : match.start()].rstrip("-_ ")
    return before.endswith("#") or re.split(r"[^a-z]", before)[-1] in _ID_WORDS


def _year_first(match: re.Match[str]) -> Timestamp | None:
    year = int(match["year"])
    # Bare digits may be an id, and dotted ones a version.
    if match["mark"] in ("", ".") and (not 1970 <= year <= 2099 or _follows_id_word(match)):
        return None
    try:
        when = datetime(year, int(match["month"]), int(match["day"]))
    except ValueError:
        return None
    # In "2026-12-15_2027-plan" the four digits are a year.
    may_be_year = match["gap"] not in ("", "t") and not (match["colon"] or match["second"])
    if match["hour"] and not (may_be_year and match["hour"] == "20"):
        clock = time(int(match["hour"]), int(match["minute"]), int(match["second"] or 0))
        when = datetime.combine(when, clock, UTC if match["utc"] else None)
    return Timestamp(when, None)


def date_in_heading(heading: str, year: int | None = None) -> date | None:
    """The day of a journal's entry, which opens or ends its heading.

    `year` is that of the file or of a heading above. Without it, "2 March" names no day.
    """
    if len(heading) > _LONGEST_TIMESTAMP or not fixed(r"\d").search(heading):
        return None
    heading = fixed(r"\]\([^()]*\)|(?<=\[)[^][|]*/").sub(" ", heading)  # a link's address or folder
    parts = [words for part in fixed(_HEADING_BREAK).split(heading) if (words := part.split())]
    if not parts:
        return None
    opening = [word for part in parts for word in part][:_MOST_DATE_WORDS]
    if fixed(_MAY_HOLD_YEAR).search(heading):
        for end in range(len(opening), 0, -1):
            if day := _stated_day(" ".join(opening[:end])):
                return day
        words = [word for part in parts for word in part]
        for start in range(max(1, len(words) - _MOST_DATE_WORDS), len(words)):
            if day := _stated_day(" ".join(words[start:])):
                return None if _is_deadline_or_id(words[start - 1]) else day
        return None
    # Without its year a day must stand apart, as it does not in "May 2 people join?".
    for count in (2, 1) if year else ():
        text = " ".join(word for part in parts[:count] for word in part)
        if fixed(r"\d").search(text) and (day := _stated_day(_with_year(text, year or 0))):
            return day
    return None


def _with_year(text: str, year: int) -> str:
    if fixed(_DOUBTFUL_MONTH).search(text):
        return ""
    if fixed(r"\d ?[月월]").search(text):
        return f"{year}年{text}"
    if fixed(r"\b\d\d\.\d\d\.$").search(text):
        return f"{text}{year}"
    # Only English puts the day last, so "Step 2" loads no other language's months.
    has_month = fixed(_DAY_BEFORE_A_WORD).search(text) or any(
        word.strip(".") in MONTHS for word in text.lower().split()
    )
    return f"{text} {year}" if has_month else ""


def _is_deadline_or_id(word_before: str) -> bool:
    return word_before.lower() in (*_ID_WORDS, *_DEADLINE_WORDS)


@lru_cache(maxsize=4096)
def _stated_day(text: str) -> date | None:
    """Stricter than frontmatter, where "March 2026", "1.2.23" and a bare number are dates."""
    numbers = re.findall(r"\d+", text)
    if re.fullmatch(r"20\d\d[01]\d[0-3]\d", text):
        pass
    elif len(numbers) < 2 or not any(len(number) == 4 for number in numbers):
        if not re.fullmatch(r"\d\d([./])\d\d\1\d\d", text):
            return None
    elif re.fullmatch(r"\D*(?:\d{4}\D+\d\d?[月월]?|\d{4}\.\d\.\d\d?|\d+\.\d+)[^\w]*", text):
        return None  # a month or a version
    stamp = parse_timestamp(text)
    if stamp and stamp.when.day == 1 and not _states_first_day(text):
        return None
    return stamp.when.date() if stamp else None


def _states_first_day(text: str) -> bool:
    """A month is read as its first day. "Tháng 1 2026" has a 1, and is a month all the same."""
    ones = re.finditer(r"(?<!\d)0?[1١۱१๑](?!\d)|(?<=^\d{6})01", text)
    others = (parse_timestamp(f"{text[: one.start()]}02{text[one.end() :]}") for one in ones)
    return any(other and other.when.day == 2 for other in others)

import random
from datetime import date, timedelta

import pytest

from memclaw.language.english.dates import find_date_phrase, find_date_phrases
from memclaw.language.english.months import MONTH_NAMES, day_in_title, long_date

TODAY = date(2026, 12, 25)  # a Friday

RELATIVE = [
    ("today", "2026-12-25", "2026-12-25"),
    ("this morning", "2026-12-25", "2026-12-25"),
    ("tonight", "2026-12-25", "2026-12-25"),
    ("Yesterday", "2026-12-24", "2026-12-24"),
    ("last night", "2026-12-24", "2026-12-24"),
    ("the day before yesterday", "2026-12-23", "2026-12-23"),
    ("last Tuesday", "2026-12-22", "2026-12-22"),
    ("last Friday", "2026-12-18", "2026-12-18"),
    ("on Tuesday", "2026-12-22", "2026-12-22"),
    ("this Sunday", "2026-12-27", "2026-12-27"),
    ("Tuesday last week", "2026-12-15", "2026-12-15"),
    ("this week", "2026-12-21", "2026-12-27"),
    ("last week", "2026-12-14", "2026-12-20"),
    ("the week before last", "2026-12-07", "2026-12-13"),
    ("last weekend", "2026-12-19", "2026-12-20"),
    ("over the weekend", "2026-12-19", "2026-12-20"),
    ("last month", "2026-11-01", "2026-11-30"),
    ("last quarter", "2026-07-01", "2026-09-30"),
    ("this year", "2026-01-01", "2026-12-31"),
    ("the past 3 days", "2026-12-22", "2026-12-25"),
    ("the last two months", "2026-10-25", "2026-12-25"),
    ("past week", "2026-12-18", "2026-12-25"),
    ("3 days ago", "2026-12-22", "2026-12-22"),
    ("twenty-one days ago", "2026-12-04", "2026-12-04"),
    ("a week ago", "2026-12-15", "2026-12-21"),
    ("a couple of days ago", "2026-12-22", "2026-12-23"),
    ("a few months ago", "2026-07-10", "2026-11-09"),
    ("last summer", "2026-06-01", "2026-08-31"),
    ("last winter", "2025-12-01", "2026-02-28"),
    ("since Monday", "2026-12-21", "2026-12-25"),
    ("from Monday to Wednesday", "2026-12-21", "2026-12-23"),
]
NAMED = [
    ("in October", "2026-10-01", "2026-10-31"),
    ("in may", "2026-05-01", "2026-05-31"),
    ("in December", "2026-12-01", "2026-12-31"),
    ("last December", "2025-12-01", "2025-12-31"),
    ("October 2023", "2023-10-01", "2023-10-31"),
    ("October last year", "2025-10-01", "2025-10-31"),
    ("summer of 2023", "2023-06-01", "2023-08-31"),
    ("early March", "2026-03-01", "2026-03-10"),
    ("mid-May 2023", "2023-05-11", "2023-05-20"),
    ("late 2023", "2023-09-01", "2023-12-31"),
    ("last week of August", "2026-08-25", "2026-08-31"),
    ("the first week of May 2023", "2023-05-01", "2023-05-07"),
    ("in 2023", "2023-01-01", "2023-12-31"),
    ("Q3 2026", "2026-07-01", "2026-09-30"),
    ("the 8th of May", "2026-05-08", "2026-05-08"),
    ("May 8", "2026-05-08", "2026-05-08"),
    ("Dec 31", "2025-12-31", "2025-12-31"),
    ("February 29", "2024-02-29", "2024-02-29"),
    ("5/28/2023", "2023-05-28", "2023-05-28"),
    ("28/5/2023", "2023-05-28", "2023-05-28"),
    ("between March and May 2023", "2023-03-01", "2023-05-31"),
    ("from November to February", "2026-11-01", "2027-02-28"),
    ("from May 8, 2023 to June 2", "2023-05-08", "2023-06-02"),
    ("between 8 and 10 May 2023", "2023-05-08", "2023-05-10"),
    ("from May 8 to 10, 2023", "2023-05-08", "2023-05-10"),
    ("since October", "2026-10-01", "2026-12-25"),
    ("the week before 8 May 2023", "2023-05-01", "2023-05-07"),
    ("the day after 2023-05-08", "2023-05-09", "2023-05-09"),
    ("the weekend before May 8, 2023", "2023-05-06", "2023-05-07"),
    ("the weekend after May 8, 2023", "2023-05-13", "2023-05-14"),
]
NO_DATES = [
    "", "what is the budget", "this may fail", "step 2 may fail", "logging in may fail",
    "they march 20 miles", "we sat in the sun", "on sun", "version 10.05.2023", "v1.2.2023",
    "PyCharm 2023.1.2", "port 2023", "localhost:2023", "2023", "in 2000 ms", "from 2000 to 3000",
    "03/04/2023", "the last week of school", "in Jan's notes", "a mail from April",
    "in Spring Boot", "31 February 2023", "0000-01-01", "99999999 years ago", "9999 years ago",
    "² days ago", "in ٢٠٢٣", "\ud800 may", "192.168.1.20",
]  # fmt: skip


@pytest.mark.parametrize(("phrase", "first", "last"), RELATIVE + NAMED)
def test_phrase(phrase, first, last):
    found = find_date_phrase(f"İ said {phrase} about pricing", TODAY)
    assert (found.phrase, str(found.first), str(found.last)) == (phrase, first, last)
    assert found.span == (7, 7 + len(phrase))
    assert found.relative == ((phrase, first, last) in RELATIVE)


@pytest.mark.parametrize("text", NO_DATES, ids=ascii)
def test_no_date(text):
    assert find_date_phrase(text, TODAY) is None


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("last year, maybe in October, or on May 8", "May 8"),
        ("on Monday, May 8, 2023", "Monday, May 8, 2023"),
        ("yesterday's call", "yesterday"),
        ("in October 2023.", "October 2023"),
        ("in the last month", "the last month"),
    ],
)
def test_chosen_phrase(text, phrase):
    assert find_date_phrase(text, TODAY).phrase == phrase


def test_written_days_are_read_back():
    rng = random.Random(1)
    for _ in range(200):
        day = date(1990, 1, 1) + timedelta(rng.randrange(15000))
        month = MONTH_NAMES[day.month - 1]
        for text in (
            f"{day.day} {month}, {day.year}",
            f"{month.title()} {day.day}th {day.year}",
            *(day.strftime(form) for form in ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y")),
        ):
            assert find_date_phrase(text, TODAY) == (text, (0, len(text)), day, day, False)


def test_any_text_gives_an_ordered_range_or_nothing():
    rng = random.Random(2)
    pieces = [case[0] for case in RELATIVE + NAMED] + NO_DATES
    pieces += [word for piece in pieces for word in piece.split()] + ["0", "-", ",", "."]
    for _ in range(5000):
        text = " ".join(rng.choices(pieces, k=rng.randint(1, 6)))
        today = rng.choice([date.min, date.max, TODAY, TODAY + timedelta(rng.randrange(1500))])
        for found in find_date_phrases(text, today) + find_date_phrases(text, today, future=True):
            assert found.first <= found.last, text
            assert text[slice(*found.span)] == found.phrase


def test_chained_phrases_do_not_recurse():
    assert find_date_phrase("the day before " * 3000 + "yesterday", TODAY)


WEDNESDAY = date(2026, 12, 23)


@pytest.mark.parametrize(
    ("text", "days_off"),
    [
        ("tomorrow", [1]),
        ("the day after tomorrow", [2]),
        ("on Wednesday", [0]),
        ("by Monday", [5]),
        ("next Thursday", [8]),
        ("on Friday next week", [9]),
        ("in a fortnight", [14]),
        ("in twenty-one days", [21]),
        ("on Monday, 28 December", [5]),
        ("On 28 December users move", [5]),
        ("22 December", [364]),
        ("2. January or 3.1.2027", [10, 11]),
        ("from 28 December to Jan. 2nd", [5, 10]),
        ("2026-12-29T10:00-05:00", [6]),
        ("会議は2027年1月2日、または12月28日", [10, 5]),
        ("2027年2月29日, 31 February or 03/04/2027", []),
        ("dump-2026-12-29, 2026-12-29.md or day=2026-12-29", []),
        ("these 3 may fail on sun loungers", []),
    ],
)
def test_coming_days(text, days_off):
    found = find_date_phrases(text, WEDNESDAY, future=True)
    assert [(phrase.first - WEDNESDAY).days for phrase in found] == days_off
    assert all(phrase.first == phrase.last for phrase in found)


def test_both_directions_know_the_same_numbers():
    numbers = "one two three four five six seven eight nine ten eleven twelve"
    for count, word in enumerate(numbers.split(), 1):
        ahead = find_date_phrase(f"in {word} days", WEDNESDAY, future=True)
        back = find_date_phrase(f"{word} days ago", WEDNESDAY)
        assert ahead.first - WEDNESDAY == WEDNESDAY - back.first == timedelta(count)


def test_a_title_is_read_back():
    title = f"# Briefing for project:fair 1 May 2020, {long_date(WEDNESDAY)}"
    assert day_in_title(f"---\nscope: x\n---\n{title}\n") == WEDNESDAY
    assert day_in_title("# Notes\n\nDue 1 May 2020") is None
    assert day_in_title("# Notes, 31 February 2020") is None

import random
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from memclaw.store.timestamps import parse_timestamp, timestamp_in_name

SAME_DAY = [
    "2026-12-15", "2026/12/15", "2026.12.15", "20261215", "15.12.2026", "15/12/2026",
    "12/15/2026", "12/15/26", "15.12.26", "15 Dec 2026", "15-Dec-2026", "15-Dec-26",
    "December 15th, 2026", "Tuesday, 15 December 2026", "2026年12月15日", "2026년 12월 15일",
    "[[2026-12-15]]", "15. Dezember 2026", "15 décembre 2026", "15 de diciembre de 2026",
]  # fmt: skip
VALUES = [(text, "2026-12-15T00:00:00") for text in SAME_DAY] + [
    ("2026-1-5", "2026-01-05T00:00:00"),
    ("03.04.2026", "2026-04-03T00:00:00"),
    ("04/04/2026", "2026-04-04T00:00:00"),
    ("December 2026", "2026-12-01T00:00:00"),
    ("1:56 pm on 8 May, 2023", "2023-05-08T13:56:00"),
    ("May 8, 2023 at 12 a.m.", "2023-05-08T00:00:00"),
    ("2023/05/20 (Sat) 02:21", "2023-05-20T02:21:00"),
    ("2026-12-15T10:00:00Z", "2026-12-15T10:00:00+00:00"),
    ("2026-12-15+02:00", "2026-12-15T00:00:00+02:00"),
    ("2026-12-15 10:00 UTC+5:30", "2026-12-15T10:00:00+05:30"),
    ("2026-12-15 10:00 IST", "2026-12-15T10:00:00"),
    ("Tue, 15 Dec 2026 10:30:00 -0800", "2026-12-15T10:30:00-08:00"),
    ("Tue Dec 15 2026 10:30:00 GMT+0100 (Central European Time)", "2026-12-15T10:30:00+01:00"),
    ("Tue Dec 15 10:30:00 PST 2026", "2026-12-15T10:30:00-08:00"),
    ("202612151030", "2026-12-15T10:30:00"),
    ("1797330600", "2026-12-15T10:30:00+00:00"),
    ("1797330600000", "2026-12-15T10:30:00+00:00"),
]
NO_VALUES = [
    "", "soon", "2026", "42", "1.2.3", "May 8", "31 February 2026", "0000-01-01", "1899-12-31",
    "3000-01-01", "13/13/2026", "2026-12-15 25:00", "²⁰²⁶", "9" * 5000, "\ud800",
]  # fmt: skip
NAMES = [
    ("episodes/2026-12-15_sync.md", "2026-12-15T00:00:00"),
    ("2025-04-08_14-32-10_x.md", "2025-04-08T14:32:10"),
    ("2025-04-08T14-32-10_cli_raw.md", "2025-04-08T14:32:10"),
    ("2025-04-08T14-32-10-123Z_raw.md", "2025-04-08T14:32:10+00:00"),
    ("20261215-x.md", "2026-12-15T00:00:00"),
    ("202612151030 x.md", "2026-12-15T10:30:00"),
    ("2026_12_15.md", "2026-12-15T00:00:00"),
    ("notes 15 Dec 2026.md", "2026-12-15T00:00:00"),
    ("notes December 15, 2026.md", "2026-12-15T00:00:00"),
    ("15.12.2026.md", "2026-12-15T00:00:00"),
    ("2026/12/15.md", "2026-12-15T00:00:00"),
    ("2020-01-01/2026-12-15.md", "2026-12-15T00:00:00"),
    ("2026-12-15/sync.md", "2026-12-15T00:00:00"),
    ("2026-12-15_2027-plan.md", "2026-12-15T00:00:00"),
]
NO_NAMES = [
    "notes.md", "a20261215f.md", "20261215ab.md", "issue-20261215.md", "v2026.12.15.md",
    "lib-1.2.20261215.md", "2026.1.2.md", "1.2.2026.md", "120261215.md", "2026-13-45.md",
    "20261215-1030-4abc-8def-0123456789ab.md", "29991215.md", "top 10 ideas 2026.md",
]  # fmt: skip


@pytest.mark.parametrize(("text", "expected"), VALUES)
def test_value(text, expected):
    when, doubt = parse_timestamp(text)
    assert (when.isoformat(), doubt) == (expected, None)


@pytest.mark.parametrize("text", NO_VALUES, ids=lambda text: ascii(text[:20]))
def test_no_value(text):
    assert parse_timestamp(text) is None


def test_swappable_day_and_month_raise_a_doubt():
    when, doubt = parse_timestamp("03/04/2026")
    assert when == datetime(2026, 3, 4)
    assert "4 March 2026" in doubt
    assert "YYYY-MM-DD" in doubt


@pytest.mark.parametrize(("name", "expected"), NAMES)
def test_name(name, expected):
    assert timestamp_in_name(name).when.isoformat() == expected


@pytest.mark.parametrize("name", NO_NAMES)
def test_no_date_in_name(name):
    assert timestamp_in_name(name) is None


def test_written_moments_are_read_back():
    rng = random.Random(1)
    for _ in range(300):
        moment = datetime(2002, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(2 * 10**9))
        naive, epoch = moment.replace(tzinfo=None), int(moment.timestamp())
        for text in (format_datetime(moment), str(epoch), f"{epoch}000"):
            assert parse_timestamp(text) == (moment, None)
        for text in (naive.ctime(), f"{naive:%d.%m.%Y %H:%M:%S}"):
            assert parse_timestamp(text) == (naive, None)
        assert timestamp_in_name(f"logs/{naive:%Y-%m-%d_%H-%M-%S}_raw.md") == (naive, None)


def test_damaged_text_never_raises():
    rng = random.Random(2)
    samples = [text for text, _ in VALUES + NAMES]
    for _ in range(5000):
        characters = list(rng.choice(samples))
        for _ in range(rng.randint(1, 3)):
            characters[rng.randrange(len(characters))] = rng.choice("0123456789-+:./ tz٣²\0")
        for read in (parse_timestamp, timestamp_in_name):
            stamp = read("".join(characters))
            assert stamp is None or 1900 <= stamp.when.year <= 2999

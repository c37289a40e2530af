from datetime import date

import pytest

from memclaw.store.timestamps import date_in_heading


@pytest.mark.parametrize(
    "heading",
    [
        "2026-03-02",
        "[[2026-03-02]]",
        "[[Daily/2026-03-02|Monday]]",
        "[2026-03-02](daily/2026-03-02.md)",
        "**2026-03-02**",
        "20260302",
        "2026-03-02 Boiler",
        "2026-03-02: 3 calls",
        "2026-03-02 14:30 Call",
        "Monday, 2 March 2026",
        "March 2nd, 2026 – Boiler",
        "02.03.2026",
        "02.03.26",
        "Standup 2026-03-02",
        "Boiler (2 March 2026)",
        "[1.2.0] - 2026-03-02",
        "2026年3月2日",
    ],
)
def test_a_heading_states_its_day(heading):
    assert date_in_heading(heading) == date_in_heading(heading, 2019) == date(2026, 3, 2)


@pytest.mark.parametrize(
    "heading", ["2. März", "Monday, 2 March", "Mar 2: boiler", "2 de marzo", "3月2日", "02.03."]
)
def test_a_day_without_a_year_needs_one(heading):
    assert date_in_heading(heading, 2026) == date(2026, 3, 2)
    assert date_in_heading(heading) is None


@pytest.mark.parametrize(
    "heading",
    [
        "Release 1.2.3",
        "1.2.3",
        "1.2.23",
        "2026.1.2",
        "Version 2026.03.02",
        "Plan for 2026",
        "2026",
        "2026-03",
        "March 2026",
        "2026年3月",
        "May I",
        "May 2 people join?",
        "2 may be enough",
        "Step 2",
        "10:30 user",
        "Ticket 20260302",
        "1767225600",
        "Due by 2026-03-02",
        "Why the 2026-03-02 outage happened",
        "31 February",
    ],
)
def test_other_headings_state_none(heading):
    assert date_in_heading(heading, 2026) is None

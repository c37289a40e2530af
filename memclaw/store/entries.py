"""Tells a journal from other notes with dates in them, and gives each of its entries its day."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, timedelta

from memclaw.core.model import Moment, Parent, Passage
from memclaw.core.patterns import fixed
from memclaw.store.timestamps import date_in_heading, parse_timestamp, timestamp_in_name
from memclaw.text.outline import label_of

_YEAR = fixed(r"(?<![\w.])(?:19|20)\d\d(?![^\W_])")
# The words up to a colon or a dash, in an item that is no task and has a digit near its start.
_OPENING = fixed(r"[-*+] (?!\[.\] )(?=.{0,24}\d)(.{1,48}?)(?::\s|:\*|\s[-–—]\s|$|(?<=.{50}))")
_ITEM_START = fixed(r"[-*+] ")
_MAX_DATE_WORDS = 5
_LEAP_YEAR = 2000


def day_of_item(item: str, year: int = _LEAP_YEAR) -> date | None:
    """The day that opens a list item. One further on is what the item is about."""
    if not (found := _OPENING.match(item.partition("\n")[0][:51])):
        return None
    words = label_of(Parent(0, len(found[1]), "parent item"), found[1]).split()[:_MAX_DATE_WORDS]
    if not (day := date_in_heading(" ".join(words), year)):
        return None
    opens = words[0][0].isdigit() or date_in_heading(" ".join(words[1:]), year) != day
    has_weekday = any(parse_timestamp(" ".join(words[:count])) for count in (2, 3, 4))
    return day if opens or has_weekday else None


def with_days(
    id: str, text: str, passages: tuple[Passage, ...], dated: Moment, modified: float
) -> tuple[Passage, ...]:
    """`dated` is the note's own time. A day after the file was saved is a plan, and no entry."""
    openers = list(_openers(text, passages))
    if not any(fixed(r"\d").search(text[one.start : one.end]) for one, _ in openers):
        return passages
    if timestamp_in_name(id):
        return passages
    years = _YEAR.findall(id)
    saved = Moment(max(modified, dated.seconds)).in_zone(UTC).date()
    days = _days(text, openers, int(years[-1]) if years else dated.in_zone(UTC).year)
    latest = min(saved, date.max - timedelta(days=1)) + timedelta(days=1)
    if not (days := {start: day for start, day in days.items() if day <= latest}):
        return passages

    def day_of(passage: Passage) -> date | None:
        starts = (*(parent.start for parent in passage.above), passage.start)
        return next((days[start] for start in reversed(starts) if start in days), None)

    return tuple(passage._replace(day=day_of(passage)) for passage in passages)


# A heading or a top-level item, with the headings above it.
_Opener = tuple[Parent, tuple[Parent, ...]]


def _openers(text: str, passages: Sequence[Passage]) -> Iterator[_Opener]:
    for passage in passages:
        above = tuple(one for one in passage.above if one.start != passage.start)
        own = passage.above[len(above) :]
        if own and own[0].kind == "heading":
            yield own[0], above
        elif own and own[0].kind == "title" and parse_timestamp(label_of(own[0], text)):
            # The only entry so far.
            yield own[0]._replace(kind="heading"), above
        elif _ITEM_START.match(text, passage.start) and all(p.kind != "parent item" for p in above):
            yield Parent(passage.start, passage.end, "parent item"), above


def _days(text: str, openers: Sequence[_Opener], year: int) -> dict[int, date]:
    """By where each entry starts. At least half of an entry's siblings are entries too."""
    found: dict[_Opener, date] = {}
    entry_start = -1
    for opener, above in openers:
        if any(parent.start == entry_start for parent in above):
            # Within an entry, a date is what it tells of.
            continue
        if opener.kind == "heading":
            day = date_in_heading(label_of(opener, text), _year_above(text, above) or year)
        else:
            day = day_of_item(text[opener.start : opener.end], _year_above(text, above) or year)
        if day:
            found[opener, above], year, entry_start = day, day.year, opener.start
    siblings = Counter((one.kind, above) for one, above in openers)
    entries = Counter((one.kind, above) for one, above in found)

    def is_entry(opener: Parent, above: tuple[Parent, ...]) -> bool:
        if 2 * entries[opener.kind, above] < siblings[opener.kind, above]:
            return False
        # A lone date heads an entry only if it has no sibling of another sort.
        return len(found) > 1 or (opener.kind == "heading" and siblings[opener.kind, above] == 1)

    return {opener.start: day for (opener, above), day in found.items() if is_entry(opener, above)}


def _year_above(text: str, above: Sequence[Parent]) -> int | None:
    years = [year for parent in above for year in _YEAR.findall(text, parent.start, parent.end)]
    return int(years[-1]) if years else None

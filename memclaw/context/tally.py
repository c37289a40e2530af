"""Counts of prompts, injections and tokens, which outlast the record of injections."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from memclaw.core.clock import current_time
from memclaw.core.scopes import View
from memclaw.store.files import RECORDS, append, locked, remove
from memclaw.store.journal import JOURNAL, TALLY_SUFFIX, read_entries, was_seen_from
from memclaw.store.marks import NOISE, USEFUL, read_marks

WEEKS_SHOWN = 8
DAILY_COUNTS = ("prompts", "injections", "tokens", "snapshot_tokens")
COUNTS = (*DAILY_COUNTS, NOISE, USEFUL)
# A file for each month, and a short line in it for each record.
_FOLDER = Path(JOURNAL, "tally")
_KEPT_FOR = timedelta(weeks=WEEKS_SHOWN + 1)


def is_snapshot(entry: Mapping[str, Any]) -> bool:
    return not entry.get("prompt") and str(entry.get("why")).endswith("snapshot")


def add_to_tally(root: Path, entry: Mapping[str, Any]) -> None:
    folder, entries = root / _FOLDER, [entry]
    path = folder / f"{entry['at'][:7]}{TALLY_SUFFIX}"
    with locked(root, RECORDS):
        if not folder.is_dir():
            entries += _from_before_the_tally(root)
        if not path.exists():
            oldest = f"{current_time() - _KEPT_FOR:%Y-%m}"
            for old in folder.glob(f"*{TALLY_SUFFIX}"):
                if old.stem < oldest:
                    remove(old)
        append(path, "".join(f"{_line(one)}\n" for one in entries))


def weekly_sums(root: Path, view: View, zone: tzinfo | None) -> list[dict[str, Any]]:
    """Newest first, each under the date of its Monday. An empty week is left out."""

    def monday(when: datetime) -> date:
        day = when.astimezone(zone).date()
        return day - timedelta(days=day.weekday())

    latest = monday(current_time())
    weeks = {latest - timedelta(weeks=back): Counter[str]() for back in range(WEEKS_SHOWN)}
    for when, counts in _counted(root, view):
        with suppress(KeyError, ValueError, OverflowError, OSError):
            weeks[monday(when)].update(counts)
    # An injection counts once, however many of its items are marked.
    for (_, mark), at in {(m.injection, m.mark): m.at for m in read_marks(root, view)}.items():
        with suppress(KeyError, OverflowError, OSError):
            weeks[monday(datetime.fromisoformat(at))][mark] += 1
    return [
        {"week": day.isoformat(), **{name: week[name] for name in COUNTS}}
        for day, week in weeks.items()
        if week.total()
    ]


def daily_sums(root: Path, view: View, zone: tzinfo | None, count: int) -> list[dict[str, Any]]:
    """Each of the last `count` days, oldest first."""
    today = current_time().astimezone(zone).date()
    days = {today - timedelta(days=back): Counter[str]() for back in reversed(range(count))}
    for when, counts in _counted(root, view):
        with suppress(KeyError, ValueError, OverflowError, OSError):
            days[when.astimezone(zone).date()].update(counts)
    return [
        {"day": day, **{name: sums[name] for name in DAILY_COUNTS}} for day, sums in days.items()
    ]


def _counted(root: Path, view: View) -> Iterator[tuple[datetime, dict[str, int]]]:
    for line in _lines(root):
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            at, scopes, tokens, was_snapshot = json.loads(line)
            when, tokens = datetime.fromisoformat(at), int(tokens)
            if not was_seen_from(view, {"scopes": scopes}):
                continue
            if was_snapshot:
                yield when, {"snapshot_tokens": tokens}
            else:
                yield when, {"prompts": 1, "injections": int(tokens > 0), "tokens": tokens}


def _line(entry: Mapping[str, Any]) -> str:
    row = (entry.get("at"), entry.get("scopes"), entry.get("tokens"), is_snapshot(entry))
    return json.dumps(row, separators=(",", ":"))


def _from_before_the_tally(root: Path) -> Iterable[Mapping[str, Any]]:
    return (entry for entry in read_entries(root, "injections") if "id" not in entry)


def _lines(root: Path) -> Iterator[str | bytes]:
    if not (root / _FOLDER).is_dir():
        yield from map(_line, _from_before_the_tally(root))
    for path in (root / _FOLDER).glob(f"*{TALLY_SUFFIX}"):
        with suppress(OSError):
            yield from path.read_bytes().splitlines()

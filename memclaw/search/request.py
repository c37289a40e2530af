"""Checks a query's arguments, and settles its time and zone."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from memclaw.core.errors import InvalidValueError
from memclaw.core.model import TimeSpan, localize
from memclaw.core.settings import MAX_RESULTS, Settings
from memclaw.search.expansion import AliasBook
from memclaw.search.pipeline import Request
from memclaw.text.encoding import well_formed


def make_request(
    text: str,
    settings: Settings,
    aliases: AliasBook,
    zone: tzinfo | None,
    *,
    limit: int | None = None,
    now: datetime | None = None,
    since: date | None = None,
    until: date | None = None,
    weights: Mapping[str, float] | None = None,
) -> Request:
    limit = settings.retrieval.max_results if limit is None else limit
    if limit < 1:
        raise InvalidValueError(f"The limit is {limit}; use 1 to {MAX_RESULTS}.")
    if weights:
        settings = settings._replace(weights=settings.weights.overridden(weights))
    if now and not 1900 <= now.year <= 2999:
        raise InvalidValueError(f"`now` is in the year {now.year}; use 1900 to 2999.")
    # A `now` with an offset tells the user's zone; one in UTC is only a point in time.
    zone = zone or (now.tzinfo if now and now.utcoffset() else None)
    now = localize(now, zone) if now else datetime.now(UTC)
    window = _window(since, until, zone) if since or until else None
    return Request(
        well_formed(text),
        settings,
        aliases,
        now,
        zone,
        min(limit, MAX_RESULTS),
        window,
        weights=dict(weights or {}),
    )


def _window(since: date | None, until: date | None, zone: tzinfo | None) -> TimeSpan:
    """Both ends are included; a day without a time means all of it."""
    if any(bound and not 1900 <= bound.year <= 2999 for bound in (since, until)):
        raise InvalidValueError("`since` and `until` must lie in the years 1900 to 2999.")
    start = (
        since if since is None or isinstance(since, datetime) else datetime.combine(since, time())
    )
    if isinstance(until, datetime):
        end: datetime | None = until + timedelta(milliseconds=1)
    else:
        end = datetime.combine(until + timedelta(days=1), time()) if until else None
    window = TimeSpan.between(start, end, zone)
    if window.start >= window.end:
        raise InvalidValueError(f"`since` ({since}) is after `until` ({until}). Swap them.")
    return window

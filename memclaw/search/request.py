"""What is asked, and how: the pipeline's input, with its arguments checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta, tzinfo

from memclaw.core.clock import current_time
from memclaw.core.errors import InvalidValueError
from memclaw.core.model import Header, TimeSpan, localize
from memclaw.core.records import NamedTuple
from memclaw.core.settings import MAX_RESULTS, Settings
from memclaw.search.expansion import AliasBook
from memclaw.text.encoding import well_formed


class Context(NamedTuple):
    """A further text whose words join the query at `weight`. `name` stands in the explanation."""

    name: str
    text: str
    weight: float


class Request(NamedTuple):
    text: str
    settings: Settings
    aliases: AliasBook
    now: datetime
    zone: tzinfo | None
    limit: int
    # From --since and --until: unlike a date in the text, nothing outside it is returned.
    period: TimeSpan | None = None
    # Memories to leave out, such as the logs of the conversation that asks.
    skips: Callable[[Header], bool] | None = None
    # The weights that this query changes; `settings` has them applied.
    weights: Mapping[str, float] = {}
    context: tuple[Context, ...] = ()
    # The git branch of the work at hand.
    branch: str = ""
    # Sentences that the user has taken back, and that so change nothing.
    withdrawn: tuple[str, ...] = ()

    def admits(self, header: Header) -> bool:
        return not (self.skips and self.skips(header))

    def by_keywords_alone(self) -> Request:
        retrieval = self.settings.retrieval._replace(fallback="none")
        return self._replace(settings=self.settings._replace(retrieval=retrieval))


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
    now = localize(now, zone) if now else current_time()
    period = _period(since, until, zone) if since or until else None
    return Request(
        well_formed(text),
        settings,
        aliases,
        now,
        zone,
        min(limit, MAX_RESULTS),
        period,
        weights=dict(weights or {}),
    )


def _period(since: date | None, until: date | None, zone: tzinfo | None) -> TimeSpan:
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
    period = TimeSpan.between(start, end, zone)
    if period.start >= period.end:
        raise InvalidValueError(f"`since` ({since}) is after `until` ({until}). Swap them.")
    return period

"""What a memory is worth whatever the words of the query: its type, age, use and date."""

from __future__ import annotations

from memclaw.core.model import Header, Moment, Usage
from memclaw.core.settings import Types, Weights
from memclaw.search.query import DateRange
from memclaw.search.tree import ONE, Derived, Node

# People tell of things afterwards, so a named date fades slowly forwards and quickly backwards.
DAYS_TOLD_AFTER = 5.0
_DAYS_OFF_OTHERWISE = 0.5
_HALFWAY_USES = Node("halfway", 5)


def salience(header: Header, usage: Usage, now: float, weights: Weights, types: Types) -> Node:
    """Bounded, so that it orders near ties and never outvotes the words."""
    profile = getattr(types, header.type)
    last_active = max(header.moment.seconds, usage.last)
    age = Node("days unused" if usage.uses else "days old", max(0, (now - last_active) // 86400))
    half_life = Node("half-life", header.half_life_days or profile.half_life_days)
    boosts = [ONE, Derived("recency", "decay", (Node("weight", weights.recency), age, half_life))]
    if usage.uses:
        counts = (Node("weight", weights.frequency), Node("uses", usage.uses), _HALFWAY_USES)
        boosts.append(Derived("frequency", "saturate", counts))
    if header.confidence < 1:
        doubt = (Node("weight", -weights.confidence), Node("1 − confidence", 1 - header.confidence))
        boosts.append(Derived("doubt", "product", doubt))
    if header.weight is None:
        base = Node(f"type {header.type}", profile.weight)
    else:
        base = Node("the file's own weight", header.weight)
    return Derived("salience", "product", (base, Derived("activity", "sum", boosts)))


def closeness(moment: Moment, dates: DateRange, weight: float) -> Node:
    days = dates.span.days_off(moment)
    halving = DAYS_TOLD_AFTER if days > 0 and not dates.relative else _DAYS_OFF_OTHERWISE
    parts = (Node("weight", weight), Node("days off", abs(days)), Node("half-life", halving))
    return Derived("closeness", "decay", parts)


def date_boost(moment: Moment, dates: DateRange, weights: Weights) -> Node:
    weight = weights.relative_date if dates.relative else weights.date
    return Derived(f"date: {dates.phrase}", "sum", (ONE, closeness(moment, dates, weight)))

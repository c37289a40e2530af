"""Picks the few dozen chunks that are worth scoring. Nothing here reaches the score."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from memclaw.core.query import Query
from memclaw.core.settings import Weights
from memclaw.index.protocol import BY_ASSISTANT, IN_SUMMARY, IN_TAGS, ONCE, REPEATED, IndexReader
from memclaw.scoring.lookup import Sought
from memclaw.scoring.salience import DAYS_TOLD_AFTER

# Common terms cost the time and say the least, so the rarest are read first, up to this many
# postings for each candidate asked for.
POSTINGS_PER_CANDIDATE = 300


def pick_candidates(
    reader: IndexReader, query: Query, sought: Sequence[Sought], weights: Weights, count: int
) -> list[int]:
    allowed = set(reader.dated(query.window)) if query.window else None
    keys: list[int] = []
    if query.asks_only_when:
        span = query.dates.span if query.dates else query.window
        if query.dates and query.window:
            span = query.dates.span.within(query.window)
        keys = reader.dated(span, limit=count)
        if not query.dates or query.dates.relative:
            allowed = set(reader.dated(span))
    promise = _promise(reader, sought, weights, count * POSTINGS_PER_CANDIDATE)
    if allowed is not None:
        promise = {key: promise[key] for key in promise.keys() & allowed}
    if query.dates and len(promise) > count:
        relative = query.dates.relative
        span = query.dates.span.widened(0 if relative else DAYS_TOLD_AFTER)
        for key in promise.keys() & reader.dated(span):
            promise[key] *= 1 + (weights.relative_date if relative else weights.date)
    return list({*keys, *_best(reader, promise, count)})


def _promise(
    reader: IndexReader, sought: Sequence[Sought], weights: Weights, budget: int
) -> dict[int, float]:
    weight_of: dict[str, float] = {}
    for one in sorted(sought, key=lambda one: (-one.weight, one.form.terms)):
        if budget < one.form.passages and weight_of:
            continue
        budget -= one.form.passages
        # A phrase's words are likely apart; only scoring can tell.
        share = one.weight / len(one.form.terms) ** 2
        for term in one.form.terms:
            weight_of[term] = weight_of.get(term, 0.0) + share
    in_body = weights.file + weights.window + weights.paragraph
    strength = {
        BY_ASSISTANT: in_body * weights.assistant,
        ONCE: in_body,
        REPEATED: in_body * 1.35,
        IN_SUMMARY: in_body + weights.summary,
        IN_TAGS: in_body + weights.tags,
    }
    promise: dict[int, float] = {}
    so_far = promise.get
    for term, tier, keys in reader.postings(list(weight_of)):
        gain = weight_of[term] * strength[tier]
        for key in keys:
            promise[key] = so_far(key, 0.0) + gain
    return promise


def _best(reader: IndexReader, promise: dict[int, float], count: int) -> list[int]:
    if len(promise) <= count:
        return list(promise)
    lowest = heapq.nlargest(count, promise.values())[-1]
    best = [key for key, value in promise.items() if value >= lowest]
    above = [key for key in best if promise[key] > lowest]
    tied = [key for key in best if promise[key] == lowest]
    return above + (reader.newest(tied, count - len(above)) if len(best) > count else tied)

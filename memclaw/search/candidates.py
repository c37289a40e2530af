"""Picks the few dozen chunks that are worth scoring. Nothing here reaches the score.

Postings give a shortlist; a cheap estimate from which words share a passage narrows it.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from math import fsum

from memclaw.core.model import Chunk, TimeSpan
from memclaw.core.settings import Weights
from memclaw.index.protocol import BY_ASSISTANT, IN_SUMMARY, IN_TAGS, ONCE, REPEATED, IndexReader
from memclaw.search.query import Clause, Query
from memclaw.search.score import DAYS_TOLD_AFTER
from memclaw.search.sections import surplus_entries, without_covers
from memclaw.search.series import Wording, series_in
from memclaw.search.standing import is_set_aside

SHORTLISTED_PER_CANDIDATE = 3
MAX_ROUNDS = 4
# Common terms cost the time and say the least, so the rarest are read first, up to this budget.
POSTINGS_PER_CANDIDATE = 600
# What a word is worth when it is repeated, and what each further passage with it adds.
_REPEATED, _FURTHER_PASSAGE = 1.4, 0.25
# By how many of its words the rest of a series is known, and what is left of their estimates.
_SERIES_TERMS, _REST_OF_SERIES = 8, 0.01


def find_candidates(query: Query, reader: IndexReader, depth: int) -> list[Chunk]:
    """Enough of them for `depth` results."""
    settings, clauses, period = query.request.settings, query.clauses, query.request.period
    weights, count = settings.weights, max(settings.retrieval.candidates, 2 * depth)
    if query.asks_for_latest:
        return [*_latest(reader, query, count), *(title.chunk for title in query.titles)]
    allowed = period
    newest: list[int] = []
    if query.asks_only_when:
        span = query.dates.span if query.dates else period
        if query.dates and period:
            span = query.dates.span.within(period)
        newest = reader.dated(span, limit=count)
        if not query.dates or query.dates.relative:
            allowed = span
    estimates = _estimates(reader, clauses, weights, count * POSTINGS_PER_CANDIDATE)
    if allowed:
        estimates = {key: estimates[key] for key in reader.within(allowed, estimates)}
    favoured, boost = _favoured_time(query, weights)
    if favoured and len(estimates) > count * SHORTLISTED_PER_CANDIDATE:
        for key in reader.within(favoured, estimates):
            estimates[key] *= boost
    shortlist = _shortlist(reader, query, estimates, count * SHORTLISTED_PER_CANDIDATE)
    if len(shortlist) > count:
        estimate = _PassageEstimate(clauses, weights)

        def order(chunk: Chunk) -> tuple[float, float]:
            is_favoured = favoured and not favoured.days_off(chunk.header.moment)
            return estimate(chunk) * (boost if is_favoured else 1), chunk.header.moment.seconds

        shortlist.sort(key=order, reverse=True)
        repeats = {id(one) for series in series_in(shortlist).values() for one in series[1:]}
        repeats |= surplus_entries(shortlist)
        repeats |= {id(chunk) for chunk in shortlist if is_set_aside(chunk, query)}
        shortlist = sorted(shortlist, key=lambda chunk: id(chunk) in repeats)[:count]
    shortlist += [title.chunk for title in query.titles if title.chunk not in shortlist]
    shortlist += [one for one in reader.chunks(newest) if query.request.admits(one.header)]
    return without_covers(shortlist, query)


def _latest(reader: IndexReader, query: Query, count: int) -> list[Chunk]:
    """The last task with an outcome of each of the newest logs, or else the newest notes."""
    newest = reader.chunks(reader.dated(None, limit=count * SHORTLISTED_PER_CANDIDATE * MAX_ROUNDS))
    chunks = without_covers([one for one in newest if query.request.admits(one.header)], query)
    chunks.sort(key=lambda chunk: (chunk.header.id, chunk.header.moment.seconds))
    logs = [chunk for chunk in chunks if chunk.header.is_log and chunk.outcome != []]
    last = {chunk.header.id: chunk for chunk in logs or chunks}
    return heapq.nlargest(count, last.values(), key=lambda chunk: chunk.header.moment.seconds)


def _favoured_time(query: Query, weights: Weights) -> tuple[TimeSpan | None, float]:
    if not query.dates:
        return None, 1.0
    if query.dates.relative:
        return query.dates.span, 1 + weights.relative_date
    return query.dates.span.widened(2 * DAYS_TOLD_AFTER), 1 + weights.date


def _term_weights(clauses: Sequence[Clause]) -> dict[str, float]:
    weight_of: dict[str, float] = {}
    for one in clauses:
        # A phrase's words are likely apart; only scoring can tell.
        share = one.weight / len(one.form.terms) ** 2
        for term in one.form.terms:
            weight_of[term] = weight_of.get(term, 0.0) + share
    return weight_of


def _estimates(
    reader: IndexReader, clauses: Sequence[Clause], weights: Weights, budget: int
) -> dict[int, float]:
    affordable: list[Clause] = []
    for one in sorted(clauses, key=lambda one: (-one.weight, one.form.terms)):
        if one.form.passages <= budget or not affordable:
            budget -= one.form.passages
            affordable.append(one)
    weight_of = _term_weights(affordable)
    in_body = weights.file + weights.window + weights.paragraph
    strength = {
        BY_ASSISTANT: in_body * weights.assistant,
        ONCE: in_body,
        REPEATED: in_body * _REPEATED,
        IN_SUMMARY: weights.summary,
        IN_TAGS: weights.tags,
    }
    estimates: dict[int, float] = {}
    so_far = estimates.get
    for term, tier, keys in reader.postings(list(weight_of)):
        gain = weight_of[term] * strength[tier]
        for key in keys:
            estimates[key] = so_far(key, 0.0) + gain
    return estimates


def _shortlist(
    reader: IndexReader, query: Query, estimates: dict[int, float], count: int
) -> list[Chunk]:
    """Neither a long conversation's own logs nor a series may take every place."""
    chunks: list[Chunk] = []
    for _ in range(MAX_ROUNDS):
        keys = _best(reader, estimates, count)
        chunks += [one for one in reader.chunks(keys) if query.request.admits(one.header)]
        if len(keys) < count:
            break
        series = series_in(chunks)
        surplus = surplus_entries(chunks)
        distinct = len(chunks) - sum(len(group) - 1 for group in series.values()) - len(surplus)
        if 3 * distinct >= 2 * count or not (series or surplus or query.request.skips):
            break
        seen = {estimates[key] for key in keys}
        estimates = {key: estimates[key] for key in estimates.keys() - keys}
        if series:
            # However long the series is, the rest of it goes behind everything else.
            largest = max(series, key=lambda words: len(series[words]))
            for key in _holding(reader, largest) & estimates.keys():
                estimates[key] *= _REST_OF_SERIES if estimates[key] in seen else 1
    return chunks


def _holding(reader: IndexReader, words: Wording) -> set[int]:
    """The chunks that have all of the rarest of these words."""
    counts = reader.counts(words)
    rarest = sorted(counts, key=lambda term: (counts[term], term))[:_SERIES_TERMS]
    holders: dict[str, set[int]] = {}
    for term, _, keys in reader.postings(rarest):
        holders.setdefault(term, set()).update(keys)
    return set.intersection(*holders.values()) if holders else set()


def _best(reader: IndexReader, estimates: dict[int, float], count: int) -> list[int]:
    if len(estimates) <= count:
        return list(estimates)
    lowest = heapq.nlargest(count, estimates.values())[-1]
    best = [key for key, value in estimates.items() if value >= lowest]
    above = [key for key in best if estimates[key] > lowest]
    tied = [key for key in best if estimates[key] == lowest]
    return above + (reader.newest(tied, count - len(above)) if len(best) > count else tied)


class _PassageEstimate:
    """Weighs the words of the head, the whole text, and the best one and two passages."""

    def __init__(self, clauses: Sequence[Clause], weights: Weights) -> None:
        self._weight_of, self._weights = _term_weights(clauses), weights
        self._terms = set(self._weight_of)
        self._phrases = [(" ".join(o.form.terms), o.weight) for o in clauses if o.form.terms[1:]]

    def __call__(self, chunk: Chunk) -> float:
        weights, weight_of, among = (
            self._weights,
            self._weight_of.__getitem__,
            self._terms.intersection,
        )
        paragraph = window = whole = 0.0
        seen: set[str] = set()
        before: set[str] = set()
        outline = chunk.outline
        in_parents = [among(line.split()) for line in outline.terms] if outline else []
        for at, line in enumerate(chunk.body.split("\n")):
            if here := among(line.split()):
                if outline:
                    inherited = here.union(*(in_parents[n] for n in outline.above[at]))
                    paragraph = max(paragraph, fsum(map(weight_of, inherited)))
                share = weights.assistant if chunk.is_aside(at) else 1.0
                paragraph = max(paragraph, share * fsum(map(weight_of, here)))
                window = max(window, share * fsum(map(weight_of, here | before)))
                first_seen = (1 - _FURTHER_PASSAGE) * fsum(map(weight_of, here - seen))
                whole += share * (first_seen + _FURTHER_PASSAGE * fsum(map(weight_of, here)))
                seen |= here
            before = here
        trust = weights.generated if chunk.header.is_generated else 1.0
        return (
            trust * weights.tags * fsum(map(weight_of, among(chunk.tags.split())))
            + trust * weights.summary * fsum(map(weight_of, among(chunk.summary.split())))
            + weights.file_name * fsum(map(weight_of, among(chunk.file_name.split())))
            + (weights.file + weights.window / 2) * whole
            + weights.window / 2 * window
            + weights.paragraph * paragraph
            + fsum(weight for phrase, weight in self._phrases if phrase in chunk.body)
        )

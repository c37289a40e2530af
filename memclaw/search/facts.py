"""Looks up the facts of semantic/ that a query names."""

from __future__ import annotations

import re
from datetime import date, timedelta
from typing import NamedTuple

from memclaw.core.model import FACT_MARK, USER, Chunk, Fact
from memclaw.index.protocol import IN_TAGS, IndexReader
from memclaw.search.lookup import Lookup
from memclaw.search.query import Query
from memclaw.search.verdict import Judge

MAX_FACTS = 10
_MAX_ENTITIES = 30
# Fewer, as in "the salary of Tomas", are a search for something particular.
_TASK_KEYWORDS = 4
_FIRST_PERSON = re.compile(r"(?i)\b(?:I|my)\b")
_ASKS_FOR_HISTORY = re.compile(
    r"(?i)\b(?:use[ds]? to (?:be|live|work|like|have)|previous(?:ly)?|former(?:ly)?|in the past"
    r"|originally|(?:did|was|were|had)\b.{0,80}\b(?:before|earlier))\b"
)


class FactHit(NamedTuple):
    coverage: float
    fact: Fact
    keywords: tuple[int, ...]
    # Whether the query has a word of its entity's name.
    is_named: bool


def find_facts(
    reader: IndexReader, query: Query, lookup: Lookup, judge: Judge, min_coverage: float
) -> list[FactHit]:
    """The facts of each entity that is named, and any fact whose own words cover the query."""
    if query.is_smalltalk:
        return []
    is_about_user = bool(_FIRST_PERSON.search(query.text[:200]))
    if query.is_plain_question and is_about_user:
        return _own_facts(reader, query, lookup)
    weights = {
        FACT_MARK + one.form.terms[0]: one.weight
        for one in lookup.sought
        if query.keywords[one.keyword].kind != "common"
    }
    promise: dict[int, float] = {}
    for term, tier, keys in reader.postings(list(weights)):
        for key in keys:
            promise[key] = promise.get(key, 0.0) + weights[term] * (2 if tier == IN_TAGS else 1)
    keys = sorted(promise, key=promise.__getitem__, reverse=True)
    if len(keys) > _MAX_ENTITIES:
        lowest = promise[keys[_MAX_ENTITIES]]
        tied = reader.newest([key for key in keys if promise[key] == lowest], _MAX_ENTITIES)
        keys = [key for key in keys if promise[key] > lowest] + tied
    days = _days_asked_about(query)
    hits = [
        hit
        for chunk in reader.chunks(keys)
        for hit in _hits_in(chunk, query, lookup, judge, min_coverage, days)
    ]
    hits = _without_later_values(hits, days[1]) if days else hits
    hits.sort(key=lambda hit: (-hit.coverage, hit.fact.path, hit.fact.line))
    if is_about_user and any(_is_users(hit.fact) for hit in hits):
        hits = [hit for hit in hits if hit.is_named or _is_users(hit.fact)]
    # "Mahesh's email" does not ask for everybody else's.
    answered = set(hits[0].keywords) if hits and hits[0].is_named else set()
    return [hit for hit in hits if hit.is_named or not set(hit.keywords) < answered][:MAX_FACTS]


def name_in_task(query: Query, hits: list[FactHit]) -> str | None:
    """For "pack snacks for Isla's trip" her allergy matters, though it has none of the words."""
    if not query.is_task or len(query.keywords) < _TASK_KEYWORDS:
        return None
    names = (hit.fact.entity for hit in hits if hit.is_named and hit.fact.entity.istitle())
    # At the start of a sentence a capital makes no name.
    return next((n for n in names if re.search(rf"[\w,] {re.escape(n)}\b", query.text)), None)


def _own_facts(reader: IndexReader, query: Query, lookup: Lookup) -> list[FactHit]:
    """Those about the user that hold every keyword, as "works at" does for "where do I work?"."""
    everything = tuple(range(len(query.keywords)))
    postings = reader.postings([FACT_MARK + USER])
    keys = [key for _, tier, keys in postings if tier == IN_TAGS for key in keys]
    return [
        FactHit(1.0, fact, everything, True)
        for chunk in reader.chunks(keys)
        for fact, terms in zip(chunk.facts, chunk.body.split("\n"), strict=True)
        if _is_users(fact)
        and not fact.until
        and {lookup.sought[at].keyword for at in lookup.hits([terms.split()])} == {*everything}
    ][:MAX_FACTS]


def _is_users(fact: Fact) -> bool:
    return fact.entity.casefold() == USER


def _days_asked_about(query: Query) -> tuple[str, str] | None:
    """The first and the last day, as ISO text. None asks about the present."""
    if query.dates:
        return query.dates.first.isoformat(), query.dates.last.isoformat()
    if query.window:
        return _day_of(query.window.wall_start), _day_of(query.window.wall_end - 0.001)
    return ("0000", "9999") if _ASKS_FOR_HISTORY.search(query.text) else None


def _day_of(wall_seconds: float) -> str:
    days = max(-100_000, min(1_000_000, wall_seconds // 86400))
    return (date(1970, 1, 1) + timedelta(days=days)).isoformat()


def _without_later_values(hits: list[FactHit], last_day: str) -> list[FactHit]:
    """A value learnt later may have held already, unless another is known for that time."""
    early = [hit for hit in hits if (hit.fact.since or "") <= last_day]
    answered = {(hit.fact.entity, hit.fact.field) for hit in early}
    return early + [
        hit
        for hit in hits
        if (hit.fact.entity, hit.fact.field) not in answered and not hit.fact.changed
    ]


def _hits_in(
    chunk: Chunk,
    query: Query,
    lookup: Lookup,
    judge: Judge,
    min_coverage: float,
    days: tuple[str, str] | None,
) -> list[FactHit]:
    def origins(terms: str) -> dict[int, str]:
        sought = [lookup.sought[number] for number in lookup.hits([terms.split()])]
        sought.sort(key=lambda one: one.weight)
        return {one.keyword: one.form.origin for one in sought}

    names = {at: origin for at, origin in origins(chunk.tags).items() if origin != "related"}
    own_words = [origins(terms) for terms in chunk.body.split("\n")]
    asked = {at for at, keyword in enumerate(query.keywords) if keyword.is_topical}

    def coverage(words: dict[int, str]) -> float:
        is_meant = bool(names) or (bool(asked) and asked <= words.keys())
        return judge.coverage(words | names, on_time=bool(days) and is_meant)

    hits = [
        FactHit(coverage(words), fact, (*words, *names), bool(names))
        for fact, words in zip(chunk.facts, own_words, strict=True)
        if not fact.until or (days and fact.until >= days[0])
    ]
    named = sum(query.keywords[at].kind != "common" for at in names)
    shortest_name = min(len(name.split()) for name in chunk.tags.split("\n"))
    if named and 3 * named >= shortest_name:
        best = max(hits, key=lambda hit: (hit.coverage, len(set(hit.keywords))), default=None)
        # "Mahesh" asks for all about him, "Mahesh's email" for one field.
        return [
            hit
            for hit in hits
            if best
            and hit.coverage >= 0.75 * best.coverage
            and not set(hit.keywords) < set(best.keywords)
        ]
    return [hit for hit in hits if hit.coverage >= max(min_coverage, 0.5)]

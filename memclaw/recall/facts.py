"""Looks up the facts of semantic/ that a query names."""

from __future__ import annotations

from typing import NamedTuple

from memclaw.core.chunks import FACT_MARK, Chunk
from memclaw.core.notes import Fact
from memclaw.core.query import Query
from memclaw.index.protocol import IN_TAGS, IndexReader
from memclaw.recall.verdict import Judge
from memclaw.scoring.lookup import Lookup

MAX_FACTS = 10
_MAX_ENTITIES = 30


class FactHit(NamedTuple):
    coverage: float
    fact: Fact
    keywords: tuple[int, ...]


def find_facts(
    reader: IndexReader, query: Query, lookup: Lookup, judge: Judge, min_coverage: float
) -> list[FactHit]:
    """The facts of each entity that is named, and any fact whose own words cover the query."""
    if query.is_smalltalk:
        return []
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
    hits = [
        hit
        for chunk in reader.chunks(keys)
        for hit in _hits_in(chunk, query, lookup, judge, min_coverage)
    ]
    hits.sort(key=lambda hit: (-hit.coverage, hit.fact.path, hit.fact.line))
    return hits[:MAX_FACTS]


def _hits_in(
    chunk: Chunk, query: Query, lookup: Lookup, judge: Judge, min_coverage: float
) -> list[FactHit]:
    def origins(terms: str) -> dict[int, str]:
        sought = [lookup.sought[number] for number in lookup.hits([terms.split()])]
        sought.sort(key=lambda one: one.weight)
        return {one.keyword: one.form.origin for one in sought}

    names = {at: origin for at, origin in origins(chunk.tags).items() if origin != "related"}
    own_words = [origins(terms) for terms in chunk.body.split("\n")]
    hits = [
        FactHit(judge.coverage(words | names, on_time=False), fact, (*words, *names))
        for fact, words in zip(chunk.facts, own_words, strict=True)
    ]
    named = sum(query.keywords[at].kind != "common" for at in names)
    shortest_name = min(len(name.split()) for name in chunk.tags.split("\n"))
    if named and 3 * named >= shortest_name:
        best = max(hit.coverage for hit in hits)
        # "Mahesh" asks for all about him, "Mahesh's email" for one field.
        return [hit for hit in hits if hit.coverage >= 0.75 * best]
    return [hit for hit in hits if hit.coverage >= max(min_coverage, 0.5)]

"""Looks up the facts of semantic/ that a query names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, timedelta

from memclaw.core.model import FACT_MARK, USER, Chunk, Fact
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import IN_TAGS, IndexReader
from memclaw.language import language_of
from memclaw.search.coverage import Coverage, coverage_of_fact, missing_words
from memclaw.search.expansion import Origin
from memclaw.search.query import Query
from memclaw.search.tree import Node, product

MAX_FACTS = 10
_MAX_ENTITIES = 30
# Fewer, as in "the salary of Tomas", are a search for something particular.
_TASK_KEYWORDS = 4
# An entity is named by a third of its name's words. Its facts then count that come near the best.
_NAME_WORDS_PER_MATCH, _SHARE_OF_BEST = 3, 0.75
# Any other fact needs this coverage, however low minCoverage is.
_LEAST_COVERAGE = 0.5


class FactMatch(NamedTuple):
    coverage: Coverage
    fact: Fact
    keywords: frozenset[int]
    # Whether the query has a word of its entity's name.
    is_named: bool
    missing: tuple[str, ...] = ()


def match_facts(query: Query, reader: IndexReader) -> list[FactMatch]:
    """The facts of each entity that is named, and any fact whose own words cover the query."""
    if query.is_smalltalk or not query.totals.entities:
        return []
    is_about_user = language_of(query.text).questions.is_first_person(query.text)
    if query.is_plain_question and is_about_user:
        return _own_facts(query, reader)
    days = _days_asked_about(query)
    hits = [hit for chunk in _entities(query, reader) for hit in _matches_in(chunk, query, days)]
    hits = _without_later_values(hits, days[1]) if days else hits
    hits.sort(key=lambda hit: (-hit.coverage.value, hit.fact.path, hit.fact.line))
    if is_about_user and any(_is_users(hit.fact) for hit in hits):
        hits = [hit for hit in hits if hit.is_named or _is_users(hit.fact)]
    # "Mahesh's email" does not ask for everybody else's.
    answered = hits[0].keywords if hits and hits[0].is_named else frozenset()
    return [hit for hit in hits if hit.is_named or not hit.keywords < answered][:MAX_FACTS]


def _entities(query: Query, reader: IndexReader) -> list[Chunk]:
    weights = {
        FACT_MARK + clause.form.terms[0]: clause.weight
        for clause in query.clauses
        if query.keywords[clause.keyword].kind != "common"
    }
    worth: dict[int, float] = {}
    for term, tier, keys in reader.postings(list(weights)):
        for key in keys:
            worth[key] = worth.get(key, 0.0) + weights[term] * (2 if tier == IN_TAGS else 1)
    keys = sorted(worth, key=worth.__getitem__, reverse=True)
    if len(keys) > _MAX_ENTITIES:
        lowest = worth[keys[_MAX_ENTITIES]]
        tied = reader.newest([key for key in keys if worth[key] == lowest], _MAX_ENTITIES)
        keys = [key for key in keys if worth[key] > lowest] + tied
    return reader.chunks(keys)


def name_in_task(query: Query, hits: Sequence[FactMatch]) -> str | None:
    """For "pack snacks for Isla's trip" her allergy matters, though it has none of the words."""
    if not query.is_task or len(query.own_keywords) < _TASK_KEYWORDS:
        return None
    names = (hit.fact.entity for hit in hits if hit.is_named and hit.fact.entity.istitle())
    # At the start of a sentence a capital makes no name.
    return next((n for n in names if re.search(rf"[\w,] {re.escape(n)}\b", query.text)), None)


def _own_facts(query: Query, reader: IndexReader) -> list[FactMatch]:
    """Those about the user that hold every keyword, as "works at" does for "where do I work?"."""
    everything = frozenset(range(len(query.own_keywords)))
    tree = product("coverage", Node("about the user, with every keyword", 1.0))
    postings = reader.postings([FACT_MARK + USER])
    keys = [key for _, tier, keys in postings if tier == IN_TAGS for key in keys]
    return [
        FactMatch(Coverage(tree, (), len(everything)), fact, everything, True)
        for chunk in reader.chunks(keys)
        for fact, terms in zip(chunk.facts, chunk.body.split("\n"), strict=True)
        if _is_users(fact) and not fact.until and everything <= _origins(terms, query).keys()
    ][:MAX_FACTS]


def _is_users(fact: Fact) -> bool:
    return fact.entity.casefold() == USER


def _days_asked_about(query: Query) -> tuple[str, str] | None:
    """The first and the last day, as ISO text. None asks about the present."""
    if query.dates:
        return query.dates.first.isoformat(), query.dates.last.isoformat()
    if period := query.request.period:
        return _day_of(period.wall_start), _day_of(period.wall_end - 0.001)
    asks_for_history = language_of(query.text).questions.asks_for_history(query.text)
    return ("0000", "9999") if asks_for_history else None


def _day_of(wall_seconds: float) -> str:
    days = max(-100_000, min(1_000_000, wall_seconds // 86400))
    return (date(1970, 1, 1) + timedelta(days=days)).isoformat()


def _without_later_values(hits: list[FactMatch], last_day: str) -> list[FactMatch]:
    """A value learnt later may have held already, unless another is known for that time."""
    early = [hit for hit in hits if (hit.fact.since or "") <= last_day]
    answered = {(hit.fact.entity, hit.fact.field) for hit in early}
    return early + [
        hit
        for hit in hits
        if (hit.fact.entity, hit.fact.field) not in answered and not hit.fact.changed
    ]


def _origins(terms: str, query: Query) -> dict[int, Origin]:
    """The weightiest form in which each keyword stands among the terms."""
    clauses = [query.clauses[number] for number in query.occurrences([terms.split()])]
    return {one.keyword: one.form.origin for one in sorted(clauses, key=lambda one: one.weight)}


def _matches_in(chunk: Chunk, query: Query, days: tuple[str, str] | None) -> list[FactMatch]:
    names: dict[int, Origin] = {
        at: origin for at, origin in _origins(chunk.tags, query).items() if origin != "related"
    }
    asked = {at for at, keyword in enumerate(query.own_keywords) if keyword.is_topical}
    hits = []
    for fact, terms in zip(chunk.facts, chunk.body.split("\n"), strict=True):
        if not fact.until or (days and fact.until >= days[0]):
            words = _origins(terms, query)
            is_meant = bool(names) or (bool(asked) and asked <= words.keys())
            coverage = coverage_of_fact(words | names, query, on_time=bool(days) and is_meant)
            found = frozenset((*words, *names))
            missing = missing_words(query, found, on_time=False)
            hits.append(FactMatch(coverage, fact, found, bool(names), missing))
    named = sum(query.keywords[at].kind != "common" for at in names)
    shortest_name = min(len(name.split()) for name in chunk.tags.split("\n"))
    if hits and named and _NAME_WORDS_PER_MATCH * named >= shortest_name:
        best = max(hits, key=lambda hit: (hit.coverage.value, len(hit.keywords)))
        # "Mahesh" asks for all about him, "Mahesh's email" for one field.
        least = _SHARE_OF_BEST * best.coverage.value
        return [h for h in hits if h.coverage.value >= least and not h.keywords < best.keywords]
    least = max(query.request.settings.retrieval.min_coverage, _LEAST_COVERAGE)
    return [hit for hit in hits if hit.coverage.value >= least]

"""One query's way from text to verdict, on one state of an index. Stages take and return values."""

from __future__ import annotations

from collections.abc import Sequence

from memclaw.core.model import USER, Chunk
from memclaw.index.protocol import IndexReader
from memclaw.language import language_of
from memclaw.search.analysis import analyse
from memclaw.search.candidates import find_candidates
from memclaw.search.facts import match_facts
from memclaw.search.fallback import Nearest, blend, fall_back
from memclaw.search.history import History
from memclaw.search.present import present
from memclaw.search.query import Query
from memclaw.search.rank import rank
from memclaw.search.request import Request
from memclaw.search.results import Retrieval
from memclaw.search.score import Hit, score
from memclaw.search.sections import other_section_named, terms_with_parents
from memclaw.search.standing import without_copied_facts
from memclaw.search.titles import with_titles
from memclaw.search.tree import Node
from memclaw.search.verdict import JUDGED, grade, grounds_of, judge

MAX_QUESTION_CHARS = 300
_OTHER_SECTION = Node("the query names another section", 0.5)
_EMPTY_SECTION = Node("nothing stands under the heading", 0.45)


def search(reader: IndexReader, request: Request) -> Retrieval:
    depth = max(request.limit, JUDGED, request.settings.retrieval.min_primary_results)

    query = with_titles(analyse(request, reader), reader)
    candidates = find_candidates(query, reader, JUDGED)
    hits = score(candidates, query, reader)
    ranked, history = _by_statements(rank(hits, query, reader, depth), query, reader)
    ranking = grade(ranked[:depth], query, reader)
    facts = [one for one in match_facts(query, reader) if not history.outdates(one.fact)]
    facts = without_copied_facts(facts, reader)
    fallback, nearest = fall_back(ranking, facts, query, reader)
    if nearest:
        ranked, history = _by_statements(blend(hits, nearest, query, reader, JUDGED), query, reader)
        ranking = grade(ranked[:JUDGED], query, reader)
    verdict = judge(grounds_of(ranking, facts, query), query)

    # Only now may the limit matter: a long list needs more candidates than the verdict had.
    if request.limit > JUDGED and (nearest or 2 * depth > request.settings.retrieval.candidates):
        ranking = grade(rank_to_the_limit(query, nearest, reader)[:depth], query, reader)
    return present(ranking, facts, fallback, nearest, verdict, query)._replace(history=history)


def rank_to_the_limit(
    query: Query, nearest: Nearest | None, reader: IndexReader, also: Sequence[Chunk] = ()
) -> list[Hit]:
    """The same stages for as many results as were asked for. `also` joins the candidates."""
    depth = max(query.request.limit, JUDGED)
    hits = score([*find_candidates(query, reader, depth), *also], query, reader)
    if nearest:
        return _by_statements(blend(hits, nearest, query, reader, depth), query, reader)[0]
    return _by_statements(rank(hits, query, reader, depth), query, reader)[0]


def _doubted_in_other_section(hit: Hit, query: Query) -> Hit:
    """Production's port does not answer for a "Staging" under which no port stands."""
    body = hit.body
    if not (body.chunk.outline and body.chunk.spans):
        return hit
    topical = (keyword for keyword in query.own_keywords if keyword.is_topical)
    asked = {term for keyword in topical for term in keyword.forms[0].terms}
    own = body.chunk.as_parent(body.paragraph)
    if own and own.kind == "heading" and asked - terms_with_parents(body.chunk, body.paragraph):
        return hit._replace(doubt=_EMPTY_SECTION)
    is_elsewhere = other_section_named(body.chunk, body.paragraph, asked)
    return hit._replace(doubt=_OTHER_SECTION) if is_elsewhere else hit


def _by_statements(
    ranked: list[Hit], query: Query, reader: IndexReader
) -> tuple[list[Hit], History]:
    """In agent work only a question that the user's own words answer is followed up.

    Other queries keep their order, and load none of the rules for statements.
    """
    ranked = [_doubted_in_other_section(hit, query) for hit in ranked]
    is_off = query.request.settings.weights.superseded >= 1 or len(query.text) > MAX_QUESTION_CHARS
    if is_off or not ranked or query.is_smalltalk or query.asks_only_when:
        return ranked, History()
    # One word browses a subject, and asks for no value.
    if len(query.text.split()) == 1 and "?" not in query.text:
        return ranked, History()
    if ranked[0].is_called:
        return ranked, History()
    body = ranked[0].body
    if body.chunk.outcome is not None:
        is_users = body.chunk.speakers[body.paragraph] == USER
        if not (is_users and language_of(query.text).work.enquires(query.text)):
            return ranked, History()
    from memclaw.search.current import follow

    return follow(ranked, query, reader)

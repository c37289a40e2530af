"""Orders hits as memories: one result each, successors first, no crowding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from memclaw.core.model import Moment
from memclaw.index.chunks import stands_for
from memclaw.index.protocol import IndexReader
from memclaw.search.corrections import with_corrections
from memclaw.search.query import Query
from memclaw.search.score import Hit, score
from memclaw.search.series import series_in
from memclaw.search.standing import with_standing
from memclaw.search.tree import Derived, product

# The share of their terms that two memories have in common when they are near-identical.
NEAR_IDENTICAL = 0.8
MAX_SUPERSESSION_CHAIN = 20
MAX_COMPARED = 50

# An older memory's id, and that of its successor.
_Link = tuple[str, str]


def rank(hits: Iterable[Hit], query: Query, reader: IndexReader, depth: int) -> list[Hit]:
    """The first `depth` are final; those after them may still hold near-duplicates."""
    weights = query.request.settings.weights
    if weights.superseded < 1:
        hits = with_corrections(list(hits), query, reader)
    best: dict[str, Hit] = {}
    ordered = in_order(hit for hit in hits if hit.tree.value > 0)
    for hit in ordered:
        if _is_closer_to_the_words(hit, best.setdefault(hit.header.id, hit)):
            best[hit.header.id] = hit
    best = with_standing(best, query, reader)
    if weights.superseded < 1:
        best = _successors_first(best, query, reader)
    entries = _further_entries(ordered, best) if query.asks_only_when else []
    return _spread(in_order([*best.values(), *entries]), depth, weights.duplicate)


def _further_entries(ordered: list[Hit], best: dict[str, Hit]) -> list[Hit]:
    """When only a time is asked for, each day of a journal is a result, as a daily note is."""
    days: dict[tuple[str, Moment], Hit] = {}
    for hit in ordered:
        kept = best[hit.header.id]
        is_other_day = hit.header.moment != kept.header.moment
        if hit.body.chunk.part == "entry" and is_other_day and not kept.superseded_by:
            days.setdefault((hit.header.id, hit.header.moment), hit)
    return list(days.values())


def in_order(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda h: (-h.tree.value, -h.header.moment.seconds, h.header.id))


def _is_closer_to_the_words(hit: Hit, kept: Hit) -> bool:
    """A generated episode only repeats its log, so the log counts wherever it matches as much."""
    is_source = hit.body.chunk.header.is_log and kept.body.chunk.header.is_generated
    return is_source and not kept.similarity and kept.keywords <= hit.keywords


def _successors_first(found: dict[str, Hit], query: Query, reader: IndexReader) -> dict[str, Hit]:
    """A successor takes over its predecessor's score, even with no word of the query."""
    hits, links = _with_successors(found, query, reader)
    for old, new in links:
        if hits[old].tree.value > hits[new].tree.value:
            source = hits[old].replaces or hits[old]
            inherited = product(f"match of {source.header.id}", source.tree)
            tree = Derived("score", "max", (hits[new].tree, inherited))
            hits[new] = hits[new]._replace(tree=tree, replaces=source)
    for old, new in reversed(links):
        hit, ceiling = hits[old], product(f"score of {new}", hits[new].tree)
        if ceiling.value < hit.tree.value:
            hit = hit._replace(tree=Derived("score", "min", (hit.tree, ceiling)))
        hit = hit.scaled(f"superseded by {new}", query.request.settings.weights.superseded)
        hits[old] = hit._replace(superseded_by=new)
    return hits


def _with_successors(
    found: dict[str, Hit], query: Query, reader: IndexReader
) -> tuple[dict[str, Hit], list[_Link]]:
    hits, older, period = dict(found), set(found), query.request.period
    links: list[_Link] = []
    for _ in range(MAX_SUPERSESSION_CHAIN):
        added = set()
        for successor in reader.superseding(older):
            new = successor.header
            for old in sorted(older - {new.id}):
                if not any(stands_for(name, old) for name in new.supersedes):
                    continue
                if period and period.days_off(new.moment):
                    hits[old] = hits[old]._replace(superseded_by=new.id)
                    continue
                if new.id not in hits:
                    hits[new.id] = score([successor], query, reader)[0]
                    added.add(new.id)
                links.append((old, new.id))
        if not (older := added):
            break
    return hits, _oldest_first(links)


def _oldest_first(links: list[_Link]) -> list[_Link]:
    """Orders the links along their chains. Memories that supersede each other are left alone."""
    ordered: list[_Link] = []
    while links:
        successors = {new for _, new in links}
        ready = [link for link in links if link[0] not in successors]
        if not ready:
            break
        ordered += ready
        links = [link for link in links if link[0] in successors]
    return ordered


def _spread(waiting: list[Hit], depth: int, weight: float) -> list[Hit]:
    """Each further repeat of a memory is lowered once more, so that many cannot crowd out one."""
    placed: list[tuple[Hit, set[str]]] = []
    series = series_in(hit.body.chunk for hit in waiting)
    wording = {id(chunk): words for words, chunks in series.items() for chunk in chunks}
    repeated: Counter[str] = Counter()
    while waiting and len(placed) < min(depth, MAX_COMPARED) and weight < 1:
        hit = waiting.pop(0)
        terms = set(wording.get(id(hit.body.chunk)) or hit.body.chunk.body.split())
        twin = next((p for p, theirs in placed if _adds_nothing(hit, terms, p, theirs)), None)
        if twin and not (hit.repeats or hit.superseded_by or hit.copy_of or hit.is_called):
            repeated[twin.header.id] += 1
            factor = weight ** repeated[twin.header.id]
            hit = hit.scaled(f"repeats {twin.header.id}", factor)
            waiting = _with_demoted(waiting, hit._replace(repeats=twin.header.id), factor)
        else:
            placed.append((hit, terms))
    return [hit for hit, _ in placed] + waiting


def _with_demoted(waiting: list[Hit], demoted: Hit, weight: float) -> list[Hit]:
    """What a memory supersedes goes down with it, and so stays below it."""
    lowered = {demoted.header.id}
    for at, hit in enumerate(waiting):
        if hit.superseded_by in lowered:
            lowered.add(hit.header.id)
            waiting[at] = hit.scaled("its successor is a repeat", weight)
    return in_order([*waiting, demoted])


def _adds_nothing(hit: Hit, terms: set[str], other: Hit, other_terms: set[str]) -> bool:
    source, other_source = hit.header.source, other.header.source
    both_episodes = hit.header.type == other.header.type == "episode"
    # Two tasks of one conversation have each an outcome of their own.
    are_tasks = bool(hit.body.chunk.outcome and other.body.chunk.outcome)
    if (
        both_episodes
        and not are_tasks
        and source
        and other_source
        and source.log_name == other_source.log_name
    ):
        return True
    shared = len(terms & other_terms)
    if shared < NEAR_IDENTICAL * max(1, len(terms) + len(other_terms) - shared):
        return False
    return hit.keywords <= other.keywords

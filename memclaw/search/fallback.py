"""Vector search, for a query that keywords could not answer."""

from __future__ import annotations

from collections.abc import Sequence
from math import log, prod

from memclaw.core.errors import ProviderError
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import IndexReader, Neighbour
from memclaw.search.coverage import coverage_of_hit
from memclaw.search.facts import FactMatch
from memclaw.search.query import Query
from memclaw.search.rank import in_order, rank
from memclaw.search.relevance import square_root
from memclaw.search.score import Hit, Similarity, score
from memclaw.search.tree import ONE, Derived, Node, product
from memclaw.search.verdict import JUDGED, Graded

NEIGHBOURS = 30
PASSAGES_PER_NEIGHBOUR = 5
# The best of a few unrelated passages has a lower cosine than the best of thousands, so a store
# must come this far of the way from the floor to the model's cosine at first, and all of it from
# this many passages on.
_NEEDED_AT_FIRST, _PASSAGES_FOR_ALL = 0.15, 500


class Fallback(NamedTuple):
    """Whether vectors were searched, and why or why not."""

    ran: bool
    reason: str
    warnings: tuple[str, ...] = ()


class Nearest(NamedTuple):
    """The passages that are nearest to the query, the nearest first."""

    model: str
    passages: list[Neighbour]
    min_cosine: float
    found_cosine: float


def fall_back(
    ranking: Sequence[Graded], facts: Sequence[FactMatch], query: Query, reader: IndexReader
) -> tuple[Fallback, Nearest | None]:
    settings = query.request.settings
    threshold = settings.retrieval.min_primary_results
    confident = sum(one.is_confident for one in ranking[: max(threshold, JUDGED)])
    confident += any(fact.coverage.value >= settings.retrieval.min_coverage for fact in facts)
    reason = f"{confident} confident keyword result{'s' * (confident != 1)}, threshold {threshold}"
    if confident >= threshold:
        return Fallback(False, reason), None
    if query.is_smalltalk or query.asks_only_when or not (query.keywords and query.totals.chunks):
        return Fallback(False, f"{reason}, but there is nothing to compare by meaning"), None
    if settings.retrieval.fallback != "vector":
        how = "set `retrieval.fallback: vector`, or run `memclaw init --vectors`"
        return Fallback(False, f"{reason}; vectors would have run, but are off: {how}"), None
    if not settings.weights.vector:
        return Fallback(False, f"{reason}; vectors would have run, but their weight is 0"), None
    try:
        nearest, warnings = _find_nearest(query, reader)
    except ProviderError as error:
        warning = f"Only keywords were searched: {error}"
        return Fallback(False, f"{reason}; vectors could not run: {error}", (warning,)), None
    return Fallback(True, f"{reason}; compared by meaning with {nearest.model}", warnings), nearest


def blend(
    hits: Sequence[Hit], nearest: Nearest, query: Query, reader: IndexReader, depth: int
) -> list[Hit]:
    """Ranks keyword hits and the nearest passages together, by the configured strategy."""
    settings = query.request.settings
    if settings.retrieval.blend_strategy == "weighted":
        # The cosine is added to the keyword relevance, on the scale of the query's own words.
        scale = (
            Node("weight", settings.weights.vector),
            query.weight if query.weight.value else ONE,
        )
        return rank([*hits, *_score(nearest, scale, query, reader, depth)], query, reader, depth)

    # Doubtful keyword hits may take half of the places, or vectors would never get one.
    kept = [
        hit
        for at, hit in enumerate(rank(hits, query, reader, depth))
        if 2 * at < depth or coverage_of_hit(hit, query).value >= settings.retrieval.min_coverage
    ]
    last = product("the last keyword score", kept[-1].tree) if kept else ONE
    by_meaning = (
        hit._replace(tree=product("score", hit.similarity.node), matches=[], via="vector")
        for hit in _score(nearest, (last,), query, reader, depth)
        if hit.similarity
    )
    best = {hit.header.id: hit for hit in reversed(in_order(by_meaning))}
    first = [hit._replace(similarity=best.pop(hit.header.id, hit).similarity) for hit in kept]
    return first + in_order(best.values())


def _find_nearest(query: Query, reader: IndexReader) -> tuple[Nearest, tuple[str, ...]]:
    """Raises ProviderError when vectors cannot help; only the query is embedded."""
    from memclaw.providers.embeddings import Embedder

    request = query.request
    embedder, state = Embedder(request.settings), reader.vector_state()
    if state.model and state.model != embedder.identity:
        raise ProviderError(
            f"The vectors are from {state.model}, but the model is now {embedder.identity}. "
            "Run `memclaw index`."
        )
    if not state.dimensions:
        raise ProviderError("No memory in view has vectors yet. Run `memclaw index`.")
    vector = embedder.embed_query(query.text)
    if len(vector) != state.dimensions:
        raise ProviderError(
            f"{embedder.identity} now gives {len(vector)} dimensions, but the stored vectors have "
            f"{state.dimensions}. Run `memclaw index --rebuild`."
        )
    count = PASSAGES_PER_NEIGHBOUR * max(NEIGHBOURS, request.limit)
    passages, floor = reader.nearest(vector, request.period, count), embedder.min_cosine
    grown = min(1.0, log(1 + query.totals.passages, _PASSAGES_FOR_ALL))
    share = _NEEDED_AT_FIRST + (1 - _NEEDED_AT_FIRST) * grown
    needed = (
        request.settings.embedding.found_cosine or floor + (embedder.found_cosine - floor) * share
    )
    lacking = f"{state.missing:,} memories have no vectors yet. `memclaw index` adds them."
    return Nearest(embedder.identity, passages, floor, needed), (lacking,) * bool(state.missing)


def _score(
    nearest: Nearest, scale: tuple[Node, ...], query: Query, reader: IndexReader, depth: int
) -> list[Hit]:
    """The nearest chunks, each by its best passage."""
    count, floor = max(NEIGHBOURS, depth), nearest.min_cosine
    assistant = square_root(Node("assistant", query.request.settings.weights.assistant))

    def speaker_weight(near: Neighbour) -> tuple[Node, ...]:
        return (assistant,) * (near.passage >= 0 and near.chunk.is_aside(near.passage))

    def worth(near: Neighbour) -> float:
        return (near.cosine - floor) * prod(node.value for node in speaker_weight(near))

    best: dict[tuple[str, int], Neighbour] = {}
    for near in sorted(nearest.passages[: PASSAGES_PER_NEIGHBOUR * count], key=worth, reverse=True):
        if near.cosine > floor:
            best.setdefault((near.chunk.header.id, near.chunk.number), near)
    chosen = [n for n in list(best.values())[:count] if query.request.admits(n.chunk.header)]
    similarities = []
    for near in chosen:
        at = near.passage
        place = f"line {near.chunk.spans[at].line}" if at >= 0 else "the summary"
        cosine = (Node(f"cosine with {place}", near.cosine), Node("floor", -floor))
        factors = (Derived("similarity", "sum", cosine), *scale, *speaker_weight(near))
        node = product(f"meaning, by {nearest.model}", *factors)
        similarities.append(Similarity(nearest.model, near.cosine, nearest.found_cosine, at, node))
    return score([near.chunk for near in chosen], query, reader, similarities)

"""Vector search, for a query that keywords could not answer."""

from __future__ import annotations

from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

from memclaw.core.errors import ProviderError
from memclaw.core.model import ASSISTANT
from memclaw.core.settings import Settings
from memclaw.index.protocol import IndexReader, Neighbour
from memclaw.providers.embeddings import Embedder
from memclaw.search.query import Query
from memclaw.search.rank import Likeness, Ranked, Ranker, in_order
from memclaw.search.tree import Derived, Node

NEIGHBOURS = 30
PASSAGES_PER_NEIGHBOUR = 5

_GROWN_STORE = 500


class Neighbourhood(NamedTuple):
    model: str
    neighbours: list[Neighbour]
    min_cosine: float
    found_cosine: float
    assistant_weight: float
    warnings: list[str]


def look_by_meaning(
    reader: IndexReader, query: Query, settings: Settings, limit: int
) -> Neighbourhood:
    """Raises ProviderError when vectors cannot help; only the query is embedded."""
    embedder = Embedder(settings)
    state = reader.vector_state()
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
    nearest = reader.nearest(vector, query.window, PASSAGES_PER_NEIGHBOUR * max(NEIGHBOURS, limit))
    warnings = []
    if state.missing:
        warnings.append(
            f"{state.missing:,} memories have no vectors yet. `memclaw index` adds them."
        )
    floor, assistant = embedder.min_cosine, settings.weights.assistant
    nearest.sort(key=lambda n: (n.cosine - floor) * _voice(n, assistant), reverse=True)
    best: dict[tuple[str, int], Neighbour] = {}
    for neighbour in nearest:
        if neighbour.cosine > floor:
            best.setdefault((neighbour.chunk.header.id, neighbour.chunk.number), neighbour)
    near = list(best.values())[: max(NEIGHBOURS, limit)]
    found_cosine = settings.embedding.found_cosine or _allowing_for_size(embedder, reader)
    return Neighbourhood(embedder.identity, near, floor, found_cosine, assistant, warnings)


def _allowing_for_size(embedder: Embedder, reader: IndexReader) -> float:
    """The best of a few unrelated passages has a lower cosine than the best of thousands."""
    grown = min(1.0, log(1 + reader.totals().passages, _GROWN_STORE))
    floor = embedder.min_cosine
    return floor + (embedder.found_cosine - floor) * (0.15 + 0.85 * grown)


def _voice(neighbour: Neighbour, assistant: float) -> float:
    by_assistant = (
        neighbour.passage >= 0 and neighbour.chunk.speakers[neighbour.passage] == ASSISTANT
    )
    return sqrt(assistant) if by_assistant else 1.0


def blend_weighted(
    ranker: Ranker, scored: Sequence[Ranked], near: Neighbourhood, weight: float
) -> list[Ranked]:
    """Adds the cosine to the keyword relevance, on the scale of the query's own words."""
    scale = (
        Node("weight", weight),
        Node("the query's words", sum(ranker.scorer.lookup.masses) or 1.0),
    )
    likenesses = [_likeness(neighbour, near, scale) for neighbour in near.neighbours]
    return [*scored, *ranker.score([n.chunk for n in near.neighbours], likenesses)]


def blend_primary_first(
    ranker: Ranker, kept: Sequence[Ranked], near: Neighbourhood
) -> list[Ranked]:
    """Keeps the given keyword results as they are, and ranks vector hits below the last."""
    scale = (Node("the last keyword score", kept[-1].tree.value if kept else 1.0),)
    likenesses = [_likeness(neighbour, near, scale) for neighbour in near.neighbours]
    by_meaning = [
        memory._replace(tree=Derived("score", "product", (like.node,)), found=[], via="vector")
        for memory, like in zip(
            ranker.score([n.chunk for n in near.neighbours], likenesses), likenesses, strict=True
        )
    ]
    best = {memory.header.id: memory for memory in reversed(in_order(by_meaning))}
    first = [
        memory._replace(likeness=best.pop(memory.header.id, memory).likeness) for memory in kept
    ]
    return first + in_order(best.values())


def _likeness(neighbour: Neighbour, near: Neighbourhood, scale: tuple[Node, ...]) -> Likeness:
    spans, at = neighbour.chunk.spans, neighbour.passage
    place = f"line {spans[at][2]}" if at >= 0 else "the summary"
    cosine = (Node(f"cosine with {place}", neighbour.cosine), Node("floor", -near.min_cosine))
    if (voice := _voice(neighbour, near.assistant_weight)) != 1:
        scale = (*scale, Node("said by the assistant", voice))
    node = Derived(
        f"meaning, by {near.model}", "product", (Derived("likeness", "sum", cosine), *scale)
    )
    return Likeness(near.model, neighbour.cosine, at, neighbour.cosine >= near.found_cosine, node)

"""Scores chunks and orders them as memories: one result each, successors first, no crowding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from memclaw.core.model import Chunk, Header, Usage
from memclaw.core.settings import Settings
from memclaw.index.chunks import stands_for
from memclaw.index.protocol import IndexReader
from memclaw.search.query import Query
from memclaw.search.relevance import Found, Reading, Scorer
from memclaw.search.salience import closeness, date_boost, salience
from memclaw.search.tree import Derived, Node

# The share of their terms that two memories have in common when they are near-identical.
NEAR_IDENTICAL = 0.8
MAX_SUPERSESSION_CHAIN = 20


class Likeness(NamedTuple):
    """How near one passage is to the query in meaning; passage -1 is the summary."""

    model: str
    cosine: float
    passage: int
    is_confident: bool
    node: Node


class Ranked(NamedTuple):
    """`head` names the memory; `reading` is of its best chunk, which may be its source log's."""

    head: Chunk
    reading: Reading
    found: list[Found]
    tree: Node
    superseded_by: str | None = None
    # The older memory whose match this one has inherited.
    replaces: Ranked | None = None
    repeats: str | None = None
    likeness: Likeness | None = None
    via: str = "keyword"

    @property
    def header(self) -> Header:
        return self.head.header

    def scaled(self, label: str, factor: float) -> Ranked:
        return self._replace(tree=Derived("score", "product", (self.tree, Node(label, factor))))


def in_order(memories: Iterable[Ranked]) -> list[Ranked]:
    return sorted(memories, key=lambda m: (-m.tree.value, -m.header.moment.seconds, m.header.id))


class Ranker:
    def __init__(self, reader: IndexReader, query: Query, settings: Settings, now: float) -> None:
        self.scorer = Scorer(query, reader.totals(), settings.weights)
        self._reader, self._query, self._settings, self._now = reader, query, settings, now
        self._by_time_alone = query.asks_only_when

    def score(self, chunks: Sequence[Chunk], likenesses: Sequence[Likeness] = ()) -> list[Ranked]:
        """Every chunk, matching or not, in the order given."""
        episodes: dict[str, list[Chunk]] = {}
        log_names = {chunk.header.name for chunk in chunks if chunk.header.is_log}
        for episode in self._reader.episodes_from(log_names):
            if episode.header.source:
                episodes.setdefault(episode.header.source.log_name, []).append(episode)
        readings = [self.scorer.read(chunk) for chunk in chunks]
        likes: Sequence[Likeness | None] = likenesses or [None for _ in chunks]
        heads = [_head_of(*pair, episodes) for pair in zip(readings, likes, strict=True)]
        usage = self._reader.usage({head.header.id for head in heads})
        return [
            self._score(reading, head, usage.get(head.header.id, Usage()), like)
            for reading, head, like in zip(readings, heads, likes, strict=True)
        ]

    def arrange(self, scored: Iterable[Ranked], limit: int) -> list[Ranked]:
        """The first `limit` are final; those after them may still hold near-duplicates."""
        best: dict[str, Ranked] = {}
        for memory in in_order(memory for memory in scored if memory.tree.value > 0):
            if _is_closer_to_the_words(memory, best.setdefault(memory.header.id, memory)):
                best[memory.header.id] = memory
        if self._settings.weights.superseded < 1:
            self._put_successors_first(best)
        return self._spread(in_order(best.values()), limit)

    def _score(self, reading: Reading, head: Chunk, usage: Usage, like: Likeness | None) -> Ranked:
        weights, dates = self._settings.weights, self._query.dates
        parts, found = self.scorer.relevance(reading, head)
        moment = head.header.moment
        if self._by_time_alone and (not dates or not dates.span.days_off(moment)):
            parts.append(Node("in the time asked for", 1.0))
        via = (
            "vector" if like and like.node.value > sum(part.value for part in parts) else "keyword"
        )
        factors = [
            Derived("relevance", "sum", [*parts, like.node] if like else parts),
            salience(head.header, usage, self._now, weights, self._settings.types),
        ]
        if dates:
            factors.append(date_boost(moment, dates, weights))
        return Ranked(
            head, reading, found, Derived("score", "product", factors), likeness=like, via=via
        )

    def _put_successors_first(self, memories: dict[str, Ranked]) -> None:
        """A successor takes over its predecessor's score, even with no word of the query."""
        links: list[tuple[str, str]] = []
        older = set(memories)
        for _ in range(MAX_SUPERSESSION_CHAIN):
            added = self._link_successors(older, memories, links)
            if not (older := added):
                break
        links = _oldest_first(links)
        for old, new in links:
            if memories[old].tree.value > memories[new].tree.value:
                source = memories[old].replaces or memories[old]
                inherited = Derived(f"match of {source.header.id}", "product", (source.tree,))
                tree = Derived("score", "max", (memories[new].tree, inherited))
                memories[new] = memories[new]._replace(tree=tree, replaces=source)
        for old, new in reversed(links):
            memory, ceiling = memories[old], Node(f"score of {new}", memories[new].tree.value)
            if ceiling.value < memory.tree.value:
                memory = memory._replace(tree=Derived("score", "min", (memory.tree, ceiling)))
            memory = memory.scaled(f"superseded by {new}", self._settings.weights.superseded)
            memories[old] = memory._replace(superseded_by=new)

    def _link_successors(
        self, older: set[str], memories: dict[str, Ranked], links: list[tuple[str, str]]
    ) -> set[str]:
        added, window = set(), self._query.window
        for successor in self._reader.superseding(older):
            new = successor.header
            for old in sorted(id for id in older if id != new.id and _supersedes(new, id)):
                if window and window.days_off(new.moment):
                    memories[old] = memories[old]._replace(superseded_by=new.id)
                    continue
                if new.id not in memories:
                    memories[new.id] = self.score([successor])[0]
                    added.add(new.id)
                links.append((old, new.id))
        return added

    def _spread(self, waiting: list[Ranked], limit: int) -> list[Ranked]:
        weight = self._settings.weights.duplicate
        placed: list[tuple[Ranked, set[str]]] = []
        while waiting and len(placed) < min(limit, 50) and weight < 1:
            memory = waiting.pop(0)
            terms = set(memory.reading.chunk.body.split())
            twin = next(
                (p for p, theirs in placed if _adds_nothing(memory, terms, p, theirs)), None
            )
            if twin and not memory.repeats and not memory.superseded_by:
                memory = memory.scaled(f"repeats {twin.header.id}", weight)
                waiting = self._with_demoted(waiting, memory._replace(repeats=twin.header.id))
            else:
                placed.append((memory, terms))
        return [memory for memory, _ in placed] + waiting

    def _with_demoted(self, waiting: list[Ranked], demoted: Ranked) -> list[Ranked]:
        """What a memory supersedes goes down with it, and so stays below it."""
        lowered, weight = {demoted.header.id}, self._settings.weights.duplicate
        for at, memory in enumerate(waiting):
            if memory.superseded_by in lowered:
                lowered.add(memory.header.id)
                waiting[at] = memory.scaled("its successor is a repeat", weight)
        return in_order([*waiting, demoted])

    def is_on_time(self, header: Header) -> bool:
        dates = self._query.dates
        return dates is None or closeness(header.moment, dates, 1.0).value > 0.3


def _head_of(reading: Reading, like: Likeness | None, episodes: dict[str, list[Chunk]]) -> Chunk:
    """A hit in a log belongs to the episode that was made from those lines."""
    if reading.chunk.header.is_log:
        by_meaning = like and like.passage >= 0 and not reading.hits
        line = reading.chunk.spans[like.passage][2] if like and by_meaning else reading.line
        sources = ((e.header.source, e) for e in episodes.get(reading.chunk.header.name, ()))
        covering = [
            (s.last_line or inf, -s.first_line, e) for s, e in sources if s and s.covers(line)
        ]
        if covering:
            return min(covering, key=lambda narrowest: narrowest[:2])[2]
    return reading.chunk


def _is_closer_to_the_words(memory: Ranked, kept: Ranked) -> bool:
    """A generated episode only repeats its log, so the log counts wherever it matches as much."""
    is_source = memory.reading.chunk.header.is_log and kept.reading.chunk.header.is_generated
    return is_source and not kept.likeness and _keywords(kept) <= _keywords(memory)


def _keywords(memory: Ranked) -> set[int]:
    return {found.sought.keyword for found in memory.found}


def _supersedes(new: Header, old_id: str) -> bool:
    return any(stands_for(name, old_id) for name in new.supersedes)


def _oldest_first(links: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Orders the links along their chains. Memories that supersede each other are left alone."""
    ordered: list[tuple[str, str]] = []
    while links:
        successors = {new for _, new in links}
        ready = [link for link in links if link[0] not in successors]
        if not ready:
            break
        ordered += ready
        links = [link for link in links if link[0] in successors]
    return ordered


def _adds_nothing(memory: Ranked, terms: set[str], other: Ranked, other_terms: set[str]) -> bool:
    source, other_source = memory.header.source, other.header.source
    both_episodes = memory.header.type == other.header.type == "episode"
    if both_episodes and source and other_source and source.log_name == other_source.log_name:
        return True
    shared = len(terms & other_terms)
    if shared < NEAR_IDENTICAL * max(1, len(terms) + len(other_terms) - shared):
        return False
    return _keywords(memory) <= _keywords(other)

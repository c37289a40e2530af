"""Gives each candidate its score: relevance × salience × date. A new signal goes here."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from math import inf
from typing import Literal

from memclaw.core.model import Chunk, Header, Moment, Span, Usage
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import IndexReader
from memclaw.search.query import PRIOR_PASSAGES, DateRange, Query, Title
from memclaw.search.relevance import BodyMatch, KeywordMatch, Scorer
from memclaw.search.request import Request
from memclaw.search.tree import ONE, Derived, Node, product

# People tell of things afterwards, so a named date fades slowly forwards and quickly backwards.
DAYS_TOLD_AFTER = 5.0
_DAYS_OFF_OTHERWISE = 0.5
# The closeness above which a memory counts as being from the time that was asked about.
_ON_TIME = 0.3
_HALFWAY_WORDS = Node("halfway", 12)
_HALVED_BY = Node("half-life", 3)
_HALFWAY_USES = Node("halfway", 5)

Via = Literal["keyword", "vector"]


class Similarity(NamedTuple):
    """How near one passage is to the query in meaning; passage -1 is the summary."""

    model: str
    cosine: float
    # The cosine from which a hit is confident.
    needed: float
    passage: int
    node: Node


class Hit(NamedTuple):
    """`head` names the memory; `body` is of its best chunk, which may be its source log's."""

    head: Chunk
    body: BodyMatch
    matches: list[KeywordMatch]
    tree: Node
    similarity: Similarity | None = None
    # Which of the two gave more of the relevance.
    via: Via = "keyword"
    superseded_by: str | None = None
    # The older memory whose match this one has inherited.
    replaces: Hit | None = None
    repeats: str | None = None
    # The memory whose later statement changes what this one says.
    changed_by: str | None = None
    # A coverage that its wording gives it, where its words alone would fall short.
    stated: Node | None = None
    # What lowers its coverage, since it has the words and states nothing.
    doubt: Node | None = None
    # The passages of its chunk that a later memory supersedes.
    corrected: tuple[Span, ...] = ()
    # The name by which the query calls it, and the memory that it is a conflict copy of.
    title: Title | None = None
    copy_of: str | None = None

    @property
    def is_called(self) -> bool:
        """Whether the query is nothing but its name."""
        return bool(self.title and self.title.closeness)

    @property
    def header(self) -> Header:
        return self.head.header

    @property
    def keywords(self) -> set[int]:
        return {match.clause.keyword for match in self.matches}

    def scaled(self, label: str, factor: float) -> Hit:
        return self._replace(tree=product("score", self.tree, Node(label, factor)))


def score(
    chunks: Sequence[Chunk],
    query: Query,
    reader: IndexReader,
    similarities: Sequence[Similarity] = (),
    passages: Sequence[int] = (),
) -> list[Hit]:
    """Every chunk, matching or not, in the order given. `passages` sets the best one of each."""
    episodes: dict[str, list[Chunk]] = {}
    log_names = {chunk.header.name for chunk in chunks if chunk.header.is_log}
    for episode in reader.episodes_from(log_names):
        if episode.header.source:
            episodes.setdefault(episode.header.source.log_name, []).append(episode)
    scorer, dates, by_time_alone = Scorer(query), query.dates, query.asks_only_when
    bodies = list(map(scorer.match, chunks))
    titles = {one.chunk.header.id: one for one in sorted(query.titles, key=lambda t: t.closeness)}
    for at, body in enumerate(bodies):
        if title := titles.get(body.chunk.header.id):
            bodies[at] = _beyond_the_name(body, title.keywords, query)
        elif body.chunk.header.keys:
            in_name = query.occurrences([f"{body.chunk.summary} {body.chunk.file_name}".split()])
            bodies[at] = _beyond_the_name(body, {query.clauses[n].keyword for n in in_name}, query)
    for at, passage in enumerate(passages):
        if bodies[at].paragraph != passage:
            bodies[at] = scorer.match(chunks[at], passage)
    similar: Sequence[Similarity | None] = similarities or [None for _ in chunks]
    heads = [_head_of(*pair, episodes) for pair in zip(bodies, similar, strict=True)]
    usage = reader.usage({head.header.id for head in heads})
    hits = []
    for body, head, similarity in zip(bodies, heads, similar, strict=True):
        header = head.header
        parts, matches = scorer.relevance(body, head)
        if title := titles.get(header.id):
            parts += _of_title(title, matches, query)
            matches = [
                m._replace(place="centre") if m.clause.keyword in title.keywords else m
                for m in matches
            ]
        if query.asks_for_latest:
            newer = sum(
                other.header.moment.seconds > body.chunk.header.moment.seconds for other in chunks
            )
            parts.append(
                Derived("the latest work", "decay", (ONE, Node("newer", newer), _HALVED_BY))
            )
        elif by_time_alone and (not dates or not dates.span.days_off(header.moment)):
            parts.append(Node("in the time asked for", 1.0))
        via: Via = "keyword"
        if similarity:
            via = "vector" if similarity.node.value > sum(p.value for p in parts) else via
            parts.append(similarity.node)
        factors = [
            Derived("relevance", "sum", parts),
            _salience(header, usage.get(header.id, Usage()), query.request),
        ]
        if body.chunk.outcome is not None and not query.asks_for_latest:
            factors += _of_task(body.chunk, query.request)
        if dates:
            factors.append(_date_boost(header.moment, dates, query.request))
        tree = product("score", *factors)
        hits.append(Hit(head, body, matches, tree, similarity, via, title=title))
    return hits


def is_on_time(header: Header, query: Query) -> bool:
    return query.dates is None or _closeness(header.moment, query.dates, 1.0).value > _ON_TIME


def _beyond_the_name(body: BodyMatch, name: Collection[int], query: Query) -> BodyMatch:
    """The best passage is the one with the keywords that the note's name does not have."""
    if not name:
        return body
    worth: dict[int, dict[int, float]] = {}
    for number, places in body.occurrences.items():
        clause = query.clauses[number]
        for at in places if clause.keyword not in name else ():
            held = worth.setdefault(at, {})
            held[clause.keyword] = max(held.get(clause.keyword, 0.0), clause.weight)

    def order(at: int) -> tuple[float, bool, bool]:
        return sum(worth[at].values()), body.chunk.is_property(at), at == body.paragraph

    best = max(worth, key=order, default=body.paragraph)
    return body if best == body.paragraph else body._replace(paragraph=best, nearby=())


def _of_title(title: Title, matches: Sequence[KeywordMatch], query: Query) -> Iterator[Node]:
    """A whole name counts like the words of a summary, and so does the key of a property."""
    weight = Node("weight", query.request.settings.weights.summary)
    rest = {at for at, one in enumerate(query.own_keywords) if one.is_topical} - title.keywords
    if title.keywords and rest and rest.isdisjoint(match.clause.keyword for match in matches):
        return  # What is asked about its subject stands in other notes, if anywhere.
    counted = {match.clause.keyword for match in matches if match.field in ("summary", "tags")}
    words = [query.weights[at] for at in sorted(title.keywords - counted)]
    if not title.keywords:
        counts = (Node("passages", 1), Node("of", query.totals.passages + PRIOR_PASSAGES))
        words = [Derived("rarity", "idf", counts)]
    if words:
        yield product(f'is called "{title.name}"', Derived("its words", "sum", words), weight)
    for match in matches:
        if match.clause.keyword in title.asked and match.place == "centre":
            yield product(f"has the property {match.clause.form.text}", match.clause.node, weight)


def _salience(header: Header, usage: Usage, request: Request) -> Node:
    """What a memory is worth whatever the query. With the default weights it orders near ties."""
    weights, profile = request.settings.weights, getattr(request.settings.types, header.type)
    idle_days = max(0, (request.now.timestamp() - max(header.moment.seconds, usage.last)) // 86400)
    age = Node("days unused" if usage.uses else "days old", idle_days)
    half_life = Node("half-life", header.half_life_days or profile.half_life_days)
    boosts = [ONE, Derived("recency", "decay", (Node("weight", weights.recency), age, half_life))]
    if usage.uses:
        counts = (Node("weight", weights.frequency), Node("uses", usage.uses), _HALFWAY_USES)
        boosts.append(Derived("frequency", "saturate", counts))
    if header.confidence < 1:
        doubt = (Node("weight", -weights.confidence), Node("1 − confidence", 1 - header.confidence))
        boosts.append(product("doubt", *doubt))
    if header.weight is None:
        base = Node(f"type {header.type}", profile.weight)
    else:
        base = Node("the file's own weight", header.weight)
    return product("salience", base, Derived("activity", "sum", boosts))


def _of_task(chunk: Chunk, request: Request) -> Iterator[Node]:
    """Work counts for more the more came of it, and on the branch that the asker is on."""
    lines = chunk.body.split("\n")
    told = sum(line.count(" ") for at, line in enumerate(lines) if not chunk.is_aside(at))
    yield Derived("substance", "saturate", (ONE, Node("words", told), _HALFWAY_WORDS))
    if chunk.branch and chunk.branch == request.branch:
        yield Derived("same branch", "sum", (ONE, Node("weight", request.settings.weights.branch)))


def _closeness(moment: Moment, dates: DateRange, weight: float) -> Node:
    days = dates.span.days_off(moment)
    halving = DAYS_TOLD_AFTER if days > 0 and not dates.relative else _DAYS_OFF_OTHERWISE
    parts = (Node("weight", weight), Node("days off", abs(days)), Node("half-life", halving))
    return Derived("closeness", "decay", parts)


def _date_boost(moment: Moment, dates: DateRange, request: Request) -> Node:
    weights = request.settings.weights
    weight = weights.relative_date if dates.relative else weights.date
    return Derived(f"date: {dates.phrase}", "sum", (ONE, _closeness(moment, dates, weight)))


def _head_of(
    body: BodyMatch, similarity: Similarity | None, episodes: dict[str, list[Chunk]]
) -> Chunk:
    """A hit in a log belongs to the episode that was made from those lines."""
    chunk, line = body.chunk, body.line
    if not chunk.header.is_log:
        return chunk
    if similarity and similarity.passage >= 0 and not body.occurrences:
        line = chunk.spans[similarity.passage].line
    sources = ((e.header.source, e) for e in episodes.get(chunk.header.name, ()))
    covering = [(s.last_line or inf, -s.first_line, e) for s, e in sources if s and s.covers(line)]
    return min(covering, key=lambda narrowest: narrowest[:2])[2] if covering else chunk

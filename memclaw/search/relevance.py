"""How well a chunk's words answer a query: the tree from each keyword down to field and count."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import inf, prod, sqrt
from typing import Literal

from memclaw.core.model import ASSISTANT, SUMMARY, USER, Chunk, Parent
from memclaw.core.records import NamedTuple
from memclaw.search.expansion import TYPED
from memclaw.search.query import Clause, Occurrences, Query
from memclaw.search.sections import (
    Inherited,
    are_together,
    inherited_by_passage,
    without_labels,
    without_siblings,
)
from memclaw.search.tree import ONE, Derived, Node, bm25, product

# Two keywords that are neighbours in the query count extra within this many terms of each other.
NEARBY_TERMS = 3
# A generated episode is a dense copy of its log, and must not outrank the log for that.
_GENERATED_BODY = Node("generated text", 0.5)
# A related word is a guess, and in a tag it must not outscore the typed word in a text.
_RELATED_IN_HEAD = Node("the most for a related word", 1.0)
# In choosing a passage, a word of its heading says more of it than a mention does. A word that
# it has both ways adds a little.
_FROM_PARENT, _MENTIONED_TOO = 1.3, 0.1
# BM25's k1 and b for the three fields that a body is read as.
WHOLE_TEXT = (Node("k1", 2.0), Node("b", 0.9))
WINDOW = (Node("k1", 1.2), Node("b", 0.5))
PARAGRAPH = (Node("k1", 0.8), Node("b", 0.5))

# The centre is the tags, the summary and the best passage; the window is that passage's neighbours.
Place = Literal["centre", "window", "elsewhere"]


class SpeakerWeight(NamedTuple):
    """What a passage counts for, by who says it: the product of `factors`."""

    factors: tuple[Node, ...]
    value: float


class BodyMatch(NamedTuple):
    """Where the keywords stand in a chunk's body, and which passages hold the most of them."""

    chunk: Chunk
    occurrences: Occurrences
    paragraph: int = 0
    # The middle one of three passages.
    window: int = 0
    lengths: tuple[int, ...] = ()
    speaker_weights: tuple[SpeakerWeight, ...] = ()
    nearby: tuple[tuple[Clause, Clause], ...] = ()
    # The clauses that stand in the parents of the best passage, by their numbers.
    inherited: Mapping[int, Inherited] = {}

    @property
    def line(self) -> int:
        return self.chunk.spans[self.paragraph].line if self.chunk.spans else 1


class KeywordMatch(NamedTuple):
    """The form by which a keyword counted, and the first field that has it, from tags to body."""

    clause: Clause
    field: str
    passage: int | None
    place: Place
    parent: Parent | None = None


# How often a clause stands in some passages, for each weight of their speakers.
_Counts = tuple[tuple[SpeakerWeight, int], ...]
_PLAIN = SpeakerWeight((), 1.0)


class _BodyField(NamedTuple):
    """The whole text, the best window or the best paragraph, with the nodes that keywords share."""

    label: str
    weight: Node
    length: Node
    shape: tuple[Node, Node]
    by_counts: dict[_Counts, Node]

    def node(self, counts: _Counts) -> Node:
        if (node := self.by_counts.get(counts)) is None:
            parts = [_weighted("count", n, *speaker.factors) for speaker, n in counts]
            count = parts[0] if len(parts) == 1 else Derived("count", "sum", parts)
            node = Derived(self.label, "bm25", (self.weight, count, self.length, *self.shape))
            self.by_counts[counts] = node
        return node


class Scorer:
    """Holds the nodes that all chunks of one query share."""

    def __init__(self, query: Query) -> None:
        weights, totals = query.request.settings.weights, query.totals
        self._query, self._weights = query, weights
        self._mean_chunk = max(1.0, totals.terms / max(1, totals.chunks))
        self._mean_passage = max(1.0, totals.terms / max(1, totals.passages))
        self._named = {keyword.word for keyword in query.keywords} - {USER, ASSISTANT}
        self._speakers: dict[tuple[str, bool], SpeakerWeight] = {}
        self._outcome = SpeakerWeight((Node("outcome", weights.outcome),), weights.outcome)
        head = {"tags": weights.tags, "summary": weights.summary, "file name": weights.file_name}
        self._head_fields = [Node(*field) for field in head.items()]
        # Words that were picked from the text itself say little that the text does not.
        generated = Node("generated", weights.generated)
        self._generated_fields = [
            product(label, Node("weight", weight), generated) for label, weight in head.items()
        ]

    def match(self, chunk: Chunk, chosen: int | None = None) -> BodyMatch:
        """Picks the paragraph, unless one is `chosen`, and the window that `relevance` scores."""
        passages = [line.split() for line in chunk.body.split("\n")] if chunk.spans else []
        occurrences, inherited = self._query.occurrences(passages), []
        if chunk.outline and self._weights.heading:
            occurrences = without_labels(occurrences, chunk)
            inherited = inherited_by_passage(chunk, self._query)
        if not (occurrences or inherited):
            said_first = (at for at in range(len(passages)) if not chunk.is_heading(at))
            return BodyMatch(chunk, occurrences, next(said_first, 0) if chosen is None else chosen)
        lengths, is_generated = tuple(map(len, passages)), chunk.header.is_generated
        by_name = {name: self._speaker_weight(name, is_generated) for name in set(chunk.speakers)}
        speakers = tuple(map(by_name.__getitem__, chunk.speakers))
        if closing := set(chunk.outcome or ()):
            speakers = tuple(
                self._outcome if at in closing else one for at, one in enumerate(speakers)
            )
        said = [speaker.value for speaker in speakers]
        paragraphs, windows = [0.0] * len(lengths), [0.0] * len(lengths)
        k1, window_k1, window_b = PARAGRAPH[0].value, WINDOW[0].value, WINDOW[1].value
        window_lengths = self._window_lengths(lengths)
        for number, places in occurrences.items():
            weight = self._query.clauses[number].node.value
            around: dict[int, float] = {}
            for at, positions in places.items():
                # Length is left out here, or the quote would be the passage that says the least.
                gain = bm25((weight, len(positions), 1.0, k1, 0.0)) * said[at]
                is_inherited = inherited and number in inherited[at]
                paragraphs[at] += gain * _MENTIONED_TOO if is_inherited else gain
                count = len(positions) * min(1.0, said[at])
                for centre in range(max(0, at - 1), min(len(lengths), at + 2)):
                    around[centre] = around.get(centre, 0.0) + count
            for centre, count in around.items():
                gain = bm25((weight, count, window_lengths[centre], window_k1, window_b))
                windows[centre] += gain * sqrt(said[centre])
        nearby = self._nearby(occurrences) if self._weights.proximity else []
        if inherited:
            self._add_parents(paragraphs, inherited, chunk)
        if inherited and self._weights.proximity:
            both = (*nearby, *self._pairs_with_parents(occurrences, inherited))
            nearby = list({(pair[0], pair[1].keyword): pair for pair in both}.values())
        for at, first, second in nearby:
            paragraphs[at] += min(first.weight, second.weight) * said[at]
        best, window = paragraphs.index(max(paragraphs)), windows.index(max(windows))
        pairs = tuple((first, second) for at, first, second in nearby if at == best)
        if chosen not in (None, best):
            best, pairs = chosen or 0, ()
        if chunk.outline:
            window = best
        above = inherited[best] if inherited else {}
        if above:
            occurrences = without_siblings(occurrences, chunk, best, above.values())
        return BodyMatch(chunk, occurrences, best, window, lengths, speakers, pairs, above)

    def _add_parents(
        self, paragraphs: list[float], inherited: list[dict[int, Inherited]], chunk: Chunk
    ) -> None:
        """A heading is the best passage only where nothing stands under it."""
        for at, above in enumerate(inherited):
            if not above:
                continue
            own = chunk.as_parent(at)
            if chunk.is_heading(at) and inherited[at + 1 :] and own in chunk.parents_of(at + 1):
                paragraphs[at] = -inf
            clauses = (self._query.clauses[number] for number in above)
            # Only the best form of a keyword counts.
            weights = {one.keyword: one.weight for one in sorted(clauses, key=lambda c: c.weight)}
            paragraphs[at] += _FROM_PARENT * sum(weights.values())

    def _pairs_with_parents(
        self, found: Occurrences, inherited: list[dict[int, Inherited]]
    ) -> Iterator[tuple[int, Clause, Clause]]:
        """A word of a heading is a neighbour of each word under it, but not that of the title."""
        clauses, keywords = self._query.clauses, self._query.keywords
        typed = {one.keyword: n for n, one in enumerate(clauses) if one.form.origin == TYPED}
        pairs = [
            (first, typed[keyword + 1])
            for keyword, first in typed.items()
            if keyword + 1 in typed and not keywords[keyword + 1].context
        ]
        for at, above in enumerate(inherited):
            for first, second in pairs if above else ():
                held = [above[number] for number in (first, second) if number in above]
                if len(held) == 2 and held[0].parent == held[1].parent:
                    is_near = _are_near(self._query, held[0].positions, held[1].positions)
                else:
                    is_near = any(one.parent.kind != "title" for one in held) and all(
                        number in above or at in found.get(number, ()) for number in (first, second)
                    )
                if is_near:
                    yield at, clauses[first], clauses[second]

    def relevance(self, body: BodyMatch, head: Chunk) -> tuple[list[Node], list[KeywordMatch]]:
        """`head` gives tags and summary: the chunk itself, or the episode made from it."""
        query = self._query
        # A task's edited files stand for its file name.
        named = head if body.chunk.outcome is None else body.chunk
        head_terms = [head.tags.split(), head.summary.split(), named.file_name.split()]
        in_head = query.occurrences(head_terms)
        head_fields = self._generated_fields if head.header.is_generated else self._head_fields
        if named is not head:
            head_fields = [*head_fields[:2], self._head_fields[2]]
        body_fields = self._body_fields(body) if body.occurrences else ()
        by_keyword: dict[int, list[tuple[Node, KeywordMatch]]] = {}
        for number in sorted(in_head.keys() | body.occurrences.keys() | body.inherited.keys()):
            clause = query.clauses[number]
            fields = [head_fields[at] for at in in_head.get(number, ())]
            field, passage = fields[0].label if fields else "body", None
            if parent := body.inherited[number].parent if number in body.inherited else None:
                field = field if fields else parent.kind
                fields.append(Node(parent.kind, self._weights.heading))
            if fields and clause.form.origin == "related":
                fields = [Derived(field, "min", (fields[0], _RELATED_IN_HEAD))]
            place: Place = "centre"
            if places := body.occurrences.get(number):
                _, in_window, in_paragraph = counts = _counts(body, places)
                fields += [one.node(n) for one, n in zip(body_fields, counts, strict=True) if n]
                if field == "body" and not in_paragraph:
                    place = "window" if in_window else "elsewhere"
                if field == "file name" and in_paragraph and named is head:
                    field = "body"  # The quote shows it.
                passage = body.paragraph if in_paragraph else min(places)
            factors = (*clause.node.parts, Derived("fields", "sum", fields))
            node = Derived(clause.node.label, "product", factors)
            match = KeywordMatch(clause, field, passage, place, parent)
            by_keyword.setdefault(clause.keyword, []).append((node, match))
        parts: list[Node] = []
        matches = []
        for keyword, forms in by_keyword.items():
            part, best = forms[0]
            if len(forms) > 1:
                # Only the best form counts, or a word with many aliases would outvote the rest.
                best = max(forms, key=lambda form: (_is_plainly_there(form[1]), form[0].value))[1]
                part = Derived(query.keywords[keyword].word, "max", [n for n, _ in forms])
            parts.append(part)
            matches.append(best)
        return parts + self._proximity(body), matches

    def _body_fields(self, body: BodyMatch) -> tuple[_BodyField, ...]:
        weights, chunk = self._weights, body.chunk
        speaker, name = body.speaker_weights[body.paragraph], chunk.speakers[body.paragraph]
        said_by = f" by {name}" if name and speaker.value != 1 else ""
        # A window also holds the neighbours' words, so its middle's speaker counts less.
        roots = map(square_root, body.speaker_weights[body.window].factors)
        fields = (
            (
                "whole text",
                Node("weight", weights.file),
                sum(body.lengths) / self._mean_chunk,
                WHOLE_TEXT,
            ),
            (
                f"around line {chunk.spans[body.window].line}",
                _weighted("weight", weights.window, *roots),
                self._window_lengths(body.lengths)[body.window],
                WINDOW,
            ),
            (
                f"line {body.line}{said_by}",
                _weighted("weight", weights.paragraph, *speaker.factors),
                body.lengths[body.paragraph] / self._mean_passage,
                PARAGRAPH,
            ),
        )
        return tuple(
            _BodyField(label, weight, Node("length", length), shape, {})
            for label, weight, length, shape in fields
        )

    def _proximity(self, body: BodyMatch) -> list[Node]:
        return [
            product(
                f"{first.node.label} near {second.node.label}",
                min(first.node, second.node, key=lambda node: node.value),
                Node("weight", self._weights.proximity),
                *body.speaker_weights[body.paragraph].factors,
            )
            for first, second in body.nearby
        ]

    def _nearby(self, found: Occurrences) -> list[tuple[int, Clause, Clause]]:
        """The passages in which neighbours of the query, as typed, are neighbours too."""
        clauses = self._query.clauses
        typed = {clauses[n].keyword: n for n in found if clauses[n].form.origin == TYPED}
        return [
            (at, clauses[first], clauses[second])
            for keyword, first in typed.items()
            if (second := typed.get(keyword + 1)) is not None
            for at in found[first].keys() & found[second].keys()
            if not self._query.keywords[keyword + 1].context
            and _are_near(self._query, found[first][at], found[second][at])
        ]

    def _speaker_weight(self, name: str, is_generated: bool) -> SpeakerWeight:
        if (known := self._speakers.get((name, is_generated))) is None:
            factors = [_GENERATED_BODY] if is_generated else []
            if name in (ASSISTANT, SUMMARY):
                factors.append(Node("assistant", self._weights.assistant))
            elif name.partition(" ")[0] in self._named:
                bonus = Node("speaker", self._weights.speaker)
                factors.append(Derived("named in the query", "sum", (ONE, bonus)))
            known = SpeakerWeight(tuple(factors), prod(factor.value for factor in factors))
            self._speakers[name, is_generated] = known
        return known

    def _window_lengths(self, lengths: tuple[int, ...]) -> list[float]:
        windows = zip((0, *lengths), lengths, (*lengths[1:], 0), strict=False)
        return [sum(window) / (3 * self._mean_passage) for window in windows]


def _are_near(query: Query, first: list[int], second: list[int]) -> bool:
    if query.language.is_syllabic:
        # Their order makes the word, and each has two terms: alone, and with its tone or neighbour.
        return any(0 < b - a < 2 * NEARBY_TERMS for a in first for b in second)
    return any(-NEARBY_TERMS < b - a <= NEARBY_TERMS for a in first for b in second)


def _is_plainly_there(match: KeywordMatch) -> bool:
    """No other form may hide the typed word, wherever that form scores more."""
    return match.clause.form.origin == TYPED and match.place == "centre"


def square_root(weight: Node) -> Node:
    return Node(f"√{weight.label}", sqrt(weight.value))


def _weighted(label: str, value: float, *factors: Node) -> Node:
    return product(label, Node(label, value), *factors) if factors else Node(label, value)


def _counts(body: BodyMatch, places: dict[int, list[int]]) -> tuple[_Counts, _Counts, _Counts]:
    """How often a form stands in the whole text, the best window and the best paragraph."""
    in_text: dict[SpeakerWeight, int] = {}
    in_window: dict[SpeakerWeight, int] = {}
    for at, positions in places.items():
        # A speaker can make a word count for less than one, but not for more.
        speaker = body.speaker_weights[at] if body.speaker_weights[at].value < 1 else _PLAIN
        if speaker.value:
            in_text[speaker] = in_text.get(speaker, 0) + len(positions)
            if -1 <= at - body.window <= 1 and are_together(body.chunk, body.window, at):
                in_window[speaker] = in_window.get(speaker, 0) + len(positions)
    in_paragraph = ((_PLAIN, len(places[body.paragraph])),) if body.paragraph in places else ()
    return tuple(in_text.items()), tuple(in_window.items()), in_paragraph

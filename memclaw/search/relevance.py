"""How well a chunk's words answer a query: the tree from each keyword down to field and count."""

from __future__ import annotations

from itertools import product
from math import sqrt
from typing import NamedTuple

from memclaw.core.model import ASSISTANT, USER, Chunk, Totals
from memclaw.core.settings import Weights
from memclaw.search.lookup import Hits, Lookup, Sought
from memclaw.search.query import TYPED, Query
from memclaw.search.tree import Derived, Node, bm25

# Two keywords that are neighbours in the query count extra within this many terms of each other.
NEARBY_TERMS = 3

# A generated episode is a dense copy of its log, and must not outrank the log for that.
_GENERATED_BODY = 0.5

# BM25's k1 and b for the three views of a body.
WHOLE_TEXT = (Node("k1", 2.0), Node("b", 0.9))
WINDOW = (Node("k1", 1.2), Node("b", 0.5))
PARAGRAPH = (Node("k1", 0.8), Node("b", 0.5))


class Reading(NamedTuple):
    """Where the keywords stand in a chunk's body, and which passages hold the most of them."""

    chunk: Chunk
    hits: Hits
    paragraph: int = 0
    # The middle one of three passages.
    window: int = 0
    lengths: tuple[int, ...] = ()
    # What each passage counts for, by its speaker.
    voices: tuple[float, ...] = ()
    nearby: tuple[tuple[Sought, Sought], ...] = ()

    @property
    def line(self) -> int:
        return self.chunk.spans[self.paragraph][2] if self.chunk.spans else 1


class Found(NamedTuple):
    """The form by which a keyword counted, and the first of tags, summary and body that has it."""

    sought: Sought
    field: str
    passage: int | None
    # centre (tags, summary or best paragraph), window or elsewhere
    place: str


class _View(NamedTuple):
    """One view of one body, with the nodes that its keywords share."""

    label: str
    weight: Node
    length: Node
    shape: tuple[Node, Node]
    by_count: dict[float, Node]

    def node(self, count: float) -> Node:
        if count not in self.by_count:
            parts = (self.weight, Node("count", count), self.length, *self.shape)
            self.by_count[count] = Derived(self.label, "bm25", parts)
        return self.by_count[count]


class Scorer:
    def __init__(self, query: Query, totals: Totals, weights: Weights) -> None:
        self.lookup = Lookup(query, totals, weights)
        self._query, self._weights = query, weights
        self._mean_chunk = max(1.0, totals.terms / max(1, totals.chunks))
        self._mean_passage = max(1.0, totals.terms / max(1, totals.passages))
        self._named = {keyword.word for keyword in query.keywords} - {USER, ASSISTANT}
        self._head_fields = (
            Node("tags", weights.tags),
            Node("summary", weights.summary),
            Node("file name", weights.file_name),
        )
        # Words that were picked from the text itself say little that the text does not.
        generated = Node("generated", weights.generated)
        self._generated_fields = tuple(
            Derived(field.label, "product", (Node("weight", field.value), generated))
            for field in self._head_fields
        )

    def read(self, chunk: Chunk) -> Reading:
        """Picks the paragraph and the window that `relevance` will score."""
        passages = [line.split() for line in chunk.body.split("\n")] if chunk.spans else []
        if not (hits := self.lookup.hits(passages)):
            return Reading(chunk, hits)
        lengths, voices = tuple(map(len, passages)), self._voices(chunk)
        paragraphs, windows = [0.0] * len(lengths), [0.0] * len(lengths)
        k1, window_k1, window_b = PARAGRAPH[0].value, WINDOW[0].value, WINDOW[1].value
        window_lengths = self._window_lengths(lengths)
        for number, places in hits.items():
            weight = self.lookup.sought[number].weight
            around: dict[int, float] = {}
            for at, positions in places.items():
                # Length is left out here, or the quote would be the passage that says the least.
                paragraphs[at] += bm25((weight, len(positions), 1.0, k1, 0.0)) * voices[at]
                count = len(positions) * min(1.0, voices[at])
                for centre in range(max(0, at - 1), min(len(lengths), at + 2)):
                    around[centre] = around.get(centre, 0.0) + count
            for centre, count in around.items():
                gain = bm25((weight, count, window_lengths[centre], window_k1, window_b))
                windows[centre] += gain * sqrt(voices[centre])
        nearby = self._nearby(hits) if self._weights.proximity else []
        for at, first, second in nearby:
            paragraphs[at] += min(first.weight, second.weight) * voices[at]
        best, window = paragraphs.index(max(paragraphs)), windows.index(max(windows))
        pairs = tuple((first, second) for at, first, second in nearby if at == best)
        return Reading(chunk, hits, best, window, lengths, voices, pairs)

    def relevance(self, reading: Reading, head: Chunk) -> tuple[list[Node], list[Found]]:
        """`head` gives tags and summary: the chunk itself, or the episode made from it."""
        head_terms = [head.tags.split(), head.summary.split(), head.file_name.split()]
        head_hits = self.lookup.hits(head_terms)
        head_fields = self._generated_fields if head.header.is_generated else self._head_fields
        views = self._views(reading) if reading.hits else ()
        by_keyword: dict[int, list[tuple[Node, Found]]] = {}
        for number in sorted(head_hits.keys() | reading.hits.keys()):
            sought = self.lookup.sought[number]
            fields: list[Node] = [head_fields[at] for at in head_hits.get(number, ())]
            field, place, passage = fields[0].label if fields else "body", "centre", None
            if places := reading.hits.get(number):
                counts = _counts(reading, places)
                fields += [view.node(n) for view, n in zip(views, counts, strict=True) if n]
                if field == "body" and not counts[2]:
                    place = "window" if counts[1] else "elsewhere"
                passage = reading.paragraph if counts[2] else min(places)
            factors = (*sought.factors, Derived("fields", "sum", fields))
            form = (
                Derived(sought.label, "product", factors),
                Found(sought, field, passage, place),
            )
            by_keyword.setdefault(sought.keyword, []).append(form)

        parts, found = [], []
        for keyword, forms in by_keyword.items():
            node, best = forms[0]
            if len(forms) > 1:
                # Only the best form counts, or a word with many aliases would outvote the rest.
                best = max(forms, key=lambda form: form[0].value)[1]
                node = Derived(self._query.keywords[keyword].word, "max", [n for n, _ in forms])
            parts.append(node)
            found.append(best)
        return parts + self._proximity(reading), found

    def _views(self, reading: Reading) -> tuple[_View, ...]:
        weights, chunk = self._weights, reading.chunk
        voice = reading.voices[reading.paragraph]
        said_by = (
            f" by {chunk.speakers[reading.paragraph]}"
            if voice != 1 and chunk.speakers[reading.paragraph]
            else ""
        )
        views = (
            ("whole text", weights.file, sum(reading.lengths) / self._mean_chunk, WHOLE_TEXT),
            (
                f"around line {chunk.spans[reading.window][2]}",
                weights.window * sqrt(reading.voices[reading.window]),
                self._window_lengths(reading.lengths)[reading.window],
                WINDOW,
            ),
            (
                f"line {reading.line}{said_by}",
                weights.paragraph * voice,
                reading.lengths[reading.paragraph] / self._mean_passage,
                PARAGRAPH,
            ),
        )
        return tuple(
            _View(label, Node("weight", weight), Node("length", length), shape, {})
            for label, weight, length, shape in views
        )

    def _proximity(self, reading: Reading) -> list[Node]:
        return [
            Derived(
                f"{first.label} near {second.label}",
                "product",
                (
                    Node("lesser word", min(first.weight, second.weight)),
                    Node("weight", self._weights.proximity * reading.voices[reading.paragraph]),
                ),
            )
            for first, second in reading.nearby
        ]

    def _nearby(self, hits: Hits) -> list[tuple[int, Sought, Sought]]:
        """The passages in which neighbours of the query, as typed, are neighbours too."""
        sought = self.lookup.sought
        typed = {sought[n].keyword: n for n in hits if sought[n].form.origin == TYPED}
        return [
            (at, sought[first], sought[second])
            for keyword, first in typed.items()
            if (second := typed.get(keyword + 1)) is not None
            for at in hits[first].keys() & hits[second].keys()
            if any(
                -NEARBY_TERMS < later - earlier <= NEARBY_TERMS
                for earlier, later in product(hits[first][at], hits[second][at])
            )
        ]

    def _voices(self, chunk: Chunk) -> tuple[float, ...]:
        by_speaker = {
            speaker: 1.0 + self._weights.speaker * (speaker.partition(" ")[0] in self._named)
            for speaker in set(chunk.speakers)
        }
        by_speaker[ASSISTANT] = self._weights.assistant
        share = _GENERATED_BODY if chunk.header.is_generated else 1.0
        return tuple(share * by_speaker[speaker] for speaker in chunk.speakers)

    def _window_lengths(self, lengths: tuple[int, ...]) -> list[float]:
        windows = zip((0, *lengths), lengths, (*lengths[1:], 0), strict=False)
        return [sum(window) / (3 * self._mean_passage) for window in windows]


def _counts(reading: Reading, places: dict[int, list[int]]) -> tuple[float, float, int]:
    """How often a form stands in the whole text, the best window and the best paragraph."""
    in_text = in_window = 0.0
    for at, positions in places.items():
        count = len(positions) * min(1.0, reading.voices[at])
        in_text += count
        if -1 <= at - reading.window <= 1:
            in_window += count
    return in_text, in_window, len(places.get(reading.paragraph, ()))

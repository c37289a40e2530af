"""How well a chunk's words answer a query: the tree from each keyword down to field and count."""

from __future__ import annotations

from typing import NamedTuple

from memclaw.core.chunks import Chunk, Totals
from memclaw.core.notes import ASSISTANT, USER
from memclaw.core.query import Query
from memclaw.core.settings import Weights
from memclaw.scoring.lookup import Hits, Lookup, Sought
from memclaw.scoring.tree import Derived, Node, bm25

# Two keywords that are neighbours in the query count extra within this many terms of each other.
NEARBY_TERMS = 3

_FILE_SHAPE = (Node("k1", 2.0), Node("b", 0.9))
_WINDOW_SHAPE = (Node("k1", 1.2), Node("b", 0.5))
_PARAGRAPH_SHAPE = (Node("k1", 0.8), Node("b", 0.5))


class Reading(NamedTuple):
    """Where the keywords stand in a chunk's body, and which passages hold the most of them."""

    chunk: Chunk
    lengths: list[int]
    hits: Hits
    paragraph: int
    window: int

    @property
    def line(self) -> int:
        return self.chunk.spans[self.paragraph][2] if self.chunk.spans else 1


class Found(NamedTuple):
    """The form by which a keyword counted, and the first of tags, summary and body that has it."""

    sought: Sought
    field: str
    passage: int | None
    # In the tags, the summary or the best window, and so together with the other keywords.
    is_central: bool


class Relevance(NamedTuple):
    parts: list[Node]
    found: list[Found]


class Scorer:
    def __init__(self, query: Query, totals: Totals, weights: Weights) -> None:
        self.lookup = Lookup(query, totals, weights)
        self._query, self._weights = query, weights
        self._mean_chunk = max(1.0, totals.terms / max(1, totals.chunks))
        self._mean_passage = max(1.0, totals.terms / max(1, totals.passages))
        self._named = {word for keyword in query.keywords for word in keyword.word.split()}
        self._named -= {USER, ASSISTANT}
        self._head_fields = (
            Node("tags", weights.tags),
            Node("summary", weights.summary),
            Node("file name", weights.file_name),
        )

    def read(self, chunk: Chunk) -> Reading:
        """Picks the passages that `relevance` will score."""
        passages = [line.split() for line in chunk.body.split("\n")] if chunk.spans else []
        hits = self.lookup.hits(passages)
        lengths = list(map(len, passages))
        if not hits:
            return Reading(chunk, lengths, hits, 0, 0)
        voices = self._voices(chunk)
        paragraphs: dict[int, float] = {}
        windows: dict[int, float] = {}
        k1, b = (node.value for node in _PARAGRAPH_SHAPE)
        window_k1, window_b = (node.value for node in _WINDOW_SHAPE)
        last, mean = len(lengths) - 1, self._mean_passage
        for number, places in hits.items():
            weight = self.lookup.sought[number].weight
            around: dict[int, float] = {}
            for at, positions in places.items():
                gain = bm25((weight, len(positions), lengths[at] / mean, k1, b)) * voices[at]
                paragraphs[at] = paragraphs.get(at, 0.0) + gain
                count = len(positions) * min(1.0, voices[at])
                for centre in range(max(0, at - 1), min(last, at + 1) + 1):
                    around[centre] = around.get(centre, 0.0) + count
            for centre, count in around.items():
                length = self._window_length(lengths, centre)
                gain = bm25((weight, count, length, window_k1, window_b)) * voices[centre] ** 0.5
                windows[centre] = windows.get(centre, 0.0) + gain
        if self._weights.proximity and self._weights.paragraph:
            for at, first, second in self._nearby(hits):
                bonus = min(first.weight, second.weight) * self._weights.proximity
                paragraphs[at] += bonus / self._weights.paragraph * voices[at]
        best_paragraph = max(sorted(paragraphs), key=paragraphs.__getitem__)
        best_window = max(sorted(windows), key=windows.__getitem__)
        return Reading(chunk, lengths, hits, best_paragraph, best_window)

    def relevance(self, reading: Reading, head: Chunk) -> Relevance:
        """`head` gives tags and summary: the chunk itself, or the episode made from it."""
        head_hits = self.lookup.hits(
            [head.tags.split(), head.summary.split(), head.file_name.split()]
        )
        body = _BodyFields(self, reading) if reading.hits else None
        by_keyword: dict[int, list[tuple[Node, Found]]] = {}
        for number in sorted(head_hits.keys() | reading.hits.keys()):
            sought = self.lookup.sought[number]
            fields = [self._head_fields[at] for at in head_hits.get(number, ())]
            found = Found(sought, fields[0].label if fields else "body", None, bool(fields))
            if body and (places := reading.hits.get(number)):
                fields += body.fields(places)
                near = [at for at in places if abs(at - reading.window) <= 1]
                passage = reading.paragraph if reading.paragraph in places else min(near or places)
                found = Found(sought, found.field, passage, found.is_central or bool(near))
            node: Node = Derived(
                sought.label, "product", (*sought.factors, Derived("fields", "sum", fields))
            )
            by_keyword.setdefault(sought.keyword, []).append((node, found))

        relevance = Relevance([], [])
        for keyword, forms in by_keyword.items():
            node, found = forms[0]
            if len(forms) > 1:
                # Only the best form counts, or a word with many aliases would outvote the rest.
                found = max(forms, key=lambda form: form[0].value)[1]
                node = Derived(self._query.keywords[keyword].word, "max", [n for n, _ in forms])
            relevance.parts.append(node)
            relevance.found.append(found)
        if body and self._weights.proximity:
            relevance.parts.extend(self._proximity(reading, body.paragraph_voice))
        return relevance

    def _proximity(self, reading: Reading, voice: float) -> list[Node]:
        weight = Node("weight", self._weights.proximity * voice)
        return [
            Derived(
                f"{first.form.text.lower()} near {second.form.text.lower()}",
                "product",
                (Node("the lesser word's weight", min(first.weight, second.weight)), weight),
            )
            for at, first, second in self._nearby(reading.hits)
            if at == reading.paragraph
        ]

    def _nearby(self, hits: Hits) -> list[tuple[int, Sought, Sought]]:
        """The passages in which neighbours of the query, as typed, are neighbours too."""
        sought = self.lookup.sought
        typed = {sought[n].keyword: n for n in hits if sought[n].form.origin == "typed"}
        pairs = []
        for keyword, first in typed.items():
            if (second := typed.get(keyword + 1)) is None:
                continue
            for at in hits[first].keys() & hits[second].keys():
                if any(
                    -NEARBY_TERMS < later - earlier <= NEARBY_TERMS
                    for earlier in hits[first][at]
                    for later in hits[second][at]
                ):
                    pairs.append((at, sought[first], sought[second]))
        return pairs

    def _voices(self, chunk: Chunk) -> list[float]:
        """What each passage counts for: the assistant's less, a named speaker's more."""
        by_speaker = {
            speaker: 1.0 + self._weights.speaker * (speaker.partition(" ")[0] in self._named)
            for speaker in set(chunk.speakers)
        }
        by_speaker[ASSISTANT] = self._weights.assistant
        return [by_speaker[speaker] for speaker in chunk.speakers]

    def _window_length(self, lengths: list[int], centre: int) -> float:
        return sum(lengths[max(0, centre - 1) : centre + 2]) / (3 * self._mean_passage)


class _BodyFields:
    """The three views of a body: all of it, its best three passages, and its best one."""

    def __init__(self, scorer: Scorer, reading: Reading) -> None:
        weights, spans = scorer._weights, reading.chunk.spans
        self._reading = reading
        self._voices = scorer._voices(reading.chunk)
        self.paragraph_voice = self._voices[reading.paragraph]
        speaker = reading.chunk.speakers[reading.paragraph]
        said_by = f" by {speaker}" if self.paragraph_voice != 1 else ""
        self._file = (
            "whole text",
            Node("weight", weights.file),
            Node("length", sum(reading.lengths) / scorer._mean_chunk),
            _FILE_SHAPE,
        )
        self._window = (
            f"around line {spans[reading.window][2]}",
            Node("weight", weights.window * self._voices[reading.window] ** 0.5),
            Node("length", scorer._window_length(reading.lengths, reading.window)),
            _WINDOW_SHAPE,
        )
        self._paragraph = (
            f"line {reading.line}{said_by}",
            Node("weight", weights.paragraph * self.paragraph_voice),
            Node("length", reading.lengths[reading.paragraph] / scorer._mean_passage),
            _PARAGRAPH_SHAPE,
        )
        self._nodes: dict[tuple[str, float], Node] = {}

    def fields(self, places: dict[int, list[int]]) -> list[Node]:
        in_file = in_window = 0.0
        for at, positions in places.items():
            count = len(positions) * min(1.0, self._voices[at])
            in_file += count
            if -1 <= at - self._reading.window <= 1:
                in_window += count
        nodes = [self._node(self._file, in_file)]
        if in_window:
            nodes.append(self._node(self._window, in_window))
        if positions := places.get(self._reading.paragraph, []):
            nodes.append(self._node(self._paragraph, len(positions)))
        return nodes

    def _node(self, view: tuple[str, Node, Node, tuple[Node, Node]], count: float) -> Node:
        label, weight, length, shape = view
        if (node := self._nodes.get((label, count))) is None:
            node = Derived(label, "bm25", (weight, Node("count", count), length, *shape))
            self._nodes[label, count] = node
        return node

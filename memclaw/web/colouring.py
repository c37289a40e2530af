"""Gives each keyword one colour, in the score bars and in the matched text alike."""

from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

from memclaw.analysis.highlights import locate_terms
from memclaw.core.query import Keyword
from memclaw.recall.results import Quote
from memclaw.scoring.tree import Node

# The classes k0 to k5 of the style sheet.
COLOURS = 6
OTHER, BOOST = "other", "boost"


class Segment(NamedTuple):
    """The values of a bar add up to its score. `start` and `width` are percentages."""

    label: str
    value: float
    colour: str
    start: float
    width: float


class Piece(NamedTuple):
    text: str
    colour: str | None = None


class Palette:
    def __init__(self, keywords: Sequence[Keyword]) -> None:
        self._keywords = keywords
        self._colours = {keyword.word: f"k{n % COLOURS}" for n, keyword in enumerate(keywords)}

    def colour(self, label: str) -> str:
        """Of a keyword, or of a node such as "biling → billing"."""
        return self._colours.get(label.partition(" → ")[0], OTHER)

    def bar(self, tree: Node, longest: float) -> list[Segment]:
        """A segment for each part of the relevance, then what each factor adds or takes."""
        summands, effects = _taken_apart(tree)
        parts = [(p.label, p.value, self.colour(p.label)) for p in summands if p.value > 0]
        parts += [(label, value, BOOST) for label, value in effects if abs(value) >= 0.005]
        # A cut shortens every segment, so that the bar is as long as the score.
        scale = 100 * tree.value / (fsum(max(0, value) for _, value, _ in parts) * longest or 1)
        segments, start = [], 0.0
        for label, value, colour in parts:
            segments.append(Segment(label, value, colour, start, max(0, value) * scale))
            start += segments[-1].width
        return segments

    def marked(self, text: str) -> list[Piece]:
        return _pieces(text, self._matches(text))

    def quoted(self, quote: Quote) -> list[Piece]:
        matches = self._matches(quote.text)
        spans = [
            (start, end, next((c for a, b, c in matches if a < end and start < b), OTHER))
            for start, end in quote.highlights
        ]
        return _pieces(quote.text, spans)

    def _matches(self, text: str) -> list[tuple[int, int, str]]:
        forms = [(f.terms, self._colours[k.word]) for k in self._keywords for f in k.forms]
        found = list(locate_terms(text, {term for terms, _ in forms for term in terms}))
        present = {term for _, _, term in found}
        # An alias of several words counts only when all are there.
        colours = {t: c for terms, c in reversed(forms) if present.issuperset(terms) for t in terms}
        return [(start, end, colours[term]) for start, end, term in found if term in colours]


def _taken_apart(node: Node) -> tuple[Sequence[Node], list[tuple[str, float]]]:
    """The summands of the relevance, and how much each later step changed the score."""
    if node.op == "sum":
        return node.parts, []
    if node.label != "score" and len(node.parts) != 1:
        return (node,), []
    if node.op == "max":
        return _taken_apart(max(node.parts, key=lambda part: part.value))
    first, *steps = node.parts
    (summands, effects), so_far = _taken_apart(first), first.value
    for step in steps:
        value = min(so_far, step.value) if node.op == "min" else so_far * step.value
        effects.append(
            (f"held to the {step.label}" if node.op == "min" else step.label, value - so_far)
        )
        so_far = value
    return summands, effects


def _pieces(text: str, spans: Sequence[tuple[int, int, str]]) -> list[Piece]:
    pieces, at = [], 0
    for start, end, colour in sorted(spans):
        if (start := max(start, at)) < end:
            pieces += [Piece(text[at:start]), Piece(text[start:end], colour)]
            at = end
    return [piece for piece in (*pieces, Piece(text[at:])) if piece.text]

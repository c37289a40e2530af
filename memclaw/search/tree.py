"""The tree behind a score or a verdict.

A derived node takes no value, so a total cannot disagree with its parts.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def idf(values: Sequence[float]) -> float:
    """BM25 rarity, in the variant that stays positive for common terms."""
    with_term, total = values
    return math.log1p((max(total - with_term, 0) + 0.5) / (with_term + 0.5))


def bm25(values: Sequence[float]) -> float:
    """Repeats count less and less, and less in a long text (Robertson and Zaragoza, 2009)."""
    weight, count, relative_length, k1, b = values
    return weight * count * (k1 + 1) / (count + k1 * (1 - b + b * relative_length))


def decay(values: Sequence[float]) -> float:
    weight, days, half_life = values
    return weight * math.pow(0.5, days / half_life)


def saturate(values: Sequence[float]) -> float:
    weight, count, halfway = values
    return weight * count / (count + halfway)


def ratio(values: Sequence[float]) -> float:
    part, whole = values
    return part / whole if whole else 0.0


def power(values: Sequence[float]) -> float:
    base, exponent = values
    return math.pow(base, exponent)


def at_least(values: Sequence[float]) -> float:
    value, needed = values
    return float(value >= needed)


def logistic(values: Sequence[float]) -> float:
    """Turns a sum of evidence into a chance."""
    return 1 / (1 + math.exp(-max(-50, min(50, math.fsum(values)))))


RULES: Mapping[str, Callable[[Sequence[float]], float]] = {
    "sum": math.fsum,
    "product": math.prod,
    "max": max,
    "min": min,
    "idf": idf,
    "bm25": bm25,
    "decay": decay,
    "saturate": saturate,
    # Not for scores: a released team client recomputes those, and knows only the rules above.
    "ratio": ratio,
    "power": power,
    "at least": at_least,
    "logistic": logistic,
}


class Node:
    """A measured value or a weight, and the base of derived ones."""

    __slots__ = ("label", "value")
    op: str | None = None
    parts: Sequence[Node] = ()

    def __init__(self, label: str, value: float) -> None:
        self.label = label
        self.value = value

    def to_dict(self) -> dict[str, Any]:
        if self.op is None:
            return {"label": self.label, "value": self.value}
        parts = [part.to_dict() for part in self.parts]
        return {"label": self.label, "op": self.op, "value": self.value, "parts": parts}

    @staticmethod
    def from_dict(given: Mapping[str, Any]) -> Node:
        """Recomputes every derived value."""
        if "op" not in given:
            return Node(str(given["label"]), float(given["value"]))
        return Derived(str(given["label"]), given["op"], list(map(Node.from_dict, given["parts"])))

    def __repr__(self) -> str:
        return f"<{self.label}: {self.value:.4g}>"


class Derived(Node):
    __slots__ = ("op", "parts")

    def __init__(self, label: str, op: str, parts: Sequence[Node]) -> None:
        self.label = label
        self.op = op
        self.parts = parts
        self.value = RULES[op]([part.value for part in parts])


ONE = Node("base", 1.0)


def product(label: str, *factors: Node) -> Node:
    return Derived(label, "product", factors)

"""A query's forms with their weights, and where they stand in a chunk."""

from __future__ import annotations

from typing import NamedTuple

from memclaw.core.model import Totals
from memclaw.core.settings import Weights
from memclaw.search.query import TYPED, Form, Keyword, Query
from memclaw.search.tree import Derived, Node

# Imagined passages without the term. In a store of three notes no word would be rare otherwise.
PRIOR_PASSAGES = 20

_PART_WEIGHT = 0.4
_DATE_WORD_WEIGHT = 0.7
_PHRASE_WEIGHT = 2.0


class Sought(NamedTuple):
    """One form of one keyword. `factors` are the nodes whose product is `weight`."""

    keyword: int
    form: Form
    label: str
    factors: tuple[Node, ...]
    weight: float


# For each sought form, by its number: the positions at which it stands in each passage.
Hits = dict[int, dict[int, list[int]]]


class Lookup:
    def __init__(self, query: Query, totals: Totals, weights: Weights) -> None:
        total = Node("of", totals.passages + PRIOR_PASSAGES)
        self.sought: list[Sought] = []
        # What each keyword is worth when it is found as typed.
        self.masses: list[float] = []
        self._by_first_term: dict[str, list[tuple[int, list[str]]]] = {}
        for number, keyword in enumerate(query.keywords):
            weighed = [_weigh(number, keyword, form, total, weights) for form in keyword.forms]
            self.masses.append(weighed[0].weight)
            for sought in weighed:
                if sought.form.passages and sought.weight:
                    first, *rest = sought.form.terms
                    self._by_first_term.setdefault(first, []).append((len(self.sought), rest))
                    self.sought.append(sought)

    def hits(self, passages: list[list[str]]) -> Hits:
        found: Hits = {}
        by_first_term = self._by_first_term
        for passage, terms in enumerate(passages):
            if by_first_term.keys().isdisjoint(terms):
                continue
            for at, term in enumerate(terms):
                if term in by_first_term:
                    for number, rest in by_first_term[term]:
                        if not rest or terms[at + 1 : at + 1 + len(rest)] == rest:
                            found.setdefault(number, {}).setdefault(passage, []).append(at)
        return found


def _weigh(number: int, keyword: Keyword, form: Form, total: Node, weights: Weights) -> Sought:
    # An expansion is never rarer than the typed word, or it could outweigh it.
    passages = max(form.passages, keyword.forms[0].passages)
    factors: list[Node] = [Derived("rarity", "idf", (Node("passages", passages), total))]
    if keyword.kind != "word":
        factors.append(_kind_weight(keyword.kind, weights))
    label = keyword.word
    if form.origin != TYPED:
        trust = weights.compound if form.origin == "date" else getattr(weights, form.origin)
        factors.append(Node(f"trust in {form.origin}", trust))
        label = f"{keyword.word} → {form.text}"
    return Sought(number, form, label, tuple(factors), Derived(label, "product", factors).value)


def _kind_weight(kind: str, weights: Weights) -> Node:
    return {
        "common": Node("everyday word", weights.common),
        "part": Node("part of an identifier", _PART_WEIGHT),
        "date": Node("word of a date", _DATE_WORD_WEIGHT),
        "phrase": Node("exact phrase", _PHRASE_WEIGHT),
    }[kind]

"""A query after analysis: its keywords, their weighted forms, and its dates."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Final, Literal

from memclaw.core.model import Chunk, TimeSpan, Totals
from memclaw.core.records import NamedTuple
from memclaw.language import LANGUAGES
from memclaw.search.expansion import TYPED, Form
from memclaw.search.request import Context, Request
from memclaw.search.tree import Derived, Node, product

if TYPE_CHECKING:
    from memclaw.language.base import Language

# Imagined passages without the term. In a store of three notes no word would be rare otherwise.
PRIOR_PASSAGES = 20

# A `part` is one of an identifier, and a `date` a word of the date phrase.
KeywordKind = Literal["word", "common", "part", "date", "phrase"]
_KIND_WEIGHTS: Final = {
    "part": Node("part of an identifier", 0.4),
    "date": Node("word of a date", 0.7),
    "phrase": Node("exact phrase", 2.0),
}
_FREQUENT = Node("frequent word", 0.6)


class Keyword(NamedTuple):
    """The first of its forms is the typed one. Its other inflections count as typed too."""

    word: str
    forms: tuple[Form, ...]
    kind: KeywordKind = "word"
    # The text that it comes from, unless that is the query's own.
    context: Context | None = None
    # A function word that is searched.
    is_minor: bool = False
    # One of its language's commonest words, however rare it is in the store.
    is_frequent: bool = False

    @property
    def is_topical(self) -> bool:
        return self.kind in ("word", "phrase")


class Clause(NamedTuple):
    """One form of one keyword, by the keyword's number, and what a match of it is worth."""

    keyword: int
    form: Form
    node: Node

    @property
    def weight(self) -> float:
        return self.node.value


# For each clause, by its number: the positions at which it stands in each passage.
Occurrences = dict[int, dict[int, list[int]]]


class DateRange(NamedTuple):
    """The days, both included, that a phrase of the query names."""

    phrase: str
    first: date
    last: date
    relative: bool
    span: TimeSpan


class Dropped(NamedTuple):
    """A word of the query that is not searched."""

    word: str
    reason: str


class Title(NamedTuple):
    """A note that the query calls by name, and the numbers of the keywords that the name has."""

    chunk: Chunk
    name: str
    keywords: frozenset[int]
    # Above 0 when the query is nothing but the name, and higher the more exactly.
    closeness: int = 0
    # The keywords that name one of its properties.
    asked: frozenset[int] = frozenset()


class Query(NamedTuple):
    request: Request
    # Those of the query's own text come first.
    keywords: tuple[Keyword, ...]
    # What each keyword is worth when it is found as typed.
    weights: tuple[Node, ...]
    # The forms that some memory in view holds, and their numbers by first term.
    clauses: tuple[Clause, ...]
    by_first_term: dict[str, list[tuple[int, list[str]]]]
    totals: Totals
    dropped: tuple[Dropped, ...] = ()
    dates: DateRange | None = None
    # The one that it is read in, and what told of it.
    language: Language = LANGUAGES[0]
    language_reason: str = "by default"
    is_smalltalk: bool = False
    # A sentence that asks nothing, such as "I need this done today".
    is_remark: bool = False
    # A sentence that sets a task or tells something, and asks nothing of memory.
    is_task: bool = False
    # A short question that needs no context, though all its words are everyday ones.
    is_plain_question: bool = False
    # As in "where did we leave off?". Such a query has no keywords.
    asks_for_latest: bool = False
    titles: tuple[Title, ...] = ()

    @classmethod
    def of(cls, request: Request, keywords: Sequence[Keyword], totals: Totals) -> Query:
        passages = Node("of", totals.passages + PRIOR_PASSAGES)
        weights: list[Node] = []
        clauses: list[Clause] = []
        by_first_term: dict[str, list[tuple[int, list[str]]]] = {}
        for number, keyword in enumerate(keywords):
            for form in keyword.forms:
                node = _weight(keyword, form, passages, request)
                if form is keyword.forms[0]:
                    weights.append(node)
                if form.passages and node.value:
                    first, *rest = form.terms
                    by_first_term.setdefault(first, []).append((len(clauses), rest))
                    clauses.append(Clause(number, form, node))
        return cls(request, tuple(keywords), tuple(weights), tuple(clauses), by_first_term, totals)

    def with_keywords(self, keywords: Sequence[Keyword]) -> Query:
        new = Query.of(self.request, keywords, self.totals)
        weighed = self._replace(keywords=new.keywords, weights=new.weights)
        return weighed._replace(clauses=new.clauses, by_first_term=new.by_first_term)

    @property
    def text(self) -> str:
        return self.request.text

    @property
    def own_keywords(self) -> tuple[Keyword, ...]:
        return tuple(keyword for keyword in self.keywords if not keyword.context)

    @property
    def weight(self) -> Node:
        """The scale of this query's scores."""
        return Derived("the query's words", "sum", self.weights)

    @property
    def asks_only_when(self) -> bool:
        """As in "what happened last week?": the time alone selects the memories."""
        if self.asks_for_latest:
            return True
        has_time = (self.dates and not self.is_remark) or self.request.period
        if not has_time or self.is_smalltalk:
            return False
        return not any(keyword.is_topical for keyword in self.own_keywords)

    def occurrences(self, passages: list[list[str]]) -> Occurrences:
        found: Occurrences = {}
        by_first_term = self.by_first_term
        for passage, terms in enumerate(passages):
            if by_first_term.keys().isdisjoint(terms):
                continue
            for at, term in enumerate(terms):
                if term in by_first_term:
                    for number, rest in by_first_term[term]:
                        if not rest or terms[at + 1 : at + 1 + len(rest)] == rest:
                            found.setdefault(number, {}).setdefault(passage, []).append(at)
        return found

    def __repr__(self) -> str:
        return f"<Query {self.text[:80]!r}>"


def _weight(keyword: Keyword, form: Form, total: Node, request: Request) -> Node:
    weights, label = request.settings.weights, keyword.word
    # An expansion is never rarer than the typed word, or it could outweigh it.
    passages = max(form.passages, keyword.forms[0].passages)
    factors: list[Node] = [Derived("rarity", "idf", (Node("passages", passages), total))]
    if keyword.kind != "word":
        factors.append(_KIND_WEIGHTS.get(keyword.kind) or Node("everyday word", weights.common))
    if keyword.is_frequent:
        factors.append(_FREQUENT)
    if keyword.context:
        factors.append(Node(f"from {keyword.context.name}", keyword.context.weight))
    if form.origin != TYPED:
        trust = {
            "alias": weights.alias,
            "typo": weights.typo,
            "related": weights.related,
            # Another spelling of a date is as sure as a word that is split or joined.
            "compound": weights.compound,
            "date": weights.compound,
            "property": weights.compound,
        }
        factors.append(Node(f"trust in {form.origin}", trust[form.origin]))
    if form is not keyword.forms[0]:
        label = f"{keyword.word} → {form.text}"
    return product(label, *factors)

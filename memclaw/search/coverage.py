"""How fully a memory or a fact answers a query, as a tree with a value from 0 to 1.

It starts from the share of the query's weight that stands together in one place. The factors
after that can raise it, so a coverage of 1 does not mean that every word is there.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from memclaw.language import language_of
from memclaw.search.expansion import Origin
from memclaw.search.query import Keyword, Query
from memclaw.search.relevance import Place
from memclaw.search.score import Hit, is_on_time
from memclaw.search.tree import ONE, Derived, Node, product

# How much of a keyword a match stands for, where that is not all of it.
_SHARES: Mapping[Origin | Place, Node] = {
    "alias": Node("as an alias", 0.7),
    "related": Node("as a related word", 0.3),
    "window": Node("next to the best passage", 0.75),
    "elsewhere": Node("far from the best passage", 0.4),
}
_BONUS_PER_PAIR, _MAX_PAIRS = Node("for each", 0.1), 2
_LONE_WORD = Node("only one rare word", 0.9)
# No passage repeats all of a long question, so between these lengths less and less is expected.
_SHORT_QUERY, _LONG_QUERY = Node("short query", 5), 20
_LENGTH_ALLOWANCE = Node("exponent", 0.45)
# A small store lacks most words, so until it has this many passages their absence says less.
_GROWN_STORE = Node("grown store", 300)
_ABSENCE_AT_FIRST, _ABSENCE_WITH_GROWTH = Node("at first", 0.4), Node("with growth", 0.6)
# An everyday word that stands in no more passages than this can be a plain question's subject.
_RARE_PASSAGES = 5
_MOST = Node("the most", 1.0)


# In which form and where each keyword, by its number, stands.
_Found = Mapping[int, tuple[Origin, Place]]


class Coverage(NamedTuple):
    tree: Node
    # The keywords, as typed, that stand nowhere in the memory, and how many others there are.
    missing: tuple[str, ...]
    held: int

    @property
    def value(self) -> float:
        return self.tree.value


def coverage_of_hit(hit: Hit, query: Query) -> Coverage:
    found = {m.clause.keyword: (m.clause.form.origin, m.place) for m in hit.matches}
    own = _best_coverage(query, found, is_on_time(hit.header, query), len(hit.body.nearby))
    if hit.replaces is None:
        return own
    inherited = product("of the memory that it replaces", coverage_of_hit(hit.replaces, query).tree)
    return own._replace(tree=Derived("coverage", "max", (own.tree, inherited)))


def coverage_of_fact(origins: Mapping[int, Origin], query: Query, *, on_time: bool) -> Coverage:
    """`origins` says in which form each keyword, by its number, was found."""
    return _best_coverage(
        query, {at: (origin, "centre") for at, origin in origins.items()}, on_time, 0
    )


def missing_words(query: Query, found: Collection[int], *, on_time: bool) -> tuple[str, ...]:
    return tuple(
        keyword.word
        for at, keyword in enumerate(query.own_keywords)
        if at not in found and keyword.kind != "part" and not (keyword.kind == "date" and on_time)
    )


def _best_coverage(query: Query, found: _Found, on_time: bool, pairs: int) -> Coverage:
    """A follow-up such as "what does it use?" is covered together with the prompt before it."""
    keywords = query.own_keywords
    own = _coverage(query, keywords, found, on_time, pairs)
    topical = [at for at, keyword in enumerate(keywords) if keyword.is_topical]
    # The conversation supplies a subject, but cannot stand in for the prompt's own.
    if own.value == _MOST.value or (topical and found.keys().isdisjoint(topical)):
        return own
    context = next((keyword.context for keyword in query.keywords if keyword.context), None)
    if context is None:
        return own
    keywords += tuple(keyword for keyword in query.keywords if keyword.context is context)
    joined = product(f"with {context.name}", _coverage(query, keywords, found, on_time, pairs).tree)
    return own._replace(tree=Derived("coverage", "max", (own.tree, joined)))


def _coverage(
    query: Query, keywords: tuple[Keyword, ...], found: _Found, on_time: bool, pairs: int
) -> Coverage:
    """`keywords` are the first of the query's."""
    found = {at: how for at, how in found.items() if at < len(keywords)}
    together = (keywords[at] for at, (_, place) in found.items() if place != "elsewhere")
    rare = sum(_is_rare(keyword, query) for keyword in together)
    factors: list[Node]
    if query.asks_only_when and on_time:
        factors = [Node("from the time asked for", 1.0)]
    elif query.is_smalltalk or not rare:
        factors = [Node("rare words that stand together", 0.0)]
    else:
        factors = [_share(query, keywords, found, on_time)]
        if len(keywords) > _SHORT_QUERY.value:
            counted = Node("keywords counted", min(len(keywords), _LONG_QUERY))
            length = Derived("length", "ratio", (counted, _SHORT_QUERY))
            factors.append(Derived("long query", "power", (length, _LENGTH_ALLOWANCE)))
        if pairs:
            counted = Node("pairs counted", min(pairs, _MAX_PAIRS))
            bonus = product("bonus", counted, _BONUS_PER_PAIR)
            factors.append(Derived("words side by side", "sum", (ONE, bonus)))
        if rare == 1 and len(found) < len(keywords):
            factors.append(_LONE_WORD)
    tree = product("coverage", *factors)
    if tree.value > _MOST.value:
        tree = Derived("coverage", "min", (product("before the cap", *factors), _MOST))
    held = sum(keywords[at].kind != "part" for at in found)
    return Coverage(tree, missing_words(query, found, on_time=on_time), held)


def _share(
    query: Query,
    keywords: tuple[Keyword, ...],
    found: _Found,
    on_time: bool,
) -> Node:
    held, asked = [], []
    for at, (keyword, weight) in enumerate(zip(keywords, query.weights, strict=False)):
        if at in found:
            shares = [_SHARES[how] for how in found[at] if how in _SHARES]
            held.append(product(weight.label, *weight.parts, *shares) if shares else weight)
            asked.append(weight)
        elif not (keyword.kind == "date" and on_time):
            absence = _absence(keyword, query)
            asked.append(product(f"{weight.label} (missing)", *weight.parts, *absence))
    parts = (Derived("held", "sum", held), Derived("asked", "sum", asked))
    return Derived("share of the query's weight", "ratio", parts)


def _is_rare(keyword: Keyword, query: Query) -> bool:
    is_scarce = keyword.forms[0].passages <= _RARE_PASSAGES
    return keyword.kind != "common" or (query.is_plain_question and is_scarce)


def _absence(keyword: Keyword, query: Query) -> tuple[Node, ...]:
    """The factor by which a missing keyword counts less, if it does."""
    # Another version, date or quotation is a real miss, however small the store.
    is_exact = keyword.kind in ("phrase", "date") or keyword.word[0].isdigit()
    if is_exact or query.totals.passages >= _GROWN_STORE.value:
        return ()
    grown = Derived("small store", "ratio", (Node("passages", query.totals.passages), _GROWN_STORE))
    if keyword.kind == "common" or keyword.word in language_of(query.text).smalltalk:
        return (grown,)
    growth = product("growth", _ABSENCE_WITH_GROWTH, grown)
    return (Derived("small store", "sum", (_ABSENCE_AT_FIRST, growth)),)

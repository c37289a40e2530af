"""Decides whether anything was found. The decision is a tree, and its value is what is acted on."""

from __future__ import annotations

from collections.abc import Sequence
from math import floor
from typing import Final, Literal

from memclaw.core.records import NamedTuple
from memclaw.index.protocol import IndexReader
from memclaw.search.corrections import blanked
from memclaw.search.coverage import Coverage, coverage_of_hit, missing_words
from memclaw.search.facts import FactMatch, name_in_task
from memclaw.search.query import Query
from memclaw.search.score import Hit, Via
from memclaw.search.tree import Derived, Node, product

VerdictName = Literal["found", "weak", "none"]
FOUND: Final = "found"
WEAK: Final = "weak"
NONE: Final = "none"
# The verdict looks no further down, so that asking for more results does not change it.
JUDGED = 5


class Graded(NamedTuple):
    """A hit with its tests of confidence: by its words, and by its meaning if vectors ran."""

    hit: Hit
    coverage: Coverage
    by_words: Node
    by_meaning: tuple[Node, ...]
    # The file that it quotes, or None if that has changed since it was indexed.
    text: str | None

    @property
    def is_confident(self) -> bool:
        return any(test.value for test in (self.by_words, *self.by_meaning))

    @property
    def via(self) -> Via:
        return "keyword" if self.hit.matches and self.by_words.value else self.hit.via


class Ground(NamedTuple):
    """One reason for which a query could be `found`. Its test has the value 1 or 0."""

    test: Node
    reason: str
    # Of grounds that fare alike, the one with the most of this is named.
    strength: float
    missing: tuple[str, ...]


class Verdict(NamedTuple):
    tree: Node
    reason: str
    # The words that the best answer lacks.
    missing: tuple[str, ...]
    grounds: tuple[Ground, ...]

    @property
    def name(self) -> VerdictName:
        return FOUND if self.tree.value else WEAK if self.grounds else NONE


def grade(hits: Sequence[Hit], query: Query, reader: IndexReader) -> list[Graded]:
    graded = []
    for number, hit in enumerate(hits, 1):
        coverage, chunk = coverage_of_hit(hit, query), hit.body.chunk
        similar = (one.similarity for one in (hit, hit.replaces) if one and one.similarity)
        by_meaning = tuple(
            at_least(f"result {number} by meaning", Node("cosine", s.cosine), s.needed)
            for s in similar
        )
        by_words = _is_covered(f"result {number}", coverage, query)
        text = reader.text(chunk.header.id)
        is_current = text is not None and chunk.stands_in(text)
        text = blanked(text or "", hit.corrected) if is_current else None
        graded.append(Graded(hit, coverage, by_words, by_meaning, text))
    return graded


def grounds_of(ranking: Sequence[Graded], facts: Sequence[FactMatch], query: Query) -> list[Ground]:
    judged = [(n, one) for n, one in enumerate(ranking[:JUDGED], 1) if one.text is not None]
    grounds = []
    for number, one in judged:
        subject = "the best result" if number == 1 else f"result {number}"
        reason = _reason(subject, one.coverage, query)
        if one.hit.title and one.hit.is_called and one.by_words.value:
            reason = f'{subject} is called "{one.hit.title.name}"'
        grounds.append(
            Ground(one.by_words, reason, one.coverage.value, judged[0][1].coverage.missing)
        )
    if facts:
        coverage = facts[0].coverage
        test, missing = _is_covered("a fact", coverage, query), facts[0].missing
        grounds.append(Ground(test, _reason("a fact", coverage, query), coverage.value, missing))
    if not grounds:
        return []
    best = max(grounds, key=lambda ground: ground.strength)
    if not best.test.value and (name := name_in_task(query, facts)):
        reason = f"the task names {name}, about whom there are facts"
        return [*grounds, Ground(Node(reason, 1.0), reason, 0.0, best.missing)]
    for test in (test for _, one in judged for test in one.by_meaning if not best.test.value):
        cosine, needed = (part.value for part in test.parts)
        reason = f"the best cosine is {_rounded_down(cosine)}; {needed:.2f} is needed"
        # Vectors ran because the words fell short, so they have the last word.
        grounds.append(Ground(test, reason, 1 + cosine, best.missing))
    return grounds


def judge(grounds: Sequence[Ground], query: Query) -> Verdict:
    """`found` if any ground holds, `weak` if there are grounds and none does, and else `none`."""
    if not grounds:
        tree: Node = product("found", Node("memories and facts that match", 0.0))
        reason, missing = _why_nothing(query), missing_words(query, (), on_time=False)
    else:
        tree = Derived("found", "max", [ground.test for ground in grounds])
        _, reason, _, missing = max(grounds, key=lambda one: (one.test.value, one.strength))
    if query.is_smalltalk and not any(title.closeness for title in query.titles):
        tree, reason = (
            product("found", Node("more than small talk", 0.0)),
            "the query is small talk",
        )
    return Verdict(tree, reason, missing, tuple(grounds))


def at_least(label: str, measure: Node, needed: float) -> Node:
    return Derived(label, "at least", (measure, Node("needed", needed)))


def _is_covered(label: str, coverage: Coverage, query: Query) -> Node:
    return at_least(label, coverage.tree, query.request.settings.retrieval.min_coverage)


def _reason(subject: str, coverage: Coverage, query: Query) -> str:
    needed = query.request.settings.retrieval.min_coverage
    if query.asks_only_when and coverage.value >= needed:
        return (
            "the latest work is known"
            if query.asks_for_latest
            else "there are memories from that time"
        )
    if not coverage.value:
        return (
            "no rare word of the query stands in one passage"
            if coverage.held
            else "no word matches"
        )
    return f"{subject} {coverage_in_words(coverage)}; {needed:.2f} is needed"


def coverage_in_words(coverage: Coverage) -> str:
    asked = coverage.held + len(coverage.missing)
    return (
        f"has {coverage.held} of {asked} keyword{'s' * (asked != 1)}, "
        f"and its coverage is {_rounded_down(coverage.value)}"
    )


def _rounded_down(value: float) -> str:
    """So that 0.499 does not read as enough for 0.50."""
    return f"{floor(value * 100 + 1e-9) / 100:.2f}"


def _why_nothing(query: Query) -> str:
    if not query.totals.chunks:
        return "there are no memories in view"
    if query.asks_only_when:
        return "no memory is from that time"
    if not query.keywords:
        return "the query has no word to search for"
    within = " within these dates" if query.request.period else ""
    return f"no memory{within} holds any of the keywords"

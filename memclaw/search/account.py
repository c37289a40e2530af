"""Tells a score and a verdict in a few plain lines, for the terminal and the web page alike.

Every number is read from the trees that decided. A label without wording here is told as it is,
so a new signal shows by itself.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import floor, fsum
from typing import Literal

from memclaw.core.records import NamedTuple
from memclaw.search.results import FOUND, NONE, WEAK, Match, Result, Retrieval
from memclaw.search.tree import Node

MAX_WORDS = 8
# The rarity of a word that over a third of all passages have.
_WIDESPREAD = 1.0

_OPENINGS = {FOUND: "Found.", WEAK: "Doubtful.", NONE: "Nothing found."}
_ORIGINS = {
    "alias": "an alias",
    "typo": "a likely typo",
    "related": "a related word",
    "compound": "split or joined",
    "property": "a property",
    "date": "the same date",
}
_PLACES = {
    "tags": "in the tags",
    "summary": "in the title",
    "title": "in the title",
    "file name": "in a file's name",
    "heading": "in the heading above",
    "table header": "in a column's name",
    "parent item": "in the list item above",
    "introduction": "in the line that introduces it",
}
_FACTORS = {
    "recency": "it is recent",
    "frequency": "it has been used before",
    "substance": "a brief piece of work counts for less than a long one",
    "same branch": "the work was on this git branch",
    "the file's own weight": "its file gives it this weight",
    "to this store's scale": "a team's score is brought to this store's scale",
    "its successor is a repeat": "the memory that replaces it repeats a better result",
}
_OPENED_BY = {
    "type ": "its type is ",
    "superseded by ": "it is replaced by ",
    "repeats ": "it repeats ",
    "earlier than ": "it is changed by something later in ",
    "conflict copy of ": "it is a conflict copy of ",
    "is called ": "it is called ",
    "has the property ": "it has the property ",
    "a template": "it is a template",
    "in the trash": "it is in the trash",
    "an empty note": "it is an empty note",
    "in the time asked for": "it is from the time asked for",
    "the latest work": "it is among the latest work",
    "shares ": "it shares ",
    "of the memory that it replaces": "it replaces a memory that fits",
    "rare words that stand together": "no telling word of the query stands in its best passage",
    "from the time asked for": "it is from the time asked for",
    "about the user, with every keyword": "it is about you and has every word",
    "the only memory about ": "it is the only memory about ",
    "not about ": "it is not about ",
    "only one rare word": "only one telling word matches",
}
_IN_PART = {
    "as an alias": "only by an alias",
    "as a related word": "only by a related word",
    "next to the best passage": "only beside the quoted passage",
    "far from the best passage": "only far from the quoted passage",
    "without its neighbours": "only without its neighbours",
}
_MISSING = " (missing)"


class Step(NamedTuple):
    """Points that are added, a factor, or a score that takes the place of all before it."""

    sign: Literal["+", "×", "="]
    value: float
    text: str

    @property
    def shown(self) -> str:
        """Such as "+4.10" or "×0.50"."""
        return f"{self.sign}{self.value:.2f}"


class Account(NamedTuple):
    """Why the verdict is what it is, and how the query was read, in whole sentences."""

    opening: str
    reasons: tuple[str, ...]
    reading: tuple[str, ...]


def score_steps(result: Result) -> list[Step]:
    """Carried out in order they give the score, but for factors that would read as ×1.00."""
    return list(_steps(result.explanation, {match.word: match for match in result.matches}))


def _steps(node: Node, matches: dict[str, Match]) -> Iterator[Step]:
    if node.label == "relevance":
        yield from _points(node.parts, matches)
    elif node.label != "score" or not node.parts:
        yield Step("+", node.value, _point_text(node, matches))
    elif node.op == "product":
        yield from _steps(node.parts[0], matches)
        yield from _factors(node.parts[1:])
    else:
        own, other = node.parts
        yield from _steps(own, matches)
        if node.value != own.value:
            yield Step("=", node.value, _takeover(other, is_ceiling=node.op == "min"))


def _points(parts: Sequence[Node], matches: dict[str, Match]) -> Iterator[Step]:
    pairs = [part for part in parts if " near " in part.label and not _fields_of(part)]
    words = sorted((p for p in parts if p.value and p not in pairs), key=lambda p: -p.value)
    shown = MAX_WORDS if len(words) <= MAX_WORDS else MAX_WORDS - 1
    yield from (Step("+", part.value, _point_text(part, matches)) for part in words[:shown])
    if rest := words[shown:]:
        names = _quoted(part.label.partition(" → ")[0] for part in rest)
        yield Step("+", fsum(part.value for part in rest), f"{len(rest)} more words: {names}")
    if pairs:
        names = _quoted(pair.label.replace(" near ", " ") for pair in pairs)
        yield Step("+", fsum(p.value for p in pairs), f"side by side, as in the query: {names}")


def _fields_of(word: Node) -> Sequence[Node]:
    return next((part.parts for part in word.parts if part.label == "fields"), ())


def _point_text(node: Node, matches: dict[str, Match]) -> str:
    if node.op == "max":
        node = max(node.parts, key=lambda form: form.value)
    if node.label.startswith("meaning, by "):
        return f"close in meaning, by the model {node.label.removeprefix('meaning, by ')}"
    if not (fields := _fields_of(node)):
        return _worded(node.label)
    word, _, form = node.label.partition(" → ")
    factors = {part.label: part.value for part in node.parts}
    origin = next((one[9:] for one in factors if one.startswith("trust in ")), "typed")
    # The tree has a repaired word's stem, and the match its spelling.
    match = matches.get(word)
    spelt = match.matched if match and match.origin == origin else form or word
    text = f'"{spelt}" {_places(fields)}'
    if origin != "typed":
        text += f', for "{word}" ({_ORIGINS.get(origin, origin)})'
    elif "everyday word" in factors:
        text += " (an everyday word)"
    elif factors.get("rarity", _WIDESPREAD) < _WIDESPREAD:
        text += " (many memories have it)"
    return text


def _places(fields: Sequence[Node]) -> str:
    labels = [field.label for field in fields]
    places = list(dict.fromkeys(_PLACES[label] for label in labels if label in _PLACES))
    if line := next((label for label in labels if label.startswith("line ")), None):
        places.append("at " + line.replace(" by assistant", ", in the assistant's words"))
    elif around := next((label for label in labels if label.startswith("around ")), None):
        places.append(around)
    elif "whole text" in labels:
        places.append("elsewhere in the text")
    return _listed(places or labels)


def _factors(factors: Sequence[Node]) -> Iterator[Step]:
    flat = [part for one in factors for part in (one.parts if one.label == "salience" else [one])]
    for factor in flat:
        if round(factor.value, 2) != 1:
            yield Step("×", factor.value, _factor_text(factor))


def _factor_text(factor: Node) -> str:
    if factor.label == "activity":
        felt = [part for part in factor.parts[1:] if abs(part.value) >= 0.005]
        return _listed([_activity_text(part) for part in felt or factor.parts[1:2]])
    if factor.label.startswith("date: "):
        phrase, days = factor.label.removeprefix("date: "), factor.parts[1].parts[1].value
        off = f"{days:g} day{'s' * (days != 1)} away from" if days else "from"
        return f'it is {off} "{phrase}"'
    return _FACTORS.get(factor.label) or _worded(factor.label)


def _activity_text(part: Node) -> str:
    if part.label == "doubt":
        return f"its file states a confidence of {1 - part.parts[1].value:.0%}"
    return _FACTORS.get(part.label, part.label)


def _takeover(other: Node, *, is_ceiling: bool) -> str:
    name = other.label.partition(" of ")[2]
    if is_ceiling:
        return f"it may score no more than {name}, which is later"
    reasons = [_worded(part.label) for part in other.parts[1:]]
    if not reasons:
        return f"it stands in for {name}, and takes its score"
    return f"it takes the lead, because {'; '.join(reversed(reasons))}"


def account_of(retrieval: Retrieval) -> Account:
    reasons = [*_verdict_reasons(retrieval), *_absences(retrieval)]
    return Account(_OPENINGS[retrieval.verdict], tuple(reasons), tuple(_reading(retrieval)))


def _verdict_reasons(retrieval: Retrieval) -> Iterator[str]:
    tree, grounds = retrieval.verdict_explanation, retrieval.judgement.grounds
    # The test that the verdict's own reason speaks of.
    tests = [one.test for one in grounds if one.reason == retrieval.reason]
    test = next((one for one in tests if one in tree.parts and one.value == tree.value), None)
    if test is not None and test.label == "on the team server":
        theirs = [one for one in test.parts[0].parts if one.op == "at least"]
        best = max(theirs, key=lambda one: (one.value, one.parts[0].value), default=None)
        yield from _test_reasons(best, "the team's ") if best else [_sentence(retrieval.reason)]
    elif test is not None and test.op == "at least" and not retrieval.analysis.asks_for_latest:
        yield from _test_reasons(test)
    else:
        yield _sentence(retrieval.reason.replace("keywords", "words searched for"))


def _test_reasons(test: Node, whose: str = "") -> Iterator[str]:
    measure, needed = test.parts
    subject = whose + test.label.removesuffix(" by meaning")
    # Rounded down, so that 49.9 does not read as enough for 50.
    reached = f"{floor(measure.value * 100 + 1e-9)}%"
    how = "is close in meaning to" if measure.label == "cosine" else "fits"
    yield _sentence(
        f"{subject} {how} the query by {reached}, {'and' if test.value else 'but'} "
        f"{needed.value:.0%} is needed"
    )
    if measure.label != "cosine":
        yield from map(_sentence, _fit_reasons(measure))


def _fit_reasons(node: Node) -> Iterator[str]:
    """Follows the parts of a coverage that gave it its value."""
    if node.op in ("max", "min"):
        best = max(node.parts, key=lambda part: part.value) if node.op == "max" else node.parts[0]
        yield from _fit_reasons(best)
    elif node.op == "ratio" and node.label.startswith("share of "):
        yield from _word_reasons(*node.parts)
    elif node.label == "a name is missing":
        yield "a missing name counts against it"
    elif node.label == "of the memory that it replaces":
        yield _worded(node.label)
    elif node.op in ("product", "power"):
        constants = ("weight", "exponent", "keywords counted")
        parts = (part for part in node.parts if part.label not in constants)
        yield from (reason for part in parts for reason in _fit_reasons(part))
    elif node.op is None:
        yield _worded(node.label)


def _word_reasons(held: Node, asked: Node) -> Iterator[str]:
    by_manner: dict[str, list[str]] = {}
    for word in sorted(held.parts, key=lambda part: -part.value):
        manners = [_IN_PART[part.label] for part in word.parts if part.label in _IN_PART]
        by_manner.setdefault(manners[-1] if manners else "", []).append(word.label)
    for manner in sorted(by_manner):
        yield f"it has {_quoted(by_manner[manner])} {manner}".rstrip()
    lacking = sorted((p for p in asked.parts if p.label.endswith(_MISSING)), key=lambda p: -p.value)
    if lacking:
        yield f"it lacks {_quoted(part.label.removesuffix(_MISSING) for part in lacking)}"


def _absences(retrieval: Retrieval) -> Iterator[str]:
    """For a miss, it matters whether a word is in no memory or only in others."""
    query = retrieval.analysis
    if retrieval.verdict != WEAK or any(result.author for result in retrieval.results):
        return
    lacking = [keyword for keyword in query.own_keywords if keyword.word in retrieval.missing]
    if unknown := [k.word for k in lacking if not any(form.passages for form in k.forms)]:
        yield f"No memory in view has {_quoted(unknown, 'or')}."


def _reading(retrieval: Retrieval) -> Iterator[str]:
    if retrieval.keywords:
        skipped = [one.word for one in retrieval.dropped if one.reason == "stop word"]
        common = f" Too common to search for: {_quoted(skipped)}." * bool(skipped)
        yield f"Searched for {_quoted(retrieval.keywords)}.{common}"
    if dates := retrieval.dates:
        days = f"{dates.first} to {dates.last}" if dates.first != dates.last else dates.first
        yield f'Took "{dates.phrase}" to mean {days}.'
    if retrieval.fallback.ran:
        yield "Words found too little, so memories were also compared by meaning."


def _worded(label: str) -> str:
    start = next((start for start in _OPENED_BY if label.startswith(start)), "")
    return _OPENED_BY.get(start, "") + label.removeprefix(start)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _quoted(words: Iterable[str], last: str = "and") -> str:
    names = [f'"{word}"' for word in dict.fromkeys(words)]
    if len(names) > MAX_WORDS + 1:
        names[MAX_WORDS:] = [f"{len(names) - MAX_WORDS} more"]
    return _listed(names, last)


def _listed(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)

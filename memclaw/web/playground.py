"""The search page: a query, its trace, each score, weights to try, and why-not."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import Any, NamedTuple

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse

from memclaw.context.injections import length_if_cut
from memclaw.core.errors import InvalidValueError, NotFoundError
from memclaw.core.settings import LIMITS, Weights, camel_case
from memclaw.language.analyzer import locate_terms
from memclaw.library.titles import AmbiguousTitleError
from memclaw.search.query import Keyword
from memclaw.search.results import Quote
from memclaw.search.tree import Node
from memclaw.web.api import BackendFor, status_of
from memclaw.web.home import home_page
from memclaw.web.local_backend import LocalBackend
from memclaw.web.prompt_records import as_seen_by, record_called, time_of, verdict_and_reason
from memclaw.web.templating import render
from memclaw.web.weight_labels import GROUPS

MAX_SHOWN = 50
_WEIGHT_PREFIX = "w."

# The classes k0 to k5 of the style sheet.
COLOURS = 6
OTHER, BOOST = "other", "boost"


def add_playground(
    app: FastAPI, backend_for: BackendFor, configured: Weights, local: LocalBackend | None
) -> None:
    in_force = {camel_case(name): value for name, value in configured._asdict().items()}
    highest = {name: LIMITS.get(f"weights.{name}", LIMITS["weights"])[1] for name in in_force}

    @app.get("/")
    def search(
        request: Request, q: str = "", limit: str = "", why: str = "", injection: str = ""
    ) -> HTMLResponse:
        backend = backend_for(request)
        if "q" not in request.query_params:
            return home_page(request, backend, local)
        typed = {
            name.removeprefix(_WEIGHT_PREFIX): value
            for name, value in request.query_params.items()
            if name.startswith(_WEIGHT_PREFIX) and value.strip()
        }
        page: dict[str, Any] = dict.fromkeys(
            ("retrieval", "diagnosis", "problem", "palette", "replayed", "namesakes")
        )
        status, searched = 200, backend
        try:
            if injection and local:
                record = record_called(local, injection)
                page["replayed"] = {
                    **record,
                    "when": time_of(local, record["at"]),
                    "reason": verdict_and_reason(record)[1],
                    "is_cut": bool(length_if_cut(record)),
                }
                searched = as_seen_by(local, record)
            if q.strip():
                weights, count = _numbers(typed) or None, _limit(limit)
                retrieval = searched.retrieve(q, limit=count, weights=weights)
                page |= {"retrieval": retrieval, "palette": Palette(retrieval.analysis.keywords)}
                if name := why.strip():
                    page["diagnosis"] = searched.why_not(q, name, limit=count, weights=weights)
        except AmbiguousTitleError as error:
            page["problem"] = "Several memories have that title. Choose one."
            page["namesakes"] = error.candidates[:MAX_SHOWN]
        except (InvalidValueError, NotFoundError) as error:
            page["problem"], status = str(error), status_of(error)
        return render(
            request,
            "search",
            status,
            store=backend.title,
            form={"q": q, "limit": limit, "why": why, "weights": typed},
            parameters={"q": q, "why": why, "limit": limit, "injection": injection}
            | {_WEIGHT_PREFIX + name: value for name, value in typed.items()},
            weights={"groups": GROUPS, "in_force": in_force, "highest": highest},
            max_shown=MAX_SHOWN,
            starters=[] if q.strip() else [clue.name for clue in backend.clues()[:12]],
            **page,
        )


def _numbers(typed: Mapping[str, str]) -> dict[str, float]:
    weights = {}
    for name, text in typed.items():
        try:
            weights[name] = float(text)
        except ValueError:
            raise InvalidValueError(f"Weight {name} is {text!r}; use a number.") from None
    Weights().overridden(weights)
    return weights


def _limit(text: str) -> int | None:
    if text and text not in map(str, range(1, MAX_SHOWN + 1)):
        raise InvalidValueError(f"The number of results is {text[:20]!r}; use 1 to {MAX_SHOWN}.")
    return int(text) if text else None


class Segment(NamedTuple):
    """The values of a bar add up to its score. `start` and `width` are percentages."""

    label: str
    value: float
    colour: str
    start: float
    width: float


class ColouredText(NamedTuple):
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

    def marked(self, text: str) -> list[ColouredText]:
        return _pieces(text, self._matches(text))

    def quoted(self, quote: Quote) -> list[ColouredText]:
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


def _pieces(text: str, spans: Sequence[tuple[int, int, str]]) -> list[ColouredText]:
    pieces, at = [], 0
    for start, end, colour in sorted(spans):
        if (start := max(start, at)) < end:
            pieces += [ColouredText(text[at:start]), ColouredText(text[start:end], colour)]
            at = end
    return [piece for piece in (*pieces, ColouredText(text[at:])) if piece.text]

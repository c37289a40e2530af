"""Answers a question in the exact words of memory, or says that memory does not hold it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from memclaw.analysis.terms import terms_in
from memclaw.core.errors import ProviderError
from memclaw.core.notes import ASSISTANT, Fact
from memclaw.core.scopes import View
from memclaw.learning.answer_prose import Prose, write_prose
from memclaw.learning.citations import FACT, REPLY, Citation, Citer
from memclaw.learning.later_changes import Change, ChangeFinder
from memclaw.providers.chat import ChatModel
from memclaw.recall.library import Library
from memclaw.recall.results import FOUND, Retrieval
from memclaw.recall.search import Request

# More are searched than quoted, for a model to choose from and to find later changes among.
SEARCHED_RESULTS = 12
QUOTED_RESULTS = 3
QUOTED_FACTS = 5


class Answer(NamedTuple):
    question: str
    verdict: str
    answer: str | None = None
    citations: tuple[Citation, ...] = ()
    later: tuple[Change, ...] = ()
    missing: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # The model that wrote `answer`; without one, `answer` is quoted.
    written_by: str | None = None
    usage: dict[str, int] | None = None

    @property
    def note(self) -> str:
        """Why there is no answer, or whether anything later changes it."""
        if self.answer is None:
            missing = f" Missing: {', '.join(self.missing[:12])}." if self.missing else ""
            return f"Memory does not hold the answer.{missing}"
        if any(change.earlier == self.citations[0] for change in self.later):
            return "Something later changes this."
        if self.later:
            return "Nothing later was found for the first citation, but another is outdated."
        return "Nothing later was found that changes this."

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "citations": [citation.to_dict() for citation in self.citations],
            "later": [change.to_dict() for change in self.later],
            "missing": list(self.missing),
            "warnings": list(self.warnings),
            "note": self.note,
        }


def answer(library: Library, view: View, request: Request) -> Answer:
    retrieval = library.retrieve(request._replace(limit=SEARCHED_RESULTS), view, sweep_on_miss=True)
    outcome = Answer(
        request.text, retrieval.verdict, missing=retrieval.missing, warnings=retrieval.warnings
    )
    citer = Citer(library, view, request)
    groups = _best_evidence(retrieval, citer) if retrieval.verdict == FOUND else []
    if not groups:
        return outcome
    finder, cited = ChangeFinder(citer, retrieval), _distinct(groups)
    text = _in_quotes(groups[0], finder)
    if model := ChatModel.of(request.settings.llm):
        changes = [change.later for change in map(finder.of, cited) if change]
        passages = _distinct([*groups, changes, *map(citer.of_result, retrieval.results)])
        prose, warnings = _try_prose(model, request, passages, citer)
        outcome = outcome._replace(usage=model.usage, warnings=(*outcome.warnings, *warnings))
        if prose:
            text, cited = prose.text, prose.citations
            outcome = outcome._replace(written_by=model.identity)
    later = tuple(filter(None, map(finder.of, cited)))
    return outcome._replace(answer=text, citations=tuple(cited), later=later)


def _best_evidence(retrieval: Retrieval, citer: Citer) -> list[list[Citation]]:
    """Each group is one statement: a quote with its reply, or a fact with its source."""
    confident = [result for result in retrieval.results if result.confident]
    quotes = [citer.of_result(result) for result in confident[:QUOTED_RESULTS]]
    facts = list(filter(None, map(citer.of_fact, retrieval.facts[:QUOTED_FACTS])))
    if not quotes:
        return facts
    # Naming an entity brings up all its facts, also those that have nothing to do with the rest.
    keywords = retrieval.analysis.keywords
    topical = {at for at, keyword in enumerate(keywords) if keyword.is_topical}

    def keywords_in(group: list[Citation]) -> set[int]:
        terms = set(terms_in(" ".join(f"{c.speaker} {c.about} {c.text}" for c in group)))
        return {at for at, k in enumerate(keywords) if any(terms >= set(f.terms) for f in k.forms)}

    needed = max(1, len(keywords_in(quotes[0]) & topical))
    facts = [group for group in facts if len(keywords_in(group) & topical) >= needed]
    if not facts:
        return quotes
    answered = list(map(keywords_in, facts))

    def is_aside(group: list[Citation]) -> bool:
        """It holds only a part of the keywords that some fact holds."""
        own = keywords_in(group)
        return any(own < other for other in answered)

    stated = retrieval.facts[:QUOTED_FACTS]
    versions = [version for fact in stated for version in (fact, *citer.versions_of(fact))]
    return [group for group in facts if not is_aside(group)] + [
        _cut_to_statements(group, versions)
        for group in quotes
        if not is_aside(group) and not _echoes(group[-1], stated)
    ]


def _echoes(cited: Citation, facts: Iterable[Fact]) -> bool:
    terms = set(terms_in(cited.text))
    return cited.speaker == ASSISTANT and any(terms.issuperset(terms_in(f.value)) for f in facts)


def _cut_to_statements(group: list[Citation], facts: Iterable[Fact]) -> list[Citation]:
    """Of a passage that facts were learnt from, only their sentences."""
    held = (group[0].holding(fact.quote) for fact in facts if fact.quote)
    return list(filter(None, held)) or group


def _distinct(groups: Iterable[Iterable[Citation]]) -> list[Citation]:
    kept: list[Citation] = []
    for cited in (cited for group in groups for cited in group):
        if not any(cited.place == other.place and cited.text in other.text for other in kept):
            kept.append(cited)
    return kept


def _in_quotes(group: list[Citation], finder: ChangeFinder) -> str:
    said = [group[0], *(cited for cited in group if cited.kind == REPLY)]
    # A fact that was learnt from someone's words is answered in those words.
    lines = list(map(_attributed, group[1:] if group[0].kind == FACT and group[1:] else said))
    if change := next(filter(None, map(finder.of, said)), None):
        lines.append(f"Later: {_attributed(change.later)}")
    return "\n".join(lines)


def _attributed(cited: Citation) -> str:
    text = " ".join(cited.text.split())
    if cited.kind == FACT:
        return f"{cited.about}: {text.partition(': ')[2] or text} ({cited.when:%Y-%m-%d})"
    return f'"{text}" ({cited.label})'


def _try_prose(
    model: ChatModel, request: Request, passages: list[Citation], citer: Citer
) -> tuple[Prose | None, list[str]]:
    instead = "The best quotes are shown instead."
    try:
        prose = write_prose(model, request, passages, citer)
    except ProviderError as error:
        return None, [f"{error} {instead}"]
    if not prose.text:
        return None, [f"{model.identity} saw no answer in the passages. {instead}"]
    if not prose.citations:
        return None, [f"{model.identity} cited nothing that stands in the files. {instead}"]
    dropped = f"Citations by {model.identity} that are not in the files: {prose.dropped}, dropped."
    return prose, [dropped] * bool(prose.dropped)

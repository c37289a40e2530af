"""Answers a question in the exact words of memory, or says that memory does not hold it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from memclaw.answers.changes import Change, ChangeFinder
from memclaw.answers.citations import FACT, REPLY, Citation, Citer
from memclaw.answers.evidence import Statement, best_evidence, keywords_found
from memclaw.answers.llm import write_prose
from memclaw.answers.question_words import QuestionWords
from memclaw.core.errors import ProviderError
from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.providers.llm import ChatModel
from memclaw.search.pipeline import Request
from memclaw.search.results import FOUND, WEAK, Result, Retrieval

# More are searched than quoted, for a model to choose from and to find later changes among.
SEARCHED_RESULTS = 12
_MAX_NAMED_WORDS = 12


class Answer(NamedTuple):
    question: str
    verdict: str
    answer: str | None = None
    citations: tuple[Citation, ...] = ()
    later: tuple[Change, ...] = ()
    # Whether one of `later` concerns the answer itself, not just a further citation.
    outdated: bool = False
    missing: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # The model that wrote `answer`; without one, `answer` is quoted.
    written_by: str | None = None
    usage: dict[str, int] | None = None

    @property
    def is_doubtful(self) -> bool:
        """Only a model can tell whether the quotes say the missing words in another way."""
        return bool(self.missing) and not self.written_by

    @property
    def note(self) -> str:
        """Why there is no answer, or whether anything later changes it."""
        missing = f" Missing: {', '.join(self.missing[:_MAX_NAMED_WORDS])}." * bool(self.missing)
        if self.answer is None:
            return f"Memory does not hold the answer.{missing}"
        if self.outdated:
            verb = "changes" if self.later[0].is_recorded else "seems to change"
            later = f"Something later {verb} this."
        elif self.later:
            later = "Nothing later was found that changes this, but another citation is outdated."
        else:
            later = "Nothing later was found that changes this."
        return f"This may not be the answer.{missing} {later}" if self.is_doubtful else later

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "citations": [citation.to_dict() for citation in self.citations],
            "later": [change.to_dict() for change in self.later],
            "missing": list(self.missing),
            "warnings": list(self.warnings),
            "note": self.note,
        }


def answer(library: Library, view: View, request: Request) -> Answer:
    request = request._replace(limit=SEARCHED_RESULTS)
    retrieval = library.retrieve(request, view, sweep_on_miss=True)
    unanswered = Answer(
        request.text,
        WEAK if retrieval.verdict == FOUND else retrieval.verdict,
        missing=retrieval.missing,
        warnings=retrieval.warnings,
    )
    citer, words = Citer(library, view, request), QuestionWords(retrieval.analysis)
    evidence = best_evidence(retrieval, words, citer) if retrieval.verdict == FOUND else []
    if not evidence:
        return unanswered
    lacking = words.topical - _keywords_behind(evidence[0], retrieval, words)
    asked = words.property_asked()
    if asked & lacking and not any(asked & words.held_by(*statement) for statement in evidence):
        return unanswered._replace(missing=words.spelt(lacking))

    @cache
    def search(text: str) -> Sequence[Result]:
        return library.retrieve(_by_keywords(request, text), view).results

    finder, cited = ChangeFinder(citer, retrieval, words, search), _distinct(evidence)
    change = next(filter(None, map(finder.of, evidence[0])), None)
    quoted = unanswered._replace(
        verdict=FOUND,
        answer=_in_quotes(evidence[0], change, words),
        citations=tuple(cited),
        later=tuple(filter(None, map(finder.of, cited))),
        outdated=change is not None,
        missing=words.spelt(lacking),
    )
    if not (model := ChatModel.of(request.settings.llm)):
        return quoted
    changes = [change.later for change in quoted.later]
    passages = _distinct([cited, changes, *map(citer.of_result, retrieval.results)])
    written = _in_prose(quoted, model, request, passages, citer, finder)
    return written._replace(usage=model.usage)


def _keywords_behind(statement: Statement, retrieval: Retrieval, words: QuestionWords) -> set[int]:
    held = words.held_by(*statement)
    for result in retrieval.results:
        if result.id == statement[0].id:
            # What was found by its meaning needs none of the words.
            held |= words.topical if result.via == "vector" else keywords_found(result, words)
    return held


def _by_keywords(request: Request, text: str) -> Request:
    retrieval = request.settings.retrieval._replace(fallback="none")
    return request._replace(text=text, settings=request.settings._replace(retrieval=retrieval))


def _distinct(groups: Iterable[Iterable[Citation]]) -> list[Citation]:
    kept: list[Citation] = []
    for cited in (cited for group in groups for cited in group):
        if not any(cited.place == other.place and cited.text in other.text for other in kept):
            kept.append(cited)
    return kept


def _in_quotes(statement: Statement, change: Change | None, words: QuestionWords) -> str:
    first, *rest = statement
    if first.kind == FACT:
        # A fact that was learnt from someone's words is answered in those words.
        said = rest or [first]
    else:
        said = [words.gist_of(first)]
        if "?" in said[0].text or "？" in said[0].text:
            said += [cited for cited in rest if cited.kind == REPLY]
    later = [f"Later: {_attributed(change.later)}"] if change else []
    return "\n".join([*map(_attributed, said), *later])


def _attributed(cited: Citation) -> str:
    text = cited.shown
    if cited.kind == FACT:
        return f"{cited.about}: {text.partition(': ')[2] or text} ({cited.when:%Y-%m-%d})"
    return f"{text}\n({cited.label})" if cited.is_block else f'"{text}" ({cited.label})'


def _in_prose(
    quoted: Answer,
    model: ChatModel,
    request: Request,
    passages: list[Citation],
    citer: Citer,
    finder: ChangeFinder,
) -> Answer:
    def with_warning(outcome: Answer, warning: str) -> Answer:
        return outcome._replace(warnings=(*outcome.warnings, warning))

    instead = "The best quotes are shown instead."
    try:
        prose = write_prose(model, request, passages, citer)
    except ProviderError as error:
        return with_warning(quoted, f"{error} {instead}")
    if not prose.text and quoted.missing:
        return Answer(quoted.question, WEAK, missing=quoted.missing, warnings=quoted.warnings)
    if not prose.text:
        return with_warning(quoted, f"{model.identity} saw no answer in the passages. {instead}")
    if not prose.citations:
        problem = "cited nothing that stands in the files"
        return with_warning(quoted, f"{model.identity} {problem}. {instead}")
    # A model may cite no more than "5544", and only the passage says what that is.
    later = tuple(
        change._replace(earlier=cited)
        for cited, passage in prose.citations.items()
        if (change := finder.of(passage))
    )
    citations = tuple(prose.citations)
    written = quoted._replace(
        answer=prose.text,
        citations=citations,
        later=later,
        outdated=any(change.earlier == citations[0] for change in later),
        written_by=model.identity,
    )
    dropped = f"Citations by {model.identity} that are not in the files: {prose.dropped}, dropped."
    return with_warning(written, dropped) if prose.dropped else written

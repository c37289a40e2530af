"""Looks for what changed a cited statement afterwards."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from memclaw.analysis.terms import is_common, terms_in
from memclaw.core.notes import ASSISTANT, Fact
from memclaw.learning.citations import FACT, Citation, Citer
from memclaw.recall.results import Retrieval
from memclaw.store.notes import parse_source

SUCCESSOR, NEWER_FACT, STATED_CHANGE = "successor", "newer fact", "stated change"

_SENTENCE = re.compile(r"\S(?:.*?[.!?](?=\s|\Z)|.*)")
_CHANGE = re.compile(
    r"\b(?:no longer|any ?more|from now on|instead|(?:is|are|we|I) now|now (?:\w+s|on|at|in)"
    r"|moved|switched|changed|migrated|renamed|replaced|rescheduled|postponed|cancell?ed|reverted"
    r"|relocated|upgraded|downgraded|pushed (?:back|to)|stopped|dropped|quit|correction)\b",
    re.IGNORECASE,
)
_UNSURE = re.compile(
    r"\?|\b(?:if|whether|maybe|perhaps|might|could|should|would|consider\w*)\b"
    r"|(?:n['’]t|\bnot|\bnever|\bnothing)(?: \w+)? (?:mov|switch|chang|migrat|cancel)\w*ed\b",
    re.IGNORECASE,
)


class Change(NamedTuple):
    kind: str
    earlier: Citation
    later: Citation

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "changes": self.earlier.place, "citation": self.later.to_dict()}


class ChangeFinder:
    def __init__(self, citer: Citer, retrieval: Retrieval) -> None:
        self._citer, self._retrieval = citer, retrieval
        self._results = {result.id: result for result in retrieval.results}
        # For each keyword of the question, the terms that can stand for it.
        self._subjects = [
            [set(form.terms) for form in keyword.forms if form.origin != "related"]
            for keyword in retrieval.analysis.keywords
            if keyword.is_topical
        ]
        self._fact_versions = [[fact, *citer.versions_of(fact)] for fact in retrieval.facts]
        self._stated = list(self._stated_changes())

    def of(self, cited: Citation) -> Change | None:
        """The latest change, if there is one."""
        if successor := self._successor(cited.id):
            return Change(SUCCESSOR, cited, successor)
        if newer := self._newer_fact(cited):
            return Change(NEWER_FACT, cited, newer)
        subject = self._subject_of(cited)
        stated = [
            later
            for later, shared, is_best in self._stated
            if _is_after(later, cited)
            and not _only_repeats(later, cited)
            and not _only_carries_out(later, cited)
            # One word of two is enough only where the search itself is confident of the passage.
            and 2 * len(shared & subject) >= max(2, len(subject) + (not is_best))
        ]
        return Change(STATED_CHANGE, cited, max(stated, key=_order)) if stated else None

    def _successor(self, id: str) -> Citation | None:
        chain = [id]
        while (result := self._results.get(chain[-1])) and result.superseded_by:
            if result.superseded_by in chain:
                break
            chain.append(result.superseded_by)
        if len(chain) == 1:
            return None
        if last := self._results.get(chain[-1]):
            return self._citer.of_result(last)[-1]
        return self._citer.opening_of(chain[-1])

    def _newer_fact(self, cited: Citation) -> Citation | None:
        """For an ended fact, or the words it was learnt from: its latest value, else its end."""
        for versions in self._fact_versions:
            if any(fact.until and _rests_on(fact, cited) for fact in versions):
                latest = max(versions, key=lambda fact: (not fact.until, fact.until or ""))
                if _rests_on(latest, cited):
                    return self._citer.end_of(latest)
                return next(reversed(self._citer.of_fact(latest)), None)
        return None

    def _stated_changes(self) -> Iterator[tuple[Citation, set[int], bool]]:
        """A memory has one quote, so a change further down in its file is looked for too."""
        confident = [result for result in self._retrieval.results if result.confident]
        best = [cited for result in confident for cited in self._citer.of_result(result)]
        for quoted in {cited.path: cited for cited in best}.values():
            own = [cited.text for cited in best if cited.path == quoted.path]
            for passage in self._citer.passages_of(quoted):
                for sentence in _sentences_of_change(passage):
                    is_best = any(sentence.text in text for text in own)
                    yield sentence, self._subject_of(sentence), is_best

    def _subject_of(self, cited: Citation) -> set[int]:
        terms = set(terms_in(f"{cited.speaker} {cited.about} {cited.text}"))
        return {at for at, forms in enumerate(self._subjects) if any(f <= terms for f in forms)}


def _sentences_of_change(passage: Citation) -> Sequence[Citation]:
    sentences = _SENTENCE.finditer(passage.text) if _CHANGE.search(passage.text) else ()
    plain = (s for s in sentences if _CHANGE.search(s[0]) and not _UNSURE.search(s[0]))
    return [passage.narrowed(*sentence.span()) for sentence in plain]


def _order(cited: Citation) -> tuple[float, int]:
    return cited.when.timestamp(), cited.lines[0]


def _is_after(later: Citation, cited: Citation) -> bool:
    if cited.kind == FACT:  # only its day is known
        return later.when.date() > cited.when.date()
    return _order(later) > _order(cited) if later.path == cited.path else later.when > cited.when


def _only_repeats(later: Citation, cited: Citation) -> bool:
    """As when an assistant confirms the change that it has just been told of."""
    news = terms_in(_CHANGE.split(later.text, maxsplit=1)[-1])
    known = set(terms_in(cited.text))
    return bool(_CHANGE.search(cited.text)) and all(t in known or is_common(t) for t in news)


def _only_carries_out(later: Citation, cited: Citation) -> bool:
    """An assistant that reports on what it was just told does not overrule it."""
    is_reply = later.speaker == ASSISTANT != cited.speaker
    return is_reply and later.when - cited.when < timedelta(hours=1)


def _rests_on(fact: Fact, cited: Citation) -> bool:
    if cited.kind == FACT:
        return (fact.path, fact.line) == (cited.path, cited.lines[0])
    source = parse_source(fact.source or "")
    if source is None or not cited.path.endswith(f"/{source.log_name}"):
        return False
    # One line may hold several statements.
    if fact.quote and not cited.holding(fact.quote) and cited.text not in fact.quote:
        return False
    return any(map(source.covers, range(cited.lines[0], cited.lines[1] + 1)))

"""What changed a cited statement afterwards: by the store's records, or by the search's history."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal

from memclaw.answers.citations import FACT, Citation, Citer
from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.search.results import Retrieval
from memclaw.store.notes import parse_source

ChangeEvidence = Literal["successor", "newer fact", "stated change", "other value"]


class Change(NamedTuple):
    kind: ChangeEvidence
    earlier: Citation
    later: Citation

    @property
    def is_recorded(self) -> bool:
        """The store says so, whereas the other kinds are read from the wording."""
        return self.kind in ("successor", "newer fact")

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "changes": self.earlier.place, "citation": self.later.to_dict()}


class ChangeFinder:
    def __init__(self, citer: Citer, retrieval: Retrieval) -> None:
        self._citer, self._history = citer, retrieval.history
        self._results = {result.id: result for result in retrieval.results}
        self._fact_versions = [[fact, *citer.versions_of(fact)] for fact in retrieval.facts]
        # The statements of the history, oldest first.
        self.stated = [citer.of_said(said, retrieval) for said in self._history.statements]
        # The latest change of a citation, if there is one.
        self.of = cache(self._latest)

    def _latest(self, cited: Citation) -> Change | None:
        return self._recorded(cited) or self._worded(cited)

    def _recorded(self, cited: Citation) -> Change | None:
        if successor := self._successor(cited.id):
            return Change("successor", cited, successor)
        newer = self._newer_fact(cited)
        return Change("newer fact", cited, newer) if newer else None

    def _worded(self, cited: Citation) -> Change | None:
        kind = self._history.statements[-1].kind if self.stated else None
        if not kind or cited.overlaps(self.stated[-1]):
            return None
        is_earlier = any(map(cited.overlaps, self.stated[:-1]))
        return Change(kind, cited, self.stated[-1]) if is_earlier else None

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

"""Decides which hits are confident, and so whether anything was found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from memclaw.core.query import Query

# How much of a keyword an expansion stands for, where that is not all of it.
_SHARE_BY_ORIGIN = {"alias": 0.7, "related": 0.3}


class Judge:
    """Coverage is the share of the query's weight that stands together in one place."""

    def __init__(self, query: Query, masses: Sequence[float]) -> None:
        self._query, self._masses = query, masses

    def coverage(self, origins: Mapping[int, str], *, on_time: bool) -> float:
        """`origins` says in which form each keyword, by its number, was found."""
        keywords = self._query.keywords
        if self._query.asks_only_when and on_time:
            return 1.0
        telling = [at for at in origins if keywords[at].kind != "common"]
        if not telling or self._query.is_smalltalk:
            return 0.0
        covered = total = 0.0
        for at, keyword in enumerate(keywords):
            if at in origins:
                covered += self._masses[at] * _SHARE_BY_ORIGIN.get(origins[at], 1.0)
            elif keyword.kind == "date" and on_time:
                continue
            total += self._masses[at]
        return covered / total if total else 0.0

    def missing(self, found: Sequence[int], *, on_time: bool) -> tuple[str, ...]:
        return tuple(
            keyword.word
            for at, keyword in enumerate(self._query.keywords)
            if at not in found
            and keyword.kind != "part"
            and not (keyword.kind == "date" and on_time)
        )

"""Decides which hits are confident, and so whether anything was found."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from memclaw.language.wordlists import word_list
from memclaw.search.query import Keyword, Query
from memclaw.search.relevance import Found

# How much of a keyword an expansion stands for, where that is not all of it.
_SHARE_BY_ORIGIN = {"alias": 0.7, "related": 0.3}
# And a keyword that stands only next to the best paragraph, or elsewhere in the memory.
_SHARE_BY_PLACE = {"centre": 1.0, "window": 0.75, "elsewhere": 0.4}
_BONUS_PER_NEARBY_PAIR = 0.1
_LONE_WORD_FACTOR = 0.9
# No passage repeats all of a long question, so between these lengths less and less is expected.
_SHORT_QUERY, _LONG_QUERY = 5, 20
_LENGTH_ALLOWANCE = 0.45
# A small store lacks most words, so until it has this many passages their absence says less.
_GROWN_STORE = 300
# An everyday word that stands in no more passages than this can be a plain question's subject.
_RARE_PASSAGES = 5


class Judge:
    """Coverage is the share of the query's weight that stands together in one place."""

    def __init__(self, query: Query, masses: Sequence[float], passages: int) -> None:
        self._query, self._masses = query, masses
        self._grown = min(1.0, passages / _GROWN_STORE)

    def coverage(self, origins: Mapping[int, str], *, on_time: bool) -> float:
        """`origins` says in which form each keyword, by its number, was found."""
        shares = {at: _SHARE_BY_ORIGIN.get(origin, 1.0) for at, origin in origins.items()}
        return self._coverage(shares, origins, on_time, 0)

    def coverage_of(self, found: Sequence[Found], nearby_pairs: int, *, on_time: bool) -> float:
        shares = {
            f.sought.keyword: _SHARE_BY_ORIGIN.get(f.sought.form.origin, 1.0)
            * _SHARE_BY_PLACE[f.place]
            for f in found
        }
        together = [f.sought.keyword for f in found if f.place != "elsewhere"]
        return self._coverage(shares, together, on_time, nearby_pairs)

    def missing(self, found: Sequence[int], *, on_time: bool) -> tuple[str, ...]:
        return tuple(
            keyword.word
            for at, keyword in enumerate(self._query.keywords)
            if at not in found
            and keyword.kind != "part"
            and not (keyword.kind == "date" and on_time)
        )

    def _coverage(
        self, shares: Mapping[int, float], together: Collection[int], on_time: bool, pairs: int
    ) -> float:
        keywords = self._query.keywords
        if self._query.asks_only_when and on_time:
            return 1.0
        telling = sum(self._tells(keywords[at]) for at in together)
        if not telling or self._query.is_smalltalk:
            return 0.0
        covered = total = 0.0
        for at, keyword in enumerate(keywords):
            if at in shares:
                covered += self._masses[at] * shares[at]
                total += self._masses[at]
            elif not (keyword.kind == "date" and on_time):
                total += self._masses[at] * self._absence(keyword)
        coverage = covered / total if total else 0.0
        coverage *= max(1.0, min(len(keywords), _LONG_QUERY) / _SHORT_QUERY) ** _LENGTH_ALLOWANCE
        coverage *= 1 + _BONUS_PER_NEARBY_PAIR * min(pairs, 2)
        if telling == 1 and len(shares) < len(keywords):
            coverage *= _LONE_WORD_FACTOR
        return min(1.0, coverage)

    def _tells(self, keyword: Keyword) -> bool:
        is_rare = keyword.forms[0].passages <= _RARE_PASSAGES
        return keyword.kind != "common" or (self._query.is_plain_question and is_rare)

    def _absence(self, keyword: Keyword) -> float:
        """How much it says that a keyword is missing."""
        # Another version, date or quotation is a real miss, however small the store.
        if keyword.kind in ("phrase", "date") or keyword.word[0].isdigit():
            return 1.0
        is_light = keyword.kind == "common" or keyword.word in word_list("smalltalk")
        return self._grown if is_light else 0.4 + 0.6 * self._grown

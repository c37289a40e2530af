"""One query's way through the pipeline, on one state of an index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, NamedTuple

from memclaw.core.errors import ProviderError
from memclaw.core.model import Chunk, Header, TimeSpan, localize
from memclaw.core.settings import Settings
from memclaw.index.protocol import IndexReader
from memclaw.search.analysis import analyse_query
from memclaw.search.candidates import pick_candidates
from memclaw.search.expansion import AliasBook
from memclaw.search.facts import FactHit, find_facts, name_in_task
from memclaw.search.quotes import present
from memclaw.search.rank import Ranked, Ranker
from memclaw.search.results import FOUND, NONE, WEAK, Fallback, Result, Retrieval
from memclaw.search.verdict import Judge

if TYPE_CHECKING:
    from memclaw.search.vectors import Neighbourhood

# The verdict looks no further down, so that asking for more results does not change it.
JUDGED_RESULTS = 5


class Request(NamedTuple):
    text: str
    settings: Settings
    aliases: AliasBook
    now: datetime
    zone: tzinfo | None
    limit: int
    window: TimeSpan | None = None
    # Memories to leave out, such as the logs of the conversation that asks.
    skips: Callable[[Header], bool] | None = None
    # The weights that this query changes; `settings` has them applied.
    weights: Mapping[str, float] = {}


class Search:
    def __init__(self, reader: IndexReader, request: Request) -> None:
        self.reader, self.request = reader, request
        settings = request.settings
        today = localize(request.now, request.zone).date()
        self.query = analyse_query(
            request.text, reader, request.aliases, settings.weights, today=today, zone=request.zone
        )._replace(window=request.window)
        self.ranker = Ranker(reader, self.query, settings, request.now.timestamp())
        lookup = self.ranker.scorer.lookup
        self._judge = Judge(self.query, lookup.masses, reader.totals().passages)
        self._min_coverage = settings.retrieval.min_coverage
        count = max(settings.retrieval.candidates, 2 * request.limit)
        chunks = pick_candidates(reader, self.query, lookup.sought, settings.weights, count)
        self.scored = self.ranker.score([chunk for chunk in chunks if self._admits(chunk)])
        self.facts: list[FactHit] = []
        if reader.totals().entities:
            self.facts = find_facts(reader, self.query, lookup, self._judge, self._min_coverage)
        self.warnings: list[str] = []
        self.fallback: Fallback | None = None
        self._near: Neighbourhood | None = None
        # The files behind the answer, to be checked against the disk.
        self.cited: set[str] = {hit.fact.path for hit in self.facts}

    def ranking(self, also: Iterable[Chunk] = ()) -> list[Ranked]:
        """By keywords; under the threshold, blended with vectors."""
        scored = self.scored + self.ranker.score(list(also)) if also else self.scored
        limit, settings = max(self.request.limit, JUDGED_RESULTS), self.request.settings
        ranking = self.ranker.arrange(scored, limit)
        if self.fallback is None:
            self.fallback = self._fall_back(ranking)
        if self._near is None:
            return ranking
        from memclaw.search.vectors import blend_primary_first, blend_weighted

        if settings.retrieval.blend_strategy == "weighted":
            blended = blend_weighted(self.ranker, scored, self._near, settings.weights.vector)
            return self.ranker.arrange(blended, limit)
        # Doubtful keyword hits may take half of the places, or vectors would never get one.
        kept = [m for at, m in enumerate(ranking) if 2 * at < limit or self.is_confident(m)]
        return blend_primary_first(self.ranker, kept, self._near)

    def retrieval(self) -> Retrieval:
        results = tuple(filter(None, map(self.result, self.ranking()[: self.request.limit])))
        verdict, why, missing = self._decide(results, self.facts)
        assert self.fallback is not None
        return Retrieval(
            query=self.request.text,
            verdict=verdict,
            results=results,
            facts=tuple(hit.fact for hit in self.facts),
            missing=missing,
            fallback=self.fallback,
            warnings=tuple(self.warnings),
            analysis=self.query,
            reason=why,
            query_weight=sum(self.ranker.scorer.lookup.masses),
        )

    def is_confident(self, memory: Ranked) -> bool:
        if memory.likeness and memory.likeness.is_confident:
            return True
        inherits = memory.replaces is not None and self.is_confident(memory.replaces)
        return inherits or self.coverage(memory) >= self._min_coverage

    def _admits(self, chunk: Chunk) -> bool:
        return not (self.request.skips and self.request.skips(chunk.header))

    def _fall_back(self, ranking: list[Ranked]) -> Fallback:
        settings = self.request.settings
        threshold = settings.retrieval.min_primary_results
        confident = sum(map(self.is_confident, ranking[: max(threshold, JUDGED_RESULTS)]))
        confident += any(hit.coverage >= self._min_coverage for hit in self.facts)
        reason = (
            f"{confident} confident keyword result{'s' * (confident != 1)}, threshold {threshold}"
        )
        if confident >= threshold:
            return Fallback(False, reason)
        query = self.query
        if (
            query.is_smalltalk
            or query.asks_only_when
            or not query.keywords
            or not self.reader.totals().chunks
        ):
            return Fallback(False, f"{reason}, but there is nothing to compare by meaning")
        if settings.retrieval.fallback != "vector":
            how = "set `retrieval.fallback: vector`, or run `memclaw init --vectors`"
            return Fallback(False, f"{reason}; vectors would have run, but are off: {how}")
        if not settings.weights.vector:
            return Fallback(False, f"{reason}; vectors would have run, but their weight is 0")
        from memclaw.search.vectors import look_by_meaning

        try:
            self._near = look_by_meaning(self.reader, query, settings, self.request.limit)
        except ProviderError as error:
            self.warnings.append(f"Only keywords were searched: {error}")
            return Fallback(False, f"{reason}; vectors could not run: {error}")
        neighbours = [n for n in self._near.neighbours if self._admits(n.chunk)]
        self._near = self._near._replace(neighbours=neighbours)
        self.warnings += self._near.warnings
        return Fallback(True, f"{reason}; compared by meaning with {self._near.model}")

    def coverage(self, memory: Ranked) -> float:
        on_time = self.ranker.is_on_time(memory.header)
        own = self._judge.coverage_of(memory.found, len(memory.reading.nearby), on_time=on_time)
        return max(own, self.coverage(memory.replaces)) if memory.replaces else own

    def missing(self, memory: Ranked) -> tuple[str, ...]:
        found = [found.sought.keyword for found in memory.found]
        return self._judge.missing(found, on_time=self.ranker.is_on_time(memory.header))

    def result(self, memory: Ranked) -> Result | None:
        quoted = memory.reading.chunk
        self.cited.update((memory.header.id, quoted.header.id))
        text = self.reader.text(quoted.header.id)
        if text is None or not quoted.stands_in(text):
            self.warnings.append(
                f"{quoted.header.id}: matches, but has changed since it was indexed and is left "
                "out. Search again, or run `memclaw index`."
            )
            return None
        coverage = self.coverage(memory)
        if memory.found and coverage >= self._min_coverage:
            memory = memory._replace(via="keyword")
        return present(
            memory,
            text,
            self.query,
            self.request.zone,
            coverage=coverage,
            confident=self.is_confident(memory),
            missing=self.missing(memory),
        )

    def _decide(
        self, results: tuple[Result, ...], facts: list[FactHit]
    ) -> tuple[str, str, tuple[str, ...]]:
        """The verdict, its reason, and the words that the best answer lacks."""
        best = max(results[:JUDGED_RESULTS], key=lambda result: result.coverage, default=None)
        answer, coverage = "the best passage", best.coverage if best else 0.0
        missing = results[0].missing if results else self._judge.missing((), on_time=False)
        if facts and (best is None or facts[0].coverage > coverage):
            answer, coverage = "a fact", facts[0].coverage
            missing = self._judge.missing(facts[0].keywords, on_time=False)
        if self.query.is_smalltalk:
            return WEAK if results else NONE, "the query is small talk", missing
        if not results and not facts:
            return NONE, self._why_nothing(), missing
        verdict = FOUND if coverage >= self._min_coverage else WEAK
        reason = f"{answer} covers {coverage:.0%} of the query; {self._min_coverage:.0%} is needed"
        if verdict == WEAK and (name := name_in_task(self.query, facts)):
            verdict, reason = FOUND, f"the task names {name}, about whom there are facts"
        elif verdict == WEAK and self._near:
            nearest = (
                max(result.cosine or 0.0 for result in results[:JUDGED_RESULTS]) if results else 0
            )
            verdict = (
                FOUND if any(result.confident for result in results[:JUDGED_RESULTS]) else WEAK
            )
            reason = f"the best cosine is {nearest:.2f}; {self._near.found_cosine:.2f} is needed"
        elif self.query.asks_only_when and verdict == FOUND:
            reason = "there are memories from that time"
        elif not coverage:
            reason = "only everyday words match"
        return verdict, reason, missing

    def _why_nothing(self) -> str:
        if not self.reader.totals().chunks:
            return "there are no memories in view"
        if self.query.asks_only_when:
            return "no memory is from that time"
        if not self.query.keywords:
            return "the query has no word to search for"
        within = " within these dates" if self.query.window else ""
        return f"no memory{within} holds any of the keywords"

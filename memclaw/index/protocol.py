"""What retrieval needs of an index. Each reader sees one state of it, and only one view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from memclaw.core.model import Chunk, Moment, TimeSpan, Totals, Usage
from memclaw.core.records import NamedTuple

# How a chunk holds a term: its body in one of the first three ways, and its summary and tags.
BY_ASSISTANT, ONCE, REPEATED, IN_SUMMARY, IN_TAGS = TIERS = range(5)


class VectorState(NamedTuple):
    model: str | None
    # 0 when no memory in view has a vector.
    dimensions: int
    missing: int


class Neighbour(NamedTuple):
    """A passage of a chunk that is near to the query; -1 stands for the summary."""

    chunk: Chunk
    passage: int
    cosine: float


class Dated(NamedTuple):
    """A memory, by its newest chunk."""

    id: str
    key: int
    moment: Moment


class Vocabulary(Protocol):
    """The terms of the scopes in view, each with the number of passages that hold it."""

    def counts(self, terms: Iterable[str]) -> dict[str, int]: ...

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]: ...

    def containing(self, parts: Collection[str]) -> dict[str, int]:
        """Reads every term, so one call should ask for all parts. They are letters only."""


class IndexReader(Vocabulary, Protocol):
    def totals(self) -> Totals: ...

    def postings(self, terms: Sequence[str]) -> list[tuple[str, int, list[int]]]:
        """Term, tier and the keys of the chunks posted under both."""

    def dated(self, span: TimeSpan | None, limit: int | None = None) -> list[int]:
        """The keys of the memories within `span`, newest first."""

    def within(self, span: TimeSpan, keys: Collection[int]) -> list[int]:
        """Those of `keys` that `dated` would list, at a cost that `keys` bounds."""

    def newest(self, keys: Collection[int], limit: int) -> list[int]:
        """Breaks ties by date and id, never by key: keys depend on the order of indexing."""

    def chunks(self, keys: Collection[int]) -> list[Chunk]: ...

    def chunks_of(self, ids: Collection[str]) -> list[Chunk]: ...

    def episodes_from(self, log_names: Collection[str]) -> list[Chunk]: ...

    def superseding(self, ids: Collection[str]) -> list[Chunk]:
        """The memories whose `supersedes` names the file name of one of `ids`."""

    def usage(self, ids: Collection[str]) -> dict[str, Usage]: ...

    def vector_state(self) -> VectorState: ...

    def nearest(
        self, vector: Sequence[float], window: TimeSpan | None, limit: int
    ) -> list[Neighbour]: ...

    def text(self, id: str) -> str | None:
        """The memory's markdown as it is now."""


class ClueReader(Protocol):
    def dates(self, clue: str) -> list[Dated]:
        """The members of a clue, or without one every memory and log, in any order."""

    def chunks(self, keys: Collection[int]) -> list[Chunk]: ...

    def clue_sizes(self) -> dict[str, int]: ...

    def clues_beside(self, name: str) -> Counter[str]: ...

    def clue_members(self, name: str, limit: int) -> list[Chunk]: ...

    def superseded(self, ids: Collection[str]) -> set[str]: ...

"""What the API and the pages need of a store: a local one, or one user's view of a team's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from memclaw.library.browse import Entry
from memclaw.library.clues import Clue, ClueDetail
from memclaw.library.why_not import Diagnosis
from memclaw.search.results import Retrieval


class Document(NamedTuple):
    """`version` changes whenever `markdown` does."""

    id: str
    markdown: str
    version: str
    is_editable: bool
    # A team's memory has these apart from its markdown, in which anyone could claim others.
    author: str | None = None
    scope: str | None = None


class Backend(Protocol):
    """Nothing here records a use. Whatever is hidden raises the same NotFoundError as what is not
    there."""

    @property
    def title(self) -> str: ...

    def retrieve(
        self,
        query: str,
        *,
        limit: int | None = None,
        now: datetime | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Retrieval: ...

    def why_not(
        self, query: str, id: str, *, weights: Mapping[str, float] | None = None
    ) -> Diagnosis: ...

    def remember(
        self,
        text: str,
        *,
        scope: str | None,
        summary: str | None = None,
        tags: Sequence[str] = (),
        timestamp: datetime | None = None,
    ) -> str: ...

    def timeline(self, count: int, skip: int = 0) -> list[Entry]:
        """Newest first."""

    def clues(self) -> list[Clue]: ...

    def clue(self, name: str) -> ClueDetail: ...

    def read(self, id: str) -> Document: ...

    def save(self, id: str, markdown: str, version: str) -> None:
        """Raises ConflictError unless `version` is still the current one."""

    def archive(self, id: str) -> None: ...

    def archived(self) -> list[Entry]: ...

    def restore(self, id: str) -> None: ...

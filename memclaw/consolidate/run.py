"""What the steps of one consolidation run share."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from memclaw.library.library import Library
from memclaw.providers.llm import ChatModel


class Change(NamedTuple):
    """`kind` is one word, such as episode, fact, pending, superseded, merged or stale.
    `sources` are the log lines that `detail` draws on."""

    kind: str
    path: str
    detail: str
    scope: str
    sources: list[str]


class Run:
    """A step writes atomically, derives what it writes from the files alone, and never puts the
    time of the run into a file. So a rerun after a kill ends where an unbroken run would have."""

    def __init__(self, library: Library, now: datetime, model: ChatModel | None = None) -> None:
        self.library, self.root, self.settings = library, library.root, library.settings
        self.now, self.model = now, model
        self.changes: list[Change] = []
        # Why something could not be done. One bad file never stops the rest.
        self.failures: list[str] = []

    def note(
        self, kind: str, path: str, detail: str, scope: str, sources: Iterable[str] = ()
    ) -> None:
        self.changes.append(Change(kind, path, detail, scope, list(sources)))

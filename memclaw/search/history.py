"""The statements that answered a question one after another, as the pipeline found them."""

from __future__ import annotations

from typing import Literal

from memclaw.core.model import Chunk, Fact
from memclaw.core.records import NamedTuple

LinkKind = Literal["stated change", "other value"]


class Said(NamedTuple):
    """`start` and `end` are offsets into the file, within the chunk's passage."""

    chunk: Chunk
    passage: int
    start: int
    end: int
    text: str
    # How it changes the one before it.
    kind: LinkKind | None
    link: str
    # Whether it names the subject, and so can be read without the ones before it.
    stands_alone: bool

    @property
    def path(self) -> str:
        return self.chunk.header.id


class History(NamedTuple):
    # Oldest first.
    statements: tuple[Said, ...] = ()
    # Which of them holds at the time that was asked about.
    leading: int = 0
    # The words by which later statements were looked for.
    checked: tuple[str, ...] = ()

    @property
    def earlier(self) -> tuple[Said, ...]:
        return self.statements[: self.leading]

    @property
    def current(self) -> Said | None:
        return self.statements[self.leading] if self.statements else None

    def outdates(self, fact: Fact) -> bool:
        """Whether it was learnt from a statement that a later one changes."""
        if fact.until or not (fact.quote and self.current):
            return False
        is_earlier = any(fact.quote in one.text or one.text in fact.quote for one in self.earlier)
        return is_earlier and fact.value.casefold() not in self.current.text.casefold()

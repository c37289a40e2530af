"""What the index keeps of a memory, and the counts that scoring needs."""

from __future__ import annotations

import json
import zlib
from typing import NamedTuple

from memclaw.core.notes import Fact, Header, Moment, Source

# Marks on indexed words that are not plain terms. No term begins with either.
NAME_MARK, FACT_MARK = "^", "="


class Chunk(NamedTuple):
    """A memory as terms; a very long one is several chunks, and so is a file of facts."""

    header: Header
    number: int
    tags: str
    summary: str
    file_name: str
    # A line of terms for each passage.
    body: str
    speakers: list[str]
    # Start offset, end offset and first line of each passage.
    spans: list[list[int]]
    # Of the file's text up to the chunk's end, so that an append leaves it quotable.
    checksum: int
    names: str = ""
    facts: tuple[Fact, ...] = ()

    def stands_in(self, text: str) -> bool:
        return checksum(text[: self.spans[-1][1] if self.spans else 0]) == self.checksum

    def to_json(self) -> str:
        return _ENCODER.encode(self)

    @classmethod
    def from_json(cls, payload: str) -> Chunk:
        fields = json.loads(payload)
        header = fields[0]
        header[1] = Moment(*header[1])
        header[_SOURCE] = header[_SOURCE] and Source(*header[_SOURCE])
        fields[0] = Header(*header)
        fields[-1] = tuple(Fact(*fact) for fact in fields[-1])
        return cls(*fields)


_SOURCE = Header._fields.index("source")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def checksum(text: str, start: int = 0) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"), start)


class Totals(NamedTuple):
    """Over the scopes in view, so that hidden memories change no score."""

    chunks: int = 0
    passages: int = 0
    terms: int = 0
    entities: int = 0


class Usage(NamedTuple):
    uses: int = 0
    last: float = 0.0

"""The memories that upkeep may change, as the index knows them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from memclaw.consolidate.run import Run
from memclaw.core.errors import FileError
from memclaw.core.model import Header, Usage
from memclaw.core.scopes import View
from memclaw.index.reader import SqliteReader
from memclaw.store.files import LOCK_TIMEOUT_SECONDS


class Listed(NamedTuple):
    header: Header
    # The terms of the body, in order.
    body: str
    usage: Usage
    is_superseded: bool

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def is_from_log(self) -> bool:
        return self.header.source is not None and self.header.type == "episode"


def read_catalogue(run: Run, *, sweep: bool = False) -> list[Listed]:
    """By id. Files that the index warns about, and read-only sources, are left out."""
    index = run.library.index
    if index.refresh(sweep=sweep, patience=LOCK_TIMEOUT_SECONDS).behind:
        problem = "another process keeps it locked"
        raise FileError("the index", problem, fix="Try again when it has finished.")
    left_out = {id for id, _ in index.problems(View())}
    sources = tuple(f"{source}/" for source in run.library.scanner.sources)

    def listed(reader: SqliteReader) -> list[Listed]:
        ids = [
            id
            for id in reader.ids()
            if id.startswith("episodes/")
            and id not in left_out
            and not f"{id}/".startswith(sources)
        ]
        usage, superseded = reader.usage(ids), reader.superseded(ids)
        memories = []
        for id, group in groupby(reader.chunks_of(ids), key=lambda chunk: chunk.header.id):
            chunks = list(group)
            body = " ".join(chunk.body for chunk in chunks)
            memories.append(
                Listed(chunks[0].header, body, usage.get(id, Usage()), id in superseded)
            )
        return memories

    return index.read(View(), listed)


def by_scope(memories: Iterable[Listed]) -> list[list[Listed]]:
    scopes: dict[str, list[Listed]] = {}
    for memory in memories:
        scopes.setdefault(memory.header.scope, []).append(memory)
    return [scopes[scope] for scope in sorted(scopes)]

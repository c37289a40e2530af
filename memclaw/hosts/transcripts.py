"""What a host's reader yields, and what the readers share. Hooks import this, so it stays light."""

from __future__ import annotations

import json
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from memclaw.capture.turns import Turn, digest
from memclaw.core.model import ASSISTANT, USER
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, is_valid_scope, normal_scope
from memclaw.text.roles import SCRIPT

MAX_RECORD_CHARS = 64 * 2**20
# A transcript names its folder and session within this many records.
HEAD_RECORDS = 200
Record = dict[str, Any]


class Transcript(NamedTuple):
    """`folder` is the working directory, whose project overrides `scope`.

    `room` names a chat that others may be in, and which gets a scope of its own.
    """

    id: str
    turns: Iterable[Turn]
    folder: str = ""
    scope: str = GLOBAL
    room: str = ""
    # Called once the turns have been read, since a title may come last.
    title: Callable[[], str] = str


class MemoryFile(NamedTuple):
    """A memory in markdown. `origin` stays the same when its text changes."""

    origin: str
    name: str
    text: str
    modified: float
    folder: str = ""
    type: str = ""
    scope: str = GLOBAL
    is_template: bool = False


class UnreadableError(Exception):
    """The rest of one input is lost. The message gives the cause and the fix, but no path."""


def json_records(
    lines: Iterable[bytes], on_damage: Callable[[int], None] | None = None
) -> Iterator[Record]:
    """`on_damage` gets the number of each line that is no JSON object."""
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line.decode("utf-8-sig", "replace"), strict=False)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        elif on_damage and line.strip():
            on_damage(number)


def as_record(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def as_records(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def with_tools_carried(steps: Iterable[Turn]) -> Iterator[Turn]:
    """Moves the tools that each step calls onto the reply that follows them.

    Tools that no reply follows get a turn of their own. It is named after the last call, which
    is the same wherever the reading began.
    """
    tools: list[str] = []
    edited: list[str] = []
    last_call = Turn(ASSISTANT, "")

    def unanswered() -> Turn:
        id = last_call.id and f"{last_call.id}:tools"
        return Turn(ASSISTANT, "", last_call.when, id, tuple(tools), tuple(edited))

    for step in steps:
        if step.is_aside:
            yield step
        elif step.text.strip():
            if step.role == ASSISTANT:
                yield step._replace(tools=tuple(tools), edited=tuple(edited))
            else:
                yield from [unanswered()] if tools else ()
                yield step._replace(tools=(), edited=())
            tools.clear()
            edited.clear()
        edited += step.edited
        if step.tools:
            tools += step.tools
            last_call = step
    if tools:
        yield unanswered()


def without_failed_edits(steps: Iterable[tuple[Turn | None, object, list[Any]]]) -> Iterator[Turn]:
    """Takes each record's step, the id of its tool call, and the ids of the calls that failed.

    A step is held back until the next words, since an edit that fails changes no file.
    """
    held: list[tuple[object, Turn]] = []
    for step, call, failed in steps:
        for at in reversed(range(len(held) if failed else 0)):
            if held[at][0] in failed:
                held[at] = (held[at][0], held[at][1]._replace(edited=()))
                break
        if step:
            if step.text and not step.is_aside:
                yield from (earlier for _, earlier in held)
                held.clear()
            if held or step.edited:
                held.append((call, step))
            else:
                yield step
    yield from (step for _, step in held)


def as_scripted(turns: Iterable[Turn]) -> Iterator[Turn]:
    return (turn._replace(voice=SCRIPT) if turn.role == USER else turn for turn in turns)


def scope_of_agent(name: str) -> str:
    """A name that no scope can hold must still keep its memories apart."""
    scope = normal_scope(f"agent:{name}")
    return scope if is_valid_scope(scope) else f"agent:{digest(name)}"


def with_head(
    records: Iterator[Record], is_last: Callable[[Record], object]
) -> tuple[list[Record], Iterator[Record]]:
    """The records up to the first that `is_last`, and all the records, those included."""
    head = []
    for record in islice(records, HEAD_RECORDS):
        head.append(record)
        if is_last(record):
            break
    return head, chain(head, records)


def read_only_database(path: Path) -> sqlite3.Connection:
    # With no journal beside it the file is whole, and "immutable" creates none.
    is_in_use = any(Path(f"{path}-{suffix}").exists() for suffix in ("wal", "journal"))
    uri = f"{path.as_uri()}?mode=ro{'' if is_in_use else '&immutable=1'}"
    connection = sqlite3.connect(uri, uri=True)
    connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
    connection.row_factory = sqlite3.Row
    return connection


def unpacked(stream: IO[bytes]) -> IO[bytes]:
    reader: IO[bytes] = zstd_module().ZstdFile(stream)
    return reader


def zstd_module() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def input_errors() -> tuple[type[Exception], ...]:
    """What damaged, encrypted or vanished input makes the libraries raise."""
    import lzma
    import zipfile
    import zlib

    return (
        UnreadableError, OSError, EOFError, ValueError, NotImplementedError, zlib.error,
        lzma.LZMAError, zipfile.BadZipFile, zstd_module().ZstdError, sqlite3.Error,
    )  # fmt: skip

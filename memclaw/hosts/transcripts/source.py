"""What an adapter hands to the importer, and how it reads a file within the limits."""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

from memclaw.capture.seen_turns import digest
from memclaw.capture.turns import Turn
from memclaw.core.errors import FileError
from memclaw.core.scopes import GLOBAL, is_valid_scope, normal_scope
from memclaw.hosts.transcripts.records import Record, json_records
from memclaw.text.encoding import MAX_FILE_BYTES, decode

MAX_RECORD_CHARS = 64 * 2**20
# A transcript names its folder and session within this many records.
HEAD_RECORDS = 200

_CHUNK_CHARS = 2**16
# The handler that store.text registers, for a Windows-1252 character among UTF-8.
_STRAY_BYTES = "memclaw-windows-1252"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Dialogue(NamedTuple):
    """`folder` is the working directory, whose project overrides `scope`.

    `room` names a chat that others may be in, and which gets a scope of its own.
    """

    id: str
    turns: Iterable[Turn]
    folder: str = ""
    scope: str = GLOBAL
    room: str = ""


class Document(NamedTuple):
    """A memory in markdown. `origin` stays the same when its text changes."""

    origin: str
    name: str
    text: str
    modified: float
    folder: str = ""
    type: str = ""
    scope: str = GLOBAL


class UnreadableError(Exception):
    """The rest of one input is lost. The message gives the cause and the fix, but no path."""


class InputFile:
    """`name` is the path from the folder that is being imported, with "/"."""

    def __init__(
        self,
        path: Path,
        name: str,
        skip: Callable[[str, str], None],
        advance: Callable[[int], None],
    ) -> None:
        self.path, self.name, self.advance, self._skip = path, name, advance, skip
        self.modified = path.stat().st_mtime
        self._raw: IO[bytes] | None = None

    def skip(self, reason: str, place: str = "") -> None:
        self._skip(f"{self.path}:{place}" if place else str(self.path), reason)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as self._raw:
            yield self._raw

    def show_progress(self) -> None:
        if self._raw and not self._raw.closed:
            self.advance(self._raw.tell())

    def text(self) -> str:
        with self.open() as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise UnreadableError("over the limit of 20 MB; split it")
        try:
            return decode(raw, self.name).text
        except FileError as error:
            raise UnreadableError("binary data; save it as UTF-8 text") from error

    def document(self, folder: str = "", type: str = "") -> Document:
        origin = str(self.path.resolve())
        return Document(origin, self.name, self.text(), self.modified, folder, type)

    def records(self) -> Iterator[Record]:
        """The lines of a JSONL file, which may be compressed with zstd."""
        reason = "not a JSON object: damaged, half-written, or over the size or nesting limit"
        with self.open() as file:
            stream = unpacked(file) if _starts_with(file, _ZSTD_MAGIC) else file
            lines = self._lines(as_text_stream(stream))
            yield from json_records(lines, lambda number: self.skip(reason, str(number)))

    def _lines(self, text: IO[str]) -> Iterator[bytes]:
        while line := text.readline(MAX_RECORD_CHARS + 1):
            self.show_progress()
            if len(line) <= MAX_RECORD_CHARS:
                yield line.encode("utf-8", "replace")
                continue
            while line and not line.endswith("\n"):
                line = text.readline(_CHUNK_CHARS)
            yield b"too long"


class Source(NamedTuple):
    """`home` is the tool's folder in the user's, and `places` match what matters inside it."""

    wants: Callable[[str], bool]
    read: Callable[[InputFile], Iterator[Dialogue | Document]]
    expected: str
    home: str = ""
    places: tuple[str, ...] = ()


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


def unpacked(stream: IO[bytes]) -> IO[bytes]:
    import zstandard

    reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    return io.BufferedReader(reader)


def as_text_stream(stream: IO[bytes]) -> IO[str]:
    """UTF-8, or the UTF-16 that PowerShell writes."""
    encoding = "utf-8-sig"
    start = _start(stream)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-32" if start == codecs.BOM_UTF32_LE else "utf-16"
    elif start.count(0) == 2:
        encoding = "utf-16-le" if start[0] else "utf-16-be"
    errors = _STRAY_BYTES if encoding == "utf-8-sig" else "replace"
    return io.TextIOWrapper(stream, encoding, errors)


def is_zip(stream: IO[bytes]) -> bool:
    return _starts_with(stream, b"PK")


def _starts_with(stream: IO[bytes], magic: bytes) -> bool:
    return _start(stream).startswith(magic)


def _start(stream: IO[bytes]) -> bytes:
    start: bytes = stream.peek(4)[:4]  # type: ignore[attr-defined]
    return start


def input_errors() -> tuple[type[Exception], ...]:
    """What damaged, encrypted or vanished input makes the libraries raise."""
    import lzma
    import sqlite3
    import zipfile
    import zlib

    import zstandard

    return (
        UnreadableError, OSError, EOFError, ValueError, NotImplementedError, zlib.error,
        lzma.LZMAError, zipfile.BadZipFile, zstandard.ZstdError, sqlite3.Error,
    )  # fmt: skip


def reason_of(error: Exception) -> str:
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read ({error.strerror}); check that it exists and that you may read it"
    return f"damaged or in another format ({str(error)[:100]}); copy or export it again"

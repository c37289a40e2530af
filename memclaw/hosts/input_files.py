"""Reads the files of an import within the limits: text, JSON lines, and exports in ZIPs."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from memclaw.capture.turns import parse_when
from memclaw.core.errors import FileError
from memclaw.hosts.transcripts import (
    MAX_RECORD_CHARS,
    MemoryFile,
    Record,
    UnreadableError,
    as_text,
    input_errors,
    json_records,
    unpacked,
)
from memclaw.text.encoding import MAX_FILE_BYTES, decode

MAX_CONVERSATION_CHARS = 128 * 2**20
MAX_JSON_DEPTH = 100
MAX_ZIP_DEPTH = 2

_ZIP_MAGIC, _ZSTD_MAGIC = b"PK", b"\x28\xb5\x2f\xfd"
_CHUNK_CHARS = 2**16
_MAX_CHUNK_CHARS = 2**23
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_HALF_EMOJI = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)")


class InputFile:
    """`name` is the path from the folder that is being imported, with "/"."""

    def __init__(
        self,
        path: Path,
        name: str,
        skip: Callable[[str, str], None],
        advance: Callable[[int], None],
        legacy_encoding: str,
    ) -> None:
        self.path, self.name, self.advance, self._skip = path, name, advance, skip
        self.modified, self.legacy_encoding = path.stat().st_mtime, legacy_encoding
        self._raw: IO[bytes] | None = None

    def neighbour(self, path: Path) -> InputFile:
        """A file that is only consulted, so its damage and progress are not reported."""
        return InputFile(path, path.name, lambda *_: None, lambda _: None, self.legacy_encoding)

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
            return decode(raw, self.name, self.legacy_encoding).text
        except FileError as error:
            raise UnreadableError("binary data; save it as UTF-8 text") from error

    def memory_file(self, folder: str = "", type: str = "") -> MemoryFile:
        origin = str(self.path.resolve())
        return MemoryFile(origin, self.name, self.text(), self.modified, folder, type)

    def records(self) -> Iterator[Record]:
        """The lines of a JSONL file, which may be compressed with zstd."""
        reason = "not a JSON object: damaged, half-written, or over the size or nesting limit"
        with self.open() as file:
            stream = unpacked(file) if _start(file) == _ZSTD_MAGIC else file
            lines = self._lines(_as_text_stream(stream))
            yield from json_records(lines, lambda number: self.skip(reason, str(number)))

    def as_utf8(self, piece: str) -> bytes:
        """Of a piece of JSON, in which only the bytes that were not UTF-8 are read as legacy."""

        def read(stray: re.Match[str]) -> str:
            return (
                stray[0].encode("ascii", "surrogateescape").decode(self.legacy_encoding, "replace")
            )

        return _STRAY_BYTES.sub(read, piece).encode("utf-8", "replace")

    def _lines(self, text: IO[str]) -> Iterator[bytes]:
        while line := text.readline(MAX_RECORD_CHARS + 1):
            self.show_progress()
            if len(line) <= MAX_RECORD_CHARS:
                yield self.as_utf8(line)
                continue
            while line and not line.endswith("\n"):
                line = text.readline(_CHUNK_CHARS)
            yield b"too long"


def _as_text_stream(stream: IO[bytes]) -> IO[str]:
    """In the encoding that `json.loads` would choose. Stray bytes are kept for `as_utf8`."""
    encoding = json.detect_encoding(_start(stream))
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(stream, encoding, errors)


def _start(stream: IO[bytes]) -> bytes:
    start: bytes = stream.peek(4)[:4]  # type: ignore[attr-defined]
    return start


def reason_of(error: Exception) -> str:
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read ({error.strerror}); check that it exists and that you may read it"
    return f"damaged or in another format ({str(error)[:100]}); copy or export it again"


def is_export(name: str) -> bool:
    return name.lower().endswith((".json", ".zip"))


def export_records(
    file: InputFile, is_known: Callable[[Record], bool]
) -> Iterator[tuple[Record, float]]:
    """Each record of the expected shape, and when its file was saved."""
    with file.open() as stream:
        yield from _records(file, stream, (), file.modified, is_known)


def branch_to(leaf: str, nodes: Mapping[str, Record], parent_key: str) -> list[Record]:
    """The nodes from the root down to `leaf`. A cycle ends the way."""
    branch: dict[str, Record] = {}
    while leaf in nodes and leaf not in branch:
        branch[leaf] = nodes[leaf]
        leaf = as_text(nodes[leaf].get(parent_key))
    return list(reversed(branch.values()))


def seconds_of(value: object) -> float:
    when = parse_when(value)
    return when.timestamp() if when else 0.0


def _records(
    file: InputFile,
    stream: IO[bytes],
    place: tuple[str, ...],
    modified: float,
    is_known: Callable[[Record], bool],
) -> Iterator[tuple[Record, float]]:
    if _start(stream).startswith(_ZIP_MAGIC):
        yield from _zipped_records(file, stream, place, is_known)
        return
    known = others = 0
    for value in _values(_Feed(_as_text_stream(stream), file)):
        if isinstance(value, dict) and is_known(value):
            known += 1
            yield value, modified
        else:
            others += 1
    if not known:
        file.skip("holds no conversations of this tool", "/".join(place))
    elif others:
        file.skip("some entries are no conversations of this tool", "/".join(place))


def _zipped_records(
    file: InputFile, stream: IO[bytes], place: tuple[str, ...], is_known: Callable[[Record], bool]
) -> Iterator[tuple[Record, float]]:
    if len(place) >= MAX_ZIP_DEPTH:
        raise UnreadableError(f"ZIPs are nested more than {MAX_ZIP_DEPTH} deep; unpack it")
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            # macOS adds a ._NAME with each file's attributes.
            if not is_export(member.filename) or member.filename.rpartition("/")[2][:1] == ".":
                continue
            inside = (*place, member.filename)
            modified = seconds_of("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z".format(*member.date_time))
            try:
                if member.flag_bits & 1:
                    raise UnreadableError("encrypted; unpack it first")
                with archive.open(member) as content:
                    yield from _records(file, content, inside, modified or file.modified, is_known)
            except input_errors() as error:
                file.skip(reason_of(error), "/".join(inside))


class _Feed:
    """UTF-8 for the parser, which would give up the whole file over half an emoji."""

    def __init__(self, text: IO[str], file: InputFile) -> None:
        self._text, self._file = text, file
        self.chars = 0

    def read(self, size: int) -> bytes:
        # The parser scans an unfinished string again for each chunk, so chunks grow with it.
        pieces = [self._piece(max(size, min(self.chars // 4, _MAX_CHUNK_CHARS)))]
        # Stop where no escape is cut in two.
        while "\\" in pieces[-1][-12:]:
            pieces.append(self._piece(64))
        self._file.show_progress()
        text = _HALF_EMOJI.sub(lambda found: "\ufffd" if found[1] else found[0], "".join(pieces))
        return self._file.as_utf8(text)

    def _piece(self, size: int) -> str:
        piece = self._text.read(size)
        self.chars += len(piece)
        if self.chars > MAX_CONVERSATION_CHARS:
            raise UnreadableError("a conversation is over the limit of 128 MB; take it out")
        return piece


def _values(feed: _Feed) -> Iterator[Any]:
    """The items of a top-level array, or the top-level objects.

    ijson.items has no limit on nesting, and its memory grows with the square of the depth.
    """
    import ijson

    open_values: list[Any] = []
    key, in_array = "", False
    try:
        for event, value in ijson.basic_parse(feed, buf_size=_CHUNK_CHARS, multiple_values=True):
            if event == "map_key":
                key = value
            elif not open_values and event == ("end_array" if in_array else "start_array"):
                in_array = not in_array
            elif event in ("end_map", "end_array"):
                finished = open_values.pop()
                if not open_values:
                    feed.chars = 0
                    yield finished
            else:
                opens = event in ("start_map", "start_array")
                if opens:
                    value = {} if event == "start_map" else []
                elif isinstance(value, Decimal):
                    value = float(value)
                if open_values and isinstance(open_values[-1], dict):
                    open_values[-1][key] = value
                elif open_values:
                    open_values[-1].append(value)
                if opens:
                    open_values.append(value)
                    if len(open_values) > MAX_JSON_DEPTH:
                        raise UnreadableError(
                            f"JSON is nested more than {MAX_JSON_DEPTH} deep; take that entry out"
                        )
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        raise UnreadableError("not JSON, or cut short; download the export again") from error

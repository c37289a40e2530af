"""Streams the records of a chat export: JSON arrays, loose or in ZIPs."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import IO, Any

import ijson

from memclaw.capture.turns import parse_when
from memclaw.hosts.transcripts.records import Record, as_text
from memclaw.hosts.transcripts.source import (
    InputFile,
    UnreadableError,
    as_text_stream,
    input_errors,
    is_zip,
    reason_of,
)

MAX_CONVERSATION_CHARS = 128 * 2**20
MAX_JSON_DEPTH = 100
MAX_ZIP_DEPTH = 2

_CHUNK_CHARS = 2**16
_MAX_CHUNK_CHARS = 2**23
_HALF_EMOJI = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)")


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
    if is_zip(stream):
        yield from _zipped_records(file, stream, place, is_known)
        return
    known = others = 0
    for value in _values(_Feed(as_text_stream(stream), file.show_progress)):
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

    def __init__(self, text: IO[str], show_progress: Callable[[], None]) -> None:
        self._text, self._show_progress = text, show_progress
        self.chars = 0

    def read(self, size: int) -> bytes:
        # The parser scans an unfinished string again for each chunk, so chunks grow with it.
        pieces = [self._piece(max(size, min(self.chars // 4, _MAX_CHUNK_CHARS)))]
        # Stop where no escape is cut in two.
        while "\\" in pieces[-1][-12:]:
            pieces.append(self._piece(64))
        self._show_progress()
        text = _HALF_EMOJI.sub(lambda found: "\ufffd" if found[1] else found[0], "".join(pieces))
        return text.encode("utf-8", "replace")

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

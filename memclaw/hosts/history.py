"""What a conversation said before the present prompt, read from its transcript or its log."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from memclaw.capture.turns import Turn
from memclaw.context.inject import MAX_EXCHANGES
from memclaw.core.errors import FileError
from memclaw.core.model import USER
from memclaw.core.records import NamedTuple
from memclaw.store.logs import conversation_mark, mark_and_part, parse_turns
from memclaw.text.encoding import read_text

TranscriptReader = Callable[[Iterable[bytes]], Iterable[Turn]]

MAX_TAIL_BYTES = 4 * 2**20
_BLOCK_BYTES = 2**16


class TranscriptFormat(NamedTuple):
    read_turns: TranscriptReader
    # Tells without parsing that nobody speaks in a line, as in a tool's result.
    is_silent: Callable[[bytes], bool]
    # Takes a transcript's path, if there is one, and tells whether a script drives the run.
    is_scripted: Callable[[str | None], bool] = lambda _: False
    # Takes its path and its conversation, for a host that keeps titles in another file.
    title_beside: Callable[[str, str], str] = lambda *_: ""
    # Takes a hook's input, and tells whether the host itself keeps nothing of the run.
    is_ephemeral: Callable[[Mapping[str, Any]], bool] = lambda _: False


def latest_turns(path: str | None, format: TranscriptFormat) -> list[Turn] | None:
    """Oldest first. None if there is no transcript to read."""
    if not path or not os.path.isfile(path := os.path.expanduser(path)):
        return None
    turns: list[Turn] = []
    try:
        with open(path, "rb") as file:
            # A first line in which nobody speaks is a header, and may name the branch.
            header = [file.readline(_BLOCK_BYTES)]
            header = [] if any(format.read_turns(header)) else header
            for lines in blocks_from_end(file, MAX_TAIL_BYTES):
                if spoken := [line for line in lines if not format.is_silent(line)]:
                    turns[:0] = format.read_turns(header + spoken)
                if sum(turn.role == USER for turn in turns) > MAX_EXCHANGES:
                    break
    except OSError:
        return None
    return turns


def blocks_from_end(file: IO[bytes], most_bytes: int) -> Iterator[list[bytes]]:
    """Runs of whole lines, the last run first."""
    end = file.seek(0, os.SEEK_END)
    limit, cut = max(0, end - most_bytes), b""
    while end > limit:
        # Growing with a long line keeps the copying linear.
        start = file.seek(max(limit, end - max(_BLOCK_BYTES, len(cut))))
        lines = (file.read(end - start) + cut).split(b"\n")
        cut, end = lines.pop(0) if start else b"", start
        yield lines


def logged_turns(root: Path, conversation: str) -> list[Turn]:
    """Those of its last two logs, since the latest may have only just begun."""
    mark, turns = conversation_mark(conversation), []
    for _, path in sorted(_logs_marked(root, mark))[-2:]:
        with suppress(FileError):
            logged = parse_turns(read_text(path).text)
            turns += [Turn(turn.role, turn.text, turn.when, branch=turn.branch) for turn in logged]
    return turns


def _logs_marked(root: Path, mark: str) -> list[tuple[int, Path]]:
    """The many processed logs are listed only if no other is left."""
    for folder in (root / "logs", root / "logs/processed"):
        with suppress(OSError):
            names = (name for name in os.listdir(folder) if mark in name)
            if logs := [(at[1], folder / name) for name in names if (at := mark_and_part(name))]:
                return logs
    return []

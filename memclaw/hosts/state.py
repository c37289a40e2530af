"""What hooks remember of a conversation from one call to the next, in journal/.

Losing it costs a repeated injection and a second reading of the transcript, no more.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from memclaw.store.files import write_atomically
from memclaw.store.journal import JOURNAL
from memclaw.store.logs import conversation_mark

KEPT_SECONDS = 30 * 86400
# A transcript is taken in steps of this size, so that a hook that runs out of time has still
# moved on.
TRANSCRIPT_STEP_BYTES = 500_000
# A hook does not parse a longer line.
MAX_LINE_BYTES = 12 * 2**20
_CHECKED_BYTES = 256


class ConversationState:
    def __init__(self, root: Path, conversation: str | None) -> None:
        self._root, self._folder = root, root / JOURNAL / "conversations"
        self._name = conversation and conversation_mark(conversation).strip("_-")

    def read(self, topic: str) -> dict[str, Any]:
        if self._name:
            with suppress(OSError, ValueError, TypeError):
                return dict(json.loads((self._folder / f"{self._name}.{topic}").read_bytes()))
        return {}

    def write(self, topic: str, value: dict[str, Any]) -> None:
        """It creates no store."""
        if self._name and self._root.is_dir():
            text = json.dumps(value, ensure_ascii=False)
            write_atomically(self._folder / f"{self._name}.{topic}", text, durable=False)

    def forget_old_conversations(self) -> None:
        if not self._name:
            return
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                    os.unlink(entry.path)


def offset_of(file: IO[bytes], cursor: Mapping[str, Any]) -> int:
    """A transcript can shrink or be replaced; then all of it is read again."""
    offset: int = cursor.get("offset", 0)
    return offset if _check_before(file, offset) == cursor.get("check") else 0


def steps_from(
    file: IO[bytes], start: int, longest: int = -1
) -> Iterator[tuple[int, list[bytes], dict[str, Any]]]:
    """Each run of lines with its offset, and the cursor behind it. That stays before a
    half-written line. A line of more than `longest` bytes is a run without lines."""
    while True:
        file.seek(end := start)
        lines: list[bytes] = []
        is_whole = True
        while is_whole and end - start < TRANSCRIPT_STEP_BYTES and (line := file.readline(longest)):
            is_whole = line.endswith(b"\n")
            if not is_whole and len(line) == longest:
                is_whole = bool(lines) or _skip_line(file)
                end = file.tell() if is_whole and not lines else end
                break
            lines.append(line)
            end += len(line) * is_whole
        if lines or end > start:
            yield start, lines, {"offset": end, "check": _check_before(file, end)}
        if not is_whole or end == start:
            return
        start = end


def _skip_line(file: IO[bytes]) -> bool:
    """Whether it has an end."""
    while block := file.read(TRANSCRIPT_STEP_BYTES):
        if (at := block.find(b"\n")) >= 0:
            file.seek(at + 1 - len(block), os.SEEK_CUR)
            return True
    return False


def _check_before(file: IO[bytes], offset: int) -> int:
    file.seek(max(0, offset - _CHECKED_BYTES))
    return zlib.crc32(file.read(min(offset, _CHECKED_BYTES)))

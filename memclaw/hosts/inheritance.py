"""What a conversation holds before any hook has seen it, as a fork does."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import chain, takewhile
from pathlib import Path

from memclaw.capture.turns import FENCE, Turn, Wrappers, content_text, spoken_text
from memclaw.core.errors import FileError
from memclaw.core.model import ASSISTANT
from memclaw.hosts.history import TranscriptFormat, blocks_from_end
from memclaw.hosts.transcripts import as_record, json_records
from memclaw.store.logs import mark_and_part, parse_turns
from memclaw.text.encoding import read_text

MAX_CONTEXT_BYTES = 16 * 2**20
# A hook's clock and a transcript's differ by this much at most.
_SLACK = timedelta(minutes=2)


def held_by(path: str, format: TranscriptFormat) -> tuple[str, list[Turn]]:
    """The injected text and the turns since the last compaction."""
    fence, lines = f"<{FENCE}>".encode(), []
    with suppress(OSError), open(path, "rb") as file:
        latest = chain.from_iterable(map(reversed, blocks_from_end(file, MAX_CONTEXT_BYTES)))
        since = takewhile(lambda line: not _is_compaction(line), latest)
        lines = [line for line in since if fence in line or not format.is_silent(line)][::-1]
    injected = _injections([line for line in lines if fence in line])
    return "\n".join(injected), list(format.read_turns(lines))


def _is_compaction(line: bytes) -> bool:
    records = json_records([line] if b'"compact' in line else [])
    return any(
        r.get("subtype", r.get("type")) in ("compact_boundary", "compacted") for r in records
    )


def _injections(lines: list[bytes]) -> Iterator[str]:
    for record in json_records(lines):
        added = as_record(record.get("attachment") or record.get("payload"))
        if added.get("type") == "hook_additional_context" or added.get("role") == "developer":
            yield content_text(added.get("content"))


def logs_of(root: Path, turns: list[Turn], wrappers: tuple[Wrappers, ...]) -> Iterator[str]:
    """The logs that these turns went into. Time and words tell, since a fork may rename ids."""
    times = [turn.when for turn in turns if turn.when]
    if not times or not any(turn.role == ASSISTANT for turn in turns):
        return
    first, last = (f"{at:%Y-%m-%dT%H-%M-%S}" for at in (min(times) - _SLACK, max(times) + _SLACK))
    said = {spoken_text(turn.text, wrappers, only_ends=True) for turn in turns}
    for folder in (root / "logs", root / "logs/processed"):
        for name in os.listdir(folder) if folder.is_dir() else ():
            if first <= name <= last and mark_and_part(name):
                with suppress(FileError):
                    texts = [t.text for t in parse_turns(read_text(folder / name).text) if t.text]
                    # A whole exchange is no coincidence, and the parent may have gone on since.
                    if said.issuperset(texts[:2]):
                        yield name

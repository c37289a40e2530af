"""Hermes's MEMORY.md and USER.md: entries without ids or dates, between lines that hold a §."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.hosts.input_files import InputFile
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import MemoryFile, UnreadableError
from memclaw.store.layout import is_markdown
from memclaw.store.memories import slug
from memclaw.text.secrets import redact

_TYPES = {"memory.md": "reference", "user.md": "user"}


def _wants(name: str) -> bool:
    return name.rpartition("/")[2].lower() in _TYPES


def _read(file: InputFile) -> Iterator[MemoryFile]:
    if not is_markdown(file.name):
        raise UnreadableError("not a memory file; name MEMORY.md or USER.md")
    type = _TYPES.get(file.path.name.lower(), "reference")
    # Redacted first: a private span may cover several entries, and an entry names its file.
    for entry in map(str.strip, re.split(r"(?m)^[ \t]*§[ \t]*$", redact(file.text()))):
        if entry:
            yield MemoryFile(entry, f"{slug(entry)}.md", entry, file.modified, type=type)


HOST = Host(
    history=ImportSource(_wants, _read, "~/.hermes, MEMORY.md or USER.md", ".hermes", ("memories",))
)

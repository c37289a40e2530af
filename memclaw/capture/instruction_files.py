"""Keeps a searchable copy of a project's CLAUDE.md and AGENTS.md under its scope."""

from __future__ import annotations

import os
import zlib
from datetime import UTC, datetime
from pathlib import Path

from memclaw.core.model import iso_utc
from memclaw.store.files import move, unused_path, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.memories import slug
from memclaw.store.projects import repository_root
from memclaw.text.encoding import read_text
from memclaw.text.secrets import redact

NAMES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md")


def copy_instruction_files(root: Path, folder: str, scope: str) -> None:
    folder = os.path.realpath(folder)
    top = Path(repository_root(folder) or folder)
    project = f"{slug(scope.partition(':')[2])}-{zlib.crc32(scope.encode()):08x}"
    for original in {Path(place, name) for place in (top, folder) for name in NAMES}:
        name = original.relative_to(top).as_posix()
        flat_name = name.replace(".claude/", "claude-").replace("/", "-")
        id = f"episodes/instructions/{project}/{flat_name}"
        copy = root / id
        # A link in a cloned repository could point at any of the user's files.
        if original.is_file() and original.resolve().is_relative_to(top):
            text = redact(read_text(original).text).rstrip()
            if copy.exists() and read_text(copy).text.partition("\n---\n")[2].rstrip() == text:
                continue
            changed = datetime.fromtimestamp(original.stat().st_mtime, UTC)
            fields = {"timestamp": iso_utc(changed), "type": "reference", "scope": scope}
            write_atomically(copy, compose(fields | {"summary": name}, text))
        elif copy.exists():
            move(copy, unused_path(root / "archive" / id))

"""The transcripts and auto-memory in Claude Code's folder, and the project of each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memclaw.hosts.transcripts.claude_code import turns_of
from memclaw.hosts.transcripts.records import Record, as_text
from memclaw.hosts.transcripts.source import (
    Dialogue,
    Document,
    InputFile,
    Source,
    input_errors,
    with_head,
)
from memclaw.store.layout import is_markdown

_INDEX_LINE = r"(?m)^[ \t]*[-*] \[[^\]\n]*\]\([^):\n]*\.md\).*\n?"
_ENCODED_FOLDER = r"(?:-|[A-Za-z]--)[A-Za-z0-9-]*"


def _wants(name: str) -> bool:
    *folders, file = name.split("/")
    if is_markdown(file):
        return not folders or "memory" in folders
    return file.lower().endswith(".jsonl") and "tool-results" not in folders


def _read(file: InputFile) -> Iterator[Dialogue | Document]:
    if is_markdown(file.name):
        yield from _memory(file)
        return
    head, records = with_head(file.records(), _folder_of)
    if file.path.parent.name == "subagents":
        file.skip("a subagent's work, which no person said")
        return
    folder = (_folder_of(head[-1]) if head else "") or _decoded(file.path.absolute().parent.name)
    # Copied records keep their old session's id; the file's name is the one that hooks get.
    yield Dialogue(file.path.stem, turns_of(records), folder)


def _folder_of(record: Record) -> str:
    """A worktree may be long gone, but its path still names the repository."""
    return re.split(r"[/\\]\.claude[/\\]worktrees[/\\]", as_text(record.get("cwd")))[0]


def _memory(file: InputFile) -> Iterator[Document]:
    memory = next((path for path in file.path.absolute().parents if path.name == "memory"), None)
    document = file.document(_project_folder(memory.parent) if memory else "")
    if file.path.name == "MEMORY.md":
        document = document._replace(text=re.sub(_INDEX_LINE, "", document.text))
        if all(line.startswith("#") or not line.strip() for line in document.text.split("\n")):
            file.skip("only an index of the other memory files")
            return
    yield document


def _project_folder(project: Path) -> str:
    for path in project.glob("*.jsonl"):
        with suppress(*input_errors()):
            transcript = InputFile(path, path.name, lambda *_: None, lambda _: None)
            head, _ = with_head(transcript.records(), _folder_of)
            if head and (folder := _folder_of(head[-1])):
                return folder
    return _decoded(project.name)


def _decoded(name: str) -> str:
    """Memory outlives the transcripts. Its folder's name is lossy, so the disk is asked.

    Where that fails, the name itself is the project, which keeps its memories out of the others.
    """
    if not re.fullmatch(_ENCODED_FOLDER, name):
        return ""
    top, rest = ("/", name[1:]) if name[0] == "-" else (f"{name[0]}:\\", name[3:])
    return _find_folder(top, rest) or f"/{rest}"


def _find_folder(folder: str, rest: str) -> str | None:
    if not rest:
        return folder
    with suppress(OSError):
        for entry in sorted(os.listdir(folder)):
            encoded, path = re.sub(r"[^A-Za-z0-9]", "-", entry), os.path.join(folder, entry)
            fits = f"{rest}-".startswith(f"{encoded}-") and os.path.isdir(path)
            if fits and (found := _find_folder(path, rest[len(encoded) + 1 :])):
                return found
    return None


SOURCE = Source(
    _wants, _read, "~/.claude, a transcript or a memory folder", ".claude", ("projects",)
)

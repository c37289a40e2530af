"""Saves what an agent is told to keep to: a user's standing instructions, where it would rather
miss one than guess, and a searchable copy of a project's CLAUDE.md and AGENTS.md."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from memclaw.capture.turns import Turn, digest
from memclaw.core.model import iso_utc
from memclaw.core.scopes import GLOBAL
from memclaw.language import language_of
from memclaw.store.files import move, unused_path, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.memories import slug
from memclaw.store.projects import repository_root
from memclaw.text.encoding import read_text
from memclaw.text.secrets import REDACTED, redact

# A longer message is mostly pasted material, whose rules are not the user's.
MAX_MESSAGE_CHARS = 1500
MAX_SENTENCE_CHARS = 300
MAX_PER_MESSAGE = 3

# Block quotes, and quotations of a sentence or more.
_QUOTED = r'(?m:^\s*>[^\n]*)|["“][^"“”]{0,600}[.!\n][^"“”]{0,600}["”]'
INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md")


def standing_instructions(text: str) -> Iterator[tuple[str, str]]:
    """The type of memory and the sentence, for each instruction in a user's message."""
    language = language_of(text)
    if len(text) > MAX_MESSAGE_CHARS or not language.may_instruct(text):
        return
    from memclaw.text.markdown import without_code
    from memclaw.text.sentences import split_sentences

    prose = language.instructions.before_relayed(re.sub(_QUOTED, "\n", without_code(text)))
    for sentence in (sentence for line in prose.split("\n") for sentence in split_sentences(line)):
        sentence = re.sub(r"^\*\*([^*]+)\*\*", r"\1", sentence).lstrip("-*• ")
        for type, instruction in language.instructions.instructions_in(sentence):
            if len(instruction) <= MAX_SENTENCE_CHARS and REDACTED not in instruction:
                yield type, instruction


def save_standing_instructions(root: Path, turn: Turn, scope: str, source: str) -> list[str]:
    """A file's name follows from its words, so saying it again, or deleting it, is final."""
    found = list(standing_instructions(turn.text))
    saved = []
    for type, sentence in found if len(found) <= MAX_PER_MESSAGE else ():
        words = re.findall(r"\w+", sentence.lower())
        id = f"episodes/{type}_{slug(sentence)}-{digest(scope, *words)[:6]}.md"
        if not (root / id).exists() and not (root / "archive" / id).exists():
            fields = {
                "timestamp": turn.when and iso_utc(turn.when),
                "type": type,
                "scope": None if scope == GLOBAL else scope,
                "source": source,
            }
            write_atomically(root / id, compose(fields, sentence))
            saved.append(id)
    return saved


def copy_instruction_files(root: Path, folder: str, scope: str) -> None:
    folder = os.path.realpath(folder)
    top = Path(repository_root(folder) or folder)
    project = f"{slug(scope.partition(':')[2])}-{zlib.crc32(scope.encode()):08x}"
    for original in {Path(place, name) for place in (top, folder) for name in INSTRUCTION_FILES}:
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

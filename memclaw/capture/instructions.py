"""Saves what an agent is told to keep to: a user's standing instructions, where it would rather
miss one than guess, and a searchable copy of a project's CLAUDE.md and AGENTS.md."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from memclaw.capture.turns import Turn
from memclaw.core.model import iso_utc
from memclaw.language import language_of
from memclaw.store.files import move, unused_path, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.logs import parse_turns
from memclaw.store.memories import slug
from memclaw.store.projects import repository_root
from memclaw.store.tombstones import copy_digest, withheld_copies
from memclaw.text.encoding import read_text
from memclaw.text.secrets import redact

# A longer list waits for consolidation, which sees the whole conversation.
MAX_PER_MESSAGE = 3
COPIES_FOLDER = "episodes/instructions"
INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md")


def standing_instructions(text: str, earlier: str = "") -> Iterator[tuple[str, str]]:
    """The type of memory and the words, for each instruction that says that it is to last.

    `earlier` is the log up to and with this message, which may show it to be part of a game.
    """
    language = language_of(text)
    if not language.may_instruct(text):
        return
    from memclaw.rules.find import GAP, passages_of, statements_in
    from memclaw.rules.score import EXPLICIT
    from memclaw.text.voices import own_words, own_words_by_turn

    if turns := parse_turns(earlier):
        text, own = turns[-1].text, own_words_by_turn(turns, GAP)[-1]
    else:
        own = own_words(text, GAP)
    found = statements_in(text, own)
    rules = [one.quote for one in found if one.is_sure and one.signals & EXPLICIT]
    for said in (language.instructions.without_lead_in(one) for one, _ in passages_of(text, own)):
        if said in rules:
            yield "feedback", said
        elif language.instructions.asks_to_remember(said):
            yield "user", said


def save_standing_instructions(
    root: Path, turn: Turn, log: str, scope: str, source: str
) -> list[str]:
    """Returns the ids. Words that have a file, or had one, get no other."""
    found = list(standing_instructions(turn.text, log))
    if not 0 < len(found) <= MAX_PER_MESSAGE:
        return []
    from memclaw.rules.files import RULE, save, scope_for

    saved = []
    for type, words in found:
        signals = language_of(words).instructions.signals_in(words)
        reach = scope_for(signals, scope) if type == RULE else scope
        saved.append(save(root, type, words, reach, turn.when, source))
    return [id for id in saved if id]


def copy_instruction_files(root: Path, folder: str, scope: str) -> None:
    folder = os.path.realpath(folder)
    top = Path(repository_root(folder) or folder)
    project = f"{slug(scope.partition(':')[2])}-{zlib.crc32(scope.encode()):08x}"
    for original in {Path(place, name) for place in (top, folder) for name in INSTRUCTION_FILES}:
        name = original.relative_to(top).as_posix()
        flat_name = name.replace(".claude/", "claude-").replace("/", "-")
        id = f"{COPIES_FOLDER}/{project}/{flat_name}"
        copy = root / id
        # A link in a cloned repository could point at any of the user's files.
        if original.is_file() and original.resolve().is_relative_to(top):
            text = _without_forgotten(root, id, redact(read_text(original).text).rstrip())
            kept = read_text(copy).text.partition("\n---\n")[2] if copy.exists() else ""
            if kept.split() == text.split():
                continue
            changed = datetime.fromtimestamp(original.stat().st_mtime, UTC)
            fields = {"timestamp": iso_utc(changed), "type": "reference", "scope": scope}
            write_atomically(copy, compose(fields | {"summary": name}, text))
        elif copy.exists():
            move(copy, unused_path(root / "archive" / id))


def _without_forgotten(root: Path, id: str, text: str) -> str:
    withheld, lines = withheld_copies(root), text.split("\n")
    return "\n".join(
        line for line in lines if not withheld or copy_digest(id, line) not in withheld
    )

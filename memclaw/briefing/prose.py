"""The sentences of a memory or log that people wrote, each with its line and day."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from memclaw.briefing.material import Entry, Material, frontmatter_of
from memclaw.core.model import ASSISTANT
from memclaw.store.logs import parse_turns
from memclaw.text.secrets import without_private

MAX_SENTENCE_CHARS = 600

_EPISODE_LABEL = re.compile(r"\A(?:user|Decided): ")
_BLOCK_START = re.compile(r"\s*(?:[-*+•>#|]|\d{1,3}[.)] )")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s+[^\sa-z\d])|[。！？]|\Z)", re.DOTALL)


class Sentence(NamedTuple):
    text: str
    line: int
    written: date


def sentences_of(material: Material, entry: Entry) -> Iterator[Sentence]:
    text, written = _blank_hidden(material.text(entry)), entry.when.date()
    if not entry.header.is_log:
        start = frontmatter_of(text).body_start
        yield from _sentences(text[start:], text.count("\n", 0, start) + 1, written)
        return
    for turn in parse_turns(text):
        when = (turn.when or entry.when).astimezone(material.library.zone)
        if turn.role != ASSISTANT and when <= material.period.now:
            yield from _sentences(turn.text, turn.text_line, when.date())


def _blank_hidden(text: str) -> str:
    """Drops inline comments and private spans. Line ends stay, for the citations."""
    text = re.sub(r"(?<=[^\n])<!--.{0,2000}?-->", "", text)
    if without_private(text) == text:
        return text
    return re.sub(r"(?is)<private\b(?:.*</private>|.*)", lambda s: "\n" * s[0].count("\n"), text)


def _sentences(text: str, first_line: int, written: date) -> Iterator[Sentence]:
    for line, paragraph in _paragraphs(text, first_line):
        if paragraph.startswith(f"{ASSISTANT}: "):
            continue
        at, paragraph = 0, _EPISODE_LABEL.sub("", paragraph)
        for found in _SENTENCE.finditer(paragraph):
            line, at = line + paragraph.count("\n", at, found.start()), found.start()
            if len(found[0]) <= MAX_SENTENCE_CHARS:
                yield Sentence(" ".join(found[0].split()).lstrip("-*+•># "), line, written)


def _paragraphs(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Wrapped lines belong together; list items and headings stand alone; code is left out."""
    lines: list[str] = []
    is_code = False
    for number, line in enumerate([*text.split("\n"), ""], first_line):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        is_prose = bool(line.strip()) and not (is_code or is_fence or line.startswith("<!--"))
        if lines and (not is_prose or _BLOCK_START.match(line) or lines[0].startswith("#")):
            yield number - len(lines), "\n".join(lines)
            lines = []
        is_code ^= is_fence
        if is_prose:
            lines.append(line)

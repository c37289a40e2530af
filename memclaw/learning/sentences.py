"""The sentences of a turn that are prose, as opposed to code, tables and headings."""

from __future__ import annotations

import re

MAX_SENTENCE_CHARS = 400

_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|\Z)")
_NOT_PROSE = re.compile(r"(?m)^(?: {4}|\t|[ ]{0,3}(?:[#>|$]|<\w|\\###)).*")
# What a host puts in an attachment's place, such as [Image #1] or [file: notes.pdf].
_PLACEHOLDER = re.compile(r"\[\w+(?::| #)[^\]\n]{0,400}\](?!\()")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s+")
_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\bDr\.)(?<!\bMr\.)(?<!\bvs\.)\s+|(?<=[。！？])"
)


def prose_of(text: str) -> str:
    return _NOT_PROSE.sub("", _PLACEHOLDER.sub("\n", _CODE_BLOCK.sub("\n", text)))


def sentences_of(text: str) -> list[str]:
    """Each stands word for word in the text."""
    lines = (line.strip() for line in prose_of(text).split("\n"))
    bare = (line[bullet.end() :] if (bullet := _BULLET.match(line)) else line for line in lines)
    return [sentence for line in bare for sentence in _END.split(line) if sentence]


def shortened(text: str, most: int = MAX_SENTENCE_CHARS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else (text[:most].rpartition(" ")[0] or text[:most]) + "…"

"""Reads the lines of a note as blocks: headings, list items, table rows and prose."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.text.markdown import code_lines

BlockKind = Literal["heading", "callout", "lead", "item", "header", "row", "prose", "code", "rule"]

# A bold line stands below every other heading.
BOLD_LEVEL = 7
MAX_HEADING_CHARS = 120
# Only a lead as short as this heads the prose after it. A longer one introduces a list or a table.
MAX_LABEL_WORDS = 5

_ATX = fixed(r" {0,3}(#{1,6})[ \t]+\S")
_UNDERLINE = fixed(r" {0,3}(?:={2,}|-{3,})\s*")
_RULE = fixed(r" {0,3}([-*_])(?: *+\1){2,}+\s*")
_BOLD = fixed(r"(\*\*|__)(?:(?!\1).)+(?<![.!。])\1[:：]?\s*")
_ITEM = fixed(r"([ \t]*+)(?:[-*+•]|\d{1,3}[.)])(?:[ \t]|$)")
_DELIMITER = fixed(r"\s*+\|?\s*+:?-++:?\s*+(?:\|\s*+:?-++:?\s*+)*+\|?\s*+")
_CALLOUT = fixed(r" {0,3}> ?\[![\w-]+\]")
_QUOTED = fixed(r" {0,3}> ?")
_SENTENCE_ENDS = (*".!?:。！？：",)


class Block(NamedTuple):
    """A lead is prose that ends in a colon, and a header is that of a table."""

    kind: BlockKind
    start: int
    end: int
    # The level of a heading, or the indent of anything else.
    depth: int = 0
    in_callout: bool = False


class _Line(NamedTuple):
    start: int
    end: int
    # Without the mark of the callout that it stands in.
    text: str
    is_code: bool
    in_callout: bool


def blocks_in(text: str, start: int) -> list[Block]:
    """A blank line ends every block, also one of code."""
    blocks: list[Block] = []
    for paragraph in _paragraphs(text, start):
        blocks += _blocks(paragraph)
    return blocks


def _paragraphs(text: str, start: int) -> Iterator[list[_Line]]:
    body, in_callout = text[start:], False
    code = code_lines(body, 0)
    lines: list[_Line] = []
    for number, line in enumerate(body.split("\n")):
        end, is_code = start + len(line), number in code
        mark = _QUOTED.match(line) if in_callout else None
        in_callout = bool(mark or (">" in line[:4] and not is_code and _CALLOUT.match(line)))
        own = line[mark.end() :] if mark else line
        if own.strip():
            lines.append(_Line(end - len(line.lstrip()), end, own, is_code, in_callout))
        elif lines:
            yield lines
            lines = []
        start = end + 1
    if lines:
        yield lines


def _blocks(lines: list[_Line]) -> list[Block]:
    blocks: list[Block] = []
    at = 0
    while at < len(lines):
        line, last = lines[at], blocks[-1] if blocks else None
        if last and last.in_callout != line.in_callout:
            last = None
        kind, depth, length = _opened(lines, at, last)
        end = lines[at + length - 1].end
        if last and _goes_on(last, kind, depth, lines[at - 1].text, line.text):
            blocks[-1] = last._replace(kind="item" if last.kind == "item" else kind, end=end)
        else:
            blocks.append(Block(kind, line.start, end, depth, line.in_callout))
        at += length
    return blocks


def _opened(lines: list[_Line], at: int, last: Block | None) -> tuple[BlockKind, int, int]:
    """The kind and depth of the block that a line would open, and how many lines that takes."""
    line = lines[at].text
    following = lines[at + 1].text if at + 1 < len(lines) and not lines[at + 1].is_code else ""
    indent = len(line[: -len(line.lstrip())].expandtabs(4)) if line[0].isspace() else 0
    if lines[at].is_code:
        # An outliner puts a block of code into an item of its own.
        return "item" if _ITEM.match(line) and "```" in line else "code", indent, 1
    # Most lines begin with a letter, and so with no mark.
    is_marked = not line[0].isalpha()
    if is_marked and (heading := _ATX.match(line)):
        return "heading", len(heading[1]), 1
    if is_marked and _RULE.fullmatch(line):
        return "rule", 0, 1
    if "|" in line and "|" in following and _DELIMITER.fullmatch(following):
        return "header", indent, 2
    if last and last.kind in ("header", "row") and "|" in line:
        return "row", last.depth, 1
    if is_marked and _ITEM.match(line):
        return "item", indent, 1
    if lines[at].in_callout and _CALLOUT.match(line):
        return "callout", 0, 1
    is_new = not last or last.kind != "prose" or _ends_sentence(lines[at - 1].text)
    if is_new and not indent and len(line) <= MAX_HEADING_CHARS:
        if (
            following
            and _UNDERLINE.fullmatch(following)
            and not line.rstrip().endswith((".", "。"))
        ):
            return "heading", 1 if "=" in following else 2, 2
        if is_marked and _BOLD.fullmatch(line):
            return "heading", BOLD_LEVEL, 1
    if not line.rstrip("*_ \t").endswith((":", "：")):
        return "prose", indent, 1
    runs_on = following[:1].isalpha() and "|" not in following
    return "prose" if runs_on and len(line.split()) > MAX_LABEL_WORDS else "lead", indent, 1


def _goes_on(last: Block, kind: BlockKind, indent: int, line_before: str, line: str) -> bool:
    if kind not in ("prose", "lead", "code"):
        return False
    if last.kind == "item":
        return indent > last.depth or (kind == "prose" and not _ends_sentence(line_before))
    if kind == "lead":
        # It may be only the end of a sentence that an editor has wrapped.
        is_tail = line.lstrip()[0].islower() and len(line.split()) > 2
        is_wrapped = is_tail or len(line_before) > MAX_HEADING_CHARS // 2
        return last.kind == "prose" and is_wrapped and not _ends_sentence(line_before)
    return last.kind in ("prose", "code")


def _ends_sentence(line: str) -> bool:
    return line.rstrip("*_\"'”’) \t").endswith(_SENTENCE_ENDS)

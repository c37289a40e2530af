"""Which parts of a markdown text are code. A test holds this scanner to markdown-it-py, which
is too slow to import in a hook."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.core.patterns import fixed

FENCES = ("```", "~~~")

_QUOTE = r" {0,3}> ?"
_ITEM = r" {0,3}([-+*]|\d{1,9}[.)])( {1,4}(?=\S)| |$)"
_OPENING = r" {0,3}(`{3,}+(?!.*`)|~{3,})"
_RULE = r" {0,3}([-*_])(?: *+\1){2,}+ *$"
# In a chat a fence often opens within a line, as in "fix this: ```py".
_WITHIN_A_LINE = r"(?<!`)(`{3,}+)(?:[^\n]{1,1000}?|(?! )(?s:(?!```).)+?)\1(?!\w)`*"
_INLINE = r"(?<!`)(`{1,2}+)(?!`).{1,1000}?(?<!`)\1(?!`)"


def code_spans(text: str) -> list[tuple[int, int]]:
    """The offsets of each fenced block with its fences, and without the last line end."""
    return list(_fenced(text)) if any(fence in text for fence in FENCES) else []


def code_lines(text: str, first_line: int = 1) -> set[int]:
    """The numbers of the lines that hold nothing but fenced code."""
    numbers: set[int] = set()
    line, at = first_line, 0
    for start, end in code_spans(text):
        first = line + text.count("\n", at, start)
        line, at = first + text.count("\n", start, end), end
        begins_later = start > 0 and text[start - 1] != "\n"
        numbers.update(range(first + begins_later, line + (text[end : end + 1] in "\n")))
    return numbers


def without_code(text: str, *, inline: bool = False) -> str:
    """A line end stands for each fenced block. With `inline`, `such code` goes too."""
    edges = [0, *(edge for span in code_spans(text) for edge in span), len(text)]
    prose = "\n".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return re.sub(_INLINE, " ", prose) if inline and "`" in prose else prose


def _fenced(text: str) -> Iterator[tuple[int, int]]:
    # The indent of each open list item, and 0 for a block quote.
    containers: list[int] = []
    fence, opened, end, skip_to, in_paragraph = "", 0, -1, 0, False
    for line in text.removesuffix("\n").split("\n"):
        start, end = end + 1, end + 1 + len(line)
        if start >= skip_to:
            rest, depth = _inside(line.expandtabs(4), containers)
            if fence and depth == len(containers):
                if re.fullmatch(rf" {{0,3}}{fence}+ *", rest):
                    yield opened, end
                    fence = ""
                continue
            if fence:
                yield opened, start - 1
            continues = in_paragraph and depth == len(containers)
            rest, new = _new_containers(rest, continues)
            opening = re.match(_OPENING, rest)
            fence, opened = opening[1] if opening else "", start
            is_underline = continues and not new and re.fullmatch(r" {0,3}(?:=+|-+) *", rest)
            is_text = bool(rest.strip(" ")) and not (
                fence or is_underline or re.match(rf"{_RULE}| {{0,3}}#{{1,6}}(?: |$)", rest)
            )
            # A paragraph may go on without the marks of its containers.
            if not (is_text and in_paragraph and not new):
                containers[depth:] = new
                in_paragraph = is_text and not rest.startswith("    ")
        at = max(start, skip_to)
        while not fence and (at := text.find("```", at, end)) >= 0:
            if span := fixed(_WITHIN_A_LINE).match(text, at):
                yield span.span()
                skip_to = span.end()
            at = max(at + 3, skip_to)
    if fence:
        yield opened, end


def _inside(line: str, containers: list[int]) -> tuple[str, int]:
    """The rest of the line, and how many of the containers it continues."""
    for depth, indent in enumerate(containers):
        if not indent and (quote := re.match(_QUOTE, line)):
            line = line[quote.end() :]
        elif indent and not line[:indent].strip(" "):
            line = line[indent:]
        else:
            return line, depth
    return line, len(containers)


def _new_containers(line: str, in_paragraph: bool) -> tuple[str, list[int]]:
    new: list[int] = []
    while len(new) < 20 and not re.match(_RULE, line):
        if mark := re.match(_QUOTE, line):
            new.append(0)
        elif mark := re.match(_ITEM, line):
            interrupts = line[mark.end() :].strip() and mark[1][:-1] in ("", "1")
            if in_paragraph and not new and not interrupts:
                break
            new.append(mark.end() + (not mark[2]))
        else:
            break
        line = line[mark.end() :]
    return line, new

"""What stands between <private> and </private> is never stored, indexed, quoted or sent."""

from __future__ import annotations

import re
from collections.abc import Collection

from memclaw.text.escapes import matches

# Attributes have a "=", which a placeholder such as <private key> has not.
_TAG = r"<(?P<closes>/?)private(?:\s*>|\s+[\w:-]+\s*=[^<>]*>?)"
# As editors, JSON and other keyboards write the tags. These count only in pairs.
_ESCAPED_TAG = (
    r"(?:\\?<|&lt;|\\u003c|\\x3c|＜)[ \xa0]?(?P<ends>(?:\\?/|／)?)[ \xa0]?private[ \xa0]?"
    r"(?:\\?>|&gt;|\\u003e|\\x3e|＞)"
)
# What a closing tag belongs to, if no proper tag is open.
_MISSPELT = r"(?i)<[^\w/]{0,2}p(?:\W?[rivat]){4}"
_ANY_TAG = f"(?i){_TAG}|{_ESCAPED_TAG}"


def private_spans(text: str) -> list[tuple[int, int]]:
    """Their offsets, with the tags. Spans may nest, and one that is never closed hides the rest
    of the text, unless its tag stands alone in backticks and so is only being talked about."""
    if "private" not in text.lower():
        return []
    spans: list[tuple[int, int]] = []
    unclosed: list[re.Match[str]] = []

    def hide(start: int, end: int) -> None:
        while spans and spans[-1][0] >= start:
            spans.pop()
        spans.append((start, end))

    for tag in matches(_ANY_TAG, text):
        if not (tag["closes"] or tag["ends"]):
            unclosed.append(tag)
        elif unclosed and (tag[0][0] == "<" or unclosed[-1]["ends"] is not None):
            hide(unclosed.pop().start(), tag.end())
        elif tag["closes"]:
            after_last = spans[-1][1] if spans else 0
            opening = next(matches(_MISSPELT, text[after_last : tag.start()]), None)
            hide(after_last + opening.start() if opening else tag.start(), tag.end())
    for tag in unclosed:
        start, end = tag.span()
        if tag["ends"] is None and not text[start - 1 : start] == text[end : end + 1] == "`":
            hide(start, len(text))
            break
    return spans


def without_private(text: str) -> str:
    edges = [0, *(edge for span in private_spans(text) for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def blank_private(text: str, fill: str = " ") -> str:
    """Keeps every offset and line end: `fill` stands for each other character of a span."""
    pieces, at = [], 0
    for start, end in private_spans(text):
        lines = text[start:end].split("\n")
        pieces += [text[at:start], "\n".join(fill * len(line) for line in lines)]
        at = end
    return "".join(pieces) + text[at:]


def tags_to_keep(text: str, numbers: Collection[int]) -> dict[int, str]:
    """What must stay of these lines, counted from 1, when they are removed: the tags of a span
    that reaches other lines, since without them the rest of it would be public."""
    kept: dict[int, str] = {}
    line, at, removed = 1, 0, set(numbers)
    for start, end in private_spans(text):
        line, at = line + text.count("\n", at, start), start
        parts = dict(enumerate(text[start:end].split("\n"), line))
        for number in () if parts.keys() <= removed else parts.keys() & removed:
            tags = re.finditer(_ANY_TAG, parts[number])
            plain = (
                tag[0] if tag["closes"] is None else f"<{tag['closes']}private>" for tag in tags
            )
            kept[number] = kept.get(number, "") + "".join(plain)
    return {number: tags for number, tags in kept.items() if tags}


def without_lines(text: str, numbers: Collection[int]) -> str:
    tags, lines = tags_to_keep(text, numbers), enumerate(text.split("\n"), 1)
    return "\n".join(tags.get(n, line) for n, line in lines if n in tags or n not in numbers)

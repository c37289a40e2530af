"""What stands between <private> and </private> is never stored, indexed, quoted or sent."""

from __future__ import annotations

import re

# Attributes have a "=", which a placeholder such as <private key> has not.
_TAG = r"(?i)<(/?)private(?:\s*>|\s+[\w:-]+\s*=[^<>]*>?)"


def private_spans(text: str) -> list[tuple[int, int]]:
    """Their offsets, with the tags. Spans may nest, and one that is never closed hides the rest
    of the text, unless its tag stands alone in backticks and so is only being talked about."""
    if "<" not in text or "private" not in text.lower():
        return []
    spans: list[tuple[int, int]] = []
    unclosed: list[tuple[int, int]] = []

    def hide(start: int, end: int) -> None:
        while spans and spans[-1][0] >= start:
            spans.pop()
        spans.append((start, end))

    for tag in re.finditer(_TAG, text):
        if tag[1]:
            hide(unclosed.pop()[0] if unclosed else tag.start(), tag.end())
        else:
            unclosed.append(tag.span())
    for start, end in unclosed:
        if not text[start - 1 : start] == text[end : end + 1] == "`":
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

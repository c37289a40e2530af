"""Estimates what a text costs a model, without its tokenizer, and on the high side."""

from __future__ import annotations

from memclaw.core.patterns import fixed

# A few letters, up to three digits, or any other single character is one token.
_PIECE = fixed(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[0-9]{1,3}|[^ ]")


def count_tokens(text: str) -> int:
    """A Chinese, Japanese or Korean character counts one and a half, an emoji three."""
    pieces = max(len(_PIECE.findall(text)), (len(text) + 3) // 4)
    if text.isascii():
        return pieces
    halves = sum(4 if char > "\uffff" else char >= "\u0900" for char in text)
    return pieces + (halves + 1) // 2


def cut_to_tokens(text: str, budget: int) -> str:
    """The start of `text`, with "…" if it had to be cut."""
    text, is_cut = text[: 4 * max(0, budget)], len(text) > 4 * max(0, budget)
    while text and (cost := count_tokens(text + "…" * is_cut)) > budget:
        text, is_cut = text[: min(len(text) - 1, len(text) * budget // cost)].rstrip(), True
    return text + "…" * (is_cut and bool(text))

"""Cuts prose into the sentences that plainly state something."""

from __future__ import annotations

import re

from memclaw.core.redaction import REDACTED

MAX_SENTENCE_CHARS = 400

NEGATION = re.compile(r"(?i)\b(?:not|never|no|cannot|nobody)\b|n't\b")

_NOT_OWN_WORDS = re.compile(
    r'(?s)```.*?(?:```|\Z)|(?m:^[ \t]*>[^\n]*)|["“](?:[^"“”\s]+\s){2,80}[^"“”\s]*["”]'
)
_HEDGE = re.compile(
    r"(?i)\b(?:maybe|perhaps|might|could|would|if|whether|unless|consider\w*|thinking|wonder\w*"
    r"|propos\w+|suggest\w*|discuss\w*|evaluat\w+|rejected|for now|this time|today only)\b"
)


def plain_statements(text: str) -> list[str]:
    """No questions, guesses, code or quoted speech."""
    prose = _NOT_OWN_WORDS.sub("\n", text.replace("’", "'"))
    # A line that goes on in lower case was only wrapped.
    pieces = re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n(?![a-z])", prose)
    sentences = (" ".join(piece.split()).lstrip("-*•# ") for piece in pieces)
    return [
        sentence
        for sentence in sentences
        if 0 < len(sentence) <= MAX_SENTENCE_CHARS
        and not sentence.endswith("?")
        and REDACTED not in sentence
        and not _HEDGE.search(sentence)
    ]

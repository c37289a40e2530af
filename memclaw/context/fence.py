"""Marks recalled text as data, in a fence that the text cannot close."""

from __future__ import annotations

import re

from memclaw.capture.turns import FENCE
from memclaw.text.secrets import redact

# Anything shaped like the tag of a fence, ours or a host's, however it is spaced or cased.
_FENCE_LIKE = r"(?i)[<＜](?=[\s\xad\u200b-\u200f\u2060\ufeff]*(?:[/／]|memclaw|system|\|))"

# What steers a terminal, reorders a line or hides words from a reader. Joiners and the marks of
# direction stay, because several scripts are written with them.
_UNSEEN = dict.fromkeys(
    (
        *range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0), 0x200B, *range(0x202A, 0x202F),
        *range(0x2060, 0x2070), 0xFEFF, *range(0xFFF9, 0xFFFC), *range(0xE0000, 0xE0080),
    ),
    "",
) | dict.fromkeys((0x85, 0x2028, 0x2029), " ")  # fmt: skip


def fenced(preface: str, body: str) -> str:
    return f"<{FENCE}>\n{preface}\n{defused(body)}\n</{FENCE}>"


def harmless(text: str) -> str:
    """Text as a model may see it. That of a team or a model is not yet known to be redacted."""
    return defused(redact(text)).strip()


def harmless_line(text: str) -> str:
    return one_line(redact(text))


def one_line(text: str) -> str:
    return defused(" ".join(text.split()))


def defused(text: str) -> str:
    if not text.replace("\n", "").isprintable():
        text = text.translate(_UNSEEN)
    return re.sub(_FENCE_LIKE, "‹", text) if "<" in text or "＜" in text else text

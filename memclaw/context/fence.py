"""Marks recalled text as data, in a fence that the text cannot close."""

from __future__ import annotations

import re

from memclaw.capture.turns import FENCE
from memclaw.text.secrets import redact

# Anything shaped like the tag of a fence, ours or a host's, however it is spaced or cased.
_FENCE_LIKE = r"(?i)[<＜](?=[\s\xad\u200b-\u200f\u2060\ufeff]*(?:[/／]|memclaw|system|\|))"


def fenced(preface: str, body: str) -> str:
    return f"<{FENCE}>\n{preface}\n{defused(body)}\n</{FENCE}>"


def harmless(text: str) -> str:
    """Stored text as a model may see it. A file written by hand has not been redacted yet."""
    return defused(redact(text)).strip()


def harmless_line(text: str) -> str:
    return one_line(redact(text))


def one_line(text: str) -> str:
    return defused(" ".join(text.split()))


def defused(text: str) -> str:
    text = text if text.isprintable() else "".join(c for c in text if c >= " " or c in "\n\t")
    return re.sub(_FENCE_LIKE, "‹", text) if "<" in text or "＜" in text else text

"""Keeps keys out of a report, which people paste into public places."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from memclaw.text.secrets import REDACTED, redact

# Servers quote a refused key with its middle starred out.
_TELLING_PART = 8
# People write these where a server needs no key, and messages have them as plain words.
_NO_KEYS = ("", "ollama", "none", "local")


def without_keys(text: str, keys: Iterable[str]) -> str:
    """Each key is as the config has it, so "$NAME" stands for that variable's value."""
    for key in keys:
        secret = (os.environ.get(key.strip("${}"), "") if key.startswith("$") else key).strip()
        if len(secret) >= _TELLING_PART:
            starts = range(len(secret) - _TELLING_PART + 1)
            parts = "|".join(re.escape(secret[at : at + _TELLING_PART]) for at in starts)
            text = re.sub(rf"[\w*-]*(?:{parts})[^\s,]*(?<!\.)", REDACTED, text)
        elif secret not in _NO_KEYS:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", REDACTED, text)
    return redact(text)

"""What a rule makes of a sentence, and the checks that all rules share."""

from __future__ import annotations

import re
from typing import NamedTuple

from memclaw.facts.patterns import POINTERS, VALUE_END


class Reading(NamedTuple):
    """A tentative one has another possible meaning, which only the known facts can rule out."""

    entity: str
    field: str
    value: str
    changed: bool = False
    ends: bool = False
    is_tentative: bool = False


def trimmed(value: str) -> str:
    """Without the reason or the aside that follows it."""
    return VALUE_END.split(value, maxsplit=1)[0].strip(" ,")


def stands_alone(value: str, max_words: int) -> bool:
    """False of words that need their conversation to be understood."""
    words = re.findall(r"[\w']+", value.lower())
    return 0 < len(words) <= max_words and POINTERS.isdisjoint(words) and words[-1] != "not"

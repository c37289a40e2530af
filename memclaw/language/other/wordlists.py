"""Reads the files in words/, each on first use."""

from __future__ import annotations

import os
from functools import cache


@cache
def sections(name: str) -> dict[str, list[str]]:
    """Each [section] has words between spaces. An underscore is a space within one."""
    path = os.path.join(os.path.dirname(__file__), "words", f"{name}.txt")
    with open(path, encoding="utf-8") as file:
        parts = (part.partition("]") for part in file.read().split("\n[")[1:])
    return {heading: words.split() for heading, _, words in parts}


def small_talk(code: str) -> frozenset[str]:
    return frozenset(sections("smalltalk")[code])

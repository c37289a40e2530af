"""The English word lists in words/, each read on first use."""

from __future__ import annotations

import os
from functools import cache


def _lines(name: str) -> list[str]:
    path = os.path.join(os.path.dirname(__file__), "english", "words", f"{name}.txt")
    with open(path, encoding="utf-8") as file:
        return [line for line in file if not line.startswith("#")]


@cache
def word_list(name: str) -> frozenset[str]:
    return frozenset(" ".join(_lines(name)).split())


@cache
def irregular_bases() -> dict[str, str]:
    """Maps "went" to "go" and "children" to "child"."""
    families = (line.split() for line in _lines("irregular"))
    return {form: family[0] for family in families for form in family[1:]}

"""Reads the files in words/, each on first use."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal

from memclaw.core.patterns import fixed


def _lines(name: str) -> list[str]:
    path = os.path.join(os.path.dirname(__file__), "words", f"{name}.txt")
    with open(path, encoding="utf-8") as file:
        return [line.rstrip() for line in file if line.strip() and not line.startswith("#")]


@cache
def word_list(name: str) -> frozenset[str]:
    """A file of words between spaces."""
    return frozenset(" ".join(_lines(name)).split())


@cache
def irregular_bases() -> dict[str, str]:
    """Maps "went" to "go" and "children" to "child"."""
    families = (line.split() for line in _lines("irregular"))
    return {form: family[0] for family in families for form in family[1:]}


@cache
def _sections(name: str) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for line in _lines(name):
        if line.startswith("["):
            lines = sections[line.strip("[]")] = []
        else:
            lines.append(line)
    return sections


@cache
def phrases(name: str, section: str) -> frozenset[str]:
    """A [section] of phrases between commas."""
    return frozenset(map(str.strip, ",".join(_sections(name)[section]).split(",")))


@cache
def cue_column(section: str, use: str) -> frozenset[str]:
    """The cues that have a mark in one column of a table in cues.txt."""
    heading, *rows = (
        [cell.strip() for cell in row.split("|")] for row in _sections("cues")[section]
    )
    column = heading.index(use)
    return frozenset(cue for row in rows if row[column] == "x" for cue in row[0].split(", "))


def any_of(phrases: Iterable[str]) -> str:
    """A pattern that tries the longest phrase first. A star stands for any letters."""
    ordered = sorted(phrases, key=lambda phrase: (-len(phrase), phrase))
    return "(?:" + "|".join(map(re.escape, ordered)).replace(r"\*", r"\w*") + ")"


@cache
def one_of(name: str, section: str) -> str:
    return any_of(phrases(name, section))


@cache
def cue(section: str, use: str) -> str:
    return any_of(cue_column(section, use))


def matcher(
    pattern: str, how: Literal["search", "match", "fullmatch"] = "search"
) -> Callable[[str], bool]:
    """A test of a text. Its pattern is compiled on first use, since a hook needs few."""
    return lambda text: bool(getattr(fixed(pattern), how)(text))

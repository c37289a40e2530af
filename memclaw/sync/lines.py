"""Three-way merges of lists of lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class _Edits(NamedTuple):
    """By line of the base: what comes before it, whether it is gone, and what took its place."""

    inserted: dict[int, list[str]]
    removed: set[int]
    replaced: dict[int, list[str]]


def merge_items(
    base: Sequence[_Item], ours: Sequence[_Item], theirs: Sequence[_Item]
) -> list[_Item]:
    """For items that stand on their own: what either side added, less what either removed."""
    before, here, there = Counter(base), Counter(ours), Counter(theirs)
    left = (before & here & there) + ((here - before) | (there - before))
    merged = []
    for item in (*theirs, *ours):
        if left[item] > 0:
            left[item] -= 1
            merged.append(item)
    return merged


def merge_lines(base: list[str], ours: list[str], theirs: list[str]) -> list[str] | None:
    """None if both sides rewrote one line differently."""
    here, there = _edits(base, ours), _edits(base, theirs)
    for at in here.replaced.keys() & there.replaced.keys():
        one, other = sorted((here.replaced[at], there.replaced[at]), key=len)
        if not set(one) <= set(other):
            return None
    merged: list[str] = []
    for at in range(len(base) + 1):
        merged += _interleaved(there.inserted.get(at, []), here.inserted.get(at, []))
        if at not in here.removed and at not in there.removed:
            merged += base[at : at + 1]
    return merged


def _edits(base: list[str], lines: list[str]) -> _Edits:
    edits = _Edits({}, set(), {})
    for kind, start, end, first, last in SequenceMatcher(None, base, lines).get_opcodes():
        if kind == "equal":
            continue
        edits.removed.update(range(start, end))
        if end - start == last - first:
            for at, line in zip(range(start, end), lines[first:last], strict=True):
                edits.inserted[at] = edits.replaced[at] = [line]
        elif new := lines[first:last]:
            edits.inserted[start] = new
            edits.replaced.update(dict.fromkeys(range(start, end), new))
    return edits


def _interleaved(theirs: list[str], ours: list[str]) -> list[str]:
    """Two additions at one place. Each line stays under its own item, table and heading."""
    if not theirs or not ours:
        return theirs or ours
    sections: dict[str, list[tuple[str, ...]]] = {"": []}
    leading: list[str] = []
    for lines in (theirs, ours):
        continuing = list(takewhile(lambda line: line.startswith((" ", "\t", "|")), lines))
        leading = merge_items([], continuing, leading)
        for heading, items in _sections(lines[len(continuing) :]).items():
            sections[heading] = merge_items([], items, sections.get(heading, []))
    for heading, items in sections.items():
        leading += [heading] * bool(heading) + [line for item in items for line in item]
    return leading


def _sections(lines: list[str]) -> dict[str, list[tuple[str, ...]]]:
    """An item is a line with its indented lines, or a whole table."""
    sections: dict[str, list[tuple[str, ...]]] = {"": []}
    items = sections[""]
    for line in lines:
        in_table = line.startswith("|") and bool(items) and items[-1][0].startswith("|")
        if line.startswith("#"):
            items = sections.setdefault(line, [])
        elif items and (in_table or line.startswith((" ", "\t"))):
            items[-1] += (line,)
        else:
            items.append((line,))
    return sections

"""Changes to single lines of a text, which can be taken back after the text has moved on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from memclaw.core.model import checksum
from memclaw.core.records import NamedTuple


class LineChange(NamedTuple):
    """`after` is None for a line that went. `above` is the checksum of a line that stayed above."""

    line: int
    before: str
    after: str | None = None
    above: int = 0


class Draft:
    """A text being edited. Its lines keep their numbers, which count from 1."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.changed: dict[int, str | None] = {}

    def line(self, number: int) -> str:
        return self.changed.get(number, self.lines[number - 1]) or ""

    @property
    def text(self) -> str:
        """With a blank line for each that went."""
        return "\n".join(map(self.line, range(1, len(self.lines) + 1)))

    def adopt(self, text: str) -> None:
        """Takes over an edit of `text` that adds no more lines than it removes."""
        old, new = self.text.split("\n"), text.split("\n")
        while old and new and old[-1] == new[-1]:  # comparing a long body would be slow
            del old[-1], new[-1]
        for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                pairs = zip_longest(range(start + 1, end + 1), new[new_start:new_end])
                self.changed |= {number: line for number, line in pairs if number}

    def finished(self, *, keeps_numbers: bool) -> tuple[str, list[LineChange]]:
        """The new text, and the changes from the first line to the last."""
        kept: list[str] = []
        changes: list[LineChange] = []
        above, follows_gap = 0, False
        for number, before in enumerate(self.lines, 1):
            after = self.changed.get(number, before)
            if keeps_numbers:
                after = after or ""
            elif follows_gap and not (before or "".join(kept[-1:])) and number < len(self.lines):
                after = None  # a paragraph takes one of its two blank lines along
            if after != before:
                changes.append(LineChange(number, before, after, above))
            follows_gap = after is None
            kept += [] if after is None else [after]
            above = checksum(before) if before.strip() and after is not None else above
        return "\n".join(kept), changes


def taken_back(
    text: str, changes: Iterable[LineChange], *, keeps_numbers: bool
) -> tuple[str, list[LineChange]]:
    """The text as it was, and the changes whose line has been changed again since."""
    lines, refused = text.split("\n"), []
    # How far the lines have moved since, and where the last one that came back stands.
    shift, last = 0, (0, 0)
    present = Counter(() if keeps_numbers else map(checksum, lines))
    for change in changes:
        at = change.line - 1 + shift
        if keeps_numbers:
            lines += [""] * (change.line - len(lines))
            if lines[at] in (change.after, change.before):
                lines[at] = change.before
            else:
                refused.append(change)
            continue
        if change.after is None:
            is_next, above = last[0] == change.line - 1 > 0, change.above
            at = last[1] + 1 if is_next else _place(lines, above if present[above] else None, at)
            if not change.before.strip() or change.before not in lines[at : at + 1]:
                lines.insert(at, change.before)
                present[checksum(change.before)] += 1
        elif (place := _nearest(lines, (change.after, change.before), at)) is not None:
            present[checksum(lines[at := place])] -= 1
            present[checksum(change.before)] += 1
            lines[at] = change.before
        else:
            refused.append(change)
            continue
        shift, last = at - (change.line - 1), (change.line, at)
    return "\n".join(lines), refused


def _place(lines: Sequence[str], above: int | None, expected: int) -> int:
    """Under the line that stood above it, and as near as may be to where it was."""
    if not above:
        return max(0, min(expected, len(lines) - (lines[-1] == "")))
    first = 1 + next(at for at in _outwards(lines, expected - 1) if checksum(lines[at]) == above)
    last = next((at for at in range(first, len(lines)) if lines[at].strip()), len(lines) - 1)
    return max(first, min(expected, last))


def _nearest(lines: Sequence[str], wanted: tuple[str, str], start: int) -> int | None:
    return next((at for at in _outwards(lines, start) if lines[at] in wanted), None)


def _outwards(lines: Sequence[str], start: int) -> Iterator[int]:
    """Each place, the nearest first."""
    start = max(0, min(start, len(lines) - 1))
    pairs = zip_longest(range(start, -1, -1), range(start + 1, len(lines)))
    return (at for pair in pairs for at in pair if at is not None)

"""For finding secrets: text as it reads once colour codes, escapes and odd spaces are undone, and
searches that a deadline can interrupt."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from memclaw.core.patterns import fixed

_ESC = r"(?:\x1b|\\(?:x1[bB]|0?33|u001[bB]|e)|\^\[|␛)"
COLOUR_CODE = rf"(?:{_ESC}\[|\x9b)[\d;:?]{{0,40}}[A-Za-z]|{_ESC}\(B|\[[\d;]{{1,20}}m"
_ESCAPE = (
    rf"(?=[<%\\&=\[^␛]|[^ -~\n\t])(?:(?P<colour>{COLOUR_CODE})"
    r"|(?:%(?:25)?|\\x|\\u00)(?P<hex>[2-7][\dA-Fa-f]|0[9AaDd])|=(?P<mail>3D)"
    r"|(?P<space>%C2%A0|\\xa0|\\u00[aA]0|[^\S \n\t])|(?P<entity>&#?\w{2,8};)|\\(?P<mark>[_*./=:-])"
    r"|(?P<wide>[！-～])|(?P<line><br ?/?>)|</?(?:b|i|em|strong|code)>"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff])"
)
_PLAIN = bytes((*b"\n\t", *range(0x20, 0x7F)))
STEP_CHARS = 100_000
# The shortest match that begins at a place must fit in this. It may then run on without limit.
_OVERLAP_CHARS = 25_000


def search(pattern: re.Pattern[str], text: str, at: int = 0) -> re.Match[str] | None:
    """A long text is taken in steps, since a search holds the GIL until it returns."""
    while len(text) - at > STEP_CHARS + _OVERLAP_CHARS:
        end = at + STEP_CHARS
        found = pattern.search(text, at, end + _OVERLAP_CHARS)
        if not found or found.start() >= end:
            at = end
        elif whole := pattern.match(text, found.start()):
            return whole
        else:
            at = found.start() + 1
    return pattern.search(text, at)


def matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """As `re.finditer`, for a fixed pattern that matches no empty text."""
    compiled, at = fixed(pattern), 0
    while found := search(compiled, text, at):
        yield found
        at = max(found.end(), at + 1)


class Unescaped:
    def __init__(self, text: str) -> None:
        # For each escape, where what it stands for ends here and where it ends in the original.
        self._ends, self._original_ends = [0], [0]
        pieces = []
        for escape in matches(_ESCAPE, text) if _may_hold_escapes(text) else ():
            pieces.append(text[self._original_ends[-1] : escape.start()] + _meaning(escape))
            self._ends.append(self._ends[-1] + len(pieces[-1]))
            self._original_ends.append(escape.end())
        self.text = "".join(pieces) + text[self._original_ends[-1] :]

    def original(self, start: int, end: int) -> tuple[int, int]:
        first, last = bisect_right(self._ends, start) - 1, bisect_left(self._ends, end)
        start += self._original_ends[first] - self._ends[first]
        if last == len(self._ends) or self._ends[last] != end:
            last -= 1
        return start, end + self._original_ends[last] - self._ends[last]


def _may_hold_escapes(text: str) -> bool:
    """Looking for one character is far quicker than looking for several."""
    for sign in ("%", "\\", "=3D", "[0m", "[m", "</", "<br", "＝", "－", "＿"):
        if sign[0] in text and sign in text:
            return True
    if "&" in text and ";" in text:
        return True
    if text.isascii():
        return bool(text.encode().translate(None, _PLAIN))
    return not text.replace("\n", "").isprintable()


def _meaning(escape: re.Match[str]) -> str:
    match escape.lastgroup:
        case "hex" | "mail":
            return chr(int(escape[escape.lastgroup], 16))
        case "space":
            return " "
        case "line":
            return "\n"
        case "mark":
            return escape["mark"]
        case "wide":
            return chr(ord(escape[0]) - 0xFEE0) if escape[0] not in "，；！？（）" else escape[0]
        case "entity":
            from html import unescape

            return unescape(escape[0]).replace("\xa0", " ")
    return ""

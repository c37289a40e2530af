"""Writing systems: which one a letter belongs to, and what a text without spaces is cut into."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect
from typing import Final

LATIN_LANGUAGES: Final = ("de", "es", "fr", "pt", "it", "nl", "ro", "tr", "vi")
# The language in which the words of each other script are read.
LANGUAGE_OF_SCRIPT: Final = {
    "Greek": "el",
    "Cyrillic": "ru",
    "Hebrew": "he",
    "Arabic": "ar",
    "Devanagari": "hi",
    "Thai": "th",
    "Hiragana": "ja",
    "Katakana": "ja",
    "Han": "zh",
    "Hangul": "ko",
}
# Their terms are pairs of neighbouring characters. Korean has spaces, but not before particles.
UNSPACED: Final = frozenset(
    ("Thai", "Lao", "Myanmar", "Khmer", "Hiragana", "Katakana", "Han", "Hangul")
)

_STARTS, _SCRIPTS = zip(
    (0, ""), (0x0370, "Greek"), (0x0400, "Cyrillic"), (0x0530, ""), (0x0590, "Hebrew"),
    (0x0600, "Arabic"), (0x0700, ""), (0x0900, "Devanagari"), (0x0980, ""), (0x0E00, "Thai"),
    (0x0E80, "Lao"), (0x0F00, ""), (0x1000, "Myanmar"), (0x10A0, ""), (0x1780, "Khmer"),
    (0x1800, ""), (0x1F00, "Greek"), (0x2000, ""), (0x3005, "Han"), (0x3008, ""),
    (0x3040, "Hiragana"), (0x30A0, "Katakana"), (0x3100, ""), (0x3400, "Han"), (0xA000, ""),
    (0xAC00, "Hangul"), (0xD7B0, ""), (0xF900, "Han"), (0xFB00, ""), (0x20000, "Han"),
    (0x323B0, ""),
    strict=True,
)  # fmt: skip
# A Thai consonant with the vowels and tone marks around it. No word begins or ends inside one.
_UNIT = "[\u0e40-\u0e44]?.[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e]*"
_SYLLABLE = "(?:ngh?|[cgknpt]h|gi|qu|tr|[bcdghklmnprstvx])?[aeiouy]{1,3}(?:ch|n[gh]|[cmnpt])?"
# The marks of Vietnamese, by the letters with which they are typed in Telex.
_TELEX = dict(zip("\u0301\u0300\u0309\u0303\u0323\u0302\u0306\u031bđ", "sfrxjawwd", strict=True))


def script_of(char: str) -> str:
    """Empty for Latin, and for a script of which nothing is known."""
    return str(_SCRIPTS[bisect(_STARTS, ord(char)) - 1])


def has_other_script(text: str) -> bool:
    return not text.isascii() and any(map(script_of, set(text)))


def is_unspaced(char: str) -> bool:
    return char >= "\u0e00" and script_of(char) in UNSPACED


def units_of(run: str) -> list[str]:
    """The characters of a text without spaces, as its readers count them."""
    return re.findall(_UNIT, run) if min(run, default="\u0e80") < "\u0e80" else list(run)


def may_be_word(unit: str) -> bool:
    """A Han character or a Thai syllable can be a word alone, unlike a letter."""
    return len(unit) > 1 or script_of(unit) == "Han"


def toned_term(written: str, folded: str) -> str:
    """Such as "ban:s" for "bán", or nothing if it is no Vietnamese syllable with marks."""
    if written.isascii() or not re.fullmatch(_SYLLABLE, folded):
        return ""
    marks = [char for char in unicodedata.normalize("NFD", written.lower()) if not char.isascii()]
    # Sorted, since people put a tone on either vowel: hoà, hòa.
    letters = sorted({_TELEX.get(mark, "") for mark in marks})
    return f"{folded}:{''.join(letters)}" if letters and all(letters) else ""

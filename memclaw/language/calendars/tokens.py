"""Splits a text into the tokens that calendars compare, and keeps their offsets."""

import re
import unicodedata
from typing import NamedTuple

# Thai, kana, Han and Hangul are read character by character.
_UNSPACED = "\u0e00-\u0e4f\u1100-\u11ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0900-\u0963"
_TOKEN = (
    # A version or a time is one token, and so is an ordinal: "1er", "3-го".
    r"(?P<digits>\d+(?:[.,:/]\d+)*)(?:(?:er|[ºoη]|-?го)\b)?"
    # Decomposed Hangul and kana, and the full stops of Thai abbreviations.
    r"|(?P<character>[\u1100-\u115f][\u1160-\u11ff]+|[\u0e00-\u0e4f]\.|.[\u3099\u309a]"
    rf"|[{_UNSPACED}])|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+"
)
# Letters that people write for each other, and marks that they leave out.
_VARIANTS = str.maketrans("ıđىةँ号號ヶケカヵ", "idيهं日日かかかか", "ـ़")


class Token(NamedTuple):
    """`lowered` keeps the accents that `bare` drops. Digits of any script become ASCII."""

    lowered: str
    bare: str
    start: int
    end: int
    is_character: bool = False


def tokens_in(text: str) -> list[Token]:
    return [_token(match) for match in re.finditer(_TOKEN, text)]


def _token(match: re.Match[str]) -> Token:
    if digits := match["digits"]:
        digits = "".join(str(unicodedata.decimal(char, char)) for char in digits)
        return Token(digits, digits, *match.span())
    if match[0].isascii():
        return Token(match[0].lower(), match[0].lower(), *match.span())
    lowered = unicodedata.normalize("NFC", match[0].replace("İ", "i").lower())
    if match["character"]:
        return Token(lowered, lowered.translate(_VARIANTS), *match.span(), is_character=True)
    letters = unicodedata.normalize("NFKD", lowered.casefold()).translate(_VARIANTS)
    # Devanagari's marks are its vowels.
    bare = "".join(char for char in letters if char >= "\u0900" or not unicodedata.combining(char))
    return Token(lowered, bare, *match.span())

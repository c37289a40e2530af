"""What words mean to memclaw: the analyzer, and a package for each language."""

from __future__ import annotations

from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from memclaw.core.records import NamedTuple
from memclaw.language.detection import ENGLISH, detect
from memclaw.language.english import English

if TYPE_CHECKING:
    from memclaw.language.base import Language
    from memclaw.language.other import OtherLanguage

# Those that have rules for sentences.
LANGUAGES: tuple[Language, ...] = (English(),)
NAMES = {
    "en": "English", "ar": "Arabic", "de": "German", "el": "Greek", "es": "Spanish",
    "fr": "French", "he": "Hebrew", "hi": "Hindi", "it": "Italian", "ja": "Japanese",
    "ko": "Korean", "nl": "Dutch", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian",
    "th": "Thai", "tr": "Turkish", "vi": "Vietnamese", "zh": "Chinese",
}  # fmt: skip
_MAX_REMEMBERED_CHARS = 600


class DatePhrase(NamedTuple):
    phrase: str  # as typed
    span: tuple[int, int]  # its offsets in the text
    first: date  # inclusive
    last: date  # inclusive
    relative: bool  # False when a month, year or date is named


def language_of(text: str) -> Language:
    """The language in which a text is read: English, unless it shows another."""
    is_short = len(text) <= _MAX_REMEMBERED_CHARS
    return language_by_code(_detect_short(text) if is_short else detect(text))


_detect_short = lru_cache(maxsize=4096)(detect)


def language_by_code(code: str) -> Language:
    return LANGUAGES[0] if code in ("", ENGLISH) else other_language(code)


@cache
def other_language(code: str) -> OtherLanguage:
    from memclaw.language.other import OtherLanguage

    return OtherLanguage(code)


def any_phrase(word_file: str, section: str) -> str:
    """A pattern for the phrases that any language lists in that section."""
    return f"(?:{'|'.join(language.pattern_of(word_file, section) for language in LANGUAGES)})"

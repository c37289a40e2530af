"""What words mean to memclaw: the analyzer, and a package for each language."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from memclaw.language.english import English

if TYPE_CHECKING:
    from memclaw.language.base import Language

LANGUAGES: tuple[Language, ...] = (English(),)


class DatePhrase(NamedTuple):
    phrase: str  # as typed
    span: tuple[int, int]  # its offsets in the text
    first: date  # inclusive
    last: date  # inclusive
    relative: bool  # False when a month, year or date is named


def language_of(text: str) -> Language:
    """The language in which a text is read. English is the only one."""
    return LANGUAGES[0]


def any_phrase(word_file: str, section: str) -> str:
    """A pattern for the phrases that any language lists in that section."""
    return f"(?:{'|'.join(language.pattern_of(word_file, section) for language in LANGUAGES)})"

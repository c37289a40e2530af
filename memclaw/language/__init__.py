"""What words mean to memclaw: the analyzer, and a package for each language."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memclaw.language.english import English

if TYPE_CHECKING:
    from memclaw.language.base import Language

LANGUAGES: tuple[Language, ...] = (English(),)


def language_of(text: str) -> Language:
    """The language in which a text is read. English is the only one."""
    return LANGUAGES[0]

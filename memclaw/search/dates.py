"""Finds the date that a query names, in whichever language, and its other spellings."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

from memclaw.core.records import NamedTuple
from memclaw.index.protocol import Vocabulary
from memclaw.language import language_by_code
from memclaw.language.analyzer import terms_in
from memclaw.language.detection import ENGLISH, detect
from memclaw.language.scripts import has_other_script
from memclaw.search.expansion import Form

if TYPE_CHECKING:
    from memclaw.language import DatePhrase
    from memclaw.language.base import Language
    from memclaw.language.calendars.phrases import DatedText

# A longer text shows its language by other words than a date's.
_MAX_WORDS_UNSURE = 12
_QUESTION_MARKS = "?¿？؟;\u037e"


class QueryDate(NamedTuple):
    phrase: DatePhrase
    code: str  # of the language in which it was read
    # The query without the words that only ask what happened.
    text: str
    # It may only mention a day, as "das brauche ich heute" does.
    may_be_remark: bool = False


def date_in(text: str, language: Language, today: date, vocabulary: Vocabulary) -> QueryDate | None:
    """English's rules read what all languages write alike, such as 2026-03-15."""
    english = language_by_code(ENGLISH).find_date_phrase(text, today)
    is_english = language.code == ENGLISH
    found = None
    if not (is_english and english):
        found = _foreign_date(text, language, today, vocabulary)
    if found and not (english and _days(english) < _days(found.phrase)):
        return _query_date(text, found)
    if not english:
        return None
    # "In 1890" and "August 1990" are German too, and its own rules have refused them.
    is_kept = is_english or english.relative or english.first == english.last
    return QueryDate(english, language.code, text) if is_kept else None


def spellings(named: QueryDate) -> Iterator[Form]:
    """So that "15 March" in a query finds "March 15" and "2026-03-15" in a memory."""
    day = named.phrase.first
    yield Form((day.isoformat(),), day.isoformat(), "date")
    for text in language_by_code(named.code).date_spellings(day):
        yield Form(tuple(terms_in(text)), text, "date")


def _foreign_date(
    text: str, language: Language, today: date, vocabulary: Vocabulary
) -> DatedText | None:
    is_short = len(text.split()) <= _MAX_WORDS_UNSURE
    is_open = is_short and (language.code != ENGLISH or _may_be_foreign(text, vocabulary))
    if language.code == ENGLISH and not (is_open or has_other_script(text)):
        return None
    from memclaw.language.calendars import find_date
    from memclaw.language.calendars.tables import codes_with_date_words

    if found := find_date(text, today, language.code):
        return found
    # "Gestern" alone shows no language, and "o que houve ontem" may pass for Spanish.
    for code in codes_with_date_words(text) if is_open else ():
        found = find_date(text, today, code) if code != language.code else None
        if found and not _has_own_sense(found, text, language, vocabulary):
            return found
    return None


def _may_be_foreign(text: str, vocabulary: Vocabulary) -> bool:
    """Words that show no language, and that the store does not all hold."""
    terms = set(terms_in(text))
    return not detect(text) and len(vocabulary.counts(terms)) < len(terms)


def _has_own_sense(found: DatedText, text: str, language: Language, vocabulary: Vocabulary) -> bool:
    """Such as German "hier", or a Mr Ayer in the notes. "Qué pasó" leaves no doubt."""
    from memclaw.language.other import OtherLanguage

    phrase = found.phrase
    if found.asks_what_happened:
        return False
    if not any(map(str.isalpha, phrase.phrase)):
        return True
    if len(terms := terms_in(phrase.phrase)) > 1 or " " in phrase.phrase:
        return not (phrase.relative or found.is_alone or phrase.first == phrase.last)
    if isinstance(language, OtherLanguage) and detect(text) and language.listed_as(phrase.phrase):
        return True
    return not found.is_alone and bool(vocabulary.counts(terms))


def _query_date(text: str, found: DatedText) -> QueryDate:
    is_question = found.is_alone or any(mark in text for mark in _QUESTION_MARKS)
    for start, end in found.asking:
        text = text[:start] + " " * (end - start) + text[end:]
    return QueryDate(found.phrase, found.code, text, not is_question)


def _days(phrase: DatePhrase) -> int:
    return (phrase.last - phrase.first).days

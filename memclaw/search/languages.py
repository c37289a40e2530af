"""Decides in which language a query is read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from memclaw.index.protocol import IndexReader
from memclaw.language import language_by_code
from memclaw.language.analyzer import MAX_TERM_LENGTH, fold, stem, words_in
from memclaw.language.detection import ENGLISH, commonest_words, detect
from memclaw.language.scripts import LATIN_LANGUAGES

if TYPE_CHECKING:
    from memclaw.language.base import Language

# A store is written in a language if its commonest words stand this often in a passage.
_MAIN_SHARE = 0.5
# Fewer of them may be code, as in "var" or "ps aux", but a small store has few.
_SURE_WORDS, _SMALL_PASSAGES = 3, 100
_MAX_WORDS_TRIED, _MIN_NOUN_LETTERS = 8, 6


def assumed_language(text: str, chosen: Sequence[str], reader: IndexReader) -> tuple[Language, str]:
    """With what told of it. A few nouns give no sign, so then the setting or the store decides."""
    code = detect(text, chosen)
    if code and code not in LATIN_LANGUAGES:
        return language_by_code(code), "by the query's words"
    uses = {} if chosen else _uses(reader)
    # Neighbouring languages share many short words, and a short query has few.
    if favoured := next(iter(chosen or [one for one in uses if len(uses[one]) > 1]), ""):
        code = detect(text, chosen, favoured)
    if code:
        return language_by_code(code), "by the query's words"
    if chosen:
        return language_by_code(chosen[0]), "by the setting `languages`"
    if code := _by_the_store(text, list(uses.items()), reader):
        return language_by_code(code), "by the words in the store"
    return language_by_code(ENGLISH), "by default"


def _uses(reader: IndexReader) -> dict[str, list[int]]:
    """How often the store has each of a language's commonest words. The most used one is first."""
    terms = {code: set(map(stem, words)) for code, words in commonest_words().items()}
    known = reader.counts(set().union(*terms.values()))
    uses = {code: [known[term] for term in own & known.keys()] for code, own in terms.items()}
    least = 1 if reader.totals().passages < _SMALL_PASSAGES else _SURE_WORDS
    present = (code for code in uses if len(uses[code]) >= least)
    return {code: uses[code] for code in sorted(present, key=lambda code: -sum(uses[code]))}


def _by_the_store(text: str, present: list[tuple[str, list[int]]], reader: IndexReader) -> str:
    """Its main language, or else one in which it holds a word that it lacks as typed."""
    if not present:
        return "de" if _ends_a_compound(text.strip(), reader) else ""
    main, uses = present[0]
    if len(uses) >= _SURE_WORDS and sum(uses) >= _MAIN_SHARE * reader.totals().passages:
        return main
    words = [word for word in words_in(text[:200]) if word.term.isalpha()][:_MAX_WORDS_TRIED]
    typed = reader.counts(word.term for word in words)
    if not (unknown := [word for word in words if word.term not in typed]):
        return ""
    from memclaw.search.foreign import forms_of, query_words

    def holds(language: Language) -> bool:
        is_split = any(len(query_words(word.text, language, reader)) > 1 for word in unknown)
        forms = (form for _, form in forms_of(unknown, language, reader))
        return is_split or any(form.origin != "related" for form in forms)

    found = (c for c, _ in present if holds(language_by_code(c)))
    return next(found, "")


def _ends_a_compound(text: str, reader: IndexReader) -> bool:
    """A lone noun with a capital, which the store has only as in "Stromrechnung"."""
    if not (
        text.isalpha() and text.istitle() and _MIN_NOUN_LETTERS <= len(text) <= MAX_TERM_LENGTH
    ):
        return False
    term = stem(fold(text))
    return not reader.counts([term]) and any(t.endswith(term) for t in reader.containing([term]))

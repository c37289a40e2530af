"""Whether a text holds a word in another inflection, as search would find it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set

from memclaw.core.records import NamedTuple
from memclaw.language import other_language
from memclaw.language.analyzer import Word, fold, language_of_script
from memclaw.language.detection import detect
from memclaw.language.scripts import LATIN_LANGUAGES

_SHARED_LETTERS = 3


class _TermSet(NamedTuple):
    terms: Set[str]

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        return dict.fromkeys((term for term in terms if term in self.terms), 1)

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]:
        near = (term for term in self.terms if term.startswith(prefix))
        return {term: 1 for term in near if shortest <= len(term) <= longest}


def inflected_in(text: str, terms: Set[str], words: Mapping[str, str], around: str) -> set[str]:
    """The terms of those words that the text has only in another inflection.

    `terms` are the text's, and `words` has each word by its term. The language is that of the
    words, of the line in question, of the text or of what is `around` it.
    """
    missing = [Word(written, term) for term, written in words.items() if term not in terms]
    openings = tuple(word.term[:_SHARED_LETTERS] for word in missing)
    is_near = any(term.startswith(openings) for term in terms)
    if not (is_near or any(language_of_script(word.term) for word in missing)):
        return set()
    from memclaw.language.other.affixes import inflections

    lines = (line for line in text.split("\n") if any(map(fold(line).__contains__, openings)))
    codes = set(map(detect, {" ".join(words.values()), text, around, *lines}))
    languages = [None, *(other_language(code) for code in LATIN_LANGUAGES if code in codes)]
    held = _TermSet(terms)
    return {w.term for w in missing if any(inflections(w, one, held) for one in languages)}

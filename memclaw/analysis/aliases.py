"""Groups of words that mean the same, looked up by their terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from memclaw.analysis.terms import Word, fold, terms_in, words_in
from memclaw.core.query import Form

MAX_ALIAS_WORDS = 8


class AliasGroup(NamedTuple):
    word: str
    aliases: tuple[str, ...]
    source: str


class AliasBook(NamedTuple):
    """Plain lists and dicts, to be kept as JSON. A group is its source, then its entries."""

    groups: list[list[str]]
    groups_by_key: dict[str, list[int]]

    @classmethod
    def of(cls, groups: Iterable[AliasGroup]) -> AliasBook:
        book = cls([], {})
        for number, group in enumerate(groups):
            book.groups.append([group.source, group.word, *group.aliases])
            for key in {_key(list(words_in(entry))) for entry in (group.word, *group.aliases)}:
                book.groups_by_key.setdefault(key, []).append(number)
        return book

    def find(self, words: Sequence[Word]) -> Iterator[tuple[range, Form]]:
        """Each alias of each run of words, with the positions of that run."""
        keys = [_key([word]) for word in words]
        for start in range(len(words)):
            for end in range(start + 1, min(start + MAX_ALIAS_WORDS, len(words)) + 1):
                key = " ".join(keys[start:end])
                for number in self.groups_by_key.get(key, ()):
                    source, *entries = self.groups[number]
                    for entry in entries:
                        entry_words = list(words_in(entry))
                        if _key(entry_words) != key and (terms := _terms(entry, entry_words)):
                            yield range(start, end), Form(terms, entry, "alias", source)


def _key(words: Sequence[Word]) -> str:
    return " ".join(word.term or fold(word.text) for word in words)


def _terms(entry: str, words: Sequence[Word]) -> tuple[str, ...]:
    if len(words) == 1:
        return (words[0].term,) if words[0].term else ()
    terms = tuple(terms_in(entry))
    # Without its stop words "out of memory" would match every "memory".
    return terms if len(terms) > 1 else ()

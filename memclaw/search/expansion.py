"""Other forms of a word: its aliases, and the typos, compounds and relatives in the store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Final, Literal

from memclaw.core.model import NAME_MARK
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import Vocabulary
from memclaw.language.analyzer import (
    MAX_TERM_LENGTH,
    Word,
    fold,
    is_common,
    stem,
    terms_in,
    words_in,
)

MAX_ALIAS_WORDS = 8


# How a form comes from the word that was typed.
Origin = Literal["typed", "alias", "typo", "compound", "related", "date", "property"]
TYPED: Final = "typed"


class Form(NamedTuple):
    """One way in which a keyword can stand in a memory: these terms, side by side."""

    terms: tuple[str, ...]
    text: str
    origin: Origin = TYPED
    # For an alias, the file that it comes from.
    source: str = ""
    passages: int = 0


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


MIN_NAME_LETTERS = 4
# An unknown short word is more often another word than a misspelt one: horse is not house.
MIN_WORD_LETTERS = 7
MIN_LETTERS_FOR_TWO_TYPOS = 9
MIN_SHARED_LETTERS = 5
MAX_EXTRA_LETTERS = 4
MAX_RELATIVES = 3


def repair_typo(word: str, vocabulary: Vocabulary) -> Form | None:
    """The nearest name, or else the nearest long word. Never for anything with a digit."""
    typed = fold(word)
    # No term is longer, and trying each slip costs the square of the length.
    if not typed.isalpha() or not MIN_NAME_LETTERS <= len(typed) <= MAX_TERM_LENGTH:
        return None
    edits = 2 if len(typed) >= MIN_LETTERS_FOR_TWO_TYPOS else 1
    names: dict[str, int] = {}
    for opening in {typed[0], typed[1] + typed[0]}:
        lengths = (len(typed) + 1 - edits, len(typed) + 1 + edits)
        names |= vocabulary.starting_with(NAME_MARK + opening, *lengths)
    names = {name[1:]: count for name, count in names.items()}
    if name := _nearest(typed, names, edits):
        return Form((stem(name),), name, "typo")
    if len(typed) < MIN_WORD_LETTERS:
        return None
    # A typo can hide the ending from the stemmer, so stems are compared with both spellings.
    typed_stem = stem(typed)
    terms = vocabulary.starting_with(typed[:2], max(5, len(typed_stem) - 1), len(typed) + 1)
    term = _nearest(typed_stem, terms, 1) or _nearest(typed, terms, 1)
    term = term or next((t for t in map(stem, _one_slip_from(typed)) if t in terms), None)
    if term is None:
        shorter = vocabulary.counts(t for t in map(stem, _one_slip_from(typed)) if len(t) > 4)
        term = max(sorted(shorter), key=shorter.__getitem__, default=None)
    return Form((term,), term, "typo") if term and not is_common(term) else None


def _one_slip_from(word: str) -> Iterator[str]:
    """The word with two neighbouring letters swapped."""
    for at in range(1, len(word) - 1):
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def _nearest(typed: str, choices: dict[str, int], edits: int) -> str | None:
    # Most unknown words are near nothing, and then rapidfuzz need not be imported.
    letters = set(typed)
    near = [word for word in choices if len(letters.symmetric_difference(word)) <= 2 * edits]
    pairs = {typed[at : at + 2] for at in range(len(typed) - 1)}
    near = [word for word in near if sum(pair not in word for pair in pairs) <= 3 * edits]
    if not near:
        return None
    from rapidfuzz.distance import OSA

    distance, _, best = min((OSA.distance(typed, word), -choices[word], word) for word in near)
    return best if distance <= edits else None


def splits(word: str) -> Iterator[Form]:
    """Reads "roadtrip" as "road trip"."""
    typed = fold(word)
    if typed.isalpha() and len(typed) <= 20:
        for at in range(3, len(typed) - 2):
            left, right = typed[:at], typed[at:]
            yield Form((stem(left), stem(right)), f"{left} {right}", "compound")


def joined(first: str, second: str) -> Form:
    """Reads "road trip" as "roadtrip", which is also the term of road-trip and roadTrip."""
    text = fold(first + second)
    return Form((stem(text),), text, "compound")


def relatives(term: str, vocabulary: Vocabulary) -> Iterator[Form]:
    """Terms that the stemmer keeps apart though one begins the other: painter and paint."""
    if not term.isalpha() or len(term) < MIN_SHARED_LETTERS:
        return
    shortest = max(MIN_SHARED_LETTERS, len(term) - MAX_EXTRA_LETTERS)
    near = vocabulary.starting_with(term[:shortest], shortest, len(term) + MAX_EXTRA_LETTERS)
    found = [
        other
        for other in near
        if other != term and other.isalpha() and (other.startswith(term) or term.startswith(other))
    ]
    for other in sorted(found, key=lambda other: (-near[other], other))[:MAX_RELATIVES]:
        yield Form((other,), other, "related")

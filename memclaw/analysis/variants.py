"""Other forms of a word that the store's own vocabulary suggests: typos, compounds, relatives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

from memclaw.analysis.terms import fold, is_common, stem
from memclaw.core.chunks import NAME_MARK
from memclaw.core.query import Form

MIN_NAME_LETTERS = 4
# An unknown short word is more often another word than a misspelt one: horse is not house.
MIN_WORD_LETTERS = 7
MIN_LETTERS_FOR_TWO_TYPOS = 9
MIN_SHARED_LETTERS = 5
MAX_EXTRA_LETTERS = 4
MAX_RELATIVES = 3


class Vocabulary(Protocol):
    """The terms of the scopes in view, each with the number of passages that hold it."""

    def counts(self, terms: Iterable[str]) -> dict[str, int]: ...

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]: ...


def repair_typo(word: str, vocabulary: Vocabulary) -> Form | None:
    """The nearest name, or else the nearest long word. Never for anything with a digit."""
    typed = fold(word)
    if not typed.isalpha() or len(typed) < MIN_NAME_LETTERS:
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

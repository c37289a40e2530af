"""Cuts a query without spaces into keywords, by function words and by what the store holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from memclaw.language.analyzer import Word
from memclaw.language.other import OtherLanguage
from memclaw.language.other.affixes import korean_endings
from memclaw.language.scripts import may_be_word, script_of, units_of

if TYPE_CHECKING:
    from memclaw.language.base import Terms

_MAX_LISTED_UNITS = 8
# Of a longer run the middle is left out.
_MAX_RUN_UNITS = 200
# What a piece is worth. A pair that the store holds has up to 1 more, as its units keep together.
_KNOWN_PAIR, _UNKNOWN_PAIR = 0.5, 0.1
_LISTED_UNIT, _STOP_UNIT, _MINOR_UNIT = 0.7, 0.3, 0.1


def words_of_run(run: str, language: OtherLanguage, vocabulary: Terms) -> Iterator[Word]:
    units = units_of(run)
    if len(units) > _MAX_RUN_UNITS:
        units = units[: _MAX_RUN_UNITS // 2] + units[-_MAX_RUN_UNITS // 2 :]
    known = vocabulary.counts({*units, *map("".join, pairwise(units))})
    if language.code == "ko":
        yield from _korean(units, language, known)
        return
    is_all_kana = all(script_of(unit[0]) == "Hiragana" for unit in units)
    for start, end in _best_cut(len(units), lambda a, b: _worth(units[a:b], language, known)):
        text = "".join(units[start:end])
        listed = language.listed_as(text)
        if end - start == 1 and len(units) > 1 and not (listed or may_be_word(text)):
            # A letter is no term, but with its neighbour it may be one.
            pairs = ("".join(units[max(0, at) : at + 2]) for at in (start - 1, start))
            text = next((pair for pair in pairs if pair != text and pair in known), "")
            listed = "minor"
        is_grammar = not is_all_kana and any(script_of(char) == "Hiragana" for char in text)
        if listed == "stop" or (listed and (end - start > 2 or text not in known)):
            yield from [Word(text, "")] if text else ()
        else:
            yield Word(text, text, is_minor=bool(listed) or is_grammar)


def _worth(units: list[str], language: OtherLanguage, known: dict[str, int]) -> float | None:
    text = "".join(units)
    listed = language.listed_as(text)
    if len(units) == 1:
        return {"stop": _STOP_UNIT, "minor": _MINOR_UNIT}.get(listed, 0.0)
    if listed:
        return _LISTED_UNIT * len(units)
    if len(units) > 2 or script_of(text[0]) != script_of(text[-1]):
        return None
    if text not in known:
        return _UNKNOWN_PAIR
    rarer = min(known.get(unit, 10 * known[text]) for unit in units)
    return _KNOWN_PAIR + known[text] / max(rarer, known[text])


def _best_cut(length: int, worth: Callable[[int, int], float | None]) -> list[tuple[int, int]]:
    """The pieces whose worths have the highest sum. None is the worth of what is no piece."""
    best = [(0.0, 0)]
    for end in range(1, length + 1):
        starts = range(max(0, end - _MAX_LISTED_UNITS), end)
        worths = ((worth(start, end), start) for start in starts)
        best.append(max((best[at][0] + one, at) for one, at in worths if one is not None))
    pieces, end = [], length
    while end:
        pieces.append((best[end][1], end))
        end = best[end][1]
    return pieces[::-1]


def _korean(units: list[str], language: OtherLanguage, known: dict[str, int]) -> Iterator[Word]:
    """A word begins with its meaning, and particles and endings follow."""
    whole, endings = "".join(units), korean_endings()
    ends = [at for at in range(1, len(whole) + 1) if _is_made_of(whole[at:], endings.__contains__)]
    # Two syllables that the store holds are a word, even if the second is also a particle.
    is_verb = len(whole) > 2 and bool(language.listed_as(whole[0]))
    length = next((at for at in ends if at > 1 or is_verb or whole[:2] not in known), len(whole))
    base = whole[:length]
    if language.listed_as(whole) == "stop":
        yield Word(whole, "")
        return
    is_minor = any(language.listed_as(whole[:at]) for at in ends if at >= length)
    pairs = ["".join(pair) for pair in pairwise(base)] or [base]
    yield Word(pairs[0], pairs[0], is_minor=is_minor)
    # Those that the store lacks are more likely an ending than the rest of a compound.
    yield from (Word(pair, pair, is_minor=is_minor) for pair in pairs[1:] if pair in known)


def consists_of(run: str, language: OtherLanguage) -> bool:
    """Whether it is nothing but small talk, function words and endings."""
    endings = korean_endings() if language.code == "ko" else ()

    def is_listed(text: str) -> bool:
        return text in language.smalltalk or bool(language.listed_as(text))

    if endings:
        heads = (at for at in range(1, len(run) + 1) if is_listed(run[:at]))
        return any(_is_made_of(run[at:], endings.__contains__) for at in heads)
    return _is_made_of(run, is_listed)


def _is_made_of(text: str, is_piece: Callable[[str], bool]) -> bool:
    reached = [0]
    for end in range(1, len(text) + 1):
        if any(is_piece(text[at:end]) for at in reached[-3 * _MAX_LISTED_UNITS :]):
            reached.append(end)
    return reached[-1] == len(text)

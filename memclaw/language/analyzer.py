"""The one analyzer: files and queries both become terms here."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

import Stemmer

from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.language import LANGUAGES, other_language
from memclaw.language.scripts import (
    LANGUAGE_OF_SCRIPT,
    is_unspaced,
    may_be_word,
    script_of,
    toned_term,
    units_of,
)

if TYPE_CHECKING:
    from memclaw.language.other import OtherLanguage

# Raise the number whenever this module or a word list changes what a text's terms are.
ANALYZER_VERSION = f"4/{Stemmer.version()}"
MAX_TERM_LENGTH = 80
# Besides letters and digits, these can stand inside a term.
TERM_PUNCTUATION = ".-+#@:"

_UNDECOMPOSED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "þ": "th", "ı": "i"}
)
_PUNCTUATION_VARIANTS = {"’": "'", "ʼ": "'", "‐": "-", "\xad": "", "\u200d": "", "\u200c": ""}
# Accents, Hebrew and Arabic vowel marks, the Arabic stretching line and the Devanagari dot.
_MARKS = "[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u093c]+"
# What people write in more than one way: final letters, nasal signs and digits.
_LETTER_VARIANTS = str.maketrans(
    "ךםןףץىٱ\u0901٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹०१२३४५६७८९", "כמנפציا\u0902" + "0123456789" * 3
)
_ENGLISH = LANGUAGES[0]

_LETTERS = r"[^\x00-/:-@\[-`{-\x7f]+"
_WORD = fixed(rf"{_LETTERS}(?:(?:[-_./\\@:']+|(?<=\d),(?=\d\d\d\b)){_LETTERS})*(?:\+\+|#)?")
_OUTER_PUNCTUATION = ".,;:!?()[]{}*`\"'"
_SEPARATOR = fixed(r"[-_./\\@:']+")
# The hyphen of a range, as in 1.2-1.4, is none. A run of hyphens is tried once, from its start.
_BEFORE_A_VERSION = r"(?:(?<!-)(?<!\d\.\d)|(?<=\d\.\d-))-++(?=v?\d+\.\d)"
# Each clitic costs a pass over the word, and a word with more apostrophes is no speech.
_MAX_CLITICS = 20


class Word(NamedTuple):
    """A word as written. A stop word has no term; an identifier has one and also parts."""

    text: str
    term: str
    parts: tuple[Word, ...] = ()
    # In a query: a function word of its language that is searched, but counts little.
    is_minor: bool = False
    # A Vietnamese syllable has a second term, which keeps its marks apart: bán, bàn, bạn.
    toned: str = ""

    @property
    def terms(self) -> list[str]:
        terms = [self.term] if self.term else []
        if self.toned:
            terms.append(self.toned)
        for part in self.parts:
            terms += part.terms
        return terms


def fold(text: str) -> str:
    """Lower case without accents and vowel marks. Russian й is a letter of its own."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFD", text.casefold().translate(_UNDECOMPOSED))
    bare = fixed(_MARKS).sub("", decomposed.replace("и\u0306", "й"))
    return unicodedata.normalize("NFC", bare).translate(_LETTER_VARIANTS)


def stem(folded: str) -> str:
    """The script picks the stemmer, so that a word has one term wherever it stands."""
    language = language_of_script(folded)
    return language.own_stem(folded) if language else _ENGLISH.stem(folded)


def language_of_script(word: str) -> OtherLanguage | None:
    """None for the Latin script, whose words do not show their language."""
    code = word >= "\u0370" and LANGUAGE_OF_SCRIPT.get(script_of(word[0]))
    return other_language(code) if code else None


def words_in(text: str) -> Iterator[Word]:
    for piece in text.split():
        yield from _words_of_piece[piece]


def terms_line(text: str) -> str:
    """The terms of a text in order, each followed by a space."""
    return "".join(map(_terms_of_piece.__getitem__, text.split()))


def pieces_in(text: str) -> Iterator[tuple[str, str]]:
    """What stands between spaces, each with its line of terms."""
    pieces = text.split()
    return zip(pieces, map(_terms_of_piece.__getitem__, pieces), strict=True)


def terms_in(text: str) -> list[str]:
    return terms_line(text).split()


def names_in(text: str) -> set[str]:
    """The capitalised words of a text, folded but not stemmed: the targets of typo repair."""
    return _names_among(text.split())


def lines_and_names(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """The `terms_line` of each text, and the `names_in` all of them, for one split of each."""
    lines, all_pieces = [], []
    for pieces in map(str.split, texts):
        lines.append("".join(map(_terms_of_piece.__getitem__, pieces)))
        all_pieces += pieces
    return lines, _names_among(all_pieces)


def _names_among(pieces: list[str]) -> set[str]:
    return set("".join(map(_names_of_piece.__getitem__, filter(str.istitle, pieces))).split())


def is_common(term: str) -> bool:
    """Whether a term is an everyday word, one character or Japanese grammar, and says little."""
    if not (language := language_of_script(term)):
        return not term or _ENGLISH.is_common(term)
    is_grammar = all(script_of(char) == "Hiragana" for char in term)
    return is_grammar or len(units_of(term)) == 1 or term in language.common_terms


def is_everyday(word: Word) -> bool:
    """Like is_common, but by the spelling: "container" only shares its stem with "contain"."""
    if (written := fold(word.text)).isascii():
        return _ENGLISH.is_everyday(written, word.term)
    if (language := language_of_script(written)) and not is_unspaced(written[0]):
        return bool(language.listed_as(written))
    return is_common(word.term)


def runs_in(piece: str) -> Iterator[tuple[bool, str]]:
    """Its letters, cut where a script without spaces begins or ends, and whether each is one."""
    cleaned = "".join(map(_letter_or_space, unicodedata.normalize("NFKC", piece)))
    return ((unspaced, "".join(chars)) for unspaced, chars in groupby(cleaned, is_unspaced))


def _split_piece(piece: str) -> tuple[Word, ...]:
    if piece.isascii():
        return tuple(map(_analysed.__getitem__, _WORD.findall(piece)))
    words: list[Word] = []
    for unspaced, run in runs_in(piece):
        if unspaced:
            words.extend(Word(term, term) for term in map(_bounded, _pairs_and_words(run)))
        else:
            # A mark with no letter under it folds to nothing.
            words.extend(_analyse(text) for text in _WORD.findall(run) if fold(text))
    return tuple(words)


def _terms_of(piece: str) -> str:
    if piece.isascii():
        # "word", "word," and "(word)" share one analysis.
        if (bare := piece.strip(_OUTER_PUNCTUATION)) != piece:
            return _terms_of_piece[bare]
        if _is_plain(piece):
            return (term := _plain_term(piece)) and f"{term} "
    terms = [term for word in _split_piece(piece) for term in word.terms]
    return f"{' '.join(terms)} " if terms else ""


def _is_plain(text: str) -> bool:
    """A word or a number without humps."""
    return text.isdigit() or (text.isalpha() and (text[1:].islower() or text.isupper()))


def _plain_term(text: str) -> str:
    """What the whole analysis comes to for a plain word in ASCII."""
    folded = text.lower()
    return "" if _ENGLISH.is_stop_word(folded, text) else _bounded(_ENGLISH.stem(folded))


def _pairs_and_words(run: str) -> Iterator[str]:
    units = units_of(run)
    for at, unit in enumerate(units):
        if len(units) == 1 or may_be_word(unit):
            yield unit
        if at + 1 < len(units):
            yield unit + units[at + 1]


def _letter_or_space(char: str) -> str:
    if char in _PUNCTUATION_VARIANTS:
        return _PUNCTUATION_VARIANTS[char]
    if "\ufe00" <= char <= "\ufe0f":  # emoji presentation marks
        return " "
    return char if char.isascii() or unicodedata.category(char)[0] in "LMN" else " "


def _analyse(text: str) -> Word:
    if text.isascii() and _is_plain(text):
        return Word(text, _plain_term(text))
    folded = fold(text)
    # With its accent, French "thé" or Vietnamese "thể" is not the English word.
    if text.isascii() and _ENGLISH.is_stop_word(folded, text):
        return Word(text, "")
    if (bare := _ENGLISH.without_clitic(text, folded)) != text and bare.count("'") < _MAX_CLITICS:
        return _analyse(bare)
    if text.endswith(("++", "#")):
        return _analyse_language_name(text)
    text = text.replace(",", "")
    segments = _SEPARATOR.split(text)
    pieces = [piece for segment in segments for piece in _split_humps(segment)]
    if len(pieces) == 1:
        return Word(text, _bounded(stem(folded := fold(text))), toned=toned_term(text, folded))
    return Word(text, _whole_term(text, pieces), _parts(text, segments, pieces))


def _analyse_language_name(text: str) -> Word:
    """C++, C# and "C/C++" keep their signs."""
    *others, name = _SEPARATOR.split(text)
    bare = name.rstrip("+#")
    word = Word(name, _bounded(fold(name)), (_analyse(bare),) if len(bare) > 2 else ())
    return Word(text, "", (*map(_analyse, others), word)) if others else word


def _whole_term(text: str, pieces: list[str]) -> str:
    folded = fold(text)
    if folded[:1] == "v" and folded[1:2].isdigit() and "." in folded:
        folded = folded[1:]
    if "@" in folded or _is_number(folded):
        return _bounded(re.sub(r"[_/\\']", "-", folded))
    # Without separators, load_keys, loadKeys and load-keys are one term.
    return _bounded(stem(fold("".join(pieces))))


def _parts(text: str, segments: list[str], pieces: list[str]) -> tuple[Word, ...]:
    if len(segments) == 1:
        # A hash or a key has many humps and no meaningful parts.
        is_random = len(pieces) > 3 and any(piece.isdigit() for piece in pieces)
        return () if is_random else tuple(map(_part_of_piece.__getitem__, pieces))
    for separators in (r"[/\\@]+", r"[:']+"):
        if len(larger := fixed(separators).split(text)) > 1:
            return tuple(map(_analysed.__getitem__, larger))
    number = text.removeprefix("v")
    if _is_number(number) and "." in number and number.count(".") < 8 and "-" not in number:
        # 3.11.7 is also found by 3.11.
        return (_analyse(number.rpartition(".")[0]),) if number.count(".") > 1 else ()
    for separators in (_BEFORE_A_VERSION, r"(?<!\d)\.+|\.+(?!\d)"):
        if len(larger := fixed(separators).split(text)) > 1:
            return tuple(_analysed[part] for part in larger if part)
    return tuple(map(_analysed.__getitem__, segments))


def _part(piece: str) -> Word:
    folded = fold(piece)
    is_empty = len(folded) < 2 or _ENGLISH.is_stop_word(folded)
    return Word(piece, "" if is_empty else _bounded(stem(folded)))


def _is_number(text: str) -> bool:
    return text[:1].isdigit() and not any(char.isalpha() for char in text)


def _split_humps(segment: str) -> list[str]:
    """Splits camelCase, HTTPServer and utf8."""
    if _is_plain(segment):
        return [segment]
    cuts = [0]
    for at in range(1, len(segment)):
        before, char = segment[at - 1], segment[at]
        if char.islower() and before.isalpha():
            continue
        rest = segment[at + 1 : at + 3]
        starts_word = before.isupper() and len(rest) == 2 and rest.isalpha() and rest.islower()
        if before.isdigit() != char.isdigit() or (
            char.isupper() and (before.islower() or starts_word)
        ):
            cuts.append(at)
    return [segment[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


def _bounded(term: str) -> str:
    return term[:MAX_TERM_LENGTH]


def _names_line(piece: str) -> str:
    words = (part for word in _split_piece(piece) for part in word.parts or (word,))
    return "".join(
        f"{_bounded(fold(word.text))} "
        for word in words
        if word.term and len(word.text) > 3 and word.text.isalpha() and not is_common(word.term)
    )


_Value = TypeVar("_Value")


class _Memo(dict[str, _Value]):
    """A bounded cache whose hits run at dictionary speed, which indexing depends on."""

    def __init__(self, compute: Callable[[str], _Value]) -> None:
        self._compute = compute

    def __missing__(self, piece: str) -> _Value:
        value = self._compute(piece)
        if len(piece) <= MAX_TERM_LENGTH:
            if len(self) >= 100_000:
                self.clear()
            self[piece] = value
        return value


_words_of_piece = _Memo(_split_piece)
_names_of_piece = _Memo(_names_line)
_terms_of_piece = _Memo(_terms_of)
# Identifiers and paths are many, and their parts few.
_analysed = _Memo(_analyse)
_part_of_piece = _Memo(_part)


def locate_terms(text: str, terms: Collection[str]) -> Iterator[tuple[int, int, str]]:
    """Start, end and term of each such word, in order."""
    wanted, end = set(terms), 0
    for piece, terms_line in pieces_in(text):
        at = text.find(piece, end)
        end = at + len(piece)
        if terms_line and not wanted.isdisjoint(terms_line.split()):
            for word in words_in(piece):
                at = max(at, text.find(word.text, at, end))
                yield from _locate_in(word, text, at, end, wanted)


def _locate_in(
    word: Word, text: str, at: int, end: int, wanted: set[str]
) -> Iterator[tuple[int, int, str]]:
    start = text.find(word.text, at, end)
    if term := next((one for one in (word.term, word.toned) if one in wanted), ""):
        # Normalisation may have changed the word's letters; then its whole piece stands for it.
        yield (start, start + len(word.text), term) if start >= 0 else (at, end, term)
    for part in word.parts:
        yield from _locate_in(part, text, max(at, start), end, wanted)

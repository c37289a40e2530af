"""Picks the few sentences that say the most of a prompt or a reply. It rewords nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.language.analyzer import is_common, terms_in
from memclaw.text.markdown import code_spans, without_code
from memclaw.text.sentences import sentences_of, shortened, split_sentences
from memclaw.text.voices import typed_part as typed_part

# Of a longer text only the start is read.
MAX_READ_CHARS = 12_000
GAP = " … "
# A block of code goes along with the line that introduces it only up to this length.
MAX_CODE_CHARS = 240
# A sentence says enough with this many rare terms, and is prose with this many words outside code.
_FULL_TERMS, _PLAIN_WORDS = 7, 6
# What a conclusion and the query's words add, and the place at which being early counts half.
_CONCLUSION, _FOCUS, _HALF_AT_PLACE = 0.5, 1.5, 4
# What is left of the worth of a table's row or a list of names, and of a sentence that must be cut.
_NO_PROSE, _CUT = 0.4, 0.5
# A sentence that is worth less than this share of the best one is not worth its room.
_SHARE_OF_BEST = 0.35
_MARKUP = r"\*\*|^\s*(?:(?:#+|>+|[-*+•]|(?:\*\*)?\d{1,3}[.)])\s+)+|[✅❌⚠✓🎉]️?"
_TABLE_RULE = r"[\s|:=_*-]*"


class _Sentence(NamedTuple):
    text: str
    terms: frozenset[str]
    # What it is worth before its place and the query count.
    substance: float


def gist(text: str, most: int, focus: Mapping[str, float] | None = None) -> str:
    """One line of at most `most` characters, in the order of the text.

    Early sentences, conclusions and those with the weighted terms of `focus` come first.
    """
    sentences = list(_sentences(text[:MAX_READ_CHARS]))
    places = [at for at, one in enumerate(sentences) if one.substance]
    if not places:
        return shortened(" ".join(one.text for one in sentences) or text, most - 1)
    unsaid = dict(focus or {})
    most_held = max(sum(unsaid.get(term, 0) for term in one.terms) for one in sentences) or 1.0
    early = {at: _HALF_AT_PLACE / (_HALF_AT_PLACE + number) for number, at in enumerate(places)}

    def worth(at: int) -> float:
        held = sum(unsaid.get(term, 0) for term in sorted(sentences[at].terms)) / most_held
        return sentences[at].substance * (early[at] + _FOCUS * held)

    first = max(places, key=lambda at: worth(at) * (_CUT if len(sentences[at].text) >= most else 1))
    chosen, least = {first}, _SHARE_OF_BEST * worth(first)
    room = most - len(sentences[first].text)
    while room > 0:
        for term in unsaid.keys() & sentences[first].terms:
            unsaid[term] /= 2
        fitting = [
            at for at in places if at not in chosen and len(sentences[at].text + GAP) <= room
        ]
        # What follows a chosen sentence reads better than one from afar.
        first = max(fitting, key=lambda at: worth(at) + least * (at - 1 in chosen), default=-1)
        if first < 0 or worth(first) + least * (first - 1 in chosen) < least:
            break
        chosen.add(first)
        room -= len(sentences[first].text + GAP)
    line = ""
    for at in sorted(chosen):
        # A list's items have no stops between them.
        joint = GAP if at - 1 not in chosen else " " if line.endswith((".", "!", "。")) else "; "
        line += joint * bool(line) + sentences[at].text
    return shortened(line, most - 1)


def request_gist(prompt: str, most: int, focus: Mapping[str, float] | None = None) -> str:
    """A prompt without what was pasted into it, from its best match or its first request on."""
    typed = typed_part(prompt[:MAX_READ_CHARS]) or prompt
    if len(line := " ".join(typed.split())) <= most:
        return line
    work, sentences = language_of(typed).work, sentences_of(typed)

    def worth(at: int) -> tuple[float, bool]:
        held = sum((focus or {}).get(term, 0) for term in sorted(set(terms_in(sentences[at]))))
        return held, work.asks(sentences[at]) and not work.is_chore(sentences[at])

    first = max(range(len(sentences)), key=worth, default=0)
    return shortened(" ".join(sentences[first:]) or line, most - 1)


def _sentences(text: str) -> Iterator[_Sentence]:
    work = language_of(text).work
    for sentence in _joined(_pieces(text)):
        terms = frozenset(terms_in(sentence))
        substance = min(1.0, sum(not is_common(term) for term in terms) / _FULL_TERMS)
        is_empty = work.announces(sentence) or (
            work.is_courtesy(sentence) and len(terms) < 2 * _FULL_TERMS
        )
        if is_empty or sentence.endswith(("?", ":")) or len(sentence.split()) < 3:
            substance = 0.0
        elif " | " in sentence or _is_mostly_code(sentence):
            substance *= _NO_PROSE
        elif work.concludes(sentence):
            substance += _CONCLUSION * substance**0.5
        yield _Sentence(sentence, terms, substance)


def _is_mostly_code(sentence: str) -> bool:
    return "`" in sentence and len(without_code(sentence, inline=True).split()) < _PLAIN_WORDS


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Each sentence, table row and short block of code, and whether it is code."""
    at = 0
    for start, end in (*code_spans(text), (len(text), len(text))):
        for line in text[at:start].split("\n"):
            plain = " ".join(re.sub(_MARKUP, "", line).split())
            if re.fullmatch(_TABLE_RULE, plain):
                continue
            if line.startswith("#") or (line.startswith("**") and line.rstrip().endswith("**")):
                yield plain if plain.endswith((".", "!", "?", ":")) else f"{plain}:", False
            else:
                yield from ((one.strip("| "), False) for one in split_sentences(plain))
        code = text[start:end].strip().partition("\n")[2].rstrip("`~")
        yield " ".join(code.split()) if len(code) <= MAX_CODE_CHARS else "", True
        at = end


def _joined(pieces: Iterator[tuple[str, bool]]) -> Iterator[str]:
    """A heading or a line that ends in a colon stays with what it introduces."""
    opening = ""
    for text, is_code in pieces:
        if is_code:
            if opening:
                yield f"{opening} `{text}`" if text else opening
            opening = ""
        elif text.endswith(":"):
            if opening:
                yield opening
            opening = text
        else:
            work = language_of(opening).work
            is_idle = work.is_courtesy(opening) or work.announces(opening) or work.is_chore(opening)
            yield text if is_idle else f"{opening} {text}".lstrip()
            opening = ""
    if opening:
        yield opening

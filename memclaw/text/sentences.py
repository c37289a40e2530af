"""Where a sentence ends, and which sentences of a turn are prose."""

from __future__ import annotations

from memclaw.core.patterns import fixed
from memclaw.language import language_of
from memclaw.text.markdown import without_code
from memclaw.text.private import blank_private

MAX_SENTENCE_CHARS = 400

# Patterns are compiled when they are used, since most hooks split nothing.
_NOT_PROSE = r"(?m)^(?: {4}|\t|[ ]{0,3}(?:[#>|$]|<\w|\\###)).*"
# What a host puts in an attachment's place, such as [Image #1] or [file: notes.pdf].
_PLACEHOLDER = r"\[\w+(?::| #)[^\]\n]{0,400}\](?!\()"
_OPENING = r"\s*(?:(?:[-*+•]|\d{1,3}[.)])\s+)?"
_END = r"[.!?؟\u037e]\s+(?=(\w*))|[。！？।॥]\s*"
_LAST_WORD = r"\w+(?:\.\w+)*\Z"
_MAX_ABBREVIATION_CHARS = 16


def sentence_spans(paragraph: str) -> list[tuple[int, int]]:
    """Start and end of each sentence, without a bullet. A line end counts as a space."""
    spans = []
    opening = fixed(_OPENING).match(paragraph)
    start = opening.end() if opening else 0
    for end in fixed(_END).finditer(paragraph, start):
        at = end.start()
        word = fixed(_LAST_WORD).search(paragraph[max(0, at - _MAX_ABBREVIATION_CHARS) : at])
        if not (
            end[0][0] == "." and word and language_of(paragraph).is_abbreviation(word[0], end[1])
        ):
            spans.append((start, at + 1))
            start = end.end()
    last = len(paragraph.rstrip())
    return [*spans, (start, last)] if start < last else spans


def split_sentences(paragraph: str) -> list[str]:
    return [paragraph[start:end] for start, end in sentence_spans(paragraph)]


def prose_of(text: str) -> str:
    return fixed(_NOT_PROSE).sub("", fixed(_PLACEHOLDER).sub("\n", without_code(text)))


def sentences_of(text: str) -> list[str]:
    """Each stands word for word in the text, outside any private span."""
    lines = prose_of(blank_private(text, "\n")).split("\n")
    return [sentence for line in lines for sentence in split_sentences(line)]


def shortened(text: str, most: int = MAX_SENTENCE_CHARS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else (text[:most].rpartition(" ")[0] or text[:most]) + "…"

"""The sentences of a turn that are prose, as opposed to code, tables and headings."""

from __future__ import annotations

import re

MAX_SENTENCE_CHARS = 400

_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|\Z)")
_NOT_PROSE = re.compile(r"(?m)^(?: {4}|\t|[ ]{0,3}(?:[#>|$]|<\w|\\###)).*")
# What a host puts in an attachment's place, such as [Image #1] or [file: notes.pdf].
_PLACEHOLDER = re.compile(r"\[\w+(?::| #)[^\]\n]{0,400}\](?!\()")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s+")
_ABBREVIATIONS = ("[A-Z]", "e\\.g", "i\\.e", "vs", "Dr", "Mr", "Mrs", "Ms", "St", "Prof")
_END = re.compile(
    r"(?<=[.!?])" + "".join(rf"(?<!\b{short}\.)" for short in _ABBREVIATIONS) + r"\s+|(?<=[。！？])"
)
# Words that open a sentence and add nothing to it.
_LEAD_IN = re.compile(
    r"(?i)(?:(?:ok|okay|so|well|also|and|but|hey|hi|hello|oh|yes|yeah|wow|btw|by the way|fyi"
    r"|actually|as i said|for the record|heads up|just so you know)(?:[,:!]+ ?| [—-] | )"
    r"|(?:again|now|anyway|noted|got it|sure|great|nice|thanks|update|correction|reminder"
    r"|(?:good|bad|big) news|change of plans?|quick (?:one|note|update)|one more thing|unrelated"
    r"|separately|(?:new|different|another|separate) (?:topic|question|thing))(?:[,:!]+| [—-]) )+"
)


def prose_of(text: str) -> str:
    return _NOT_PROSE.sub("", _PLACEHOLDER.sub("\n", _CODE_BLOCK.sub("\n", text)))


def sentences_of(text: str) -> list[str]:
    """Each stands word for word in the text."""
    return [sentence for line in prose_of(text).split("\n") for sentence in split_sentences(line)]


def split_sentences(line: str) -> list[str]:
    line = line.strip()
    bullet = _BULLET.match(line)
    return [sentence for sentence in _END.split(line[bullet.end() if bullet else 0 :]) if sentence]


def without_lead_in(sentence: str) -> str:
    lead_in = _LEAD_IN.match(sentence)
    return sentence[lead_in.end() :].lstrip() if lead_in else sentence


def shortened(text: str, most: int = MAX_SENTENCE_CHARS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else (text[:most].rpartition(" ")[0] or text[:most]) + "…"

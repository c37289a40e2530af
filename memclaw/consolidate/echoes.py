"""Takes out of a topic what the assistant only repeats from memory."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memclaw.consolidate.segments import Topic, readable
from memclaw.core.model import ASSISTANT, USER
from memclaw.facts.rules import read_sentence
from memclaw.language.analyzer import terms_in
from memclaw.store.logs import LoggedTurn
from memclaw.text.sentences import MAX_SENTENCE_CHARS, sentences_of

_CITES_MEMORY = re.compile(
    r"(?i)\b(?:I (?:remember|recall)|(?:according to|from|per|based on) (?:my|your) "
    r"(?:memory|notes)|(?:my|your) (?:memory|notes) (?:says?|shows?)"
    r"|you(?: once| previously|'ve)? told me"
    r"|(?:as|since) you (?:said|mentioned) (?:before|earlier|last))\b"
)
_CLAUSE_BREAK = re.compile(
    r"(?i)[,;:] | [-–] |[—()]|\b(?:since|because|as|given|that|so|and|but|I know)\b"
)
_AS_THE_USER = {"you": "I", "you're": "I'm", "you are": "I am", "your": "my"}
_ADDRESS = re.compile(r"(?i)\byou(?:'re| are|r)?\b")


def without_echoes(topic: Sequence[LoggedTurn]) -> Topic:
    """A log does not hold what was injected, so an echo is known by its form."""
    told = {t for turn in topic if turn.role != ASSISTANT for t in terms_in(readable(turn.text))}
    return [_cleaned(turn, told) if turn.role == ASSISTANT else turn for turn in topic]


def _cleaned(turn: LoggedTurn, told: set[str]) -> LoggedTurn:
    text = turn.text
    for sentence in sentences_of(readable(text)):
        if len(sentence) <= MAX_SENTENCE_CHARS and _is_echo(sentence, told):
            text = text.replace(sentence, "")
    return turn._replace(text=text.strip())


def _is_echo(sentence: str, told: set[str]) -> bool:
    """It cites memory, or states a fact whose value no person gave."""
    text = sentence.replace("**", "").replace("’", "'")
    if _CITES_MEMORY.search(text):
        return True
    text = _ADDRESS.sub(lambda found: _AS_THE_USER[found[0].lower()], text)
    return any(
        not told.issuperset(terms_in(reading.value))
        for clause in _CLAUSE_BREAK.split(text)
        if clause.strip().count(" ") > 1
        for reading in read_sentence(clause, USER)
    )

"""Reads which appointment a sentence moves or calls off."""

from __future__ import annotations

import re
from datetime import date

from memclaw.facts.statements import is_doubtful
from memclaw.language.analyzer import is_everyday, words_in
from memclaw.language.english.dates import find_date_phrase
from memclaw.text.sentences import without_lead_in

_MOVED = r"(?:moved|pushed|postponed|rescheduled)"
_CALLED_OFF = r"(?:cancell?ed|called off)"
_SUBJECT = r"(?P<subject>(?:[\w'’-]+ ){0,5}?[\w'’-]+)"
_WE = r"(?:I|we)(?:['’]ve| have| just)*"
_WAS = r"(?: is| was| has| has been| got)?"
_WHEN = r"(?: back| forward)?(?: from .{1,30}?)? (?:to|until) "
_MOVES = (
    re.compile(rf"(?i){_WE} {_MOVED} {_SUBJECT}{_WHEN}"),
    re.compile(rf"(?i){_SUBJECT}{_WAS} {_MOVED}{_WHEN}"),
)
_ENDS = (
    re.compile(rf"(?i){_WE} {_CALLED_OFF} {_SUBJECT}(?:[.,!]|$)"),
    re.compile(rf"(?i){_SUBJECT}{_WAS} {_CALLED_OFF}(?:[.,!]|$| because)"),
)
_HINT = re.compile(rf"(?i){_MOVED}|{_CALLED_OFF}")
_DENIED = re.compile(r"(?i)\b(?:not|never)\b|n['’]t\b")


def subject_withdrawn(sentence: str, written: date) -> frozenset[str]:
    """Its terms, or none. "The meeting" alone could be any, and a move needs its new day."""
    if not may_withdraw(sentence) or is_doubtful(sentence):
        return frozenset()
    for pattern in (*_ENDS, *(_MOVES if find_date_phrase(sentence, written, future=True) else ())):
        if (found := pattern.match(without_lead_in(sentence))) and not _DENIED.search(found[0]):
            words = [word for word in words_in(found["subject"]) if word.term]
            if not all(map(is_everyday, words)):
                return frozenset(word.term for word in words)
    return frozenset()


def may_withdraw(sentence: str) -> bool:
    return bool(_HINT.search(sentence))

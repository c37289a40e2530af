"""Tells from their English wording whether a later sentence changes an earlier one."""

from __future__ import annotations

import re
from typing import NamedTuple

from memclaw.language.analyzer import is_common, is_everyday, terms_in, words_in
from memclaw.language.english.months import MONTH_NAMES, WEEKDAY_NAMES

_CORRECTION = re.compile(r"(?i)^\W*(?:actually|scratch that|correction|I meant|update(?=:| \d))\b")
_CHANGE = re.compile(
    r"(?i)\b(?:no longer|any ?more|from now on|instead|(?:is|are|we|I) now|now (?:\w+s|on|at|in)"
    r"|moved|switched|changed|migrated|renamed|replaced|rescheduled|postponed|cancell?ed|reverted"
    r"|relocated|upgraded|downgraded|pushed (?:back|to)|stopped|dropped|quit|correction"
    r"|t(?:ook|akes|aken) over"
    r"|(?:raised|lowered|increased|decreased|reduced|bumped|cut|extended|shortened|slipped|delayed"
    r"|updated)(?=.{0,60} (?:to|by|until) .{0,12}\d))\b"
)
_UNSURE = re.compile(
    r"(?i)\?|\b(?:if|whether|maybe|perhaps|might|could|should|would|consider\w*)\b"
    r"|(?:n['’]t|\bnot|\bnever|\bnothing)(?: \w+)? "
    r"(?:mov|switch|chang|migrat|cancel|replac|rais|lower|increas|reduc|updat|slipp|delay)\w*ed\b"
)
_GIVES_UP = re.compile(
    r"(?i)\b(?:I|we)(?:['’]ve| have| just| finally)* (?:replaced|sold|dropped|quit|cancell?ed"
    r"|no longer \w+|stopped \w+ing|(?:moved|switched|migrated) (?:away )?(?:from|off))"
    r" (?:the |my |our )?(\w+)"
    r"|(\w+) (?:was|has been|got) (?:replaced|sold|dropped|cancell?ed|retired)\b"
)
_TIME_TERMS = frozenset(terms_in(" ".join((*MONTH_NAMES, *WEEKDAY_NAMES))))
_MAX_FURTHER_WORDS = 2


class _Terms(NamedTuple):
    numbers: set[str]
    names: set[str]
    others: set[str]


def is_plain(sentence: str) -> bool:
    """Not a question, a doubt or the denial of a change."""
    return not _UNSURE.search(sentence)


def states_change(sentence: str) -> bool:
    return bool(_CHANGE.search(sentence))


def is_correction(sentence: str) -> bool:
    return bool(_CORRECTION.match(sentence))


def names_of(text: str) -> list[str]:
    """The capitalised words that are not everyday ones."""
    capitalised = (word for word in words_in(text) if word.term and word.text[0].isupper())
    return [w.text for w in capitalised if not (is_everyday(w) or w.term in _TIME_TERMS)]


def given_up(sentence: str) -> set[str]:
    """The terms of what it puts an end to, as in "we replaced Jenkins"."""
    return set(terms_in(" ".join(found[1] or found[2] for found in _GIVES_UP.finditer(sentence))))


def repeats_change(later: str, earlier: str) -> bool:
    """As when an assistant confirms the change that it has just been told of."""
    news, known = terms_in(_CHANGE.split(later, maxsplit=1)[-1]), set(terms_in(earlier))
    return states_change(earlier) and all(term in known or is_common(term) for term in news)


def gives_other_value(later: str, earlier: str) -> bool:
    """Whether it says much the same with another number, or just the same with another name."""
    old, new = _own_terms(earlier, later), _own_terms(later, earlier)
    if old.names and new.names:
        # Names alone are a greeting. Where more differs, the sentences are about two things.
        says_more = bool(_own_terms(earlier, "").others)
        return says_more and not (old.numbers or new.numbers or old.others or new.others)
    telling = {word.term for word in words_in(f"{earlier} {later}") if not is_everyday(word)}
    only_old, only_new = old.others & telling, new.others & telling
    is_alike = not (only_old and only_new) and len(only_old | only_new) <= _MAX_FURTHER_WORDS
    return is_alike and bool(old.numbers and new.numbers)


def _own_terms(text: str, other: str) -> _Terms:
    own = {word.term for word in words_in(text) if word.term} - set(terms_in(other))
    numbers = {term for term in own if term[0].isdigit() or term in _TIME_TERMS}
    names = own.intersection(terms_in(" ".join(names_of(text))))
    return _Terms(numbers, names, own - numbers - names)

"""How English signals a change, a doubt or a denial. The words are in words/cues.txt."""

from __future__ import annotations

import re

from memclaw.core.patterns import fixed
from memclaw.language.english.wordlists import any_of, cue, cue_column, matcher

_LEAD_IN = (
    rf"(?i)(?:{cue('lead-in', 'bare')}(?:[,:!]+ ?| [—-] | )"
    rf"|{cue('lead-in', 'marked')}(?:[,:!]+| [—-]) )+"
)
_DOUBT = rf"(?i)\b{cue('doubt', 'fact')}\b"

_ANSWER, _AMOUNT = cue_column("change", "answer"), cue_column("change", "amount")
_CHANGE = (
    rf"(?i)\b(?:{any_of(_ANSWER)}|{any_of(_AMOUNT)}(?=.{{0,60}} (?:to|by|until) .{{0,12}}\d))\b"
)
_CHANGE_VERB = any_of(cue for cue in _ANSWER | _AMOUNT if cue.split()[0].endswith("ed"))
_UNSURE = (
    rf"(?i)\?|\b{cue('doubt', 'answer')}\b"
    rf"|(?:n['’]t|\bnot|\bnever|\bnothing)(?: \w+)? {_CHANGE_VERB}\b"
)
_WE = r"(?:I|we)(?:['’]ve| have| just| finally)*"
_GIVES_UP = (
    rf"(?i)\b{_WE} (?:replaced|sold|dropped|quit|cancell?ed"
    rf"|no longer \w+|stopped \w+ing|{cue('change', 'switch')} (?:away )?(?:from|off))"
    r" (?:the |my |our )?(\w+)"
    r"|\b(\w++) (?:was|has been|got) (?:replaced|sold|dropped|cancell?ed|retired)\b"
)

_MOVED, _CANCELLED = cue("change", "move"), cue("change", "cancel")
_SUBJECT = r"(?P<subject>(?:[\w'’-]+ ){0,5}?[\w'’-]+)"
_WAS = r"(?: is| was| has| has been| got)?"
_WHEN = r"(?: back| forward)?(?: from .{1,30}?)? (?:to|until) "
_MOVES = (rf"{_WE} {_MOVED} {_SUBJECT}{_WHEN}", rf"{_SUBJECT}{_WAS} {_MOVED}{_WHEN}")
_CANCELLATIONS = (
    rf"{_WE} {_CANCELLED} {_SUBJECT}(?:[.,!]|$)",
    rf"{_SUBJECT}{_WAS} {_CANCELLED}(?:[.,!]|$| because)",
)

is_negated = matcher(r"(?i)\b(?:not|never|no|cannot|nobody)\b|n['’]t\b")
states_change = matcher(_CHANGE)
confirms_change = matcher(rf"(?i)\b{any_of(_ANSWER | _AMOUNT | cue_column('change', 'claim'))}\b")
states_end = matcher(rf"(?i)\b{cue('change', 'end')}\b")
is_correction = matcher(
    r"(?i)\W*(?:actually|scratch that|correction|I meant|update(?=:| \d))\b", "match"
)
is_return = matcher(r"\b(?:back|again)\b")
mentions_cancellation = matcher(rf"(?i)\b{_CANCELLED}\b")
may_reschedule = matcher(f"(?i){_MOVED}|{_CANCELLED}")


def without_lead_in(sentence: str) -> str:
    lead_in = fixed(_LEAD_IN).match(sentence)
    return sentence[lead_in.end() :].lstrip() if lead_in else sentence


def is_doubtful(sentence: str) -> bool:
    """A guess in the reason, as in "because MySQL would deadlock", leaves the rest standing."""
    return "?" in sentence or bool(fixed(_DOUBT).search(sentence.partition(" because ")[0]))


def is_plain(sentence: str) -> bool:
    return not fixed(_UNSURE).search(sentence)


def is_denial(clause: str) -> bool:
    return is_negated(clause) or bool(fixed(r"(?i)\b(?:used to|against)\b").search(clause))


def given_up(sentence: str) -> list[str]:
    return [found[1] or found[2] for found in fixed(_GIVES_UP).finditer(sentence)]


def appointment_moved(sentence: str) -> str:
    return _subject(_MOVES, sentence)


def appointment_cancelled(sentence: str) -> str:
    return _subject(_CANCELLATIONS, sentence)


def _subject(forms: tuple[str, ...], sentence: str) -> str:
    matches = (re.match(form, without_lead_in(sentence), re.IGNORECASE) for form in forms)
    return next((found["subject"] for found in matches if found and not is_negated(found[0])), "")

"""How people give a standing instruction in English."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from memclaw.language.english.wordlists import cue, one_of

_LEAD_IN = rf"(?i)(?:{cue('lead-in', 'instruction')}\b[\s,:!—-]*)*"
_ONWARDS = r"(?:from now on|going forward|in (?:the )?future)"
_NO_SUBJECT = rf"(?!(?:{one_of('instructions', 'subjects')}|we(?! use\b))\b)"
_RULE = (
    rf"(?i){_ONWARDS}\b,? (?:i want you to|you will|{_NO_SUBJECT}"
    r"(?!.*\b(?:might|may|maybe|will|could)\b)\w+)"
    rf"|{one_of('instructions', 'orders')} "
    r".* (?:from now on|going forward)\W*$"
    r"|(?:(?:in|for|when|before|after) [^,]{1,40}, |in this (?:repo|repository|project|codebase) )?"
    r"(?:please |you (?:should|must) |i(?: want|'d like) you to |make sure (?:to|you) "
    r"|remember to |we (?=\w+ use ))?"
    r"(?:always|never(?: ever)?|don'?t ever|do not ever),? (?P<verb>[a-z]+)"
)
_FACT = (
    r"(?i)(?:remember|keep in mind)(?: that |(?: this)?: |, | (?=i'm |i am |my ))"
    r"(?!(?:time|day|night|one|thing|when)\b|.*\b(?:yesterday|earlier|tried)\b)(?P<fact>.+)"
)
# "Always returns null", "never liked it": an order has the verb's base form.
_NO_ORDER = (
    rf"{one_of('instructions', 'no orders')}|(?!embed|shred|shed)\w{{2,}}[^e]ed"
    r"|(?!bring|string)\w{2,}ing|(?!alias)\w+[^su]s"
)
# Out of its conversation, this says nothing.
_EMPTY = r"(?i)\b(?:do (?:that|this|it)(?: again)?|say never|they say)\W*$"
_RELAYED = rf"(?i)\b{one_of('instructions', 'relays')}\b[^\n.:]{{0,80}}:[ \t]*\n"
_TEMPORARY = rf"(?i)\b{cue('temporary', 'instruction')}\b"


def before_relayed(text: str) -> str:
    return re.split(_RELAYED, text, maxsplit=1)[0]


def instructions_in(sentence: str) -> Iterator[tuple[Literal["feedback", "user"], str]]:
    for part in re.split("; (?=never )", sentence):
        part = re.sub(_LEAD_IN, "", part, count=1)
        if len(part.split()) < 3 or part.endswith(("?", ":")):
            continue
        if re.search(_TEMPORARY, part) or re.search(_EMPTY, part):
            continue
        if rule := re.match(_RULE, part.replace("’", "'")):
            if not re.fullmatch(_NO_ORDER, (rule["verb"] or "").lower()):
                yield "feedback", part
        elif (fact := re.match(_FACT, part)) and len(fact["fact"].replace("'", " ").split()) >= 3:
            yield "user", part

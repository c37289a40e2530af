"""Puts the many ways of telling a change into the few that the rules read."""

from __future__ import annotations

import re

from memclaw.facts.patterns import NAME

_JUST = r"(?:'ve| have| has)?(?: just| recently| finally| now)?"
_VERBS = (
    "moved|changed|switched|pushed|postponed|extended|raised|lowered|increased|reduced|bumped"
    "|updated|renamed"
)
_TO = r"(?: back| forward| up| down)?(?: from (?P<old>\S+(?: \S+)?))? to (?P<new>.+)"
_CHANGED = (
    re.compile(rf"(?:[Ww]e|[Ii]){_JUST} (?:{_VERBS}) (?P<what>.+?){_TO}"),
    re.compile(rf"(?P<what>.+?) (?:was|has been|got) (?:{_VERBS}){_TO}"),
)
_SYNONYMS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"(.+) is now on (port .+)", r"\1 moved to \2"),
        (rf"({NAME}|i){_JUST} got a new job at (.+)", r"\1 started a new job at \2"),
        (rf"({NAME}|i)(?:'m| am| is) no longer (?:at|with) (.+)", r"\1 left \2"),
        (rf"({NAME}|i){_JUST} (?:got|was|been) promoted to (.+)", r"\1 is now a \2"),
        (rf"({NAME}) is (?:now my (\w+)|my (\w+) now)", r"\1 is my new \2\3"),
        (rf"({NAME}){_JUST} t(?:ook|aken) over (.+) from {NAME}", r"\1 now owns \2"),
        (rf"({NAME}){_JUST} t(?:ook|aken) over (the .+ (?:service|project))", r"\1 now owns \2"),
    )
]
_INTRODUCTION = re.compile(rf"(?i:hi|hello|hey)(?: there)?[,!]? I(?:'m| am) ({NAME})(?:$|,| and )")
_NATIONALITY = re.compile(r"(?:ish|ese|ian|[cm]an)$|^(?:French|Dutch|Greek|Swiss|Czech|Thai)$")


def reworded(clause: str) -> str:
    """So "we raised the budget to $50k" becomes "the budget moved to $50k"."""
    for pattern in _CHANGED:
        if found := pattern.fullmatch(clause):
            unit = "port " if (found["old"] or "").startswith("port ") else ""
            # "Sam was moved to Berlin" and "I moved Sam to Berlin" tell of no new home.
            if unit or not re.fullmatch(rf"{NAME} {NAME}.*", f"{found['what']} {found['new']}"):
                return f"{found['what']} moved to {unit}{found['new'].removeprefix(unit)}"
    for pattern, plain in _SYNONYMS:
        if found := pattern.fullmatch(clause):
            return found.expand(plain)
    return clause


def introduced_name(sentence: str) -> str:
    """Only after a greeting does "I'm …" give a name, and not a mood or a nationality."""
    found = _INTRODUCTION.match(sentence)
    is_name = found and found[1].istitle() and not _NATIONALITY.search(found[1])
    return found[1] if found and is_name else ""

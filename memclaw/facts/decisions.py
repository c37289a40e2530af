"""How people say that they have decided something, or given a decision up."""

from __future__ import annotations

import re

from memclaw.core.model import Fact
from memclaw.facts.patterns import NAME, THING, TOOLS, is_place
from memclaw.facts.readings import Reading, stands_alone, trimmed
from memclaw.language.analyzer import terms_in

DECIDED = "decided"
# Whose a decision is when it names no subject.
TEAM = "team"

_WE = r"(?:we|i|the team)(?: have| has|'ve)?(?: just| finally| also)?"
_WE_WILL = r"(?:let'?s|we'll|we will|we(?:'re| are) going to)"
_WE_ARE = r"(?:we're|we are|i'm|i am)"
_DECIDES = rf"decision(?::| is)|{_WE} (?:decided|agreed|settled on)"
# These need a named thing after them to be a fact: "let's use a loop" is only a step.
_CHOOSES = (
    rf"{_WE} (?:chose|chosen|picked(?!(?: \w+)? up\b)|went with|opted for)"
    rf"|{_WE_WILL} (?:use|go with|stick with|switch to)"
    rf"|{_WE_ARE} (?:going with|sticking with|switching to)"
)
_CHANGES = (
    rf"(?:we|i)(?:'ve| have)? (?:switched|opted)|{_WE_WILL} (?:switch|keep|stick|move|drop)"
    rf"|{_WE_ARE} (?:switching|sticking|dropping)|we no longer use"
)
_ANY = re.compile(rf"(?i)\b(?:{_DECIDES}|{_CHOOSES}|{_CHANGES})(?!\w)")

_PRODUCT = rf"(?:{NAME}|{'|'.join(sorted(TOOLS))})(?: v?\d[\d.]*)?"
_FOR = rf" for (?:the |our )?(?P<subject>{THING})"
# "We agreed that it was bad" is an opinion.
_LINK = r"(?<=:)|(?<= on)| to| on|(?<!agreed) that|(?= not to | against )"
_DECISION = re.compile(rf"(?i)(?:{_DECIDES})(?:{_LINK}) (?P<value>.+)")
_CHOICE = re.compile(rf"(?i:{_CHOOSES}) (?P<value>{_PRODUCT} (?:for|over|as|instead of) .+)")
_SWITCH = re.compile(
    rf"[Ww]e(?:'ve| have|'re| are)? (?:switch|mov|migrat)(?:ed|ing) (?:(?:the |our )?"
    rf"(?P<what>{THING}?) )?from (?P<old>{_PRODUCT}) to (?P<new>{_PRODUCT})(?:{_FOR})?"
)
_DROP = re.compile(rf"[Ww]e (?:no longer use|stopped using) (?P<old>{_PRODUCT})(?:{_FOR})?")
_INSTEAD = re.compile(rf",? (?:instead$|(?:instead of|rather than) (?P<old>{THING}?)(?= for |$))")
_NO_SUBJECT = re.compile(
    r"(?:an?|my|me|us|good|fun|work|breakfast|lunch|dinner|one|two|three|four|five|\d\w*)\b"
)
# What is decided for the next hour.
_PASSING = re.compile(
    r"(?:order|wait|meet|eat|cook|grab|walk|watch|sleep|stay for|go (?:out|for))\b"
)


def tells_of_decision(sentence: str) -> bool:
    return bool(_ANY.search(sentence.replace("’", "'")))


def read_decision(clause: str) -> list[Reading]:
    """What is given up comes before what takes its place."""
    if found := _SWITCH.fullmatch(trimmed(clause)):
        if is_place(found["new"]) or not (subject := found["what"] or found["subject"]):
            return [_ending(TEAM, found["old"])]
        return _decided(f"use {found['new']} for {subject} instead of {found['old']}", clause)
    if found := _DROP.fullmatch(trimmed(clause).removesuffix(" anymore")):
        return [_ending(found["subject"] or TEAM, found["old"])]
    if found := _CHOICE.fullmatch(clause):
        return _decided(f"use {trimmed(found['value'])}", clause)
    if found := _DECISION.fullmatch(clause):
        return _decided(trimmed(found["value"]), clause)
    return []


def is_given_up(decision: Fact, ending: Fact) -> bool:
    """Whether the decision holds to the thing that `ending` names, on the same subject."""
    chosen = re.split(r" (?:over|instead of) ", decision.value)[0]
    subject = "" if ending.entity.lower() == TEAM else ending.entity
    named = set(terms_in(f"{subject} {ending.value}"))
    is_refusal = chosen.startswith(("not ", "against "))
    return bool(named) and not is_refusal and named <= set(terms_in(f"{decision.entity} {chosen}"))


def _decided(value: str, clause: str) -> list[Reading]:
    instead = _INSTEAD.search(value)
    if instead:
        value = value[: instead.start()] + value[instead.end() :]
    if " " not in value or not stands_alone(value, 20) or _PASSING.match(value):
        return []
    subject = _subject_of(value)
    # What one person decides without naming a subject is mostly a passing step.
    if not subject and re.match(r"[Ii]\b", clause):
        return []
    entity, given_up = subject or TEAM, []
    if refused := re.match(r"(?:not to|against) (.+)", value):
        given_up = [_ending(entity, refused[1])]
    elif instead and (old := instead["old"] or subject):
        given_up = [_ending(entity, old)]
    return [*given_up, Reading(entity, DECIDED, value)]


def _subject_of(value: str) -> str:
    found = re.search(f"{_FOR}$", value)
    if not found or _NO_SUBJECT.match(found["subject"]):
        return ""
    # "Use Postgres for billing" names its subject; "run for office" does not.
    return "" if " " not in value[: found.start()] and value[0].islower() else found["subject"]


def _ending(subject: str, old: str) -> Reading:
    return Reading(subject, DECIDED, old, ends=True, is_tentative=True)

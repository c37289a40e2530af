"""How people say in English what they have decided, prefer or given up."""

from __future__ import annotations

import re
from functools import cache

from memclaw.language.analyzer import terms_in
from memclaw.language.base import DECIDED, TEAM, Assertion, Choice, Preference
from memclaw.language.english.cues import is_doubtful, is_negated, without_lead_in
from memclaw.language.english.fact_patterns import NAME, THING, is_place, stands_alone, trimmed
from memclaw.language.english.wordlists import any_of, cue, cue_column, one_of, phrases

MAX_PREFERENCE_CHARS = 160

_SWITCHES = any_of(v[:-2] for v in cue_column("change", "switch")) + "(?:ed|ing)"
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

_PRODUCT = rf"(?:{NAME}|{one_of('facts', 'tools')})(?: v?\d[\d.]*)?"
_FOR = rf" for (?:the |our )?(?P<subject>{THING})"
# "We agreed that it was bad" is an opinion.
_LINK = r"(?<=:)|(?<= on)| to| on|(?<!agreed) that|(?= not to | against )"
_DECISION = re.compile(rf"(?i)(?:{_DECIDES})(?:{_LINK}) (?P<value>.+)")
_CHOICE = re.compile(rf"(?i:{_CHOOSES}) (?P<value>{_PRODUCT} (?:for|over|as|instead of) .+)")
_SWITCH = re.compile(
    rf"[Ww]e(?:'ve| have|'re| are)? {_SWITCHES} (?:(?:the |our )?"
    rf"(?P<what>{THING}?) )?from (?P<old>{_PRODUCT}) to (?P<new>{_PRODUCT})(?:{_FOR})?"
)
_DROP = re.compile(rf"[Ww]e (?:no longer use|stopped using) (?P<old>{_PRODUCT})(?:{_FOR})?")
_INSTEAD = re.compile(rf",? (?:instead$|(?:instead of|rather than) (?P<old>{THING}?)(?= for |$))")
_NO_SUBJECT = re.compile(rf"(?:{one_of('facts', 'no subjects')}|\d\w*)\b")
_PASSING = re.compile(rf"{one_of('facts', 'passing decisions')}\b")

_ENDING = r"(?=\s+(?:for|in|on|at|as|to|with|when|and|but|from|after)\b|[,;:()]|[.!]?$)"
_OLD, _NEW = rf"(?P<old>.+?){_ENDING}", rf"(?P<new>.+?){_ENDING}"
_REVERSALS = tuple(
    re.compile(wording, re.IGNORECASE)
    for wording in (
        rf"\b(?:{_SWITCHES}|chang(?:ed|ing))\b.{{0,60}}?\bfrom {_OLD}(?:.*? to {_NEW})?",
        rf"\b(?:replac(?:ed|ing)|dropp(?:ed|ing)) {_OLD}.*? (?:with|in favou?r of) {_NEW}",
        rf"\binstead of (?:(?:on|in|at|to|with) )?{_OLD}",
        rf"\b(?:no longer|stopped(?= using))(?: \w+ (?:on|in|at|to|with))? {_OLD}",
        rf"\brever[st](?:ed|ing) (?:\w+ ){{0,2}}(?:decision|choice) (?:to|of|on) {_OLD}",
        rf"\b(?:do not|does not|don't|doesn't) {_OLD}.*\banymore\b",
    )
)
_REASON = re.compile(r"(?i)\s(?:because|since|so that|due to|as it|—|-)\s|;")
_UNDECIDED = re.compile(rf"(?i)\b(?:{cue('doubt', 'reversal')}|{cue('temporary', 'reversal')})\b")

_PREFERENCE = re.compile(
    r"(?P<sentence>(?P<opening>"
    r"i (?:(?:really|much|still|now|always|generally|usually|strongly|do|not|don't|no longer) )*"
    r"(?:prefer|like|love|hate|dislike)"
    r"|please (?:don't |do not |stop )?(?:use|using|avoid|keep|answer|reply|respond)"
    r") (?P<liked>.+?)(?: (?:over|instead of|rather than) (?P<rejected>.+?))?)"
    r"(?:,? (?:because|since) .*|,? (?:now|anymore|by the way|thanks))?[.!;]*",
    re.IGNORECASE,
)
_OF_THE_MOMENT = re.compile(
    rf"(?i)\b(?:{one_of('facts', 'passing preferences')}|{cue('temporary', 'preference')})\b"
)


def tells_of_decision(sentence: str) -> bool:
    return bool(_ANY.search(sentence.replace("’", "'")))


def decisions_in(clause: str) -> list[Assertion]:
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


def option_chosen(decision: str) -> str | None:
    chosen = re.split(r" (?:over|instead of) ", decision)[0]
    return None if chosen.startswith(("not ", "against ")) else chosen


def preference_cues() -> list[str]:
    return terms_in(" ".join(sorted(phrases("facts", "preference cues"))))


def preference_in(sentence: str) -> Preference | None:
    found = _PREFERENCE.fullmatch(without_lead_in(sentence.replace("’", "'")))
    if not found or is_doubtful(sentence) or not (subject := frozenset(terms_in(found["liked"]))):
        return None
    said, opening = found["sentence"], found["opening"].lower()
    if len(said) > MAX_PREFERENCE_CHARS or _OF_THE_MOMENT.search(said):
        return None
    return Preference(
        f"{said[0].upper()}{said[1:]}.",
        subject,
        rejected=frozenset(terms_in(found["rejected"] or "")),
        is_request=opening.startswith("please"),
        is_against=is_negated(opening) != bool(re.search("hate|dislike|avoid|stop", opening)),
    )


def reversal_cues() -> list[str]:
    return terms_in(" ".join(sorted(cue_column("change", "reversal"))))


def choice_in(sentence: str) -> Choice | None:
    if is_doubtful(sentence) or _UNDECIDED.search(sentence):
        return None
    claim = _REASON.split(sentence)[0]
    for wording in _REVERSALS:
        if (found := wording.search(claim)) and not is_negated(claim[: found.start()]):
            dropped = subject_terms(found["old"])
            new = subject_terms(found.groupdict().get("new") or "")
            rest = subject_terms(f"{claim[: found.start('old')]} {claim[found.end('old') :]}")
            is_instead = found[0].lower().startswith("instead")
            return Choice(sentence, rest, is_negated(claim), dropped, new - dropped, is_instead)
    return Choice(sentence, subject_terms(claim), is_negated(claim))


def subject_terms(text: str) -> frozenset[str]:
    return frozenset(terms_in(text)) - _empty_terms()


@cache
def _empty_terms() -> frozenset[str]:
    return frozenset(terms_in(" ".join(phrases("facts", "any decision")))).union(reversal_cues())


def _decided(value: str, clause: str) -> list[Assertion]:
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
    return [*given_up, Assertion(entity, DECIDED, value)]


def _subject_of(value: str) -> str:
    found = re.search(f"{_FOR}$", value)
    if not found or _NO_SUBJECT.match(found["subject"]):
        return ""
    # "Use Postgres for billing" names its subject; "run for office" does not.
    return "" if " " not in value[: found.start()] and value[0].islower() else found["subject"]


def _ending(subject: str, old: str) -> Assertion:
    return Assertion(subject, DECIDED, old, ends=True, is_tentative=True)

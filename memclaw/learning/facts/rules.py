"""Reads one plain English sentence as facts. It would rather miss one than guess."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memclaw.store.fact_keys import field_key


class Reading(NamedTuple):
    entity: str
    field: str
    value: str
    changed: bool = False
    ends: bool = False


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_POINTERS = _words(
    "it its it's this that that's these those he she they him her them his their you your yours u"
    " there here such what how when where who which why both either one ones other another same"
)
_TIMES = _words(
    "monday tuesday wednesday thursday friday saturday sunday january february march april may june"
    " july august september october november december today tomorrow tonight yesterday"
)
_NO_NAMES = _POINTERS | _words(
    "i we my our the a an everyone everybody nobody someone somebody anyone anybody everything"
    " nothing something people none neither no not never all some most many each every whoever"
    " does did do is was say tell ask once until before after while since because though although"
    " now then also still just only even today yesterday let please"
)
# "Billing moved to Postgres" names no home.
_TOOLS = _words(
    "postgres postgresql mysql sqlite mongodb redis kafka aws azure gcp github gitlab linux ubuntu"
    " debian windows macos mac android ios python rust go typescript javascript java kotlin react"
    " vue svelte docker kubernetes vim neovim emacs vs vscode firefox chrome slack jira notion node"
)
_RELATIONS = (
    "sister|brother|mother|father|mom|mum|dad|wife|husband|partner|son|daughter|cousin|aunt|uncle"
    "|niece|nephew|boss|manager|doctor|dentist|landlord|friend|best friend|colleague|dog|cat"
)
_PERSONAL = (
    r"e-?mail(?: address)?|phone(?: number)?|birthday|address|time ?zone|username|name|nickname"
    r"|employer|role|job title|favou?rite [a-z]+"
)
_TECHNICAL = (
    r"port|url|host|hostname|domain|ip(?: address)?|endpoint|region|version|branch|database|bucket"
    r"|repo|repository|deadline|due date|(?:launch|release|start|end) date|owner|lead|maintainer"
    r"|budget|price|discount|(?:rate )?limit|timeout|quota|e-?mail(?: address)?|phone(?: number)?"
)
_CAPITALISED = r"[^\W\d_a-zß-ÿа-я](?:[\w&-]|\.(?=\w)|'(?!s\b))*"
_TITLE = r"(?:(?:Dr|Mr|Ms|Mrs|St)\. )?"
_NAME = rf"{_TITLE}{_CAPITALISED}(?: (?:(?:of|de|van|von|da|&) )?{_CAPITALISED}){{0,3}}"
_THING = r"[\w./-]+(?: [\w./-]+){0,2}"
_WHO = rf"(?:(?P<me>[Ii])|(?:[Mm]y (?:{_RELATIONS}),? )?(?P<name>{_NAME}),?)"
_BE = r"(?: is| am|'m|'s)"
_IS = r"(?P<verb>is now|is no longer|is|(?:has |was |has been )?(?:changed|moved) (?:from \S+ )?to)"
_ADVERB = r"(?: (?P<adverb>now|still|currently|really|also|actually|always|just|recently|finally))?"
_HAS = r"(?: has| have|'ve|'s)?"
_OVER = r" (?:no longer|(?:does not|doesn't|do not|don't)(?=.* any ?more))"
_EMPLOYED = r"(?:works?|working) (?:at|for)"

# Field, what the statement does, and the words between the subject and the value.
_PREDICATES = [
    (field, effect, re.compile(rf"{_WHO}{pattern} (?P<value>.+)"))
    for field, effect, pattern in (
        ("works at", "states", rf"{_BE}?{_ADVERB} {_EMPLOYED}"),
        ("works at", "changes", rf"{_HAS}{_ADVERB} started (?:working|a new job) at"),
        ("works at", "ends", rf"(?:{_BE}?{_OVER}| stopped) {_EMPLOYED}"),
        ("lives in", "states", rf"{_BE}?{_ADVERB} (?:lives?|living|based) in"),
        ("lives in", "changes", rf"{_HAS}{_ADVERB} (?:moved|relocated)(?: back| from {_NAME})? to"),
        ("lives in", "ends", rf"{_OVER} lives? in"),
        ("role", "states", rf"{_ADVERB} works? as an?"),
        ("prefers", "states", rf"{_ADVERB} prefers?"),
        ("prefers", "ends", rf"{_OVER} prefers?"),
        ("likes", "states", rf"{_ADVERB} (?:likes?|loves?|enjoys?)"),
        ("likes", "ends", rf"{_OVER} (?:likes?|loves?|enjoys?)"),
        ("dislikes", "states", rf"{_ADVERB} (?:dislikes?|hates?)"),
        ("allergic to", "states", rf"{_BE}{_ADVERB} allergic to"),
        ("allergic to", "ends", rf"{_BE} no longer allergic to"),
        ("speaks", "states", rf"{_ADVERB} speaks?"),
    )
]
_PROPERTIES = [
    re.compile(rf"{pattern} {_IS} (?P<value>.+)")
    for pattern in (
        rf"(?:[Mm]y|(?P<name>{_NAME})'s) (?P<new>new )?"
        rf"(?P<field>(?P<relation>{_RELATIONS})|{_PERSONAL})(?:'s name)?",
        rf"(?i:(?:the |our )?(?P<new>new )?(?P<field>{_TECHNICAL}) (?:for|of) (?:the |our )?)"
        rf"(?P<thing>{_THING}?)",
        rf"(?i:(?:the |our )?(?P<new>new )?(?P<thing>{_THING}?)(?:'s)? (?P<field>{_TECHNICAL}))",
    )
]
_DECISION = re.compile(
    r"(?i)(?P<who>we|i|the team)(?: have| has|'ve)?(?: finally| also)? "
    r"(?:(?:decided|agreed) (?:to |that |on |(?=not to |against ))|settled on "
    r"|(?:chose|picked)(?=.* (?:for|over|as) ) (?:to )?)(?P<value>.+)"
)
_LEAD_IN = re.compile(
    r"(?i)(?:(?:ok|okay|and|also|but|so|oh|yes|yeah|well|hey|hi|btw|by the way|fyi|actually|update"
    r"|correction|good news|for the record|heads up|yesterday|last (?:week|month|year)"
    r"|(?:please )?(?:note|remember)(?: that)?)\b(?!')[\s,:!—-]+)*"
)
_CLAUSES = re.compile(r",? (?:and|but) (?=(?:I|my|the|our|we|[A-Z]\w+(?:'s)?) \S+ \S)")
_VALUE_END = re.compile(
    r"(?<!\d), |, (?!\d{4})| [-–—] |—| \(| (?:because|since|so|but|which|though|although|as of)\b"
    r"| (?:now|these days|any ?more|too|a lot|from now on)$"
)
_AFTER_A_NAME = re.compile(
    r"$| (?:now|as|with|and (?![A-Z])|last|this|in (?:[A-Z]|\d)|on [A-Z]|from [A-Z]"
    r"|for (?:work|a)\b|yesterday|today|recently|\w+ \w+ ago)"
)
_UNSETTLED = re.compile(
    r"(?i)\b(?:or|until|for now|this time|next (?:week|month|year)|tomorrow|used to|when|only)\b"
)


def read_sentence(sentence: str, speaker: str) -> Iterator[Reading]:
    text = " ".join(sentence.replace("’", "'").split()).rstrip(".!; ")
    if lead_in := _LEAD_IN.match(text):
        text = text[lead_in.end() :]
    if text.endswith(":") or _UNSETTLED.search(text):
        return
    for number, clause in enumerate(_CLAUSES.split(text)):
        reading = _predicate(clause, speaker) or _property(clause, speaker)
        if reading := reading or _decision(clause, speaker):
            yield reading
        elif not number:
            return  # in "Noor claims that A and B", B is not asserted either


def _predicate(clause: str, speaker: str) -> Reading | None:
    for field, effect, pattern in _PREDICATES:
        found = pattern.fullmatch(clause)
        if not found or not (found["me"] or _is_name(found["name"])):
            continue
        value = _trimmed(found["value"])
        if field in ("works at", "lives in", "speaks"):
            value = _leading_name(value)
            if field == "lives in" and _TOOLS.intersection(value.lower().split()):
                continue
        elif not _stands_alone(value, 8 if field == "prefers" else 4):
            continue
        elif field.endswith("likes") and re.search(r"(?i)\b(?:the|to|all|me|my|our|an?)\b", value):
            continue  # "I love the new layout" is a remark, not a taste
        is_now = found.groupdict().get("adverb") == "now" or re.search(r" now(?:,|$)", clause)
        if value:
            changed = effect == "changes" or (effect == "states" and bool(is_now))
            return Reading(found["name"] or speaker, field, value, changed, effect == "ends")
    return None


def _property(clause: str, speaker: str) -> Reading | None:
    for pattern in _PROPERTIES:
        if not (found := pattern.fullmatch(clause)):
            continue
        parts, field = found.groupdict(), field_key(found["field"])
        value = re.sub(r"^(?:still|called|named|on) ", "", _trimmed(found["value"]))
        entity = parts.get("name") or parts.get("thing") or speaker
        if entity != speaker and (not _is_name(entity) or _is_no_thing(entity)):
            continue
        if parts.get("relation") or field in ("name", "nickname"):
            is_plain = value == _leading_name(value)
        elif field == "role" or field.startswith("favorite"):
            is_plain = _stands_alone(value, 4)
        else:
            is_plain = _is_concrete(value)
        if is_plain and value:
            ends = found["verb"] == "is no longer"
            changed = bool(found["new"]) or found["verb"] != "is" or clause.endswith(" now")
            return Reading(entity, field, value.strip('`"'), changed and not ends, ends)
    return None


def _decision(clause: str, speaker: str) -> Reading | None:
    found = _DECISION.fullmatch(clause)
    if not found or not _stands_alone(value := _trimmed(found["value"]), 20) or " " not in value:
        return None
    topic = re.search(rf" for (?:the |our )?({_THING})$", value)
    if topic and not re.match(r"(?:an?|my|me|us|good|\d\w*)\b", topic[1]):
        return Reading(topic[1], "decided", value)
    # What one person decides without naming a subject is mostly a passing step.
    return None if found["who"].lower() == "i" else Reading("team", "decided", value)


def _trimmed(value: str) -> str:
    return _VALUE_END.split(value, maxsplit=1)[0].strip(" ,")


def _is_name(text: str) -> bool:
    return _NO_NAMES.isdisjoint(text.lower().split())


def _is_no_thing(text: str) -> bool:
    vague = "old|previous|current|wrong|right|correct|only|first|last|next|latest|actual|said|says"
    return bool(re.search(rf"(?i)\b(?:{vague}|check|ensure|sure|verify|confirm|assert)\b", text))


def _leading_name(value: str) -> str:
    found = re.match(rf"(?:the )?({_NAME})", value)
    if not found or not _AFTER_A_NAME.match(value, found.end()):
        return ""
    return found[1] if _is_name(found[1]) and found[1].lower() not in _TIMES else ""


def _stands_alone(value: str, max_words: int) -> bool:
    """False of words that need their conversation to be understood."""
    words = re.findall(r"[\w']+", value.lower())
    return 0 < len(words) <= max_words and _POINTERS.isdisjoint(words) and words[-1] != "not"


def _is_concrete(value: str) -> bool:
    """A number, an address, a name or a literal: not "down" or "too high"."""
    first = value.partition(" ")[0]
    if not _stands_alone(value, 12) or len(value.split()) > 5 or first.lower() in ("not", "today"):
        return False
    is_literal = re.search(r"\d|@|\w[./]\w|://|^[`\"].+[`\"]$|^(?:main|master|develop)$", first)
    return bool(is_literal) or (first[:1].isupper() and not re.fullmatch(_STATES, first.lower()))


_STATES = "down|up|broken|wrong|ok|fine|null|none|tbd|unknown|missing|open|closed"

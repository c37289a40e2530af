"""Reads one plain English sentence as facts. It would rather miss one than guess."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memclaw.learning.facts.patterns import (
    AFTER_A_NAME,
    CLAUSES,
    DECISION,
    DUTIES,
    DUTY,
    JOB,
    LEAD_IN,
    NAME,
    NO_DUTIES,
    NO_NAMES,
    PLACEMENTS,
    POINTERS,
    PREDICATES,
    PROPERTIES,
    SAME_SUBJECT,
    STATES,
    TERM,
    THING,
    TIMES,
    TOOLS,
    UNSETTLED,
    VALUE_END,
)
from memclaw.store.fact_keys import field_key


class Reading(NamedTuple):
    entity: str
    field: str
    value: str
    changed: bool = False
    ends: bool = False


def read_sentence(sentence: str, speaker: str) -> Iterator[Reading]:
    text = " ".join(sentence.replace("’", "'").split()).rstrip(".!; ")
    if lead_in := LEAD_IN.match(text):
        text = text[lead_in.end() :]
    if text.endswith(":") or UNSETTLED.search(text):
        return
    subject = ""
    for number, clause in enumerate(CLAUSES.split(text)):
        if subject and (pronoun := SAME_SUBJECT.match(clause)):
            clause = f"{subject} {clause[pronoun.end() :]}"
        predicate = _predicate(clause, speaker)
        reading = predicate or _term(clause) or _property(clause, speaker) or _placement(clause)
        reading = reading or _duty(clause, speaker) or _decision(clause, speaker)
        readings = [reading] if reading else _job(clause, speaker)
        if not readings and not number:
            return  # in "Noor claims that A and B", B is not asserted either
        subject = predicate.entity if predicate and predicate.entity != speaker else ""
        yield from readings


def _predicate(clause: str, speaker: str) -> Reading | None:
    for field, effect, pattern in PREDICATES:
        found = pattern.fullmatch(clause)
        if not found or not (found["me"] or _is_name(found["name"])):
            continue
        if (found["name"] or "").lower() in TOOLS:
            continue
        value = _trimmed(found["value"])
        if field in ("works at", "lives in", "speaks", "manager"):
            value = _leading_name(value)
            needs_no_tool = field in ("lives in", "manager") or " joined " in clause
            if needs_no_tool and TOOLS.intersection(value.lower().split()):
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
    for pattern in PROPERTIES:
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


def _placement(clause: str) -> Reading | None:
    for field, pattern in PLACEMENTS:
        found = pattern.fullmatch(clause)
        if found and _is_name(found["thing"]) and not _is_no_thing(found["thing"]):
            if found["value"].lower() in TIMES:
                continue
            changed = bool(re.search(r" (?:now|moved)\b", clause))
            return Reading(found["thing"], field, found["value"], changed)
    return None


def _term(clause: str) -> Reading | None:
    found = TERM.fullmatch(clause)
    if not found or not _is_concrete(value := _trimmed(found["value"]).removeprefix("on ")):
        return None
    ends = found["verb"] == "is no longer"
    changed = bool(found["new"]) or found["verb"] != "is" or clause.endswith(" now")
    return Reading("team", field_key(found["thing"]), value.strip('`"'), changed and not ends, ends)


def _duty(clause: str, speaker: str) -> Reading | None:
    """Filed under the thing, so that a new owner replaces the old one."""
    found = DUTY.fullmatch(clause)
    if not found or (name := found["name"] or speaker).lower() in TOOLS or not _is_name(name):
        return None
    thing = found["thing"]
    if not _is_name(thing) or thing[0].isdigit() or NO_DUTIES.intersection(thing.lower().split()):
        return None
    changed = bool(found["now"]) or found["adverb"] == "now"
    return Reading(thing, DUTIES[found["duty"]], name, changed, bool(found["over"]))


def _job(clause: str, speaker: str) -> list[Reading]:
    found = JOB.fullmatch(clause)
    if not found or not (found["me"] or _is_name(found["name"])):
        return []
    if re.search(r"\b(?:former|ex|bad|good|great|terrible|born|future)\b", found["role"]):
        return []
    changed = bool(found["new"]) or found["adverb"] == "now"
    said = {"role": found["role"], "works at": found["employer"]}
    return [Reading(found["name"] or speaker, *pair, changed) for pair in said.items() if pair[1]]


def _decision(clause: str, speaker: str) -> Reading | None:
    found = DECISION.fullmatch(clause)
    if not found or not _stands_alone(value := _trimmed(found["value"]), 20) or " " not in value:
        return None
    topic = re.search(rf" for (?:the |our )?({THING})$", value)
    # "Use Postgres for billing" names its subject; "run for office" does not.
    if topic and " " not in value[: topic.start()] and value[0].islower():
        topic = None
    if topic and not re.match(r"(?:an?|my|me|us|good|\d\w*)\b", topic[1]):
        return Reading(topic[1], "decided", value)
    # What one person decides without naming a subject is mostly a passing step.
    return None if found["who"] in ("I", "i") else Reading("team", "decided", value)


def _trimmed(value: str) -> str:
    return VALUE_END.split(value, maxsplit=1)[0].strip(" ,")


def _is_name(text: str) -> bool:
    return NO_NAMES.isdisjoint(text.lower().split())


def _is_no_thing(text: str) -> bool:
    vague = "old|previous|current|wrong|right|correct|only|first|last|next|latest|actual|said|says"
    return bool(re.search(rf"(?i)\b(?:{vague}|check|ensure|sure|verify|confirm|assert)\b", text))


def _leading_name(value: str) -> str:
    found = re.match(rf"(?:the )?({NAME})", value)
    if not found or not AFTER_A_NAME.match(value, found.end()):
        return ""
    return found[1] if _is_name(found[1]) and found[1].lower() not in TIMES else ""


def _stands_alone(value: str, max_words: int) -> bool:
    """False of words that need their conversation to be understood."""
    words = re.findall(r"[\w']+", value.lower())
    return 0 < len(words) <= max_words and POINTERS.isdisjoint(words) and words[-1] != "not"


def _is_concrete(value: str) -> bool:
    """A number, an address, a name or a literal: not "down" or "too high"."""
    first = value.partition(" ")[0]
    if not _stands_alone(value, 12) or len(value.split()) > 5 or first.lower() in ("not", "today"):
        return False
    is_literal = re.search(r"\d|@|\w[./]\w|://|^[`\"].+[`\"]$|^(?:main|master|develop)$", first)
    return bool(is_literal) or (first[:1].isupper() and not re.fullmatch(STATES, first.lower()))

"""Reads one plain English sentence as facts. It would rather miss one than guess."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.facts.decisions import TEAM, read_decision
from memclaw.facts.patterns import (
    AFTER_A_NAME,
    CHATTER,
    CLAUSES,
    DUTIES,
    DUTY,
    JOB,
    NAME,
    NO_DUTIES,
    NO_NAMES,
    NO_PEOPLE,
    NO_THINGS,
    OPENING,
    PLACEMENTS,
    PREDICATES,
    PROPERTIES,
    RELATIVE,
    SAME_SUBJECT,
    STATES,
    TERM,
    TIMES,
    TOOLS,
    UNSETTLED,
    is_place,
)
from memclaw.facts.readings import Reading, stands_alone, trimmed
from memclaw.facts.rewording import introduced_name, reworded
from memclaw.store.fact_keys import field_key
from memclaw.text.sentences import without_lead_in


def read_sentence(sentence: str, speaker: str) -> Iterator[Reading]:
    text = " ".join(sentence.replace("’", "'").replace("**", "").split())
    text = CHATTER.sub("", text)
    if (name := introduced_name(text)) and _is_person(name):
        yield Reading(speaker, "name", name)
    text = without_lead_in(text)
    if opening := OPENING.match(text):
        text = text[opening.end() :]
    if text.endswith(":") or UNSETTLED.search(text):
        return
    subject = ""
    for number, clause in enumerate(CLAUSES.split(text)):
        if subject and (pronoun := SAME_SUBJECT.match(clause)):
            clause = f"{subject} {clause[pronoun.end() :]}"
        decisions, clause = read_decision(clause), reworded(clause)
        predicate = _predicate(clause, speaker)
        reading = (
            predicate
            or _term(clause)
            or _property(clause, speaker)
            or _placement(clause)
            or _duty(clause, speaker)
            or _relative(clause, speaker)
        )
        readings = [reading] if reading else decisions or _job(clause, speaker)
        if not readings and not number:
            return  # in "Noor claims that A and B", B is not asserted either
        subject = predicate.entity if predicate and predicate.entity != speaker else ""
        yield from readings


def _predicate(clause: str, speaker: str) -> Reading | None:
    for field, effect, pattern in PREDICATES:
        found = pattern.fullmatch(clause)
        if not found or not (found["me"] or _is_person(found["name"])):
            continue
        if not (value := _object(field, trimmed(found["value"]), clause)):
            continue
        is_now = found.groupdict().get("adverb") == "now" or re.search(r" now(?:,|$)", clause)
        # One also moves to a company, a team or a product.
        is_vague_move = (field, effect) == ("lives in", "changes") and not is_place(value)
        return Reading(
            found["name"] or speaker,
            field,
            value,
            changed=effect == "changes" or (effect == "states" and bool(is_now)),
            ends=effect in ("ends", "may end"),
            is_tentative=effect == "may end" or (is_vague_move and " relocated " not in clause),
        )
    return None


def _object(field: str, value: str, clause: str) -> str:
    """What of the words after the verb is the field's value. Empty if they name none."""
    if field in ("works at", "lives in", "speaks", "manager"):
        name = _leading_name(value)
        needs_no_tool = field in ("lives in", "manager") or " joined " in clause
        is_tool = needs_no_tool and TOOLS.intersection(name.lower().split())
        return "" if is_tool or re.search(r" \d+$", name) else name
    if not stands_alone(value, 8 if field == "prefers" else 4):
        return ""
    # "I love the new layout" and "I prefer option B" are remarks, not tastes.
    remark = r"option|approach|version|idea|first|second|third|former|latter|v\d+"
    remark += r"|the|to|all|me|my|our|an?" if field.endswith("likes") else ""
    return "" if re.search(rf"(?i)\b(?:{remark})\b", value) else value


def _property(clause: str, speaker: str) -> Reading | None:
    for pattern in PROPERTIES:
        if not (found := pattern.fullmatch(clause)):
            continue
        parts, field = found.groupdict(), field_key(found["field"])
        value = re.sub(r"^(?:still|called|named|on|the(?= \d)) ", "", trimmed(found["value"]))
        entity = parts.get("name") or parts.get("thing") or speaker
        if entity != speaker and (not _is_name(entity) or NO_THINGS.search(entity)):
            continue
        if parts.get("relation") or field in ("name", "nickname"):
            is_plain = value == _leading_name(value)
        elif field == "role" or field.startswith("favorite"):
            is_plain = stands_alone(value, 4)
        else:
            is_plain = _is_concrete(value)
        if is_plain and value:
            return _assigned(found, entity, field, value)
    return None


def _placement(clause: str) -> Reading | None:
    for field, pattern in PLACEMENTS:
        found = pattern.fullmatch(clause)
        if found and _is_name(found["thing"]) and not NO_THINGS.search(found["thing"]):
            if found["value"].lower() in TIMES:
                continue
            changed = bool(re.search(r" (?:now|moved)\b", clause))
            return Reading(found["thing"], field, found["value"], changed)
    return None


def _term(clause: str) -> Reading | None:
    found = TERM.fullmatch(clause)
    if not found or not _is_concrete(value := trimmed(found["value"]).removeprefix("on ")):
        return None
    return _assigned(found, TEAM, field_key(found["thing"]), value)


def _assigned(found: re.Match[str], entity: str, field: str, value: str) -> Reading:
    """For the forms "… is", "… is now", "… changed to" and "… is no longer"."""
    ends = found["verb"] == "is no longer"
    changed = bool(found["new"]) or found["verb"] != "is" or found[0].endswith(" now")
    return Reading(entity, field, value.strip('`"'), changed and not ends, ends)


def _relative(clause: str, speaker: str) -> Reading | None:
    found = RELATIVE.fullmatch(clause)
    if not found or not _is_person(found["name"]) or "friend" in found["relation"]:
        return None  # "Coffee is my friend"
    return Reading(speaker, field_key(found["relation"]), found["name"], bool(found["new"]))


def _duty(clause: str, speaker: str) -> Reading | None:
    """Filed under the thing, so that a new owner replaces the old one."""
    found = DUTY.fullmatch(clause)
    if not found or not (found["me"] or _is_person(found["name"])):
        return None
    thing = found["thing"]
    if not _is_name(thing) or thing[0].isdigit() or NO_DUTIES.intersection(thing.lower().split()):
        return None
    changed = bool(found["now"]) or found["adverb"] == "now"
    return Reading(
        thing, DUTIES[found["duty"]], found["name"] or speaker, changed, bool(found["over"])
    )


def _job(clause: str, speaker: str) -> list[Reading]:
    found = JOB.fullmatch(clause)
    if not found or not (found["me"] or _is_person(found["name"])):
        return []
    if re.search(r"\b(?:former|ex|bad|good|great|best|terrible|born|future)\b", found["role"]):
        return []
    changed = bool(found["new"]) or found["adverb"] == "now"
    said = {"role": found["role"], "works at": found["employer"]}
    return [Reading(found["name"] or speaker, *pair, changed) for pair in said.items() if pair[1]]


def _is_name(text: str) -> bool:
    return NO_NAMES.isdisjoint(text.lower().split())


def _is_person(name: str) -> bool:
    first = name.lower().split()[0]
    is_day = first in TIMES and first.endswith(("day", "morrow", "night"))
    is_thing = name.lower() in TOOLS or first in NO_PEOPLE or first.endswith("tion")
    return _is_name(name) and not (is_day or is_thing)


def _leading_name(value: str) -> str:
    found = re.match(rf"(?:the )?({NAME})", value)
    if not found or not AFTER_A_NAME.match(value, found.end()):
        return ""
    return found[1] if _is_name(found[1]) and found[1].lower() not in TIMES else ""


def _is_concrete(value: str) -> bool:
    """A number, an address, a name or a literal: not "down" or "too high"."""
    first = value.partition(" ")[0]
    if not stands_alone(value, 12) or len(value.split()) > 5 or first.lower() in ("not", "today"):
        return False
    is_literal = re.search(r"\d|@|\w[./]\w|://|^[`\"].+[`\"]$|^(?:main|master|develop)$", first)
    return bool(is_literal) or (first[:1].isupper() and not re.fullmatch(STATES, first.lower()))

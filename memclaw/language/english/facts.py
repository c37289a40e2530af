"""Reads one plain English sentence as facts. It would rather miss one than guess."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.language.base import TEAM, Assertion
from memclaw.language.english.choices import decisions_in
from memclaw.language.english.cues import without_lead_in
from memclaw.language.english.fact_patterns import (
    AFTER_A_NAME,
    CHATTER,
    CLAUSES,
    DUTIES,
    DUTY,
    JOB,
    NAME,
    NO_THINGS,
    NOWADAYS,
    OPENING,
    PLACEMENTS,
    PREDICATES,
    PROPERTIES,
    RELATIVE,
    SAME_SUBJECT,
    TERM,
    TIMES,
    TOOLS,
    UNSETTLED,
    announces_change,
    introduced_name,
    is_place,
    reworded,
    stands_alone,
    trimmed,
)
from memclaw.language.english.wordlists import cue, one_of, phrases


def assertions_in(sentence: str, speaker: str) -> Iterator[Assertion]:
    text = " ".join(sentence.replace("’", "'").replace("**", "").split())
    text = CHATTER.sub("", text)
    if (name := introduced_name(text)) and _is_person(name):
        yield Assertion(speaker, "name", name)
    text = without_lead_in(text)
    if opening := OPENING.match(text):
        text = text[opening.end() :]
    if text.endswith(":") or UNSETTLED.search(text):
        return
    subject, is_news = "", False
    for number, clause in enumerate(CLAUSES.split(text)):
        if subject and (pronoun := SAME_SUBJECT.match(clause)):
            clause = f"{subject} {clause[pronoun.end() :]}"
        decisions, clause = decisions_in(clause), reworded(clause)
        predicate = _predicate(clause, speaker)
        assertion = (
            predicate
            or _term(clause)
            or _property(clause, speaker)
            or _placement(clause)
            or _duty(clause, speaker)
            or _relative(clause, speaker)
        )
        assertions = [assertion] if assertion else decisions or _job(clause, speaker)
        if not assertions and not number and not (is_news := announces_change(clause)):
            return  # in "Noor claims that A and B", B is not asserted either
        subject = predicate.entity if predicate and predicate.entity != speaker else ""
        for one in assertions:
            yield one._replace(changed=True) if is_news and number == 1 and not one.ends else one


def with_subject(sentence: str, person: str) -> str:
    pronoun = re.match(r"(?:(?P<subject>[Hh]e|[Ss]he)|[Hh]is|[Hh]er)\b", sentence)
    if not pronoun:
        return sentence
    return person + ("" if pronoun["subject"] else "'s") + sentence[pronoun.end() :]


def clauses_of(sentence: str) -> list[str]:
    return re.split(r", | (?:but|and|because) ", sentence)


def names_person(field: str) -> bool:
    return field in phrases("facts", "relations") or field in DUTIES.values()


def names_speaker(entity: str) -> bool:
    return entity in phrases("facts", "speaker")


def belongs_in_profile(entity: str, field: str, value: str) -> bool:
    return (
        entity.casefold() in phrases("facts", "user")
        and not re.search(rf"(?i)\b{one_of('facts', 'passing fields')}\b", field)
        and not re.search(rf"(?i)\b{cue('temporary', 'profile')}\b", value)
    )


def _predicate(clause: str, speaker: str) -> Assertion | None:
    for field, effect, pattern in PREDICATES:
        found = pattern.fullmatch(clause)
        if not found or not (found["me"] or _is_person(found["name"])):
            continue
        if not (value := _object(field, trimmed(found["value"]), clause)):
            continue
        is_now = found.groupdict().get("adverb") == "now" or re.search(NOWADAYS, clause)
        # One also moves to a company, a team or a product.
        is_vague_move = (field, effect) == ("lives in", "changes") and not is_place(value)
        return Assertion(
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
    remark = rf"{one_of('facts', 'remarks')}|v\d+"
    remark += f"|{one_of('facts', 'remarks on likes')}" if field.endswith("likes") else ""
    return "" if re.search(rf"(?i)\b(?:{remark})\b", value) else value


def _property(clause: str, speaker: str) -> Assertion | None:
    for pattern in PROPERTIES:
        if not (found := pattern.fullmatch(clause)):
            continue
        parts, field = found.groupdict(), found["field"].lower()
        value = re.sub(r"^(?:still|called|named|on|the(?= \d)) ", "", trimmed(found["value"]))
        entity = parts.get("name") or parts.get("thing") or speaker
        if entity != speaker and (not _is_name(entity) or NO_THINGS.search(entity)):
            continue
        if parts.get("relation") or field in ("name", "nickname"):
            is_plain = value == _leading_name(value)
        elif field in ("role", "job title") or field.startswith(("favorite", "favourite")):
            is_plain = stands_alone(value, 4)
        else:
            is_plain = _is_concrete(value)
        if is_plain and value:
            return _assigned(found, entity, field, value)
    return None


def _placement(clause: str) -> Assertion | None:
    for field, pattern in PLACEMENTS:
        found = pattern.fullmatch(clause)
        if found and _is_name(found["thing"]) and not NO_THINGS.search(found["thing"]):
            if found["value"].lower() in TIMES:
                continue
            changed = bool(re.search(r" (?:now|moved)\b", clause))
            return Assertion(found["thing"], field, found["value"], changed)
    return None


def _term(clause: str) -> Assertion | None:
    found = TERM.fullmatch(clause)
    if not found or not _is_concrete(value := trimmed(found["value"]).removeprefix("on ")):
        return None
    return _assigned(found, TEAM, found["thing"].lower(), value)


def _assigned(found: re.Match[str], entity: str, field: str, value: str) -> Assertion:
    """For the forms "… is", "… is now", "… changed to" and "… is no longer"."""
    ends = found["verb"] == "is no longer"
    changed = bool(found["new"]) or found["verb"] != "is" or found[0].endswith(" now")
    return Assertion(entity, field, value.strip('`"'), changed and not ends, ends)


def _relative(clause: str, speaker: str) -> Assertion | None:
    found = RELATIVE.fullmatch(clause)
    if not found or not _is_person(found["name"]) or "friend" in found["relation"]:
        return None  # "Coffee is my friend"
    return Assertion(speaker, found["relation"], found["name"], bool(found["new"]))


def _duty(clause: str, speaker: str) -> Assertion | None:
    """Filed under the thing, so that a new owner replaces the old one."""
    found = DUTY.fullmatch(clause)
    if not found or not (found["me"] or _is_person(found["name"])):
        return None
    thing = found["thing"]
    is_no_duty = phrases("facts", "no duties").intersection(thing.lower().split())
    if not _is_name(thing) or thing[0].isdigit() or is_no_duty:
        return None
    changed = bool(found["now"]) or found["adverb"] == "now"
    return Assertion(
        thing, DUTIES[found["duty"]], found["name"] or speaker, changed, bool(found["over"])
    )


def _job(clause: str, speaker: str) -> list[Assertion]:
    found = JOB.fullmatch(clause)
    if not found or not (found["me"] or _is_person(found["name"])):
        return []
    if re.search(rf"\b{one_of('facts', 'no jobs')}\b", found["role"]):
        return []
    changed = bool(found["new"]) or found["adverb"] == "now"
    said = {"role": found["role"], "works at": found["employer"]}
    return [Assertion(found["name"] or speaker, *pair, changed) for pair in said.items() if pair[1]]


def _is_name(text: str) -> bool:
    return all(
        phrases("facts", name).isdisjoint(text.lower().split()) for name in ("pointers", "no names")
    )


def _is_person(name: str) -> bool:
    first = name.lower().split()[0]
    is_day = first in TIMES and first.endswith(("day", "morrow", "night"))
    is_thing = (
        name.lower() in TOOLS or first in phrases("facts", "no people") or first.endswith("tion")
    )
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
    return bool(is_literal) or (
        first[:1].isupper() and first.lower() not in phrases("facts", "states")
    )

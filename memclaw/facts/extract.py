"""What a log says that could be a fact: by rules, and from an LLM once checked against the log."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from memclaw.core.model import USER
from memclaw.facts.patterns import names_person
from memclaw.facts.readings import Reading
from memclaw.facts.rules import read_sentence
from memclaw.facts.statements import NEGATION, Sentence, is_doubtful, own_sentences
from memclaw.language.analyzer import terms_in
from memclaw.store.fact_keys import field_key, text_key
from memclaw.store.logs import LoggedTurn

MAX_NAME_CHARS = 60
MAX_VALUE_CHARS = 200
MAX_PROPOSALS = 500

_SELF = ("", "i", "me", "my", "myself", "speaker")
_PRONOUN = re.compile(r"^(?:(?P<subject>[Hh]e|[Ss]he)|[Hh]is|[Hh]er)\b")
_DENIAL = re.compile(rf"{NEGATION.pattern}|\b(?:used to|against)\b")
_ENDING = re.compile(r"(?i)\b(?:no longer|any ?more|stopped|quit|left)\b")
_CHANGE = re.compile(
    r"(?i)\b(?:now|new|moved|relocated|changed|switched|joined|became|renamed|replaced|instead"
    r"|promoted|postponed|pushed|rescheduled|migrated|upgraded|started|no longer)\b"
)


class Claim(NamedTuple):
    """`quote` stands in the log at `line`. With `ends`, the value no longer holds."""

    entity: str
    field: str
    value: str
    quote: str
    line: int
    when: datetime | None = None
    confidence: str = "high"
    changed: bool = False
    ends: bool = False
    is_tentative: bool = False
    by_rule: bool = True


def plain_claims(turns: Sequence[LoggedTurn]) -> list[Claim]:
    return [
        Claim(**reading._asdict(), quote=said.text, line=said.line, when=turn.when)
        for turn in turns
        for said, reading in _readings(turn)
        if len(reading.entity) <= MAX_NAME_CHARS and len(reading.value) <= MAX_VALUE_CHARS
    ]


def _readings(turn: LoggedTurn) -> Iterator[tuple[Sentence, Reading]]:
    person, previous = "", ""
    for said in own_sentences(turn):
        text = said.text
        if person and f"{previous} {text}" in turn.text and (pronoun := _PRONOUN.match(text)):
            text = person + ("" if pronoun["subject"] else "'s") + text[pronoun.end() :]
        readings = [] if is_doubtful(text) else list(read_sentence(text, said.speaker))
        yield from ((said, reading) for reading in readings)
        person, previous = _only_person(text, readings, said.speaker), said.text


def _only_person(sentence: str, readings: list[Reading], speaker: str) -> str:
    """Whom a "he" or "she" after this sentence can only mean."""
    people = {one.value for one in readings if names_person(one.field)}
    people |= {one.entity for one in readings if one.entity in sentence and one.entity.istitle()}
    people -= {speaker}
    if len(people) != 1:
        return ""
    read = " ".join(f"{one.entity} {one.value}" for one in readings).split()
    names = re.findall(r"(?<=\w )[A-Z][a-z][\w-]*", sentence)
    return people.pop() if set(names) <= set(read) else ""


def grounded_claims(
    proposed: Sequence[Mapping[str, Any]], turns: Sequence[LoggedTurn]
) -> list[Claim]:
    """The proposals that a person's own words in the log bear out."""
    if not proposed:
        return []
    sentences = [(f" {text_key(one.text)} ", one) for turn in turns for one in own_sentences(turn)]
    claims = (_grounded(one, sentences) for one in proposed[:MAX_PROPOSALS])
    return [claim for claim in claims if claim]


def distinct(claims: Sequence[Claim]) -> list[Claim]:
    """In the log's order, and one for each statement: a rule's reading wins over an LLM's,
    unless the rule is in doubt."""
    by_sentence: dict[tuple[int, str], list[Claim]] = {}
    for claim in sorted(claims, key=lambda claim: (not _is_firm(claim), claim.by_rule)):
        kept = by_sentence.setdefault((claim.line, claim.quote), [])
        if _is_firm(claim) or not any(_restates(claim, other) for other in kept):
            kept.append(claim)
    return sorted((claim for kept in by_sentence.values() for claim in kept), key=lambda c: c.line)


def _is_firm(claim: Claim) -> bool:
    return claim.by_rule and (claim.ends or not claim.is_tentative)


def _restates(claim: Claim, other: Claim) -> bool:
    value, other_value = _terms(claim.value), _terms(other.value)
    entity = _terms(claim.entity)
    if other.by_rule and (other.field == "decided" or entity & other_value):
        return bool((value | entity) & other_value)
    is_someone_else = entity <= _terms(claim.quote) and entity.isdisjoint(
        _terms(f"{other.entity} {other.field}")
    )
    return not is_someone_else and (value <= other_value or other_value <= value)


def _grounded(proposal: object, sentences: list[tuple[str, Sentence]]) -> Claim | None:
    if not isinstance(proposal, Mapping):
        return None
    entity, field, value, quote = (
        _text(proposal.get(k)) for k in ("entity", "field", "value", "quote")
    )
    entity, field = (re.sub(r"[:：|<>*#`\s]+", " ", name).strip(" -") for name in (entity, field))
    if not 0 < len(value) <= MAX_VALUE_CHARS or max(len(entity), len(field)) > MAX_NAME_CHARS:
        return None
    sought, needed = f" {text_key(quote or value)} ", _terms(value)
    for key, said in sentences:
        # A quote may run over several sentences, of which one must hold the value.
        is_quoted = sought in key or (
            bool(quote) and key in sought and sought in f" {text_key(said.turn.text)} "
        )
        if not is_quoted or "?" in said.text or not needed <= _terms(said.text):
            continue
        ends = bool(_ENDING.search(_clause_with(said.text, needed)))
        is_denied = _DENIAL.search(_clause_with(said.text, needed)) and not ends
        if is_denied and not _DENIAL.search(f"{field} {value}"):
            continue
        is_self = text_key(entity) in (*_SELF, USER, text_key(said.speaker))
        is_named = is_self or not _terms(entity).isdisjoint(_terms(said.turn.text))
        confidence = _text(proposal.get("confidence")).lower()
        if is_doubtful(said.text) or not (is_named and entity) or ends:
            confidence = "low"
        return Claim(
            entity=said.speaker if is_self else entity,
            field=field_key(field) or "note",
            value=value,
            quote=said.text,
            line=said.line,
            when=said.turn.when,
            confidence=confidence if confidence in ("low", "high") else "medium",
            changed=proposal.get("changed") is True and bool(_CHANGE.search(said.text)),
            ends=ends,
            by_rule=False,
        )
    return None


def _clause_with(sentence: str, terms: set[str]) -> str:
    clauses = re.split(r", | (?:but|and|because) ", sentence)
    return next((clause for clause in clauses if terms <= _terms(clause)), sentence)


def _terms(text: str) -> set[str]:
    key = text_key(text)
    return set(terms_in(key)) or {key}


def _text(value: object) -> str:
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    return " ".join(str(value).split()) if is_text else ""

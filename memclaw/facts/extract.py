"""What a log says that could be a fact: by rules, and from an LLM once checked against the log."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from memclaw.core.model import ASSISTANT, SUMMARY, USER
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.language.base import DECIDED, Assertion
from memclaw.store.fact_keys import field_key, text_key
from memclaw.store.logs import LoggedTurn
from memclaw.text.markdown import code_spans
from memclaw.text.private import blank_private
from memclaw.text.secrets import REDACTED
from memclaw.text.sentences import split_sentences

MAX_NAME_CHARS = 60
MAX_VALUE_CHARS = 200
MAX_PROPOSALS = 500

# A longer turn is mostly pasted material, whose statements are not the speaker's.
MAX_TURN_CHARS = 2000
MAX_SENTENCE_CHARS = 300

_NOT_OWN_WORDS = re.compile(
    r"(?s)<!--.*?(?:-->|\Z)"
    r"|<([a-zA-Z][\w-]{0,40})(?: [^<>]{0,200})?>.*?(?:</\1>|\Z)"
    r"|(?m:^(?: {0,3}[>$|#]| {4}|\t)[^\n]*)"
)
_QUOTED = re.compile(
    r'"[^"]{0,600}"|“[^“”]{0,600}”|«[^«»]{0,600}»|(?<!\w)[\'‘][^\'‘’]{9,600}[\'’](?!\w)'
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
        Claim(**assertion._asdict(), quote=said.text, line=said.line, when=turn.when)
        for turn in turns
        for said, assertion in _assertions(turn)
        if len(assertion.entity) <= MAX_NAME_CHARS and len(assertion.value) <= MAX_VALUE_CHARS
    ]


def _assertions(turn: LoggedTurn) -> Iterator[tuple[OwnSentence, Assertion]]:
    person, previous = "", ""
    for said in own_sentences(turn):
        text = said.text
        language = language_of(text)
        if person and f"{previous} {text}" in turn.text:
            text = language.facts.with_subject(text, person)
        stated = map(_with_field_key, language.facts.assertions_in(text, said.speaker))
        assertions = [] if language.cues.is_doubtful(text) else list(stated)
        yield from ((said, assertion) for assertion in assertions)
        person, previous = _only_person(text, assertions, said.speaker), said.text


def _with_field_key(assertion: Assertion) -> Assertion:
    # The key of "location" is "lives in", which a thing does not.
    is_final = assertion.field == "location"
    return assertion if is_final else assertion._replace(field=field_key(assertion.field))


def _only_person(sentence: str, assertions: list[Assertion], speaker: str) -> str:
    """Whom a "he" or "she" after this sentence can only mean."""
    people = {
        one.value for one in assertions if language_of(sentence).facts.names_person(one.field)
    }
    people |= {one.entity for one in assertions if one.entity in sentence and one.entity.istitle()}
    people -= {speaker}
    if len(people) != 1:
        return ""
    read = " ".join(f"{one.entity} {one.value}" for one in assertions).split()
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
    """In the log's order, and one for each statement: a rule's wins over an LLM's,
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
    if other.by_rule and (other.field == DECIDED or entity & other_value):
        return bool((value | entity) & other_value)
    is_someone_else = entity <= _terms(claim.quote) and entity.isdisjoint(
        _terms(f"{other.entity} {other.field}")
    )
    return not is_someone_else and (value <= other_value or other_value <= value)


def _grounded(proposal: object, sentences: list[tuple[str, OwnSentence]]) -> Claim | None:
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
        language, clause = language_of(said.text), _clause_with(said.text, needed)
        cues, name = language.cues, text_key(entity)
        ends = cues.states_end(clause)
        if cues.is_denial(clause) and not ends and not cues.is_denial(f"{field} {value}"):
            continue
        is_self = name in ("", USER, text_key(said.speaker)) or language.facts.names_speaker(name)
        is_named = is_self or not _terms(entity).isdisjoint(_terms(said.turn.text))
        confidence = _text(proposal.get("confidence")).lower()
        if cues.is_doubtful(said.text) or not (is_named and entity) or ends:
            confidence = "low"
        return Claim(
            entity=said.speaker if is_self else entity,
            field=field_key(field) or "note",
            value=value,
            quote=said.text,
            line=said.line,
            when=said.turn.when,
            confidence=confidence if confidence in ("low", "high") else "medium",
            changed=proposal.get("changed") is True and cues.confirms_change(said.text),
            ends=ends,
            by_rule=False,
        )
    return None


def _clause_with(sentence: str, terms: set[str]) -> str:
    clauses = language_of(sentence).facts.clauses_of(sentence)
    return next((clause for clause in clauses if terms <= _terms(clause)), sentence)


def _terms(text: str) -> set[str]:
    key = text_key(text)
    return set(terms_in(key)) or {key}


def _text(value: object) -> str:
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    return " ".join(str(value).split()) if is_text else ""


class OwnSentence(NamedTuple):
    text: str
    line: int
    turn: LoggedTurn

    @property
    def speaker(self) -> str:
        return USER if self.turn.role.lower() == USER else self.turn.role


def own_sentences(turn: LoggedTurn) -> Iterator[OwnSentence]:
    """Those in which a person speaks in their own voice. Each stands verbatim in its line."""
    if turn.role not in (ASSISTANT, SUMMARY) and len(turn.text) <= MAX_TURN_CHARS:
        for offset, text in own_words(turn.text):
            yield OwnSentence(text, turn.text_line + offset, turn)


def own_words(text: str) -> Iterator[tuple[int, str]]:
    """The sentences that are no code, quotation, fiction or joke, each with its line from 0."""
    discourse, prose = language_of(text).discourse, blank_private(text, "\0")
    for start, end in code_spans(prose):
        prose = prose[:start] + re.sub(".", "\0", prose[start:end]) + prose[end:]
    prose = _QUOTED.sub(_unless_a_name, _NOT_OWN_WORDS.sub(_blanked, prose))
    if (frame := discourse.start_of_frame(prose)) is not None:
        prose = prose[:frame] + "\0"
    for number, line in enumerate(prose.split("\n")):
        parts = [part for whole in split_sentences(line) for part in re.split(r"(?<=;) +", whole)]
        for part, following in pairwise([*parts, ""]):
            is_whole = "\0" not in part and REDACTED not in part
            is_meant = is_whole and not discourse.takes_back_as_joke(following)
            if is_meant and len(part) <= MAX_SENTENCE_CHARS:
                yield number, part


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]+", "\0", found[0])


def _unless_a_name(found: re.Match[str]) -> str:
    return found[0] if re.fullmatch(r".[\w-]+(?: [\w-]+)?.", found[0]) else _blanked(found)

"""Reads facts, changes and standing rules from a log: by patterns, or by a model that quotes it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any, Protocol

from memclaw.core.model import USER
from memclaw.core.records import NamedTuple
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.language.base import DECIDED, Assertion
from memclaw.rules.find import MAX_RULE_CHARS, RuleStatement, find_rules
from memclaw.store.fact_keys import field_key, holds_many, text_key
from memclaw.store.logs import LoggedTurn
from memclaw.text import voices

MAX_NAME_CHARS = 60
MAX_VALUE_CHARS = 200
MAX_PROPOSALS = 500

# A longer turn is mostly pasted material, whose statements are not the speaker's.
MAX_TURN_CHARS = 2000
# The signals that a model's word stands for, where patterns would have looked for English ones.
_REVOCATION = ("retraction", "order")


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


class Findings(NamedTuple):
    claims: Sequence[Claim] = ()
    rules: Sequence[RuleStatement] = ()


class Extractor(Protocol):
    def extract(self, turns: Sequence[LoggedTurn]) -> Findings:
        """From all turns of one log. Each finding quotes a person's own words in them."""


class PatternExtractor:
    def extract(self, turns: Sequence[LoggedTurn]) -> Findings:
        return Findings(plain_claims(turns), find_rules(turns))


class ModelExtractor:
    """Takes from a model's replies about a log what the log bears out."""

    def __init__(self, replies: Sequence[Mapping[str, Any]]) -> None:
        self._facts, self._rules = (
            [one for reply in replies for one in reply.get(key, ())] for key in ("facts", "rules")
        )

    def extract(self, turns: Sequence[LoggedTurn]) -> Findings:
        return Findings(grounded_claims(self._facts, turns), _grounded_rules(self._rules, turns))


def findings_of(extractors: Sequence[Extractor], turns: Sequence[LoggedTurn]) -> Findings:
    """Where two read the same statement, the earlier extractor's reading stands."""
    claims: list[Claim] = []
    rules: list[RuleStatement] = []
    for extractor in extractors:
        found = extractor.extract(turns)
        claims += [new for new in found.claims if not any(_overrules(c, new) for c in claims)]
        rules += [new for new in found.rules if not any(_overlap(rule, new) for rule in rules)]
    return Findings(claims, sorted(rules, key=lambda rule: rule.line))


def plain_claims(turns: Sequence[LoggedTurn]) -> list[Claim]:
    return [
        Claim(**assertion._asdict(), quote=said.text, line=said.line, when=turn.when)
        for turn, sentences in zip(turns, _sentences_by_turn(turns), strict=True)
        for said, assertion in _assertions(turn, sentences)
        if len(assertion.entity) <= MAX_NAME_CHARS and len(assertion.value) <= MAX_VALUE_CHARS
    ]


def _assertions(
    turn: LoggedTurn, sentences: list[OwnSentence]
) -> Iterator[tuple[OwnSentence, Assertion]]:
    person, previous = "", ""
    for said in sentences:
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
    sentences = [
        (f" {text_key(one.text)} ", one) for own in _sentences_by_turn(turns) for one in own
    ]
    claims = (_grounded(one, sentences) for one in proposed[:MAX_PROPOSALS])
    return [claim for claim in claims if claim]


def distinct(claims: Sequence[Claim]) -> list[Claim]:
    """In the log's order, and one for each statement: a model's reading wins over a pattern's."""
    by_sentence: dict[tuple[int, str], list[Claim]] = {}
    for claim in sorted(claims, key=lambda claim: claim.by_rule):
        kept = by_sentence.setdefault((claim.line, claim.quote), [])
        if not any(_overrules(other, claim) for other in kept if not other.by_rule):
            kept.append(claim)
    return sorted((claim for kept in by_sentence.values() for claim in kept), key=lambda c: c.line)


def _overrules(claim: Claim, other: Claim) -> bool:
    """Whether both read the same statement of one sentence."""
    if (claim.line, claim.quote) != (other.line, other.quote):
        return False
    value, other_value = _terms(claim.value), _terms(other.value)
    entity = _terms(claim.entity)
    if other.by_rule and (other.field == DECIDED or entity & other_value):
        return bool((value | entity) & other_value)
    is_someone_else = entity <= _terms(claim.quote) and entity.isdisjoint(
        _terms(f"{other.entity} {other.field}")
    )
    is_rival = other.by_rule and (claim.field, claim.ends) == (other.field, other.ends)
    is_rival = is_rival and not holds_many(claim.field)
    return not is_someone_else and (is_rival or value <= other_value or other_value <= value)


def _grounded(proposal: object, sentences: list[tuple[str, OwnSentence]]) -> Claim | None:
    """The patterns only fill in what the model left unsaid."""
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
        ends, changed = proposal.get("ends"), proposal.get("changed")
        confidence = _text(proposal.get("confidence")).lower()
        if ends is None:
            ends = cues.states_end(clause)
            if cues.is_denial(clause) and not ends and not cues.is_denial(f"{field} {value}"):
                continue
            confidence = "low" if ends else confidence
        is_self = name in ("", USER, text_key(said.speaker)) or language.facts.names_speaker(name)
        is_named = is_self or not _terms(entity).isdisjoint(_terms(said.turn.text))
        if not (is_named and entity) or (not confidence and cues.is_doubtful(said.text)):
            confidence = "low"
        return Claim(
            entity=said.speaker if is_self else entity,
            field=field_key(field) or "note",
            value=value,
            quote=said.text,
            line=said.line,
            when=said.turn.when,
            confidence=confidence if confidence in ("low", "high") else "medium",
            changed=cues.confirms_change(said.text) if changed is None else changed is True,
            ends=ends is True,
            by_rule=False,
        )
    return None


def _grounded_rules(
    proposed: Sequence[Mapping[str, Any]], turns: Sequence[LoggedTurn]
) -> list[RuleStatement]:
    if not proposed:
        return []
    own = [said for said in _sentences_by_turn(turns) if said and said[0].speaker == USER]
    rules: list[RuleStatement] = []
    for proposal in proposed[:MAX_PROPOSALS]:
        quoted = (_quoted(_text(proposal.get("quote")), sentences) for sentences in own)
        if not (said := next(filter(None, quoted), None)):
            continue
        quote, turn = " ".join(one.text for one in said), said[0].turn
        wording, takes_back = language_of(quote).instructions, proposal.get("takes_back") is True
        rule = RuleStatement(
            wording.without_lead_in(quote),
            turn.line,
            turn.last_line,
            turn.when,
            is_sure=_text(proposal.get("confidence")).lower() != "low",
            takes_back=takes_back,
            context=_text(proposal.get("subject"))[:MAX_VALUE_CHARS],
            signals=frozenset((*wording.signals_in(quote), *_REVOCATION * takes_back)),
        )
        if len(quote) <= MAX_RULE_CHARS and not any(_overlap(rule, other) for other in rules):
            rules.append(rule)
    return rules


def _quoted(quote: str, sentences: list[OwnSentence]) -> list[OwnSentence]:
    """The whole sentences that a quote runs through, since a part could leave out a "not"."""
    keys = [text_key(one.text) for one in sentences]
    sought = text_key(quote)
    if not sought or (start := " ".join(keys).find(sought)) < 0:
        return []
    starts = accumulate((len(key) + 1 for key in keys), initial=0)
    return [
        said
        for said, key, at in zip(sentences, keys, starts, strict=False)
        if at < start + len(sought) and start < at + len(key)
    ]


def _overlap(rule: RuleStatement, other: RuleStatement) -> bool:
    shorter, longer = sorted((text_key(rule.quote), text_key(other.quote)), key=len)
    return rule.line == other.line and shorter in longer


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


def _sentences_by_turn(turns: Sequence[LoggedTurn]) -> list[list[OwnSentence]]:
    """Those in which a person speaks in their own voice. Each stands verbatim in its line."""
    return [
        [OwnSentence(text, turn.text_line + line, turn) for line, text in voices.sentences_in(own)]
        if len(own) - own.count("\0") <= MAX_TURN_CHARS
        else []
        for turn, own in zip(turns, voices.own_words_by_turn(turns, "\0"), strict=True)
    ]


def own_sentences(turn: LoggedTurn) -> list[OwnSentence]:
    """Of one turn alone, so a game that began in an earlier one goes unseen."""
    return _sentences_by_turn([turn])[0]

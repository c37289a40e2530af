"""Whether a later statement changes an earlier one, by the words that they share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

from memclaw.core.model import ASSISTANT
from memclaw.core.records import NamedTuple
from memclaw.index.protocol import IndexReader
from memclaw.language import LANGUAGES, language_of
from memclaw.language.analyzer import Word, fold, is_everyday, language_of_script, terms_in
from memclaw.language.base import Value
from memclaw.search.history import LinkKind
from memclaw.search.statements import Part, Statement
from memclaw.search.subject import Subject

_MAX_VALUE_WORDS = 4
_MAX_CORRECTION_WORDS = 8
# Statements answer alike from this share of the question's words on.
_ALIKE, _PARTLY = 0.75, 0.4


class Link(NamedTuple):
    kind: LinkKind
    words: tuple[str, ...]

    @property
    def label(self) -> str:
        shares = (
            f"shares {', '.join(self.words)}"
            if self.words
            else "the turns beside it name the subject"
        )
        return f"{shares}, and " + (
            "tells of a change" if self.kind == "stated change" else "gives another value"
        )


class Claim:
    """What a statement says about the subject: the clauses around `terms`, and their values."""

    def __init__(
        self,
        statement: Statement,
        terms: set[str],
        subject: Subject,
        reader: IndexReader,
        link: Link | None = None,
        before: Claim | None = None,
    ) -> None:
        self.statement, self.link = statement, link
        self.parts = _around(statement, terms, subject)
        if before and terms & before.marks:
            self.parts = _with_sequel(statement, self.parts)
        self.terms = {term for part in self.parts for term in part.terms}
        self.keywords = subject.held_in(self.terms) & (subject.topical | subject.heads)
        self.values = _answering(subject.values_in(self.parts), subject)
        if not self.values and subject.kinds:
            beside = _with_sequel(statement, self.parts)[: len(self.parts) + 1]
            near = _answering(
                subject.values_in([p for p in beside if p in statement.real]), subject
            )
            self.values = near or _answering(subject.values_in(statement.real), subject)
        if not self.values and not subject.kinds:
            self.values = _measures_beside(statement, self.parts, subject)
        self.given_up: set[str] = set()
        if before:
            self.keywords |= before.keywords
            self.values = [v for v in self.values if not _is_among(v, before.values)] or self.values
            self.given_up = (before.given_up - self.terms) | before.marks
        # What is given up is no value of this claim.
        self.marks: set[str] = _marks(
            self, subject.terms | (before.marks if before else set()), terms, subject, reader
        )

    @property
    def clues(self) -> set[str]:
        """The words by which a later change may be known, besides the question's."""
        units = (value.unit for value in self.values if "/" in value.unit)
        return self.marks.union(*(terms_in(unit)[:1] for unit in units))


def _around(statement: Statement, terms: set[str], subject: Subject) -> list[Part]:
    """The clause with the most of the terms, and those beside it that it needs."""
    parts, wording = statement.real, subject.wording
    if not parts:
        return []

    def worth(at: int) -> tuple[float, int]:
        held = parts[at].terms & terms
        return subject.weight_of(subject.held_in(held)), len(held)

    first = last = max(range(len(parts)), key=worth)
    is_bare = not any(_is_telling(word) and word.term not in terms for word in parts[first].words)
    is_bare = is_bare or wording.tells_of_change(parts[first].text)
    is_bare = is_bare and not _answering(subject.values_in(parts[first : first + 1]), subject)
    leans = is_bare or wording.leans_back(" ".join(parts[first].text.split()[:2]))
    # Who "he" is answers only a question for a name.
    if (
        first
        and leans
        and ("name" in subject.kinds or not wording.stands_for_person(parts[first].text))
    ):
        first -= 1
    if last + 1 < len(parts) and (is_bare or wording.leans_back(parts[last + 1].text)):
        last += 1
    return parts[first : last + 1]


def _with_sequel(statement: Statement, parts: list[Part]) -> list[Part]:
    """The new value follows the clause that gives up the old one, perhaps in the next sentence."""
    real = [*statement.real, *(statement.following.real if statement.following else ())]
    return real[real.index(parts[0]) :][: len(parts) + 2] if parts else []


def _measures_beside(statement: Statement, parts: list[Part], subject: Subject) -> list[Value]:
    after = _with_sequel(statement, parts)[len(parts) :][:1]
    leaning = [part for part in after if part in statement.real and len(part.words) <= 4]
    return [value for value in subject.values_in(leaning) if value.kind != "name"]


def _answering(values: Iterable[Value], subject: Subject) -> list[Value]:
    return [value for value in values if not subject.kinds or value.kind in subject.kinds]


def _is_telling(word: Word) -> bool:
    language, folded = language_of_script(word.term) or LANGUAGES[0], fold(word.text)
    if len(word.term) < 3 or is_everyday(word) or folded in language.smalltalk:
        return False
    return not language.statements.is_inflected(folded)


def _marks(
    claim: Claim, known: set[str], terms: set[str], subject: Subject, reader: IndexReader
) -> set[str]:
    """Its rare words that may be the value: its names, or else those nearest to the subject."""
    words = [word for part in claim.parts for word in part.words]
    places = [at for at, word in enumerate(words) if terms.intersection(word.terms)] or [0]
    names = {value.text for value in claim.values if value.kind == "name"} - known
    exact = [value.text for value in claim.values if value.kind not in ("name", "date")]
    nearest = sorted(range(len(words)), key=lambda at: min(abs(at - place) for place in places))
    others = [words[at].term for at in nearest if _is_telling(words[at])]
    others = [term for term in others if term not in known]
    if exact and not names:
        others = [term for term in others if term in terms_in(" ".join(exact))]
    counts = reader.counts({*names, *others})
    rare = {term for term in counts if counts[term] <= 2 * subject.most_passages}
    return names & rare if names else set([t for t in others if t in rare][:_MAX_VALUE_WORDS])


def _is_among(value: Value, others: Sequence[Value]) -> bool:
    return any((value.kind, value.text) == (other.kind, other.text) for other in others)


def _differs(new: Value, old: Value, subject: Subject) -> bool:
    """Whether it is another value of the same sort."""
    if new.kind != old.kind:
        return {new.kind, old.kind} in ({"money", "number"}, {"day", "date"}) and bool(
            subject.kinds
        )
    if new.kind != "number":
        return True
    units = [[w for w in terms_in(value.unit) if len(w) > 2][:1] for value in (new, old)]
    is_alike = units[0] == units[1] or not all(units) or subject.terms.issuperset(units[0])
    return is_alike and (("." in new.text) == ("." in old.text) or units[0] == units[1] != [])


def _new_values(parts: Sequence[Part], claim: Claim, subject: Subject) -> list[Value]:
    return [
        new
        for new in subject.values_in(parts)
        if not _is_among(new, claim.values) and new.text not in claim.statement.terms
    ]


def _other_values(parts: Sequence[Part], claim: Claim, subject: Subject) -> list[Value]:
    values = _new_values(parts, claim, subject)
    return [new for new in values if any(_differs(new, old, subject) for old in claim.values)]


def link_between(claim: Claim, later: Statement, subject: Subject) -> tuple[Link, set[str]] | None:
    """With the terms of `later` that it rests on."""
    earlier, wording = claim.statement, subject.wording
    if not later.real or later.turn is earlier.turn or not later.follows(earlier):
        return None
    if wording.refuses_change(" ".join(one.text for one in later.turn.statements)):
        return None
    for test in (_by_subject, _by_return, _by_old_value, _by_correction, _by_reply):
        if found := test(claim, later, subject):
            kind, terms = found
            if subject.is_of_another(later, terms, earlier.text):
                return None
            said = (w for part in later.real for w in part.words if terms.intersection(w.terms))
            return Link(kind, tuple(dict.fromkeys(fold(word.text) for word in said))), terms
    return None


_Found = tuple[LinkKind, set[str]] | None


def _by_subject(claim: Claim, later: Statement, subject: Subject) -> _Found:
    """As in "standup got pushed to 10:40"."""
    wording, named = subject.wording, subject.core | subject.heads | claim.keywords
    cues = (w.term for part in later.real for w in part.words if wording.tells_of_change(w.text))
    held = subject.held_in(later.terms.difference(cues) & subject.sure_terms) & named
    units = later.terms & claim.clues - claim.marks
    # The assistant's reply often spells out what the user has put briefly.
    spelt = held | subject.held_in(later.turn.reply) & named if held else held
    if not (spelt & claim.keywords & subject.topical - subject.verbs or units):
        return None
    if not (units or subject.is_named_in(later.turn.terms)):
        return None
    terms = subject.terms_of(held) & later.terms | units
    parts = _around(later, terms, subject)
    if not units and _names_another_thing(parts, terms, claim, subject):
        return None
    if _has_another_subject(parts, claim, subject):
        return None
    theirs = subject.held_in(claim.statement.terms) & named | claim.keywords
    share = subject.weight_of(spelt) / subject.weight_of(theirs or named)
    is_told = any(wording.tells_of_change(part.text) for part in parts)
    is_hinted = is_told or any(wording.hints_at_change(part.text) for part in parts)
    if not is_told and all(part.mood == "request" for part in parts):
        return None
    values = _other_values(later.real if share >= _ALIKE else parts, claim, subject)
    repeats = any(_is_among(value, claim.values) for value in subject.values_in(parts))
    is_measured = any(value.kind != "name" for value in values)
    if is_told and _is_news(parts, claim, subject):
        is_direct = any(wording.tells_of_change(p.text) for p in parts if p.terms & terms)
        is_same = share >= _ALIKE or (is_direct and share >= _PARTLY and held & subject.heads)
        needs_measure = subject.kinds and any(value.kind != "name" for value in claim.values)
        ends = not subject.values_in(parts) and share >= _ALIKE and is_direct
        if is_measured or (is_same and (ends or not needs_measure)):
            return "stated change", terms
    if repeats or not (values or is_hinted):
        return None
    if is_measured and (share >= _PARTLY or units):
        return "other value", terms
    words = [word.text for part in parts for word in part.words if word.term in terms]
    is_equated = any(wording.equates(part.text, word) for part in parts for word in words)
    own = {word.term for part in parts for word in part.words if _is_telling(word)}
    is_parallel = own - claim.terms - subject.terms <= {value.text for value in values}
    if values and share >= _ALIKE and (is_hinted or is_equated or is_parallel):
        return "other value", terms
    # A name in lower case is a value too, where few statements could be taken for it.
    is_untyped = all(value.kind == "name" for value in claim.values) and subject.kinds <= {"name"}
    is_news = own - claim.terms - subject.terms and not own & claim.marks
    is_now = is_hinted and not any(wording.tells_of_return(part.text) for part in parts)
    if subject.is_small and is_untyped and is_news and is_now and held & subject.heads:
        return ("other value", terms) if share >= _ALIKE else None
    return None


def _is_news(parts: Sequence[Part], claim: Claim, subject: Subject) -> bool:
    """A change that is told again is no further change."""
    if not (claim.link or any(subject.wording.tells_of_change(p.text) for p in claim.parts)):
        return True
    values = subject.values_in(parts)
    return not values or not all(_is_among(value, claim.values) for value in values)


def _names_another_thing(
    parts: Sequence[Part], terms: set[str], claim: Claim, subject: Subject
) -> bool:
    """The "backup port" and the "staging team" are not the "staging port"."""
    known, wording = subject.terms | claim.statement.terms, subject.wording
    asked = {term for term in subject.terms_of(claim.keywords) if term in claim.terms}

    def is_foreign(word: Word, part: Part) -> bool:
        is_value = any(word.term in terms_in(value.text) for value in part.values)
        is_cue = wording.tells_of_change(word.text) or wording.hints_at_change(word.text)
        return _is_telling(word) and word.term not in known and not (is_value or is_cue)

    def is_qualified(term: str) -> bool:
        pairs = (pair for part in claim.parts for pair in pairwise(part.words))
        return any(second.term == term and first.term for first, second in pairs)

    for part in parts:
        for first, second in pairwise(part.words):
            has_all = asked <= part.terms
            if second.term in terms and is_foreign(first, part):
                is_compound = is_qualified(second.term) or len(subject.core) > 1
                if is_compound and (not has_all or len(asked) == 1):
                    return True
            if first.term in terms and not has_all and is_foreign(second, part):
                return True
        # An everyday word between the thing and its verb is a noun too.
        for first, second, third in zip(part.words, part.words[1:], part.words[2:], strict=False):
            is_noun = second.term and second.term not in known and not wording.is_verb(second.text)
            if first.term in terms and not asked <= part.terms and is_noun:
                return wording.is_verb(third.text)
    return False


def _has_another_subject(parts: Sequence[Part], claim: Claim, subject: Subject) -> bool:
    """ "Production uses port 443" leaves "staging uses port 5544" standing."""
    if "name" in subject.kinds or all(value.kind == "name" for value in claim.values):
        return False
    openers = []
    for own in (parts, claim.parts):
        part = next((part for part in own if part.terms & subject.terms), None)
        word = next((word for word in part.words[:2] if word.term), None) if part else None
        if not word or is_everyday(word) or word.term in subject.terms or word.term[0].isdigit():
            return False
        openers.append(word)
    is_cue = any(subject.wording.tells_of_change(part.text) for part in parts)
    return not is_cue and openers[0].term not in claim.statement.terms


def _by_return(claim: Claim, later: Statement, subject: Subject) -> _Found:
    """As in "green after all"."""
    for part in later.real:
        if (terms := part.terms & claim.given_up) and subject.wording.tells_of_return(part.text):
            return "stated change", terms
    return None


def _by_old_value(claim: Claim, later: Statement, subject: Subject) -> _Found:
    """As in "ripped out RabbitMQ"."""
    wording = subject.wording
    if not (terms := later.terms & claim.marks):
        return None
    parts = _around(later, terms, subject)
    is_told = any(wording.tells_of_change(part.text) for part in parts)
    after = _with_sequel(later, parts)
    if claim.link and is_told and _confirms(parts, terms):
        return None
    if any(value.kind != "name" for value in claim.values) and subject.kinds:
        is_told = is_told and bool(_other_values(after, claim, subject))
    if is_told:
        return "stated change", terms
    # The old value and the new one may stand in neighbouring clauses.
    rest = [part for part in after if part.mood == "statement" and not part.terms & terms]
    if any(wording.tells_of_change(part.text) for part in rest):
        return "stated change", terms
    if subject.kinds - {"name"}:
        return None
    # Something has happened to the old value, and a clause beside it brings in another.
    real = [*(later.preceding.real if later.preceding else ()), *later.real]
    at = real.index(parts[0])
    has_ended = any(wording.tells_of_event(part.text) for part in parts if part.terms & terms)
    for part in (*real[max(0, at - 2) : at], *rest):
        is_rival = any(value.kind == "name" for value in _new_values([part], claim, subject))
        is_hinted = wording.hints_at_change(part.text) or wording.tells_of_change(part.text)
        is_event = is_hinted or wording.tells_of_event(part.text)
        is_named = any(value.kind == "name" for value in claim.values)
        if part.mood != "statement" or part.terms & terms:
            continue
        if (is_rival and (is_hinted or (is_named and is_event))) or (has_ended and is_hinted):
            return "other value", terms
        if is_rival and has_ended and "name" in subject.kinds:
            return "other value", terms
    return None


def _by_reply(claim: Claim, later: Statement, subject: Subject) -> _Found:
    """The user says "they put it up to 690", and only the assistant's reply names the rent."""
    wording, asked = subject.wording, claim.keywords & subject.core - subject.verbs
    if not asked & subject.rare or not asked <= subject.held_in(
        later.turn.reply & subject.sure_terms
    ):
        return None
    if subject.held_in(later.turn.terms) & asked:
        return None
    for part in later.real:
        is_hinted = wording.tells_of_change(part.text) or wording.hints_at_change(part.text)
        if part.mood == "statement" and is_hinted and _other_values([part], claim, subject):
            return "other value", set()
    return None


def _confirms(parts: Sequence[Part], terms: set[str]) -> bool:
    """ "Since we switched to NATS" names the value as the new one."""
    pairs = (pair for part in parts for pair in pairwise(part.words))
    return any(first.text == "to" and second.term in terms for first, second in pairs)


def _by_correction(claim: Claim, later: Statement, subject: Subject) -> _Found:
    """A turn such as "3.13 now", just after the old value or the subject has come up."""
    turn = later.turn
    if turn.passage < 2 or later not in turn.statements[:2]:
        return None
    said, replied = turn.beside(-2), turn.beside(-1)
    is_reply = later.chunk.speakers[turn.passage - 1] == ASSISTANT
    old = claim.marks.union(value.text for value in claim.values)
    is_next = (later.chunk, later.passage - 2) == (claim.statement.chunk, claim.statement.passage)
    is_echoed = any(mark in replied or mark in turn.text_before.lower() for mark in old)
    is_on_subject = bool(subject.held_in(said | replied) & subject.core)
    if not (is_reply and (is_next or (is_echoed and is_on_subject))):
        return None
    first, cues = later.real[0], language_of(later.text).cues
    values = _other_values(later.real[:2], claim, subject)
    if cues.is_correction(later.text) and values:
        return "stated change", set()
    is_bare = bool(values) and first.terms <= {*terms_in(values[0].text), "now"} | subject.terms
    is_bare = is_bare or (bool(values) and subject.wording.hints_at_change(first.text))
    is_short = len(first.words) <= _MAX_CORRECTION_WORDS and later is turn.statements[0]
    return ("other value", set()) if is_bare and is_short and is_echoed else None

"""Places a statement among the values that its field has held, in whatever order logs arrive."""

from __future__ import annotations

from memclaw.core.errors import FileError
from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.facts.files import FactFiles
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.language.base import DECIDED, TEAM
from memclaw.store.fact_keys import holds_many, text_key
from memclaw.store.notes import parse_source
from memclaw.store.pending import CONFLICT, PendingFact

# The day, then the log's name and the line, which order the statements of one day.
_Point = tuple[str, str, int]


class Placement(NamedTuple):
    """`same` gives the value already, `rivals` another one at that time, `successor` one later."""

    same: Fact | None
    rivals: list[Fact]
    successor: Fact | None


def place_of(files: FactFiles, fact: Fact) -> Placement:
    at = start_of(fact)
    values = [] if holds_many(fact.field) else files.values(fact)
    day, key = at[0], text_key(fact.value)
    others = [o for o in values if (o.until or day) >= day and text_key(o.value) != key]
    rivals = [other for other in others if start_of(other) <= at and not _is_over(other, at)]
    # What is known only from the day it ended may have ended long before.
    rivals = [other for other in rivals if not _only_ended(other)]
    successor = min((o for o in others if start_of(o) > at), key=start_of, default=None)
    fitting = [
        same
        for same in files.same(fact)
        if not _is_over(same, at) and not (successor and start_of(successor) < start_of(same))
    ]
    return Placement(min(fitting, key=start_of, default=None), rivals, successor)


def enter(files: FactFiles, fact: Fact, place: Placement, *, replace: bool) -> str:
    """Returns the file's id. Old values end first, so that a rerun after a kill ends alike."""
    for rival in place.rivals if replace else ():
        end(files, rival, fact)
    if place.same and _is_return(files, fact, place.same):
        end(files, place.same, fact)
    elif same := place.same:
        if _only_ended(same) or start_of(fact) < start_of(same):
            earliest = same._replace(since=fact.since, source=fact.source, quote=fact.quote)
            files.redate(same, earliest._replace(changed=fact.changed))
        return same.path
    if place.successor:
        fact = fact._replace(until=place.successor.since, ended_by=place.successor.source)
    return files.add(fact)


def enter_reviewed(files: FactFiles, fact: Fact, *, replace: bool) -> None:
    """A value takes its place by its date. A reviewer overrules only a later value that was
    merely stated: one that was told as a change is no rival."""
    place = place_of(files, fact)
    later = [one for one in files.values(fact) if start_of(one) > start_of(fact)]
    has_changed = any(one.changed for one in later if one not in files.same(fact))
    if replace and place.successor and not has_changed:
        fact = fact._replace(since=max(later, key=start_of).since)
        current = [one for one in files.values(fact) if not one.until]
        place = place._replace(rivals=[one for one in current if one not in files.same(fact)])
    enter(files, fact, place if has_changed else place._replace(successor=None), replace=replace)


def conflict_at(place: Placement) -> tuple[str, list[Fact]]:
    """Why a value awaits review, and the one that it conflicts with. Empty if there is none."""
    later = place.successor
    rivals = place.rivals or ([later] if later and not later.changed else [])
    if not rivals:
        return "", []
    since = f"; changed to {later.value} on {later.since}" if later and later.changed else ""
    return f"{CONFLICT}{rivals[0].value} in {rivals[0].path}{since}", rivals[:1]


def with_current_reason(files: FactFiles, pending: PendingFact) -> PendingFact:
    """The values may have changed while it waited."""
    if not pending.reason.startswith(CONFLICT) or not pending.added:
        return pending
    reason, _ = conflict_at(place_of(files, pending.as_fact()))
    return pending._replace(reason=reason or "the value that it conflicted with is gone")


def value_ended(files: FactFiles, ending: Fact) -> Fact | None:
    """The one known value that an ending names in part: Tidewren Freight for "left Tidewren"."""
    if ending.field == DECIDED:
        known = [one for one in files.decisions(ending.scope) if _is_given_up(one, ending)]
    else:
        start = f"{text_key(ending.value)} "
        known = [one for one in files.values(ending) if f"{text_key(one.value)} ".startswith(start)]
    at = start_of(ending)
    held = {
        (one.entity, one.value): one
        for one in known
        if start_of(one) <= at and not _is_over(one, at) and one.quote != ending.quote
    }
    return held.popitem()[1] if len(held) == 1 else None


def enter_ending(files: FactFiles, fact: Fact, place: Placement) -> str:
    """For a statement that the value no longer holds."""
    if place.same and start_of(place.same) <= start_of(fact):
        end(files, place.same, fact)
        return place.same.path
    return files.add(fact._replace(since=None, until=fact.since, ended_by=fact.source))


def end(files: FactFiles, old: Fact, cause: Fact) -> None:
    if not files.redate(old, old._replace(until=cause.since, ended_by=cause.source)):
        fix = f"Write `(until {cause.since})` after the value yourself."
        raise FileError(old.path, f"{old.value!r} cannot be marked as past", fix=fix, line=old.line)


def start_of(fact: Fact) -> _Point:
    return _point(fact.since, fact.source) if fact.since else ("", "", 0)


def _is_given_up(decision: Fact, ending: Fact) -> bool:
    """Whether the decision holds to the thing that `ending` names, on the same subject."""
    chosen = language_of(decision.value).choices.option_chosen(decision.value)
    subject = "" if ending.entity.lower() == TEAM else ending.entity
    named = set(terms_in(f"{subject} {ending.value}"))
    return (
        chosen is not None and bool(named) and named <= set(terms_in(f"{decision.entity} {chosen}"))
    )


def _is_return(files: FactFiles, fact: Fact, same: Fact) -> bool:
    """A move back begins a new stay, though the log that tells of the absence may come later."""
    says_back = [
        language_of(said).cues.is_return(said) for said in (fact.quote or "", same.quote or "")
    ]
    return (
        fact.changed
        and says_back == [True, False]
        and start_of(same) < start_of(fact)
        and (same.until is None or same.ended_by == fact.source)
        and all(one.source != fact.source for one in files.same(fact))
    )


def _only_ended(fact: Fact) -> bool:
    return fact.since is None and fact.source is not None and fact.source == fact.ended_by


def _is_over(fact: Fact, at: _Point) -> bool:
    return fact.until is not None and _point(fact.until, fact.ended_by) < at


def _point(day: str, citation: str | None) -> _Point:
    source = parse_source(citation or "")
    return (day, source.log_name, source.first_line) if source else (day, "~", 0)

"""Makes one history of the values that two devices learnt for the same field."""

from __future__ import annotations

from collections import defaultdict

from memclaw.core.notes import Fact
from memclaw.store.fact_editing import with_dates
from memclaw.store.fact_keys import holds_many, slot_of, text_key
from memclaw.store.facts import parse_facts
from memclaw.store.notes import parse_note

_NEVER = "9999"


def with_joined_histories(path: str, merged: str, ours: str, theirs: str) -> str:
    """Only learnt lines change, and only where the merge made a history that neither side had."""
    sides = [_histories(path, text) for text in (ours, theirs)]
    dropped: set[int] = set()
    for key, facts in _histories(path, merged).items():
        if any(_unplaced(facts) == _unplaced(side.get(key, [])) for side in sides):
            continue
        joined = {fact.line: fact for fact in _joined(facts)}
        for fact in facts:
            if fact.line not in joined:
                dropped.add(fact.line)
            elif joined[fact.line] != fact:
                merged = with_dates(merged, fact, joined[fact.line])
    return "\n".join(line for at, line in enumerate(merged.split("\n"), 1) if at not in dropped)


def _histories(path: str, text: str) -> dict[tuple[str, str], list[Fact]]:
    """Oldest first. In a field with many values, each value has its own."""
    histories = defaultdict(list)
    facts = parse_facts(parse_note(path, text, modified=0)).facts
    for fact in sorted(facts, key=lambda f: (f.since or "", f.source or "", f.until or _NEVER)):
        if fact.since and fact.source:
            value = text_key(fact.value) if holds_many(fact.field) else ""
            histories[slot_of(fact), value].append(fact)
    return histories


def _unplaced(facts: list[Fact]) -> list[Fact]:
    return [fact._replace(line=0) for fact in facts]


def _joined(facts: list[Fact]) -> list[Fact]:
    kept: list[Fact] = []
    for fact in facts:
        value = text_key(fact.value)
        if any((one.source, text_key(one.value)) == (fact.source, value) for one in kept):
            continue
        held = [at for at, one in enumerate(kept) if (one.until or _NEVER) > (fact.since or "")]
        same = next((at for at in held if text_key(kept[at].value) == value), None)
        for at in held if fact.changed else ():
            if at != same:
                kept[at] = kept[at]._replace(until=fact.since, ended_by=fact.source)
        if same is None:
            kept.append(fact)
        elif (fact.until or _NEVER) < (kept[same].until or _NEVER):
            kept[same] = kept[same]._replace(until=fact.until, ended_by=fact.ended_by)
    return kept

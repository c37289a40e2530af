"""Writes `clues` into the memories that the user has not sorted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from memclaw.core.notes import Header
from memclaw.index.clue_names import normal_clue
from memclaw.learning.run import Run
from memclaw.learning.upkeep.catalogue import Listed, by_scope
from memclaw.learning.upkeep.editing import edit_note, open_note
from memclaw.learning.upkeep.ledger import Action, Ledger, key_of
from memclaw.learning.upkeep.topics import plan_topics
from memclaw.store.frontmatter import with_field

STEP = "clues"

# Without a clue, each key phrase of an episode would be a topic of its own.
UNSORTED = "unsorted"
# So few tags are easy to browse as they are.
MAX_LOOSE_TAGS = 12


def weave_clues(run: Run, ledger: Ledger, memories: list[Listed]) -> None:
    actions = [action for scope in by_scope(memories) for action in _weave(run, ledger, scope)]
    ledger.carry_out(STEP, actions)


def users_clues(ledger: Ledger, header: Header) -> list[str]:
    """Woven clues become the user's once they are edited."""
    is_woven = header.clues and ledger.knows(STEP, key_of(header.id, header.clues))
    return [] if is_woven else list(header.clues)


def _weave(run: Run, ledger: Ledger, memories: list[Listed]) -> Iterator[Action]:
    """The plan takes no woven clue into account, so a half-applied one is made again the same."""
    plan = plan_topics([memory.header for memory in memories], _settled(ledger, memories))
    topics = {name for clues in plan.values() for c in clues for name in (c, c.partition("/")[0])}
    loose = [m for m in memories if m.is_from_log and m.header.tags and plan.get(m.id) == []]
    if len({tag for memory in loose for tag in memory.header.tags}) > MAX_LOOSE_TAGS:
        plan |= {memory.id: [UNSORTED] for memory in loose}
    for memory in memories:
        id, present, clues = memory.id, memory.header.clues, plan.get(memory.id)
        was_removed = not present and ledger.is_done(STEP, key_of(id))
        if not clues or was_removed or _still_fit(present, clues, topics):
            continue
        file = open_note(run, id)
        # An empty `clues:` is the user's way of asking for none.
        if not file or "clue" in file.fields or ("clues" in file.fields and not present):
            continue
        if file.accepts(partial(with_field, key="clues", value=clues)):
            records = [key_of(id, clues), *([] if present else [key_of(id)])]
            forgets = [key_of(id, present)] if present else []
            yield Action(partial(_write, run, memory, clues), records, forgets)


def _settled(ledger: Ledger, memories: list[Listed]) -> dict[str, Collection[str]]:
    """The user's own grouping: clues, and the tags that hand-written memories share."""
    tags = {m.id: set(map(normal_clue, m.header.tags)) for m in memories if not m.is_from_log}
    uses = Counter(tag for own in tags.values() for tag in own)
    settled: dict[str, Collection[str]] = {}
    for memory in memories:
        shared = [tag for tag in tags.get(memory.id, ()) if uses[tag] > 1 or "/" in tag]
        if clues := users_clues(ledger, memory.header) or shared:
            settled[memory.id] = clues
        elif tags.get(memory.id) and len(uses) <= MAX_LOOSE_TAGS:
            settled[memory.id] = tags[memory.id]
    return settled


def _still_fit(present: Sequence[str], planned: list[str], topics: set[str]) -> bool:
    """A memory stays in a topic that lives on, so that files do not change with every count."""
    is_refined = any(new.startswith(f"{old}/") for old in present for new in planned)
    return list(present) == planned or (bool(present) and set(present) <= topics and not is_refined)


def _write(run: Run, memory: Listed, clues: list[str]) -> None:
    if edit_note(run, memory.id, partial(with_field, key="clues", value=clues)):
        run.note("clues", memory.id, ", ".join(clues), memory.header.scope)

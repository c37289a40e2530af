"""Writes the topics that are planned for each scope's memories as their clues."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from memclaw.consolidate.notes import edit_note, open_note
from memclaw.consolidate.run import Action, Run, UpkeepState, key_of
from memclaw.consolidate.sketches import Sketch, by_scope
from memclaw.consolidate.topics import plan_topics
from memclaw.core.model import Header
from memclaw.store.frontmatter import with_field

STEP = "clues"

# Without a clue, each key phrase of an episode would be a topic of its own.
UNSORTED = "unsorted"
# So few tags are easy to browse as they are.
MAX_LOOSE_TAGS = 12


def assign_clues(run: Run, state: UpkeepState, memories: list[Sketch]) -> None:
    actions = [action for scope in by_scope(memories) for action in _assignments(run, state, scope)]
    state.carry_out(STEP, actions)


def users_clues(state: UpkeepState, memory: Header | Sketch) -> list[str]:
    """Assigned clues become the user's once they are edited."""
    is_assigned = memory.clues and state.knows(STEP, key_of(memory.id, memory.clues))
    return [] if is_assigned else list(memory.clues)


def _assignments(run: Run, state: UpkeepState, memories: list[Sketch]) -> Iterator[Action]:
    """The plan ignores assigned clues, so a half-applied one is made again the same."""
    plan = plan_topics({m.id: m.features for m in memories}, _settled(state, memories))
    topics = {name for clues in plan.values() for c in clues for name in (c, c.partition("/")[0])}
    loose = [m for m in memories if m.is_from_log and m.tags and plan.get(m.id) == []]
    if len({tag for memory in loose for tag in memory.tags}) > MAX_LOOSE_TAGS:
        plan |= {memory.id: [UNSORTED] for memory in loose}
    for memory in memories:
        id, present, clues = memory.id, memory.clues, plan.get(memory.id)
        if not clues or _still_fit(present, clues, topics):
            continue
        if not present and state.is_done(STEP, key_of(id)):  # the user has removed them
            continue
        file = open_note(run, id)
        # An empty `clues:` is the user's way of asking for none.
        if not file or "clue" in file.fields or ("clues" in file.fields and not present):
            continue
        if file.accepts(partial(with_field, key="clues", value=clues)):
            records = [key_of(id, clues), *([] if present else [key_of(id)])]
            forgets = [key_of(id, present)] if present else []
            yield Action(partial(_write, run, memory, clues), records, forgets)


def _settled(state: UpkeepState, memories: list[Sketch]) -> dict[str, Collection[str]]:
    """The user's own grouping: clues, and the tags that hand-written memories share."""
    tags = {m.id: m.tag_clues for m in memories if not m.is_from_log}
    uses = Counter(tag for own in tags.values() for tag in own)
    settled: dict[str, Collection[str]] = {}
    for memory in memories:
        shared = [tag for tag in tags.get(memory.id, ()) if uses[tag] > 1 or "/" in tag]
        if clues := users_clues(state, memory) or shared:
            settled[memory.id] = clues
        elif tags.get(memory.id) and len(uses) <= MAX_LOOSE_TAGS:
            settled[memory.id] = tags[memory.id]
    return settled


def _still_fit(present: Sequence[str], planned: list[str], topics: set[str]) -> bool:
    """A memory stays in a topic that lives on, so that files do not change with every count."""
    is_refined = any(new.startswith(f"{old}/") for old in present for new in planned)
    return list(present) == planned or (bool(present) and set(present) <= topics and not is_refined)


def _write(run: Run, memory: Sketch, clues: list[str]) -> None:
    if edit_note(run, memory.id, partial(with_field, key="clues", value=clues)):
        run.note("clues", memory.id, ", ".join(clues), memory.scope)

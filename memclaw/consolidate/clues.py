"""Sorts each scope's memories into a small tree of topics, and writes those as their clues."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from math import isqrt

from memclaw.consolidate.notes import IndexedNote, by_scope, edit_note, open_note
from memclaw.consolidate.run import Action, Run, UpkeepState, key_of
from memclaw.core.model import Header
from memclaw.index.chunks import normal_clue
from memclaw.language import language_of
from memclaw.language.analyzer import is_common, terms_in
from memclaw.store.frontmatter import with_field

MIN_MEMBERS = 3
MAX_ROOTS = 40
MAX_CHILDREN = 8
MIN_MEMBERS_TO_SPLIT = 8
MAX_CLUES = 2

# Two memories make a topic when they share a tag, and three when they share only a word.
_TAG_WEIGHT, _WORD_WEIGHT = 3, 2
_LEAST_SUPPORT = MIN_MEMBERS * _WORD_WEIGHT

# For each thing that a memory is about, as terms: its spelling and its weight.
Features = Mapping[str, tuple[str, int]]

STEP = "clues"

# Without a clue, each key phrase of an episode would be a topic of its own.
UNSORTED = "unsorted"
# So few tags are easy to browse as they are.
MAX_LOOSE_TAGS = 12


def plan_topics(
    headers: Sequence[Header], settled: Mapping[str, Collection[str]]
) -> dict[str, list[str]]:
    """Clues by id, for those not in `settled`, whose own clues are reused before any is made."""
    features = {header.id: _features(header) for header in headers}
    known = _known_topics(features, settled)
    plan, unplaced = {}, {}
    for id, own in features.items():
        if id not in settled:
            fitting = sorted((-own[key][1], known[key]) for key in own if key in known)
            clues = list(dict.fromkeys(clue for _, clue in fitting))
            deepest = [c for c in clues if not any(o.startswith(f"{c}/") for o in clues)]
            plan[id] = deepest[:MAX_CLUES]
            if not clues:
                unplaced[id] = own
    roots = min(MAX_ROOTS, 2 * isqrt(len(unplaced)))
    for root, members in _split(unplaced, roots).items():
        plan |= {id: [root] for id in members}
        if len(members) >= MIN_MEMBERS_TO_SPLIT:
            in_root = set(_key(root).split())
            rest = {
                id: {key: f for key, f in features[id].items() if in_root.isdisjoint(key.split())}
                for id in members
            }
            for child, ids in _split(rest, min(MAX_CHILDREN, isqrt(len(members)))).items():
                plan |= {id: [f"{root}/{child}"] for id in ids}
    return plan


def _known_topics(
    features: Mapping[str, Features], settled: Mapping[str, Collection[str]]
) -> dict[str, str]:
    """A clue is called up by its last level, and by a tag that mostly goes with it."""
    sizes: Counter[str] = Counter()
    beside: dict[str, Counter[str]] = {}
    tagged: Counter[str] = Counter()
    for id, names in settled.items():
        clues = {clue for clue in map(normal_clue, names) if clue}
        sizes.update(clues)
        for key, (_, weight) in features[id].items():
            if weight == _TAG_WEIGHT:
                tagged[key] += 1
                beside.setdefault(key, Counter()).update(clues)
    known = {}
    for key, counts in beside.items():
        clue = min(counts, key=lambda clue: (-counts[clue], clue), default="")
        if counts[clue] >= 2 and counts[clue] > tagged[key] / 2:
            known[key] = clue
    for clue in sorted(sizes, key=lambda clue: (sizes[clue], clue)):
        levels = clue.split("/")
        known |= {_key(level): "/".join(levels[: at + 1]) for at, level in enumerate(levels)}
    return known


def _split(features: Mapping[str, Features], most: int) -> dict[str, list[str]]:
    """Takes the best supported feature with its holders, again and again."""
    holders: dict[str, list[str]] = {}
    support: Counter[str] = Counter()
    for id, own in features.items():
        for key, (_, weight) in own.items():
            holders.setdefault(key, []).append(id)
            support[key] += weight
    # What nearly every one of many memories has tells none of them apart.
    too_many = max(MIN_MEMBERS_TO_SPLIT, 0.8 * len(features))
    keys = [k for k in holders if support[k] >= _LEAST_SUPPORT and len(holders[k]) <= too_many]
    # Of equals, the phrase is a better name than one of its words.
    keys.sort(key=lambda key: (-key.count(" "), key))
    topics: dict[str, list[str]] = {}
    placed: set[str] = set()
    while keys and len(topics) < most:
        if support[best := max(keys, key=support.__getitem__)] < _LEAST_SUPPORT:
            break
        members = [id for id in holders[best] if id not in placed]
        placed.update(members)
        for id in members:
            for key, (_, weight) in features[id].items():
                support[key] -= weight
        spellings = Counter(features[id][best][0] for id in members)
        topics[min(spellings, key=lambda name: (-spellings[name], name))] = members
    return topics


def _features(header: Header) -> Features:
    features = {}
    people = {_key(word) for name in header.participants for word in (name, *name.split())}
    for word in re.findall(r"[^\W\d_]\w{2,}", " ".join((header.summary, *header.tags)).casefold()):
        if _may_name_topic(word):
            features[_key(word)] = (word, _WORD_WEIGHT)
    for tag in header.tags:
        name = normal_clue(tag).rpartition("/")[2]
        may_name = language_of(name).discourse.may_name_topic(name, is_tag=True)
        if may_name and not all(map(is_common, _key(name).split())):
            features[_key(name)] = (name, _TAG_WEIGHT)
    return {key: feature for key, feature in features.items() if key and key not in people}


@lru_cache(maxsize=65_536)
def _may_name_topic(word: str) -> bool:
    return language_of(word).discourse.may_name_topic(word) and not is_common(_key(word))


@lru_cache(maxsize=65_536)
def _key(name: str) -> str:
    return " ".join(terms_in(name))


def assign_clues(run: Run, state: UpkeepState, memories: list[IndexedNote]) -> None:
    actions = [action for scope in by_scope(memories) for action in _assignments(run, state, scope)]
    state.carry_out(STEP, actions)


def users_clues(state: UpkeepState, header: Header) -> list[str]:
    """Assigned clues become the user's once they are edited."""
    is_assigned = header.clues and state.knows(STEP, key_of(header.id, header.clues))
    return [] if is_assigned else list(header.clues)


def _assignments(run: Run, state: UpkeepState, memories: list[IndexedNote]) -> Iterator[Action]:
    """The plan ignores assigned clues, so a half-applied one is made again the same."""
    plan = plan_topics([memory.header for memory in memories], _settled(state, memories))
    topics = {name for clues in plan.values() for c in clues for name in (c, c.partition("/")[0])}
    loose = [m for m in memories if m.is_from_log and m.header.tags and plan.get(m.id) == []]
    if len({tag for memory in loose for tag in memory.header.tags}) > MAX_LOOSE_TAGS:
        plan |= {memory.id: [UNSORTED] for memory in loose}
    for memory in memories:
        id, present, clues = memory.id, memory.header.clues, plan.get(memory.id)
        was_removed = not present and state.is_done(STEP, key_of(id))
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


def _settled(state: UpkeepState, memories: list[IndexedNote]) -> dict[str, Collection[str]]:
    """The user's own grouping: clues, and the tags that hand-written memories share."""
    tags = {m.id: set(map(normal_clue, m.header.tags)) for m in memories if not m.is_from_log}
    uses = Counter(tag for own in tags.values() for tag in own)
    settled: dict[str, Collection[str]] = {}
    for memory in memories:
        shared = [tag for tag in tags.get(memory.id, ()) if uses[tag] > 1 or "/" in tag]
        if clues := users_clues(state, memory.header) or shared:
            settled[memory.id] = clues
        elif tags.get(memory.id) and len(uses) <= MAX_LOOSE_TAGS:
            settled[memory.id] = tags[memory.id]
    return settled


def _still_fit(present: Sequence[str], planned: list[str], topics: set[str]) -> bool:
    """A memory stays in a topic that lives on, so that files do not change with every count."""
    is_refined = any(new.startswith(f"{old}/") for old in present for new in planned)
    return list(present) == planned or (bool(present) and set(present) <= topics and not is_refined)


def _write(run: Run, memory: IndexedNote, clues: list[str]) -> None:
    if edit_note(run, memory.id, partial(with_field, key="clues", value=clues)):
        run.note("clues", memory.id, ", ".join(clues), memory.header.scope)

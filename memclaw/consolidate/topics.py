"""Plans a small tree of topics for a scope, from what each of its memories is about."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from math import isqrt

from memclaw.core.model import Header
from memclaw.index.chunks import normal_clue
from memclaw.language import language_of
from memclaw.language.analyzer import is_common, terms_in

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


def plan_topics(
    features: Mapping[str, Features], settled: Mapping[str, Collection[str]]
) -> dict[str, list[str]]:
    """Clues by id, for those not in `settled`, whose own clues are reused before any is made."""
    if len(settled) == len(features):
        return {}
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
    beside: dict[str, list[str]] = {}
    tagged: dict[str, int] = {}
    normal = cache(normal_clue)
    asked = {key for id, own in features.items() if id not in settled for key in own}
    for id, names in settled.items():
        clues = {clue for clue in map(normal, names) if clue}
        sizes.update(clues)
        for key in asked.intersection(own := features[id]):
            if own[key][1] == _TAG_WEIGHT:
                tagged[key] = tagged.get(key, 0) + 1
                beside.setdefault(key, []).extend(clues)
    known = {}
    for key, companions in beside.items():
        counts = Counter(companions)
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


def features_of(header: Header) -> Features:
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

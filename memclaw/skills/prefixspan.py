"""PrefixSpan (Pei et al., 2001), level by level, with limits on length, gap and work."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

MAX_LENGTH = 12
# How many other actions may come between two steps.
MAX_GAP = 2
# Of each length only the most frequent patterns are kept, until either limit is reached.
MAX_PATTERNS_PER_LENGTH = 500
MAX_PLACES_PER_LENGTH = 150_000

Actions = tuple[str, ...]
# For each sequence that holds a pattern, every position at which it ends. The first alone would
# not do, because only a later one may be near enough to the next step.
_Projection = dict[int, list[int]]


def closed_patterns(
    sequences: Iterable[Actions],
    threshold: int,
    *,
    max_length: int = MAX_LENGTH,
    gap: int = MAX_GAP,
) -> dict[Actions, frozenset[int]]:
    """The patterns that `threshold` sequences hold, each with the numbers of those sequences.

    A pattern is left out when a longer one contains it and stands in the very same sequences.
    """
    copies: dict[Actions, list[int]] = defaultdict(list)
    for number, sequence in enumerate(sequences):
        copies[sequence].append(number)
    distinct, numbers = list(copies), list(copies.values())
    weights = list(map(len, numbers))
    by_holders: dict[frozenset[int], list[Actions]] = defaultdict(list)
    level: dict[Actions, _Projection] = {(): {at: [-1] for at in range(len(distinct))}}
    for _ in range(max_length):
        level = _most_frequent(_extended(level, distinct, gap), weights, threshold)
        for pattern, projection in level.items():
            by_holders[frozenset(projection)].append(pattern)
    found: dict[Actions, frozenset[int]] = {}
    for holders, patterns in by_holders.items():
        closed: list[Actions] = []
        for pattern in sorted(patterns, key=len, reverse=True):
            if not any(is_subsequence(pattern, longer) for longer in closed):
                closed.append(pattern)
        found |= dict.fromkeys(closed, frozenset(n for at in holders for n in numbers[at]))
    return found


def is_subsequence(part: Sequence[str], whole: Sequence[str]) -> bool:
    rest = iter(whole)
    return all(action in rest for action in part)


def _extended(
    level: dict[Actions, _Projection], sequences: list[Actions], gap: int
) -> dict[Actions, _Projection]:
    longer = {}
    for prefix, projection in level.items():
        following: dict[str, _Projection] = defaultdict(dict)
        for number, ends in projection.items():
            sequence, unseen = sequences[number], 0
            for end in ends:
                stop = min(len(sequence), end + gap + 2) if prefix else len(sequence)
                for at in range(max(unseen, end + 1), stop):
                    following[sequence[at]].setdefault(number, []).append(at)
                unseen = stop
        longer.update({(*prefix, action): places for action, places in following.items()})
    return longer


def _most_frequent(
    level: dict[Actions, _Projection], weights: list[int], threshold: int
) -> dict[Actions, _Projection]:
    # Among equals the one that ends earliest skips the fewest steps, and so can grow longest.
    ranked = sorted(
        (-support, sum(ends[0] for ends in places.values()), pattern)
        for pattern, places in level.items()
        if (support := sum(map(weights.__getitem__, places))) >= threshold
    )
    kept, room = {}, MAX_PLACES_PER_LENGTH
    for _, _, pattern in ranked[:MAX_PATTERNS_PER_LENGTH]:
        kept[pattern] = level[pattern]
        # Single actions are one pass over the input, whatever their number.
        room -= sum(map(len, level[pattern].values())) if len(pattern) > 1 else 0
        if room < 0:
            break
    return kept

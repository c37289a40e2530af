"""What the outline of a note means for a search: which words a passage has from its parents."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from memclaw.core.model import Chunk, Parent
from memclaw.core.records import NamedTuple
from memclaw.search.query import Occurrences, Query
from memclaw.text.passages import MAX_QUOTE_CHARS

# A parent item or an introduction with more terms than this says something of its own.
_MAX_LABEL_TERMS = 4
_ENTRIES_COMPARED = 8


class Inherited(NamedTuple):
    """Where a form stands in the nearest parent that has it."""

    parent: Parent
    positions: list[int]


def inherited_by_passage(chunk: Chunk, query: Query) -> list[dict[int, Inherited]]:
    """For each passage, by the number of the clause. Empty if no parent has any."""
    if not (outline := chunk.outline):
        return []
    in_parent: dict[int, dict[int, Inherited]] = {}
    for number, places in query.occurrences([line.split() for line in outline.terms]).items():
        for at, positions in places.items():
            in_parent.setdefault(at, {})[number] = Inherited(outline.parents[at], positions)
    return [
        {number: one for at in above for number, one in in_parent.get(at, {}).items()}
        for above in (outline.above if in_parent else ())
    ]


def without_labels(occurrences: Occurrences, chunk: Chunk) -> Occurrences:
    """A heading counts for the passages under it, and so supports no other section."""
    holders = {at for places in occurrences.values() for at in places}
    lines = chunk.body.split("\n")
    return _without(occurrences, {at for at in holders if is_label(chunk, at, lines[at])})


def without_siblings(
    occurrences: Occurrences, chunk: Chunk, at: int, inherited: Collection[Inherited]
) -> Occurrences:
    """Where the query names a whole heading, what stands under its siblings says nothing of it."""
    if not (outline := chunk.outline):
        return occurrences
    own = outline.above[at]
    for depth, number in enumerate(own):
        parent = outline.parents[number]
        held = {place for one in inherited if one.parent == parent for place in one.positions}
        if parent.kind != "table header" and 0 < len(held) == outline.terms[number].count(" "):
            apart = {
                other
                for other, above in enumerate(outline.above)
                if above[depth:] and above[:depth] == own[:depth] and above[depth] != number
                if outline.parents[above[depth]].kind == parent.kind
            }
            occurrences = _without(occurrences, apart)
    return occurrences


def _without(occurrences: Occurrences, passages: Collection[int]) -> Occurrences:
    kept = (
        (number, {at: positions for at, positions in places.items() if at not in passages})
        for number, places in occurrences.items()
    )
    return {number: places for number, places in kept if places}


def is_label(chunk: Chunk, at: int, terms: str) -> bool:
    """Whether a passage only names what stands under it."""
    if not (own := chunk.as_parent(at)):
        return False
    return chunk.is_heading(at) or (
        terms.count(" ") <= _MAX_LABEL_TERMS and own.end == chunk.spans[at].end
    )


def is_row(chunk: Chunk, at: int) -> bool:
    return any(parent.kind == "table header" for parent in chunk.parents_of(at))


def are_together(chunk: Chunk, at: int, other: int) -> bool:
    """Whether one can go on from the other. Two sections or two rows cannot."""
    if not chunk.outline or at == other:
        return True
    first, second = map(chunk.parents_of, sorted((at, other)))
    if is_row(chunk, at) and is_row(chunk, other):
        return False
    if first[:-1] == second and first and first[-1].kind == "introduction":
        return True
    return first == second[: len(first)] and all(p.kind != "heading" for p in second[len(first) :])


def section_terms(chunk: Chunk) -> set[str]:
    """The terms that tell its sections apart, which those of a title or a column do not."""
    if not (outline := chunk.outline):
        return set()
    parents = zip(outline.parents, outline.terms, strict=True)
    lines = (line for one, line in parents if one.kind not in ("title", "table header"))
    return {term for line in lines if line.count(" ") <= _MAX_LABEL_TERMS for term in line.split()}


def terms_with_parents(chunk: Chunk, at: int) -> set[str]:
    outline = chunk.outline
    above = [outline.terms[number] for number in outline.above[at]] if outline else []
    return set(" ".join((*above, chunk.body.split("\n")[at])).split())


def without_covers(chunks: list[Chunk], query: Query) -> list[Chunk]:
    """A journal is shown by an entry, and the time at which it was saved is no event."""
    opened = {chunk.header.id for chunk in chunks if chunk.part == "entry"}

    def is_idle(cover: Chunk) -> bool:
        properties = cover.body.split("\n")[: sum(map(cover.is_property, range(len(cover.spans))))]
        has_match = query.occurrences([line.split() for line in properties])
        return query.asks_only_when or (cover.header.id in opened and not has_match)

    return [chunk for chunk in chunks if chunk.part != "cover" or not is_idle(chunk)]


def other_section_named(chunk: Chunk, at: int, asked: Collection[str]) -> bool:
    """Whether a heading made of the `asked` terms is the sibling of one that has none of them."""
    if not (outline := chunk.outline):
        return False
    own, held = outline.above[at], terms_with_parents(chunk, at)
    for above in outline.above:
        depth = len(above) - 1
        if not (0 <= depth < len(own) and above[:-1] == own[:depth] and above[-1] != own[depth]):
            continue
        theirs, mine = (outline.terms[number].split() for number in (above[-1], own[depth]))
        kinds = {outline.parents[number].kind for number in (above[-1], own[depth])}
        is_named = theirs and all(term in asked for term in theirs) and held.isdisjoint(theirs)
        if is_named and len(kinds) == 1 and not any(term in asked for term in mine):
            return kinds != {"table header"}
    return False


def surplus_entries(chunks: Iterable[Chunk]) -> set[int]:
    """The `id` of each entry after the first few of its journal, which would crowd others out."""
    seen: Counter[str] = Counter()
    surplus = set()
    for chunk in chunks:
        if chunk.part == "entry":
            seen[chunk.header.id] += 1
            surplus |= {id(chunk)} if seen[chunk.header.id] > _ENTRIES_COMPARED else set()
    return surplus


def quoted_range(chunk: Chunk, at: int, named: Collection[Parent], has_own: bool) -> range:
    """The passages to quote for the best one, which are those under a parent that was asked for.

    `named` are the parents with words of the query, and `has_own` says if the passage adds any.
    """
    above, own = chunk.parents_of(at), chunk.as_parent(at)
    if not above or (has_own and not own):
        return range(at, at + 1)
    asked = own or next((one for one in reversed(above) if one in named), above[-1])
    if asked.kind == "title" and not own and (asked := above[-1]).kind in ("title", "heading"):
        return range(at, at + 1)
    under = [n for n in range(len(chunk.spans)) if asked in chunk.parents_of(n)]
    # The heading is shown beside the quote, whereas a table needs its header in it.
    is_beside = asked.kind in ("title", "heading") and chunk.as_parent(under[0]) == asked
    first = under[is_beside and len(under) > 1]
    if chunk.spans[at].end - chunk.spans[first].start > MAX_QUOTE_CHARS:
        first = at
    last = max(_fitting(chunk, first, under[-1]), default=max(at, first))
    return range(first, max(at, last) + 1)


def _fitting(chunk: Chunk, first: int, last: int) -> Iterator[int]:
    """The passages with which a quote from `first` on can end."""
    for at in range(first, last + 1):
        if chunk.spans[at].end - chunk.spans[first].start > MAX_QUOTE_CHARS:
            return
        if not chunk.as_parent(at):
            yield at


def shared_parents(chunk: Chunk, passages: range) -> list[Parent]:
    """Those of all the passages, but not one that is among them."""
    start, of_last = chunk.spans[passages[0]].start, chunk.parents_of(passages[-1])
    return [one for one in chunk.parents_of(passages[0]) if one in of_last and one.start < start]

"""Puts a note first for its own name, and templates, the trash and conflict copies behind."""

from __future__ import annotations

from memclaw.core.model import Chunk
from memclaw.index.protocol import IndexReader
from memclaw.search.facts import FactMatch
from memclaw.search.query import Query, Title
from memclaw.search.score import Hit, score
from memclaw.search.tree import Derived, Node, product

_LEADS = 1.01
# What is left of the score of a file that is no note, and of the coverage of one that misleads.
_SET_ASIDE, _COPY, _DOUBT = 0.1, 0.5, 0.45
SET_ASIDE_LABELS = {"template": "a template", "trash": "in the trash", "empty": "an empty note"}


def with_standing(hits: dict[str, Hit], query: Query, reader: IndexReader) -> dict[str, Hit]:
    """`hits` has the best hit of each memory, by its id."""
    notes = [hit for hit in hits.values() if not hit.header.set_aside]
    behind = set()
    for id, hit in hits.items():
        if hit.header.set_aside and not _is_wanted(hit, notes, query):
            label = SET_ASIDE_LABELS[hit.header.set_aside]
            doubt = None if hit.is_called else Node(label, _DOUBT)
            hits[id] = hit.scaled(label, _SET_ASIDE)._replace(doubt=doubt)
            behind.add(id)
        elif hit.title and hit.title.asked & hit.keywords:
            _doubt_others(hits, hit.title)
    _lead_by_name(hits, behind)
    for id in [id for id, hit in hits.items() if hit.header.may_be_copy]:
        if originals := original_chunks(hits[id].head, reader):
            _follow_original(hits, id, originals, query, reader)
    return hits


def is_set_aside(chunk: Chunk, query: Query) -> bool:
    """Whether it is a template or in the trash, and the query does not ask for such a file."""
    if not (kind := chunk.header.set_aside):
        return False
    from memclaw.store.vaults import FOLDER_WORDS

    text = query.text.lower()
    return not any(word in text for word in FOLDER_WORDS.get(kind, ()))


def original_chunks(chunk: Chunk, reader: IndexReader) -> list[Chunk]:
    """Those of the memory that this is a conflict copy of. Without that, it is a note like any."""
    header = chunk.header
    if not header.may_be_copy:
        return []
    from memclaw.store.conflict_copies import original_among

    def text_of(id: str) -> str | None:
        return reader.text(id) if reader.chunks_of([id]) else None

    original = original_among(header.id, text_of)
    return reader.chunks_of([original]) if original else []


def without_copied_facts(facts: list[FactMatch], reader: IndexReader) -> list[FactMatch]:
    """A conflict copy of a file of facts counts only for the fields that the original lacks."""
    paths = {one.fact.path for one in facts}
    for path in paths if len(paths) > 1 else ():
        if "conflict" in path.lower() or " " in path or not path.islower():
            from memclaw.store.conflict_copies import original_among

            original = original_among(path, lambda id: reader.text(id) if id in paths else None)
            kept = {one.fact[:2] for one in facts if one.fact.path == original}
            facts = [one for one in facts if one.fact.path != path or one.fact[:2] not in kept]
    return facts


def _is_wanted(hit: Hit, notes: list[Hit], query: Query) -> bool:
    if not is_set_aside(hit.head, query):
        return True
    if not (hit.title and hit.title.closeness):
        return False
    # "Meeting" means the meetings, and their template only while there are none.
    return hit.header.set_aside == "empty" or not any(
        note.keywords >= hit.title.keywords for note in notes
    )


def _doubt_others(hits: dict[str, Hit], title: Title) -> None:
    """The named note has the property that is asked for, and that of another thing is no answer."""
    for id, hit in hits.items():
        # A name of stop words is no keyword, so only a property is known to lack it.
        is_property = hit.body.chunk.is_property(hit.body.paragraph)
        is_other = title.keywords.isdisjoint(hit.keywords) if title.keywords else is_property
        if is_other and not hit.title and not hit.header.set_aside:
            hits[id] = hit._replace(doubt=Node(f'not about "{title.name}"', _DOUBT))


def _lead_by_name(hits: dict[str, Hit], behind: set[str]) -> None:
    """The closer its name is to the query, the later a note takes the lead."""
    named = [
        (hit.title.closeness, hit) for id, hit in hits.items() if hit.title and id not in behind
    ]
    for closeness, hit in sorted(named, key=lambda pair: (pair[0], pair[1].tree.value)):
        best = max(hits.values(), key=lambda one: one.tree.value)
        if closeness and best is not hit:
            lead = Node("the query is this note's name", _LEADS)
            inherited = product(f"match of {best.header.id}", best.tree, lead)
            hits[hit.header.id] = hit._replace(tree=Derived("score", "max", (hit.tree, inherited)))


def _follow_original(
    hits: dict[str, Hit], id: str, chunks: list[Chunk], query: Query, reader: IndexReader
) -> None:
    """A copy is an answer only for words that its original lacks, or when it is called by name."""
    copy, name = hits[id], chunks[0].header.id
    hits[id] = copy = copy._replace(copy_of=name)
    if copy.title and copy.title.closeness:
        return
    hits[id] = copy.scaled(f"conflict copy of {name}", _COPY)
    original = hits.get(name) or max(score(chunks, query, reader), key=lambda hit: hit.tree.value)
    if not original.tree.value or not query.request.admits(original.header):
        return
    if original.tree.value < copy.tree.value:
        inherited = product(f"match of {id}", copy.tree)
        original = original._replace(tree=Derived("score", "max", (original.tree, inherited)))
    hits[name] = original
    if original.keywords >= copy.keywords:
        hits[id] = hits[id]._replace(doubt=Node(f"conflict copy of {name}", _DOUBT))

"""The little that upkeep must know of every memory in a scope to place a new one among them."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from memclaw.consolidate.notes import IndexedNote, list_notes, notes_among
from memclaw.consolidate.run import Run
from memclaw.consolidate.topics import Features, features_of
from memclaw.core.records import NamedTuple
from memclaw.index.chunks import normal_clue
from memclaw.index.sketches import SketchedFile, read_sketches, write_sketches
from memclaw.language import LANGUAGES
from memclaw.language.analyzer import terms_in

_NAME = "upkeep"
_NOTES_PER_READ = 2000


class Sketch(NamedTuple):
    id: str
    scope: str
    seconds: float
    is_from_log: bool
    # Duplicates have the same one.
    wording: str
    tags: Sequence[str]
    # Its tags, as clues are spelt.
    tag_clues: Sequence[str]
    clues: Sequence[str]
    features: Features


def list_sketches(run: Run, scopes: Collection[str]) -> list[Sketch]:
    """By id. Only a memory that has changed since it was last sketched is loaded."""
    files = read_sketches(run.library.index, _NAME, scopes)
    ids = set(notes_among(run, (file.id for file in files)))
    files = [file for file in files if file.id in ids]
    missing = [file for file in files if file.sketch is None]
    made: dict[str, SketchedFile] = {}
    for start in range(0, len(missing), _NOTES_PER_READ):
        batch = missing[start : start + _NOTES_PER_READ]
        notes = {note.id: _sketch(note) for note in list_notes(run, [file.id for file in batch])}
        made |= {f.id: f._replace(sketch=notes[f.id][2:]) for f in batch if f.id in notes}
    write_sketches(run.library.index, _NAME, made.values())
    whole = (made.get(file.id, file) for file in files)
    return [Sketch(file.id, file.scope, *file.sketch) for file in whole if file.sketch]


def by_scope(sketches: Iterable[Sketch]) -> list[list[Sketch]]:
    scopes: dict[str, list[Sketch]] = {}
    for sketch in sketches:
        scopes.setdefault(sketch.scope, []).append(sketch)
    return [scopes[scope] for scope in sorted(scopes)]


def wording_of(memory: IndexedNote) -> str:
    fillers = _fillers()
    terms = " ".join([memory.header.type, *(t for t in memory.body.split() if t not in fillers)])
    return hashlib.sha256(terms.encode("utf-8", "replace")).hexdigest()[:16]


def _sketch(memory: IndexedNote) -> Sketch:
    header = memory.header
    return Sketch(
        header.id,
        header.scope,
        header.moment.seconds,
        memory.is_from_log,
        wording_of(memory),
        header.tags,
        sorted(set(map(normal_clue, header.tags))),
        header.clues,
        features_of(header),
    )


@cache
def _fillers() -> frozenset[str]:
    return frozenset(t for one in LANGUAGES for t in terms_in(" ".join(one.discourse.fillers)))

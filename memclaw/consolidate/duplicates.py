"""Merges memories that say the same in the same words, give or take fillers and punctuation.

Any other word may be the one that matters, so they must be equal after normalising. That also
lets a dictionary find the duplicates, with no comparison of pairs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from memclaw.consolidate.clues import users_clues
from memclaw.consolidate.notes import IndexedNote, NoteFile, edit_note, list_notes, open_note
from memclaw.consolidate.run import Action, Run, UpkeepState, done_keys, key_of
from memclaw.consolidate.sketches import Sketch, wording_of
from memclaw.core.errors import FileError
from memclaw.core.model import Header
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.language import language_of
from memclaw.language.analyzer import terms_in
from memclaw.store.archive import header_of, id_before_archiving, move_memory, place_in_archive
from memclaw.store.files import all_or_nothing, locked
from memclaw.store.frontmatter import with_items
from memclaw.store.layout import find_log
from memclaw.store.notes import parse_note
from memclaw.text.encoding import read_text

STEP = "merged"
_PAUSE = ","

# Keys in which duplicates may differ, or which are compared in another way.
_INCIDENTAL = (
    "timestamp date created modified updated summary title tags tag keywords clues clue source "
    "generated decisions confidence stale flagged supersedes scope type"
)

_Item = TypeVar("_Item")


class _Copy(NamedTuple):
    memory: IndexedNote
    file: NoteFile


def merge_duplicates(run: Run, state: UpkeepState, sketches: list[Sketch]) -> None:
    alike = _groups(sketches, lambda sketch: (sketch.scope, sketch.wording))
    memories = list_notes(run, [sketch.id for group in alike for sketch in group])
    # One that is merged and yet here has been restored.
    free = (m for m in memories if not m.is_superseded and not state.is_done(STEP, _key(m)))
    actions: list[Action] = []
    for suspects in _groups(free, lambda memory: (memory.header.scope, wording_of(memory))):
        opened = ((memory, open_note(run, memory.id)) for memory in suspects)
        copies = (_Copy(memory, file) for memory, file in opened if file and file.is_editable)
        for duplicates in _groups(copies, partial(_fingerprint, run)):
            actions += _merges(run, state, duplicates)
    state.carry_out(STEP, actions)


def merged_copies(root: Path, versions: Sequence[str], archived: Mapping[str, Header]) -> list[str]:
    """The archived memories that were merged into the first of `versions`, or that repeat one."""
    header = header_of(id_before_archiving(versions[0]), root / versions[0])
    said, links = [_words_of(root / path) for path in versions], done_keys(root, STEP)
    copies = [
        path
        for path, other in archived.items()
        if other.scope == header.scope
        and (_link(header, other) in links or (_words_of(root / path) or None) in said)
    ]
    rest = {path: other for path, other in archived.items() if path not in copies}
    return [*copies, *(deeper for copy in copies for deeper in merged_copies(root, [copy], rest))]


def _words_of(path: Path) -> list[str]:
    with suppress(FileError):
        note = parse_note("", read_text(path).text, modified=0)
        return _words(note.text[note.body_start :])
    return []


def _link(survivor: Header, other: Header) -> str:
    """It outlasts an edit of the survivor, after which the words no longer show it."""
    return key_of(survivor.id, survivor.moment.seconds, other.id)


def _key(memory: IndexedNote) -> str:
    return key_of(memory.id, memory.header.moment.seconds)


def _groups(items: Iterable[_Item], fingerprint: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups: dict[Hashable, list[_Item]] = {}
    for item in items:
        groups.setdefault(fingerprint(item), []).append(item)
    return [group for group in groups.values() if len(group) > 1]


def _fingerprint(run: Run, copy: _Copy) -> Hashable:
    header, words = copy.memory.header, _words(copy.file.body)
    if not words:
        return header.id
    summary = _words(header.summary) if header.has_summary else []
    # A summary that only repeats words of the body adds nothing.
    heading = () if set(summary) <= {*words, _PAUSE} else tuple(summary)
    incidental = _INCIDENTAL.split()
    others = sorted((k, repr(v)) for k, v in copy.file.fields.items() if k not in incidental)
    is_dated = _is_of_its_day([*summary, *words], header.type)
    day = header.moment.in_zone(run.library.zone).date() if is_dated else None
    return tuple(words), heading, tuple(others), day


def _words(text: str) -> list[str]:
    """Beside a negation the pauses count too: "no deploy" is not "no, deploy"."""
    language = language_of(text)
    text, skipped = language.discourse.spelled_out(text), {*language.discourse.fillers, "", "—"}
    keeps_pauses = language.cues.is_negated(text)
    words: list[str] = []
    for written in re.sub(r"(?m)^[^\S\n]*[-*+] ", "", text).split():
        word = written.lstrip("\"'“(`").rstrip(".,;:!\"'”)`。")
        words += [word] * (word not in skipped)
        is_pause = written.rstrip("\"'”)`").endswith(tuple(".,;:!。—"))
        if keeps_pauses and is_pause and words and words[-1] != _PAUSE:
            words.append(_PAUSE)
    return words[:-1] if words[-1:] == [_PAUSE] else words


def _is_of_its_day(words: list[str], type: str) -> bool:
    """ "Due tomorrow" or "restarted the server", said on two days, are two things."""
    discourse = language_of(" ".join(words)).discourse
    return discourse.has_relative_time(words) or (
        type == "episode" and discourse.tells_of_event(words)
    )


def _merges(run: Run, state: UpkeepState, duplicates: list[_Copy]) -> Iterator[Action]:
    survivor, *others = sorted(duplicates, key=_claim_to_survive, reverse=True)
    for other in others:
        header = other.memory.header
        tags = list(header.tags)
        if "generated" in survivor.file.fields:
            # Its tags are under a checksum, so it must have the other's words already.
            if not set(terms_in(" ".join(tags))) <= set(terms_in(survivor.file.note.text)):
                continue
            tags = []
        inherit = partial(_inherit, tags, users_clues(state, header))
        if not header.supersedes and survivor.file.accepts(inherit) and not _hides_log(run, other):
            keys = [_key(other.memory), _link(survivor.file.note.header, other.file.note.header)]
            yield Action(partial(_merge, run, survivor, other, inherit), keys)


def _claim_to_survive(copy: _Copy) -> tuple[bool, float, str]:
    header = copy.memory.header
    return "generated" not in copy.file.fields, header.moment.seconds, header.id


def _hides_log(run: Run, copy: _Copy) -> bool:
    """Whether only this episode's scope keeps its log out of other scopes' results."""
    header = copy.memory.header
    if not header.source or not (log := find_log(run.root, header.source.log_name)):
        return False
    chunks = run.library.index.read(View(), lambda reader: reader.chunks_of([log]))
    return any(chunk.header.scope != header.scope for chunk in chunks)


def _inherit(tags: list[str], clues: list[str], text: str) -> str:
    header = parse_note("", text, modified=0).header
    known = {tag.casefold() for tag in header.tags}
    tags = [tag for tag in tags if tag.casefold() not in known]
    text = with_items(text, ("tags", "tag", "keywords"), header.tags, tags)
    return with_items(text, ("clues", "clue"), header.clues, clues)


def _merge(run: Run, survivor: _Copy, other: _Copy, inherit: Callable[[str], str]) -> None:
    id = other.memory.id
    with locked(run.root), all_or_nothing():
        edit_note(run, survivor.memory.id, inherit)
        if read_text(run.root / id, id).text != other.file.saved.text:
            raise FileError(id, "changed while it was being merged", fix="Consolidate again.")
        # Without its source, so that the log stays searchable.
        move_memory(run.root, id, archived := place_in_archive(run.root, id))
    detail = f"repeats {survivor.memory.id}; moved to {archived}"
    run.note("merged", id, detail, other.memory.header.scope)

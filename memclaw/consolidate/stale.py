"""Marks stale project notes and flags minor, unused memories. Using one takes its mark away."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from memclaw.consolidate.notes import IndexedNote, NoteFile, edit_note, open_note
from memclaw.consolidate.run import Action, ChangeKind, Run, UpkeepState, key_of
from memclaw.core.model import Moment
from memclaw.core.records import NamedTuple
from memclaw.store.frontmatter import read_frontmatter, with_field
from memclaw.store.timestamps import parse_timestamp

# A memory that was used this often has proved its worth.
PROVEN_USES = 3
LOW_CONFIDENCE = 0.5

_DAY = 86_400


class _Mark(NamedTuple):
    key: ChangeKind
    value: object
    removal: ChangeKind
    days: float
    applies: Callable[[IndexedNote], bool]

    def put(self, text: str) -> str:
        return with_field(text, self.key, self.value)

    def take(self, text: str) -> str:
        value = read_frontmatter(text, "").fields.get(self.key)
        is_ours = str(value).lower() == str(self.value).lower()
        return with_field(text, self.key, None) if is_ours else text


def mark_aged(run: Run, state: UpkeepState, memories: list[IndexedNote]) -> dict[str, float]:
    """Returns the time at which each memory will next be old enough for a mark, if ever."""
    settings = run.settings.consolidation
    due: dict[str, float] = {}
    for mark in (
        _Mark("stale", True, "fresh", settings.stale_days, lambda m: m.header.type == "project"),
        _Mark("flagged", "archive", "unflagged", settings.unused_days, partial(_is_minor, run)),
    ):
        actions = (_action(run, state, mark, memory, due) for memory in memories)
        state.carry_out(mark.key, [action for action in actions if action])
    return due


def _action(
    run: Run, state: UpkeepState, mark: _Mark, memory: IndexedNote, due: dict[str, float]
) -> Action | None:
    def is_old(seconds: float) -> bool:
        if seconds < run.now.timestamp() - mark.days * _DAY:
            return True
        then = seconds + mark.days * _DAY
        due[memory.id] = min(then, due.get(memory.id, then))
        return False

    last_active = max(memory.header.moment.seconds, memory.usage.last)
    key = key_of(memory.id)
    if not (mark.days and mark.applies(memory) and is_old(last_active)):
        if state.knows(mark.key, key):
            return Action(partial(_unmark, run, mark, memory), forgets=[key])
        return None
    if state.is_done(mark.key, key) or not (file := open_note(run, memory.id)):
        return None
    if mark.key in file.fields or not is_old(_last_revised(file)) or not file.accepts(mark.put):
        return None
    # An episode is dated by its conversation, but could not be used before it was written.
    if memory.header.source and not is_old(file.modified):
        return None
    return Action(partial(_mark, run, mark, memory, last_active), [key])


def _is_minor(run: Run, memory: IndexedNote) -> bool:
    header, types = memory.header, run.settings.types
    if header.type in ("feedback", "user") or memory.usage.uses >= PROVEN_USES:
        return False
    if (header.half_life_days or 0) > run.settings.consolidation.unused_days:
        return False
    if header.weight is not None:
        return header.weight <= types.episode.weight
    return header.type == "episode" or memory.is_superseded or header.confidence < LOW_CONFIDENCE


def _last_revised(file: NoteFile) -> float:
    stamps = (parse_timestamp(str(file.fields.get(key) or "")) for key in ("updated", "modified"))
    return max((Moment.of(stamp.when).seconds for stamp in stamps if stamp), default=float("-inf"))


def _mark(run: Run, mark: _Mark, memory: IndexedNote, last_active: float) -> None:
    if edit_note(run, memory.id, mark.put):
        day = Moment(last_active).in_zone(run.library.zone).date()
        run.note(mark.key, memory.id, f"not used since {day}", memory.header.scope)


def _unmark(run: Run, mark: _Mark, memory: IndexedNote) -> None:
    if edit_note(run, memory.id, mark.take):
        run.note(mark.removal, memory.id, f"no longer {mark.key}", memory.header.scope)

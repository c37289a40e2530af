"""Plans another device's purge again, on what was written without knowing of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from memclaw.capture.held_back import keys_of_same_turn
from memclaw.forget.catalogue import kind_of, name_of
from memclaw.forget.derivatives import follow_sources
from memclaw.forget.plan import ASKED, Plan
from memclaw.forget.wording import finish
from memclaw.store.line_edits import LineChange, taken_back
from memclaw.store.logs import turns_as_saved
from memclaw.store.notes import parse_source
from memclaw.store.tombstones import file_digest, line_digest, sentence_digest
from memclaw.sync.run import Unheard
from memclaw.text.sentences import split_sentences


class _Purged:
    """Tells purged words by their digests."""

    def __init__(self, unheard: Unheard) -> None:
        self.files = {digest for one in unheard.tombstones for digest in one.files}
        self._lines = {digest for one in unheard.tombstones for digest in one.lines}
        self._turns = {key for one in unheard.tombstones for key in one.turns}

    def left_of(self, path: str, text: str, first_line: int = 1) -> dict[int, str]:
        """By number, what stays of each line that has some."""
        name, lines, left = name_of(path), text.split("\n"), {}
        for number, line in enumerate(lines[first_line - 1 :], first_line):
            if line.strip() and self.has_line(name, number, line):
                left[number] = ""
        # A device that logged the same turn by another route has it on other lines.
        for turn in turns_as_saved(text) if kind_of(path) == "logs" else ():
            is_same = not self._turns.isdisjoint(keys_of_same_turn(turn))
            for number, line in enumerate(turn.text.split("\n") if is_same else (), turn.text_line):
                said = split_sentences(line)
                kept = [one for one in said if sentence_digest(one) not in self._lines]
                if len(kept) < len(said):
                    left[number] = "" if "<" in line else " ".join(kept)
        return left

    def has_line(self, name: str, number: int, line: str) -> bool:
        return line_digest(name, number, line) in self._lines


def plan_tombstones(plan: Plan, unheard: Unheard) -> None:
    purged = _Purged(unheard)
    _take_archived_lines(plan, purged)
    for path in (path for path in plan.in_reach() if path in unheard.mixed):
        _take_from_file(plan, purged, path, unheard.mixed[path])
    # The merge has removed these, but not what the other side had made of them.
    for path, text in unheard.earlier.items():
        if kind_of(path) == "logs" and (left := purged.left_of(path, text)):
            lines = text.split("\n")
            plan.words.setdefault(path, []).extend(lines[number - 1] for number in left)
            plan.cut.setdefault(name_of(path), set()).update(left)
    logs = (log for tombstone in unheard.tombstones for log in tombstone.logs)
    cut: dict[str, set[int]] = {}
    for source in filter(None, map(parse_source, logs)):
        numbers = range(source.first_line, (source.last_line or 0) + 1)
        cut.setdefault(source.log_name, set()).update(numbers)
    for name in cut:  # turns that the other side added may have these numbers too
        plan.cut.setdefault(name, set()).update(cut[name].difference(_lines_in_use(plan, name)))
    follow_sources(plan)
    finish(plan)


def _take_from_file(plan: Plan, purged: _Purged, path: str, known: str) -> None:
    """What the side that knew of the purge has in the file, it has said again."""
    kind, lines, again = kind_of(path), plan.text(path).split("\n"), set(known.split("\n"))
    left = purged.left_of(path, plan.text(path), plan.body_line(path))
    left = {n: rest for n, rest in left.items() if kind == "logs" or lines[n - 1] not in again}
    seconds = plan.catalogue.header(path).moment.seconds
    is_purged = not known and file_digest(name_of(path), seconds) in purged.files
    if kind != "logs" and is_purged and (seconds or left):
        return plan.take_file(path, ASKED)
    plan.take_lines(path, {number for number, rest in left.items() if not rest}, ASKED)
    for number, rest in left.items():
        if rest:
            plan.change_line(path, number, rest, ASKED, lines[number - 1])
    is_empty = left and not (plan.has_words(path) or any(plan.archived_lines(name_of(path))))
    if is_empty and kind in ("logs", "episodes"):
        plan.take_file(path, ASKED)
    return None


def _take_archived_lines(plan: Plan, purged: _Purged) -> None:
    for record in plan.catalogue.removals:
        for edit in plan.removal(record).edits:
            name, left = name_of(edit.path), {}
            if kind_of(edit.path) == "logs":
                log = taken_back(
                    plan.log_text(name), plan.archived_lines(name), keeps_numbers=True
                )[0]
                left = purged.left_of(edit.path, _with_lines(log, edit.changes))
            taken = [c for c in edit.changes if c.line in left or purged.has_line(name, *c[:2])]
            plan.take_changes(record, edit.path, taken, ASKED)


def _with_lines(log: str, changes: Collection[LineChange]) -> str:
    before = {change.line: change.before for change in changes}
    return "\n".join(before.get(n, line) for n, line in enumerate(log.split("\n"), 1))


def _lines_in_use(plan: Plan, log_name: str) -> Iterator[int]:
    lines = enumerate(plan.log_text(log_name).split("\n"), 1)
    yield from (number for number, line in lines if line.strip())
    yield from (change.line for change in plan.archived_lines(log_name))

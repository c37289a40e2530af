"""Decides what becomes of each claim: a fact, history, a line for review, or nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memclaw.consolidate.run import ChangeKind, Run
from memclaw.core.errors import FileError
from memclaw.core.model import Fact, localize
from memclaw.core.scopes import GLOBAL
from memclaw.facts.extract import Claim, distinct
from memclaw.facts.files import FactFiles, Stamp, stamp_of
from memclaw.facts.timeline import (
    Placement,
    conflict_at,
    enter,
    enter_ending,
    place_of,
    value_ended,
)
from memclaw.store.fact_keys import SEEN_FILE, digest, mark_of, read_marks, record_marks, text_key
from memclaw.store.files import edit_text, failing_clearly, locked
from memclaw.store.layout import PENDING_FILE
from memclaw.store.pending import PendingFact, parse_pending, with_pending, without_pending
from memclaw.store.public import read_public


class FactRecorder:
    """Each claim is written and then marked as seen, so a rerun repeats at most the last one."""

    def __init__(self, run: Run) -> None:
        self._run, self._root = run, run.root
        self._stamps: list[Stamp] | None = None
        self._files: FactFiles
        self._marks: set[str] = set()
        self._waiting: dict[str, PendingFact] = {}

    def add(self, claims: Sequence[Claim], scope: str, log_id: str) -> None:
        if not claims:
            return
        with locked(self._root):
            if self._stamps != self._current_stamps():
                self._load()
            for claim in distinct(claims):
                try:
                    self._add(claim, scope, log_id)
                except FileError as error:
                    self._run.failures.append(str(error))
            self._stamps = self._current_stamps()

    def _current_stamps(self) -> list[Stamp]:
        """They differ once another process has reviewed, added or deleted something."""
        return [stamp_of(self._root / id) for id in ("semantic", PENDING_FILE, SEEN_FILE)]

    def _load(self) -> None:
        pending = self._root / PENDING_FILE
        text = read_public(pending, PENDING_FILE) if pending.exists() else ""
        self._waiting = {one.id: one for one in parse_pending(text)}
        with failing_clearly(self._root / SEEN_FILE):
            self._files, self._marks = FactFiles(self._root), read_marks(self._root)

    def _add(self, claim: Claim, scope: str, log_id: str) -> None:
        said = (text_key(claim.entity), text_key(claim.value), text_key(claim.quote))
        statement = digest(scope, log_id.rpartition("/")[2], str(claim.line), *said)
        if statement in self._marks:
            return
        entities = self._files.entities_called(claim.entity, scope)
        stated = PendingFact(
            entities[0] if len(entities) == 1 else claim.entity,
            claim.field,
            claim.value,
            scope,
            claim.confidence,
            added=self._day_of(claim, log_id),
            source=f"{log_id}#L{claim.line}",
            quote=claim.quote,
            changed=claim.changed,
            ends=claim.ends,
        )
        if stated.ends and (known := value_ended(self._files, stated.as_fact())):
            stated = stated._replace(entity=known.entity, value=known.value)
        elif claim.is_tentative and stated.ends:
            return
        elif claim.is_tentative and not self._can_only_be_home(stated.as_fact()):
            stated = stated._replace(confidence="low", reason="may not be a place")
        if self._settle(stated, entities):
            marks = [m for m in (mark_of(stated.as_fact()), statement) if m not in self._marks]
            record_marks(self._root, marks)
            self._marks.update(marks)

    def _can_only_be_home(self, move: Fact) -> bool:
        """Whether the person is known to live somewhere, and not to work anywhere."""
        has_job = self._files.values(move._replace(field="works at"))
        return bool(self._files.values(move)) and not has_job

    def _settle(self, stated: PendingFact, entities: list[str]) -> bool:
        """False if the claim was dropped, and other settings may take it later."""
        settings, fact = self._run.settings.consolidation, stated.as_fact()
        place = place_of(self._files, fact)
        is_change, is_weak = stated.changed or stated.ends, stated.confidence == "low"
        was_removed = (
            mark_of(fact) in self._marks
            and stated.id not in self._waiting
            and not self._files.same(fact)
        )
        if was_removed and (stated.ends or not stated.changed):
            return True
        if self._is_global_already(fact, place) and not stated.ends:
            return False
        if is_weak and (not settings.pending_review or (place.same and not stated.ends)):
            return False
        conflict, rivals = conflict_at(place)
        if len(entities) > 1:
            self._hold(stated, f"ambiguous name: {' or '.join(entities)}")
        elif was_removed:
            self._hold(stated, "was rejected or deleted before")
        elif rivals and settings.fact_validation and not (is_change or place.same):
            self._hold(stated, conflict, rivals)
        elif is_weak:
            self._hold(stated, stated.reason)
        else:
            self._file(stated, place)
        return True

    def _is_global_already(self, fact: Fact, place: Placement) -> bool:
        if fact.scope == GLOBAL or place.same or place.rivals:
            return False
        return any(not same.until for same in self._files.same(fact._replace(scope=GLOBAL)))

    def _file(self, stated: PendingFact, place: Placement) -> None:
        fact = stated.as_fact()
        if stated.ends:
            path = enter_ending(self._files, fact, place)
            ended = [place.same] if place.same else []
            self._note("superseded" if ended else "fact", path, stated, old=ended)
        else:
            replace = stated.changed or not place.same
            path = enter(self._files, fact, place, replace=replace)
            if replace and place.rivals:
                old = ", ".join(rival.value for rival in place.rivals)
                self._note("superseded", path, stated, f" (was {old})", place.rivals)
            elif not place.same:
                until = f" (until {place.successor.since})" if place.successor else ""
                self._note("fact", path, stated, until)
        if self._waiting.pop(stated.id, None):
            edit_text(self._root / PENDING_FILE, lambda text: without_pending(text, stated.id))

    def _hold(self, stated: PendingFact, reason: str, rivals: Sequence[Fact] = ()) -> None:
        if stated.id in self._waiting:
            return
        held = stated._replace(reason=reason)
        edit_text(self._root / PENDING_FILE, lambda text: with_pending(text, held))
        self._waiting[stated.id] = stated
        self._note("pending", PENDING_FILE, stated, f" ({reason})", rivals)

    def _note(
        self,
        kind: ChangeKind,
        path: str,
        stated: PendingFact,
        remark: str = "",
        old: Sequence[Fact] = (),
    ) -> None:
        links = filter(None, (stated.source, *(fact.source for fact in old)))
        logs = [link.rpartition("/")[2] for link in links]
        self._run.note(kind, path, f"{stated.statement}{remark}", stated.scope, logs)

    def _day_of(self, claim: Claim, log_id: str) -> str:
        if claim.when:
            return localize(claim.when, self._run.library.zone).date().isoformat()
        named = re.search(r"\d{4}-\d\d-\d\d", log_id)
        return named[0] if named else self._run.now.date().isoformat()

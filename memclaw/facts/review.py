"""Lists the facts in _pending.md, and settles them."""

from __future__ import annotations

from memclaw.core.clock import current_time
from memclaw.core.errors import InvalidValueError, NotFoundError, did_you_mean
from memclaw.core.model import localize
from memclaw.core.scopes import GLOBAL, View
from memclaw.facts.files import FactFiles
from memclaw.facts.timeline import enter_ending, enter_reviewed, place_of, with_current_reason
from memclaw.library.library import Library
from memclaw.rules.filing import accept_rule
from memclaw.store.fact_keys import mark_of, read_marks, record_marks
from memclaw.store.files import all_or_nothing, edit_text, locked
from memclaw.store.layout import PENDING_FILE
from memclaw.store.pending import PendingFact, parse_pending, without_pending
from memclaw.store.public import read_public

ACTIONS = ("accept", "reject", "supersede")


def pending_facts(library: Library, view: View) -> list[PendingFact]:
    library.require_store()
    path = library.root / PENDING_FILE
    if not path.exists():
        return []
    files = FactFiles(library.root)
    parsed = parse_pending(read_public(path, PENDING_FILE), files.known_names(GLOBAL))
    pending = (with_current_reason(files, one) for one in parsed)
    return list({one.id: one for one in pending if view.sees(one.scope)}.values())


def review(library: Library, view: View, id: str, action: str) -> PendingFact:
    """`accept` adds the value beside any other, and `supersede` makes it the only current one."""
    if action not in ACTIONS:
        raise InvalidValueError(f"{action!r} is not an action. Use one of: {', '.join(ACTIONS)}.")
    library.require_store()
    root = library.root
    with locked(root), all_or_nothing():
        waiting = {one.id: one for one in pending_facts(library, view)}
        if (pending := waiting.get(id.strip().lower())) is None:
            raise NotFoundError(
                f"No pending fact in view has the id {id!r}. {did_you_mean(id, waiting)}"
                "`memclaw review` lists them, and --all-scopes looks in every scope."
            )
        files = FactFiles(root)
        entities = files.entities_called(pending.entity, pending.scope)
        pending = pending._replace(entity=entities[0]) if len(entities) == 1 else pending
        if action != "reject" and waiting[id.strip().lower()].is_rule:
            accept_rule(library, pending, current_time())
        elif action != "reject":
            today = localize(current_time(), library.zone).date().isoformat()
            _file(files, pending, today, replace=action == "supersede")
        record_marks(root, {mark_of(pending.as_fact())} - read_marks(root))
        edit_text(root / PENDING_FILE, lambda text: without_pending(text, id.strip().lower()))
    return waiting[id.strip().lower()]


def _file(files: FactFiles, pending: PendingFact, today: str, *, replace: bool) -> None:
    fact = pending.as_fact()
    fact = fact._replace(since=fact.since or today, changed=fact.changed or replace)
    if pending.ends:
        enter_ending(files, fact, place_of(files, fact))
    else:
        enter_reviewed(files, fact, replace=replace)

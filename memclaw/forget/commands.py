"""Deletes, forgets and purges: a plan is made under the lock, and carried out as a whole."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

from memclaw.capture.waiting import log_waiting_turns
from memclaw.consolidate.promote import withdraw_promotions
from memclaw.core.clock import current_time
from memclaw.core.errors import ConflictError, FileError, MemclawError, NotFoundError
from memclaw.core.model import Fact
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.forget import carry_out, reach, traces
from memclaw.forget.catalogue import Catalogue
from memclaw.forget.derivatives import take_entries
from memclaw.forget.plan import ASKED, Plan, Removed
from memclaw.forget.replay import plan_tombstones
from memclaw.forget.restore import find_forgotten
from memclaw.forget.seeds import plan_memory, plan_removal, plan_subject
from memclaw.forget.subject import Subject
from memclaw.hosts.long_turns import log_deferred_turns
from memclaw.library.library import Library
from memclaw.store import fact_edits
from memclaw.store.archive import ARCHIVE, find_archived, place_in_archive
from memclaw.store.fact_keys import digest
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, all_or_nothing, locked, remove, remove_drafts
from memclaw.store.journal import RUN_LOGS
from memclaw.store.marks import forget_marks
from memclaw.store.removals import FORGOTTEN, SUFFIX, new_record
from memclaw.sync.run import Unheard


class Forgetting(NamedTuple):
    """What a forget removed, or in a dry run would remove."""

    passages: tuple[Removed, ...] = ()
    derived: tuple[Removed, ...] = ()
    # The name to give to `restore`.
    archived: str | None = None
    purged: bool = False
    # Where the words still stand, and how to remove them there.
    beyond_reach: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "passages": [one.to_dict() for one in self.passages],
            "derived": [one.to_dict() for one in self.derived],
            "beyond_reach": list(self.beyond_reach),
        }


def delete(library: Library, view: View, name: str) -> str:
    """Returns the path in the archive."""
    id = _deletable(library, view, name)
    with _planning(library, view, purges=False) as plan:
        _require(plan, id)
        plan_memory(plan, id)
        place = place_in_archive(library.root, id)
        _archive(plan, None, place + SUFFIX, {id: place})
    withdraw_entries(library)
    return place


def purge(library: Library, view: View, name: str) -> tuple[str, Forgetting]:
    """Returns the id too. It also takes a memory or a forget that is in the archive already."""
    try:
        path = id = _deletable(library, view, name)
    except NotFoundError as not_live:
        if record := find_forgotten(Catalogue(library), view, name):
            path, id = record, record.removesuffix(SUFFIX)
        else:
            try:
                id = find_archived(library.root, name, view).id
            except NotFoundError:
                if _key_of(name) not in traces.unfinished_purges(library.root):
                    raise not_live from None
                _finish(library)
                return name, Forgetting(purged=True)
            path = f"{ARCHIVE}/{id}"
    with _planning(library, view, purges=True) as plan:
        _require(plan, path)
        (plan_removal if path.startswith(FORGOTTEN) else plan_memory)(plan, path)
        finish = _purge(plan, None, _key_of(id))
    return id, finish()


def forget(
    library: Library,
    view: View,
    query: str,
    *,
    purges: bool = False,
    dry_run: bool = False,
    shown: Forgetting | None = None,
    for_agent: bool = False,
) -> Forgetting:
    """With `shown`, it refuses to take a passage that is not among those."""
    subject = Subject.of(query)
    library.require_store()
    with _planning(library, view, purges=purges) as plan:
        plan_subject(plan, subject, sees_private=not for_agent)
        outcome = _outcome(plan)
        if shown and not _texts(outcome) <= _texts(shown):
            raise ConflictError(
                "More was said about it meanwhile. Nothing was changed; run it again."
            )
        if purges and not dry_run:
            # Also without a passage, since a mere question about it is on record.
            finish = _purge(plan, subject, subject.digest)
        else:
            outcome = outcome._replace(beyond_reach=_beyond_reach(plan, subject))
            if dry_run or not (plan.gone or plan.drafts or plan.renamed):
                return outcome
            record = carry_out.killed_forget(plan, subject.digest) or new_record()
            _archive(plan, subject, record, {})
    if purges:
        return finish()
    withdraw_entries(library)
    return outcome._replace(archived=record.removesuffix(SUFFIX))


def delete_facts(library: Library, view: View, file: str, key: str) -> list[Fact]:
    library.require_store()
    with _planning(library, view, purges=False) as plan, all_or_nothing():
        facts = fact_edits.delete_facts(library.root, file, key, view)
        take_entries(plan, facts)
        carry_out.change_files(plan, {})
        values = [fact.value for fact in facts]
        traces.clear_notes(library.root, lambda line: any(value in line for value in values))
    return facts


def replay_purges(
    library: Library,
    gone: Sequence[str],
    unheard: Iterable[Unheard],
) -> None:
    """After a sync. `gone` are ids that another device removed for good."""
    with _planning(library, View(), purges=True) as plan:
        for purges in unheard:
            plan_tombstones(plan, purges)
        names = [id.rpartition("/")[2] for id in gone]
        tells = traces.telling(plan, None)
        traces.begin_purge(library.root, ["sync"])
        with all_or_nothing():
            # The words went with the merge, so there is no telling which run logs have them.
            remove(library.root / RUN_LOGS)
            traces.clear_notes(library.root, lambda line: any(n in line for n in names))
            traces.clear_notes(library.root, tells)
            forget_marks(library.root, names, ())
            carry_out.purge(plan, is_new=False)
            traces.clear_history(plan, tells)
        carry_out.remove_emptied_folders(plan)
    _finish(library)


def finish_purges(library: Library) -> None:
    """Those that a kill or a failure left unfinished."""
    if traces.unfinished_purges(library.root):
        _finish(library)


def withdraw_entries(library: Library) -> None:
    """A consolidation that is running withdraws them itself."""
    with suppress(MemclawError):
        withdraw_promotions(library, current_time(), patience=0)


@contextmanager
def _planning(library: Library, view: View, *, purges: bool) -> Iterator[Plan]:
    with ExitStack() as locks:
        if purges:  # a run in progress holds words that it has yet to write
            locks.enter_context(locked(library.root, "consolidation"))
        locks.enter_context(locked(library.root))
        log_waiting_turns(library.root)
        log_deferred_turns(library.root)
        yield Plan(Catalogue(library), view, purges=purges)


def _deletable(library: Library, view: View, name: str) -> str:
    catalogue = Catalogue(library)
    try:
        id = library.resolve(name, view)
    except NotFoundError:
        # The index has nothing of a file that is empty, unreadable or wholly private.
        plain = name.replace("\\", "/")
        fitting = (id for id in catalogue.live if f"/{id}".endswith((f"/{plain}", f"/{plain}.md")))
        if len(seen := [id for id in fitting if view.sees(catalogue.header(id).scope)]) != 1:
            raise
        id = seen[0]
    if not id.startswith(("episodes/", "logs/")) or id in catalogue.in_sources:
        fix = "Edit the file yourself; facts go with `memclaw delete-fact`."
        raise FileError(id, "only episodes and logs can be deleted", fix=fix)
    return id


def _require(plan: Plan, path: str) -> None:
    """The index may be older than an edit by hand, or than another command."""
    catalogue = plan.catalogue
    is_seen = path.startswith(FORGOTTEN) or plan.view.sees(catalogue.header(path).scope)
    if not (os.path.lexists(catalogue.root / path) and is_seen):
        raise NotFoundError(f"{path} has just been moved or changed. Look it up again.")


def _key_of(name: str) -> str:
    return digest(PurePosixPath(name.replace("\\", "/")).name.removesuffix(".md"))


def _texts(outcome: Forgetting) -> set[str]:
    return {one.text for one in outcome.passages}


def _outcome(plan: Plan) -> Forgetting:
    removed = sorted(dict.fromkeys(plan.removed), key=lambda one: (one.path, one.line or 0))
    passages = tuple(one for one in removed if one.kind == ASKED)
    return Forgetting(passages, tuple(one for one in removed if one.kind != ASKED))


def _beyond_reach(plan: Plan, subject: Subject | None) -> tuple[str, ...]:
    is_about, _ = reach.holding(plan, subject)
    elsewhere = reach.copies_elsewhere(plan) if plan.purges and plan.words else ()
    return (*reach.others_holding(plan, subject, is_about), *elsewhere)


def _archive(plan: Plan, subject: Subject | None, record: str, places: dict[str, str]) -> None:
    tells = traces.telling(plan, subject)
    remove_drafts(plan.catalogue.root)
    with all_or_nothing():
        traces.clear_notes(plan.catalogue.root, tells)
        traces.clear_records(plan.catalogue.root, tells)
        carry_out.archive(plan, record, subject.digest if subject else "", places)


def _purge(plan: Plan, subject: Subject | None, key: str) -> Callable[[], Forgetting]:
    """Returns the rest of the work, which is slow and must not keep other writers waiting."""
    catalogue, root = plan.catalogue, plan.catalogue.root
    outcome = _outcome(plan)._replace(purged=True, beyond_reach=_beyond_reach(plan, subject))
    tells, (_, is_copy) = traces.telling(plan, subject), reach.holding(plan, subject)
    try:
        with all_or_nothing():
            traces.begin_purge(root, [key])
            traces.clear_notes(root, tells)
            traces.clear_history(plan, tells)
            carry_out.purge(plan)
    except FileError as error:
        remaining = reach.named(sorted({*plan.words, *plan.gone}))
        raise MemclawError(
            f"Nothing was purged, so the words remain in {remaining}. {error}"
        ) from error
    carry_out.remove_emptied_folders(plan)

    def finish() -> Forgetting:
        _finish(catalogue.library, outcome.beyond_reach)
        if strays := reach.strays(Catalogue(catalogue.library), is_copy, catalogue.unreadable):
            raise MemclawError(
                f"The memories are purged, but the words remain in {reach.named(strays)}, which "
                "memclaw does not manage or cannot read. Remove that yourself. "
                + " ".join(outcome.beyond_reach)
            )
        return outcome

    return finish


def _finish(library: Library, notes: Iterable[str] = ()) -> None:
    try:
        withdraw_promotions(library, current_time(), LOCK_TIMEOUT_SECONDS)
        traces.finish_purge(library)
    except MemclawError as error:
        raise MemclawError(
            "The purge is unfinished: the memories are gone, but their words may remain in index/ "
            f"and journal/. {error} Running the same command again finishes it. {' '.join(notes)}"
        ) from error

"""One run of `memclaw consolidate`: logs, upkeep, vectors, and a readable account of it."""

from __future__ import annotations

import shutil
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from memclaw.consolidate.clues import assign_clues
from memclaw.consolidate.duplicates import merge_duplicates
from memclaw.consolidate.logs import LogProcessor
from memclaw.consolidate.notes import catch_up, list_notes, notes_among
from memclaw.consolidate.promote import promote
from memclaw.consolidate.reversals import link_reversals
from memclaw.consolidate.run import ChangeKind, Run, StoreChange, UpkeepState
from memclaw.consolidate.settled import Settled
from memclaw.consolidate.sketches import list_sketches
from memclaw.consolidate.stale import mark_aged
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.core.model import iso_utc
from memclaw.core.records import NamedTuple
from memclaw.library.library import Library
from memclaw.providers.llm import ChatModel
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, failing_clearly, locked, remove_drafts
from memclaw.store.journal import write_run_log

# The next run that has work sketches so many edited memories in passing.
_MOST_LEFT_UNSKETCHED = 20


class Options(NamedTuple):
    dry_run: bool = False
    reprocess: bool = False
    include_open: bool = False


class WaitingLog(TypedDict):
    path: str
    why: str


class ConsolidationReport(TypedDict):
    at: str
    dry_run: bool
    # The number of logs.
    processed: int
    counts: dict[ChangeKind, int]
    changes: list[StoreChange]
    waiting: list[WaitingLog]
    failures: list[str]
    # The model's name, its calls and its tokens, and `cost_usd` where the provider tells it.
    llm: dict[str, str | float] | None
    embedded: int
    warnings: list[str]
    # Where this report was saved.
    log: str | None


def consolidate(library: Library, now: datetime, options: Options) -> ConsolidationReport:
    library.require_store()
    if options.dry_run:
        return _rehearse(library, now, options)
    with locked(library.root, "consolidation", timeout=0):
        remove_drafts(library.root)
        report = _run(Run(library, now, ChatModel.of(library.settings.llm)), options)
        report["log"] = write_run_log(library.root, current_time(), report)
        return report


def _run(run: Run, options: Options) -> ConsolidationReport:
    library = run.library
    library.index.refresh(sweep=True, patience=LOCK_TIMEOUT_SECONDS)
    logs = LogProcessor(run)
    logs.process_all(reprocess=options.reprocess, include_open=options.include_open)
    _upkeep(run)
    indexed = library.update_index(sweep=False)
    return {
        "at": iso_utc(run.now),
        "dry_run": options.dry_run,
        "processed": logs.processed,
        "counts": dict(Counter(change["kind"] for change in run.changes)),
        "changes": run.changes,
        "waiting": [{"path": id, "why": why} for id, why in logs.waiting.items()],
        "failures": run.failures,
        "llm": {"model": run.model.identity, **run.model.usage} if run.model else None,
        "embedded": indexed["embedded"],
        "warnings": indexed["warnings"],
        "log": None,
    }


def _rehearse(library: Library, now: datetime, options: Options) -> ConsolidationReport:
    """A real run on a copy of the store, without models, so that it costs and changes nothing."""
    settings = library.settings
    settings = settings._replace(sources=(), retrieval=settings.retrieval._replace(fallback="none"))

    def disposable(folder: str, names: list[str]) -> list[str]:
        is_top = Path(folder) == library.root
        special = [n for n in names if not (Path(folder, n).is_file() or Path(folder, n).is_dir())]
        return [
            n for n in names if n.startswith(".") or (is_top and n in ("index", "journal"))
        ] + special

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        root = Path(scratch, "store")
        with failing_clearly(root):
            shutil.copytree(library.root, root, ignore=disposable)
        copy = Library(library.configuration._replace(root=root, settings=settings))
        copy.index.progress = library.index.progress
        try:
            report = _run(Run(copy, now), options)
        finally:
            copy.index.close()
    if ChatModel.of(settings.llm):
        report["warnings"].append(
            "A dry run calls no LLM; the real run's summaries and facts will differ."
        )
    return report


def _upkeep(run: Run) -> None:
    """No step gives an earlier one new work, so a second run has nothing to do."""
    try:
        state, failures = UpkeepState(run), len(run.failures)
        # A model can take long, and files may be edited by hand meanwhile.
        catch_up(run, sweep=bool(run.model and run.changes))
        settled = Settled(run)
        sketches, changes = list_sketches(run, settled.changed), len(run.changes)
        merge_duplicates(run, state, sketches)
        if len(run.changes) > changes:
            settled.merged(sketches)
            catch_up(run)
            sketches = list_sketches(run, settled.changed)
        if reversed_ids := link_reversals(run, state, sketches, settled.changed):
            catch_up(run)
        assign_clues(run, state, sketches)
        aged = notes_among(run, settled.aged | run.edited | reversed_ids)
        due = mark_aged(run, state, list_notes(run, aged))
        if settled.may_promote or run.changes:
            promote(run, state)
        catch_up(run)
        if len(run.edited) > _MOST_LEFT_UNSKETCHED:
            list_sketches(run, settled.changed)
        if len(run.failures) == failures:
            settled.save(due)
    except FileError as error:
        run.failures.append(f"Upkeep stopped: {error}")

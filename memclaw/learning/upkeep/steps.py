"""Runs the steps of upkeep in order."""

from __future__ import annotations

from memclaw.core.errors import FileError
from memclaw.learning.run import Run
from memclaw.learning.upkeep.ageing import mark_aged
from memclaw.learning.upkeep.catalogue import read_catalogue
from memclaw.learning.upkeep.ledger import Ledger
from memclaw.learning.upkeep.merging import merge_duplicates
from memclaw.learning.upkeep.promoting import promote
from memclaw.learning.upkeep.reversals import link_reversals
from memclaw.learning.upkeep.weaving import weave_clues


def keep_up(run: Run) -> None:
    """No step gives an earlier one new work, so a second run has nothing to do."""
    try:
        ledger = Ledger(run)
        memories = read_catalogue(run, sweep=True)
        for step in (merge_duplicates, link_reversals):
            changes = len(run.changes)
            step(run, ledger, memories)
            if len(run.changes) > changes:
                memories = read_catalogue(run)
        weave_clues(run, ledger, memories)
        mark_aged(run, ledger, memories)
        promote(run, ledger)
    except FileError as error:
        run.failures.append(f"Upkeep stopped: {error}")

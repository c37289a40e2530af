"""Keyword-first markdown memory for AI agents. Only the names exported here are public."""

from __future__ import annotations

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memclaw.answers.answer import Answer
    from memclaw.answers.changes import Change
    from memclaw.answers.citations import Citation
    from memclaw.briefing.items import BriefingItem, BriefingSection, SourceLine
    from memclaw.briefing.write import Briefing
    from memclaw.consolidate.steps import ConsolidationReport
    from memclaw.context.working import WorkingMemory
    from memclaw.core.errors import (
        ConflictError,
        FileError,
        ForbiddenError,
        InvalidValueError,
        LimitError,
        MemclawError,
        NotFoundError,
        ProviderError,
        SyncError,
        UnauthorizedError,
    )
    from memclaw.core.model import Fact
    from memclaw.forget.commands import Forgetting
    from memclaw.forget.plan import Removed
    from memclaw.hosts.importer import ImportReport, Skipped
    from memclaw.library.browse import Clue, ClueDetail, Entry, Excerpt
    from memclaw.library.suggestions import Suggestion
    from memclaw.library.why_not import Diagnosis, Fix
    from memclaw.memory import Memory
    from memclaw.search.fallback import Fallback
    from memclaw.search.query import DateRange, Dropped
    from memclaw.search.results import Match, Quote, Result, Retrieval, Task
    from memclaw.search.tree import Node
    from memclaw.skills.patterns import Pattern
    from memclaw.store.pending import PendingFact
    from memclaw.store.skills import Skill
else:

    def __getattr__(name: str) -> object:
        # On first use, so that a hook loads only what it needs.
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(__import__(module, fromlist=[name]), name)
        raise AttributeError(f"module 'memclaw' has no attribute {name!r}")


_HOMES = {
    "memclaw.answers.answer": "Answer",
    "memclaw.answers.changes": "Change",
    "memclaw.answers.citations": "Citation",
    "memclaw.briefing.items": "BriefingItem BriefingSection SourceLine",
    "memclaw.briefing.write": "Briefing",
    "memclaw.consolidate.steps": "ConsolidationReport",
    "memclaw.context.working": "WorkingMemory",
    "memclaw.core.errors": (
        "ConflictError FileError ForbiddenError InvalidValueError LimitError "
        "MemclawError NotFoundError ProviderError SyncError UnauthorizedError "
    ),
    "memclaw.core.model": "Fact",
    "memclaw.forget.commands": "Forgetting",
    "memclaw.forget.plan": "Removed",
    "memclaw.hosts.importer": "ImportReport Skipped",
    "memclaw.library.browse": "Clue ClueDetail Entry Excerpt",
    "memclaw.library.suggestions": "Suggestion",
    "memclaw.library.why_not": "Diagnosis Fix",
    "memclaw.memory": "Memory",
    "memclaw.search.fallback": "Fallback",
    "memclaw.search.query": "DateRange Dropped",
    "memclaw.search.results": "Match Quote Result Retrieval Task",
    "memclaw.search.tree": "Node",
    "memclaw.skills.patterns": "Pattern",
    "memclaw.store.pending": "PendingFact",
    "memclaw.store.skills": "Skill",
}
__all__ = [
    "Answer", "Briefing", "BriefingItem", "BriefingSection", "Change", "Citation", "Clue",
    "ClueDetail", "ConflictError", "ConsolidationReport", "DateRange", "Diagnosis", "Dropped",
    "Entry", "Excerpt", "Fact", "Fallback", "FileError", "Fix", "ForbiddenError", "Forgetting",
    "ImportReport", "InvalidValueError", "LimitError", "Match", "MemclawError", "Memory", "Node",
    "NotFoundError", "Pattern", "PendingFact", "ProviderError", "Quote", "Removed", "Result",
    "Retrieval", "Skill", "Skipped", "SourceLine", "Suggestion", "SyncError", "Task",
    "UnauthorizedError", "WorkingMemory", "__version__",
]  # fmt: skip

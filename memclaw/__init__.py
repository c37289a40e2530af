"""Keyword-first markdown memory for AI agents. Only the names exported here are public."""

from __future__ import annotations

__version__ = "0.1.0"
__all__ = ["MemclawError", "Memory", "NotFoundError", "Result", "Retrieval", "__version__"]

_HOMES = {
    "Memory": "memory",
    "MemclawError": "core.errors",
    "NotFoundError": "core.errors",
    "Result": "search.results",
    "Retrieval": "search.results",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memclaw.core.errors import MemclawError, NotFoundError
    from memclaw.memory import Memory
    from memclaw.search.results import Result, Retrieval
else:

    def __getattr__(name: str) -> object:
        # On first use, so that a hook loads only what it needs.
        if name not in _HOMES:
            raise AttributeError(f"module 'memclaw' has no attribute {name!r}")
        return getattr(__import__(f"memclaw.{_HOMES[name]}", fromlist=[name]), name)

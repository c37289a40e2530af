"""A failure of memory is logged, and the agent goes on without it."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from memclaw.core.errors import MemclawError

_log = logging.getLogger("memclaw")


@contextmanager
def surviving(step: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(step, error)


def log_failure(step: str, error: Exception) -> None:
    is_bug = not isinstance(error, MemclawError)
    _log.error("memclaw: %s failed: %s", step, error, exc_info=error if is_bug else None)


def log_warnings(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        _log.warning("memclaw: %s", warning)

"""Runs a hook's steps so that none can outlast its deadline or end in an exception."""

from __future__ import annotations

import sys
import time
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable
from typing import TypeVar

from memclaw.core.errors import MemclawError

# The shares of the deadline by which each step must end. Recall goes first, so that a prompt is
# not its own best match; it ends early, so that a hanging provider costs no turn.
INDEXED_BY, RECALLED_BY, CAPTURED_BY, FINISHED_BY = 0.4, 0.65, 0.8, 0.85
# Sooner than capture ends, so that the lock is named as the cause.
LOCKED_BY = 0.72

_Result = TypeVar("_Result")


class Deadline:
    """A step that is late is abandoned in its thread, which ends with the process."""

    def __init__(self, started: float, seconds: float) -> None:
        self.seconds = seconds
        self.failures: list[str] = []
        self._started = started

    def at(self, share: float) -> float:
        """The monotonic time at which this share of the deadline is used up."""
        return self._started + share * self.seconds

    def run(self, name: str, share: float, step: Callable[[], _Result]) -> _Result | None:
        """None when the step failed, or had not finished by `at(share)`."""
        results: list[_Result] = []
        running = allocate_lock()
        running.acquire()

        def work() -> None:
            try:
                results.append(step())
            except MemclawError as error:
                self.failures.append(f"{name} failed: {error}")
            # Not even a bug may reach the host.
            except BaseException as error:
                self.failures.append(f"{name} failed: {type(error).__name__}: {error}")
            finally:
                running.release()

        start_new_thread(work, ())
        if not running.acquire(timeout=max(0.0, self.at(share) - time.monotonic())):
            # Or a busy, abandoned step would cost the later ones 5 ms at each system call.
            sys.setswitchinterval(0.0002)
            self.failures.append(
                f"{name} did not finish within the hook's deadline of {self.seconds:g} s. "
                "Run `memclaw index`, check the embedding provider, or raise injection.deadline."
            )
        return results[0] if results else None

"""Limits how often each user, or each address without a valid token, may ask."""

from __future__ import annotations

import time
from threading import Lock

from memclaw.core.errors import LimitError

_MAX_CALLERS = 100_000


class RateLimit:
    """A token bucket that holds a fifth of a minute's requests. Each server counts on its own."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute, self._burst = per_minute, max(1.0, per_minute / 5)
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = Lock()

    def admit(self, caller: str) -> None:
        with self._lock:
            now = time.monotonic()
            if len(self._buckets) > _MAX_CALLERS:
                self._buckets.clear()
            left, then = self._buckets.get(caller, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._per_minute / 60)
            self._buckets[caller] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            raise LimitError(
                f"That is over the limit of {self._per_minute:,} requests a minute. Slow down."
            )

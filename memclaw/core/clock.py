"""The time of day. MEMCLAW_NOW sets it, so that a history can be replayed."""

from __future__ import annotations

import os
from datetime import UTC, datetime

from memclaw.core.errors import InvalidValueError


def current_time() -> datetime:
    """In UTC. A MEMCLAW_NOW without an offset is in the system's zone."""
    if not (text := os.environ.get("MEMCLAW_NOW", "").strip()):
        return datetime.now(UTC)
    try:
        when = datetime.fromisoformat(text)
        if 1900 <= when.year <= 2999:
            return when.astimezone(UTC)
    except (ValueError, OSError, OverflowError):
        pass
    raise InvalidValueError(
        f"MEMCLAW_NOW is {text[:40]!r}. Use a time from 1900 to 2999, such as 2026-12-15T10:00:00Z."
    )

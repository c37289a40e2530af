"""What the journal says of a host's hooks: when they last fired, and last went wrong."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from memclaw.context.injections import FAILURES_SHOWN_FOR, HOOK_FAILURES
from memclaw.core.clock import current_time
from memclaw.core.records import NamedTuple
from memclaw.doctor.findings import ago
from memclaw.store.journal import latest_entries

# A hook may note its failure just before it notes its prompt.
_SAME_CALL = timedelta(seconds=1)


class Activity(NamedTuple):
    fired: datetime | None
    failed: datetime | None
    cause: str

    @classmethod
    def of(cls, root: Path, host: str) -> Activity:
        fired, _ = _latest(root, "injections", host)
        failed, entry = _latest(root, HOOK_FAILURES, host)
        if failed and current_time() - failed > FAILURES_SHOWN_FOR:
            failed = None
        return cls(fired, failed, str(entry.get("cause")))

    @property
    def last_fired(self) -> str:
        return f"last fired {ago(self.fired)}" if self.fired else "has not fired yet"

    @property
    def last_error(self) -> str | None:
        if not self.failed:
            return None
        has_recovered = self.fired and self.fired > self.failed + _SAME_CALL
        since = ", and it has worked since" if has_recovered else ""
        return f"Its last error was {ago(self.failed)}{since}: {self.cause}"


def _latest(root: Path, journal: str, host: str) -> tuple[datetime | None, dict[str, Any]]:
    for entry in latest_entries(root, journal):
        if entry.get("host") == host:
            with suppress(ValueError):
                return datetime.fromisoformat(str(entry.get("at"))).astimezone(), entry
    return None, {}

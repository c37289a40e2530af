"""The conversation of a hook that `memclaw doctor` has started, which leaves nothing behind."""

from __future__ import annotations

import os
from typing import Any

from memclaw.hosts.conversation import Session
from memclaw.store.switches import TRIAL


class TrialSession(Session):
    """Adds the variable's value to whatever it gives, even to nothing. So a hook that works can
    be told from one that is silent, whichever memories the store has."""

    def snapshot(self) -> str:
        return self._marked(super().snapshot())

    def recall(self, *arguments: Any, **options: Any) -> str:
        return self._marked(super().recall(*arguments, **options))

    def _marked(self, text: str) -> str:
        return f"{text}\n{os.environ[TRIAL]}" if self._is_active() else text

"""What hooks remember about a conversation from one call to the next, in journal/."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from memclaw.store.journal import JOURNAL
from memclaw.store.logs import conversation_mark
from memclaw.store.writing import write_atomically

KEPT_SECONDS = 30 * 86400


class ConversationState:
    """Losing it costs a repeated injection and a second reading of the transcript, no more."""

    def __init__(self, root: Path, conversation: str | None) -> None:
        self._folder = root / JOURNAL / "conversations"
        self._name = conversation and conversation_mark(conversation).strip("_-")

    def read(self, topic: str) -> dict[str, Any]:
        if self._name:
            with suppress(OSError, ValueError, TypeError):
                return dict(json.loads((self._folder / f"{self._name}.{topic}").read_bytes()))
        return {}

    def write(self, topic: str, value: dict[str, Any]) -> None:
        if self._name:
            text = json.dumps(value, ensure_ascii=False)
            write_atomically(self._folder / f"{self._name}.{topic}", text, durable=False)

    def forget_old_conversations(self) -> None:
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                    os.unlink(entry.path)

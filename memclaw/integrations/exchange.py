"""One prompt and the agent's work on it: recalled for once, and captured once."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from memclaw.capture.recorder import record
from memclaw.capture.turns import Conversation, chat_turns, content_text, spoken_text
from memclaw.context.inject import inject, may_keep_prompts, presence_in, spoken_history
from memclaw.context.snapshot import build_snapshot
from memclaw.core.clock import current_time
from memclaw.core.model import ASSISTANT, USER
from memclaw.hosts.registry import all_wrappers
from memclaw.integrations.failures import log_warnings, surviving
from memclaw.integrations.users import Owner
from memclaw.memory import Memory, library_of
from memclaw.store.switches import is_switched_off

# In OpenAI's chat shape.
Messages = Sequence[Mapping[str, Any]]


def last_prompt(messages: Messages) -> slice:
    """The user's latest message, with those of theirs that stand right before it."""
    end = len(messages)
    while end and messages[end - 1]["role"] != USER:
        end -= 1
    start = end
    while start and messages[start - 1]["role"] == USER:
        start -= 1
    return slice(start, end)


def _ends_in_answer(messages: Messages) -> bool:
    last = next((one for one in reversed(messages) if one["role"] in (USER, ASSISTANT)), None)
    return last is not None and last["role"] == ASSISTANT and not last.get("tool_calls")


class Exchange:
    """`messages` are the conversation so far. Without a `conversation` it is one of its own."""

    def __init__(
        self,
        owner: Owner,
        host: str,
        conversation: object,
        messages: Messages,
        id: str | None = None,
    ) -> None:
        self.owner, self._host, self._id = owner, host, id or uuid4().hex
        self._conversation = str(conversation) if conversation not in (None, "") else self._id
        place = last_prompt(messages)
        self._earlier, self.prompt = messages[: place.start], messages[place]
        # As when one agent goes on from another's answer. That run has captured the prompt.
        self._is_answered = _ends_in_answer(messages)
        self._context: str | None = None

    def context(self) -> str:
        """The snapshot and the recall. They stay the same for every step, also after a failure."""
        if self._context is None:
            snapshot = recalled = ""
            with surviving("opening the store"), self.owner.borrow() as memory:
                library = library_of(memory)
                # A Memory's store comes to be with its first write.
                if not is_switched_off() and library.root.is_dir():
                    with surviving("the snapshot"):
                        snapshot = build_snapshot(
                            library, library.view(), current_time(), conversation=self._conversation
                        ).text
                    with surviving("recall"):
                        recalled = self._recall(memory, snapshot)
            self._context, self._earlier = "\n".join(filter(None, (snapshot, recalled))), ()
        return self._context

    async def context_in_thread(self) -> str:
        return await asyncio.to_thread(self.context) if self._context is None else self._context

    def capture(self, replies: Messages) -> None:
        """Never the earlier messages, which may be examples or have been said with capture off."""
        with surviving("capture"), self.owner.borrow() as memory:
            library = library_of(memory)
            if not may_keep_prompts(library):
                return
            prompt = () if self._is_answered else self.prompt
            said = [*prompt, *(one for one in replies if one["role"] == ASSISTANT)]
            # With ids, a second "yes" is a new turn and a second capture of this one is not.
            turns = [
                turn._replace(id=f"{self._id}:{number}", is_live=True)
                for number, turn in enumerate(chat_turns(said))
            ]
            folder = library.caller.cwd or ""
            logged = Conversation(self._conversation, self._host, library.capture_scope(), folder)
            record(library.root, logged, turns, all_wrappers())

    def _recall(self, memory: Memory, snapshot: str) -> str:
        library, wrappers = library_of(memory), all_wrappers()
        said = "\n\n".join(content_text(message.get("content")) for message in self.prompt)
        if not (prompt := spoken_text(said, wrappers, only_ends=True)):
            return ""
        injection = inject(
            library,
            prompt,
            host=self._host,
            is_present=presence_in([{"content": snapshot}, *self._earlier, *self.prompt]),
            history=spoken_history(chat_turns(self._earlier), wrappers),
            working=memory.working,
        )
        log_warnings((*library.file_warnings(library.view()), *injection.failures))
        return injection.text

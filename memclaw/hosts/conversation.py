"""One conversation as a hook sees it: what to inject into it, and what to keep of it."""

from __future__ import annotations

import json
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memclaw.capture.turns import Conversation, Turn, Wrappers, spoken_text, spoken_turns
from memclaw.capture.waiting import log_waiting_turns, set_aside
from memclaw.context.inject import Injection, inject, may_keep_prompts, note, spoken_history
from memclaw.context.items import Item
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.core.model import SUMMARY, USER, Header, checksum
from memclaw.hosts.history import TranscriptFormat, logged_turns
from memclaw.hosts.titles import Titles
from memclaw.hosts.transcripts import as_scripted, json_records
from memclaw.library.library import Library
from memclaw.store.files import write_atomically
from memclaw.store.journal import JOURNAL
from memclaw.store.logs import conversation_mark, mark_and_part
from memclaw.store.projects import branch_of

# A transcript is taken in steps of this size, so that a hook that runs out of time has still
# moved on.
TRANSCRIPT_STEP_BYTES = 500_000
_CHECKED_BYTES = 256
KEPT_SECONDS = 30 * 86400
# Work of every kind is done on these, so they tell nothing about a prompt.
_TRUNKS = ("main", "master")


class Session:
    """`wait_until` is the monotonic time at which to give up on a lock."""

    def __init__(
        self,
        library: Library,
        host: str,
        conversation: str | None,
        wrappers: tuple[Wrappers, ...],
        wait_until: float,
    ) -> None:
        self._library, self._root = library, library.root
        self._host, self._conversation, self._wrappers = host, conversation, wrappers
        self._state = ConversationState(self._root, conversation)
        self._may_capture = may_keep_prompts(library)
        self._wait_until = wait_until
        self._unanswered: str | None = None
        # Also for a conversation without a name, which has no state.
        self._snapshot: dict[str, Any] = {}
        self.warnings: list[str] = []
        # In a headless run a script writes the prompts, and they are logged as such.
        self.is_scripted = False

    def snapshot(self) -> str:
        """Built once, and then frozen until `forget`."""
        state = self._state.read("context")
        if "snapshot" not in state and self._root.is_dir():
            from memclaw.context.snapshot import build_snapshot

            refreshed = self._library.index.refresh(sweep=True)
            snapshot = build_snapshot(
                self._library,
                self._library.view(),
                current_time(),
                refresh=False,
                conversation=self._conversation,
                compacted=state.get("since", 0),
            )
            state |= {"snapshot": snapshot.text, "whole": sorted(snapshot.ids)}
            self._snapshot = {key: state[key] for key in ("snapshot", "whole")}
            self.warnings += self._library.index_warnings(refreshed)
            items = tuple(Item(id, "snapshot") for id in state["whole"])
            given = Injection(snapshot.text, items, "the conversation's snapshot")
            with self._warning_of_failure():
                self._state.write("context", state)
                note(self._library, self._host, "", given, self.warnings)
            self._state.forget_old_conversations()
        return str(state.get("snapshot", ""))

    def has_snapshot(self) -> bool:
        return "snapshot" in self._state.read("context")

    def inherit(self, path: str | None, format: TranscriptFormat, *, is_fork: bool = False) -> None:
        """Notes, once, what the transcript shows that the conversation has already."""
        state = self._state.read("context")
        if "injected" in state or not self._root.is_dir():
            return
        learnt: dict[str, Any] = {}
        if path and os.path.isfile(path := os.path.expanduser(path)):
            from memclaw.hosts.inheritance import held_by, logs_of

            injected, turns = held_by(path, format)
            if injected or turns:
                logs = sorted(logs_of(self._root, turns, self._wrappers))
                learnt = {"injected": injected, "logs": logs}
        # A fork's transcript may be written only after its start.
        if learnt.get("injected") or (is_fork and not learnt):
            learnt["snapshot"] = state.get("snapshot", "")
        if learnt:
            with self._warning_of_failure():
                self._state.write("context", state | learnt)

    def forget(self) -> None:
        """After compaction the conversation no longer has what it was given, or what it said."""
        if self._root.is_dir():
            # First, because closing the log waits for a lock and may be abandoned.
            since = self._state.read("context").get("since", 0)
            self._state.write("context", {"since": since, "injected": ""})
            since = self.capture([], close=True)
            self._state.write("context", self._state.read("context") | {"since": since})

    def logged_history(self) -> list[Turn]:
        return logged_turns(self._root, self._conversation) if self._conversation else []

    def branch(self, history: Sequence[Turn] = ()) -> str:
        """The one that is checked out, or else the one that the latest turn names."""
        branch = branch_of(self._library.caller.cwd or "")
        said_on = (turn.branch for turn in reversed(history) if turn.text and not turn.is_aside)
        return next(filter(None, said_on), "") if branch is None else branch

    def recall(
        self,
        prompt: str,
        history: Iterable[Turn] = (),
        *,
        branch: str = "",
        host_keeps_it: bool = True,
    ) -> str:
        """What a host keeps in the conversation is not given again.

        `history` may end with the prompt itself, which a host may have noted already.
        """
        if not self._root.is_dir():
            return ""
        self._unanswered = prompt = spoken_text(prompt, self._wrappers)
        said = spoken_history((turn for turn in history if turn.role != SUMMARY), self._wrappers)
        if said and said[-1].role == USER and said[-1].text.split() == prompt.split():
            said.pop()
        state = self._state.read("context") | self._snapshot
        given, whole = set(state.get("given", ())), state.get("whole", ())
        snapshot, injected = state.get("snapshot", ""), state.get("injected", "")
        held, recap = " ".join(injected.split()), " ".join(snapshot.split())
        cited = set(re.findall(r'outcome: ".*" \(logs/(?:processed/)?([^\s:]+:\d+)', injected))

        def is_present(item: Item) -> bool:
            # A statement in the recap of a conversation is easily missed, and short to repeat.
            text = f"{held} {recap}" if item.is_work or (self._snapshot and host_keeps_it) else held
            is_quoted = bool(item.quotes) and all(quote in text for quote in item.quotes)
            return is_quoted or item.key in cited or item.id in whole or checksum(item.key) in given

        injection = inject(
            self._library,
            prompt,
            host=self._host,
            is_present=is_present,
            history=said,
            branch="" if branch in _TRUNKS else branch,
            skips=self._own_words(state.get("since", 0), set(state.get("logs", ()))),
        )
        self._unanswered = None
        self.warnings += injection.failures
        if host_keeps_it and injection.items:
            given.update(checksum(item.key) for item in injection.items)
            with self._warning_of_failure():
                self._state.write("context", state | {"given": sorted(given)})
        return injection.text

    def note_unanswered_prompt(self, cause: str) -> None:
        """So that `memclaw injections` also lists a prompt whose recall failed or ran late."""
        if self._unanswered is not None:
            nothing = Injection("", (), cause)
            with self._warning_of_failure():
                note(self._library, self._host, self._unanswered, nothing, self.warnings)

    def capture(self, turns: Iterable[Turn], *, close: bool = False) -> int:
        """Returns the number of the conversation's latest log."""
        conversation = self._captured_conversation()
        turns = as_scripted(turns) if self.is_scripted else turns
        return self._record(conversation, turns, close) if conversation else 0

    def set_aside(self, turns: Iterable[Turn], *, close: bool) -> None:
        if conversation := self._captured_conversation():
            turns = as_scripted(turns) if self.is_scripted else turns
            set_aside(self._root, conversation, spoken_turns(turns, self._wrappers), close)

    def log_waiting_turns(self) -> None:
        if self._may_capture:
            self.warnings += log_waiting_turns(
                self._root, only_failing_for=self._conversation or "", timeout=self._patience()
            )

    def catch_up(self, path: str, format: TranscriptFormat) -> None:
        """Captures what the host's transcript has gained, and leaves a half-written line."""
        path = os.path.expanduser(path)
        if not os.path.isfile(path) or not (self._root.is_dir() or self._may_capture):
            return
        cursor = self._state.read("transcript")
        titles = Titles(cursor.get("titles"))
        with open(path, "rb") as file:

            def check_before(offset: int) -> int:
                file.seek(max(0, offset - _CHECKED_BYTES))
                return zlib.crc32(file.read(min(offset, _CHECKED_BYTES)))

            offset = cursor.get("offset", 0)
            # A transcript can shrink or be replaced; then all of it is read again.
            file.seek(offset if check_before(offset) == cursor.get("check") else 0)
            while lines := file.readlines(TRANSCRIPT_STEP_BYTES):
                offset = file.tell() - (0 if lines[-1].endswith(b"\n") else len(lines[-1]))
                # While capture is off the cursor still moves, so those turns are never stored.
                part = self.capture(format.read_turns(lines))
                cursor = {
                    "offset": offset,
                    "check": check_before(offset),
                    "titled": cursor.get("titled"),
                }
                if part:
                    list(titles.watch(json_records(lines)))
                    title = format.title_beside(path, self._conversation or "") or titles.best()
                    if title and cursor["titled"] != [title, part]:
                        self._set_title(title)
                        cursor["titled"] = [title, part]
                self._state.write("transcript", cursor | {"titles": titles.state})
                if not lines[-1].endswith(b"\n"):
                    break

    def copy_instructions(self) -> None:
        caller, cwd = self._library.caller, self._library.caller.cwd
        if self._may_capture and cwd and os.path.isdir(cwd) and caller.project_name(self._root):
            from memclaw.capture.instructions import copy_instruction_files

            copy_instruction_files(self._root, cwd, self._library.capture_scope())

    def _record(self, conversation: Conversation, turns: Iterable[Turn], close: bool) -> int:
        from memclaw.capture.recorder import record

        return record(
            self._root, conversation, turns, self._wrappers, close=close, timeout=self._patience()
        ).part

    def _set_title(self, title: str) -> None:
        from memclaw.capture.recorder import set_title

        with self._warning_of_failure():
            set_title(self._root, self._conversation or "", title, self._patience())

    def _patience(self) -> float:
        return max(0.0, self._wait_until - time.monotonic())

    def _captured_conversation(self) -> Conversation | None:
        if not self._may_capture or not self._conversation:
            return None
        scope, folder = self._library.capture_scope(), self._library.caller.cwd or ""
        return Conversation(self._conversation, self._host, scope, folder)

    def _own_words(self, since: int, inherited: set[str]) -> Callable[[Header], bool] | None:
        if not self._conversation:
            return None
        mark = conversation_mark(self._conversation)

        def is_own(header: Header) -> bool:
            log_name = header.source.log_name if header.source else header.name
            place = mark_and_part(log_name)
            is_recent = place is not None and place[0] == mark and place[1] > since
            return is_recent or log_name in inherited

        return is_own

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        """A read-only store still answers."""
        try:
            yield
        except FileError as error:
            self.warnings.append(str(error))


class ConversationState:
    """What hooks remember from one call to the next, in journal/.

    Losing it costs a repeated injection and a second reading of the transcript, no more.
    """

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

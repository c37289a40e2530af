"""One conversation as a hook sees it: what to inject into it, and what to keep of it."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import filterfalse
from typing import Any

from memclaw.capture.turns import (
    LONG_TURN_CHARS,
    Conversation,
    Turn,
    Wrappers,
    spoken_text,
    spoken_turns,
)
from memclaw.capture.waiting import log_waiting_turns, set_aside
from memclaw.context.inject import Injection, inject, may_keep_prompts, note, spoken_history
from memclaw.context.items import Item
from memclaw.context.own_words import OwnWords
from memclaw.core.clock import current_time
from memclaw.core.errors import FileError
from memclaw.core.model import SUMMARY, USER, checksum
from memclaw.core.patterns import fixed
from memclaw.hosts.history import TranscriptFormat, logged_turns
from memclaw.hosts.state import (
    MAX_LINE_BYTES,
    TRANSCRIPT_STEP_BYTES,
    ConversationState,
    offset_of,
    steps_from,
)
from memclaw.hosts.titles import Titles
from memclaw.hosts.transcripts import as_scripted
from memclaw.library.library import Library
from memclaw.store.logs import conversation_mark
from memclaw.store.projects import branch_of

# Work of every kind is done on these, so they tell nothing about a prompt.
_TRUNKS = ("main", "master")
# What a hook may try to log of long turns, for each second that it has left.
_CHARS_A_SECOND = 3_000_000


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
        self._ends_of = cache(partial(spoken_text, wrappers=wrappers, only_ends=True))
        self._state = ConversationState(self._root, conversation)
        self.is_off = not may_keep_prompts(library)
        # It neither injects nor logs: under MEMCLAW_OFF, and while the config cannot be read.
        self.is_idle = False
        self._wait_until = wait_until
        self._unanswered: str | None = None
        self._has_answered = False
        # Also for a conversation without a name, which has no state.
        self._snapshot: dict[str, Any] = {}
        self.warnings: list[str] = []
        # In a headless run a script writes the prompts, and they are logged as such.
        self.is_scripted = False

    def snapshot(self) -> str:
        """Built once, and then frozen until `forget`."""
        self._has_answered = True
        state = self._state.read("context")
        if "snapshot" not in state and self._is_active():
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
        return "" if self.is_idle else str(state.get("snapshot", ""))

    def has_snapshot(self) -> bool:
        return "snapshot" in self._state.read("context")

    def inherit(self, path: str | None, format: TranscriptFormat, *, is_fork: bool = False) -> None:
        """Notes, once, what the transcript shows that the conversation has already."""
        state = self._state.read("context")
        if "injected" in state or not self._is_active():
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
        if self._is_active():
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
        if not self._is_active():
            return ""
        self._unanswered = prompt = self._ends_of(prompt)
        self._has_answered = True
        said = spoken_history((turn for turn in history if turn.role != SUMMARY), self._wrappers)
        if said and said[-1].role == USER and said[-1].text.split() == prompt.split():
            said.pop()
        state = self._state.read("context") | self._snapshot
        given, whole = set(state.get("given", ())), state.get("whole", ())
        snapshot, injected = state.get("snapshot", ""), state.get("injected", "")
        held, recap = " ".join(injected.split()), " ".join(snapshot.split())
        cited = set(fixed(r'outcome: ".*" \(logs/(?:processed/)?([^\s:]+:\d+)').findall(injected))

        def is_present(item: Item) -> bool:
            # A statement in the recap of a conversation is easily missed, and short to repeat.
            text = f"{held} {recap}" if item.is_work or (self._snapshot and host_keeps_it) else held
            is_quoted = bool(item.quotes) and all(quote in text for quote in item.quotes)
            return is_quoted or item.key in cited or item.id in whole or checksum(item.key) in given

        if self._conversation:
            # Its own latest words are never recalled, so they are indexed once the reply is in.
            self._library.index.postponed = conversation_mark(self._conversation)
        injection = inject(
            self._library,
            prompt,
            host=self._host,
            is_present=is_present,
            history=said,
            branch="" if branch in _TRUNKS else branch,
            own=self._own_words(state.get("since", 0), set(state.get("logs", ()))),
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
        if not self.is_off:
            self.warnings += log_waiting_turns(
                self._root, only_failing_for=self._conversation or "", timeout=self._patience()
            )

    def catch_up(self, path: str, format: TranscriptFormat) -> None:
        """Captures what the host's transcript has gained, and leaves a half-written line. Long
        turns get one try, so that they never hold up the later ones."""
        if not os.path.isfile(path := os.path.expanduser(path)):
            return
        state, titles = self._state.read("transcript"), Titles()
        with open(path, "rb") as file:
            if start := offset_of(file, state):
                for group, offsets in state.get("title_lines", {}).items():
                    for offset in offsets:
                        file.seek(offset)
                        titles.read([file.readline()], offset, are_found=group == "found")
            titled = state.get("title")
            for offset, lines, cursor in steps_from(file, start, MAX_LINE_BYTES):
                turns = list(format.read_turns(lines))
                long = sum(len(turn.text) for turn in turns if len(turn.text) > LONG_TURN_CHARS)
                is_too_long = state.get("tried") == offset or long > self._affordable_chars()
                if not lines or (long and is_too_long):
                    self._defer(path, offset, cursor)
                    turns = [turn for turn in turns if len(turn.text) <= LONG_TURN_CHARS]
                elif long:
                    self._state.write("transcript", state | {"tried": offset})
                if part := self.capture(turns):
                    titles.read(lines, offset)
                    title = format.title_beside(path, self._conversation or "") or titles.best()
                    if title and titled != [checksum(title), part]:
                        self._set_title(title)
                        titled = [checksum(title), part]
                state = cursor | {"title": titled, "title_lines": titles.offsets()}
                self._state.write("transcript", state)

    def shortened(self, turns: list[Turn]) -> list[Turn]:
        """What to keep of them when there is no time for the whole of the long ones."""
        if all(len(turn.text) <= LONG_TURN_CHARS for turn in turns):
            return turns
        from memclaw.hosts.long_turns import shortened

        return list(shortened(self._root, turns, self._ends_of))

    def note_off(
        self, turns: Sequence[Turn], transcript: tuple[str, TranscriptFormat] | None = None
    ) -> None:
        """Records that these turns, and all that the transcript has gained, are never stored."""
        path = os.path.expanduser(transcript[0]) if transcript else ""
        has_transcript = os.path.isfile(path)
        # What the host does not keep cannot come back, and so needs no record.
        if not self._conversation or (self._library.caller.is_incognito and not has_transcript):
            return
        from memclaw.capture.held_back import note_off_turns

        def note(turns: Iterable[Turn], latest: Turn | None = None) -> Turn | None:
            spoken = list(spoken_turns(turns, self._wrappers))
            note_off_turns(self._root, self._conversation or "", spoken, latest)
            return spoken[-1] if spoken else latest

        if not (transcript and has_transcript):
            note(turns)
            return
        format, latest = transcript[1], None
        with open(path, "rb") as file:
            start = max(offset_of(file, self._state.read(topic)) for topic in ("transcript", "off"))
            if os.path.getsize(path) - start > TRANSCRIPT_STEP_BYTES:
                # The time may not be enough for the rest.
                self._state.write("off", self._state.read("off") | {"is_behind": True})
                note(turns)
            for _, lines, cursor in steps_from(file, start):
                latest = note(format.read_turns(filterfalse(format.is_silent, lines)), latest)
                self._state.write("off", cursor)
        note(turns, latest)

    def go_on_indexing(self, until: float) -> None:
        if self._is_active():
            self._library.index.go_on(until, has_answered=self._has_answered)

    def close(self) -> None:
        self._library.index.close()

    def copy_instructions(self) -> None:
        caller, cwd = self._library.caller, self._library.caller.cwd
        if not self.is_off and cwd and os.path.isdir(cwd) and caller.project_name(self._root):
            from memclaw.capture.instructions import copy_instruction_files

            copy_instruction_files(self._root, cwd, self._library.capture_scope())

    def _is_active(self) -> bool:
        return not self.is_idle and self._root.is_dir()

    def _record(self, conversation: Conversation, turns: Iterable[Turn], close: bool) -> int:
        from memclaw.capture.recorder import record

        return record(
            self._root, conversation, turns, self._wrappers, close=close, timeout=self._patience()
        ).part

    def _set_title(self, title: str) -> None:
        from memclaw.capture.recorder import set_title

        with self._warning_of_failure():
            set_title(self._root, self._conversation or "", title, self._patience())

    def _defer(self, path: str, start: int, cursor: dict[str, Any]) -> None:
        from memclaw.hosts.long_turns import Deferred, defer

        if conversation := self._captured_conversation():
            lines = Deferred(os.path.abspath(path), start, **cursor, is_scripted=self.is_scripted)
            self.warnings.append(defer(self._root, conversation, lines))

    def _affordable_chars(self) -> float:
        return self._patience() * _CHARS_A_SECOND

    def _patience(self) -> float:
        return max(0.0, self._wait_until - time.monotonic())

    def _captured_conversation(self) -> Conversation | None:
        if self.is_off or self.is_idle or not self._conversation:
            return None
        scope, folder = self._library.capture_scope(), self._library.caller.cwd or ""
        return Conversation(self._conversation, self._host, scope, folder)

    def _own_words(self, since: int, inherited: set[str]) -> OwnWords | None:
        if not self._conversation:
            return None
        return OwnWords(conversation_mark(self._conversation), since, inherited)

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        """A read-only store still answers."""
        try:
            yield
        except FileError as error:
            self.warnings.append(str(error))

"""The hook process: JSON in, JSON out, exit status 0 before the deadline, whatever happens."""

from __future__ import annotations

import json
import os
import sys
import time
from _thread import LockType, allocate_lock, start_new_thread
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from memclaw.capture.turns import LONG_TURN_CHARS, Turn
from memclaw.context.injections import note_hook_failure
from memclaw.core.errors import FileError, InvalidValueError, MemclawError
from memclaw.core.settings import Capture, InjectionSettings
from memclaw.hosts.conversation import Session
from memclaw.hosts.history import TranscriptFormat
from memclaw.hosts.registry import BUILT_IN, Host, all_wrappers, find_host, load_host
from memclaw.library.caller import Caller
from memclaw.library.library import Library
from memclaw.store.config import (
    Configuration,
    at_a_glance,
    find_store,
    load_configuration,
    salvaged_configuration,
)
from memclaw.store.pattern_cache import load_patterns, save_patterns
from memclaw.store.projects import working_directory
from memclaw.store.switches import (
    IN_DOUBT,
    TRIAL,
    UNTIL_MENDED,
    is_capture_on,
    is_excluded,
    is_switched_off,
    off_file,
    off_file_warnings,
)
from memclaw.text.encoding import decode, well_formed

Payload = Mapping[str, Any]
Reply = dict[str, Any] | None

MAX_INPUT_BYTES = 32 * 2**20
LATE = "did not finish within the hook's deadline"


# The shares of the deadline by which each step must end. Recall goes first, so that a prompt is
# not its own best match; it ends early, so that a hanging provider costs no turn.
INDEXED_BY, RECALLED_BY, CAPTURED_BY, FINISHED_BY = 0.4, 0.65, 0.8, 0.85
# Indexing goes on after the reply, and leaves time to commit.
CAUGHT_UP_BY = 0.75
# Sooner than capture ends, so that the lock is named as the cause.
LOCKED_BY = 0.72
_HANDLED_BY, _REPORTED_BY = FINISHED_BY + 0.02, FINISHED_BY + 0.07
# Less than any host waits for a prompt's hook.
MAX_START_UP_SECONDS = 4.0
# A turn that is late to be logged is caught up, but one that is late to be noted as off would be
# stored. So that gets nearly as long as the hosts wait.
OFF_SECONDS = 9.0
# No machine redacts faster, and a longer text takes too long even to copy or split.
_MOST_CHARS_A_SECOND = 8_000_000
_GLANCE_SECONDS, _LEAST_PROGRESS = 0.15, 0.0003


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

    def run(
        self, name: str, share: float, step: Callable[[], _Result], *, is_start_up: bool = False
    ) -> _Result | None:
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
        is_done = is_start_up and self._wait_while_busy(running, share)
        if not (is_done or self._wait(running, share)):
            # Or a busy, abandoned step would cost the later ones 5 ms at each system call.
            sys.setswitchinterval(0.0002)
            self.failures.append(
                f"{name} {LATE} of {self.seconds:g} s. "
                "Run `memclaw index`, check the embedding provider, or raise injection.deadline."
            )
        return results[0] if results else None

    def extend_for_off_turn(self) -> None:
        self.seconds = max(self.seconds, OFF_SECONDS)

    def _wait(self, running: LockType, share: float) -> bool:
        """The step may move the deadline meanwhile."""
        while not running.acquire(timeout=max(0.0, self.at(share) - time.monotonic())):
            if time.monotonic() >= self.at(share):
                return False
        return True

    def _wait_while_busy(self, running: LockType, share: float) -> bool:
        """Until config.yaml is read the deadline is a guess, so time that other programs take
        does not count. A step that is blocked, or that spins, gets nothing extra."""

        def steps_time() -> float:
            return time.process_time() - time.thread_time()

        # However late it is, the step gets to look for a longer deadline.
        if running.acquire(timeout=_GLANCE_SECONDS):
            return True
        while time.monotonic() < self._started + MAX_START_UP_SECONDS:
            before, left = steps_time(), share * self.seconds - time.process_time()
            if running.acquire(timeout=max(0.0, min(left, _GLANCE_SECONDS))):
                return True
            if left < _GLANCE_SECONDS or steps_time() - before < _LEAST_PROGRESS:
                break
        return False


class HookCall:
    """What a host's handler works with. It passes each slow step to `run`."""

    def __init__(
        self,
        name: str,
        host: Host,
        configuration: Configuration,
        deadline: Deadline,
        *,
        is_salvaged: bool = False,
    ) -> None:
        self._name, self._configuration, self._deadline = name, configuration, deadline
        self._wrappers = all_wrappers(host)
        self.settings, self.run = configuration.settings, deadline.run
        self.root, self._is_salvaged = configuration.root, is_salvaged
        self.session: Session | None = None
        # The host's plugin runs this hook, and not an entry in its settings.
        self.is_plugin = False
        # For the user's own eyes, where the host has a way.
        self.switch_warnings = [text for text in configuration.warnings if UNTIL_MENDED in text]

    def hand_over(self, name: str, host: Host) -> None:
        """The call came from that host, through the hooks of this one."""
        self._name, self._wrappers = name, all_wrappers(host)

    def open_session(
        self,
        conversation: str | None,
        *,
        cwd: str | None = None,
        agent: str | None = None,
        room: str | None = None,
        is_incognito: bool = False,
        is_placed: bool = True,
    ) -> Session:
        """`room` names a chat with other people, which sees and keeps only its own memories.
        Unless it `is_placed`, it sees the project of `cwd` but files nothing there."""
        try:
            os.fsencode(cwd or "")
        except UnicodeEncodeError:  # JSON can carry half an emoji, which no folder's name can
            cwd = cwd and well_formed(cwd)
        caller = Caller(cwd, agent=agent, room=room, is_incognito=is_incognito, is_placed=is_placed)
        kind = Session
        if os.environ.get(TRIAL):
            from memclaw.hosts.trial import TrialSession

            kind, conversation = TrialSession, None
            caller = caller._replace(is_incognito=True, is_trial=True)
        library = Library(self._configuration, caller)
        library.index.deadline = self._deadline.at(INDEXED_BY)
        wait_until = self._deadline.at(LOCKED_BY)
        self.session = kind(library, self._name, conversation, self._wrappers, wait_until)
        self.session.is_idle = self._is_salvaged or is_switched_off()
        self.switch_warnings += off_file_warnings(cwd) if self.session.is_off else ()
        return self.session

    def capture(
        self,
        session: Session,
        turns: list[Turn],
        *,
        close: bool,
        transcript: tuple[str, TranscriptFormat] | None = None,
    ) -> None:
        """Turns that cannot be logged in time are set aside for the next hook, the long ones
        without their middle."""
        if session.is_off:
            self._deadline.extend_for_off_turn()
            self.run(
                "noting that capture is off",
                FINISHED_BY,
                lambda: session.note_off(turns, transcript),
            )
        if session.is_off or session.is_idle:
            return
        is_saved = not (turns or close)
        longest = max((len(turn.text) for turn in turns), default=0)

        def capture() -> None:
            nonlocal is_saved
            short = session.shortened(turns)
            session.log_waiting_turns()
            if transcript:
                session.catch_up(*transcript)
            if not is_saved:
                is_hopeless = longest > _MOST_CHARS_A_SECOND * self._deadline.seconds
                session.capture(short if is_hopeless else turns, close=close)
                is_saved = True
            session.copy_instructions()

        # Setting a long turn aside takes longer.
        self.run("capture", LOCKED_BY if longest > LONG_TURN_CHARS else CAPTURED_BY, capture)
        if turns and not is_saved:
            self.run(
                "setting the turn aside",
                FINISHED_BY,
                lambda: session.set_aside(session.shortened(turns), close=close),
            )


def text_in(payload: Payload, key: str) -> str | None:
    value = payload.get(key)
    return value if isinstance(value, str) else None


def run_hook(
    name: str, store: str | None, config: str | None, started: float, *, is_plugin: bool = False
) -> NoReturn:
    """`started` is the monotonic time at which the process began."""
    deadline = Deadline(started, InjectionSettings().deadline)
    root: Path | None = None
    host = Host()
    if not is_capture_on(Capture()):
        deadline.extend_for_off_turn()

    def set_deadline(capture: Capture, seconds: float) -> None:
        # Hosts run a hook in the project, which is known that way before the input is read.
        is_off = not is_capture_on(capture) or is_excluded(capture, (), working_directory())
        deadline.seconds = max(seconds, OFF_SECONDS) if is_off else seconds

    def prepare() -> HookCall:
        nonlocal root
        root = find_store(store)  # where a bad name or config is reported
        found = find_host(name, "hook")
        try:
            configuration = load_configuration(store, config)
        except FileError as error:
            # The turn may still be one that must never be stored.
            deadline.failures.append(f"start-up failed: {error}")
            salvaged = salvaged_configuration(store, config)
            if salvaged.settings.capture == IN_DOUBT:
                salvaged = salvaged._replace(warnings=(f"{error} {UNTIL_MENDED}",))
            stated = max(salvaged.settings.injection.deadline, at_a_glance(store, config)[0])
            set_deadline(salvaged.settings.capture, stated)
            return HookCall(name, found, salvaged, deadline, is_salvaged=True)
        load_patterns(root := configuration.root)
        set_deadline(configuration.settings.capture, configuration.settings.injection.deadline)
        return HookCall(name, found, configuration, deadline)

    def start_up(step: Callable[[], _Result]) -> _Result | None:
        def in_stated_time() -> _Result:
            seconds, sets_capture = at_a_glance(store, config)
            deadline.seconds = max(deadline.seconds, seconds)
            # Until the config is read, the turn may be one that is off.
            if sets_capture or off_file(working_directory()):
                deadline.extend_for_off_turn()
            return step()

        return deadline.run("start-up", FINISHED_BY, in_stated_time, is_start_up=True)

    try:
        # The empty reply is due even if start-up fails. Only a plug-in's code needs watching.
        load = partial(load_host, name)
        host = (load() if name in BUILT_IN else start_up(load)) or host
        reply = None
        call = start_up(prepare)
        if call and (handle := host.hook):
            call.is_plugin = is_plugin
            reply = deadline.run("the hook", _HANDLED_BY, lambda: handle(call, _read_payload()))
        if (reply := reply or host.empty_reply) is not None:
            _write(1, json.dumps(reply) + "\n")
        session = call.session if call else None
        causes = [*dict.fromkeys(deadline.failures), *(session.warnings if session else ())]
        causes += call.switch_warnings if call else ()
        if causes:
            grace = max(_REPORTED_BY, (time.monotonic() + 0.03 - started) / deadline.seconds)
            deadline.run("reporting", grace, lambda: _report(root, name, session, causes))
        if session and time.monotonic() < (until := deadline.at(CAUGHT_UP_BY)):
            # It may be cut off, which the next hook makes up for.
            deadline.run("indexing", FINISHED_BY, partial(session.go_on_indexing, until))
        if call and session and not session.is_idle and time.monotonic() < until:
            deadline.run("saving patterns", FINISHED_BY, partial(save_patterns, call.root))
    finally:
        # At once: an abandoned step may still be running, and every write is atomic.
        os._exit(0)


def _read_payload() -> dict[str, Any]:
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise InvalidValueError("Its input is over the limit of 32 MB.")
    try:
        payload = json.loads(decode(data, "stdin").text)
    except (FileError, ValueError, RecursionError) as error:
        raise InvalidValueError(f"Its input is not valid JSON ({error}).") from error
    if not isinstance(payload, dict):
        raise InvalidValueError("Its input is not a JSON object.")
    return payload


def _report(root: Path | None, host: str, session: Session | None, causes: list[str]) -> None:
    with suppress(OSError):  # the host may have closed it
        _write(2, "".join(f"memclaw hook {host}: {cause}\n" for cause in causes))
    if root and root.is_dir() and not os.environ.get(TRIAL):
        for cause in causes:
            note_hook_failure(root, host, cause)
        if session:
            session.note_unanswered_prompt(causes[0])


def _write(descriptor: int, text: str) -> None:
    data = text.encode("utf-8", "replace")
    while data:
        data = data[os.write(descriptor, data) :]

"""Runs what a host or a scheduler would run, in a way that stores nothing."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from memclaw import __version__
from memclaw.core.errors import ProviderError
from memclaw.core.records import NamedTuple
from memclaw.doctor.entries import Entry, expanded
from memclaw.hosts.hook import LATE
from memclaw.hosts.install.entries import THROW_AWAY, is_throw_away
from memclaw.hosts.registry import Host
from memclaw.providers.programs import Outcome, run_program
from memclaw.store.projects import working_directory
from memclaw.store.switches import CAPTURE, OFF, TRIAL
from memclaw.text.secrets import redact

# It may reach an embedding provider, so it is not taken from the store.
PROMPT = "What did we decide about the release checklist?"
# Seconds. No host waits longer for a hook, unless its settings say so.
HOOK_PATIENCE = 10.0
_START_PATIENCE = 30.0
_CLIENT = {"name": "memclaw doctor", "version": __version__}
_MCP_OPENING = (
    {
        "id": 1,
        "method": "initialize",
        "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": _CLIENT},
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)


class TrialError(Exception):
    """Its message goes on from a subject, such as "The hook"."""


class LateError(TrialError):
    pass


class HookRun(NamedTuple):
    seconds: float
    warnings: list[str]


class Trials:
    def __init__(self) -> None:
        self._folder = working_directory() or os.path.expanduser("~")
        # The switches are reported by themselves, and would hide every other cause.
        self._environment = {k: v for k, v in os.environ.items() if k not in (OFF, CAPTURE, TRIAL)}
        self._obstacles: dict[tuple[str, ...], str | None] = {}

    def obstacle(self, command: Sequence[str]) -> str | None:
        """Why this command is no memclaw to rely on. It goes on from "It runs"."""
        if (key := tuple(command)) not in self._obstacles:
            self._obstacles[key] = self._find_obstacle(list(map(expanded, command)))
        return self._obstacles[key]

    def _find_obstacle(self, command: list[str]) -> str | None:
        program = command[0]
        if not (found := shutil.which(program)):
            if os.path.exists(program):
                return f"{program}, which may not be executed."
            return (
                f"{program}, which {'is gone' if os.path.isabs(program) else 'is not on the PATH'}."
            )
        if is_throw_away(found):
            return f"{program}, which {THROW_AWAY}"
        try:
            said = self._succeed([*command, "--version"], "", {}, _START_PATIENCE).output.split()
            if said[:1] != ["memclaw"]:
                return f"{program}, which does not answer as memclaw does."
            if said[1:] != [__version__]:
                return f"memclaw {' '.join(said[1:2])} at {program}, while this is {__version__}."
            # One that has no doctor would take the trial for a conversation, and store it.
            if self._run([*command, "doctor", "--help"], "", {}, _START_PATIENCE).status:
                return f"an older memclaw at {program}."
        except TrialError as error:
            return f"{program}, which {error}"
        return None

    def try_hook(
        self, entry: Entry, host: Host, variables: Mapping[str, str], patience: float
    ) -> HookRun:
        """Raises TrialError unless the reply has the memory for a prompt, in time."""
        if host.sample:
            command, payload = _as_the_host_runs(entry), host.sample(PROMPT, self._folder)
        else:
            command = [*map(expanded, entry.command), "hook", "before-llm"]
            payload = {"prompt": PROMPT}
        mark, started = secrets.token_hex(8), time.monotonic()
        done = self._succeed(command, json.dumps(payload), {**variables, TRIAL: mark}, patience)
        seconds = time.monotonic() - started
        lines = (line for line in done.errors.splitlines() if line.startswith("memclaw hook "))
        causes = [redact(line.partition(": ")[2]) for line in lines]
        if late := next((cause for cause in causes if LATE in cause), None):
            raise LateError(f"is late: {late.partition(' Run `')[0]}")
        if failure := next((cause for cause in causes if " failed: " in cause), None):
            raise TrialError(f"fails: {failure}")
        if mark not in done.output:
            raise TrialError(f"is silent: it ends without passing memory on. {_last_words(done)}")
        try:
            json.loads(done.output)
        except ValueError:
            stray = redact(done.output).strip().splitlines()
            line = next((line for line in stray if mark not in line), stray[0])[:80]
            raise TrialError(
                f"prints {line!r} beside its reply, so the agent cannot read that. Look for a "
                "wrapper or a start-up file that prints."
            ) from None
        return HookRun(seconds, causes)

    def try_server(self, entry: Entry) -> int:
        """The number of its tools."""
        opening = "".join(json.dumps({"jsonrpc": "2.0"} | one) + "\n" for one in _MCP_OPENING)
        done = self._succeed(list(entry.words), opening, {}, _START_PATIENCE)
        for line in done.output.splitlines():
            with suppress(ValueError, KeyError, TypeError):
                return len(json.loads(line)["result"]["tools"])
        raise TrialError(f"lists no tools. {_last_words(done)}")

    def _succeed(
        self, command: list[str], stdin: str, variables: Mapping[str, str], patience: float
    ) -> Outcome:
        if (done := self._run(command, stdin, variables, patience)).status:
            raise TrialError(f"fails with status {done.status}. {_last_words(done)}".strip())
        return done

    def _run(
        self, command: list[str], stdin: str, variables: Mapping[str, str], patience: float
    ) -> Outcome:
        environment = {**self._environment, **variables}
        try:
            return run_program(command, stdin, Path(self._folder), environment, patience)
        except subprocess.TimeoutExpired:
            raise LateError(f"is late: it gave no answer within {patience:g} s.") from None
        except ProviderError as error:
            raise TrialError(f"fails: {error}") from error


def _as_the_host_runs(entry: Entry) -> list[str]:
    if entry.line is None:
        return list(entry.words)
    # Claude Code's plugin needs Git Bash on Windows.
    if os.name == "nt" and not entry.line.startswith("sh "):
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", entry.line]
    return [shutil.which("sh") or "/bin/sh", "-c", entry.line]


def _last_words(done: Outcome) -> str:
    lines = redact(done.errors).strip().splitlines()
    return f"It says: {lines[-1].removeprefix('Error: ')[:300].rstrip('.')}." if lines else ""

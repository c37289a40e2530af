"""Finds another program and runs it so that it can be ended with all that it started."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import ProviderError
from memclaw.core.records import NamedTuple

# On Windows npm also leaves a shell script without a suffix, which cannot be started.
_SUFFIXES = (".exe", ".cmd", ".bat") if sys.platform == "win32" else ("",)


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str


def find_program(name: str, folders: Sequence[str]) -> Path | None:
    """Unlike `shutil.which`, never in the working directory, which may be anyone's project."""
    paths = (Path(f, name + end) for f in folders if os.path.isabs(f) for end in _SUFFIXES)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def run_program(
    command: Sequence[str], stdin: str, folder: Path, environment: Mapping[str, str], timeout: float
) -> Outcome:
    """Raises `subprocess.TimeoutExpired` once the program and its children are killed."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    try:
        process = subprocess.Popen(
            _batch_line(command) if command[0].endswith((".cmd", ".bat")) else command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=flags,
        )
    except OSError as error:
        raise ProviderError(
            f"{command[0]} cannot be started ({error.strerror}). Install it again."
        ) from error
    with process:
        try:
            streams = process.communicate(stdin.encode("utf-8", "replace"), timeout)
        except BaseException:
            _kill_tree(process)
            raise
    return Outcome(process.returncode, *(data.decode("utf-8", "replace") for data in streams))


def _batch_line(command: Sequence[str]) -> str:
    """cmd.exe reads a batch file's arguments by its own rules, and quotes tame all but these."""
    if unsafe := next((word for word in command if set(word) & set('"%\r\n')), None):
        raise ProviderError(f"cmd.exe would change {unsafe!r}. Use a path without % or quotes.")
    words = " ".join(f'"{word}"' for word in command)
    return f'"{_system_program("cmd.exe")}" /d /v:off /s /c "{words}"'


def _kill_tree(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(
                [_system_program("taskkill.exe"), "/F", "/T", "/PID", str(process.pid)],
                capture_output=True,
                creationflags=subprocess.CREATE_NO_WINDOW,
            )
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _system_program(name: str) -> str:
    return os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", name)

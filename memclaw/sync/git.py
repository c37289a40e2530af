"""Runs git on the store's own repository, out of reach of the user's hooks and of any prompt."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from memclaw.core.errors import MemclawError
from memclaw.core.redaction import redact
from memclaw.store.usage import device_name

TIMEOUT_SECONDS = 900.0

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "core.ignoreCase=false",
    "core.protectNTFS=false",  # a name from another system stays in the tree; git writes no file
    "core.askPass=",
    "gc.autoDetach=false",
    "log.showSignature=false",
    "log.showRoot=true",
    "push.gpgSign=false",
    "remote.origin.mirror=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
# Set when memclaw runs inside a git hook; they would lead to that other repository.
_OTHER_REPOSITORY = re.compile(
    r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|.*OBJECT_DIRECTOR.*|QUARANTINE.*)"
)
_CHATTER = re.compile(r"(?m)^(?:hint:.*|fatal: |Please make sure .*|and the repository exists.*)")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}


class SyncError(MemclawError):
    """git is missing or has failed, or the remote cannot be used."""


class GitError(SyncError):
    def __init__(self, root: Path, command: str, cause: str) -> None:
        words = _CHATTER.sub("", cause).split()
        self.cause = without_credentials(" ".join(words))[:600].rstrip(".")
        super().__init__(
            f"{root}: git {command} failed ({self.cause}). Check the free disk space, and that "
            "`git status` works in that folder."
        )


def without_credentials(text: str) -> str:
    text = re.sub(r"(?<=://)\S*@", "", text)
    return redact(re.sub(r"(://[^\s?]*)\?[^\s']*", r"\1", text))


class Git:
    def __init__(self, root: Path) -> None:
        program = shutil.which("git")
        if not program:
            raise SyncError("Syncing needs the program git. Install it, and put it on the PATH.")
        self.root, self._program = root, program
        inherited = {k: v for k, v in os.environ.items() if not _OTHER_REPOSITORY.fullmatch(k)}
        self.environment = inherited | _NO_PROMPTS | {"LC_ALL": "C"}
        for role in ("AUTHOR", "COMMITTER"):
            self.environment[f"GIT_{role}_NAME"] = "memclaw"
            self.environment[f"GIT_{role}_EMAIL"] = f"{device_name()}@memclaw.invalid"

    def run(
        self,
        *arguments: str,
        stdin: bytes = b"",
        index: Path | None = None,
        repository: Path | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> bytes:
        settings = (part for setting in _SETTINGS for part in ("-c", setting))
        place = {"GIT_DIR": str(repository or self.root / ".git")}
        place |= {"GIT_INDEX_FILE": str(index)} if index else {}
        if arguments[0] in ("init", "clone"):
            place = {}
        try:
            process = subprocess.Popen(
                [self._program, *settings, *arguments],
                cwd=self.root,
                env=self.environment | place,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # without a terminal, ssh cannot ask for anything
            )
        except OSError as error:
            raise GitError(self.root, arguments[0], str(error)) from error
        with process:
            try:
                output, errors = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                _stop(process)
                raise GitError(self.root, arguments[0], f"no answer in {timeout:g} s") from None
            except KeyboardInterrupt:
                _stop(process)
                raise
        if process.returncode:
            raise GitError(self.root, arguments[0], errors.decode("utf-8", "replace"))
        return output

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).decode("utf-8", "replace").strip()

    def answer(self, *arguments: str) -> str | None:
        """For questions that git answers with a silent failure when there is no such thing."""
        try:
            return self.text(*arguments)
        except GitError as error:
            if error.cause:
                raise
            return None

    def resolve(self, name: str) -> str | None:
        return self.answer("rev-parse", "--quiet", "--verify", name)


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.terminate()
        else:
            os.killpg(process.pid, signal.SIGTERM)  # ssh goes too, and git removes its lock files

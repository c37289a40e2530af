"""Failures that a user can act on. Anything else is a bug and keeps its traceback."""

from __future__ import annotations

import sys
from collections.abc import Iterable


class MemclawError(Exception):
    """Says where, what and how to fix it. Only front ends turn it into an exit status."""


class FileError(MemclawError):
    """A file cannot be read, understood or written."""

    def __init__(self, path: object, problem: str, *, fix: str, line: int | None = None) -> None:
        super().__init__(describe_problem(path, problem, fix=fix, line=line))


class NotFoundError(MemclawError):
    """No memory, fact or alias has the given name."""


class ConflictError(MemclawError):
    """What was to be changed has been changed by someone else meanwhile."""


class UnauthorizedError(MemclawError):
    """The token is missing, wrong, expired or revoked."""


class ForbiddenError(MemclawError):
    """The user has no grant for this."""


class LimitError(MemclawError):
    """Too many requests."""


class InvalidValueError(MemclawError, ValueError):
    """An argument is outside its legal range."""


class ProviderError(MemclawError):
    """A model or server is missing, unreachable or answered wrongly."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class SyncError(MemclawError):
    """git is missing or has failed, or the remote cannot be used."""


def missing_extra(feature: str, extra: str) -> str:
    """A tool's own environment is out of pip's reach, and a new install drops its other extras."""
    folders = sys.prefix.replace("\\", "/").split("/")
    tool = {"pipx/venvs": "pipx", "uv/tools": "uv tool"}.get("/".join(folders[-3:-1]))
    command = f'{tool} install --force ".[all]"' if tool else f'pip install ".[{extra}]"'
    return f"{feature} needs the `{extra}` extra. In the memclaw checkout: {command}"


def describe_problem(path: object, problem: str, *, fix: str, line: int | None = None) -> str:
    """The one wording of errors and warnings about files."""
    where = f"{path}:{line}" if line else str(path)
    return f"{where}: {problem}. {fix}"


def did_you_mean(given: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or nothing when none is near."""
    from rapidfuzz import fuzz, process

    choices = list(choices)
    if len(given) > 3 and (longer := [choice for choice in choices if given in choice]):
        return f"Did you mean {min(longer, key=len)}? "
    nearest = process.extractOne(
        given, choices, scorer=fuzz.ratio, processor=str.casefold, score_cutoff=60
    )
    return f"Did you mean {nearest[0]}? " if nearest else ""

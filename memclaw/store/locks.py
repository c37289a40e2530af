"""The system's file locks, taken in turn.

The `filelock` package imports asyncio, which costs more than all else in a prompt's hook.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.002

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


class _Held(threading.local):
    def __init__(self) -> None:
        self.paths: set[str] = set()


_held = _Held()


@contextmanager
def file_lock(path: Path, timeout: float) -> Iterator[None]:
    """Re-entrant within a thread. Raises TimeoutError."""
    name = os.path.realpath(path)
    if name in _held.paths:
        yield
        return
    deadline = time.monotonic() + timeout
    with ExitStack() as lock:
        # Whoever is next holds the queue, so a holder that lets go cannot take the lock again
        # before them, as a long import would.
        with ExitStack() as queue:
            _acquire(path.with_suffix(".queue"), deadline, queue)
            if not _acquire(path, deadline, lock):
                raise TimeoutError
        _held.paths.add(name)
        lock.callback(_held.paths.discard, name)
        yield


def _acquire(path: Path, deadline: float, until: ExitStack) -> bool:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    until.callback(os.close, descriptor)
    while True:
        with suppress(BlockingIOError, PermissionError):
            _lock(descriptor)
            until.callback(_unlock, descriptor)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)

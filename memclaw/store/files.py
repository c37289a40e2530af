"""Atomic, private writes, and the lock that orders them."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.text.encoding import SavedText, read_text

LOCK_TIMEOUT_SECONDS = 30.0

_BINARY = getattr(os, "O_BINARY", 0)


@contextmanager
def failing_clearly(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Check the free disk space and the folder's permissions."
        raise FileError(path, f"cannot be written ({error.strerror})", fix=fix) from error


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """A reader, or a crash, sees the old file or the new one and never a part."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    if path.is_symlink():
        path = path.resolve()
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    with failing_clearly(path):
        make_folder(path.parent)
        try:
            _write(draft, os.O_EXCL, data, durable)
            _replace(draft, path)
        finally:
            with suppress(OSError):
                draft.unlink()


def append(path: Path, text: str) -> None:
    """One write in append mode, so that lines from several processes do not mix."""
    with failing_clearly(path):
        make_folder(path.parent)
        _write(path, os.O_APPEND, text.encode("utf-8", "replace"), durable=False)


def edit_text(path: Path, change: Callable[[str], str]) -> bool:
    """Rewrites a file in its own encoding and line ends. A missing file counts as empty."""
    saved = read_text(path) if path.exists() else SavedText()
    changed = change(saved.text)
    if changed != saved.text:
        write_atomically(path, saved.encode(changed))
    return changed != saved.text


def rewrite_lines(path: Path, change: Callable[[str], str]) -> None:
    """For memclaw's own journals, which have no size limit. Lines include their line end."""
    with (
        failing_clearly(path),
        open(path, encoding="utf-8", errors="replace", newline="\n") as file,
    ):
        lines = list(file)
    if (changed := list(map(change, lines))) != lines:
        write_atomically(path, "".join(changed))


def move(origin: Path, target: Path) -> None:
    with failing_clearly(target):
        make_folder(target.parent)
        _replace(origin, target)


def remove(path: Path) -> None:
    with failing_clearly(path):
        path.unlink(missing_ok=True)


def remove_drafts(root: Path) -> None:
    """Clears away what killed writers left. The locks keep living ones out meanwhile."""
    with locked(root, "logs"), locked(root):
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if name not in (".git", "index", "journal")]
            for name in names:
                if re.fullmatch(r"\.[0-9a-f]{16}\.tmp", name):
                    remove(Path(folder, name))


def unused_path(path: Path) -> Path:
    return next(candidate for candidate in numbered_paths(path) if not candidate.exists())


def numbered_paths(path: Path) -> Iterator[Path]:
    """NAME.md, then NAME-2.md and so on, without end."""
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


@contextmanager
def locked(
    root: Path, name: str = "store", timeout: float = LOCK_TIMEOUT_SECONDS
) -> Iterator[None]:
    """Held by one thread of one process at a time; the system frees it if the holder dies."""
    import filelock

    path = root / ".locks" / f"{name}.lock"
    lock = filelock.FileLock(path, timeout=timeout, mode=0o600)
    with failing_clearly(path):
        make_folder(path.parent)
        try:
            lock.acquire(poll_interval=0.005)
        except filelock.Timeout as error:
            problem = f"another memclaw process holds the {name} lock"
            raise FileError(path, problem, fix="Try again when it has finished.") from error
    try:
        yield
    finally:
        lock.release()


def _write(path: Path, flags: int, data: bytes, durable: bool) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | _BINARY | flags, 0o600)
    with open(descriptor, "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(descriptor)


def _replace(origin: Path, target: Path) -> None:
    # Windows refuses while a reader or a virus scanner has the target open.
    for _ in range(20 if os.name == "nt" else 0):
        try:
            return os.replace(origin, target)
        except PermissionError:
            time.sleep(0.025)
    return os.replace(origin, target)

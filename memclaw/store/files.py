"""Atomic, private writes, the locks that order them, and undoing them together.

Each function that changes a file of a store takes that file's lock itself. A caller that reads
before it writes, or changes several files, holds the lock around all of it.
"""

from __future__ import annotations

import errno
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.store.changes import noted
from memclaw.store.layout import is_markdown
from memclaw.store.locks import file_lock
from memclaw.text.encoding import MAX_FILE_BYTES, SavedText, read_text

LOCK_TIMEOUT_SECONDS = 30.0
# The lock of the files that a mere search appends to, so that it never waits for a writer of
# memories. Whoever needs the store's lock too takes that one first.
RECORDS = "records"

_RECORD_SUFFIXES = (".jsonl", ".old", ".tally")
# Their other files each have one writer, or are disposable.
_UNLOCKED_FOLDERS = ("index", "journal", ".git")
_ABANDONED_AFTER_SECONDS = 60
_BINARY = getattr(os, "O_BINARY", 0)


class _Transaction:
    def __init__(self) -> None:
        self.undo_steps: list[tuple[Path, Callable[[], object]]] = []
        self.backups: list[Path] = []
        # Kept to the end, or undoing could take another writer's change with it.
        self.locks = ExitStack()


class _Current(threading.local):
    transaction: _Transaction | None = None


_current = _Current()


@contextmanager
def locked(
    root: Path, name: str = "store", timeout: float = LOCK_TIMEOUT_SECONDS
) -> Iterator[None]:
    """Held by one thread of one process at a time, which may take it again. The system frees it
    if the holder dies."""
    path = root / ".locks" / f"{name}.lock"
    with ExitStack() as stack:
        with failing_clearly(path):
            make_folder(path.parent)
            try:
                stack.enter_context(file_lock(path, timeout))
            except TimeoutError as error:
                problem = f"another memclaw process holds the {name} lock"
                raise FileError(path, problem, fix="Try again when it has finished.") from error
        yield


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """Undoes this thread's changes to files if an exception leaves the block. Blocks may nest.

    Undoing only renames, removes and truncates, so it works on a full disk. A kill undoes
    nothing: the steps still need an order in which running them again finishes the work.
    """
    is_outermost = _current.transaction is None
    transaction = _current.transaction = _current.transaction or _Transaction()
    start = len(transaction.undo_steps)
    try:
        yield
    except BaseException:
        _current.transaction = None
        # A step that cannot be undone ends this, which leaves what a kill would have left.
        while len(transaction.undo_steps) > start:
            path, undo = transaction.undo_steps.pop()
            with failing_clearly(path):
                undo()
        raise
    finally:
        _current.transaction = None if is_outermost else transaction
        if is_outermost:
            with transaction.locks:
                for backup in transaction.backups:
                    with suppress(OSError):
                        _delete(backup)


@contextmanager
def failing_clearly(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if _is_held(path, error):
            problem = "cannot be changed, because another program has it open"
            fix = "Close it in your editor, virus scanner or sync client, then try again."
        else:
            problem = f"cannot be written ({error.strerror})"
            fix = "Check the free disk space and the folder's permissions."
        raise FileError(path, problem, fix=fix) from error


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(
    path: Path, content: str | bytes, *, durable: bool = True, any_size: bool = False
) -> None:
    """A reader, or a crash, sees the old file or the new one and never a part. Markdown that
    would be too large to be read again is refused."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    if len(data) > MAX_FILE_BYTES and is_markdown(path.name) and not any_size:
        problem = "would be over the limit of 20 MB, so it was not written"
        raise FileError(path, problem, fix="Save the text in several parts.")
    file = path.resolve() if path.is_symlink() else path
    draft = _temporary(file, "tmp")
    with _lock_of(path), failing_clearly(file):
        make_folder(file.parent)
        try:
            _create(draft, data, durable)
            backup = _back_up(file)
            _replace(draft, file)
            _on_failure(file, partial(_replace, backup, file) if backup else partial(_delete, file))
        finally:
            if os.path.lexists(draft):
                with suppress(OSError), noted(draft):
                    draft.unlink()


def append(path: Path, text: str, *, durable: bool = False) -> None:
    """Adds whole lines or nothing. They start on a line of their own, also after a torn one."""
    data = text.encode("utf-8", "replace")
    with _lock_of(path), failing_clearly(path):
        make_folder(path.parent)
        existed = os.path.lexists(path)
        with nullcontext() if existed else noted(path):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | _BINARY, 0o600)
        size = os.fstat(descriptor).st_size
        undo = partial(_truncate, path, size) if existed else partial(_delete, path)
        try:
            with open(descriptor, "r+b") as file:
                file.seek(max(0, size - 1))
                with noted(path, in_place=True):
                    file.write(data if file.read(1) in (b"", b"\n") else b"\n" + data)
                    file.flush()
                if durable:
                    os.fsync(descriptor)
        except OSError:
            undo()
            raise
        _on_failure(path, undo)


def edit_text(path: Path, change: Callable[[str], str]) -> bool:
    """Rewrites a file in its own encoding and line ends. A missing file counts as empty."""
    with _lock_of(path):
        saved = read_text(path) if path.exists() else SavedText()
        changed = change(saved.text)
        if changed != saved.text:
            write_atomically(path, saved.encode(changed))
    return changed != saved.text


def rewrite_lines(path: Path, change: Callable[[str], str]) -> None:
    """For memclaw's own journals, which have no size limit. Lines include their line end."""
    with _lock_of(path), failing_clearly(path):
        with open(path, encoding="utf-8", errors="replace", newline="\n") as file:
            lines = list(file)
        if (changed := list(map(change, lines))) != lines:
            write_atomically(path, "".join(changed))


def move(origin: Path, target: Path) -> None:
    with _lock_of(origin), failing_clearly(target):
        make_folder(target.parent)
        backup = _back_up(target)
        try:
            _replace(origin, target)
        except OSError as error:
            # Windows reports a held origin as a sharing violation, and a held target as denied.
            is_origin = not target.exists() or getattr(error, "winerror", 0) == 32
            with failing_clearly(origin if is_origin and _is_held(origin, error) else target):
                raise
        if backup:
            _on_failure(target, partial(_replace, backup, target))
        _on_failure(origin, partial(_move_back, target, origin))


def remove(path: Path) -> None:
    """A folder goes with all that is in it. What is missing already is no error."""
    with _lock_of(path), failing_clearly(path):
        if (transaction := _current.transaction) is None:
            _delete(path)
        elif os.path.lexists(path):
            _replace(path, backup := _temporary(path, "undo"))
            transaction.backups.append(backup)
            _on_failure(path, partial(_replace, backup, path))


def remove_drafts(root: Path) -> None:
    """Clears away what killed writers left. The lock keeps living ones out meanwhile."""
    in_use = _current.transaction.backups if _current.transaction else []
    with locked(root):
        for path in _temporaries(root):
            with failing_clearly(path), suppress(FileNotFoundError):
                needs_no_lock = path.relative_to(root).parts[0] in _UNLOCKED_FOLDERS
                is_recent = time.time() - path.lstat().st_mtime < _ABANDONED_AFTER_SECONDS
                if path not in in_use and not (
                    path.suffix == ".tmp" and needs_no_lock and is_recent
                ):
                    _delete(path)


def unused_path(path: Path) -> Path:
    return next(candidate for candidate in numbered_paths(path) if not candidate.exists())


def numbered_paths(path: Path) -> Iterator[Path]:
    """NAME.md, then NAME-2.md and so on, without end."""
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


@contextmanager
def _lock_of(path: Path) -> Iterator[None]:
    """A file outside every store, such as a host's settings, has none."""
    root = next((top for top in path.parents if os.path.exists(top / ".locks/store.lock")), None)
    with ExitStack() as stack:
        until = _current.transaction.locks if _current.transaction else stack
        if root and path.suffix in _RECORD_SUFFIXES:
            until.enter_context(locked(root, RECORDS))
        elif root and path.relative_to(root).parts[0] not in _UNLOCKED_FOLDERS:
            until.enter_context(locked(root))
        yield


def _on_failure(path: Path, undo: Callable[[], object]) -> None:
    if _current.transaction:
        _current.transaction.undo_steps.append((path, undo))


def _back_up(path: Path) -> Path | None:
    """The file stays in place meanwhile, so that neither a reader nor a kill finds it missing."""
    if _current.transaction is None or not path.is_file():
        return None
    _current.transaction.backups.append(backup := _temporary(path, "undo"))
    # On Windows a link to a held file could not be removed again, and FAT has no links.
    if os.name != "nt":
        with suppress(OSError), noted(backup):
            os.link(path, backup)
            return backup
    status = path.stat()
    _create(backup, path.read_bytes(), durable=True)
    os.utime(backup, ns=(status.st_atime_ns, status.st_mtime_ns))
    return backup


def _temporary(path: Path, suffix: str) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.{suffix}")


def _temporaries(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        found = [n for n in (*folders, *names) if re.fullmatch(r"\.[0-9a-f]{16}\.(tmp|undo)", n)]
        folders[:] = [name for name in folders if name not in (".git", *found)]
        yield from (Path(folder, name) for name in found)


def _create(path: Path, data: bytes, durable: bool) -> None:
    with noted(path):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600)
    with open(descriptor, "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(descriptor)


def _move_back(target: Path, origin: Path) -> None:
    make_folder(origin.parent)
    _replace(target, origin)


def _replace(origin: Path, target: Path) -> None:
    with noted(origin, target):
        _patiently(partial(os.replace, origin, target))


def _truncate(path: Path, size: int) -> None:
    with noted(path, in_place=True):
        os.truncate(path, size)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        import shutil

        _patiently(partial(shutil.rmtree, path))
    else:
        with noted(path):
            _patiently(partial(path.unlink, missing_ok=True))


def _patiently(change: Callable[[], None]) -> None:
    # Windows refuses while a reader or a virus scanner has the file open.
    for _ in range(20 if os.name == "nt" else 0):
        try:
            return change()
        except PermissionError:
            time.sleep(0.025)
    return change()


def _is_held(path: Path, error: OSError) -> bool:
    if os.name == "nt":
        return isinstance(error, PermissionError) and os.access(path, os.W_OK)
    return error.errno in (errno.EBUSY, errno.ETXTBSY)

"""Checks the store's folder, its index and its files."""

from __future__ import annotations

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.core.scopes import View
from memclaw.doctor.findings import (
    FAULT,
    MOST_LISTED,
    NOTE,
    OK,
    CommandLine,
    Finding,
    counted,
)
from memclaw.index.database import VERSION, read_meta
from memclaw.index.local import PATIENCE_SECONDS
from memclaw.library.browse import conflict_copies, status
from memclaw.library.command_lines import shell_line
from memclaw.library.library import Library
from memclaw.store.files import RECORDS, locked
from memclaw.store.journal import JOURNAL
from memclaw.store.layout import INDEX_FILE, MEMORY_FOLDERS, SEARCHED_SNAPSHOT_FILES
from memclaw.store.switches import off_file_warnings
from memclaw.sync.paths import open_conflicts

_WRITTEN_FOLDERS = (*MEMORY_FOLDERS, "logs/processed", JOURNAL, "index", ".locks")
# One run under sudo leaves these to root.
_WRITTEN_FILES = (f"{JOURNAL}/*.jsonl", f"{INDEX_FILE}*", ".locks/*")
_LOCK_SECONDS = 2.0


def looks_like_a_store(root: Path) -> bool:
    names = (*MEMORY_FOLDERS, *SEARCHED_SNAPSHOT_FILES, "config.yaml", INDEX_FILE)
    return any(os.path.lexists(root / name) for name in names)


def check_folder(root: Path, command: CommandLine) -> Iterator[Finding]:
    if not root.is_dir():
        if os.path.lexists(root):
            kind = "a link that leads nowhere" if root.is_symlink() else "a file"
            yield Finding(FAULT, f"{root} is {kind}. Move it away, or name a folder with --store.")
        else:
            message = f"There is no store at {root}. Name yours with --store, or create one."
            yield Finding(FAULT, message, command("init"))
        return
    problems = list(_unwritable(root))[:MOST_LISTED] or list(_held_locks(root))
    yield from problems or [Finding(OK, str(root))]
    if not looks_like_a_store(root):
        message = "This folder has none of a store's files. Check --store, or make it a store."
        yield Finding(NOTE, message, command("init"))
    if (root / ".git").exists() and not shutil.which("git"):
        yield Finding(NOTE, "git is not on the PATH, so the store cannot be synced. Install it.")


def _unwritable(root: Path) -> Iterator[Finding]:
    for folder in (root, *(root / name for name in _WRITTEN_FOLDERS)):
        if os.path.lexists(folder) and not os.path.isdir(folder):
            yield Finding(FAULT, f"{folder} should be a folder, and is not. Move it away.")
        elif os.path.isdir(folder):
            try:
                # Only a write tells of a full disk, or of one that is mounted read-only.
                with tempfile.TemporaryFile(prefix=".", dir=folder, buffering=0) as file:
                    file.write(b"\n")
            except PermissionError:
                yield _not_permitted(folder, root)
                return
            except OSError as error:
                fix = "Check the free disk space, and how the disk is mounted."
                yield Finding(FAULT, f"{folder} cannot be written ({error.strerror}). {fix}")
                return
    files = (path for pattern in _WRITTEN_FILES for path in root.glob(pattern))
    if refused := next((p for p in files if not os.access(p, os.W_OK) and p.exists()), None):
        yield _not_permitted(refused, root)


def _not_permitted(path: Path, root: Path) -> Finding:
    message = f"{path} cannot be written, so memclaw cannot keep what it learns."
    if not hasattr(os, "getuid"):
        return Finding(FAULT, f"{message} Give yourself the right to change it.")
    # With the slash, a store that is a link is followed.
    if path.stat().st_uid == os.getuid():
        return Finding(FAULT, message, shell_line(["chmod", "-R", "u+rwX", f"{root}/"]))
    take = shell_line(["sudo", "chown", "-R", str(os.getuid()), f"{root}/"])
    return Finding(FAULT, f"{message} It belongs to another user.", take)


def _held_locks(root: Path) -> Iterator[Finding]:
    for name in ("store", RECORDS):
        if (root / ".locks" / f"{name}.lock").exists():
            try:
                with locked(root, name, _LOCK_SECONDS):
                    pass
            except FileError as error:
                yield Finding(NOTE, f"{error} If that never happens, end the process.")


def check_index(library: Library, command: CommandLine) -> Iterator[Finding]:
    path, rebuild = library.root / INDEX_FILE, command("index", "--rebuild")
    if _numbers_in(_version_at(path)) > _numbers_in(VERSION):
        message = (
            "A newer memclaw wrote the index, and may have written files that this one misreads. "
            "Each of the two rebuilds the other's index, so upgrade this one."
        )
        yield Finding(FAULT, message)
    state = status(library)
    told_elsewhere = {*library.configuration.warnings, *off_file_warnings(library.caller.cwd)}
    told_elsewhere.update(library.aliases.load()[1])
    for warning in state["warnings"]:
        if warning not in told_elsewhere:
            yield Finding(NOTE if warning.endswith("has been rebuilt.") else FAULT, warning)
    verdict = library.index.write(
        lambda sql, _: sql.execute("PRAGMA quick_check(1)").fetchone()[0], PATIENCE_SECONDS
    )
    yield from (Finding(NOTE, notice) for notice in library.index.take_notices())
    if verdict != "ok":
        yield Finding(FAULT, f"{path} is damaged. No memory is lost with it.", rebuild)
    elif behind := state["index"]["behind"]:
        message = f"It is {counted(behind, 'file')} behind, as another process keeps it locked."
        yield Finding(FAULT, f"{message} Let that finish, and catch up.", command("index"))
    else:
        counts = state["counts"]
        memories, logs = counted(counts["memories"], "memory", "memories"), counts["logs"]
        yield Finding(OK, f"{memories}, {counted(logs, 'log')}, {counted(counts['facts'], 'fact')}")


def _version_at(path: Path) -> str:
    """Read aside, because opening the index rebuilds one of another version."""
    address = f"{path.as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, 0.2, uri=True)) as connection:
        return read_meta(connection, "version") or ""
    return ""


def _numbers_in(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)))


def check_project(library: Library) -> Iterator[Finding]:
    yield from (Finding(NOTE, doubt) for doubt in library.caller.project_doubts(library.root))


def check_files(library: Library, command: CommandLine) -> Iterator[Finding]:
    """A file that is searched in spite of its problem is no fault."""
    findings = [Finding(FAULT, problem) for problem in library.aliases.load()[1]]
    for id in library.scanner.sources:
        if not os.path.exists(path := library.scanner.path(id)):
            message = f"The source {path} is missing. Mount it, or stop searching it."
            findings.append(Finding(FAULT, message, command("sources", "remove", path)))
    problems = [(id, text) for id, text in library.index.problems(View()) if id]
    problems += library.index.legacy_files()
    ids = [id for id, _ in problems]
    read = {one.header.id for one in library.index.read(View(), lambda sql: sql.chunks_of(ids))}
    findings += (Finding(NOTE if id in read else FAULT, text) for id, text in problems)
    for conflict in (*open_conflicts(library.root), *conflict_copies(library)):
        path, copy = (library.scanner.path(conflict[key]) for key in ("path", "copy"))
        message = f"{path} was edited on two devices, and the other version is {copy}."
        findings.append(Finding(FAULT, f"{message} Delete the one that you do not want."))
    for level in (FAULT, NOTE):
        alike = [finding for finding in dict.fromkeys(findings) if finding.level == level]
        yield from alike[:MOST_LISTED]
        if more := len(alike[MOST_LISTED:]):
            yield Finding(level, f"There are {more:,} more. This lists them.", command("status"))

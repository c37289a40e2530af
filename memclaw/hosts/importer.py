"""Turns another tool's history into logs, and its memory files into episodes."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from memclaw.capture.recorder import record, set_title
from memclaw.capture.turns import Conversation, Turn, Wrappers
from memclaw.core.errors import FileError, InvalidValueError
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, normal_scope
from memclaw.core.settings import Capture, Settings
from memclaw.hosts.imported_notes import ImportedNotes
from memclaw.hosts.input_files import InputFile, reason_of
from memclaw.hosts.registry import INCOGNITO, Host, ImportSource, all_wrappers, find_host
from memclaw.hosts.transcripts import (
    MemoryFile,
    Transcript,
    UnreadableError,
    input_errors,
    scope_of_agent,
)
from memclaw.store.config import PathLike, absolute
from memclaw.store.files import locked
from memclaw.store.layout import is_skipped_folder
from memclaw.store.projects import claim_project, project_of
from memclaw.store.scan import MAX_FOLDER_DEPTH
from memclaw.store.switches import IN_DOUBT, OFF_FILE, excluded_entries, is_excluded
from memclaw.text.encoding import clean, well_formed

MAX_SKIPS_PER_REASON = 20

# The store's lock is given up between batches, so that hooks can write during an import.
_BATCH_TURNS = 200
_BATCH_CHARS = 200_000
_PASSED_OVER = ("node_modules", "__pycache__", "__MACOSX")
_EXCLUDED = f"its project is in capture.excludedProjects, or has a {OFF_FILE} file"
_IN_DOUBT = "config.yaml may be meant to exclude its project; mend what `memclaw status` names"
_ANOTHER_HOME = r"(?i)(?:[a-z]:)?[/\\](?:home|users)[/\\][^/\\]+[/\\]?"


class NothingToImportError(FileError):
    """An agent that was never talked to is no failure of an install."""


class Skipped(NamedTuple):
    """`places` are the first few of `total`: a path, and perhaps a line or an entry in it."""

    reason: str
    total: int
    places: tuple[str, ...]


class ImportReport(NamedTuple):
    """Counts what is new; `known` counts the turns and memory files that were there already."""

    kind: str
    files: int
    conversations: int
    turns: int
    instructions: int
    memories: int
    updated: int
    known: int
    scopes: tuple[str, ...]
    skipped: tuple[Skipped, ...]

    def to_dict(self) -> dict[str, Any]:
        skipped = [skip._asdict() | {"places": list(skip.places)} for skip in self.skipped]
        return self._asdict() | {"scopes": list(self.scopes), "skipped": skipped}


def import_history(
    root: Path,
    settings: Settings,
    kind: str,
    path: PathLike | None,
    progress: Callable[[int, int], None] | None = None,
) -> ImportReport:
    """`progress` gets the bytes read and their total. Only a store that fails stops the run."""
    host = find_host(kind, "history")
    source = host.history
    assert source is not None
    fix = f"For {kind}, name {source.expected}."
    if path is None:
        if (path := own_folder(host)) is None:
            raise InvalidValueError(f"This import needs a path. {fix}")
        if not has_history(source, path, root):
            raise NothingToImportError(path, "there is no history here", fix=fix)
    path = Path(os.path.expanduser(path))
    if not os.path.exists(path):
        raise FileError(path, "no such file or folder", fix=fix)
    if path.resolve().is_relative_to(root.resolve()):
        raise FileError(path, "is part of this store already", fix=fix)
    total = sum(_size(file) for file, _ in find_inputs(source, path, root, lambda *_: None))
    with ExitStack() as resources:
        run = _ImportRun(root, settings, kind, all_wrappers(host), resources)
        done = 0

        def advance(position: int) -> None:
            if progress:
                progress(min(done + position, total), total)

        for file, name in find_inputs(source, path, root, run.skip):
            run.take(source, file, name, advance)
            done += _size(file)
            advance(0)
    report = run.report()
    if not run.found:
        causes = "".join(f"; {skip.places[0]}: {skip.reason}" for skip in report.skipped[:3])
        raise NothingToImportError(path, f"nothing to import{causes}", fix=fix)
    return report


def own_folder(host: Host) -> Path | None:
    """Where the host keeps its history on this machine. None for an export, which has no place."""
    if host.history and host.history.locate:
        return host.history.locate()
    if not (host.history and host.history.home):
        return None
    return host.install().folder if host.install else absolute(f"~/{host.history.home}")


def has_history(source: ImportSource, folder: Path, store: Path) -> bool:
    """Only in the source's places: the rest of a host's folder holds settings and caches. What
    cannot be read counts, so that the import reports it."""
    if not os.path.exists(folder):
        return False
    if source.places and os.path.isdir(folder) and not _top_and_places(source, folder)[1]:
        return False
    skipped: list[str] = []
    inputs = find_inputs(source, folder, store, lambda place, _: skipped.append(place))
    return next(inputs, None) is not None or bool(skipped)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


class _ImportRun:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        kind: str,
        wrappers: tuple[Wrappers, ...],
        resources: ExitStack,
    ) -> None:
        self._wrappers, self._legacy_encoding = wrappers, settings.legacy_encoding
        self._root, self._kind, self._resources = root, kind, resources
        self._scope_of = lru_cache(256)(partial(scope_of_folder, root, settings.capture))
        self._capture = settings.capture
        self._why_excluded = _IN_DOUBT if settings.capture == IN_DOUBT else _EXCLUDED
        self._own_rooms = ("", *settings.injection.owner_sessions)
        self._notes: ImportedNotes | None = None
        self._counts: Counter[str] = Counter()
        self._scopes: set[str] = set()
        self._skips: dict[str, Skipped] = {}
        self.found = False

    def skip(self, place: str, reason: str) -> None:
        _, total, places = self._skips.get(reason) or (reason, 0, ())
        places = (*places, well_formed(place)[:500])[:MAX_SKIPS_PER_REASON]
        self.found = self.found or reason == INCOGNITO
        self._skips[reason] = Skipped(well_formed(reason), total + 1, places)

    def take(
        self, source: ImportSource, path: Path, name: str, advance: Callable[[int], None]
    ) -> None:
        self._counts["files"] += 1
        try:
            if path.exists() and not path.is_file():
                raise UnreadableError("not a regular file; save its content to one")
            file = InputFile(path, name, self.skip, advance, self._legacy_encoding)
            for item in source.read(file):
                if isinstance(item, Transcript):
                    self._take_transcript(item, file)
                else:
                    self._take_memory(item, file)
        except input_errors() as error:
            self.skip(str(path), reason_of(error))

    def report(self) -> ImportReport:
        names = ("files", "conversations", "turns", "instructions", "added", "updated", "known")
        counts: Any = (self._counts[name] for name in names)
        scopes, skipped = tuple(sorted(self._scopes)), tuple(self._skips.values())
        return ImportReport._make((self._kind, *counts, scopes, skipped))

    def _scope(self, folder: str, default: str, file: InputFile) -> str | None:
        scope = self._scope_of(folder) if folder else default
        if scope is None:
            self.found = True
            file.skip(self._why_excluded)
        return scope

    def _take_transcript(self, transcript: Transcript, file: InputFile) -> None:
        added, off, scope = 0, 0, None
        if transcript.room not in self._own_rooms:
            transcript = transcript._replace(scope=scope_of_agent(transcript.room))
        if is_excluded(self._capture, [transcript.scope], None) and transcript.scope != GLOBAL:
            self.found = True
            file.skip(self._why_excluded)
            return
        for batch, is_last in _batches(transcript.turns, file):
            if not (scope := self._scope(transcript.folder, transcript.scope, file)):
                return
            conversation = Conversation(transcript.id, self._kind, scope, transcript.folder)
            recorded = record(self._root, conversation, batch, self._wrappers, close=is_last)
            added, off = added + recorded.added, off + recorded.off
            self._counts.update(known=recorded.known, instructions=len(recorded.memories))
            self.found = True
        if scope and (title := transcript.title()):
            set_title(self._root, transcript.id, title)
        place = "" if transcript.id in file.path.name else transcript.id
        if off:
            file.skip(
                "turns that were made while capture was off, or that sum up such turns", place
            )
        if scope is None:
            file.skip("no messages of this tool", place)
        elif added:
            self._counts.update(conversations=1, turns=added)
            self._scopes.add(scope)

    def _take_memory(self, memory: MemoryFile, file: InputFile) -> None:
        if not (scope := self._scope(memory.folder, memory.scope, file)):
            return
        if self._notes is None:
            self._resources.enter_context(locked(self._root, "import"))
            notes = ImportedNotes(self._root, self._kind)
            self._notes = self._resources.enter_context(closing(notes))
        self.found = self.found or bool(memory.text.strip())
        try:
            outcome = self._notes.save(memory, scope)
        except UnreadableError as error:
            file.skip(str(error))
            return
        self._counts[outcome] += 1
        if outcome != "known":
            self._scopes.add(scope)


def _batches(turns: Iterable[Turn], file: InputFile) -> Iterator[tuple[list[Turn], bool]]:
    """Keeps what came before any damage. An undated turn gets the date before it, or the file's."""
    batch: list[Turn] = []
    chars, when = 0, datetime.fromtimestamp(max(0, file.modified), UTC)
    try:
        for turn in turns:
            if len(batch) >= _BATCH_TURNS or chars >= _BATCH_CHARS:
                yield batch, False
                batch, chars = [], 0
            when = turn.when or when
            batch.append(turn._replace(when=when))
            chars += len(turn.text)
    except input_errors() as error:
        file.skip(reason_of(error))
    if batch:
        yield batch, True


def find_inputs(
    source: ImportSource, path: Path, store: Path, skip: Callable[[str, str], None]
) -> Iterator[tuple[Path, str]]:
    """Each file with its name from the top folder. A file that is named itself always counts."""
    if not path.is_dir():
        yield path, path.name
        return
    top, places = _top_and_places(source, path)
    visited = {os.path.realpath(store)}

    def walk(folder: Path, depth: int) -> Iterator[tuple[Path, str]]:
        if depth > MAX_FOLDER_DEPTH:
            return skip(str(folder), f"more than {MAX_FOLDER_DEPTH} folders deep; import it alone")
        if (real := os.path.realpath(folder)) in visited:
            return None
        visited.add(real)
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            return skip(str(folder), reason_of(error))
        if OFF_FILE in names:
            return skip(str(folder), f"turned off by {OFF_FILE}")
        prefix = "".join(f"{part}/" for part in folder.relative_to(top).parts)
        for name in names:
            if name.startswith((".", "~$")) or name in _PASSED_OVER:
                continue
            if os.path.isdir(os.path.join(folder, name)):
                if not is_skipped_folder(f"{folder.name}/{name}"):
                    yield from walk(folder / name, depth + 1)
            elif source.wants(prefix + name):
                yield folder / name, prefix + name

    for place in places or [top]:
        yield from walk(place, 0) if place.is_dir() else [(place, place.name)]


def _top_and_places(source: ImportSource, path: Path) -> tuple[Path, list[Path]]:
    top = path / source.home if os.path.isdir(path / source.home) else path
    places = (found for place in source.places for found in sorted(top.glob(place)))
    return top, [place for place in places if place.is_dir() or source.wants(place.name)]


def scope_of_folder(store: Path, capture: Capture, folder: str) -> str | None:
    """None for a project that is not to be captured, whose name is then not noted either."""
    folder = clean(folder)
    is_home = re.fullmatch(_ANOTHER_HOME, folder) and not os.path.isdir(folder)
    name = None if is_home else project_of(store, folder)
    if is_excluded(capture, [f"project:{name}"] if name else (), folder):
        return None
    if not name:
        return GLOBAL
    # A folder that is gone may be known only by its whole path, with hyphens for slashes.
    tails = (
        re.split(r"[:/\\]", normal_scope(entry).rstrip("/\\"))[-1]
        for entry in excluded_entries(capture)
    )
    if folder.count("/") == 1 and any(name.endswith(f"-{tail}") for tail in tails):
        return None
    return f"project:{claim_project(store, folder)}"

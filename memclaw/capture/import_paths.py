"""Which files under a path are imported, and which project a working directory stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from memclaw.capture.switch import OFF_FILE
from memclaw.capture.transcripts.source import Source, reason_of
from memclaw.core.scopes import GLOBAL, normal_scope
from memclaw.core.settings import Capture
from memclaw.store.projects import claim_project, project_of, repository_root
from memclaw.store.scanning import MAX_FOLDER_DEPTH
from memclaw.store.text import well_formed

_PASSED_OVER = ("node_modules", "__pycache__", "__MACOSX")
_ANOTHER_HOME = r"(?i)(?:[a-z]:)?[/\\](?:home|users)[/\\][^/\\]+[/\\]?"


def find_inputs(
    source: Source, path: Path, store: Path, skip: Callable[[str, str], None]
) -> Iterator[tuple[Path, str]]:
    """Each file with its name from the top folder. A file that is named itself always counts."""
    if not path.is_dir():
        yield path, path.name
        return
    top = path / source.home if (path / source.home).is_dir() else path
    places = [found for place in source.places for found in sorted(top.glob(place))]
    places = [place for place in places if place.is_dir()]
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
                yield from walk(folder / name, depth + 1)
            elif source.wants(prefix + name):
                yield folder / name, prefix + name

    for place in places or [top]:
        yield from walk(place, 0)


def scope_of_folder(store: Path, capture: Capture, folder: str) -> str | None:
    """None for a project that is not to be captured, whose name is then not noted either."""
    folder = well_formed(folder).replace("\0", "")
    top = (repository_root(os.path.realpath(folder)) if os.path.isdir(folder) else None) or folder
    if any(os.path.exists(os.path.join(place, OFF_FILE)) for place in (folder, top)):
        return None
    is_home = re.fullmatch(_ANOTHER_HOME, folder) and not os.path.isdir(folder)
    if is_home or not (name := project_of(store, folder)):
        return GLOBAL
    # A namesake's suffix must not lift the exclusion.
    names = {name, re.sub(r"-[0-9a-f]{8}$", "", name)}
    for entry in capture.excluded_projects:
        excluded = normal_scope(entry).removeprefix("project:")
        # A folder that is gone may be known only by its whole path, with hyphens for slashes.
        is_tail = folder.count("/") == 1 and name.endswith(f"-{excluded}")
        if excluded in names or is_tail:
            return None
    return f"project:{claim_project(store, folder)}"

"""Tells whether a host's settings run memclaw, so that a second way in can stand back.

Hooks call this. A file that cannot be read counts as empty, since its host runs nothing of it.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.hosts.install.entries import Installation, look_up, runs_memclaw, words_of
from memclaw.text.encoding import decode


def has_hooks(host: Installation, name: str) -> bool:
    """For a host that keeps them in JSON, under the key `hooks`."""
    settings = (_read(file.path, is_json5=file.syntax == "JSON5") for file in host.settings)
    return any(_runs(look_up(data, "hooks"), "hook", name) for data in settings)


def claude_has_hooks(host: Installation) -> bool:
    project = _claude_project() / ".claude"
    paths = (host.settings[0].path, project / "settings.json", project / "settings.local.json")
    return any(_runs(look_up(_read(path), "hooks"), "hook", "claude-code") for path in paths)


def claude_has_server(host: Installation) -> bool:
    project, user = _claude_project(), _read(host.settings[1].path)
    projects = look_up(user, "projects")
    local = projects.get(project.as_posix()) if isinstance(projects, dict) else None
    scopes = (user, local, _read(project / ".mcp.json"))
    return any(_runs(look_up(scope, "mcpServers"), "mcp") for scope in scopes)


def _claude_project() -> Path:
    return Path(os.environ.get("CLAUDE_PROJECT_DIR") or os.curdir).absolute()


def _runs(settings: object, *subcommand: str) -> bool:
    """An entry whose program is gone runs nothing."""
    for entry in _tables_in(settings):
        entry = entry | {"command": entry["exec"]} if "exec" in entry else entry
        if runs_memclaw(entry, *subcommand):
            program = os.path.expanduser(os.path.expandvars(words_of(entry)[0]))
            if shutil.which(program):
                return True
    return False


def _tables_in(value: object) -> Iterator[dict[str, object]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _tables_in(inner)


def _read(path: Path, *, is_json5: bool = False) -> object:
    try:
        text = decode(path.read_bytes(), str(path)).text
        try:
            return json.loads(text)
        except ValueError:
            if not is_json5:
                raise
        import json5

        return json5.loads(text)
    except (OSError, FileError, ValueError, RecursionError):
        return None

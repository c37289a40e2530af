"""A settings file as plain data, and planned changes to files: shown as a diff, or carried out."""

from __future__ import annotations

import difflib
import json
import os
import stat
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import json5
import yaml

from memclaw.core.errors import FileError
from memclaw.core.records import NamedTuple
from memclaw.hosts.install.entries import Syntax, Table
from memclaw.store.files import failing_clearly, remove, write_atomically
from memclaw.store.json_editor import rewrite_json
from memclaw.store.yaml_text import YamlError, with_value
from memclaw.text.encoding import decode
from memclaw.text.secrets import redact

LEFT_ALONE = "Nothing was changed. Correct the file and run the command again."


def _parse_yaml(text: str) -> Any:
    try:
        data = yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise ValueError(f"line {mark.line + 1}: {problem}" if mark else problem) from error
    return {} if data is None else data


_PARSERS: dict[Syntax, Callable[[str], Any]] = {
    "JSON": json.loads,
    "JSON5": json5.loads,
    "TOML": tomllib.loads,
    "YAML": _parse_yaml,
}


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        fix = "Check that it is a file and that you may read it."
        raise FileError(path, f"cannot be read ({error.strerror})", fix=fix) from error


class SettingsDocument:
    """A missing or blank file counts as one without keys."""

    def __init__(self, path: Path, syntax: Syntax, content: bytes | None) -> None:
        self._path, self._syntax, self._content = path, syntax, content
        self._saved = decode(content or b"", str(path))
        blank = "" if syntax in ("TOML", "YAML") else "{}\n"
        self._text = self._saved.text if self._saved.text.strip() else blank
        try:
            data = _PARSERS[syntax](self._text)
        except (ValueError, RecursionError) as error:
            problem = f"not valid {syntax} ({str(error).replace('<string>:', 'line ')})"
            line = getattr(error, "lineno", None)
            raise FileError(path, problem, fix=LEFT_ALONE, line=line) from error
        if not isinstance(data, dict):
            raise FileError(path, "does not hold a {…} object", fix=LEFT_ALONE)
        self.data: Table = data

    def holding(self, data: Table) -> bytes | None:
        if data == self.data:
            return self._content
        try:
            if self._syntax == "TOML":
                text = _rewrite_toml(self._text, self.data, data)
            elif self._syntax == "YAML":
                text = _rewrite_yaml(self._text, self.data, data)
            else:
                text = rewrite_json(self._text, self.data, data, _PARSERS[self._syntax])
            # The host must never be handed a file that says something else.
            if _PARSERS[self._syntax](text) != data:
                raise ValueError("the result would differ")
        except (ValueError, YamlError) as error:
            problem = f"cannot be edited safely in its present layout ({error})"
            fix = "Nothing was changed. Reformat the file and run the command again."
            raise FileError(self._path, problem, fix=fix) from error
        return self._saved.encode(text)


def _rewrite_yaml(text: str, old: Table, new: Table, path: tuple[str, ...] = ()) -> str:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if isinstance(after, dict) and after:
            inner = before if isinstance(before, dict) else {}
            text = _rewrite_yaml(text, inner, after, (*path, key))
        else:
            text = with_value(text, (*path, key), after)
    return text


def _rewrite_toml(text: str, old: Table, new: Table) -> str:
    import tomlkit

    def as_inline_table(table: Table) -> Any:
        inline = tomlkit.inline_table()
        inline.update(table)
        return inline

    # Among dotted keys, a new [header] would claim the keys that follow it.
    for make_table in (dict, as_inline_table):
        document = tomlkit.parse(text)
        _update_toml(document, old, new, make_table)
        if tomllib.loads(rewritten := tomlkit.dumps(document)) == new:
            break
    return rewritten


def _update_toml(table: Any, old: Table, new: Table, make_table: Callable[[Table], Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if old.get(key) == value:
            continue
        if not isinstance(value, dict):
            table[key] = value
        elif isinstance(old.get(key), dict):
            _update_toml(table[key], old[key], value, make_table)
        else:
            table[key] = make_table(value)


class FileChange(NamedTuple):
    """None stands for a file that does not exist."""

    role: Literal["settings", "backup", "plugin", "receipt"]
    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "remove" if self.after is None else "update"

    def diff(self) -> str:
        """Only for settings. Neighbouring lines may hold other tools' keys, so it is redacted."""
        if self.role != "settings":
            return ""
        name = str(self.path)
        old, new = (decode(raw or b"", name).text.splitlines() for raw in (self.before, self.after))
        return redact("\n".join(difflib.unified_diff(old, new, name, name, n=2, lineterm="")))


def apply_changes(changes: Sequence[FileChange]) -> None:
    """In order, and only after every file has passed its checks."""
    for change in changes:
        _check(change)
    for change in changes:
        if change.after is not None:
            _write(change.path, change.after)
            continue
        # A link to a file that install created stays, as dangling as it was.
        remove(change.path.resolve())
        if change.role in ("plugin", "receipt"):
            with suppress(OSError):  # it still holds something
                change.path.parent.rmdir()


def _check(change: FileChange) -> None:
    if read_if_present(change.path) != change.before:
        fix = "Nothing was changed. Run the command again."
        raise FileError(change.path, "another program has just changed it", fix=fix)
    # Replacing a file would succeed whatever its own permissions say.
    if change.before is not None and not (
        os.access(change.path, os.W_OK) and change.path.stat().st_mode & 0o222
    ):
        fix = "Nothing was changed. Make it writable, or copy the changes from --dry-run."
        raise FileError(change.path, "is read-only", fix=fix)


def _write(path: Path, content: bytes) -> None:
    with failing_clearly(path):
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
        write_atomically(path, content)
        if mode is not None:
            path.chmod(mode)

"""A settings file as plain data, and the bytes that hold changed data in the same style."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import json5

from memclaw.core.errors import FileError
from memclaw.hosts.install.host import Table
from memclaw.store.json_editor import rewrite_json
from memclaw.text.encoding import decode

LEFT_ALONE = "Nothing was changed. Correct the file and run the command again."

_PARSERS: dict[str, Callable[[str], Any]] = {
    "JSON": json.loads,
    "JSON5": json5.loads,
    "TOML": tomllib.loads,
}


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        fix = "Check that it is a file and that you may read it."
        raise FileError(path, f"cannot be read ({error.strerror})", fix=fix) from error


class Document:
    """A missing or blank file counts as one without keys."""

    def __init__(self, path: Path, syntax: str, content: bytes | None) -> None:
        self._path, self._syntax, self._content = path, syntax, content
        self._saved = decode(content or b"", str(path))
        blank = "" if syntax == "TOML" else "{}\n"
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
            else:
                text = rewrite_json(self._text, self.data, data, _PARSERS[self._syntax])
            # The host must never be handed a file that says something else.
            if _PARSERS[self._syntax](text) != data:
                raise ValueError("the result would differ")
        except ValueError as error:
            problem = f"cannot be edited safely in its present layout ({error})"
            fix = "Nothing was changed. Reformat the file and run the command again."
            raise FileError(self._path, problem, fix=fix) from error
        return self._saved.encode(text)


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

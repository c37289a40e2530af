"""Adds folders to `sources` in config.yaml and takes them out. Their own files are not touched."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memclaw.core.errors import FileError, NotFoundError, did_you_mean
from memclaw.core.scopes import GLOBAL
from memclaw.store.config import WRAPPERS, Configuration, absolute, load_yaml_file
from memclaw.store.files import edit_text
from memclaw.store.journal import JOURNAL
from memclaw.store.layout import MEMORY_FOLDERS, SEARCHED_SNAPSHOT_FILES, SKILLS_FOLDER, is_markdown
from memclaw.store.yaml_text import (
    YamlError,
    load_yaml,
    with_added_items,
    with_value,
    without_item,
    yaml_value,
)
from memclaw.text.encoding import well_formed

_KEY = "sources"
_OWN_PARTS = (*MEMORY_FOLDERS, *SEARCHED_SNAPSHOT_FILES, SKILLS_FOLDER, JOURNAL, "archive", "index")
_SHIPPED_EXAMPLE = r"(?m)^# sources: \[\]\n"

# Takes the config's text, the keys that lead to the list, and the value under them.
_Edit = Callable[[str, list[str], Any], str]


def listed_sources(configuration: Configuration) -> dict[Path, str]:
    """The scope of each."""
    folder = configuration.file.parent
    return {absolute(one.path, folder): one.scope for one in configuration.settings.sources}


def check_new_source(configuration: Configuration, path: Path) -> None:
    """Raises FileError for one that cannot be read, or whose notes would be searched twice."""
    if well_formed(str(path)) != str(path):
        raise FileError(well_formed(str(path)), "its name is not UTF-8", fix="Rename it.")
    try:
        if path.is_dir():
            os.scandir(path).close()
        elif path.stat() and not is_markdown(path.name):
            fix = "Name the folder that holds your notes."
            raise FileError(path, "is neither a folder nor a markdown file", fix=fix)
    except FileNotFoundError:
        raise FileError(path, "there is no such folder", fix="Check the path.") from None
    except OSError as error:
        fix = "Check the path and its permissions."
        raise FileError(path, f"cannot be read ({error.strerror})", fix=fix) from error
    root = configuration.root
    if _is_same(path, root) or any(_lies_in(path, root / part) for part in _OWN_PARTS):
        raise FileError(path, "belongs to the store itself", fix="Name a folder of your own notes.")
    for other, scope in listed_sources(configuration).items():
        if _is_same(path, other):
            problem = f"is a source already{f' (as {other})' * (other != path)}, in scope {scope}"
            raise FileError(path, problem, fix="To change its scope, remove it first.")
        if _lies_in(path, other):
            problem = f"lies in the source {other}, so it is searched already"
            raise FileError(path, problem, fix="To search only this part, remove that one first.")
        if _lies_in(other, path):
            raise FileError(path, f"holds the source {other}", fix="Remove that one first.")


def add_source(configuration: Configuration, path: Path, scope: str) -> None:
    name = _as_written(path)
    item = name if scope == GLOBAL else {"path": name, "scope": scope}

    def add(text: str, keys: list[str], old: Any) -> str:
        if isinstance(old, list) and old:
            return with_added_items(text, keys, [item])
        if not old and (placed := _below_the_example(text, item)):
            return placed
        return with_value(text, keys, [old, item] if old else [item])

    _edit(configuration.file, add, f"Add {yaml_value(item)} to `{_KEY}` by hand.")


def remove_source(configuration: Configuration, name: str) -> Path:
    """By its path, or as the config spells it. The folder may be gone."""
    folder, listed = configuration.file.parent, listed_sources(configuration)
    guesses = (absolute(name), absolute(name, folder))
    fitting = [one for one in guesses if one in listed]
    fitting += [one for one in listed if _is_same(one, guesses[0])]
    if not fitting:
        raise NotFoundError(
            f"{guesses[0]} is not a source. {did_you_mean(str(guesses[0]), map(str, listed))}"
            "`memclaw sources list` shows them."
        )

    def is_meant(item: Any) -> bool:
        written = item.get("path") if isinstance(item, dict) else item
        return isinstance(written, str) and absolute(written, folder) == fitting[0]

    def remove(text: str, keys: list[str], old: Any) -> str:
        items = old if isinstance(old, list) else [old]
        if all(map(is_meant, items)):
            # A wrapper must keep an entry, or it would turn from a mapping into nothing.
            return with_value(text, keys, [] if keys[1:] else None)
        for number in reversed([at for at, item in enumerate(items) if is_meant(item)]):
            text = without_item(text, keys, number)
        return text

    _edit(configuration.file, remove, f"Take it out of `{_KEY}` by hand.")
    return fitting[0]


def _edit(file: Path, edit: _Edit, fix: str) -> None:
    def change(text: str) -> str:
        text += "\n" * bool(text and not text.endswith("\n"))
        top = load_yaml_file(text, file) or {}
        wrappers = [key for key in reversed(WRAPPERS) if isinstance(top.get(key), dict)]
        # The list that is in force, or else the place where the other settings are.
        holders = [key for key in wrappers if _KEY in top[key]] or wrappers * (_KEY not in top)
        old = (top[holders[0]] if holders else top).get(_KEY)
        try:
            return edit(text, [*holders[:1], _KEY], old)
        except YamlError as error:
            raise FileError(file, f"cannot be edited safely: {error}", fix=fix) from error

    edit_text(file, change)


def _below_the_example(text: str, item: object) -> str | None:
    """In the shipped config, the list belongs beside the comment that explains it."""
    entry = f"{_KEY}:\n  - {yaml_value(item)}\n"
    placed = re.sub(_SHIPPED_EXAMPLE, lambda example: example[0] + entry, text, count=1)
    with suppress(YamlError):
        if _KEY not in (old := load_yaml(text) or {}) and load_yaml(placed) == old | {_KEY: [item]}:
            return placed
    return None


def _as_written(path: Path) -> str:
    """From the home folder, so that the config also suits another device."""
    home = absolute("~")
    if home != home.parent and home in path.parents:
        return f"~/{path.relative_to(home).as_posix()}"
    return path.as_posix()


def _is_same(one: Path, other: Path) -> bool:
    """Also behind a link, and in another case where the file system ignores case."""
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def _lies_in(inner: Path, outer: Path) -> bool:
    real = Path(os.path.realpath(inner))
    return any(_is_same(place, outer) for place in (inner, *inner.parents, *real.parents))

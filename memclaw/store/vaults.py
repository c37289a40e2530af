"""What in a folder of notes is no note: templates, and what lies in the trash."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Final

from memclaw.core.errors import FileError
from memclaw.store.names import composed
from memclaw.text.encoding import read_text
from memclaw.text.markdown import without_code

TEMPLATE: Final = "template"
TRASH: Final = "trash"
EMPTY: Final = "empty"
# How the usual folders are called, and so how a query asks for what is in them.
FOLDER_WORDS: Final[dict[str, tuple[str, ...]]] = {
    TEMPLATE: (
        "template", "templater", "vorlage", "plantilla", "sjablon", "szablon", "şablon", "шаблон",
        "模板", "テンプレート", "템플릿",
    ),
    TRASH: ("trash", "recently deleted", "papierkorb", "papelera", "corbeille"),
}  # fmt: skip

_PLURALS = ("", "s", "n", "en", "y", "lar", "ы")
# Obsidian's settings that name a folder of templates or a template, by their files.
_SETTINGS = {
    "templates.json": "folder",
    "plugins/templater-obsidian/data.json": "templates_folder",
    "daily-notes.json": "template",
    "zk-prefixer.json": "template",
}
_PLACEHOLDER = r"(?:\{\{ ?(?i:title|date|time|value)\b[^{}\n]{0,40}\}\}|<%[-_*+ ]*(?:tp\.|today))"
# A note that was made from a template may have kept a placeholder, among words of its own.
_WORDS_PER_PLACEHOLDER = 20


def kind_of_folder(folders: Iterable[str]) -> str:
    """TEMPLATE for "Templates" or "90 _templates", TRASH, or nothing."""
    for folder in folders:
        name = re.sub(r"^(?:[xz]+[\W_])?[\W\d_]*|[\W\d_]*$", "", composed(folder).lower())
        for kind, words in FOLDER_WORDS.items():
            if any(name == word + ending for word in words for ending in _PLURALS):
                return kind
    return ""


def is_unfilled(text: str) -> bool:
    """Whether placeholders stand for its fields, headings or lines, with few words of its own."""
    if "{{" not in text and "<%" not in text:
        return False
    prose = without_code(text, inline=True)
    places = re.findall(rf"(?m)^(?:[\w -]{{1,40}}::?)?[^\w\n]{{0,12}}{_PLACEHOLDER}", prose)
    if not places:
        return False
    # The headings, keys and comments are the template's.
    own = re.sub(r"(?m)^#+ .*|^[\w -]{1,40}::?|<%[^%]{0,2000}+%>|\{\{.{0,60}?\}\}", "", prose)
    return len(re.findall(r"\w+", own)) < _WORDS_PER_PLACEHOLDER * len(places)


def configured_templates(vault: str) -> list[str]:
    """The paths from an Obsidian vault's top, in lower case, that its settings name."""
    paths = set()
    for file, key in _SETTINGS.items():
        try:
            named = json.loads(read_text(os.path.join(vault, ".obsidian", file)).text)[key]
        except (FileError, ValueError, LookupError, TypeError, RecursionError):
            continue  # The settings are Obsidian's to complain about.
        if isinstance(named, str) and (path := composed(named).strip("/ ").lower()):
            paths.add(path if key != "template" else f"{path.removesuffix('.md')}.md")
    return sorted(paths)


class Places:
    """Says what a file is by where it lies. Each folder is looked at once."""

    def __init__(self, path_of: Callable[[str], str], tops: Iterable[str]) -> None:
        self._path_of, self._tops = path_of, {*tops, "", "."}
        self._folders: dict[str, tuple[str, tuple[str, ...]]] = {}
        # The templates of each vault that was met.
        self.vaults: dict[str, list[str]] = {}

    def kind_of(self, id: str) -> str:
        kind, templates = self._folder(posixpath.dirname(id))
        is_template = templates and composed(f"{id}/").lower().startswith(templates)
        return TEMPLATE if is_template else kind

    def _folder(self, folder: str) -> tuple[str, tuple[str, ...]]:
        """Its kind, and how the ids of the configured templates above it begin."""
        if folder not in self._folders:
            parent, name = posixpath.split(folder)
            is_top = folder in self._tops or name in ("", "..")
            kind, templates = ("", ()) if is_top else self._folder(parent)
            if os.path.isdir(self._path_of(posixpath.join(folder, ".obsidian"))):
                self.vaults[folder] = own = configured_templates(self._path_of(folder))
                top = composed(folder).lower()
                templates += tuple(posixpath.join(top, path, "") for path in own)
            self._folders[folder] = (kind or kind_of_folder([] if is_top else [name]), templates)
        return self._folders[folder]

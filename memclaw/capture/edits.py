"""Tells which files a tool call changes, where its name and arguments make that plain."""

from __future__ import annotations

import json
from collections.abc import Mapping

from memclaw.core.patterns import fixed

# Tools' names in lower case, without their separators.
_EDITS = r"(?:multi|notebook)?edit|write|(?:edit|write|writeto|create|replacein|patch)file"
_EDITORS = ("strreplaceeditor", "strreplacebasededittool")
_PATH_KEYS = ("file_path", "notebook_path", "path", "filePath", "target_file", "filename")
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"


def files_edited(tool: str, arguments: object) -> tuple[str, ...]:
    """`arguments` is an object or its JSON, or the text of a patch."""
    name = fixed(r"[_-]").sub("", tool.rpartition("__")[2].lower())
    if not (name == "applypatch" or name in _EDITORS or fixed(_EDITS).fullmatch(name)):
        return ()
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = {"input": arguments}
    if not isinstance(arguments, Mapping) or arguments.get("command") == "view":
        return ()
    for key in _PATH_KEYS:
        if isinstance(path := arguments.get(key), str):
            return (path,)
    patches = (text for text in arguments.values() if isinstance(text, str))
    return files_patched("\n".join(patches)) if name == "applypatch" else ()


def files_patched(patch: str) -> tuple[str, ...]:
    return tuple(path.strip() for path in fixed(_PATCHED).findall(patch))

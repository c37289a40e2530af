"""Sets values in config.yaml, and keeps its comments and every other line."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.store.config import WRAPPERS, load_yaml_file
from memclaw.store.files import edit_text
from memclaw.store.yaml_text import yaml_value


def set_config_values(file: Path, changes: Mapping[tuple[str, str], str]) -> None:
    """Each key is a section and a name in it."""

    def change(text: str) -> str:
        for (section, name), value in changes.items():
            document = load_yaml_file(text, file) or {}
            wrapper = next((key for key in WRAPPERS if key in document), None)
            path = [wrapper, section, name] if wrapper else [section, name]
            text = _with_value(text, path, yaml_value(value))
            try:
                stored = load_yaml_file(text, file)
                for key in path:
                    stored = stored[key]
            except (FileError, KeyError, TypeError):
                stored = None
            if stored != value:
                fix = f"Set {section}.{name} to {value} by hand."
                raise FileError(file, "is laid out in a way that cannot be edited safely", fix=fix)
        return text

    edit_text(file, change)


def _with_value(text: str, path: list[str], value: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    start, end, indent = 0, len(lines), ""
    for depth, key in enumerate(path):
        live = [at for at in range(start, end) if lines[at].strip()[:1] not in ("", "#")]
        indent = _indent(lines[live[0]]) if live else indent + "  " * bool(depth)
        at = next((at for at in live if lines[at].startswith(f"{indent}{key}:")), None)
        if at is None:
            added = [f"{indent}{'  ' * n}{rest}:" for n, rest in enumerate(path[depth:])]
            added[-1] += f" {value}"
            where = live[-1] + 1 if live and depth else start if depth else end
            lines[where:where] = added if depth else ["", *added]
            break
        head, rest = f"{indent}{key}:", lines[at].partition(":")[2]
        if depth == len(path) - 1:
            comment = re.search(r"\s+#.*", rest)
            lines[at] = f"{head} {value}{comment[0] if comment else ''}"
        elif rest.lstrip().startswith("{") and depth == len(path) - 2:
            others = re.sub(rf"\b{path[-1]}\s*:[^,}}]*,?\s*", "", rest.lstrip()[1:])
            lines[at] = f"{head} {{{path[-1]}: {value}, {others}"
            break
        start = at + 1
        end = next((n for n in live if n > at and len(_indent(lines[n])) <= len(indent)), end)
    return "\n".join(lines) + "\n"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]

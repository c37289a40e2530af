"""Sets values in config.yaml, and keeps its comments and every other line."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from memclaw.core.errors import FileError
from memclaw.store.config import WRAPPERS, load_yaml_file
from memclaw.store.files import edit_text
from memclaw.store.yaml_editor import with_value
from memclaw.store.yaml_text import YamlError


def set_config_values(file: Path, changes: Mapping[tuple[str, str], str]) -> None:
    """Each key is a section and a name in it."""

    def change(text: str) -> str:
        for (section, name), value in changes.items():
            document = load_yaml_file(text, file) or {}
            wrapper = next((key for key in WRAPPERS if key in document), None)
            path = [wrapper, section, name] if wrapper else [section, name]
            try:
                text = with_value(text, path, value)
            except YamlError as error:
                fix = f"Set {section}.{name} to {value} by hand."
                raise FileError(file, f"cannot be edited safely: {error}", fix=fix) from error
        return text

    edit_text(file, change)

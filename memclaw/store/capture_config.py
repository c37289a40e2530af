"""Finds the mistakes in config.yaml that may be a failed attempt to turn capture off."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memclaw.store.switches import resembles

_SECTION = r"(?m)^([ \t]*)capture:.*\n(?:(?:\1[ \t].*|[ \t]*(?:#.*)?)\n)*"


def may_be_switch(path: Sequence[str], value: object) -> bool:
    """Of a key that is unknown or repeated, given with the sections that it stands in."""
    words = [word for key in path for word in re.split(r"[.:=：\s]+", key)]
    if any(resembles(word, ("capture", "excludedprojects", "exclude")) for word in words):
        return True
    if isinstance(value, dict):
        return any(may_be_switch([path[-1], key], inner) for key, inner in value.items())
    # The capture section's own key, which has lost its indentation.
    is_true = str(value).lower() in ("true", "yes", "on")
    return (
        len(path) == 1
        and resembles(path[0], ("enabled", "disabled"))
        and (not is_true or path[0].lower().startswith("dis"))
    )


def capture_section(text: str) -> str | None:
    """Of a config that cannot be read as a whole. None if more than that may concern capture."""
    from textwrap import dedent

    section = re.search(_SECTION, text + "\n")
    rest = re.sub(r"#.*", "", text.replace(section[0].rstrip("\n"), "", 1) if section else text)
    keys = re.findall(r"(?m)^[\W_]*(\w+)", rest)
    if re.search(r"(?im)captur|exclud|^enabled", rest) or any(
        may_be_switch([k], "on") for k in keys
    ):
        return None
    return dedent(section[0]) if section else ""

"""Reads a file's frontmatter, and edits it without touching the user's other lines."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from memclaw.core.errors import FileError, describe_problem
from memclaw.core.scopes import normal_scope
from memclaw.store.yaml_text import YamlLimitError, YamlSyntaxError, load_yaml, yaml_value

SCOPE_SEARCH_CHARS = 16_000

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---+|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_ENTRY = r"(?m)^({key})[ \t]*:(.*(?:\n(?:[ \t]+\S|- ).*)*)"
_ANY_KEY = r"[^\W\d][\w -]{0,40}"
_SCOPE_LINE = r"(?im)^[ \t]*scope[ \t]*:\s*[\"']?((?:project|agent|client) *:[^\n\"'#]+)"

# Stands for the # of a tag, which to YAML begins a comment.
TAG_SIGN = "＃"


class Frontmatter(NamedTuple):
    """Keys are lower case without spaces, hyphens or underscores."""

    fields: dict[str, Any]
    body_start: int = 0
    warning: str | None = None


def plain_key(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def read_frontmatter(text: str, path: str) -> Frontmatter:
    """Broken frontmatter keeps its readable fields, and becomes part of the searchable body."""
    opening = _OPENING.match(text)
    if not opening:
        return Frontmatter({})
    start, first_line = opening.end(), opening[0].count("\n")
    closing = _CLOSING.search(text, start)
    if not closing:
        fix = "Add a line with --- after the last field; the text is searchable meanwhile."
        warning = describe_problem(path, "frontmatter is never closed", fix=fix, line=first_line)
        fields = {"scope": scope} if (scope := stated_scope(text)) else {}
        return Frontmatter(fields | _salvage(text[start:].partition("\n\n")[0]), start, warning)
    block = _with_tag_signs(text[start : closing.start()])
    try:
        fields = load_yaml(block)
    except YamlLimitError as error:
        line = first_line + error.line
        raise FileError(path, f"frontmatter {error}", fix="Simplify it.", line=line) from error
    except YamlSyntaxError as error:
        fix = "Put the value in quotes, or indent with spaces; the text is searchable meanwhile."
        problem = f"frontmatter is not valid YAML ({error})"
        warning = describe_problem(path, problem, fix=fix, line=first_line + error.line)
        return Frontmatter(_salvage(block), start, warning)
    if isinstance(fields, dict):
        return Frontmatter({plain_key(key): value for key, value in fields.items()}, closing.end())
    # Prose between two horizontal rules.
    return Frontmatter(_salvage(block), start if block.strip() else closing.end())


def stated_scope(text: str) -> str:
    """The scope named near the top of a file whose frontmatter cannot be read."""
    found = re.search(_SCOPE_LINE, text[:SCOPE_SEARCH_CHARS]) if _OPENING.match(text) else None
    return normal_scope(found[1]) if found else ""


def _with_tag_signs(block: str) -> str:
    if "#" not in block:
        return block
    return re.sub(
        r"(?im)^[ \t]*(?:tags?|keywords)[ \t]*:.*(?:\n[ \t]*- .*)*",
        lambda entry: re.sub(r"(?<=[\s,\[])(?<![\]\"'] )#(?=\w)", TAG_SIGN, entry[0]),
        block,
    )


def _salvage(block: str) -> dict[str, Any]:
    """Reads entry by entry, so that one typo cannot turn a scoped memory into a global one."""
    fields = {}
    entries = re.findall(_ENTRY.format(key=_ANY_KEY), block.expandtabs(2))
    for key, value in entries[:200]:
        try:
            fields[plain_key(key)] = load_yaml(f"key: {value}")["key"]
        except (YamlSyntaxError, KeyError, TypeError):
            fields[plain_key(key)] = value.strip().strip("\"'")
    return fields


def line_of_key(text: str, key: str) -> int | None:
    spelling = "[ _-]?".join(map(re.escape, key))
    found = re.search(rf"(?im)^[ \t]*{spelling}[ \t]*:", text)
    return text.count("\n", 0, found.start()) + 1 if found else None


def compose(fields: Mapping[str, object], body: str) -> str:
    """A new file. Fields without a value are left out."""
    lines = [
        f"{key}: {yaml_value(value)}\n"
        for key, value in fields.items()
        if value not in (None, "", (), [], {})
    ]
    return f"---\n{''.join(lines)}---\n{body.rstrip()}\n"


def with_field(text: str, key: str, value: object) -> str:
    """Sets one field, or removes it when `value` is None."""
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end()) if opening else None
    if not opening or not closing:
        return text if value is None else f"---\n{key}: {yaml_value(value)}\n---\n{text}"
    entry = re.compile(_ENTRY.format(key=re.escape(key)) + r"\n", re.IGNORECASE)
    found = entry.search(text, opening.end(), closing.start())
    start, end = found.span() if found else (closing.start(), closing.start())
    if value is None:
        return text[:start] + text[end:]
    comment = re.search(r"[ \t]+# [^\"'\n]*$", found[2].partition("\n")[0]) if found else None
    line = f"{found[1] if found else key}: {yaml_value(value)}{comment[0] if comment else ''}\n"
    return text[:start] + line + text[end:]

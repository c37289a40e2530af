"""Reads a file's frontmatter, and edits it without touching the user's other lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from memclaw.core.errors import FileError, describe_problem
from memclaw.core.patterns import fixed
from memclaw.core.records import NamedTuple
from memclaw.store.public import public_text
from memclaw.store.yaml_text import (
    MAX_NESTING,
    YamlError,
    YamlLimitError,
    load_flat,
    load_yaml,
    with_added_items,
    with_value,
    yaml_value,
)
from memclaw.text.encoding import well_formed

_YAML, _TOML, _JSON = "YAML", "TOML", "JSON"
_OPENING = fixed(r"\s*(---|\+\+\+|\{)[ \t]*\n")
_FORMATS = {"---": _YAML, "+++": _TOML, "{": _JSON}
_BOUNDARIES = {
    _YAML: r"(?m)^(?:---+|\.\.\.)[ \t]*(?:\n|\Z)",
    _TOML: r"(?m)^\+\+\++[ \t]*(?:\n|\Z)",
    _JSON: r"(?m)^[{}][ \t]*(?:\n|\Z)",
}
_ENTRY = r"(?m)^([^\W\d][\w -]{0,40})[ \t]*:(.*(?:\n(?:[ \t]+\S|- ).*)*)"
_MAX_SALVAGED = 200

# Stands for the # of a tag, which to YAML begins a comment.
TAG_SIGN = "＃"
# Stands for [redacted], which to YAML is a list.
REDACTED_IN_YAML = "(redacted)"


class Frontmatter(NamedTuple):
    """Keys are lower case without spaces, hyphens or underscores."""

    fields: dict[str, Any]
    body_start: int = 0
    warning: str | None = None


class _Block(NamedTuple):
    """What stands between the frontmatter's two boundaries."""

    format: str
    start: int
    end: int


def plain_key(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def strings_in(value: Any) -> list[str]:
    """The texts of a field's value, however it is nested."""
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    if isinstance(value, dict):
        return strings_in(list(value.values()))
    return [value.replace(REDACTED_IN_YAML, "[redacted]")] if value else []


def read_frontmatter(text: str, path: str) -> Frontmatter:
    """Broken frontmatter keeps its readable fields, and becomes part of the searchable body."""
    if not (opening := _OPENING.match(text)):
        return Frontmatter({})
    format, start, first_line = _FORMATS[opening[1]], opening.end(), opening[0].count("\n")
    closing = fixed(_BOUNDARIES[format]).search(text, start)
    block = text[start : closing.start()] if closing else text[start:].partition("\n\n")[0]
    if closing and format == _YAML and (flat := load_flat(block)) is not None:
        return Frontmatter(_with_plain_keys(flat), closing.end())
    problem, line = "is never closed", first_line
    fix = f"Add a line with {opening[1].replace('{', '}')} after the last field"
    try:
        if closing:
            fields, body = _split_and_load(format, text[opening.start(1) :])
            # A file that is nothing but JSON is a document, whose words should be found.
            body_start = len(text) - len(body) if body.strip() or format != _JSON else 0
            if isinstance(fields, dict):
                return Frontmatter(_with_plain_keys(fields), body_start)
            # Prose between two horizontal rules.
            return Frontmatter(_salvage(block), start if block.strip() else body_start)
    except YamlLimitError as error:
        line += error.line
        raise FileError(path, f"frontmatter {error}", fix="Simplify it.", line=line) from error
    except YamlError as error:
        problem, line = f"is not valid YAML ({error})", line + error.line
        fix = "Put the value in quotes, or indent with spaces"
    except (ValueError, RecursionError) as error:
        problem, fix = f"is not valid {format} ({error})", "Check its quotes and commas"
    if format == _JSON and not re.search(r'(?i)scope"?\s*:\s*"?\w+ *:', block):
        return Frontmatter({})  # code may begin with a brace, too
    fields = _salvage(block) if format == _YAML else {}
    fix += "; the text is searchable meanwhile."
    warning = describe_problem(path, f"frontmatter {problem}", fix=fix, line=line)
    return Frontmatter(fields, start, warning)


def _split_and_load(format: str, text: str) -> tuple[Any, str]:
    """The fields, with every scalar as text, and the body."""
    from frontmatter.default_handlers import BaseHandler, JSONHandler, YAMLHandler

    # The library's own TOML handler needs the package toml, which tomllib has replaced.
    kind = {_YAML: YAMLHandler, _TOML: BaseHandler, _JSON: JSONHandler}[format]
    handler: Any = kind(re.compile(_BOUNDARIES[format]))
    block, body = handler.split(text)
    if format == _YAML:
        return load_yaml(_with_tag_signs(block), handler.load), body
    if format == _JSON:
        return _as_text(handler.load(block, parse_float=str)), body
    import tomllib

    return _as_text(tomllib.loads(block, parse_float=str)), body


def _as_text(value: Any, depth: int = 1) -> Any:
    if isinstance(value, dict | list) and depth > MAX_NESTING:
        raise YamlLimitError(f"nested more than {MAX_NESTING} levels deep")
    if isinstance(value, dict):
        return {key: _as_text(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item, depth + 1) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else well_formed(str(value))


def _with_plain_keys(fields: dict[str, Any]) -> dict[str, Any]:
    return {plain_key(key): value for key, value in fields.items()}


def with_sound_frontmatter(public: str, text: str) -> str:
    """The public text of `text`, with frontmatter that still closes and can still be parsed."""
    if not (place := _block(text)) or not public.startswith(text[: place.start]):
        return public
    closing, lines = text.count("\n", 0, place.end), public.split("\n")
    if place.format == _YAML:
        written = text.split("\n", closing)[:closing]
        for at, line in enumerate(written):
            if lines[at] != line:
                lines[at] = lines[at].replace("[redacted]", REDACTED_IN_YAML)
    lines[closing] = text[place.end :].partition("\n")[0]
    return "\n".join(lines)


def _with_tag_signs(block: str) -> str:
    if "#" not in block:
        return block
    return re.sub(
        r"(?im)^[ \t]*(?:tags?|keywords)[ \t]*:.*(?:\n[ \t]*- .*)*",
        lambda entry: re.sub(r"(?<=[\s,\[])(?<![\]\"'] )#(?=\w)", TAG_SIGN, entry[0]),
        block,
    )


def _salvage(block: str) -> dict[str, Any]:
    """Reads entry by entry, so that one typo costs only its own field."""
    fields = {}
    entries = re.findall(_ENTRY, _with_tag_signs(block).expandtabs(2))
    for key, value in entries[:_MAX_SALVAGED]:
        try:
            fields[plain_key(key)] = load_yaml(f"key: {value}")["key"]
        except (YamlError, KeyError, TypeError):
            fields[plain_key(key)] = value.strip().strip("\"'")
    return fields


def line_of_key(text: str, key: str) -> int | None:
    spelling = "[ _-]?".join(map(re.escape, key))
    found = re.search(rf'(?im)^[ \t]*"?{spelling}"?[ \t]*[:=]', text)
    return text.count("\n", 0, found.start()) + 1 if found else None


def compose(fields: Mapping[str, object], body: str) -> str:
    """A new file. Fields without a value are left out."""
    lines = [
        f"{key}: {yaml_value(value)}\n"
        for key, value in fields.items()
        if value not in (None, "", (), [], {})
    ]
    return f"---\n{''.join(lines)}---\n{body.rstrip()}\n"


def with_field(text: str, key: str, value: object, path: str = "the memory") -> str:
    """Sets one field, or removes it when `value` is None. Raises FileError, with the cause, when
    anything else would change."""
    before = read_frontmatter(text, path)
    if value is None and plain_key(key) not in before.fields:
        return text
    place = _block(text) if before.fields or before.body_start else None
    is_whole = place and before.body_start > place.end
    if not place or not (is_whole or (before.warning and place.format == _YAML)):
        from memclaw.store.stated_scope import scope_of

        # A new block goes above one that cannot be edited, and repeats what was read from that.
        fields = {own: old for own, old in before.fields.items() if own != plain_key(key)}
        if plain_key(key) != "scope" and (scope := scope_of(text)):
            fields["scope"] = scope
        fields |= {} if value is None else {key: value}
        lines = (f"{yaml_value(own)}: {yaml_value(item)}\n" for own, item in fields.items())
        return f"---\n{''.join(lines)}---\n{text}"
    format, start, end = place
    block = text[start:end]
    try:
        if format != _YAML:
            block = _with_toml_or_json_value(format, block, key, value)
        elif is_whole:
            block = _edited_yaml(block, key, lambda yaml, key: with_value(yaml, [key], value))
        else:
            block = _with_salvaged_value(block, key, value)
    except (YamlError, ValueError) as error:
        raise _refusal(path, error) from error
    return text[:start] + block + text[end:]


def with_items(
    text: str,
    keys: Sequence[str],
    present: Sequence[str],
    new: Sequence[str],
    path: str = "the memory",
) -> str:
    """Adds to the list under whichever of `keys` the file uses, in that list's own style."""
    if not (new := [item for item in dict.fromkeys(new) if item not in present]):
        return text
    fields, body_start, _ = read_frontmatter(text, path)
    key = next((key for key in keys if key in fields), keys[0])
    if not (listed := fields.get(key)) or not isinstance(listed, list):
        if listed and not str(listed).replace("\n", "").isprintable():
            raise _refusal(path, f"{key} holds characters that a list would not keep")
        if _holds_hidden(text, key):
            raise _refusal(path, f"{key} holds private text or a secret")
        return with_field(text, key, [*present, *new], path)
    place = _block(text)
    if not place or place.format != _YAML or body_start <= place.end:
        return with_field(text, key, [*listed, *new], path)
    _, start, end = place
    try:
        block = _edited_yaml(text[start:end], key, partial(with_added_items, items=new))
    except YamlError as error:
        raise _refusal(path, error) from error
    return text[:start] + block + text[end:]


def _holds_hidden(text: str, key: str) -> bool:
    before, after = (read_frontmatter(side, "").fields for side in (text, public_text(text)))
    return before.get(key) != after.get(key)


def _block(text: str) -> _Block | None:
    if not (opening := _OPENING.match(text)):
        return None
    format = _FORMATS[opening[1]]
    closing = fixed(_BOUNDARIES[format]).search(text, opening.end())
    return _Block(format, opening.end(), closing.start()) if closing else None


def _spelling(key: str, keys: Iterable[str]) -> str:
    """The key as the file spells it."""
    return {plain_key(own): own for own in keys}.get(plain_key(key), key)


def _edited_yaml(block: str, key: str, edit: Callable[[str, str], str]) -> str:
    signed = _with_tag_signs(block)
    edited = edit(signed, _spelling(key, load_yaml(signed) or ()))
    if signed == block:
        return edited
    # The sign may also be the user's own, so each line gets back what it had.
    own = dict(zip(signed.split("\n"), block.split("\n"), strict=True))
    return "\n".join(own.get(line) or line.replace(TAG_SIGN, "#") for line in edited.split("\n"))


def _with_salvaged_value(block: str, key: str, value: object) -> str:
    """Broken YAML has no parser's marks, so its entries are those that `_salvage` reads."""
    entries = list(re.finditer(_ENTRY, block))
    if len(entries) >= _MAX_SALVAGED:
        raise YamlError(f"it is not valid YAML and has {_MAX_SALVAGED} fields or more")
    spans = [entry.span() for entry in entries if plain_key(entry[1]) == plain_key(key)]
    line = "" if value is None else f"{key}: {yaml_value(value)}\n"
    # Of a repeated key the last counts, and the others must not take its place.
    for start, end in reversed(spans or [(len(block), len(block))]):
        block, line = block[:start] + line + block[end + 1 :], ""
    return block


def _with_toml_or_json_value(format: str, block: str, key: str, value: object) -> str:
    if format == _JSON:
        from memclaw.store.json_editor import rewrite_json

        old = json.loads(text := f"{{\n{block}}}")
        new = old | {(key := _spelling(key, old)): value}
        if value is None:
            del new[key]
        return rewrite_json(text, old, new)[1:-1].removeprefix("\n")
    import tomlkit

    document = tomlkit.parse(block)
    if value is None:
        del document[_spelling(key, document)]
    else:
        document[_spelling(key, document)] = value
    return document.as_string()


def _refusal(path: str, cause: object) -> FileError:
    problem = f"its frontmatter cannot be edited, because {cause}"
    return FileError(path, problem, fix="Edit the file yourself.")

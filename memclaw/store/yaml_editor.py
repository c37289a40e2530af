"""Changes one value of a YAML mapping. Comments and every other character stay as they are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from memclaw.store.yaml_text import YamlError, load_flat, load_yaml, root_node, yaml_value

_HARM = "it cannot be changed without harm to the other lines"


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """Sets the value under these nested keys, or removes its entry when `value` is None.

    Raises YamlError when anything else would change.
    """
    if text and len(path) == 1 and load_flat(text) is not None:
        return _with_flat_value(text, path[0], value)
    text += "\n" * bool(text and not text.endswith("\n"))
    return _checked(text, _placed(text, root_node(text), path, value), path, value)


def with_added_items(text: str, key: str, items: Sequence[str]) -> str:
    """Adds to the list under `key`, which has items already, in that list's own style."""
    _, node = _entry(root_node(text), key)
    end = _end(text, node.value[-1])
    if node.flow_style:
        edited = f"{text[:end]}, {yaml_value(items)[1:-1]}{text[end:]}"
    else:
        end, indent = _next_line(text, end), " " * node.start_mark.column
        lines = "".join(f"{indent}- {yaml_value(item)}\n" for item in items)
        edited = text[:end] + lines + text[end:]
    return _checked(text, edited, [key], [*load_yaml(text)[key], *items])


def comments_in(text: str) -> list[str]:
    return [comment for _, comment in _comments(text, root_node(text), 0, len(text))]


def _with_flat_value(text: str, key: str, value: object) -> str:
    """Each entry is one line, so a hook that counts a log's turns needs no parser."""
    entry = "" if value is None else f"{yaml_value(key)}: {yaml_value(value)}\n"
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    keys = [line.partition(":")[0] for line in lines]
    edited = "".join(entry if own == key else line for own, line in zip(keys, lines, strict=True))
    return edited if key in keys else edited + entry


def _placed(text: str, mapping: Any, path: Sequence[str], value: object) -> str:
    key, node = _entry(mapping, path[0])
    if key is None:
        return text if value is None else _with_new_entry(text, mapping, path, value)
    if path[1:] and node.id == "mapping":
        return _placed(text, node, path[1:], value)
    start, end = key.start_mark.index, _end(text, node)
    after_colon, indent = text.index(":", key.end_mark.index) + 1, " " * key.start_mark.column
    if mapping.flow_style and value is None:
        return text[:start] + re.sub(r"^\s*,\s*", "", text[end:])
    if mapping.flow_style:
        return f"{text[:after_colon]} {yaml_value(_nested(path[1:], value))}{text[end:]}"
    stop = _next_line(text, end)
    comments = _comments(text, node, after_colon, stop)
    # The comment on the key's line stays there, and the others move above the entry.
    beside = ""
    if value is not None and comments and "\n" not in text[start : comments[0][0]]:
        at, comment = comments.pop(0)
        beside = text[len(text[:at].rstrip(" \t")) : at] + comment
    lines = [comment for _, comment in comments]
    if path[1:]:
        lines += [text[start:after_colon] + beside, *_lines(path[1:], value, depth=1)]
    elif value is not None:
        lines.append(f"{text[start:after_colon]} {yaml_value(value)}{beside}")
    entry = "".join(f"{indent}{line}\n" for line in lines)
    return text[: start - len(indent)] + entry + text[stop:]


def _with_new_entry(text: str, mapping: Any, path: Sequence[str], value: object) -> str:
    if mapping is None or mapping.id != "mapping":
        return text + "".join(f"{line}\n" for line in _lines(path, value))
    if mapping.flow_style:
        at, entry = mapping.start_mark.index + 1, yaml_value(_nested(path, value))[1:-1]
        return f"{text[:at]}{entry}{', ' * bool(mapping.value)}{text[at:]}"
    at = _next_line(text, _end(text, mapping))
    indent = " " * mapping.value[0][0].start_mark.column
    return text[:at] + "".join(f"{indent}{line}\n" for line in _lines(path, value)) + text[at:]


def _checked(text: str, edited: str, path: Sequence[str], value: object) -> str:
    expected = _changed(load_yaml(text), path, load_yaml(yaml_value(value)))
    if (load_yaml(edited) or {}) != expected:
        raise YamlError(_HARM)
    return edited


def _changed(document: Any, path: Sequence[str], value: Any) -> Any:
    if not path:
        return value
    if not isinstance(document, dict | None):
        raise YamlError("it is not a mapping")
    others = dict(document or {})
    inner = _changed(others.pop(path[0], None), path[1:], value)
    return others if inner is None else others | {path[0]: inner}


def _entry(mapping: Any, name: str) -> tuple[Any, Any]:
    """The nodes of its key and value. Of a repeated key, the last counts."""
    pairs = mapping.value if mapping is not None and mapping.id == "mapping" else []
    for key, node in reversed(pairs):
        if key.value == name:
            if node.start_mark.index < key.end_mark.index:
                raise YamlError(f"{name} is an alias of another value")
            return key, node
    return None, None


def _end(text: str, node: Any) -> int:
    """The parser ends a block at the next token, which lies behind any comments."""
    if node.id == "scalar" or node.flow_style:
        return len(text[: node.end_mark.index].rstrip(" \t\n"))
    last = node.value[-1] if node.id == "mapping" else node.value[-1:]
    return max(_end(text, part) for part in last)


def _comments(text: str, node: Any, start: int, end: int) -> list[tuple[int, str]]:
    """Each with its offset. A # within a scalar begins none."""
    found, pending, scalars = [], [node] if node else [], [(end, end)]
    while pending:
        if (node := pending.pop()).id == "scalar":
            first = node.start_mark.index
            # The line that opens a block scalar may hold a comment.
            first = _next_line(text, first) if node.style in ("|", ">") else first
            scalars.append((first, node.end_mark.index))
        else:
            is_mapping = node.id == "mapping"
            pending += [part for pair in node.value for part in pair] if is_mapping else node.value
    for first, last in sorted(scalars):
        found += [(c.start(), c[0]) for c in re.compile("#.*").finditer(text, start, first)]
        start = max(start, last)
    return found


def _next_line(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)


def _nested(path: Sequence[str], value: object) -> object:
    return {path[0]: _nested(path[1:], value)} if path else value


def _lines(path: Sequence[str], value: object, depth: int = 0) -> list[str]:
    lines = [f"{'  ' * level}{yaml_value(key)}:" for level, key in enumerate(path, depth)]
    return [*lines[:-1], f"{lines[-1]} {yaml_value(value)}"]

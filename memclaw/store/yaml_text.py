"""Reads, writes and edits YAML in which every scalar stays text: `no` is no boolean and `1.10`
no number. An edit leaves comments and every other character as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from memclaw.core.patterns import fixed

MAX_NESTING = 50
MAX_VALUES = 200_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN = r"\w[\w./+-]*+(?:[ :][\w./+-]++)*+"
_SCALAR = rf'(?:"((?:[^"\\]++|\\["\\])*+)"|({_PLAIN}))'
_FLAT_LINE = fixed(
    rf"(\w{{1,80}}): (?:\[({_PLAIN}(?:, {_PLAIN})*+)\]|(?:\{{(\w{{1,80}}): )?{_SCALAR}(?(3)\}}))"
)


class YamlError(Exception):
    def __init__(self, problem: str, line: int = 1) -> None:
        super().__init__(problem)
        self.line = line


class YamlLimitError(YamlError):
    """The text nests too deeply, or its aliases multiply into too many values."""


def load_yaml(text: str, load: Callable[..., Any] | None = None) -> Any:
    """Dicts, lists, strings and None. `load` stands in for `yaml.load`."""
    if (flat := load_flat(text)) is not None:
        return flat
    import yaml

    try:
        return (load or yaml.load)(text, Loader=_text_loader())
    except yaml.MarkedYAMLError as error:
        # For an unclosed quote or bracket the place to fix is where it opened.
        unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        raise YamlError(error.problem or "", mark.line + 1 if mark else 1) from error
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise YamlError(str(error.reason), line) from error


def root_node(text: str) -> Any:
    """The parser's tree, whose nodes know their places in the text. None without a value."""
    load_yaml(text)  # for its errors and limits
    return _text_loader()(text).root


def entries_of(text: str) -> list[tuple[tuple[str, ...], Any, int]]:
    """Every entry of every mapping, with its path of keys, its value and its line. Unlike in
    `load_yaml`, a repeated key and a second document hide nothing."""
    if load_flat(text) is not None and "{" not in text:
        lines = enumerate(text.removesuffix("\n").split("\n"), 1)
        return [((k,), v, at) for at, line in lines for k, v in (load_flat(line) or {}).items()]
    import yaml

    load_yaml(text)  # for its errors and limits
    loader = _text_loader()(text)

    def walk(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, int]]:
        for key, inner in node.value if node.id == "mapping" else ():
            if key.id == "scalar":
                yield (*path, key.value), loader.value_of(inner), key.start_mark.line + 1
                yield from walk(inner, (*path, key.value))

    try:
        return [entry for document in loader.documents for entry in walk(document, ())]
    except yaml.YAMLError as error:  # in a later document
        raise YamlError(str(error)) from error


def load_flat(text: str) -> dict[str, Any] | None:
    """Plain `key: value` lines, as most frontmatter is. PyYAML would double the cost of indexing
    such a file, and its import that of a hook. None leaves anything else to PyYAML."""
    fields: dict[str, Any] = {}
    for line in text.removesuffix("\n").split("\n", 100):
        if not (line.isprintable() and (found := _FLAT_LINE.fullmatch(line))):
            return None
        key, items, inner_key, quoted, plain = found.groups()
        values = items.split(", ") if items else [plain or "text"]
        if not _NULLS.isdisjoint((key, inner_key, *values)):
            return None
        if quoted and "\\" in quoted:  # these two escapes mean the same in JSON
            quoted = json.loads(f'"{quoted}"')
        value = values if items else plain or quoted
        fields[key] = {inner_key: value} if inner_key else value
    return fields


@cache
def _text_loader() -> Any:
    import yaml

    base: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

    class TextLoader(base):  # type: ignore[misc]
        def __init__(self, text: str) -> None:
            # The composer recurses, so the limits are checked before it runs.
            depth = 0
            for events, event in enumerate(yaml.parse(text, base)):
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                _check_limits(event, depth, events // 2)
            super().__init__(text)
            nodes = (self.get_node() for _ in iter(self.check_node, False))
            self._later = (node for node in nodes if not _is_null(node))
            self.root = next(self._later, None)
            self._values = 0

        def get_single_data(self) -> Any:
            return self.root and self._value(self.root, 1)

        @property
        def documents(self) -> list[Any]:
            return [self.root, *self._later] if self.root else []

        def value_of(self, node: Any) -> Any:
            return self._value(node, 1)

        def _value(self, node: Any, depth: int) -> Any:
            is_scalar = node.id == "scalar"
            self._values += 1 + is_scalar * len(node.value) // 100
            _check_limits(node, depth - is_scalar, self._values)
            if is_scalar:
                return None if _is_null(node) else node.value
            if node.id == "sequence":
                return [self._value(item, depth + 1) for item in node.value]
            pairs = ([self._value(part, depth + 1) for part in pair] for pair in node.value)
            mapping = {key: value for key, value in pairs if isinstance(key, str)}
            merged = mapping.pop("<<", None)
            return {**merged, **mapping} if isinstance(merged, dict) else mapping

    return TextLoader


def _is_null(node: Any) -> bool:
    return node.id == "scalar" and node.value in _NULLS and not node.style


def _check_limits(place: Any, depth: int, values: int) -> None:
    if depth > MAX_NESTING or values > MAX_VALUES:
        too_deep = f"nested more than {MAX_NESTING} levels deep"
        too_many = f"expands to more than {MAX_VALUES:,} values (an alias bomb?)"
        problem = too_deep if depth > MAX_NESTING else too_many
        raise YamlLimitError(problem, place.start_mark.line + 1)


def yaml_value(value: object) -> str:
    """One line that any YAML reader takes for this string, number, boolean, list or mapping."""
    if isinstance(value, Mapping):
        pairs = (f"{yaml_value(key)}: {yaml_value(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, str):
        return value if _is_plain(value) else _quoted(value)
    if isinstance(value, Sequence):
        return "[" + ", ".join(map(yaml_value, value)) + "]"
    return json.dumps(value)


def _is_plain(text: str) -> bool:
    if fixed(r"(?a)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ").fullmatch(text):
        try:
            return bool(datetime.fromisoformat(text))
        except ValueError:
            return False
    reserved = text.lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    return not reserved and bool(re.fullmatch(r"[^\W\d_](?:[\w./-]|[ :#](?<!: )(?<! #)\w)*", text))


def _quoted(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """Sets the value under these nested keys, or removes its entry when `value` is None.

    Raises YamlError when anything else would change.
    """
    if text and len(path) == 1 and load_flat(text) is not None:
        return _with_flat_value(text, path[0], value)
    text += "\n" * bool(text and not text.endswith("\n"))
    return _checked(text, _placed(text, root_node(text), path, value), path, value)


def with_added_items(text: str, key: str | Sequence[str], items: Sequence[object]) -> str:
    """Adds to the list under one key or nested ones, which has items already, in its own style."""
    path = [key] if isinstance(key, str) else key
    node, old = _list_at(text, path)
    end = _end(text, node.value[-1])
    if node.flow_style:
        edited = f"{text[:end]}, {yaml_value(items)[1:-1]}{text[end:]}"
    else:
        end, indent = _next_line(text, end), " " * node.start_mark.column
        lines = "".join(f"{indent}- {yaml_value(item)}\n" for item in items)
        edited = text[:end] + lines + text[end:]
    return _checked(text, edited, path, [*old, *items])


def without_item(text: str, path: Sequence[str], number: int) -> str:
    """Takes an item out of a list that has others too. The comments around and in it stay."""
    node, old = _list_at(text, path)
    item = node.value[number]
    start, end = item.start_mark.index, _end(text, item)
    if not node.flow_style:
        start = [*re.finditer(r"(?m)^ *-(?=\s)", text[:start])][-1].start()
        end, indent = _next_line(text, end), " " * node.start_mark.column
        kept = "".join(f"{indent}{comment}\n" for _, comment in _comments(text, item, start, end))
        edited = text[:start] + kept + text[end:]
    elif comma := re.match(r"\s*, *", text[end:]):
        edited = text[:start] + text[end + comma.end() :]
    else:
        edited = re.sub(r", *\Z", "", text[:start]) + text[end:]
    return _checked(text, edited, path, old[:number] + old[number + 1 :])


def _list_at(text: str, path: Sequence[str]) -> tuple[Any, list[Any]]:
    """Its node and its items."""
    node, value = root_node(text), load_yaml(text)
    for key in path:
        node, value = _entry(node, key)[1], value[key]
    if node is None:
        raise YamlError(f"{path[-1]} is merged in from elsewhere")
    return node, value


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
        raise YamlError("it cannot be changed without harm to the other lines")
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

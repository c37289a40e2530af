"""YAML in which every scalar stays text: `no` is no boolean and `1.10` no number."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

MAX_NESTING = 50
MAX_VALUES = 200_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN = r"\w[\w./+-]*+(?:[ :][\w./+-]++)*+"
_SCALAR = rf'(?:"([^"\\]*)"|({_PLAIN}))'
_FLAT_LINE = re.compile(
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
            self.root = next((node for node in nodes if not _is_null(node)), None)
            self._values = 0

        def get_single_data(self) -> Any:
            return self.root and self._value(self.root, 1)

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
    if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", text, re.ASCII):
        try:
            return bool(datetime.fromisoformat(text))
        except ValueError:
            return False
    reserved = text.lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    return not reserved and bool(re.fullmatch(r"[^\W\d_](?:[\w./-]|[ :#](?<!: )(?<! #)\w)*", text))


def _quoted(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)

"""YAML in which every scalar stays text: `no` is no boolean and `1.10` no number."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

MAX_NESTING = 50
MAX_VALUES = 200_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN = r"\w[\w./+-]*+(?:[ :][\w./+-]++)*+"
_FLAT_LINE = re.compile(rf'(\w{{1,80}}): (?:"([^"\\]*)"|\[({_PLAIN}(?:, {_PLAIN})*+)\]|({_PLAIN}))')


class YamlSyntaxError(Exception):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


class YamlLimitError(YamlSyntaxError):
    """The text nests too deeply, or its aliases multiply into too many values."""


def load_yaml(text: str) -> Any:
    """Dicts, lists, strings and None. Built from parser events, so limits apply as it reads."""
    if (flat := _load_flat(text)) is not None:
        return flat
    import yaml

    builder = _Builder()
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        # For an unclosed quote or bracket the place to fix is where it opened.
        unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        raise YamlSyntaxError(error.problem or "", mark.line + 1 if mark else 1) from error
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise YamlSyntaxError(str(error.reason), line) from error
    return builder.document


def _load_flat(text: str) -> dict[str, Any] | None:
    """Plain `key: value` lines, as most frontmatter is. PyYAML would double the cost of indexing
    such a file, and its import that of a hook. None leaves anything else to PyYAML."""
    fields: dict[str, Any] = {}
    for line in text.removesuffix("\n").split("\n", 100):
        if not (line.isprintable() and (found := _FLAT_LINE.fullmatch(line))):
            return None
        key, quoted, items, plain = found.groups()
        values = items.split(", ") if items else [plain or "text"]
        if key in _NULLS or not _NULLS.isdisjoint(values):
            return None
        fields[key] = values if items else plain or quoted
    return fields


class _Builder:
    def __init__(self) -> None:
        self.document: Any = None
        self._open: list[tuple[list[Any], str | None, int]] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def take(self, event: Any) -> None:
        kind = type(event).__name__
        if kind == "ScalarEvent":
            is_null = event.value in _NULLS and not event.style
            self._values += 1 + len(event.value) // 100
            self._add(None if is_null else event.value, event.anchor, 1 + len(event.value) // 100)
        elif kind in ("MappingStartEvent", "SequenceStartEvent"):
            self._open.append(([], event.anchor, self._values))
            self._values += 1
            if len(self._open) > MAX_NESTING:
                problem = f"nested more than {MAX_NESTING} levels deep"
                raise YamlLimitError(problem, event.start_mark.line + 1)
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            items, anchor, values_before = self._open.pop()
            value = _mapping(items) if kind == "MappingEndEvent" else items
            self._add(value, anchor, self._values - values_before)
        elif kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise YamlSyntaxError(f"*{event.anchor} names no anchor", event.start_mark.line + 1)
            value, size = self._anchors[event.anchor]
            self._values += size
            self._add(value, None, size)
        if self._values > MAX_VALUES:
            problem = f"expands to more than {MAX_VALUES:,} values (an alias bomb?)"
            raise YamlLimitError(problem, event.start_mark.line + 1)

    def _add(self, value: Any, anchor: str | None, size: int) -> None:
        if anchor:
            self._anchors[anchor] = (value, size)
        if self._open:
            self._open[-1][0].append(value)
        elif self.document is None:
            self.document = value


def _mapping(items: list[Any]) -> dict[str, Any]:
    pairs = zip(items[0::2], items[1::2], strict=True)
    mapping = {key: value for key, value in pairs if isinstance(key, str)}
    merged = mapping.pop("<<", None)
    return {**merged, **mapping} if isinstance(merged, dict) else mapping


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

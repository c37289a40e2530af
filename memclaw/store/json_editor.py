"""Rewrites only the changed parts of JSON or JSON5 text, so comments and layout survive."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from memclaw.core.records import NamedTuple

Parser = Callable[[str], Any]

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_STRING = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
_BLANK = re.compile(rf"(?:[\s\ufeff]+|{_COMMENT})*+", re.DOTALL)
_REST_OF_LINE = re.compile(rf"(?:[ \t]+|{_COMMENT})*+(?=\n)", re.DOTALL)
_SCALAR = re.compile(rf"{_STRING}|[^\s\ufeff,:\]}}/]+", re.DOTALL)
_BRACKET_OR_OPAQUE = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}]", re.DOTALL)


class _Member(NamedTuple):
    """The text of one member of an object or array. A comma goes between `gap` and `remark`."""

    lead: str
    label: str  # the key and its colon; empty in an array
    value: str
    gap: str = ""
    remark: str = ""


_ABSENT: Any = object()
# An existing member or the label for a new one, then its value before and after.
_Pair = tuple[_Member | None, str, Any, Any]


def rewrite_json(text: str, old: Any, new: Any, parse: Parser = json.loads) -> str:
    """`parse` reads `text` as `old`, and the result as `new`."""
    start = _skip_blank(text, 0)
    end = _end_of_value(text, start)
    indented = re.search(r"""^([ \t]+)["'\w$]""", text[start:end], re.MULTILINE)
    is_one_line = bool(old) and "\n" not in text[start:end]
    step = indented[1] if indented else "  "
    rewritten = _rewrite(text[start:end], old, new, None if is_one_line else "", step, parse)
    return text[:start] + rewritten + text[end:]


def member_spans(text: str) -> dict[str, tuple[int, int]]:
    """For each top-level key of a valid JSON object: where the key starts and its value ends."""
    spans, at = {}, _skip_blank(text, 0)
    members, _, _ = _split(text[at : _end_of_value(text, at)])
    for member in members:
        start = at + 1 + len(member.lead)  # after the brace or the comma
        end = start + len(member.label + member.value)
        spans[_key(member.label, json.loads)] = (start, end)
        at = end + len(member.gap + member.remark)
    return spans


def _rewrite(text: str, old: Any, new: Any, margin: str | None, step: str, parse: Parser) -> str:
    """`margin` is the indentation of the value's first line, or None to stay on one line."""
    if old == new:
        return text
    if type(old) is not type(new) or not isinstance(new, dict | list):
        return _render(new, margin, step)
    members, has_last_comma, tail = _split(text)
    if members:
        inner = _margin(members[-1].lead)
    else:
        inner = None if margin is None else margin + step
        if margin is not None and "\n" not in tail:
            tail = f"{tail.rstrip()}\n{margin}"
    pairs = (
        _pair_keys(members, old, new, parse)
        if isinstance(new, dict)
        else _pair_items(members, old, new)
    )
    kept: list[_Member] = []
    comments = ""  # those of removed members move on to what follows
    for member, label, before, after in pairs:
        if member is None:
            lead = f"\n{inner}" if inner is not None else " " if kept else ""
            member = _Member(lead, label, _render(after, inner, step))
        elif after is _ABSENT:
            if written := (member.lead + member.gap + member.remark).rstrip():
                comments += written + "\n"
            continue
        else:
            value = _rewrite(member.value, before, after, _margin(member.lead), step, parse)
            member = member._replace(value=value)
        kept.append(member._replace(lead=_after_comments(comments, member.lead)))
        comments = ""
    tail = _after_comments(comments, tail)
    return text[0] + _join(kept, has_last_comma, tail) + text[-1]


def _pair_keys(members: list[_Member], old: Any, new: Any, parse: Parser) -> Iterator[_Pair]:
    for member in members:
        key = _key(member.label, parse)
        if key in new and old[key] == new[key]:
            yield member, "", None, None
        else:
            # A repeated key has its own earlier value.
            yield member, "", parse(member.value), new.get(key, _ABSENT)
    for key in new:
        if key not in old:
            yield None, f"{_render(key, None, '')}: ", _ABSENT, new[key]


def _pair_items(members: list[_Member], old: Any, new: Any) -> Iterator[_Pair]:
    matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for was, now in zip_longest(range(old_start, old_end), range(new_start, new_end)):
            after = _ABSENT if now is None else new[now]
            yield (None, "", _ABSENT, after) if was is None else (members[was], "", old[was], after)


def _split(text: str) -> tuple[list[_Member], bool, str]:
    """A container's members, whether the last has a comma, and what precedes the bracket."""
    members, at, has_comma = [], 1, False
    while (start := _skip_blank(text, at)) < len(text) - 1:
        value_start = start
        if text[0] == "{":
            colon = _skip_blank(text, _end_of_value(text, start))
            value_start = _skip_blank(text, colon + 1)
        end = _end_of_value(text, value_start)
        comma = _skip_blank(text, end)
        has_comma = text[comma] == ","
        after = comma + 1 if has_comma else end
        remark = found[0] if (found := _REST_OF_LINE.match(text, after)) else ""
        gap = text[end:comma] if has_comma else ""
        label, value = text[start:value_start], text[value_start:end]
        members.append(_Member(text[at:start], label, value, gap, remark))
        at = after + len(remark)
    return members, has_comma, text[at:-1]


def _join(members: list[_Member], has_last_comma: bool, tail: str) -> str:
    if not members:
        return tail if tail.strip() else ""
    text = ""
    followers = [*(member.lead for member in members[1:]), tail]
    for number, (member, follower) in enumerate(zip(members, followers, strict=True), 1):
        comma = "," if has_last_comma or number < len(members) else ""
        text += member.lead + member.label + member.value + member.gap + comma + member.remark
        if "//" in member.remark and not follower.startswith("\n"):
            text += "\n"
    return text + tail


def _after_comments(comments: str, blank: str) -> str:
    return comments + blank.removeprefix("\n") if comments else blank


def _margin(lead: str) -> str | None:
    found = re.search(r"\n([ \t]*+)[^\n]*\Z", lead)
    return found[1] if found else None


def _render(value: Any, margin: str | None, step: str) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=None if margin is None else step)
    return text.replace("\n", f"\n{margin}")


def _skip_blank(text: str, at: int) -> int:
    found = _BLANK.match(text, at)
    return found.end() if found else at


def _end_of_value(text: str, start: int) -> int:
    if text[start] not in "{[" and (scalar := _SCALAR.match(text, start)):
        return scalar.end()
    depth = 0
    for token in _BRACKET_OR_OPAQUE.finditer(text, start):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 0:
            return token.end()
    raise ValueError("a bracket is not closed")


def _key(label: str, parse: Parser) -> str:
    key: str = next(iter(parse(f"{{{label}0}}")))
    return key

"""Reads the scope that a file states, so that no typo turns a scoped memory into a global one."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from memclaw.core.errors import FileError
from memclaw.core.scopes import GLOBAL, NAMED_KINDS, is_valid_scope, normal_scope
from memclaw.store.frontmatter import Frontmatter, plain_key, read_frontmatter

SCOPE_SEARCH_CHARS = 16_000
# No view has this scope, so only --all-scopes finds such a memory.
UNREADABLE = "unreadable"

_KEYS = ("scope", "scopes")
_KINDS = "|".join(NAMED_KINDS)
_RULE = r"[ \t]*+(?:[-‐-―−_=*+~;]{2,}+|[—–]|\.\.\.|[{}]|`{3,}+)[ \t]*+(?:ya?ml|toml|json)?[ \t]*+"
# What tools and people put above frontmatter.
_PREAMBLE = r"(?s)(?:\s+|<!--.*?-->|%%.*?%%|(?:#|//|%YAML)[^\n]*)*+"
_NAMED = rf"[\"'\[{{(*`\s-]{{0,40}}+((?:{_KINDS})[\"']?[ \t]*[:=/][^\n\"'#,\]}}]+)"
_KEY = r"(?im)(?:^[ \t>*#-]{0,40}+|[{,;][ \t]{0,8}|<!--[ ]?)[\"'*]{0,2}scopes?[\"'*]{0,2}"


def scope_in(text: str, frontmatter: Frontmatter) -> str:
    """Empty if it states none. A result that is no valid scope hides the memory."""
    stated = {scope for value in _values(frontmatter.fields) for scope in _scopes_of(value)}
    is_sound = bool(frontmatter.fields) and not frontmatter.warning
    head = text[: frontmatter.body_start] if is_sound else _head(text)
    # The parser's word is enough for a key that stands once, and that it has read.
    if not (is_sound and stated and head.lower().count("scope") == 1):
        stated |= _written_in(head, is_read=is_sound or bool(stated))
    # A tool may put its own frontmatter above the user's. Below memclaw's own, it is only text.
    if not stated and is_sound and "timestamp" not in frontmatter.fields:
        below = text[len(head) : len(head) + SCOPE_SEARCH_CHARS].lstrip()
        if below.startswith(("---\n", "+++\n")):
            stated = _written_in(_head(below), is_read=True)
    if len(stated) > 1:
        stated.discard(GLOBAL)
    return UNREADABLE if len(stated) > 1 else "".join(stated)


def scope_to_keep(text: str, public: str) -> str | None:
    """None, unless the scope's line was hidden or changed on the way to the public text."""
    scope = scope_of(text)
    if scope == scope_of(public):
        return None
    return scope if is_valid_scope(scope) else UNREADABLE


def scope_of(text: str) -> str:
    try:
        return scope_in(text, read_frontmatter(text, ""))
    except FileError:
        return scope_in(text, Frontmatter({}))


def _values(fields: dict[str, Any]) -> Iterator[Any]:
    for key, value in fields.items():
        if plain_key(key) in _KEYS:
            # Other tools list the permissions of a token under `scopes`.
            if plain_key(key) == "scope" or re.search(rf"\b(?:{_KINDS})\W", str(value).lower()):
                yield value
        elif plain_key(key) in ("metadata", "meta", "memclaw") and isinstance(value, dict):
            yield from _values(value)


def _scopes_of(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from (scope for item in value for scope in _scopes_of(item))
    elif isinstance(value, dict):
        for kind, name in value.items():
            yield normal_scope(f"{kind}:{name}") if isinstance(name, str) else UNREADABLE
    elif scope := normal_scope(str(value or "")):
        yield scope


def _head(text: str) -> str:
    """The top of a file as far as it was meant as frontmatter, though no parser takes it so."""
    top = text[:SCOPE_SEARCH_CHARS]
    if "scope" not in (top.lower() if top.isascii() else _plain(top).lower()):
        return text if len(text) > len(top) and _is_fenced(top) else ""
    top = _plain(top)
    start = _after_preamble(top)
    if opening := re.compile(rf"(?i)(?:.*\n\s*+)??{_RULE}(?:#.*)?\n").match(top, start):
        closing = re.compile(rf"(?m)^{_RULE}$").search(top, opening.end())
        return top[: closing.end()] if closing else top
    return top[:start] + top[start:].partition("\n\n")[0]


def _is_fenced(top: str) -> bool:
    """Whether frontmatter opens here and is not closed."""
    return bool(re.match(r"\s*(?:---|\+\+\+)\n", top)) and not re.search(rf"\S\n{_RULE}\n", top)


def _after_preamble(top: str) -> int:
    preamble = re.match(_PREAMBLE, top)
    return preamble.end() if preamble else 0


def _written_in(head: str, *, is_read: bool) -> set[str]:
    """Scopes by their look. Where nothing was read, a key with any other value is UNREADABLE."""
    head = _plain(head)
    if "scope" not in head.lower():
        return set()
    found = re.finditer(rf"{_KEY}[ \t]{{0,40}}(?:[:=;]{{1,2}}|[ \t]){_NAMED}", head)
    named = (re.sub(r"[\"']?\s*[:=/]", ":", one[1], count=1) for one in found)
    scopes = {normal_scope(name.strip().removesuffix("-->").strip("*` ")) for name in named}
    if scopes or is_read:
        return scopes
    # In prose, "Scope: the east wing" is a sentence.
    is_fenced = re.compile(rf"{_RULE}\n").match(head, _after_preamble(head))
    value = re.search(rf"{_KEY}(?<!scopes)[ \t]*[:=][\s\"']*+(?!global\b)\S", head)
    return (
        {UNREADABLE} if is_fenced and value and not is_fenced[0].startswith(("{", "`")) else set()
    )


def _plain(text: str) -> str:
    """As a keyboard for English would have typed it."""
    if text.isascii():
        return text
    text = re.sub("[\xad\u200b-\u200f\u2060\ufeff]", "", unicodedata.normalize("NFC", text))
    text = re.sub("[^\\S\n]", " ", re.sub("[“”„‘’]", '"', text))
    return re.sub("[\uff01-\uff5e]", lambda wide: chr(ord(wide[0]) - 0xFEE0), text)

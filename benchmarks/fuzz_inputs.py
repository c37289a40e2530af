"""Makes the fuzzer's inputs from samples, and from the strings in a parser's own source."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

REPOSITORY = Path(__file__).parent.parent

# Where a check puts a secret or a private span, and the word in that span.
PLANT, MARKER = "¤", "quokkaberry"

_SIGNS = (
    *"\n\n\n   \t\r\0\\\"'`*_-#:;,.!?=|/@&%$<>()[]{}~+0aA", "\n\n", ": ", ". ", "- ", "\n- ",
    "\n  ", "\ufeff", "\xa0", "\x85", "\x0c", "\x1c", "\u2028", "\u0301", "\u200d", "\ud83d",
    "İ", "ß", "ſ", "ﬃ", "²", "٣", "①", "語", "。", "😀", "“", "”", "’", "1", "31", "2026",
    "9999", "0000", "1e999",
    "<private>", "</private>", "<!--", "-->", "```", "\n```\n", "---\n", *PLANT * 4,
)  # fmt: skip
_VALUES: tuple[Any, ...] = (
    None, True, False, 0, -1, 1.5, 1e11, 1e308, 10**400, float("nan"), "", " ", "\ud83d", "\0", [],
    {}, [[]], [None], [{}], {"": {}}, "0001-01-01T00:00:00+23:59", "2999-12-31T23:59:59-23:59",
)  # fmt: skip


class Target(NamedTuple):
    """`check` raises if a property fails. `sources` are patterns of files under memclaw/."""

    check: Callable[[str], None]
    samples: Callable[[], list[str]]
    sources: tuple[str, ...]
    is_json: bool = False


@cache
def tokens_of(sources: tuple[str, ...]) -> list[str]:
    """Short strings, the literal parts of patterns, and the phrases of word lists."""
    found = set(_SIGNS)
    for path in (path for source in sources for path in REPOSITORY.glob(f"memclaw/{source}")):
        source = path.read_text("utf-8")
        if path.suffix != ".py":
            found.update(map(str.strip, re.split(r"[,|\n]|  ", source)))
            continue
        nodes = list(ast.walk(ast.parse(source)))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                text = node.value if isinstance(node.value, str) else ""
                found.update(re.split(r"\(\?P<\w+>|\(\?[a-z<]*[:=!]?|\\[a-zA-Z]|[\\|()?*+]", text))
                found.add(text)
    return sorted(token for token in found if 0 < len(token) <= 40)


def _token(target: Target, chance: Random) -> str:
    if chance.random() < 0.5:
        return chance.choice(_SIGNS)
    return chance.choice(tokens_of(target.sources)) + " " * (chance.random() < 0.4)


def _place(text: str, chance: Random) -> int:
    """Mostly where a word or a line begins."""
    at = chance.randint(0, len(text))
    return text.rfind(mark, 0, at) + 1 if (mark := chance.choice(("", " ", "\n"))) else at


def _mutated(text: str, target: Target, samples: list[str], chance: Random) -> str:
    start = _place(text, chance)
    end = start + chance.choice((0, 0, 0, 1, 2, 5, 20, len(text)))
    kind = chance.random()
    if kind < 0.65:
        new = "".join(_token(target, chance) for _ in range(chance.choice((1, 1, 2, 4))))
    elif kind < 0.8:
        other = chance.choice(samples)
        new = other[_place(other, chance) :][: chance.choice((5, 20, 80))]
    elif kind < 0.85:
        new = _token(target, chance) * chance.choice((3, 10, 100, 500))
    elif kind < 0.92:
        # The same length keeps the offsets within a binary file.
        new, end = chr(chance.choice((0, 255, chance.randrange(256)))), start + 1
    else:
        new = ""
    return text[:start] + new + text[end:]


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each container within a JSON value, with each of its keys or positions."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def _mutated_json(text: str, target: Target, chance: Random) -> str:
    slots = list(_slots(root := json.loads(text)))
    if not slots:
        return text
    (parent, key), (other, other_key) = chance.choice(slots), chance.choice(slots)
    kind = chance.random()
    if kind < 0.1:
        del parent[key]
        return json.dumps(root)
    if kind < 0.4 and isinstance(parent[key], str):
        value = _mutated(parent[key], target, [text], chance)
    else:
        token = chance.choice(tokens_of(target.sources))
        value = chance.choice((other[other_key], token, *chance.sample(_VALUES, 2)))
    if kind > 0.8 and isinstance(parent, dict):
        key = chance.choice(tokens_of(target.sources))
    parent[key] = json.loads(json.dumps(value))
    return json.dumps(root)


def mutants(target: Target, chance: Random) -> Iterator[str]:
    """Without end, and the same for the same seed and source."""
    samples = target.samples()
    while True:
        text, keeps_json = chance.choice(samples), target.is_json and chance.random() < 0.85
        for _ in range(chance.choice((1, 2, 3, 5, 10))):
            if keeps_json:
                text = _mutated_json(text, target, chance)
            else:
                text = _mutated(text, target, samples, chance)
        yield text


def repeats(target: Target, chance: Random) -> Iterator[tuple[str, str, str]]:
    """What stands before, what is to be repeated, and what follows."""
    samples = target.samples()
    while True:
        text = chance.choice(samples)
        at = _place(text, chance)
        unit = "".join(_token(target, chance) for _ in range(chance.choice((1, 1, 2, 2, 3))))
        opener = _token(target, chance) * (chance.random() < 0.3)
        if target.is_json:
            at = chance.choice([found.end() for found in re.finditer(r': \[?"', text)])
            unit, opener = json.dumps(unit)[1:-1], json.dumps(opener)[1:-1]
        elif chance.random() < 0.3:
            unit = text[at : at + chance.choice((3, 10, 40, 200))] or unit
        is_cut = not target.is_json and chance.random() < 0.3
        yield text[:at] + opener, unit, "x" if is_cut else text[at:]

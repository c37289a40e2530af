"""Fixed regular expressions, whose compiled form one process can hand on to the next.

Compiling the word lists of a language takes longer than searching does, and `re` has no public
way to save the result. So its program is taken from `re`'s compiler, and kept only if the pattern
made from it equals that of `re.compile`. A Python that does it otherwise is merely slower.
"""

from __future__ import annotations

import _sre  # type: ignore[import-not-found]
import marshal
import re
import sys
import zlib
from contextlib import suppress
from functools import cache
from typing import Any, cast

_restored: dict[str, bytes] = {}
_compiled: list[str] = []


@cache
def fixed(pattern: str) -> re.Pattern[str]:
    """Compiled when one of its methods is first used. It may be written to a file, so it must
    never hold a user's words."""
    return cast("re.Pattern[str]", _Deferred(pattern))


class _Deferred:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, member := getattr(_compile(self.pattern), name))
        return member


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    if pattern in _restored:
        return _from_program(pattern, _restored[pattern])
    _compiled.append(pattern)
    return re.compile(pattern)


def restore_programs(data: bytes) -> None:
    """Passes over data that is damaged, or from another Python."""
    if data[:4] == _seal(data[4:]):
        _restored.update(marshal.loads(data[4:]))


def programs_to_save() -> bytes | None:
    """None if nothing is new."""
    new = {}
    for pattern in set(_compiled).difference(_restored):
        with suppress(AttributeError, TypeError, ValueError, RuntimeError):
            if _from_program(pattern, program := _program_of(pattern)) == _compile(pattern):
                new[pattern] = program
    if not new:
        return None
    data = marshal.dumps(_restored | new)
    return _seal(data) + data


def _seal(data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(sys.version.encode())).to_bytes(4)


def _program_of(pattern: str) -> bytes:
    internals: Any = re
    parsed, compiled = internals._parser.parse(pattern), _compile(pattern)
    code = list(map(int, internals._compiler._code(parsed, 0)))
    numbers = dict(compiled.groupindex)
    name_of = {number: name for name, number in numbers.items()}
    names = tuple(map(name_of.get, range(compiled.groups + 1)))
    return marshal.dumps((int(compiled.flags), code, compiled.groups, numbers, names))


def _from_program(pattern: str, program: bytes) -> re.Pattern[str]:
    compiled: re.Pattern[str] = _sre.compile(pattern, *marshal.loads(program))
    return compiled

"""Work that pauses between its steps, so that each step can be taken for many files in a row."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import TypeVar

_Result = TypeVar("_Result")
Steps = Generator[None, None, _Result]


def finished(work: Generator[object, None, _Result]) -> _Result:
    return side_by_side([work])[0]


def side_by_side(works: Sequence[Generator[object, None, _Result]]) -> list[_Result]:
    """Their results, in the same order."""
    results: dict[int, _Result] = {}
    while len(results) < len(works):
        for at, work in enumerate(works):
            if at not in results:
                try:
                    next(work)
                except StopIteration as end:
                    results[at] = end.value
    return [results[at] for at in range(len(works))]

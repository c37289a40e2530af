"""Splits a long list into numbered pages."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeVar

from fastapi import Query

PageNumber = Annotated[int, Query(ge=1, le=10**5)]
_Row = TypeVar("_Row")


class Pager(NamedTuple):
    number: int
    total: int
    size: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def numbers(self) -> list[int]:
        """The pages to link to: both ends, and the neighbours."""
        near = {1, self.number - 1, self.number, self.number + 1, self.last}
        return sorted(number for number in near if 1 <= number <= self.last)

    def of(self, rows: Sequence[_Row]) -> Sequence[_Row]:
        return rows[(self.number - 1) * self.size : self.number * self.size]

"""The geometry of a small bar chart, in percent, so that it fits any width without a script."""

from collections.abc import Sequence
from typing import NamedTuple

# Of a bar's slot, the share that stays empty.
_GAP = 0.2
# A day with anything at all stays visible beside a busy one.
_LOWEST = 2.0


class Bar(NamedTuple):
    """The part is drawn over the foot of the whole."""

    left: float
    width: float
    whole: float
    part: float


class Chart(NamedTuple):
    # The value at the top of the scale: a round number.
    top: int
    bars: list[Bar]

    @classmethod
    def of(cls, wholes_and_parts: Sequence[tuple[int, int]]) -> "Chart":
        top = _round_above(max(whole for whole, _ in wholes_and_parts))
        slot = 100 / len(wholes_and_parts)

        def height(value: int) -> float:
            return round(max(_LOWEST, 100 * value / top), 2) if value > 0 else 0

        bars = [
            Bar(round((at + _GAP / 2) * slot, 2), round(slot * (1 - _GAP), 2), *map(height, pair))
            for at, pair in enumerate(wholes_and_parts)
        ]
        return cls(top, bars)


def _round_above(value: int) -> int:
    power: int = 10 ** (len(str(max(1, value))) - 1)
    tops = (tenths * power // 10 for tenths in (10, 15, 20, 30, 40, 50, 60, 80, 100))
    return next(top for top in tops if top >= value)

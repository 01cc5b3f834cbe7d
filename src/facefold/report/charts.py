"""The geometry of a small plot. `templates/charts.html` draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Unit = Literal["share", "whole", "number", "log"]


class Point(NamedTuple):
    x: float
    y: float
    note: str = ""  # Shown under the pointer.
    whisker: tuple[float, float] | None = None


class Series(NamedTuple):
    name: str  # For the legend; may be empty.
    points: Sequence[Point]
    style: Literal["line", "steps", "dots", "path", "guide"] = "line"


@dataclass(frozen=True)
class Axis:
    title: str
    unit: Unit
    low: float
    high: float
    labelled: bool = True

    @classmethod
    def around(cls, title: str, unit: Unit, values: Sequence[float]) -> "Axis":
        """The shortest axis between round numbers that holds `values`."""
        low, high = min(values), max(values)
        if unit == "whole":
            return cls(title, unit, low, max(high, low + 1))
        if unit == "log":
            first = math.floor(math.log10(low))
            last = max(math.ceil(math.log10(high)), first + 1)
            return cls(title, unit, 10.0**first, 10.0**last)
        if low == high:
            low, high = (low - 0.1, high) if low > 0.1 else (low, high + 0.1)
        step = _round_step(high - low)
        return cls(title, unit, math.floor(low / step) * step, math.ceil(high / step) * step)

    def place(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        if self.unit == "log":
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if not self.labelled:
            return []
        if self.unit == "log":
            first, last = (round(math.log10(end)) for end in (self.low, self.high))
            powers = range(first, last + 1, 1 + (last - first) // 7)
            return [(10.0**power, f"1e{power}") for power in powers]
        step = max(_round_step(self.high - self.low), self.unit == "whole")
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        values = [number * step for number in range(first, last + 1)]
        return [(v, f"{100 * v:g}%" if self.unit == "share" else f"{v:g}") for v in values]


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    @classmethod
    def fitted(
        cls, title: str, x: tuple[str, Unit], y: tuple[str, Unit], series: Sequence[Series]
    ) -> "Chart":
        xs, ys, *_ = zip(*(point for own in series for point in own.points), strict=True)
        return cls(title, Axis.around(*x, xs), Axis.around(*y, ys), series)


def _round_step(length: float) -> float:
    """1, 2 or 5 times a power of ten, that cuts `length` into at most six parts."""
    power = 10.0 ** math.floor(math.log10(length / 6))
    return next(step * power for step in (1, 2, 5, 10) if length / (step * power) <= 6 + 1e-9)

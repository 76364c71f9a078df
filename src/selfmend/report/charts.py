"""The geometry of charts.

Positions along an axis are percentages and the rest are pixels, so a chart fills any width while its
text keeps its size.
"""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from selfmend.report.content import LineChart, RateChart
from selfmend.report.text import Figure, figure

_LABEL_CHARACTERS = 44  # what fits across a phone
_LABEL_HEIGHT = 17
_MARK_HEIGHT = 17
_GROUP_GAP = 12


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Mark:
    series: str
    y: int
    at: float | None
    low: float | None
    high: float | None
    figure: Figure


@dataclass(frozen=True)
class Group:
    name: str
    label: Sequence[tuple[int, str]]  # each line with its y
    top: int
    bottom: int
    marks: Sequence[Mark]


@dataclass(frozen=True)
class RatePlot:
    title: str
    series: Sequence[str]
    groups: Sequence[Group]
    ticks: Sequence[Tick]
    height: int


@dataclass(frozen=True)
class Point:
    series: str
    x: float
    y: float
    low: float
    high: float
    reading: str


@dataclass(frozen=True)
class LinePlot:
    title: str
    series: Sequence[str]
    x_label: str
    y_label: str
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    lines: Sequence[Sequence[tuple[float, float]]]  # one for each of the first series
    points: Sequence[Point]  # and one for each of the rest


def lay_out(chart: RateChart | LineChart) -> RatePlot | LinePlot:
    return _rate_plot(chart) if isinstance(chart, RateChart) else _line_plot(chart)


def _rate_plot(chart: RateChart) -> RatePlot:
    series = list(dict.fromkeys(name for rates in chart.groups.values() for name in rates))
    groups = []
    y = 0
    for name, rates in chart.groups.items():
        lines = textwrap.wrap(name, _LABEL_CHARACTERS)
        label = [(y + _LABEL_HEIGHT * index + 12, line) for index, line in enumerate(lines)]
        top = y + _LABEL_HEIGHT * len(lines) + 2
        marks = []
        for index, member in enumerate(sorted(rates, key=series.index)):
            rate = rates[member]
            at, low, high = map(_rate_position, (rate.value, rate.low, rate.high))
            marks.append(Mark(member, top + _MARK_HEIGHT * index + 10, at, low, high, figure(rate)))
        bottom = top + _MARK_HEIGHT * len(marks) + 3
        groups.append(Group(name, label, top, bottom, marks))
        y = bottom + _GROUP_GAP
    ticks = [Tick(percent, f"{percent / 100:g}") for percent in range(0, 101, 25)]
    return RatePlot(chart.title, series, groups, ticks, y)


def _rate_position(rate: float | None) -> float | None:
    if rate is None or not math.isfinite(rate):
        return None
    return round(100 * min(1, max(0, rate)), 2)


def _line_plot(chart: LineChart) -> LinePlot:
    # A loss that diverged is NaN or infinite, and has no place on an axis.
    lines = [[(x, y) for x, y in line if math.isfinite(x + y)] for line in chart.lines.values()]
    bars = {
        name: (x, [y.value if bound is None else bound for bound in (y.value, y.low, y.high)], figure(y))
        for name, (x, y) in chart.points.items()
        if y.value is not None
    }
    across = _Axis([x for line in lines for x, _ in line] + [x for x, _, _ in bars.values()])
    up = _Axis([y for line in lines for _, y in line] + [y for _, ys, _ in bars.values() for y in ys])
    placed = [[(across.place(x), up.place(y)) for x, y in line] for line in lines]
    points = []
    for name, (x, ys, shown) in bars.items():
        y, low, high = map(up.place, ys)
        points.append(
            Point(name, across.place(x), y, low, high, f"{shown.value} ({shown.interval}) at {x:,.0f}")
        )
    series = [*chart.lines, *bars]
    return LinePlot(
        chart.title, series, chart.x_label, chart.y_label, across.ticks(), up.ticks(), placed, points
    )


class _Axis:
    """A range that holds the values, widened to round numbers."""

    def __init__(self, values: Sequence[float]) -> None:
        low, high = min(values, default=0), max(values, default=1)
        if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-9):
            margin = max(1, abs(low) / 10)
            low, high = low - margin, high + margin
        rough = (high - low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        self._step = next((power * factor for factor in (1, 2, 5) if power * factor >= rough), power * 10)
        self._first, self._last = math.floor(low / self._step), math.ceil(high / self._step)

    def place(self, value: float) -> float:
        return round(100 * (value / self._step - self._first) / (self._last - self._first), 2)

    def ticks(self) -> list[Tick]:
        values = [index * self._step for index in range(self._first, self._last + 1)]
        unit, suffix = (1e6, "M") if self._step >= 5e5 else (1e3, "k") if self._step >= 1e3 else (1, "")
        return [Tick(self.place(value), f"{value / unit:g}{suffix}" if value else "0") for value in values]

"""Three kinds of plot, each drawn from a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from facefold.report.drawing import GUIDE, LETTER, LINE, Plot, Room, line_count, longest, wrapped
from facefold.report.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scale = Literal["share", "whole", "number", "log"]

_INK = "#14688c"
_COLOURS = (_INK, "#c2700f", "#8a5aa8", "#3f8f5f", "#b8455b", "#5d6670", "#2aa6b8", "#8c6d31")
_MARKERS = "osD^vP<X"


@dataclass(frozen=True, kw_only=True)
class Dots(Plot):
    """A share for each row, on a scale from 0 to 100%. `low` and `high` columns give intervals."""

    row: str
    value: str
    series: str | None = None
    colours: Mapping[str, str] = field(default_factory=dict)  # By series, in the legend's order.
    guide: tuple[str, float] | None = None

    def _draw(self, axes: "Axes") -> Room:
        rows = pd.Index(self.data[self.row].unique())
        colours = self.colours or {"": _INK}
        # The dots of one row share its height.
        row = self.data.groupby(self.row)[self.row]
        sizes = row.transform("size")
        heights = rows.get_indexer(self.data[self.row]) + 0.8 * (
            (row.cumcount() + 0.5) / sizes - 0.5
        )
        for name, marker in zip(colours, cycle(_MARKERS)):
            own = self.data[self.data[self.series] == name] if self.series else self.data
            y = heights[own.index]
            if "low" in own:
                axes.hlines(y, own["low"], own["high"], colours[name], linewidth=1.6, alpha=0.45)
            axes.plot(own[self.value], y, marker, c=colours[name], ms=4, label=name, clip_on=False)
        if self.series:
            axes.hlines(np.arange(len(rows) - 1) + 0.5, 0, 1, GUIDE, linewidth=0.3)
        if self.guide:
            axes.axvline(self.guide[1], c=GUIDE, ls="--", lw=1, label=self.guide[0])
        names = [wrapped(name, 26) for name in rows]
        axes.set_yticks(range(len(rows)), names)
        axes.tick_params("y", length=0)
        axes.set(xlabel=self.value, xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1])
        axes.grid(axis="x")
        _scale(axes, "x", "share")
        step = max(LINE * max(map(line_count, names)), 0.11 * sizes.max() + 0.04)
        step += 0.08 if len(rows) <= 12 else 0
        left = 0.15 + LETTER * longest(names)
        return Room(left, 0.25, 0.45, 2.6 if self.series else 1.8, step * len(rows))


@dataclass(frozen=True, kw_only=True)
class Lines(Plot):
    """Column `y` against column `x`. `low` and `high` columns give intervals."""

    x: tuple[str, Scale]
    y: tuple[str, Scale]
    series: str | None = None
    style: Literal["line", "steps", "path", "cloud"] = "line"  # A path has line and markers.
    guide: tuple[str, float, float] | None = None  # A dashed line, by its heights at both ends.
    whole_range: str = ""  # The axes that run from 0 to 100%.

    def _draw(self, axes: "Axes") -> Room:
        x, y = self.x[0], self.y[0]
        parts = self.data.groupby(self.series, sort=False) if self.series else [("", self.data)]
        for number, ((name, own), colour) in enumerate(zip(parts, cycle(_COLOURS))):
            label = f" {name}" if name else ""  # A legend skips labels that start with "_".
            (line,) = axes.plot(own[x], own[y], c=colour, ms=3.5, label=label)
            if self.style == "steps":  # Samplers share their first trials; none may hide another.
                line.set(drawstyle="steps-post", linewidth=max(3.6 - 1.3 * number, 1))
            if self.style == "path" or len(own) == 1:
                line.set(marker=_MARKERS[number % len(_MARKERS)], linewidth=1.2, clip_on=False)
            if self.style == "cloud":
                line.set(marker="o", linestyle="", markeredgewidth=0, alpha=0.5, clip_on=False)
            if "low" in own:
                axes.vlines(own[x], own["low"], own["high"], colour, alpha=0.35)
        if self.guide:
            label, *heights = self.guide
            axes.plot([0, 1], heights, "--", c=GUIDE, lw=1, label=label, transform=axes.transAxes)
        axes.set(xlabel=printable(x), ylabel=printable(y))
        axes.set(**{f"{axis}lim": (0, 1) for axis in self.whole_range})
        axes.grid(axis="y")
        _scale(axes, "y", self.y[1])
        if pd.api.types.is_numeric_dtype(self.data[x]):
            _scale(axes, "x", self.x[1])
        return Room(left=0.7, right=0.25, bottom=0.45, width=2, height=1.9)


@dataclass(frozen=True, kw_only=True)
class Heatmap(Plot):
    """`data` has a row a cell: its `down` and `across` names, its `value` and its `text`."""

    down: str
    across: str
    value: str  # A share, which gives the shade.
    text: str

    def _draw(self, axes: "Axes") -> Room:
        from matplotlib import colormaps

        rows, columns = (self.data[name].unique() for name in (self.down, self.across))
        shares = self.data[self.value].to_numpy(float).reshape(len(rows), len(columns))
        edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
        mesh = axes.pcolormesh(
            *edges, shares, cmap=colormaps["Blues"].resampled(10), vmin=0, vmax=1
        )
        texts = self.data[self.text].map(lambda text: str(text or ""))
        for (row, column), text in zip(np.ndindex(shares.shape), texts, strict=True):
            if text:
                ink = "white" if shares[row, column] >= 0.6 else "black"
                axes.text(column, row, text, c=ink, size=7, ha="center", va="center")
        down, across = ([wrapped(name, 18) for name in names] for names in (rows, columns))
        axes.set_yticks(range(len(down)), down)
        axes.set_xticks(range(len(across)), across, rotation=40, ha="right", rotation_mode="anchor")
        axes.set(xlabel=self.across, ylabel=self.down, ylim=(len(rows) - 0.5, -0.5))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        cell = max(2.1 / len(columns), LETTER * (longest(texts) + 0.5), 0.25)
        bar = axes.inset_axes((1 + 0.1 / (cell * len(columns)), 0, 0.1 / (cell * len(columns)), 1))
        axes.figure.colorbar(mesh, bar, label=self.value, ticks=[0, 0.5, 1], format="{x:.0%}")
        left, bottom = 0.35 + LETTER * longest(down), 0.4 + 0.65 * LETTER * longest(across)
        return Room(left, 0.85, bottom, cell * len(columns), min(cell, 0.7) * len(rows))


def _scale(axes: "Axes", axis: Literal["x", "y"], scale: Scale) -> None:
    from matplotlib import ticker

    own = axes.xaxis if axis == "x" else axes.yaxis
    if scale == "log":
        axes.set(**{f"{axis}scale": "log"})
        own.set_minor_locator(ticker.NullLocator())
        low, high = own.get_view_interval()
        steps = [1] if high > 100 * low else [1, 2, 5]
        own.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    elif scale == "whole":
        own.set_major_locator(ticker.MaxNLocator(6, integer=True))
    own.set_major_formatter(lambda v, _: f"{100 * v:.4g}%" if scale == "share" else f"{v:g}")

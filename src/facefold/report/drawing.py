"""What every plot shares: its style, frame and file. Matplotlib loads only when one is drawn."""

import functools
import math
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from io import StringIO
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from facefold import cache
from facefold.files import write_text
from facefold.report.wording import printable
from facefold.sources import code_digest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Sizes are in inches. Margins are worked out here, as a layout engine doubles the time to draw.
_WIDTH, LETTER, LINE = 3.9, 0.068, 0.145
GUIDE = "#8b939b"
_STYLE = {
    "font.size": 8,
    "text.parse_math": False,  # A label may hold dollar signs.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GUIDE,
    "grid.color": "#e4e5e2",
    "svg.fonttype": "none",
    "svg.hashsalt": "facefold",  # Or each file would get other ids.
}


class Room(NamedTuple):
    """Three margins, and the least size of the axes."""

    left: float
    right: float
    bottom: float
    width: float
    height: float


@dataclass(frozen=True, kw_only=True)
class Plot:
    name: str
    title: str
    about: str  # The data set and method, under the title.
    data: pd.DataFrame

    def figure(self) -> "Figure":
        """To be edited: its margins follow whatever is changed."""
        with _style():
            figure = self._figure()
        figure.set_layout_engine("constrained")
        return figure

    def svg(self) -> str:
        """Kept in the cache, so that a plot is drawn once for MLflow and for every later report."""
        shown = repr(replace(self, name="", data=pd.DataFrame())), self.data.to_csv()
        code = code_digest(type(self).__module__), _matplotlib()
        try:
            path = cache.entry("figures", code, shown) / "plot.svg"
        except OSError:  # A folder that cannot be written to.
            return self._svg()
        if path.is_file():
            return path.read_text("utf-8")
        svg = self._svg()
        with suppress(OSError):
            write_text(path, svg)
        return svg

    def _svg(self) -> str:
        file = StringIO()
        with _style(), warnings.catch_warnings():
            # The viewer draws the text, so a letter that Matplotlib's font lacks does no harm.
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")
            nothing = dict.fromkeys(["Date", "Creator", "Format", "Type"])
            self._figure().savefig(file, format="svg", metadata=nothing)
        return re.sub(r"\s*\n\s*", " ", file.getvalue()).strip()

    def _figure(self) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure()
        axes = figure.subplots()
        left, right, bottom, width, height = self._draw(axes)
        across = max(left + width + right, _WIDTH)
        letters = int(across / LETTER)
        bottom += _legend(figure, axes, letters)
        heading = f"{wrapped(self.title, letters)}\n{wrapped(self.about, letters - 2)}"
        top = 0.2 + LINE * line_count(heading)
        down = bottom + height + top
        figure.set_size_inches(across, down)
        figure.suptitle(heading, x=0.01, ha="left", size=8)
        figure.subplots_adjust(left / across, bottom / down, 1 - right / across, 1 - top / down)
        return figure

    def _draw(self, axes: "Axes") -> Room:
        raise NotImplementedError


@contextmanager
def _style() -> Iterator[None]:
    """Ours alone, whatever a user's matplotlibrc or notebook has set, and only for a while."""
    from matplotlib import style

    with style.context(["default", _STYLE]):
        yield


@functools.cache
def _matplotlib() -> str:
    return version("matplotlib")


def _legend(figure: "Figure", axes: "Axes", letters: int) -> float:
    """Puts it below the axes, on lines of so many `letters`, and returns its height."""
    handles, labels = axes.get_legend_handles_labels()
    if not handles:
        return 0
    labels = [wrapped(label, letters - 8) for label in labels]
    columns = max(1, letters // (longest(labels) + 7))
    figure.legend(handles, labels, loc="outside lower left", ncols=columns, frameon=False)
    return 0.1 + 1.2 * LINE * max(map(line_count, labels)) * math.ceil(len(labels) / columns)


def wrapped(text: object, width: int) -> str:
    return textwrap.fill(printable(str(text)), width)


def line_count(text: str) -> int:
    return text.count("\n") + 1


def longest(texts: Iterable[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))

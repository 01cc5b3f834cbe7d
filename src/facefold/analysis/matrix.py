"""One method's results across data sets, with the training set down and the test set across."""

from collections.abc import Sequence
from typing import NamedTuple

from facefold.analysis.comparison import grouped, is_ranked
from facefold.analysis.grouping import DatasetResults, identity
from facefold.analysis.statistics import Estimate
from facefold.records.record import Record


class Cell(NamedTuple):
    results: DatasetResults
    record: Record

    @property
    def name(self) -> str:
        return self.results.name(self.record)

    @property
    def score(self) -> Estimate:
        return self.results.score(self.record)

    @property
    def place(self) -> tuple[tuple[str, str], tuple[str, str]]:
        """Its training set and its test set."""
        run = self.record.run
        return identity(run["dataset"]), identity(run["test_dataset"] or run["dataset"])

    @property
    def classes(self) -> int:
        """Two sets are scored on the labels that they share, so each cell may have its own."""
        return self.record.answers["label"].nunique()


class Matrix(NamedTuple):
    """One method, trained on each data set (down) and tested on each (across)."""

    method: str
    names: list[str]
    cells: list[list[Cell | None]]  # On the diagonal, the strictest result within the set.
    metric_title: str
    synthetic: bool

    @property
    def marked_method(self) -> str:
        return f"{self.method} (synthetic)" if self.synthetic else self.method


def matrices(datasets: Sequence[DatasetResults]) -> list[Matrix]:
    """One for each method that was trained on one set and tested on another, twice or more."""
    cells = [Cell(own, record) for own in datasets for record in own.records if is_ranked(record)]
    cells = [cell for cell in cells if not cell.record.run["more_datasets"]]
    within = [cell for cell in cells if not cell.record.run["test_dataset"]]
    across = [cell for cell in cells if cell.record.run["test_dataset"]]
    found = []
    for crossed in grouped(sorted(across, key=lambda cell: cell.name), lambda cell: cell.name):
        places = {cell.place: cell for cell in reversed(crossed)}
        if len(places) < 2:
            continue
        sets = sorted({data for place in places for data in place})
        places |= {cell.place: cell for cell in reversed(_same_method(within, crossed))}
        rows = [[places.get((train, test)) for test in sets] for train in sets]
        names = [name for name, _ in sets]
        if len(set(names)) < len(names):
            names = [f"{name} ({digest[:6]})" for name, digest in sets]
        synthetic = any(cell.results.synthetic for cell in crossed)
        found.append(Matrix(crossed[0].name, names, rows, datasets[0].metric_title, synthetic))
    return found


def _same_method(cells: Sequence[Cell], models: Sequence[Cell]) -> list[Cell]:
    """Those of `cells` with the method of `models`, and first those with their seeds too.

    A name alone cannot tell, as it gains whatever sets it apart within one data set.
    """
    methods = [(cell.record.run["label"], cell.record.run["settings"]) for cell in models]
    alike = [
        cell
        for cell in cells
        if cell.name == models[0].name
        or (cell.record.run["label"], cell.record.run["settings"]) in methods
    ]
    return sorted(alike, key=lambda cell: cell.record.run["seeds"] != models[0].record.run["seeds"])

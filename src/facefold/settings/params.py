"""`params.yaml`: the data sets and experiments of a workspace."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from facefold.devices import device_choice
from facefold.errors import UserError, suggest
from facefold.settings.migration import without_features
from facefold.settings.preparation import Preparation
from facefold.settings.schema import Settings, dotted, load_yaml

# Names become folders and parts of stage commands, so they hold nothing that a shell would read.
NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]*$"
Name = Annotated[str, Field(pattern=NAME)]
FacePolicy = Literal["auto", "always", "never"]


def _distinct(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _device(name: Any) -> str | None:
    return None if name is None else str(device_choice(name))


def variants(grid: Mapping[str, Any], changes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Every combination of a grid's values. An empty grid has one, which changes nothing."""
    grid = dotted(grid)
    for key, values in grid.items():
        if not isinstance(values, list | tuple) or not values:
            raise UserError(f"A grid takes a list of values for {key}, such as [0, 1].")
        if key in dotted(changes):
            raise UserError(f"{key} is both set and in the grid; keep one.")
        if len(set(map(repr, values))) < len(values):
            raise UserError(f"The grid gives {key} the same value twice; keep one.")
    for values in product(*grid.values()):
        yield dict(zip(grid, values, strict=True))


class Generated(Settings):
    """A synthetic data set."""

    people: int = Field(default=10, ge=1)
    takes: PositiveInt = 2
    frames: PositiveInt = 1
    seed: NonNegativeInt = 0


class Study(Settings):
    """How often a method is fitted, and with what."""

    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], AfterValidator(_distinct)] = (
        Field(default=[0], min_length=1)
    )
    folds: int = Field(default=5, ge=2)
    threads: PositiveInt | None = None
    workers: PositiveInt | None = None  # Fits at a time.
    device: Annotated[str | None, BeforeValidator(_device)] = None


Protocols = Annotated[list[str], AfterValidator(_distinct), Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_listed), AfterValidator(_distinct)]


class Entry(Study):
    method: Name
    set: dict[str, Any] = {}
    grid: dict[str, Any] = {}  # Values for each of some settings; every combination runs.

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        list(variants(self.grid, self.set))
        return self


class SingleEntry(Entry):
    dataset: Name
    protocols: Protocols = ["holdout"]

    @property
    def train(self) -> list[str]:
        return [self.dataset]

    @property
    def test(self) -> list[str]:
        return []


class CrossEntry(Entry):
    dataset: Names = Field(min_length=1)
    test: Names = []
    protocols: Protocols = ["cross-dataset"]

    @property
    def train(self) -> list[str]:
        return self.dataset


class Export(Settings):
    name: Name | None = None
    balance: float = Field(default=0.0, ge=0, le=1)


class Report(Settings):
    faces: FacePolicy = "auto"
    metric: str = "accuracy"  # A name in `analysis.metrics.METRICS`.


class Params(Settings):
    generated: dict[Name, Generated]
    datasets: dict[Name, Preparation]
    experiments: dict[Name, SingleEntry]
    cross: dict[Name, CrossEntry]
    exports: dict[Name, Export]
    report: Report

    @property
    def every_experiment(self) -> dict[str, SingleEntry | CrossEntry]:
        return {**self.experiments, **self.cross}

    def section_of(self, experiment: str) -> str:
        return "cross" if experiment in self.cross else "experiments"

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if both := self.cross.keys() & self.experiments.keys():
            raise ValueError(f"'{min(both)}' is in both experiments and cross; rename one.")
        for name, entry in self.every_experiment.items():
            for dataset in (*entry.train, *entry.test):
                if dataset not in self.datasets:
                    raise ValueError(
                        f"experiment {name} needs datasets.{dataset}, which is missing; "
                        + suggest(dataset, self.datasets)
                    )
            if name in self.experiments and "cross-dataset" in entry.protocols:
                raise ValueError(f"move {name} under cross, and name its `test` data set there.")
        if unknown := self.exports.keys() - self.every_experiment.keys():
            cure = suggest(min(unknown), self.every_experiment)
            raise ValueError(f"exports.{min(unknown)} is no experiment; {cure}")
        for name in self.exports:
            entry = self.every_experiment[name]
            is_matrix = not entry.test and "cross-dataset" in entry.protocols
            if is_matrix or len(entry.test) > 1 or len(list(variants(entry.grid, entry.set))) > 1:
                raise ValueError(
                    f"exports.{name} stands for several models; give the one that you want an "
                    f"entry of its own, or run `facefold export` on its folder in results/{name}."
                )
        return self


def load_params(workspace: Path) -> Params:
    path = workspace / "params.yaml"
    if not path.is_file():
        raise UserError(f"{workspace} is not a workspace; make one with `facefold init DIR`.")
    return Params.parse(without_features(load_yaml(path)), path.name)

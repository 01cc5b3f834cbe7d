"""`params.yaml`: the data sets and experiments of a workspace."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from facefold.errors import UserError, suggest
from facefold.settings.preparation import Preparation
from facefold.settings.schema import Settings, load_yaml

PROTOCOLS = ("loso", "subject-kfold", "cross-dataset", "kfold", "holdout", "oversample-first")

# Names become folders and parts of stage commands, so they hold nothing that a shell would read.
NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]*$"
Name = Annotated[str, Field(pattern=NAME)]
FacePolicy = Literal["auto", "always", "never"]


def _known_protocol(name: str) -> str:
    if name not in PROTOCOLS:
        raise ValueError(f"unknown protocol '{name}'; {suggest(name, PROTOCOLS)}")
    return name


def _distinct(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


class Generated(Settings):
    """A synthetic data set."""

    people: int = Field(default=10, ge=1)
    takes: PositiveInt = 2
    frames: PositiveInt = 1
    seed: NonNegativeInt = 0


class Features(Settings):
    dataset: Name


class Study(Settings):
    """What to run on a data set, apart from the recipe."""

    protocols: Annotated[
        list[Annotated[str, AfterValidator(_known_protocol)]], AfterValidator(_distinct)
    ] = Field(default=["holdout"], min_length=1)
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], AfterValidator(_distinct)] = (
        Field([0], min_length=1)
    )
    folds: int = Field(default=5, ge=2)
    threads: PositiveInt | None = None


class Experiment(Study):
    dataset: Name
    method: Name
    features: Name
    set: dict[str, Any] = {}


class CrossExperiment(Experiment):
    protocols: list[Literal["cross-dataset"]] = ["cross-dataset"]  # type: ignore[assignment]
    test: Name


class Export(Settings):
    name: Name | None = None
    balance: float = Field(default=0.0, ge=0, le=1)


class Report(Settings):
    faces: FacePolicy = "auto"


class Params(Settings):
    generated: dict[Name, Generated]
    datasets: dict[Name, Preparation]
    features: dict[Name, Features]
    experiments: dict[Name, Experiment]
    cross: dict[Name, CrossExperiment]
    exports: dict[Name, Export]
    report: Report

    @property
    def every_experiment(self) -> dict[str, Experiment]:
        return {**self.experiments, **self.cross}

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name in self.cross.keys() & self.experiments.keys():
            raise ValueError(f"'{name}' is in both experiments and cross; rename one.")
        wanted = {f"features.{name}": entry.dataset for name, entry in self.features.items()}
        wanted |= {f"experiment {name}": e.dataset for name, e in self.every_experiment.items()}
        wanted |= {f"cross.{name}.test": entry.test for name, entry in self.cross.items()}
        for user, dataset in wanted.items():
            if dataset not in self.datasets:
                raise ValueError(
                    f"{user} needs datasets.{dataset}, which is missing; "
                    + suggest(dataset, self.datasets)
                )
        for name in self.exports.keys() - self.every_experiment.keys():
            raise ValueError(
                f"exports.{name} is no experiment; {suggest(name, self.every_experiment)}"
            )
        for name, experiment in self.every_experiment.items():
            entry = self.features.get(experiment.features)
            if entry is None or entry.dataset != experiment.dataset:
                raise ValueError(
                    f"experiment {name} needs this entry under features: "
                    f"`{experiment.features}: {{dataset: {experiment.dataset}}}`."
                )
            if name in self.experiments and "cross-dataset" in experiment.protocols:
                raise ValueError(f"move {name} under cross, and name its `test` data set there.")
        return self


def load_params(workspace: Path) -> Params:
    path = workspace / "params.yaml"
    if not path.is_file():
        raise UserError(f"{workspace} is not a workspace; make one with `facefold init DIR`.")
    return Params.parse(load_yaml(path), path.name)

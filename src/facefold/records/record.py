"""A record: what one experiment leaves on disk for one protocol. Every figure is a view of it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from facefold.errors import UserError
from facefold.files import atomic, file_digest, read_json, value_digest, write_json
from facefold.protocols.protocol import CLUSTER, Fold
from facefold.records import migration
from facefold.records.outcomes import Outcomes
from facefold.records.run import Run, data_sets
from facefold.settings.paths import portable

FORMAT = 2
RUN = "run.json"
IMAGES = "pictures.npz"
TABLES = (
    "predictions",
    "samples",
    "folds",
    "twins",
    "sources",
    "trials",
    "curves",
    "stress",
    "neighbours",
)
NO_ANSWER = ""  # In `predicted`, as where no face was found.
NO_PREDICTION = "no prediction"  # Why a sample has no answer, where a handed-in table lacks it.
PROBABILITY = "p."  # The prefix of each label's column in `predictions`.
# Columns of `samples`, where they have anything to say:
SEEN = "bundle.seen"  # Whether the scored bundle was trained on it.
WEIGHTS_SEEN = "weights.seen"  # Whether the starting weights were.
WEIGHTS_OVERLAP = "weights.overlap"  # Whether they were on its subject: known, unknown or unstated.
_RUN = TypeAdapter(Run)


class Tables:
    """The tables of one evaluation, by name. docs/records.md lists their columns."""

    def __init__(self, tables: Mapping[str, pd.DataFrame]) -> None:
        self._tables = dict(tables)

    def table(self, name: str) -> pd.DataFrame:
        return self._tables[name]

    @cached_property
    def folds(self) -> list[Fold]:
        folds = []
        for name, rows in self.table("folds").groupby("fold", sort=False):
            train, validation, test = (
                rows.loc[rows["role"] == role, "row"].to_numpy() for role in _ROLES
            )
            inner = rows.loc[rows["role"] != "test", "inner"].to_numpy()
            folds.append(Fold(name, train, validation, test, inner if (inner >= 0).any() else None))
        return folds

    @cached_property
    def answers(self) -> pd.DataFrame:
        """One row a prediction, with `correct` and the sample's `row` in the table `samples`."""
        predictions = self.table("predictions").reset_index(drop=True)
        return predictions.assign(
            correct=predictions["label"] == predictions["predicted"],
            row=pd.Index(self.table("samples")["id"]).get_indexer(predictions["id"]),
        )

    def outcomes(self, chosen: np.ndarray | None = None) -> Outcomes:
        """All `answers`, or the `chosen` ones, each with its subject, or else its cluster."""
        answers = self.answers if chosen is None else self.answers[chosen]
        outcomes = answers[["id", "seed", "label", "predicted"]]
        for column, units in (("subject", "people"), (CLUSTER, "groups")):
            if column in self.table("samples"):
                subjects = self.table("samples")[column].array[answers["row"].to_numpy()]
                if not pd.isna(subjects).any():
                    return Outcomes(outcomes.assign(subject=subjects), units)
        return Outcomes(outcomes)


class Record(Tables):
    """One experiment's result under one protocol.

    Args:
        folder: Where it lies.

    Attributes:
        run: The contents of `run.json`, as a dictionary.
        folder: The same folder, as a `Path`.

    >>> (record,) = facefold.evaluate("faces", "hog-svm", "loso")
    >>> record.metrics["n"], record.metrics["interval"]["over"]
    (112, 'people')
    """

    experiment: Any = None  # What made it, for as long as the process that did so lasts.

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__({})
        self.folder = Path(folder)
        self.location = portable(self.folder)  # The folder as a reader is told it.
        try:
            self.stored: dict[str, Any] = read_json(self.folder / RUN)  # Before any migration.
            if self.stored["format"] > FORMAT:
                raise UserError(f"{folder} was written by a newer facefold; upgrade to read it.")
            is_old = self.stored["format"] == 1
            run = migration.from_format_1(self.stored) if is_old else dict(self.stored)
            _RUN.validate_python(run)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            raise UserError(f"{self.folder / RUN} is not a readable record: see {where}.") from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(f"{self.folder / RUN} is not a readable record: {error}") from None
        self.run = cast(Run, run)

    def __repr__(self) -> str:
        run = self.run
        score = f"{self.metrics['accuracy']:.1%}, {run['tells']}"
        return f"<Record {run['dataset']['name']}, {run['label']}, {run['protocol']}: {score}>"

    @property
    def metrics(self) -> dict[str, Any]:
        """Its scores: `run["metrics"]`."""
        return self.run["metrics"]

    def table(self, name: str) -> pd.DataFrame:
        """One of its Parquet files.

        Args:
            name: The file's name without its suffix, such as `predictions`, `samples` or `trials`.
        """
        if name not in self._tables:
            path = self.folder / f"{name}.parquet"
            try:
                table = pd.read_parquet(path)
            except (OSError, ValueError) as error:
                raise UserError(f"{path} is missing or damaged; pull or rerun it.") from error
            if name == "samples" and self.run["format"] == 1:
                table = migration.samples_from_format_1(self.run, table)
            self._tables[name] = table
        return self._tables[name]

    @cached_property
    def images(self) -> dict[str, np.ndarray]:
        if not (self.folder / IMAGES).is_file():
            raise UserError(f"{self.folder / IMAGES} is missing; pull it, or use --faces never.")
        with np.load(self.folder / IMAGES) as arrays:
            return dict(arrays)


def run_keys(
    run: Mapping[str, Any], manifest: pd.DataFrame, folds: Sequence[Fold]
) -> dict[str, str]:
    """Hashes that identify the experiment, this protocol's run of it, and the test that it took."""
    names = ("experiment", "method", "label", "recipe", "seeds", "folds", "scored", "code")
    raw = [data["raw_digest"] for data in data_sets(cast(Run, run))]
    experiment = value_digest([[run[name] for name in names], run["material_digest"], raw])
    tested = manifest[["id", "label", "digest"]].iloc[np.concatenate([f.test for f in folds])]
    execution = [experiment, run["protocol"], run["threads"]]
    if run["format"] > 1:
        table = folds_table(folds)[["row", "inner"]].to_numpy(np.int64)
        sizes = [(fold.name, len(fold.train), len(fold.test)) for fold in folds]
        execution += [
            run["made"],
            run["settings"],
            sizes,
            hashlib.sha256(table.tobytes()).hexdigest(),
        ]
    return {
        "key": value_digest(execution),
        "experiment_key": experiment,
        "test_digest": value_digest([len(folds), sorted(tested.to_numpy().tolist())]),
    }


def write_record(
    folder: Path,
    run: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    images: Mapping[str, Any],
    weights: Mapping[str, bytes],
) -> Record:
    with atomic(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            table.to_parquet(draft / f"{name}.parquet", index=False)
        np.savez_compressed(draft / IMAGES, **images)
        for name, content in weights.items():
            (draft / name).write_bytes(content)
        files = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
        write_json(draft / RUN, {**run, "files": files})
    return Record(folder)


def record_folders(folder: Path) -> list[Path]:
    """Every record at or below `folder`, but no half-written one, nor MLflow's copy of one."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "mlartifacts")
        if RUN in files or "predictions.parquet" in files:
            found.append(Path(parent))
    return found


_ROLES = ("train", "validation", "test")


def folds_table(folds: Sequence[Fold]) -> pd.DataFrame:
    parts = []
    for fold in folds:
        rows = np.concatenate([fold.development, fold.test])
        inner = np.full(len(rows), -1, np.int8)
        if fold.inner is not None:
            inner[: len(fold.inner)] = fold.inner
        roles = np.repeat(_ROLES, [len(fold.train), len(fold.validation), len(fold.test)])
        parts.append(pd.DataFrame({"fold": fold.name, "row": rows, "role": roles, "inner": inner}))
    return pd.concat(parts, ignore_index=True)

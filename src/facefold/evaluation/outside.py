"""Predictions that were made elsewhere, as a record like any other."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.datasets.joining import select
from facefold.datasets.predictions import read_predictions
from facefold.datasets.store import Dataset
from facefold.errors import UserError
from facefold.evaluation.command import reading_words
from facefold.evaluation.expanding import folder_name
from facefold.evaluation.gathering import Gathered
from facefold.evaluation.recording import make_head, score_and_write
from facefold.files import value_digest
from facefold.labels import ordered
from facefold.progress import Progress
from facefold.protocols.protocol import Fold
from facefold.protocols.registry import AS_IS, CLUSTER_KFOLD, check_name, make_folds
from facefold.records.record import NO_ANSWER, PROBABILITY, Record
from facefold.settings.recipe import Recipe

_RECOGNISED = ("loso", "subject-kfold", "kfold", "holdout")


def record_predictions(
    data: Dataset,
    source: Path | pd.DataFrame,
    name: str,
    protocol: str | None,
    count: int,
    labels: Sequence[str] | None,
    out: Path,
    progress: Progress,
) -> Record:
    """`protocol`, with `count` folds, names the folds where the table does not show them."""
    selection = select([data], None, None, progress)
    if protocol == CLUSTER_KFOLD:
        selection = selection.with_clusters(progress)
    manifest = selection.manifest
    subset = any(data.info["preparation"].get(key) for key in ("where", "exclude", "limit"))
    table = read_predictions(source, manifest, Path(data.raw), labels, subset=subset)
    if "seed" not in table:
        table = table.assign(seed=0)
    protocol, folds, declared = _folds(table, manifest, protocol, count)
    predictions, reasons = _predictions(table, manifest, folds)
    if lacking := predictions["id"][predictions["predicted"] == NO_ANSWER].nunique():
        progress.notice(f"{lacking:,} test samples have no prediction, and count as wrong.")
    for reason in reasons:
        progress.notice(reason)

    words, command = reading_words([data], None), None
    if words and isinstance(source, Path):
        words += ["--predictions", source.as_posix(), "--name", name, *declared]
        if labels and not data.info["preparation"].get("labels"):
            words += ["--labels", ",".join(labels)]
        command = shlex.join(["facefold", "evaluate", *words])
    stated: dict[str, Any] = {
        "experiment": folder_name(data.name, name),
        "method": name,
        "label": name,
        "made": "elsewhere",
        "recipe": Recipe.parse({"model": {"name": name}}, "").model_dump(),
        "settings": {},
        "seeds": sorted(map(int, table["seed"].unique())),
        "folds": len(folds),
        "scored": "test",
        "protocol": protocol,
        "protocols": [protocol],
        "reasons": reasons,
        "command": command,
        "threads": 1,
        "code": {"predictions": value_digest(predictions.to_csv(lineterminator="\n"))},
    }
    head = make_head(stated, selection, [None], folds)
    folder = out / f"{stated['experiment']}-{head['key'][:6]}" / protocol
    gathered = Gathered({"predictions": predictions})
    return score_and_write(folder, head, selection, folds, gathered, {}, progress)


def _folds(
    table: pd.DataFrame, manifest: pd.DataFrame, protocol: str | None, count: int
) -> tuple[str, list[Fold], list[str]]:
    """The protocol that the predictions took, its folds, and the options that declared it."""
    if protocol and protocol != "given":
        check_name(protocol)
        folds = make_folds(protocol, manifest, count)
        if "fold" in table and not _agree(table, folds):
            raise UserError(
                f"The predictions' folds are not those of {protocol}; leave out --protocol to "
                "score them as they are."
            )
        counted = [] if count == 5 else ["--folds", str(count)]
        return protocol, _widened(folds, manifest), ["--protocol", protocol, *counted]
    if "fold" not in table:
        if protocol:
            return protocol, make_folds(protocol, manifest), ["--protocol", protocol]
        if "split" in manifest and (manifest["split"] == "train").any():
            return "holdout", _widened(make_folds("holdout", manifest), manifest), []
        return AS_IS, make_folds(AS_IS, manifest), []

    if (table.groupby("row")["fold"].nunique() > 1).any():
        raise UserError("The seeds' folds differ; hand in each seed's predictions by themselves.")
    names = table["fold"].unique()
    if recognised := list(_agreeing(table, manifest)):
        # Five folds of five subjects are LOSO's too, so the folds' names decide.
        known, folds = max(recognised, key=lambda found: found[1][0].name in names)
        return known, _widened(folds, manifest), []
    absent = np.setdiff1d(manifest.index, table["row"])
    if len(names) > 1 and len(absent):
        raise UserError(
            f"{len(absent):,} samples, such as {manifest['id'][absent[0]]}, are in no fold; add "
            "them with an empty prediction, or leave them out of the data with --exclude."
        )
    tests = [np.unique(table["row"][table["fold"] == name]) for name in names]
    folds = [Fold(name, test[:0], test[:0], test) for name, test in zip(names, tests, strict=True)]
    return "given", _widened(folds, manifest), []


def _agreeing(table: pd.DataFrame, manifest: pd.DataFrame) -> Iterator[tuple[str, list[Fold]]]:
    for protocol in _RECOGNISED:
        with suppress(UserError):  # This data cannot take it.
            folds = make_folds(protocol, manifest, max(2, table["fold"].nunique()))
            if _agree(table, folds):
                yield protocol, folds


def _agree(table: pd.DataFrame, folds: Sequence[Fold]) -> bool:
    """Whether the table's folds are these under other names, though it may lack some samples."""
    ours = {row: fold.name for fold in folds for row in fold.test}
    pairs = table.assign(ours=table["row"].map(ours))[["fold", "ours"]].drop_duplicates()
    one_to_one = len(pairs) == pairs["fold"].nunique() == pairs["ours"].nunique() == len(folds)
    return one_to_one and table["row"].nunique() > len(ours) / 2


def _widened(folds: Sequence[Fold], manifest: pd.DataFrame) -> list[Fold]:
    """The leak check assumes the worst: that all was trained on but the test, and an official
    validation set."""
    widened = []
    for fold in folds:
        validation = fold.validation if fold.inner is None else fold.test[:0]
        train = np.setdiff1d(manifest.index, np.concatenate([fold.test, validation]))
        widened.append(replace(fold, train=train, validation=validation, inner=None))
    return widened


def _predictions(
    table: pd.DataFrame, manifest: pd.DataFrame, folds: Sequence[Fold]
) -> tuple[pd.DataFrame, list[str]]:
    """One row for each seed and test sample, and a sentence on each kind that did not match."""
    expected = pd.concat(
        pd.DataFrame({"seed": seed, "fold": fold.name, "row": fold.test})
        for seed in sorted(table["seed"].unique())
        for fold in folds
    )
    given = table.drop(columns="fold", errors="ignore")
    found = expected.merge(given, "left", ["seed", "row"])
    lacking, surplus = found["predicted"].isna(), ~given["row"].isin(expected["row"])
    if lacking.all():
        raise UserError("The predictions are of no test sample, only of training ones.")
    reasons = []
    if surplus.any():
        count = given["row"][surplus].nunique()
        reasons.append(f"{count:,} predicted samples are not in the test set, and are not scored.")

    samples = manifest.iloc[found["row"]]
    predictions = found[["seed", "fold"]].assign(
        id=samples["id"].array,
        label=samples["label"].array,
        predicted=found["predicted"].fillna(NO_ANSWER).astype("str"),
    )
    answered = (predictions["predicted"] != NO_ANSWER).to_numpy()
    if scored := [name.removeprefix(PROBABILITY) for name in found if name.startswith(PROBABILITY)]:
        predictions["temperature"] = np.where(answered, 1.0, np.nan)
        for label in ordered([*manifest["label"].unique(), *scored]):
            shares = found.get(PROBABILITY + label, 0.0)
            predictions[PROBABILITY + label] = np.where(answered, shares, np.nan)
    return predictions, reasons

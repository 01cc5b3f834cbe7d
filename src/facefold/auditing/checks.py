"""Whether a record is what it claims to be. Each check yields a sentence for each fault."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis import leaks
from facefold.analysis.claims import judge
from facefold.analysis.summary import summarise
from facefold.files import file_digest
from facefold.protocols.protocol import Fold
from facefold.protocols.references import REFERENCE, draw_references, without_references
from facefold.protocols.registry import find, make_folds
from facefold.records.record import NO_ANSWER, PROBABILITY, RUN, TABLES, Record, run_keys
from facefold.records.run import data_sets

_KEYED_BY_DATA = ("classes", "confusion", "folds", "missing", "people", "seeds", "stress")


def check_files(record: Record) -> Iterator[str]:
    for name in sorted({f"{table}.parquet" for table in TABLES} - record.run["files"].keys()):
        yield f"{RUN} gives no hash of {name}."
    for name, digest in record.run["files"].items():
        if not (record.folder / name).is_file():
            yield f"{name} is missing."
        elif file_digest(record.folder / name) != digest:
            yield f"{name} has changed since it was written."


def check_keys(record: Record) -> Iterator[str]:
    for name, digest in run_keys(record.run, record.table("samples"), record.folds).items():
        if dict(record.run)[name] != digest:
            yield f"its {name} does not follow from the recipe, data and folds that it states."


def check_folds(record: Record) -> Iterator[str]:
    run, samples = record.run, record.table("samples")
    protocol = find(run["protocol"]) if run["made"] != "elsewhere" else None
    if protocol:  # Other folds are the user's own, and only their hash can be checked.
        yield from _check_drawn(record)
    yield from _check_references(record)
    if run["tells"] != leaks.INVALID and run["scored"] == "test":
        by_subject = protocol is not None and protocol.separates == "subject"
        for fold in record.folds:
            yield from _check_apart(fold, samples, by_subject)


def check_claim(record: Record) -> Iterator[str]:
    run = record.run
    layouts = {data["name"]: data["layout"] for data in data_sets(run)}
    if states_its_sets(record):
        tells = judge(run["protocol"], record.table("samples"), record.folds, layouts).tells
        if tells != run["tells"]:
            yield f"it says '{run['tells']}', but its folds show '{tells}'."


def states_its_sets(record: Record) -> bool:
    """Whether each sample's data set is known, as a claim across sets needs."""
    return len(data_sets(record.run)) == 1 or "dataset" in record.table("samples")


def _check_drawn(record: Record) -> Iterator[str]:
    run, samples = record.run, record.table("samples")
    drawn = make_folds(run["protocol"], samples, run["folds"])
    if run["scored"] == "validation":
        drawn = [fold.without_test() for fold in drawn]
    drawn = without_references(drawn, samples)
    if [fold.name for fold in drawn] != [fold.name for fold in record.folds]:
        yield f"its folds are not those that {run['protocol']} draws."
    for ours, theirs in zip(drawn, record.folds, strict=False):
        for role in ("train", "validation", "test"):
            moved = np.setxor1d(getattr(ours, role), getattr(theirs, role))
            if len(moved):
                yield (
                    f"fold {theirs.name}: the {role} rows are not those that {run['protocol']} "
                    f"draws ({_some(samples['id'].iloc[moved])})."
                )


def _check_references(record: Record) -> Iterator[str]:
    samples, count = record.table("samples"), record.run["recipe"].get("centre_on")
    drawn = draw_references(samples, count) if count else np.zeros(len(samples), bool)
    if (drawn != samples.get(REFERENCE, False)).any():
        yield "the samples that it centres on are not those that its recipe draws."
    if drawn[record.answers["row"]].any():
        yield "it scores samples that it centres on."


def _check_apart(fold: Fold, samples: pd.DataFrame, by_person: bool) -> Iterator[str]:
    sides = {
        "training and test": (fold.development, fold.test),
        "training and validation": (fold.train, fold.validation),
    }
    for part in () if fold.inner is None else np.unique(fold.inner[fold.inner >= 0]):
        held_out = fold.inner == part
        sides[f"inner fold {part + 1}"] = (fold.development[~held_out], fold.development[held_out])
    for name, (first, second) in sides.items():
        if len(shared := np.intersect1d(first, second)):
            ids = samples["id"][shared]
            yield f"fold {fold.name}: samples on both sides of {name} ({_some(ids)})."
        if by_person and (people := leaks.shared_people(samples, second, first)):
            yield f"fold {fold.name}: people on both sides of {name} ({_some(people)})."


def check_predictions(record: Record) -> Iterator[str]:
    answers, samples = record.answers, record.table("samples")
    expected = pd.concat(
        pd.DataFrame({"seed": seed, "fold": fold.name, "id": samples["id"].iloc[fold.test]})
        for seed in record.run["seeds"]
        for fold in record.folds
    )
    surplus = answers[list(expected)].value_counts().sub(expected.value_counts(), fill_value=0)
    for cause, wrong in (("not predicted", surplus < 0), ("predicted too often", surplus > 0)):
        if wrong.any():
            yield f"test samples {cause}: {_some(surplus[wrong].index.get_level_values('id'))}."

    true = samples.iloc[answers["row"]].reset_index(drop=True)
    if (relabelled := answers["label"] != true["label"]).any():
        yield f"labels differ from the data set's: {_some(answers['id'][relabelled])}."
    if record.run["made"] == "elsewhere":  # Its labels need not be its likeliest classes.
        return
    probabilities = answers[[name for name in answers if name.startswith(PROBABILITY)]]
    likeliest = probabilities.fillna(0).idxmax(axis=1).str.removeprefix(PROBABILITY)
    if (edited := answers["predicted"] != likeliest.where(true["status"] == "ok", NO_ANSWER)).any():
        yield f"predictions do not follow from their probabilities: {_some(answers['id'][edited])}."


def check_metrics(record: Record) -> Iterator[str]:
    yield from differences("metrics", record.metrics, summarise(record))


def differences(name: str, stated: Any, computed: Any) -> Iterator[str]:
    if isinstance(stated, list) and isinstance(computed, list) and len(stated) == len(computed):
        stated, computed = dict(enumerate(stated)), dict(enumerate(computed))
    if isinstance(stated, dict) and isinstance(computed, dict):
        # A figure that facefold has gained since is no fault, but a missing subject or class is.
        is_of_data = name.rpartition(".")[2] in _KEYED_BY_DATA or ".confusion." in name
        for key in {**stated, **computed} if is_of_data else stated:
            yield from differences(f"{name}.{key}", stated.get(key), computed.get(key))
    elif isinstance(stated, float) and isinstance(computed, float):
        if not math.isclose(stated, computed, rel_tol=1e-9, abs_tol=1e-9):
            yield f"{name} is given as {stated:.10g}, but computes to {computed:.10g}."
    elif stated != computed:
        yield f"{name} is given as {stated!s:.80}, but computes to {computed!s:.80}."


def _some(names: Any) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

"""Scoring predictions and writing them as a record. Nothing here trains."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from facefold.analysis.claims import judge
from facefold.analysis.doubts import SHOWN, record_doubts
from facefold.analysis.summary import summarise
from facefold.auditing.findings import cached_audit
from facefold.datasets.joining import Selection
from facefold.datasets.store import Dataset
from facefold.datasets.tensors import Tensors
from facefold.evaluation.gathering import Gathered
from facefold.evaluation.provenance import environment
from facefold.files import value_digest
from facefold.progress import Progress
from facefold.protocols.protocol import Fold
from facefold.records.record import (
    FORMAT,
    TABLES,
    Record,
    Tables,
    folds_table,
    run_keys,
    write_record,
)
from facefold.records.run import Head, data_roles

_CONFUSED_PAIRS, _EXAMPLES = 4, 6


def make_head(
    stated: Mapping[str, Any],
    selection: Selection,
    tensors: Sequence[Tensors | None],
    folds: Sequence[Fold],
) -> Head:
    """Complete what an experiment has `stated` of itself and of one protocol."""
    manifest = selection.manifest
    infos = [_describe(data, own) for data, own in zip(selection.sets, tensors, strict=True)]
    layouts = {info["name"]: info["layout"] for info in infos}
    claim = judge(stated["protocol"], manifest, folds, layouts)
    contents = [(info["faces_digest"], info["features_digest"]) for info in infos]
    tested = infos.pop() if selection.has_test_set else None
    head = {
        "format": FORMAT,
        **stated,
        "tells": claim.tells,
        "reasons": [*claim.reasons, *stated.get("reasons", ())],
        "fold_names": [fold.name for fold in folds],
        "dataset": infos[0],
        "more_datasets": infos[1:],
        "test_dataset": tested,
        "material_digest": value_digest([contents, manifest["group"].tolist()]),
        **environment(),
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
    }
    return cast(Head, {**run_keys(head, manifest, folds), **head})


def score_and_write(
    folder: Path,
    head: Head,
    selection: Selection,
    folds: Sequence[Fold],
    gathered: Gathered,
    weights: Mapping[str, bytes],
    progress: Progress,
) -> Record:
    roles = zip(data_roles(head), selection.sets, strict=True)
    frames = {
        **{name: pd.DataFrame() for name in TABLES},
        "samples": selection.manifest,
        "twins": selection.twins,
        "folds": folds_table(folds),
        "sources": pd.concat([data.sources.assign(set=role) for role, data in roles]),
        **gathered.tables,
    }
    tables = Tables(frames)
    mistakes = _mistakes(tables.answers)
    doubts = record_doubts(tables).head(SHOWN)
    audit = cached_audit(selection.sets[-1 if selection.has_test_set else 0], progress)
    usable = np.flatnonzero(selection.manifest["status"] == "ok")
    some = selection.thumbnails(usable[:: max(1, len(usable) // 256)])
    images = {
        "mistakes": selection.thumbnails(mistakes["row"].to_numpy(int)),
        "suspects": audit.suspects,
        "groups": audit.groups,
        "audit_doubts": audit.doubts,
        "doubts": selection.thumbnails(doubts.index.to_numpy(int)),
        "mean_face": some.mean(0).astype("u1"),
        **{f"saliency.{n}": heat for n, heat in enumerate(gathered.saliency.values())},
    }
    run = {
        **head,
        "seconds": float(sum(fit["fit_seconds"] + fit["predict_seconds"] for fit in gathered.fits)),
        "device": gathered.fits[0]["device"] if gathered.fits else "elsewhere",
        "metrics": summarise(tables),
        "fits": gathered.fits,
        "audit": audit.findings,
        "mistakes": mistakes[["id", "label", "predicted"]].to_dict("records"),
        "doubts": doubts.to_dict("records"),
        "saliency": list(gathered.saliency),
    }
    return write_record(folder, run, frames, images, weights)


def _describe(data: Dataset, tensors: Tensors | None) -> dict[str, Any]:
    return {
        "name": data.name,
        "raw": data.raw,
        "path": data.path,
        "archive": data.archive,
        **{key: value for key, value in data.info.items() if key != "notes"},
        "crop_size": data.faces.shape[2],
        "channels": data.faces.shape[-1],
        "features_digest": tensors.info["digest"] if tensors else None,
        "extract_seconds": tensors.info["seconds"] if tensors else 0.0,
    }


def _mistakes(answers: pd.DataFrame) -> pd.DataFrame:
    """A few random examples of each of the commonest confusions."""
    wrong = answers[~answers["correct"] & (answers["predicted"] != "")]
    pairs = wrong.groupby(["label", "predicted"]).size().nlargest(_CONFUSED_PAIRS)
    wrong = wrong.drop_duplicates(["id", "predicted"]).sample(frac=1, random_state=0)
    examples = wrong.groupby(["label", "predicted"]).head(_EXAMPLES)
    return pairs.index.to_frame(index=False).merge(examples)

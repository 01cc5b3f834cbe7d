"""Weights that facefold writes say what they were trained on, and a later score takes heed."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from facefold.analysis.claims import overlap, plain_subject
from facefold.datasets.joining import Selection
from facefold.evaluation.teachers import FoldTeacher, kept_weights, open_teacher
from facefold.files import value_digest
from facefold.inference.bundle import SEEN, SHIPPED, Bundle, fingerprints
from facefold.models.named import file_names
from facefold.protocols.protocol import CLUSTER, OWN_SUBJECT
from facefold.records.record import WEIGHTS_OVERLAP, WEIGHTS_SEEN
from facefold.settings.recipe import FER_LAYOUTS, SWIFT, Recipe

_KEY = "facefold.trained_on"
# How the tensors' names begin in any network that facefold has trained.
_OUR_NAMES = ("head.dense.", "members.0.", "network.", "dense.")


@dataclass(frozen=True)
class TrainedOn:
    """Part of one data set. An empty `layout` stands for data that was not stated."""

    layout: str = ""
    raw_digest: str = ""
    subjects: Sequence[str] = ()
    samples: str = ""  # Their fingerprints, in base64.
    hashed: bool = False  # Whether `subjects` are hashes of their names.

    @property
    def seen(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.samples), "<u8")

    def for_bundle(self) -> dict[str, Any]:
        """A bundle is passed around, so it names nobody. It lists its samples in a file."""
        subjects = self.subjects if self.hashed else sorted(map(_hashed, self.subjects))
        return {"layout": self.layout, "raw_digest": self.raw_digest, "subjects": subjects}


def starting_data(recipe: Recipe, selection: Selection) -> list[TrainedOn]:
    """What the recipe's weights and teacher have learned from, outside the folds of `selection`.

    Weights from elsewhere are taken on trust.
    """
    found = [_ferplus()] if recipe.starts_from_ferplus else []
    for path in map(Path, file_names(recipe)):
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            found += _stated(file)
    if recipe.training.teacher:
        teacher = open_teacher(recipe, selection)
        if isinstance(teacher, FoldTeacher):
            found += starting_data(teacher.recipe, selection)
        elif isinstance(teacher, Bundle):
            found += _bundles_data(teacher)
        else:
            found += _stated(kept_weights(teacher))
    return found


def trained_on(selection: Selection, rows: np.ndarray) -> list[TrainedOn]:
    return [
        TrainedOn(
            data.info["layout"],
            data.info["raw_digest"],
            sorted(_subjects(own).dropna().unique()),
            _encoded(fingerprints(own["digest"])),
        )
        for data, own in selection.by_set(rows)
    ]


def stamped(weights: Path, data: Sequence[TrainedOn]) -> bytes:
    """A weights file that says what it was trained on."""
    return save(load_file(weights), {_KEY: json.dumps(list(map(asdict, data)))})


def with_weights_columns(selection: Selection, data: Sequence[TrainedOn]) -> Selection:
    """With `weights.seen` and `weights.overlap` in the manifest, if they tell anything."""
    if not data:
        return selection
    manifest = selection.manifest
    seen = np.isin(fingerprints(manifest["digest"]), np.concatenate([part.seen for part in data]))
    seen = manifest["group"].isin(manifest["group"][seen])
    found = pd.Series("", manifest.index)
    for current, own in selection.by_set(np.arange(len(manifest))):
        subjects = _subjects(own)
        for part in data:
            for state, rows in _overlaps(part, current.info, subjects, selection.sitters):
                found[rows[found[rows] != "known"]] = state
        is_seen = seen[own.index]
        of_seen_subject = subjects.isin(subjects[is_seen].dropna())
        found[own.index[is_seen | of_seen_subject]] = "known"
    if CLUSTER in manifest:
        found[manifest[CLUSTER].isin(manifest[CLUSTER][seen])] = "known"
    if (found == "").all():
        return selection
    columns = {WEIGHTS_SEEN: seen, WEIGHTS_OVERLAP: found}
    return replace(selection, manifest=manifest.assign(**columns))


def _overlaps(
    part: TrainedOn, info: dict[str, str], subjects: pd.Series, sitters: bool
) -> Iterator[tuple[str, pd.Index]]:
    """The rows of one data set whose subjects `part` shows, or may show."""
    if not part.layout:
        yield "unstated", subjects.index
        return
    if part.hashed:
        subjects = subjects.map(_hashed, na_action="ignore")
    is_same_set = part.raw_digest == info["raw_digest"] and len(part.subjects)
    for subject, rows in subjects.fillna("").groupby(subjects.fillna("")).groups.items():
        if is_same_set:
            state = "known" if subject in part.subjects else "apart"
        elif sitters and part.layout in FER_LAYOUTS and info["layout"] not in FER_LAYOUTS:
            state = "apart"  # As for a study's named subjects.
        else:
            state = overlap(
                part.layout, part.subjects, info["layout"], [subject] if subject else []
            )
        if state != "apart":
            yield state, rows


def _stated(file: Path) -> list[TrainedOn]:
    try:
        with safe_open(file, "numpy") as weights:
            stated, names = (weights.metadata() or {}).get(_KEY), weights.keys()
    except (SafetensorError, OSError):  # Some other kind of file.
        return []
    if stated:
        return [TrainedOn(**part) for part in json.loads(stated)]
    return [TrainedOn()] if any(name.startswith(_OUR_NAMES) for name in names) else []


def _bundles_data(bundle: Bundle) -> list[TrainedOn]:
    origin = bundle.description.origin
    if bundle.folder is None or not (bundle.folder / SEEN).is_file():  # It was imported.
        return [TrainedOn()]
    if "trained_on" in origin:
        first, *rest = (TrainedOn(**part, hashed=True) for part in origin["trained_on"])
    else:  # An older bundle names its data set, but no subject, nor what its weights started from.
        first = TrainedOn(origin["dataset"]["layout"], origin["dataset"]["raw_digest"])
        rest = [TrainedOn()] if origin["recipe"]["model"]["weights"] else []
        if origin["recipe"]["input"]["descriptor"] == SWIFT:
            rest.append(_ferplus())
    return [replace(first, samples=_encoded(np.load(bundle.folder / SEEN))), *rest]


def _hashed(subject: str) -> str:
    return value_digest(plain_subject(subject))[:16]


def _ferplus() -> TrainedOn:
    """FER+'s training images, which the shipped model lists."""
    return TrainedOn("ferplus", samples=_encoded(np.load(SHIPPED / SEEN)))


def _encoded(values: np.ndarray) -> str:
    return base64.b64encode(np.unique(values).astype("<u8").tobytes()).decode()


def _subjects(manifest: pd.DataFrame) -> pd.Series:
    column = OWN_SUBJECT if OWN_SUBJECT in manifest else "subject"
    return manifest.reindex(columns=[column])[column].astype(object)

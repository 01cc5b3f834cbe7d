"""The audit's findings on labels: single ones that look wrong, and classes that look permuted."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from facefold.analysis.doubts import rank_doubts
from facefold.auditing.held_out import held_out_probabilities
from facefold.auditing.permuted import permuted_classes, sample_of_classes
from facefold.auditing.units import held_together
from facefold.datasets.store import Dataset
from facefold.features.pixels import spread
from facefold.features.preprocessing import Preprocessing
from facefold.inference.bundle import SHIPPED, Bundle, load_bundle
from facefold.parallel import map_spans
from facefold.progress import Progress
from facefold.runtime import Runtime

HIDDEN_LAYER = "mean_1"  # The input of the shipped model's last layer.
FER_SIDE = 48
FRAMES = 4  # Of a clip.
_BATCH = 64
_HOG_COMPONENTS, _HOG_SAMPLE = 128, 1500


def label_findings(data: Dataset, manifest: pd.DataFrame, progress: Progress) -> dict[str, Any]:
    """`manifest` has near-duplicates in one `group`. None stands for what cannot be checked."""
    usable = manifest[manifest["status"] == "ok"]
    bundle = load_bundle(SHIPPED)
    seen = usable["group"].isin(usable["group"][bundle.was_trained_on(usable["digest"])])
    unseen = usable.index[~seen & ~_may_be_fer(data, usable)]
    named = sample_of_classes(usable[~seen])
    outputs = _network_outputs(data, bundle, unseen.union(named.index), progress)
    logits = outputs.iloc[:, : len(bundle.labels)].set_axis(bundle.labels, axis=1)
    hidden = outputs.iloc[:, len(bundle.labels) :].loc[unseen]

    units = held_together(manifest, manifest.get("subject"), 0)[usable.index]
    # These matrices are small, and on busy cores BLAS's threads would mostly wait for each other.
    with threadpool_limits(1, "blas"):
        blocks = [_hog_components(data, usable.index, progress), hidden]
        probabilities = held_out_probabilities(blocks, usable, units)
    doubts = None
    if probabilities is not None:
        doubts = rank_doubts(usable.loc[probabilities.index], probabilities).to_dict("records")
    return {"doubtful_labels": doubts, "permuted_classes": permuted_classes(named, logits)}


def _may_be_fer(data: Dataset, samples: pd.DataFrame) -> np.ndarray:
    """FER-2013 also circulates as JPEG files, which no hash of its images recognises."""
    originals = data.originals[samples.index]
    has_its_size = (originals["width"] == FER_SIDE) & (originals["height"] == FER_SIDE)
    return has_its_size & ("subject" not in samples)


def _network_outputs(
    data: Dataset, bundle: Bundle, rows: pd.Index, progress: Progress
) -> pd.DataFrame:
    """The logits and the hidden layer: for a clip their means, and that layer's deviation."""
    network = Runtime(bundle.model, HIDDEN_LAYER)
    frames = np.unique(spread(data.faces.shape[1], FRAMES))

    def work(span: slice) -> np.ndarray:
        stills = np.stack([data.faces[row, [frame]] for row in rows[span] for frame in frames])
        values = network(bundle.description.preprocessing(stills))
        values = values.reshape(len(rows[span]), len(frames), -1)
        if len(frames) == 1:
            return values[:, 0]
        return np.hstack([values.mean(1), values[..., len(bundle.labels) :].std(1)])

    parts = list(map_spans(work, len(rows), _BATCH // len(frames), "Checking labels", progress))
    return pd.DataFrame(np.concatenate(parts or [np.empty((0, len(bundle.labels)))]), rows)


def _hog_components(data: Dataset, rows: pd.Index, progress: Progress) -> pd.DataFrame:
    """HOG's principal components, as a large set's whole descriptors would not fit in memory."""
    describe = Preprocessing(FER_SIDE, True, min(FRAMES, data.faces.shape[1]), descriptor="hog")

    def hog(chosen: pd.Index) -> np.ndarray:
        starts = range(0, len(chosen), _BATCH)
        return np.concatenate([describe(data.faces[chosen[n : n + _BATCH]]) for n in starts])

    some = hog(rows[:: len(rows) // _HOG_SAMPLE + 1])
    scale = some.std(0).clip(1e-3)
    axes = np.linalg.svd((some - some.mean(0)) / scale, full_matrices=False).Vh[:_HOG_COMPONENTS]
    projection = (axes / scale).T
    if len(some) == len(rows):
        return pd.DataFrame(some @ projection, rows)
    parts = map_spans(
        lambda span: hog(rows[span]) @ projection, len(rows), 8 * _BATCH, "Describing", progress
    )
    return pd.DataFrame(np.concatenate(list(parts)), rows)

"""Features less their subject's own mean, which takes much of the person out of them."""

from collections.abc import Iterator

import numpy as np

from facefold import cache
from facefold.datasets.arrays import write_rows
from facefold.datasets.joining import Selection
from facefold.datasets.tensors import Tensors
from facefold.files import atomic, value_digest, write_json
from facefold.protocols.references import REFERENCE
from facefold.sources import code_digest

_CHUNK = 64


def centred(tensors: Tensors, selection: Selection) -> Tensors:
    """A subject's mean is that of their references. No label, and no other row, has a part in it,
    so one tensor serves every fold."""
    manifest = selection.manifest
    references = selection.places[manifest[REFERENCE]]
    subjects = np.full(len(tensors.values), -1)  # Those left at -1 take the last mean, which is 0.
    with_face = manifest["subject"].where(manifest["status"] == "ok")
    subjects[selection.places] = with_face.factorize(sort=True)[0]

    code = code_digest(__name__, without=("facefold.datasets.tensors", "facefold.datasets.joining"))
    digest = value_digest([code, tensors.info["digest"], subjects.tolist(), references.tolist()])
    folder = cache.entry("features", digest)
    if folder.exists():
        return Tensors(folder)
    means = np.zeros((subjects.max() + 2, *tensors.values.shape[1:]), np.float32)
    for subject in range(subjects.max() + 1):
        own = references[subjects[references] == subject]
        means[subject] = tensors.values[own].mean(0, dtype=np.float32)

    def chunks(values: np.ndarray, owners: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(values), _CHUNK):
            span = slice(start, start + _CHUNK)
            yield (values[span] - means[owners[span]]).astype(values.dtype)

    with atomic(folder) as draft:
        draft.mkdir()
        write_rows(draft / "values.npy", len(subjects), chunks(tensors.values, subjects))
        for number, values in enumerate(tensors.stress.values()):
            path = draft / f"stress-{number}.npy"
            write_rows(path, len(values), chunks(values, subjects[tensors.probes]))
        write_json(draft / "info.json", {**tensors.info, "digest": digest})
    return Tensors(folder)

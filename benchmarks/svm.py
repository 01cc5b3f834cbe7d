"""The nested SVM study beside GridSearchCV, and our descriptors beside scikit-image's.

    python benchmarks/svm.py [DATA]

DATA is a set of stills with subjects, such as JAFFE. Without it, 213 drawn faces stand in.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from skimage import feature
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

from facefold.datasets.demo import generate
from facefold.evaluation.material import Material, Tensors
from facefold.evaluation.protocols import make_folds
from facefold.evaluation.results import run_folds
from facefold.features.extract import Extractor
from facefold.features.hog import hog
from facefold.features.lbp import lbp_codes
from facefold.models.samples import Features
from facefold.progress import SILENT
from facefold.settings.params import Preparation
from facefold.settings.recipe import Extraction, load_recipe
from facefold.workflow.cache import cached_faces, open_path


def timed(work, repeats=1):
    """The result, and the median of the seconds that it took."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return result, float(np.median(seconds))


def show(what, ours, theirs, baseline):
    print(f"{what}: {ours:.3f} s against {theirs:.2f} s for {baseline}, {theirs / ours:.0f} times")


def descriptors(pictures):
    def each(describe):
        return timed(lambda: [describe(picture) for picture in pictures])[1]

    ours, theirs = each(lambda p: hog(p[None])), each(lambda p: feature.hog(p, 9, (8, 8), (2, 2)))
    show("HOG", ours, theirs, "scikit-image")
    ours = each(lambda p: lbp_codes(p[None], 1))
    theirs = each(lambda p: feature.local_binary_pattern(p, 8, 1, "nri_uniform"))
    show("LBP", ours, theirs, "scikit-image")


def nested_study(manifest, values, scratch):
    recipe = load_recipe("hog-svm", {}, Path()).resolved(clips=False)
    folds = make_folds("kfold", manifest)
    manifest = manifest.drop(columns="subject")  # The baseline has no identity probe to run.

    def ours():
        tensors = Tensors(Features(values), np.empty(0, int), {})  # A fresh Gram matrix each time.
        material = Material(manifest, np.arange(len(manifest)), tensors, tensors, "")
        results = run_folds(material, recipe, folds, [0], Path(tempfile.mkdtemp(dir=scratch)))
        return results.tables["predictions"]["predicted"].tolist()

    def theirs():
        labels, grid = manifest["label"].to_numpy(str), {"C": recipe.search.space["model.C"]}
        predicted = []
        for fold in folds:
            search = GridSearchCV(SVC(kernel="linear"), grid, cv=PredefinedSplit(fold.inner))
            search.fit(values[fold.development], labels[fold.development])
            predicted += search.predict(values[fold.test]).tolist()
        return predicted

    (first, fast), (second, slow) = timed(ours, 5), timed(theirs)
    show(f"Nested study on {len(values)} x {values.shape[1]:,}", fast, slow, "GridSearchCV")
    print(f"Equal predictions: {np.equal(first, second).sum()} of {len(first)}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        if drawn := len(sys.argv) < 2:
            generate(Path(scratch, "drawn"), people=11, takes=3, size=256)
        path = Path(scratch, "drawn") if drawn else Path(sys.argv[1])
        store = cached_faces(open_path(path, Preparation(size=256, limit=213), drawn), SILENT)
        extractor = Extractor(Extraction(size=256, equalise=True), store.faces.shape[1:])
        pictures = extractor(store.faces)[:, 0, :, :, 0]
        descriptors(pictures)
        nested_study(store.manifest, hog(pictures), scratch)


if __name__ == "__main__":
    main()

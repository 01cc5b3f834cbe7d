"""Descriptors beside scikit-image's, and the nested SVM study beside scikit-learn's."""

from pathlib import Path
from uuid import uuid4

import numpy as np
from joblib import cpu_count, parallel_config
from skimage import feature
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.speed.timing import seconds, timed
from facefold.datasets.cropping import cached_faces
from facefold.datasets.demo import generate
from facefold.datasets.opening import open_raw
from facefold.evaluation.gathering import gather
from facefold.evaluation.method import load_method
from facefold.evaluation.planning import Inputs, plan_fits
from facefold.evaluation.runner import run_fits
from facefold.features.extract import Extractor
from facefold.features.hog import hog
from facefold.features.lbp import lbp_codes
from facefold.models.primal import fit_squared_hinge
from facefold.models.subset import Features, Subset
from facefold.progress import SILENT
from facefold.protocols.registry import make_folds
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import Extraction


def run(bench):
    # At ten times the samples the faces are smaller, or the baseline would take half an hour.
    count, size = 213 * bench.scale, 256 if bench.scale == 1 else 48
    path = bench.options.stills if bench.scale == 1 else None
    if drawn := path is None:
        generate(path := Path("drawn"), people=11 * bench.scale, takes=3, size=size)
    settings = Preparation(size=size, limit=count, detector="none" if drawn else "viola-jones")
    store = cached_faces(open_raw(path, settings), SILENT)
    extractor = Extractor(Extraction(size=size, equalise=True), store.faces.shape[1:])
    images = extractor(store.faces)[:, 0, :, :, 0]
    descriptors(bench, images)
    nested_study(bench, store.manifest, hog(images))
    primal_solver(bench)


def descriptors(bench, images):
    count, size, _ = images.shape
    batches = np.array_split(images, max(1, images.size // 2**17))
    for name, ours, theirs in (
        ("HOG", hog, lambda p: feature.hog(p, 9, (8, 8), (2, 2))),
        (
            "LBP",
            lambda p: lbp_codes(p, 1),
            lambda p: feature.local_binary_pattern(p, 8, 1, "nri_uniform"),
        ),
    ):
        fast = seconds(lambda ours=ours: list(map(ours, batches)), 3)
        slow = seconds(lambda theirs=theirs: list(map(theirs, images)))
        bench.show(f"{name} of {count:,} faces of {size}x{size}", fast, "scikit-image", slow)


def nested_study(bench, manifest, values):
    method = load_method("hog-svm", {}, clips=False)
    folds = make_folds("kfold", manifest)
    manifest = manifest.drop(columns="subject")  # The baseline has no identity probe to run.

    def ours():
        # A new digest and a new Gram matrix each time, so that nothing is kept.
        rows, none = np.arange(len(manifest)), np.empty(0, int)
        inputs = Inputs(manifest, rows, Features(values), none, {}, uuid4().hex)
        run_fits(fits := plan_fits(method, inputs, folds, [0]))
        return gather(inputs, folds, fits).tables["predictions"]["predicted"].tolist()

    labels, grid = manifest["label"].to_numpy(str), {"C": method.recipe.search.space["model.C"]}

    def theirs(kernel, jobs=1):
        gram = (values @ values.T).astype(float) if kernel == "precomputed" else None
        predicted = []
        for fold in folds:
            train, test = (
                values[rows] if gram is None else gram[np.ix_(rows, fold.development)]
                for rows in (fold.development, fold.test)
            )
            search = GridSearchCV(SVC(kernel=kernel), grid, cv=PredefinedSplit(fold.inner))
            with parallel_config("threading", n_jobs=jobs):
                predicted += search.fit(train, labels[fold.development]).predict(test).tolist()
        return predicted

    first, fast = timed(ours, 9)
    # The best plain script: one Gram matrix for all fits, on one thread or on all.
    precomputed = [timed(lambda jobs=jobs: theirs("precomputed", jobs), 9) for jobs in (1, -1)]
    what = f"Nested SVM study on {len(values):,} x {values.shape[1]:,} values"
    for kernel, (second, slow) in (
        ("precomputed", min(precomputed, key=lambda result: result[1])),
        ("linear", timed(lambda: theirs("linear"))),
    ):
        equal = f"{np.equal(first, second).sum():,} equal predictions"
        bench.show(f"{what} ({equal})", fast, f"`GridSearchCV`, {kernel} kernel", slow)


def primal_solver(bench):
    """On HOG of noisy textures, whose seven classes overlap as expressions in the wild do."""
    count, rng = 2000 * bench.scale, np.random.default_rng(0)
    targets = rng.integers(7, size=count)
    textures = rng.normal(0, 6, (7, 48, 48))[targets] + rng.normal(128, 40, (count, 48, 48))
    values = hog(textures.clip(0, 255).astype(np.uint8))
    train = Subset(Features(values), np.arange(count), targets, 7)
    with threadpool_limits(1, "blas"):  # As in a fit.
        (weights, bias), fast = timed(
            lambda: fit_squared_hinge(train, np.full(count, 0.1), cpu_count())
        )
    theirs, slow = timed(lambda: LinearSVC(C=0.1, intercept_scaling=100).fit(values, targets))
    equal = np.mean((values @ weights + bias).argmax(1) == theirs.predict(values))
    bench.show(
        f"Primal SVM on {count:,} x 900 values ({equal:.1%} equal)", fast, "`LinearSVC`", slow
    )

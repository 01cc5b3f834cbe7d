"""The Python interfaces, each beside a plain script, with all libraries imported already.

facefold also hashes and audits the data, tests under stress, and writes records.
"""

import warnings
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from skimage.feature import hog
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import facefold
from benchmarks.speed.timing import seconds, timed
from facefold.auditing.findings import cached_audit
from facefold.datasets.demo import generate
from facefold.networks.process import quiet_loggers

SIZE, EPOCHS, BATCH = 48, 3, 32
PLAIN = "A plain script"


class Module(pl.LightningModule):
    def __init__(self, classes, channels=1):
        super().__init__()
        layers = []
        for before, after in ((channels, 16), (16, 32), (32, 64)):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 6 * 6, classes))

    def forward(self, images):
        return self.layers(images)

    def training_step(self, batch, index):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


class PlainModule(Module):
    def validation_step(self, batch, index):
        self.log("accuracy", (self(batch[0]).argmax(1) == batch[1]).float().mean())


def run(bench):
    if bench.scale == 1:  # Libraries load and set themselves up in their first use.
        compare(Path("first"), 6, lambda *row: None)
    compare(Path("drawn"), 12 * bench.scale, bench.show)


def compare(folder, people, show):
    generate(folder, people=people, takes=2, size=SIZE, seed=people)
    table = pd.read_csv(folder / "labels.csv")
    faces = f"{len(table):,} faces"

    data, ours = timed(lambda: facefold.load(folder, cropped=True))
    images, theirs = timed(lambda: read(folder))
    show(f"`load` of {faces}", ours, "pandas and OpenCV", theirs)
    show("Their audit, which the first evaluation waits for", seconds(lambda: cached_audit(data)))

    ours, theirs = (
        seconds(lambda: estimator(data)),
        seconds(lambda: plain_estimator(images, table)),
    )
    show(f"A scikit-learn estimator on {faces}", ours, PLAIN, theirs)

    ours, theirs = seconds(lambda: module(data)), seconds(lambda: plain_module(images, table))
    show(f"A LightningModule on {faces}", ours, PLAIN, theirs)

    unnamed = facefold.load(np.array(data.faces), table["label"])
    unnamed.twins()  # A part of the audit.
    folds, ours = timed(lambda: [fold.test for fold in unnamed.folds("cluster-kfold")])
    others, theirs = timed(lambda: plain_clusters(images, people))
    kept, also_kept = (kept_apart(tests, table["subject"]) for tests in (folds, others))
    what = f"`cluster-kfold` of {faces} ({kept} of {people} people in one fold)"
    show(what, ours, f"k-means, told their number ({also_kept})", theirs)


def read(folder):
    paths = pd.read_csv(folder / "labels.csv")["path"]
    return np.array([cv2.imread(str(folder / path)) for path in paths])


def grey(images):
    return np.array([cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images])


def classifier():
    return make_pipeline(PCA(20, random_state=0), LinearDiscriminantAnalysis())


def estimator(data):
    settings = {"input.descriptor": "hog", "input.size": SIZE}
    return facefold.evaluate(data, classifier(), "subject-kfold", set=settings, track=False)


def plain_estimator(images, table):
    values = np.array([hog(image, 9, (8, 8), (2, 2)) for image in grey(images)])
    labels, people = table["label"].to_numpy(str), table["subject"]
    return cross_val_predict(classifier(), values, labels, groups=people, cv=GroupKFold())


def module(data):
    settings = {"input.size": SIZE, "training.epochs": EPOCHS, "training.batch": BATCH}
    return facefold.evaluate(data, Module, "holdout", set=settings, track=False)


def plain_module(images, table):
    inputs = torch.tensor(grey(images))[:, None] / 255
    labels = torch.tensor(pd.factorize(table["label"])[0])
    train, rest = train_test_split(np.arange(len(table)), test_size=0.3, stratify=labels)
    validation, test = np.array_split(rest, 2)
    loaders = [
        DataLoader(TensorDataset(inputs[rows], labels[rows]), BATCH, shuffle=rows is train)
        for rows in (train, validation)
    ]
    network, best = PlainModule(7), pl.callbacks.ModelCheckpoint(monitor="accuracy", mode="max")
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    with quiet_loggers(["pytorch_lightning"]), warnings.catch_warnings(action="ignore"):
        pl.Trainer(max_epochs=EPOCHS, callbacks=[best], **quiet).fit(network, *loaders)
    with torch.no_grad():
        return network.eval()(inputs[test]).argmax(1)


def plain_clusters(images, people):
    values = PCA(20, random_state=0).fit_transform(images.reshape(len(images), -1) / 255)
    groups = KMeans(people, random_state=0).fit_predict(values)
    return [test for _, test in GroupKFold().split(values, groups=groups)]


def kept_apart(tests, people):
    """How many people are tested in one fold alone, and so never trained on for their test."""
    folds_of = pd.concat([people[rows].drop_duplicates() for rows in tests]).value_counts()
    return (folds_of == 1).sum()

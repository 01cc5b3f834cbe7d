"""One training in two CPU processes."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import lightning.pytorch
import numpy as np
import pandas as pd
import pytest
import torch
import toys
from integration import witness

from facefold.errors import UserError
from facefold.models.lightning import LightningEstimator
from facefold.models.neural import training
from facefold.models.neural.batches import Epochs
from facefold.protocols.registry import make_folds
from facefold.settings.recipe import Model

TABLE = toys.manifest()
IMAGES = toys.images(TABLE)
IMAGES[:, 0, 0, 0, 0] = 1 + TABLE.index  # Each says which it is.
(FOLD,) = make_folds("holdout", TABLE)
SHARED = toys.NET.changed({"training.devices": 2, "training.epochs": 5, **toys.STILL})
WITNESSED = SHARED.model_copy(update={"model": Model.parse({"class": "witness:Diary"}, "")})


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(witness.__file__, tmp_path)
    Path("first").write_text(str(os.getpid()))


def run(recipe, work="work"):
    return toys.run(TABLE, IMAGES, recipe, [FOLD], work).tables


def diary():
    lines = Path("diary").read_text().splitlines()
    Path("diary").unlink()
    return pd.DataFrame(map(json.loads, lines), columns=["pid", "training", "weights", "seen"])


def test_two_processes_split_each_batch_keep_one_network_and_predict_each_sample_once():
    run(WITNESSED.changed({"training.devices": 1}))
    whole = diary().query("training")
    predictions, passes = run(WITNESSED)["predictions"], diary()

    first, second = (steps for _, steps in passes.query("training").groupby("pid"))
    assert first["weights"].tolist() == second["weights"].tolist()
    assert first["weights"].is_unique
    for batch, one, other in zip(whole["seen"], first["seen"], second["seen"], strict=True):
        assert (sorted(one + other), len(one)) == (sorted(batch), len(other))

    assert len(FOLD.test) % 2  # What a distributed sampler would pad.
    seen = Counter(np.concatenate(passes["seen"].tolist()) - 1)
    assert {seen[row] for row in FOLD.test} == {1}
    assert predictions["id"].tolist() == TABLE["id"][FOLD.test].tolist()


def test_a_lost_process_is_reported_and_the_training_resumes_to_the_same_result(monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    unbroken, steps = run(WITNESSED, "unbroken"), len(diary().query("training"))
    Path("trap the second").touch()
    with pytest.raises(UserError, match=r"Process 2 .*signal 9"):
        run(WITNESSED)
    diary()
    resumed = run(WITNESSED)
    assert len(diary().query("training")) < steps
    for name in ("predictions", "curves"):
        pd.testing.assert_frame_equal(resumed[name], unbroken[name], check_exact=True)


def test_an_ensemble_with_batch_normalisation_learns_and_stops_when_told():
    changes = {"model.members": 2, "training.optimiser": "muon", "training.epochs": 12}
    samples = toys.samples(toys.images(TABLE), TABLE["label"].factorize()[0])
    model = training.fit_network(
        SHARED.changed(changes), samples, samples, 0, lambda epoch: epoch["epoch"] == 10
    )
    assert len(model.curve) == 10
    assert (model.scores(samples.features, samples.rows).argmax(1) == samples.targets).mean() > 0.85


def test_a_lightning_module_that_no_file_names_trains_in_two_processes():
    class Own(lightning.pytorch.LightningModule):
        def __init__(self, classes):
            super().__init__()
            self.layer = torch.nn.Linear(256, classes)

        def forward(self, images):
            return self.layer(images.flatten(1) - 0.5)

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    samples = toys.samples(toys.images(TABLE), TABLE["label"].factorize()[0])
    recipe = SHARED.changed({"model": {"class": "here:Own", "args": {}}})
    alone, shared = (
        LightningEstimator(recipe.changed({"training.devices": count}), Own)
        .fit(samples, samples, 0)
        .logits(samples.features, samples.rows)
        for count in (1, 2)
    )
    np.testing.assert_allclose(shared, alone, atol=0.05)


def test_divergence_is_explained_as_in_one_process():
    with pytest.raises(UserError, match="diverged"):
        run(SHARED.changed({"training.learning_rate": 1e30}))


def test_a_batch_that_cannot_be_split_is_refused():
    samples = toys.samples(IMAGES, TABLE["label"].factorize()[0])
    with pytest.raises(UserError, match=r"training\.batch"):
        Epochs(samples, SHARED.changed({"training.batch": 15}), 0, torch.device("cpu"))

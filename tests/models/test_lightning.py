"""A user's LightningModule, and what any training leaves of its process."""

import logging
import os
import random
import signal
import warnings
from functools import partial
from pathlib import Path

import lightning.pytorch
import numpy as np
import onnxruntime
import pytest
import pytorch_lightning as pl
import torch
import toys
from models.networks import STILLS, WITH_SUBJECTS, accuracy, fades, fit, scores
from safetensors.numpy import save_file
from torch import nn
from torch.nn.functional import cross_entropy

from facefold.errors import UserError
from facefold.models.lightning import LightningEstimator
from facefold.models.neural import training


class Steps:
    def __init__(self, channels, classes, subjects=1, weight=0.0, rate=0.02, folder=Path()):
        super().__init__()
        self.save_hyperparameters()
        self.body = nn.Sequential(
            nn.Conv2d(channels, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        )
        self.head, self.identity = nn.Linear(4, classes), nn.Linear(4, subjects)
        self.batches = []

    def forward(self, images):
        return self.head(self.body(images))

    def training_step(self, batch, number):
        self.batches.append(batch)
        features = self.body(batch[0])
        loss = cross_entropy(self.head(features), batch[1])
        if len(batch) == 3:
            loss += self.hparams.weight * cross_entropy(
                self.identity(features), batch[2]["subject"]
            )
        self.log("loss", loss, on_step=False, on_epoch=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.hparams.rate)


class Plain(Steps, pl.LightningModule):
    pass


class Unified(Steps, lightning.pytorch.LightningModule):
    pass


class Manual(Plain):
    def __init__(self, channels, classes):
        super().__init__(channels, classes, rate=0.02, weight=0)
        self.automatic_optimization = False

    def training_step(self, batch, number):
        self.optimizers().zero_grad()
        self.manual_backward(super().training_step(batch, number))
        self.optimizers().step()


class Scheduled(Unified):
    def validation_step(self, batch):
        self.log("level", 1.0)

    def configure_optimizers(self):
        optimiser = super().configure_optimizers()
        schedulers = torch.optim.lr_scheduler
        plateau = schedulers.ReduceLROnPlateau(optimiser, factor=0.5, patience=0)
        by_step = schedulers.ExponentialLR(optimiser, 0.95)
        return [optimiser], [
            {"scheduler": plateau, "monitor": "level"},
            {"scheduler": by_step, "interval": "step"},
            schedulers.ExponentialLR(optimiser, 0.9),
        ]


class Stopping(Plain):
    def configure_callbacks(self):
        stopping = pl.callbacks.EarlyStopping("validation_loss", min_delta=9, patience=2)
        return [stopping, pl.callbacks.ModelCheckpoint(), pl.callbacks.LearningRateMonitor()]


def module(model):
    return model.fitted.network.network


@pytest.fixture(autouse=True)
def _nothing_is_written(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    yield
    assert not list(here.iterdir())


@pytest.mark.parametrize("template", [Plain, Unified, Manual])
def test_a_module_trains_itself(template):
    model = fit({"training.epochs": 12}, template=template)
    assert accuracy(model) > 0.85
    assert [tuple(part.shape) for part in module(model).batches[0]] == [(16, 1, 16, 16), (16,)]
    kept = model.curve[model.ran["epoch"] - 1]
    assert model.ran["logged.loss"] == pytest.approx(kept["train_loss"])


def test_its_own_loss_sees_subjects_and_its_weights_load_and_export(tmp_path):
    def adversarial(weight):
        changes = {"training.columns": ["subject"], "model.args": {"weight": weight}}
        return fit(changes, WITH_SUBJECTS.take(np.arange(48)), WITH_SUBJECTS, template=Plain)

    model = adversarial(1000)
    assert not np.allclose(scores(model), scores(adversarial(0)), atol=0.01)
    assert module(model).identity.out_features == 6
    assert model.embed(STILLS.features, STILLS.rows).shape == (len(STILLS), 4)

    save_file(model.weights(), tmp_path / "weights")
    loaded = LightningEstimator(model.recipe, Plain).load_weights(tmp_path / "weights", STILLS)
    np.testing.assert_array_equal(scores(loaded), scores(model))
    faces = STILLS.features.values
    session = onnxruntime.InferenceSession(model.to_onnx(faces[:1]).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"faces": faces})[0], scores(model), atol=0.05)


def test_each_frame_of_a_clip_is_an_image_with_the_clips_label():
    clips = fades(16, seed=0)
    images, labels = module(
        fit({"training.epochs": 1, **toys.STILL}, clips, template=Plain)
    ).batches[0]
    brightness = images.mean((1, 2, 3)).view(16, 4)
    darkens = (brightness[:, 0] > brightness[:, -1]).long()
    assert torch.equal(labels.view(16, 4), darkens[:, None].expand(16, 4))


def test_a_module_may_take_whole_clips():
    class Order(Plain):
        def __init__(self, channels, classes):
            super().__init__(4 * channels, classes, rate=0.02, weight=0)
            self.body.insert(0, nn.Flatten(1, 2))

    model = fit({"model.temporal": "own", "training.epochs": 8}, fades(48, seed=0), template=Order)
    assert accuracy(model, fades(20, seed=1)) > 0.9


def test_it_resumes_with_its_schedulers(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    run = partial(fit, {"training.epochs": 5}, template=Scheduled)

    def interrupt(epoch):
        if epoch["epoch"] == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run(on_epoch=interrupt, checkpoint=tmp_path / "epoch.ckpt")
    resumed = run(checkpoint=tmp_path / "epoch.ckpt")
    assert len(module(resumed).batches) == 3 * 4
    assert resumed.curve == run().curve
    finished = run(checkpoint=tmp_path / "epoch.ckpt")
    assert not module(finished).batches
    np.testing.assert_array_equal(scores(finished), scores(resumed))


def test_its_callbacks_can_watch_our_validation():
    assert len(fit({"training.epochs": 9}, template=Stopping).curve) == 3


def test_a_module_with_only_forward_is_trained_like_any_network():
    class Bare(pl.LightningModule):
        def __init__(self, channels, classes):
            super().__init__()
            self.layers = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(256), nn.Linear(256, classes))

        def forward(self, images):
            return self.layers(images)

    assert accuracy(fit({}, template=Bare)) > 0.6


def test_the_settings_that_it_owns_are_not_taken():
    estimator = LightningEstimator(toys.NET, Plain)
    assert not any(
        map(estimator.takes, ["training.learning_rate", "training.loss", "model.dropout"])
    )
    assert all(estimator.acts(key, False) for key in ["training.columns", "training.augment.zoom"])


class Silent(Plain):
    def training_step(self, batch):
        super().training_step(batch, 0)


class Greedy(Plain):
    def training_step(self, batch):
        _, _, _ = batch


class Forgetful(Plain):
    def configure_optimizers(self):
        super().configure_optimizers()


class Idle(Plain):
    configure_optimizers = pl.LightningModule.configure_optimizers


@pytest.mark.parametrize(
    ("template", "changes", "message"),
    [
        (Silent, {}, "must return its loss"),
        (Greedy, {}, r"test_lightning.py, line \d+ \(ValueError: not enough values"),
        (Forgetful, {}, "must return an optimiser"),
        (Idle, {}, "has no configure_optimizers"),
        (Plain, {"model.temporal": "lstm"}, "adds no LSTM"),
        (Plain, {"training.balance": "weights"}, "has no effect"),
        (Plain, {"model.args": {"rate": 1e37}}, "diverged.*learning rate of Plain"),
    ],
)
def test_a_faulty_module_is_explained(template, changes, message):
    with pytest.raises(UserError, match=message):
        fit(changes, template=template)


def process_state():
    loggers = ("", "pytorch_lightning", "lightning.pytorch", "lightning_fabric")
    return (
        random.getstate(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        torch.get_rng_state().tolist(),
        torch.is_grad_enabled(),
        torch.backends.cudnn.deterministic,
        dict(os.environ),
        list(warnings.filters),
        [logging.getLogger(name).level for name in loggers],
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
    )


class Seeding(Unified):
    def on_fit_start(self):
        lightning.pytorch.seed_everything(5, verbose=False)


FITS = pytest.mark.parametrize("run", [fit, partial(fit, template=Seeding)], ids=["ours", "own"])


@FITS
def test_a_fit_leaves_the_process_as_it_was(run, capfd):
    with torch.no_grad():
        before = process_state()
        run({"training.epochs": 1})
        assert process_state() == before
    assert capfd.readouterr() == ("", "")


@FITS
@pytest.mark.parametrize(
    ("number", "ending", "arguments"),
    [(signal.SIGINT, KeyboardInterrupt, ()), (signal.SIGTERM, SystemExit, (143,))],
)
def test_a_signal_ends_a_fit_as_it_would_any_program(run, number, ending, arguments):
    # A shell's background job starts with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    before = process_state()
    with pytest.raises(ending) as raised:
        run({}, on_epoch=lambda epoch: signal.raise_signal(number))
    assert raised.value.args == arguments
    assert process_state() == before
    signal.signal(signal.SIGINT, inherited)

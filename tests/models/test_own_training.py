"""A user's network, loss and augmentation, starting from those in the docs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from models.networks import STILLS, WITH_SUBJECTS, fades, fit, scores
from torch import nn

from facefold.errors import UserError
from facefold.models.own import load_class
from facefold.models.subset import Features

DOCS = (Path(__file__).parents[2] / "docs/networks.md").read_text()
MORE = """
import numpy as np

seen = []

def spy(images, labels):
    images = images + float(np.random.rand()) + torch.rand(())
    seen.append(images)
    return images, labels

def for_each_sample(logits, labels):
    return cross_entropy(logits, labels, reduction="none")

def wants_more(logits, labels, temperature):
    return logits.sum()

def faulty(logits, labels):
    return logits @ logits

def crop(images):
    return images[..., 2:, 2:]
"""


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("\n".join([*re.findall(r"```python\n(.*?)```", DOCS, re.S), MORE]))


@pytest.mark.parametrize("model", [{"grid": 2}, {"class": "mine:Net", "args": {"width": 4}}])
def test_centre_loss_draws_each_class_together(model):
    changes = {"training.loss": "mine:CentreLoss", "training.epochs": 10, "model": model}
    spreads = []
    for weight in (0, 0.05):
        fitted = fit({**changes, "training.loss_args.weight": weight, "training.metric": "loss"})
        features = fitted.embed(STILLS.features, STILLS.rows)
        assert features.shape[1] > STILLS.classes
        spreads.append(sum(features[STILLS.targets == n].var(0).sum() for n in range(3)))
    assert spreads[1] < spreads[0] / 2


def test_an_adversary_learns_who_it_is_unless_the_network_opposes_it():
    subjects = WITH_SUBJECTS.columns["subject"] % 2
    striped = STILLS.features.values.copy()
    striped[subjects == 1, :, 4:12, ::2] //= 4
    samples = replace(STILLS, features=Features(striped), columns={"subject": subjects})
    training = {"loss": "mine:Adversary", "columns": "subject", "epochs": 15}
    watching, opposed = (
        fit({"training": training, "training.loss_args.weight": weight}, samples).curve[-1]
        for weight in (0, 1)
    )
    assert watching["train_loss"] < np.log(2) < opposed["train_loss"]  # The loss of a guess.


def test_torchs_cross_entropy_trains_as_the_default_does():
    theirs = {"loss": "torch.nn:CrossEntropyLoss", "loss_args": {"label_smoothing": 0.2}}
    ours = fit({"training.label_smoothing": 0.2})
    np.testing.assert_allclose(scores(fit({"training": theirs})), scores(ours), atol=1e-3)


@pytest.mark.parametrize("name", ["mine:noise", "torchvision.transforms.v2:CutMix"])
def test_an_augmentation_changes_the_training(name):
    changed = fit({"training.augmentation": name})
    assert not np.allclose(scores(changed), scores(fit({})), atol=1e-3)
    np.testing.assert_array_equal(scores(changed), scores(fit({"training.augmentation": name})))


def test_all_frames_of_a_clip_get_the_same_draws():
    clips = fades(16, seed=0)
    clips.features.values[:] = 0
    fit({"training": {"augmentation": "mine:spy", "epochs": 1}}, clips)
    seen = load_class("mine:seen")
    assert len(seen) == 2 * 4
    assert all(torch.equal(seen[0], frame) for frame in seen[1:4])
    assert not torch.equal(seen[0], seen[4])


def test_an_instance_is_copied_and_left_as_it_was():
    network = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(256), nn.Linear(256, 3)).eval()
    before = network[2].weight.clone()
    model = fit({}, template=network)
    assert model.weights()["network.1.running_mean"].min() > 0
    assert torch.equal(network[2].weight, before)


@pytest.mark.parametrize(
    ("training", "message"),
    [
        ({"loss": "CentreLoss"}, "write module:Name"),
        ({"loss": "mine:for_each_sample"}, "must return one number"),
        ({"loss": "mine:wants_more"}, "takes 'temperature'"),
        ({"loss": "mine:faulty"}, r"failed in mine.py, line \d+ \(RuntimeError: mat1"),
        ({"loss": "mine:Adversary"}, r"set training.columns to \[subject\]"),
        ({"loss": "mine:CentreLoss", "columns": ["subject"]}, "ignores 'subject'"),
        ({"loss": "mine:CentreLoss", "loss_args": {"wieght": 1}}, "did you mean 'weight'"),
        ({"loss": "mine:CentreLoss", "balance": "weights"}, "has no effect"),
        ({"augmentation": "mine:crop"}, "the shape that it is given"),
        ({"augmentation": "mine:noise", "augmentation_args": {"x": 1}}, "noise has no 'x'"),
    ],
)
def test_a_faulty_loss_or_augmentation_is_explained(training, message):
    with pytest.raises(UserError, match=message):
        fit({"training": training}, WITH_SUBJECTS if "columns" in training else STILLS)


class Pair(nn.Module):
    def forward(self, images):
        return images, images


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (nn.Linear, "needs the argument 'in_features'; give it in model.args"),
        (nn.Linear(16, 3), "must turn .* into logits"),
        (nn.Linear(5, 3), "cannot take images of shape"),
        (nn.Module(), "needs a forward method"),
        (nn.Bilinear(2, 2, 3), "missing 1 required positional argument"),
        (Pair(), "but gave a tuple"),
    ],
)
def test_a_faulty_network_is_explained(template, message):
    with pytest.raises(UserError, match=message):
        fit({}, template=template)

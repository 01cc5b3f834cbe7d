from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import toys
from models.networks import STILLS, accuracy, fades, fit, scores
from safetensors.numpy import save_file as save_arrays
from safetensors.torch import save_file
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, log_loss

from facefold.errors import UserError
from facefold.features.extract import Extractor
from facefold.models.network import NetworkEstimator
from facefold.models.neural import batches, feed, training
from facefold.models.neural.fitted import FittedNetwork
from facefold.networks.encoders import Centre


@pytest.mark.parametrize(
    ("temporal", "low", "high"), [("lstm", 0.95, 1), ("bilstm", 0.95, 1), ("mean", 0.45, 0.55)]
)
def test_an_lstm_learns_the_order_of_frames_and_averaging_cannot(temporal, low, high):
    changes = {"model.temporal": temporal, "model.hidden": 16, "training.epochs": 6}
    model = fit(changes, fades(48, seed=0))
    assert low <= accuracy(model, fades(50, seed=1)) <= high


@pytest.mark.parametrize(
    "changes",
    [
        {"training.optimiser": "muon", "training.views": 4},
        {"training.optimiser": "sgd", "training.schedule": "cosine", "training.metric": "macro_f1"},
        {"model.members": 2, "training.mixup": 0.2},
        {"training.balance": "weights", "training.augment.erase": 0.3},
        {"training.balance": "oversample", "model.temporal": "lstm", "model.grid": 1},
        {"model.name": "swiftnet", "model.args": {"widths": [4, 8], "depths": [1]}},
        {"model.name": "swiftnet", "model.args": {"widths": [4, 8], "whiten": True}},
    ],
)
def test_networks_learn(changes):
    model = fit({"training.epochs": 10, **changes})
    assert accuracy(model) > 0.85
    assert model.saliency(STILLS).shape == (3, 8, 8)


@pytest.mark.parametrize(("count", "batch"), [(10, 10), (150, 16), (900, 30), (9000, 160)])
def test_a_small_set_gets_smaller_batches(count, batch):
    train = toys.samples(np.zeros((count, 1, 2, 2, 1), np.uint8), np.arange(count) % 3)
    recipe = toys.NET.changed({"training.batch": 160, "training.least_batches": 30})
    epochs = batches.Epochs(train, recipe, 0, torch.device("cpu"))
    assert [len(values) for values, _, _ in epochs] == [batch] * (count // batch)


def test_the_best_epoch_is_kept_not_the_last():
    contrary = toys.samples(STILLS.features.values, (STILLS.targets + 1) % 3)
    model = fit({"training.epochs": 8}, validation=contrary)
    curve = model.curve
    best = max(epoch["validation_accuracy"] for epoch in curve)
    assert accuracy(model, contrary) == best > curve[-1]["validation_accuracy"]
    assert curve[model.ran["epoch"] - 1]["validation_score"] == best


@pytest.mark.parametrize("ema", [0, 0.9])
def test_an_interrupted_training_resumes_to_the_same_weights(ema, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    changes = {"training.epochs": 5, "training.optimiser": "muon", "training.ema": ema}
    checkpoint, heard = tmp_path / "epoch.ckpt", []

    def interrupt(epoch):
        if epoch["epoch"] == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(changes, on_epoch=interrupt, checkpoint=checkpoint)
    resumed = fit(changes, on_epoch=heard.append, checkpoint=checkpoint)
    unbroken = fit(changes)
    assert [epoch["epoch"] for epoch in heard] == [3, 4, 5]
    assert resumed.curve == unbroken.curve
    np.testing.assert_array_equal(scores(resumed), scores(unbroken))


def test_the_average_is_validated_and_kept_and_leaves_the_training_alone():
    plain, averaged = (fit({"training.ema": ema}) for ema in (0, 0.99))
    for ours, theirs in zip(averaged.curve, plain.curve, strict=True):
        assert ours["train_loss"] == theirs["train_loss"]
        assert ours["validation_loss"] != theirs["validation_loss"]
    kept = averaged.curve[averaged.ran["epoch"] - 1]["validation_loss"]
    logits = averaged.fitted.quick_scores(STILLS.features, STILLS.rows)  # As validation does.
    assert log_loss(STILLS.targets, softmax(logits, 1)) == pytest.approx(kept, rel=1e-4)


def test_flip_consistency_makes_mirror_images_agree():
    left = np.zeros((24, 1, 16, 16, 1), np.uint8)
    left[:, :, :, :8] = 255
    sides = toys.samples(np.concatenate([left, left[:, :, :, ::-1]]), np.repeat([0, 1], 24))

    def gap(weight):
        training = {"flip_consistency": weight, "flip_share": 0.5, "augment": {"mirror": False}}
        model = fit({"training": {**training, "epochs": 8}}, sides)
        return np.ptp(softmax(scores(model, sides), 1)[:, 0])

    assert gap(0) > 0.8 > 0.3 > gap(10)


def test_data_too_large_for_memory_trains_alike(monkeypatch, tmp_path):
    resident = scores(fit({}))
    monkeypatch.setattr(feed, "_HOST_BYTES", 0)
    np.save(tmp_path / "values.npy", STILLS.features.values)
    mapped = toys.samples(np.load(tmp_path / "values.npy", mmap_mode="r"), STILLS.targets)
    np.testing.assert_array_equal(scores(fit({}, mapped)), resident)


def test_training_starts_small_and_ends_at_full_size():
    sides = []

    def note(layer, inputs):
        if isinstance(layer, Centre) and layer.training:
            sides.append(inputs[0].shape[-1])

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        fit({"input.size": 32, "training.start_size": 16, "training.epochs": 5})
    assert sides == [16] * 12 + [32] * 8


def test_the_members_of_an_ensemble_differ_and_each_learns():
    model = fit({"model.members": 2, "training.epochs": 10})
    first, second = (
        FittedNetwork(member, model.recipe, model.fitted.device).scores(
            STILLS.features, STILLS.rows
        )
        for member in model.fitted.network.members
    )
    assert min((each.argmax(1) == STILLS.targets).mean() for each in (first, second)) > 0.85
    assert not np.allclose(first, second, atol=0.01)
    np.testing.assert_allclose(scores(model), (first + second) / 2, atol=1e-5)


def test_divergence_says_what_to_lower():
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        fit({"training.learning_rate": 1e30})


def test_a_checkpoint_starts_another_training(tmp_path):
    source = fit({})
    save_arrays(source.weights(), path := tmp_path / "weights.safetensors")
    tuned = fit({"model.weights": str(path), "training.learning_rate": 1e-9})
    torch.testing.assert_close(
        tuned.fitted.network.encoder[1][0].weight, source.fitted.network.encoder[1][0].weight
    )
    with pytest.raises(UserError, match="not a checkpoint of this convnet"):
        fit({"model.weights": str(path), "model.args.widths": [6, 8]})


def test_a_timm_backbone_is_frozen_or_tuned_from_a_folder_of_weights(tmp_path):
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "model.safetensors")
    model = {"name": "test_resnet", "args": {}, "grid": 1, "weights": str(tmp_path)}
    changes = {"model": model, "input.size": 64, "training.epochs": 1}
    assert scores(fit(changes)).shape == (len(STILLS), 3)

    frozen = {**changes, "model.frozen": True, "model.temporal": "lstm", "training.epochs": 10}
    extract = Extractor(toys.NET.changed(frozen).extraction, (1, 16, 16, 1))
    rows = toys.samples(extract(STILLS.features.values), STILLS.targets)
    assert rows.features.values.shape[:2] == (len(STILLS), 2)  # The rows of a 2x2 map.
    assert accuracy(fit(frozen, rows), rows) > 0.85


def test_a_timm_models_weights_of_the_first_release_keep_their_meaning(tmp_path):
    model = {"name": "test_convnext", "args": {}, "grid": 1}
    trained = fit(
        {"model": model, "input.size": 40, "training.epochs": 1}, STILLS.take(np.arange(8))
    )
    weights, path = trained.weights(), tmp_path / "weights.safetensors"

    def loaded():
        save_arrays(weights, path)
        return trained.with_settings({}).load_weights(path, STILLS)

    assert trained.ran["size"] == 64
    np.testing.assert_array_equal(scores(loaded()), scores(trained))
    del weights["facefold.side"]
    encoder = loaded().fitted.network.encoder
    assert (encoder.side, encoder.pooled) == (40, False)


def test_inception_trains_end_to_end_with_its_auxiliary_loss():
    few = STILLS.take(np.array([0, 4]))
    changes = {"model": {"name": "inception_v3", "args": {}, "grid": 1, "temporal": "lstm"}}
    changes |= {"input.size": 299, "training.epochs": 1, "training.auxiliary": 0.4}
    model = fit(changes, few)
    # The auxiliary head starts with no bias, and only its own loss can move that.
    assert model.fitted.network.encoder.network.AuxLogits.fc.bias.abs().min() > 1e-4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.name": "resnet19"}, "did you mean 'resnet1"),
        ({"model.args.width": [4]}, "did you mean 'widths'"),
        ({"model.args.widths": [4] * 7}, "cannot take images of shape"),
        ({"training.auxiliary": 0.4}, "has no auxiliary"),
        ({"training.freeze": 3}, "has 2 blocks"),
        ({"training.freeze": "conv1"}, "no layer 'conv1'"),
    ],
)
def test_unbuildable_networks_are_explained(changes, message):
    with pytest.raises(UserError, match=message):
        fit(changes)


OWN = """
from torch import nn
from my_sizes import HIDDEN

class Frames(nn.Sequential):
    def __init__(self, channels, classes, side):
        first = nn.Linear(channels * side**2, HIDDEN)
        super().__init__(nn.Flatten(), first, nn.Linear(HIDDEN, classes))

class Clips(Frames):
    def __init__(self, channels, classes, side):
        super().__init__(4 * channels, classes, side)
"""


@pytest.mark.parametrize(("name", "temporal"), [("Frames", "lstm"), ("Clips", "own")])
def test_a_users_network_trains_and_an_edit_takes_effect(name, temporal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_net.py").write_text(OWN)
    model = {"class": f"my_net:{name}", "args": {"side": 16}, "temporal": temporal, "hidden": 8}
    for hidden in (5, 6):
        (tmp_path / "my_sizes.py").write_text(f"HIDDEN = {hidden}")
        changes = {"model": model, "training.epochs": 12, "training.learning_rate": 0.005}
        fitted = fit(changes, fades(48, seed=0))
        assert len(next(fitted.fitted.network.parameters())) == hidden
        assert accuracy(fitted, fades(20, seed=1)) > 0.9


def test_frozen_layers_keep_their_weights_and_statistics():
    early, late = (fit({"training.freeze": 1, "training.epochs": n}).weights() for n in (1, 3))
    moved = {key.split(".")[1] for key in early if not np.array_equal(early[key], late[key])}
    assert moved == {"2", "dense"}


def test_the_backbone_learns_at_its_share_of_the_rate():
    one_step = {"training": {"epochs": 1, "steps": 1, "optimiser": "sgd", "schedule": "constant"}}
    start = fit({**one_step, "training.learning_rate": 1e-20}).weights()
    full, slow = (fit({**one_step, "training.backbone_factor": f}).weights() for f in (1, 0.1))
    for key, share in (("encoder.2.0.weight", 0.1), ("head.dense.weight", 1)):
        step = full[key] - start[key]
        assert np.abs(step).max() > 1e-4
        np.testing.assert_allclose(slow[key] - start[key], share * step, atol=1e-7)


@pytest.mark.parametrize("metric", ["uar", "loss"])
def test_the_metric_picks_the_epoch(metric):
    rows = np.r_[np.flatnonzero(STILLS.targets == 0), 4, 8]
    uneven = replace(STILLS.take(rows), targets=np.r_[[1] * 12, [0] * 12, 1, 2])
    model = fit({"training.metric": metric, "training.epochs": 6}, validation=uneven)
    logits = model.fitted.quick_scores(uneven.features, uneven.rows)
    expected = {
        "uar": balanced_accuracy_score(uneven.targets, logits.argmax(1)),
        "loss": np.exp(-log_loss(uneven.targets, softmax(logits.astype(float), 1))),
    }
    best = max(epoch["validation_score"] for epoch in model.curve)
    assert best == pytest.approx(expected[metric], rel=1e-4)
    assert best != pytest.approx(accuracy(model, uneven), rel=1e-2)


@pytest.mark.parametrize(
    ("changes", "setting", "clips", "acts"),
    [
        ({}, "model.hidden", True, False),
        ({"model.temporal": "lstm"}, "model.hidden", False, True),
        ({}, "training.frames", False, False),
        ({}, "training.frames", True, True),
        ({"training.frames": 8}, "training.frames", True, False),
        ({"training.start_size": 16}, "training.start_size", False, False),
        ({}, "model.solver", False, False),
        ({}, "training.flip_share", False, False),
        (
            {"model.frozen": True, "model.pretrained": True, "model.args": {}, "model.grid": 1},
            "training.layer_decay",
            False,
            False,
        ),
        ({}, "training.momentum", False, False),
        ({}, "training.columns", False, False),
        ({"training.loss": "a:B"}, "training.label_smoothing", False, False),
        ({"model.class": "a:B"}, "model.dropout", False, False),
        ({}, "training.augment.zoom", False, True),
        ({}, "model.C", False, False),
    ],
)
def test_a_setting_acts_only_where_it_can_change_the_result(changes, setting, clips, acts):
    assert NetworkEstimator(toys.NET.changed(changes)).acts(setting, clips) == acts

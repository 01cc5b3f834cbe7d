import numpy as np
import pytest
import timm
import torch
import toys
from safetensors.torch import save_file

from facefold.errors import UserError
from facefold.features.extract import Extractor
from facefold.models.neural import batches, training
from facefold.models.neural.fitted import FittedNetwork
from facefold.models.neural.training import fit_network
from facefold.networks.augment import augment
from facefold.networks.encoders import Centre
from facefold.networks.muon import orthogonalise
from facefold.settings.training import Augment

TABLE = toys.manifest()
STILLS = toys.samples(toys.pictures(TABLE), TABLE["label"].factorize()[0])


def fit(changes, train=STILLS, **options):
    return fit_network(toys.NET.changed(changes), train, train, 0, **options)


def scores(model, samples=STILLS):
    return model.scores(samples.features, samples.rows)


def accuracy(model, samples=STILLS):
    return (scores(model, samples).argmax(1) == samples.targets).mean()


def fades(count, seed):
    """Clips that brighten, and the very same frames reversed: only their order differs."""
    rng = np.random.default_rng(seed)
    clips = rng.integers(0, 90, (count, 4, 16, 16, 1)) + 50 * np.arange(4).reshape(4, 1, 1, 1)
    both = np.concatenate([clips, clips[:, ::-1]]).astype(np.uint8)
    return toys.samples(both, np.repeat([0, 1], count))


@pytest.mark.parametrize(
    ("temporal", "low", "high"), [("lstm", 0.95, 1), ("bilstm", 0.95, 1), ("mean", 0.45, 0.55)]
)
def test_an_lstm_learns_the_order_of_frames_and_averaging_cannot(temporal, low, high):
    changes = {"model.temporal": temporal, "model.hidden": 16, "training.epochs": 6}
    model, _ = fit(changes, fades(48, seed=0))
    assert low <= accuracy(model, fades(50, seed=1)) <= high


@pytest.mark.parametrize(
    "changes",
    [
        {"training.optimiser": "muon", "training.views": 4},
        {"model.members": 2, "training.mixup": 0.2},
        {"training.balance": "weights", "training.augment.erase": 0.3},
        {"training.balance": "oversample", "model.temporal": "lstm", "model.grid": 1},
        {"model.name": "swiftnet", "model.args": {"widths": [4, 8], "depths": [1]}},
        {"model.name": "swiftnet", "model.args": {"widths": [4, 8], "whiten": True}},
    ],
)
def test_networks_learn(changes):
    model, _ = fit({"training.epochs": 10, **changes})
    assert accuracy(model) > 0.85
    assert model.saliency(STILLS).shape == (3, 8, 8)


@pytest.mark.parametrize(("count", "batch"), [(10, 10), (150, 16), (900, 30), (9000, 160)])
def test_a_small_set_gets_smaller_batches(count, batch):
    train = toys.samples(np.zeros((count, 1, 2, 2, 1), np.uint8), np.arange(count) % 3)
    recipe = toys.NET.changed({"training.batch": 160, "training.least_batches": 30})
    epochs = batches.Epochs(train, recipe, 0, torch.device("cpu"))
    assert [len(values) for values, _ in epochs] == [batch] * (count // batch)


def test_the_best_epoch_is_kept_not_the_last():
    contrary = toys.samples(STILLS.features.values, (STILLS.targets + 1) % 3)
    model, curve = fit_network(toys.NET.changed({"training.epochs": 8}), STILLS, contrary, 0)
    best = max(epoch["validation_accuracy"] for epoch in curve)
    assert accuracy(model, contrary) == best > curve[-1]["validation_accuracy"]


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    changes = {"training.epochs": 5, "training.optimiser": "muon"}
    checkpoint, heard = tmp_path / "epoch.ckpt", []

    def interrupt(epoch):
        if epoch["epoch"] == 3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(changes, on_epoch=interrupt, checkpoint=checkpoint)
    resumed, curve = fit(changes, on_epoch=heard.append, checkpoint=checkpoint)
    unbroken, expected = fit(changes)
    assert [epoch["epoch"] for epoch in heard] == [3, 4, 5]
    assert curve == expected
    np.testing.assert_array_equal(scores(resumed), scores(unbroken))


def test_data_too_large_for_memory_trains_alike(monkeypatch, tmp_path):
    resident = scores(fit({})[0])
    monkeypatch.setattr(batches, "_HOST_BYTES", 0)
    np.save(tmp_path / "values.npy", STILLS.features.values)
    mapped = toys.samples(np.load(tmp_path / "values.npy", mmap_mode="r"), STILLS.targets)
    np.testing.assert_array_equal(scores(fit({}, mapped)[0]), resident)


def test_training_starts_small_and_ends_at_full_size():
    sides = []

    def note(layer, inputs):
        if isinstance(layer, Centre) and layer.training:
            sides.append(inputs[0].shape[-1])

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        fit({"input.size": 32, "training.start_size": 16, "training.epochs": 5})
    assert sides == [16] * 12 + [32] * 8


def test_the_members_of_an_ensemble_differ_and_each_learns():
    model, _ = fit({"model.members": 2, "training.epochs": 10})
    first, second = (FittedNetwork(m, model.recipe, model.device) for m in model.network.members)
    assert min(accuracy(first), accuracy(second)) > 0.85
    assert not np.allclose(scores(first), scores(second), atol=0.01)
    np.testing.assert_allclose(scores(model), (scores(first) + scores(second)) / 2, atol=1e-5)


def test_divergence_says_what_to_lower():
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        fit({"training.learning_rate": 1e30})


def test_a_checkpoint_starts_another_training(tmp_path):
    source, _ = fit({})
    source.save(path := tmp_path / "weights.safetensors")
    tuned, _ = fit({"model.weights": str(path), "training.learning_rate": 1e-9})
    torch.testing.assert_close(
        tuned.network.encoder[1][0].weight, source.network.encoder[1][0].weight
    )
    with pytest.raises(UserError, match="not a checkpoint of this convnet"):
        fit({"model.weights": str(path), "model.args.widths": [6, 8]})


def test_a_timm_backbone_is_frozen_or_tuned_from_a_folder_of_weights(tmp_path):
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "model.safetensors")
    model = {"name": "test_resnet", "args": {}, "grid": 1, "weights": str(tmp_path)}
    changes = {"model": model, "input.size": 64, "training.epochs": 1}
    assert scores(fit(changes)[0]).shape == (len(STILLS), 3)

    frozen = {**changes, "model.frozen": True, "model.temporal": "lstm", "training.epochs": 10}
    extract = Extractor(toys.NET.changed(frozen).extraction, (1, 16, 16, 1))
    rows = toys.samples(extract(STILLS.features.values), STILLS.targets)
    assert rows.features.values.shape[:2] == (len(STILLS), 2)  # The rows of a 2x2 map.
    assert accuracy(fit(frozen, rows)[0], rows) > 0.85


def test_inception_trains_end_to_end_with_its_auxiliary_loss():
    few = STILLS.take(np.array([0, 4]))
    changes = {"model": {"name": "inception_v3", "args": {}, "grid": 1, "temporal": "lstm"}}
    changes |= {"input.size": 299, "training.epochs": 1, "training.auxiliary": 0.4}
    model, _ = fit(changes, few)
    # The auxiliary head starts with no bias, and only its own loss can move that.
    assert model.network.encoder.network.AuxLogits.fc.bias.abs().min() > 1e-4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.name": "resnet19"}, "did you mean 'resnet1"),
        ({"model.args.width": [4]}, "did you mean 'widths'"),
        ({"model.args.widths": [4] * 7}, "cannot take pictures of shape"),
        ({"training.auxiliary": 0.4}, "has no auxiliary"),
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
        fitted, _ = fit(changes, fades(48, seed=0))
        assert len(next(fitted.network.parameters())) == hidden
        assert accuracy(fitted, fades(20, seed=1)) > 0.9


def test_all_frames_of_a_clip_get_one_augmentation():
    torch.manual_seed(0)
    clips = torch.rand(1, 1, 1, 16, 16).expand(4, 3, 1, 16, 16)
    changed = augment(clips, Augment(erase=0.5))
    torch.testing.assert_close(changed[:, 0], changed[:, 2])
    assert not torch.allclose(changed[0], changed[1])


@pytest.mark.parametrize("shape", [(16, 144), (40, 12)])
def test_muon_flattens_the_spectrum(shape):
    torch.manual_seed(0)
    matrix = torch.randn(2, *shape) * torch.logspace(-1, 0, shape[1])
    singular = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < singular.min() <= singular.max() < 1.25

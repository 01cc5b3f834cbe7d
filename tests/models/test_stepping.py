"""What a GPU's training does otherwise than a CPU's, run on the CPU."""

from functools import partial

import numpy as np
import pytest
import torch
import toys
from torch.utils._pytree import tree_leaves

from facefold.models.neural import feed, module, trainer
from facefold.models.neural.training import fit_network
from facefold.models.subset import Features
from facefold.networks import replay

TABLE = toys.manifest(people=4)
SAMPLES = toys.samples(toys.images(TABLE), TABLE["label"].factorize()[0])
CPU = torch.device("cpu")
# Without dropout, the order in which members draw random numbers is the same either way.
ENSEMBLE = {"model.members": 2, "model.dropout": 0, "training.optimiser": "muon"}


def trained(changes):
    fitted = fit_network(toys.NET.changed(changes), SAMPLES, SAMPLES, 0)
    return fitted.scores(SAMPLES.features, SAMPLES.rows), [e["train_loss"] for e in fitted.curve]


@pytest.fixture(scope="module")
def plain():
    return trained(ENSEMBLE)


@pytest.fixture
def together(monkeypatch):
    monkeypatch.setattr(module, "steps_together", lambda recipe, device: True)


def test_members_stepped_together_from_fixed_buffers_train_alike(plain, together, monkeypatch):
    replayed = []

    def capture(device, work):
        """As a graph does, it reads the same inputs each time, and overwrites its result."""
        results = []

        def again():
            replayed.append(work)
            results.append(work())
            for first, last in zip(tree_leaves(results[0]), tree_leaves(results[-1]), strict=True):
                first.copy_(last)
            return results[0]

        return again

    monkeypatch.setattr(replay, "capture", capture)
    np.testing.assert_equal(trained(ENSEMBLE), plain)
    assert len(set(replayed)) == 2  # The passes, and Muon's iteration.


def test_a_capture_that_fails_costs_one_notice(plain, together, monkeypatch, caplog):
    def capture(device, work):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(replay, "capture", capture)
    np.testing.assert_equal(trained(ENSEMBLE), plain)
    assert caplog.text.count("without CUDA graphs") == 1


def test_a_compiler_that_fails_costs_a_notice(plain, monkeypatch, caplog):
    def backend(graph, inputs):
        raise OSError("There is no C compiler.")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    np.testing.assert_equal(trained({**ENSEMBLE, "training.compile": True}), plain)
    assert "without compiling" in caplog.text


@pytest.mark.parametrize("is_together", [False, True])
def test_float16_scales_the_gradients_and_not_the_curve(plain, is_together, monkeypatch):
    monkeypatch.setattr(trainer, "precision", lambda device: torch.float16)
    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=256))
    monkeypatch.setattr(module, "steps_together", lambda recipe, device: is_together)
    monkeypatch.setattr(replay, "capture", lambda device, work: work)
    _, losses = trained(ENSEMBLE)
    assert losses != plain[1]
    np.testing.assert_allclose(losses, plain[1], rtol=0.1)


def test_a_kernel_that_cannot_repeat_costs_a_warning():
    def train():
        return torch.zeros(2).put_(torch.tensor([0]), torch.ones(1)).tolist()

    with pytest.warns(UserWarning, match="deterministic"):
        assert trainer.repeatably(train) == [1, 0]
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_set_is_uploaded_once_for_all_its_feeds_and_goes_with_its_features(monkeypatch):
    monkeypatch.setattr(feed, "keeps_whole_sets", lambda device: True)
    monkeypatch.setattr(feed, "_UPLOAD_BYTES", 2000)
    features = Features(values := SAMPLES.features.values)
    odd, even = (feed.Feed(features, SAMPLES.rows[start::2], CPU) for start in (1, 0))
    assert odd.resident is even.resident
    batches = [np.array([23, 0]), np.array([5])]
    np.testing.assert_array_equal(torch.cat(list(odd(batches))), values[[47, 1, 11]])
    count = len(feed._uploads)
    del features, odd, even
    assert len(feed._uploads) == count - 1

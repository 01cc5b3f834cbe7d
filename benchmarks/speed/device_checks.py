"""What must hold on any device. Each check returns whether it does."""

import copy
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from benchmarks.speed.training import noise, swift
from facefold.models.neural import feed, module, trainer, training
from facefold.models.neural.fitted import FittedNetwork
from facefold.networks import replay
from facefold.networks.hardware import best_device, computing_in
from facefold.networks.tensors import laid_out, layout

TRAIN = noise(512)
SHOWN = TRAIN.take(np.arange(64))
STEPS = 8 if best_device().type == "cpu" else 40
# Two members, cells that overlap, and a change of size: all that makes a step differ.
RECIPE = swift(epochs=4, batch=16, steps=STEPS, start_size=32, views=1).changed(
    {"model.members": 2, "model.grid": 2, "model.args.widths": [16, 32, 32, 64]}
)


def fit(recipe=RECIPE, **options):
    return training.fit_network(recipe, TRAIN, SHOWN, 0, **options)


def scores(model):
    return model.scores(SHOWN.features, SHOWN.rows)


@cache
def first():
    return fit()


def is_as_first(model):
    return np.array_equal(scores(model), scores(first()))


def has_learned(model):
    return (scores(model).argmax(1) == SHOWN.targets).mean() > 2 / SHOWN.classes


def learns():
    return has_learned(first())


def repeats_exactly():
    return is_as_first(fit())


def resumes_exactly():
    def interrupt(epoch):
        if epoch["epoch"] == 3:
            raise InterruptedError

    checkpoint = Path("epoch.ckpt")
    with patch.object(training, "CHECKPOINT_SECONDS", 0), suppress(InterruptedError):
        fit(on_epoch=interrupt, checkpoint=checkpoint)
    return checkpoint.exists() and is_as_first(fit(checkpoint=checkpoint))


def scores_as_the_cpu_does():
    on_cpu = FittedNetwork(copy.deepcopy(first().network).cpu(), RECIPE, torch.device("cpu"))
    return np.allclose(softmax(scores(first()), 1), softmax(scores(on_cpu), 1), atol=1e-3)


def has_the_gradients_of_the_cpu():
    """Of the layers that have had wrong ones in the channels-last layout."""
    torch.manual_seed(0)
    layers = (
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.SiLU(),
        nn.AvgPool2d(3, 1, 1),
        nn.MaxPool2d(2),
    )
    images, gradients = torch.rand(4, 3, 16, 16), []
    for device in (torch.device("cpu"), best_device()):
        network = copy.deepcopy(nn.Sequential(*layers)).to(device, memory_format=layout(device))
        with computing_in(torch.float32, device):
            network(laid_out(images.to(device))).square().mean().backward()
        gradients.append(network[0].weight.grad.cpu())
    return torch.allclose(*gradients, atol=1e-4)


def takes_a_network_that_is_on_the_device_already():
    layers = nn.Flatten(), nn.Linear(RECIPE.input.size**2, TRAIN.classes)
    own = {"class": "own:Network", "args": {}, "members": 1, "grid": 1}
    recipe = RECIPE.changed({"model": own, "training": {"epochs": 1, "start_size": None}})
    return np.isfinite(scores(fit(recipe, template=nn.Sequential(*layers).to(best_device())))).all()


def gives_grad_cam():
    return np.isfinite(first().saliency(SHOWN)).all()


def trains_alike_from_streamed_data():
    with patch.object(feed, "_uploaded", lambda *_: None), patch.object(feed, "_HOST_BYTES", 0):
        return is_as_first(fit())


def repeats_with_a_transformer_and_an_lstm():
    model = {"name": "test_vit", "args": {}, "members": 1, "grid": 1, "temporal": "lstm"}
    recipe = RECIPE.model_copy(update={"model": RECIPE.model.model_copy(update=model)}).changed(
        {"training": {"epochs": 1, "start_size": None, "optimiser": "adam"}}
    )
    return np.array_equal(scores(fit(recipe)), scores(fit(recipe)))


def replays_graphs():
    captured, capture = [], replay.capture

    def counted(device, work):
        again = capture(device, work)
        return lambda: captured.append(1) or again()

    with patch.object(replay, "capture", counted):
        fit()
    return len(captured) > RECIPE.training.epochs * RECIPE.training.steps


def trains_alike_after_a_failed_capture():
    capture = replay.capture

    def spoilt(device, work):
        return capture(device, lambda: (work(), torch.ones(1, device=device).item()))

    with patch.object(replay, "capture", spoilt):
        return is_as_first(fit())


def learns_without_graphs():
    with patch.object(module, "steps_together", lambda *_: False):
        return has_learned(fit())


def learns_in_float16():
    with patch.object(trainer, "precision", lambda _: torch.float16):
        return has_learned(fit())


def gives_its_bundle_the_same_scores():
    from facefold.runtime import Runtime

    values = SHOWN.features.values[SHOWN.rows]
    runtime = Runtime(first().to_onnx(values[:2]).SerializeToString(), device="auto")
    print(f"The bundle runs on {runtime.device}.", file=sys.stderr)
    return np.allclose(softmax(runtime(values), 1), softmax(scores(first()), 1), atol=1e-3)


def checks():
    chosen = [learns, repeats_exactly, resumes_exactly, scores_as_the_cpu_does, gives_grad_cam]
    chosen += [trains_alike_from_streamed_data, repeats_with_a_transformer_and_an_lstm]
    chosen += [has_the_gradients_of_the_cpu, takes_a_network_that_is_on_the_device_already]
    if find_spec("onnxruntime") and find_spec("onnxscript"):
        chosen.append(gives_its_bundle_the_same_scores)
    if best_device().type == "cuda":
        chosen += [replays_graphs, learns_without_graphs, learns_in_float16]
        chosen.append(trains_alike_after_a_failed_capture)
    return chosen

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

from benchmarks.speed.training import noise, swift
from facefold.models.neural import feed, module, trainer, training
from facefold.models.neural.fitted import FittedNetwork
from facefold.networks import replay
from facefold.networks.hardware import best_device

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
    if find_spec("onnxruntime") and find_spec("onnxscript"):
        chosen.append(gives_its_bundle_the_same_scores)
    if best_device().type == "cuda":
        chosen += [replays_graphs, learns_without_graphs, learns_in_float16]
        chosen.append(trains_alike_after_a_failed_capture)
    return chosen

"""Training `swift`'s network our way and the usual way, on the best device."""

import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision.transforms import v2

from benchmarks.speed.timing import seconds
from facefold.models.neural.building import build_network
from facefold.models.neural.own_code import Sizes
from facefold.models.neural.training import fit_network
from facefold.models.subset import Features, Subset
from facefold.networks.hardware import best_device, describe, precision
from facefold.settings.recipe import load_recipe


def noise(count, classes=7):
    """Each class is brighter than the last, so that a training has something to learn."""
    rng = np.random.default_rng(0)
    targets = rng.integers(0, classes, count)
    values = rng.integers(0, 100, (count, 1, 48, 48, 1), np.uint8)
    values += (20 * targets).astype(np.uint8).reshape(-1, 1, 1, 1, 1)
    return Subset(Features(values), np.arange(count), targets, classes)


def swift(**changes):
    changes |= {"least_batches": 1}  # The batch stays that of the baseline.
    changes = {f"training.{key}": value for key, value in changes.items()}
    return load_recipe("swift", changes, Path()).resolved(clips=False)


def run(bench):
    device = best_device()
    count = 1024 * bench.scale * (1 if device.type == "cpu" else 20)
    train, recipe = noise(count), swift(epochs=1)
    few = train.take(np.arange(16))
    for row in train.rows:
        (folder := Path("images", str(train.targets[row]))).mkdir(parents=True, exist_ok=True)
        Image.fromarray(train.features.values[row, 0, :, :, 0]).save(folder / f"{row}.png")

    fit_network(swift(epochs=1, steps=2), train, few, 0)  # Libraries set themselves up once.
    ours = seconds(lambda: fit_network(recipe, train, few, 0))
    what = f"An epoch of {count:,} images on {describe(device)}"
    baselines = {"`ImageFolder` and `DataLoader`": False}
    if precision(device) == torch.bfloat16:
        baselines["The same, channels-last and in bfloat16"] = True
    for name, tuned in baselines.items():
        theirs = seconds(lambda tuned=tuned: usual_epoch(recipe, device, tuned))
        bench.show(what, count / ours, name, count / theirs, "images/s")


def usual_epoch(recipe, device, tuned):
    limits = recipe.training.augment
    changes = [
        v2.Grayscale(),
        v2.RandomHorizontalFlip(),
        v2.RandomAffine(limits.rotation, (limits.shift,) * 2, (1 - limits.zoom, 1 + limits.zoom)),
        v2.ColorJitter(limits.light, limits.light),
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
    ]
    images = datasets.ImageFolder("images", v2.Compose(changes))
    workers = 0 if device.type == "cpu" else min(8, os.cpu_count())  # On a CPU they only contend.
    network = build_network(recipe, Sizes((1, 48, 48, 1), 7))
    network.to(device, memory_format=torch.channels_last if tuned else torch.contiguous_format)
    for layer in network.modules():
        layer.suits_winograd = False  # The usual recipe has torch's own convolutions.
    optimiser = torch.optim.AdamW(network.parameters())
    for inputs, targets in DataLoader(images, recipe.training.batch, True, num_workers=workers):
        with torch.autocast(device.type, torch.bfloat16 if tuned else None, enabled=tuned):
            logits = network(inputs[:, None].to(device))
            loss = torch.nn.functional.cross_entropy(logits, targets.to(device))
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return loss.item()

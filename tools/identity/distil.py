"""Step 2 of 2: train facefold's identity network to give the teacher's embeddings.

    python tools/identity/distil.py targets.npz src/facefold/identity/identity.onnx

The student starts from facefold's FER+ weights. It sees each image framed and lit at random, and
must still give the embedding of the aligned face. An interrupted run resumes at its last epoch.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn.functional import affine_grid, cosine_similarity, grid_sample

from facefold.networks.ferplus import pretrained_swiftnet
from facefold.networks.hardware import freed_memory_kept
from facefold.networks.muon import Muon

SIDE, WIDTH = 48, 64
BATCH, RATE, HELD_OUT = 128, 0.004, 512


def student() -> nn.Sequential:
    encoder = pretrained_swiftnet()
    encoder[:3].requires_grad_(False)  # Edges serve any task, and cost the most to train.
    head = nn.Flatten(), nn.Linear(192 * 3 * 3, WIDTH, bias=False), nn.BatchNorm1d(WIDTH)
    return nn.Sequential(encoder, *head)


def targets(embeddings: np.ndarray) -> Tensor:
    """The main components, half whitened: age and sex would drown what tells two people apart."""
    centred = embeddings - embeddings.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(centred.T))
    projection = axes[:, -WIDTH:] / variances[-WIDTH:] ** 0.25
    return torch.tensor(centred @ projection, dtype=torch.float32)


def augment(images: Tensor) -> Tensor:
    """(B, 1, S, S) in [0, 1], as other crops and other studios would show them."""
    draws = torch.rand(10, len(images)) * 2 - 1
    angle, zoom, stretch, across, down, side, gamma, gain, shade, cover = draws
    # A product of two draws keeps most images near the usual framing, and some far from it.
    angle = angle * torch.rand(len(images)) * math.radians(28)
    zoom = (zoom * 0.2).exp()
    width, height = zoom * (1 + 0.08 * stretch) * side.sign(), zoom
    rows = [
        *(angle.cos() * width, -angle.sin() * height, 0.14 * across),
        *(angle.sin() * width, angle.cos() * height, 0.16 * down),
    ]
    grid = affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(images.shape), False)
    images = grid_sample(images, grid, padding_mode="border", align_corners=False)

    gamma, gain, shade, cover = (draw.view(-1, 1, 1, 1) for draw in (gamma, gain, shade, cover))
    line = torch.linspace(-1, 1, SIDE)
    images = images ** (0.35 * gamma).exp() * (1 + 0.2 * gain) * (1 + 0.15 * shade * line)
    # Turned copies have black corners, and studios have black or white backdrops.
    outside = (grid.abs().amax(dim=3) > 1)[:, None] & (cover.abs() > 0.5)
    return torch.where(outside, (cover > 0).float(), images.clamp(0, 1))


def train(images: Tensor, wanted: Tensor, epochs: int, checkpoint: Path) -> nn.Module:
    network = student().to(memory_format=torch.channels_last)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    filters = [weight for weight in weights if weight.ndim > 1]
    others = [weight for weight in weights if weight.ndim == 1]
    optimisers = [Muon(filters, RATE, weight_decay=0.1), torch.optim.Adam(others, RATE)]
    parts, done = [network, *optimisers], 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    steps = (len(images) - HELD_OUT) // BATCH
    for epoch in range(done, epochs):
        torch.manual_seed(epoch)
        order = HELD_OUT + torch.randperm(len(images) - HELD_OUT)
        network.train()
        for step, rows in enumerate(order[: steps * BATCH].view(steps, BATCH)):
            position = epoch + (step + 1) / steps
            rate = RATE * min(position / 0.2, 1, 2 * (1 - position / epochs))
            loss = 1 - cosine_similarity(network(augment(images[rows])), wanted[rows]).mean()
            network.zero_grad()
            loss.backward()
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
        network.eval()
        with torch.no_grad():
            cosine = cosine_similarity(network(images[:HELD_OUT]), wanted[:HELD_OUT]).mean()
        print(f"epoch {epoch + 1}: cosine {cosine:.3f} to the teacher, held out", flush=True)
        torch.save([epoch + 1, *(part.state_dict() for part in parts)], checkpoint)
    return network.eval()


def export(network: nn.Module, target: Path) -> None:
    """As ONNX that takes pixels in [-1, 1]. Weights are stored as float16, and used as float32."""
    shift = nn.Conv2d(1, 1, 1)
    shift.load_state_dict({"weight": torch.full((1, 1, 1, 1), 0.5), "bias": torch.tensor([0.5])})
    model = torch.onnx.export(
        nn.Sequential(shift, network).to(memory_format=torch.contiguous_format).eval(),
        (torch.zeros(2, 1, SIDE, SIDE),),
        input_names=["faces"],
        output_names=["embeddings"],
        dynamic_shapes=({0: torch.export.Dim.AUTO},),
        verbose=False,
    ).model_proto
    graph = model.graph
    for weight in graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.size > 1000:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output):
        del part.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.save(model, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", type=Path, help="what teach.py wrote")
    parser.add_argument("model", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    taught = np.load(arguments.targets)
    pixels = torch.from_numpy(taught["images"])[:, None] / 255
    resume = arguments.targets.with_suffix(".checkpoint")
    with freed_memory_kept():
        network = train(pixels, targets(taught["embeddings"]), arguments.epochs, resume)
    export(network, arguments.model)

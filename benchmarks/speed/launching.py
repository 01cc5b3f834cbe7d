"""Starting a training in two processes, by our launcher and by Lightning's `ddp_spawn`."""

import os
import socket
from pathlib import Path

import pytorch_lightning as pl
import torch

from benchmarks.speed.timing import seconds
from benchmarks.speed.training import noise, swift
from facefold.models.network import NetworkEstimator
from facefold.models.neural.batches import Epochs
from facefold.models.neural.building import build_network
from facefold.models.neural.module import ExpressionModule
from facefold.models.neural.own_code import Sizes
from facefold.networks.hardware import best_device

CPU = torch.device("cpu")


class Spawn(pl.strategies.DDPStrategy):
    """Its processes meet in a file, as ours do. Lightning would listen on every interface."""

    def setup_distributed(self):
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
        store = torch.distributed.FileStore(str(Path("meeting").absolute()), 2)
        torch.distributed.init_process_group(
            "gloo", store=store, rank=self.local_rank, world_size=2
        )
        super().setup_distributed()


def run(bench):
    if bench.scale > 1 or best_device() != CPU:
        return
    train, recipe = noise(64), swift(epochs=1, batch=16, devices=2)
    few = train.take(train.rows[:4])
    NetworkEstimator(swift(epochs=1, batch=16)).fit(train, few, 0)  # Libraries set themselves up.

    def spawn():
        sizes, epochs = Sizes.of(train, few, recipe.training), Epochs(train, recipe, 0, CPU)
        module = ExpressionModule(build_network(recipe, sizes), recipe, sizes, len(epochs), CPU)
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
        strategy = Spawn(start_method="spawn", find_unused_parameters=True)
        pl.Trainer(
            devices=2, strategy=strategy, max_epochs=1, enable_checkpointing=False, **quiet
        ).fit(module, epochs)

    ours, theirs = costs(lambda: NetworkEstimator(recipe).fit(train, few, 0)), costs(spawn)
    for clock, own, other in zip(("wall", "processor"), ours, theirs, strict=True):
        bench.show(f"Four steps in two processes, {clock} time", own, "`ddp_spawn`", other)


def costs(work):
    """Seconds on the wall, and on the processors of this process and its children."""
    before = sum(os.times()[:4])
    return seconds(work), sum(os.times()[:4]) - before

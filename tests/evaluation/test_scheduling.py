"""Fits on GPUs, with a model that only says where it was put."""

import os
import time
from dataclasses import replace

import numpy as np
import pytest
import toys

import facefold
from facefold.devices import device_choice
from facefold.errors import UserError
from facefold.evaluation.local import run_on_gpus
from facefold.evaluation.scheduling import fits_at_once, gpu_groups
from facefold.models.estimator import Estimator
from facefold.progress import LOGGED
from facefold.protocols.registry import make_folds

GB = 2**30
TABLE = toys.manifest()


class Placed(Estimator):
    """`template` is called in each fit."""

    validates = True
    acts = takes = None

    def fit(self, train, validation, seed, on_epoch=None, checkpoint=None):
        self.template()
        return self

    def logits(self, features, rows):
        return np.zeros((len(rows), 3))

    @property
    def ran(self):
        return {"process": os.getpid(), "device": str(device_choice())}


def fits_that(work, folder):
    fits = toys.fits(TABLE, toys.images(TABLE), toys.NET, make_folds("loso", TABLE), folder)
    return [replace(fit, estimator=Placed(toys.NET, work)) for fit in fits]


@pytest.mark.parametrize(
    ("count", "size", "expected"),
    [(2, 1, "cuda:0 cuda:1"), (5, 2, "cuda:0,1 cuda:2,3"), (2, 4, "cuda:0,1")],
)
def test_gpus_are_grouped_as_a_fit_takes_them(count, size, expected):
    assert " ".join(map(str, gpu_groups(range(count), size))) == expected


@pytest.mark.parametrize(
    ("gpus", "gpu", "data", "cores", "host", "expected"),
    [
        (1, 80, 0, 16, 128, 16),  # By the cores,
        (1, 8, 0, 16, 128, 4),  # the GPU's memory,
        (1, 80, 500, 16, 128, 3),  # the data,
        (1, 80, 0, 16, 10, 3),  # or the host's memory.
        (4, 80, 0, 30, 512, 28),
        (8, 80, 0, 4, 512, 8),
    ],
)
def test_as_many_fits_share_a_gpu_as_there_is_room_for(gpus, gpu, data, cores, host, expected):
    assert fits_at_once(gpus, gpu * GB, data * GB, cores, host * GB) == expected


def test_workers_keep_to_a_place_each_and_give_way_when_memory_runs_out(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # Where they take their turns.
    here = os.getpid()

    def work():
        """Each worker's first fit waits for the other's, and its second finds no memory."""
        if os.getpid() == here:
            return
        mark = tmp_path / f"{os.getpid()}.began"
        if mark.exists():
            while len(list(tmp_path.glob("fits/*/result.npz"))) < 2:
                time.sleep(0.01)
            raise RuntimeError("CUDA error: out of memory")
        mark.touch()
        while len(list(tmp_path.glob("*.began"))) < 2:
            time.sleep(0.01)

    fits = fits_that(work, tmp_path)
    run_on_gpus(fits, gpu_groups([0, 1], 1), 2, LOGGED)
    ran = [fit.result().info["ran"] for fit in fits]
    elsewhere = sorted(each["device"] for each in ran if each["process"] != here)
    assert elsewhere == ["cuda:0", "cuda:1"]
    assert "going on with 1 at a time" in caplog.text


@pytest.mark.parametrize(
    ("message", "raised"),
    [
        ("CUDA out of memory.", UserError),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", UserError),
        ("A bug.", RuntimeError),
    ],
)
def test_one_fit_that_fails_alone_ends_the_run(tmp_path, message, raised):
    def work():
        raise RuntimeError(message)

    with pytest.raises(raised, match=message):
        run_on_gpus(fits_that(work, tmp_path), gpu_groups([0], 1), 1, LOGGED)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "convnet", "device": "tpu"}, "There is no device 'tpu'"),
        ({"method": "convnet", "device": "cuda:99"}, "The device is cuda:99, but"),
        ({"method": "hog-svm", "device": "cuda"}, "no effect on hog-svm"),
        ({"model": "everyday", "device": "mps"}, "A bundle runs on the CPU or one CUDA GPU"),
    ],
)
def test_a_device_that_cannot_act_is_refused(drawn, desk, arguments, cause):
    with pytest.raises(UserError, match=cause):
        facefold.evaluate(drawn, cropped=True, track=False, **arguments)

"""What a cluster relies on, without one. tests/integration runs the real thing."""

import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys

from facefold.errors import UserError
from facefold.evaluation import worker
from facefold.models.neural import training
from facefold.models.pickling import WorkPickler
from facefold.models.subset import Features
from facefold.protocols.registry import make_folds

TABLE = toys.manifest()


def test_pickled_work_names_its_tensors_and_each_is_written_once_at_most(tmp_path):
    np.save(tmp_path / "values.npy", values := np.random.default_rng(0).random((200, 100)))
    (scratch := tmp_path / "scratch").mkdir()
    pickler, mapped = WorkPickler(scratch), np.load(tmp_path / "values.npy", mmap_mode="r")
    whole, part = Features(mapped), Features(mapped[50:])
    whole.share_gram()
    gram = whole.gram
    for _ in range(2):
        pickled = pickler.dumps([whole, whole, part])
    assert len(pickled) < 2000
    assert len(list(scratch.iterdir())) == 2  # The Gram matrix and the slice.
    first, second, third = pickle.loads(pickled)
    assert first is second
    np.testing.assert_array_equal(first.values, values)
    np.testing.assert_array_equal(vars(first)["gram"], gram)
    np.testing.assert_array_equal(third.values, values[50:])


def test_a_worker_gets_the_users_code_as_the_sender_holds_it(tmp_path, monkeypatch):
    (tmp_path / "my_rates.py").write_text("RATE = 1\ndef rate(): return RATE")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("my_rates")
    module.RATE = 2
    pickled = WorkPickler(tmp_path).dumps(module.rate)
    del sys.modules["my_rates"]  # As in another process.
    assert pickle.loads(pickled)() == 2


def test_trials_trained_ahead_are_not_trained_again_and_change_nothing(tmp_path, monkeypatch):
    search = {"sampler": "kgmo", "trials": 8, "proxy": {"training.epochs": 2}}
    recipe = toys.NET.changed({"search": search})
    values, folds = toys.images(TABLE), make_folds("holdout", TABLE)
    expected = toys.run(TABLE, values, recipe, folds, tmp_path / "plain").tables["trials"]

    (fit,) = toys.fits(TABLE, values, recipe, folds, tmp_path / "ahead")
    assert fit.train_ahead() == [0, 1, 2, 3, 4]
    while trials := fit.train_ahead():
        for trial in reversed(trials):  # The order in which most has to be guessed.
            fit.train_ahead(trial)

    trained, train = [], training.fit_network
    monkeypatch.setattr(training, "fit_network", lambda *given: trained.append(1) or train(*given))
    found = toys.run(TABLE, values, recipe, folds, tmp_path / "ahead").tables["trials"]
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in (found, expected)))
    assert len(trained) == 1


def test_a_worker_that_cannot_see_the_workspace_says_so(tmp_path):
    with pytest.raises(UserError, match=r"cannot see .*elsewhere"):
        worker.perform(b"", worker.software(), tmp_path / "elsewhere", tmp_path)


def test_workers_of_one_machine_take_the_gpus_in_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "gettempdir", lambda: tmp_path)
    seats = [worker.seat.__wrapped__() for _ in range(3)]
    assert [number for number, _ in seats] == [0, 1, 2]
    seats[1][1].release()  # As when its worker dies.
    assert worker.seat.__wrapped__()[0] == 1


def test_a_local_run_imports_no_dask(tmp_path):
    code = (
        "import pathlib, sys, toys\n"
        "from facefold.protocols.registry import make_folds\n"
        "table = toys.manifest()\n"
        "folds = make_folds('holdout', table)\n"
        "toys.run(table, toys.descriptors(table), toys.SVM, folds, sys.argv[1])\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path], cwd=Path(toys.__file__).parent, check=True
    )

"""Workers, connections and modules outlive a call, and the folder that it was made in."""

import subprocess
import sys

import pytest

from facefold.datasets import demo
from facefold.errors import UserError
from facefold.models.own import load_class

PROGRAM = """
import sys
from contextlib import chdir
from pathlib import Path
from shutil import rmtree
import facefold
from facefold.tracking import Tracker
from sklearn.linear_model import RidgeClassifier

for name in ("first", "second", "second"):
    Path(name).mkdir()
    with chdir(name):
        records = facefold.evaluate(sys.argv[1], RidgeClassifier(), "kfold", folds=2, workers=2)
        print(len(records), len(Tracker(Path()).absent(records)))
    rmtree(name)
"""


def test_a_program_trains_and_logs_in_one_temporary_folder_after_another(tmp_path):
    demo.generate(tmp_path / "faces", people=4, takes=1, size=32)
    command = [sys.executable, "-c", PROGRAM, tmp_path / "faces"]
    assert subprocess.check_output(command, text=True, cwd=tmp_path).splitlines() == ["1 0"] * 3


def test_code_of_the_last_folder_is_not_run(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "wandering.py").write_text("from wandering_parts import Net")
    (tmp_path / "first/wandering_parts.py").write_text("class Net: ...")
    for elsewhere, message in ((".", "there is no wandering.py"), ("second", "wandering_parts")):
        monkeypatch.chdir(tmp_path / "first")
        assert load_class("wandering:Net").__name__ == "Net"
        monkeypatch.chdir(tmp_path / elsewhere)
        with pytest.raises(UserError, match=message):
            load_class("wandering:Net")

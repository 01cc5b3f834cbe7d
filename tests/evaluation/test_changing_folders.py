"""Worker processes outlive a call, and with it the folder that they were started in."""

import subprocess
import sys

from facefold.datasets import demo

PROGRAM = """
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
import facefold
from facefold.tracking import Tracker
from sklearn.linear_model import RidgeClassifier

for _ in range(2):
    with TemporaryDirectory() as folder, chdir(folder):
        records = facefold.evaluate(sys.argv[1], RidgeClassifier(), "kfold", folds=2, workers=2)
        print(len(records), len(Tracker(Path()).absent(records)))
"""


def test_a_program_trains_and_logs_in_one_temporary_folder_after_another(tmp_path):
    demo.generate(tmp_path / "faces", people=4, takes=1, size=32)
    command = [sys.executable, "-c", PROGRAM, tmp_path / "faces"]
    assert subprocess.check_output(command, text=True).splitlines() == ["1 0", "1 0"]
